"""The commands ``train``, ``enroll``, ``verify`` and ``evaluate``."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import click

from voxspace.cli.identify import describe_other, identify
from voxspace.cli.options import FILE, report_folder, skip_bad_flag
from voxspace.cli.startup import lasting_objects
from voxspace.errors import InputError
from voxspace.lazy import chunks
from voxspace.spreadsheet import write_rows

_audio = click.argument("audio", nargs=-1, required=True)
_false_accept = click.option(
    "--false-accept",
    type=float,
    metavar="RATE",
    help="The share of impostors to let in, such as 0.001, in place of the one that the model was trained with.",
)


@click.command()
@click.argument("task", type=click.Choice(["language", "speaker"]))
@click.argument("corpus")
@click.option("--out", type=FILE, required=True, metavar="MODEL", help="The .npz file to write.")
@click.option(
    "--system",
    metavar="NAME",
    default="classic",
    help="For languages: classic (the default), whisper, whisper-nda, whisper-lfda, or the papers' reference, "
    "tfpc, lda, nda and lfda.",
)
@click.option(
    "--checkpoint", default="openai/whisper-base", show_default=True, help="Whisper's name or folder."
)
@click.option("--false-accept", default=0.01, show_default=True, help="For speakers: the impostors let in.")
@skip_bad_flag
def train(
    task: str, corpus: str, out: Path, system: str, checkpoint: str, false_accept: float, skip_bad: bool
) -> None:
    """Train a language identifier or a speaker verifier."""
    from voxspace.storage.archive import check_replaceable
    from voxspace.systems import LanguageIdentifier, SpeakerVerifier

    check_replaceable(out, f"{task} model")
    model: LanguageIdentifier | SpeakerVerifier
    if task == "language":
        model = LanguageIdentifier(system, checkpoint, skip_bad).fit(corpus)
        summary = f"Languages: {', '.join(model.classes_)}. Error on held-out speakers: {model.held_out_error_:.1%}."
        summary += f"\n{describe_other(model)}"
    elif system == "classic":
        model = SpeakerVerifier(false_accept, skip_bad).fit(corpus)
        summary = f"Phrases: {', '.join(model.phrases_) or 'none named'}."
    else:
        raise InputError("There is one speaker system, called classic. Leave out --system.")
    model.save(out)
    click.echo("\n".join([*model.notes_, summary]), err=True)
    click.echo(out)


@click.command()
@click.argument("model", type=FILE)
@_audio
@click.option("--out", type=FILE, required=True, metavar="VOICE", help="The .npz file to write.")
@click.option("--phrase", help="What is said. A phrase of the training corpus is verified more accurately.")
def enroll(model: Path, audio: Sequence[str], out: Path, phrase: str | None) -> None:
    """Make a voice from recordings of one speaker's pass phrase."""
    with lasting_objects():
        from voxspace.storage.archive import check_replaceable
        from voxspace.systems import SpeakerVerifier

    check_replaceable(out, "voice")
    voice = SpeakerVerifier.load(model).enroll(audio, phrase)
    if phrase and voice.phrase is None:
        click.echo(f"The model was not trained on '{phrase}', so it is enrolled as a new phrase.", err=True)
    voice.save(out)
    click.echo(out)


@click.command()
@click.argument("model", type=FILE)
@click.argument("voice", type=FILE)
@_audio
@_false_accept
def verify(model: Path, voice: Path, audio: Sequence[str], false_accept: float | None) -> None:
    """Print as CSV each file's log-likelihood ratio, and whether it is accepted.

    A file that the model cannot judge gets no score and is not accepted; the cause goes to standard error.
    Nothing here resists a replayed recording or a synthetic voice.
    """
    with lasting_objects():
        from voxspace.systems import SpeakerVerifier, Voice

    verifier, enrolled = SpeakerVerifier.load(model), Voice.load(voice)
    verifier.judge(enrolled, [], false_accept)  # refuses another model's voice, or an impossible rate

    def answers(paths: Sequence[str]) -> Iterator[tuple[str, str] | str]:
        for decision in verifier.judge(enrolled, paths, false_accept):
            yield decision.refusal or (f"{decision.score:.4f}", str(decision.accepted).lower())

    _print(("path", "score", "accepted"), audio, answers, ("", "false"))


@click.command()
@click.argument("model", type=FILE)
@click.argument("corpus")
@report_folder
@_false_accept
@skip_bad_flag
def evaluate(model: Path, corpus: str, out: Path, false_accept: float | None, skip_bad: bool) -> None:
    """Report a language or speaker model's errors on a labelled corpus.

    If the corpus has a test split, only that is tested. Recordings that the model was trained on are left out.
    """
    from voxspace.batch import evaluation

    result = evaluation.evaluate(model, corpus, out, false_accept=false_accept, skip_bad=skip_bad)
    figures = [f"{name}: {value}" for name, value in result.measures().items()]
    click.echo("\n".join([*result.corpus.notes, *figures]), err=True)
    click.echo(out / "report.html")


def _print(header: Sequence[str], paths: Sequence[str], answers: Callable, blank: tuple[str, str]) -> None:
    """A row for every file. An answer is the row's fields, or a text that says why there are none.

    A file that cannot be read is named, costs no other its answer, and makes the exit status 2.
    """
    failed = []

    def rows(batch: Sequence[str]) -> Iterable[tuple[str, ...]]:
        try:
            found = list(answers(batch))
        except InputError as error:
            if len(batch) > 1:
                return [row for part in chunks(batch, -(-len(batch) // 8)) for row in rows(part)]
            failed.append(batch[0])
            click.echo(f"Error: {error}", err=True)
            return [(batch[0], *blank)]
        table: list[tuple[str, ...]] = []
        for path, answer in zip(batch, found, strict=True):
            if isinstance(answer, str):
                click.echo(f"{path}: {answer}", err=True)
                table.append((path, *blank))
            else:
                table.append((path, *answer))
        return table

    write_rows(sys.stdout, header, (row for batch in chunks(paths, 256) for row in rows(batch)))
    sys.exit(2 if failed else 0)


COMMANDS = (train, identify, enroll, verify, evaluate)
