"""The command ``identify``."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import click

from voxspace.cli.startup import lasting_objects
from voxspace.errors import InputError
from voxspace.spreadsheet import write_rows

if TYPE_CHECKING:
    from voxspace.systems import LanguageIdentifier
    from voxspace.systems.language.answers import Identifier

_ERASE_BAR = "\x1b[K"  # click writes it to a terminal only


@click.command()
@click.argument("model")
@click.argument("audio", nargs=-1, required=True)
@click.option("--languages", metavar="en,fr", help="The candidates: Whisper's codes, or some of a model's.")
@click.option("--closed-set", is_flag=True, help='Never answer "other".')
@click.option("--top", type=click.IntRange(1), default=1, metavar="K", help="K rows for each recording.")
@click.option("--segments", is_flag=True, help="A row for each stretch of one language, with its times.")
@click.option(
    "--channel", type=click.IntRange(0), metavar="N", help="Counted from 0. The default mixes them."
)
@click.option(
    "--checkpoint", metavar="NAME", help="For whisper: a name or folder.  [default: openai/whisper-base]"
)
def identify(
    model: str,
    audio: Sequence[str],
    languages: str | None,
    closed_set: bool,
    top: int,
    segments: bool,
    channel: int | None,
    checkpoint: str | None,
) -> None:
    """Print the language of each recording as CSV.

    MODEL is a file from `train`, or the word whisper, which needs no training (a file of that name is ./whisper).
    AUDIO is files, folders or manifests. Speech in none of the candidates is "other". Silence gets no language.
    """
    identifier = _identifier(model, checkpoint, closed_set)
    answers = identifier.identify(
        audio, languages=languages, closed_set=closed_set, top=top, segments=segments, channel=channel
    )
    failed = []

    def rows() -> Iterator[list[str]]:
        for answer in answers:
            click.echo(_ERASE_BAR, nl=False, err=True)
            if answer.language is None:
                cause = f"Error: {answer.error}" if answer.error else f"{answer.path}: holds no speech"
                click.echo(cause, err=True)
                failed.append(bool(answer.error))
                yield [answer.path, *[""] * (len(header) - 1)]
                continue
            times = [f"{answer.start:.2f}", f"{answer.end:.2f}"] if segments else []
            yield [answer.path, *times, answer.language, f"{answer.probability:.4f}"]

    header = ["path", *(["start", "end"] if segments else []), "language", "probability"]
    write_rows(sys.stdout, header, rows())
    sys.exit(2 if any(failed) else 0)


def describe_other(model: LanguageIdentifier) -> str:
    """How well a model can tell speech in none of its languages."""
    errors = model.other_errors_
    if errors is None:
        return (
            "This model is of format version 1, so it is closed-set: speech in any other language also gets one "
            'of its own. Retrain it to have such speech called "other".'
        )
    own = f'Wrongly "{model.other_}": {errors.wrongly_other:.1%} of held-out items.'
    if errors.wrongly_accepted is None:
        return (
            f"{own} How often it accepts other languages is unknown, since there are too few languages or items to "
            "leave one out. Expect it to accept most; `voxspace evaluate` measures that."
        )
    return (
        f"{own} Wrongly accepted: {errors.wrongly_accepted:.0%} of the items of a language left out in turn. "
        "That is a rough figure, which may be too low; `voxspace evaluate` measures it on other languages."
    )


def _identifier(model: str, checkpoint: str | None, closed_set: bool) -> Identifier:
    with lasting_objects():
        from voxspace.systems import LanguageIdentifier, WhisperIdentifier

    if model == "whisper":
        if os.path.isfile(model):
            click.echo(
                "This is Whisper with no training. For the file of that name, write ./whisper.", err=True
            )
        return WhisperIdentifier() if checkpoint is None else WhisperIdentifier(checkpoint=checkpoint)
    if checkpoint is not None:
        raise InputError("--checkpoint goes with the word whisper. A trained model names its own.")
    trained = LanguageIdentifier.load(model)
    if trained.other_errors_ is None and not closed_set:
        click.echo(describe_other(trained), err=True)
    if trained.other_ != "other" and not closed_set:
        click.echo(
            f'"other" is one of this model\'s languages, so speech in none is {trained.other_}.', err=True
        )
    return trained
