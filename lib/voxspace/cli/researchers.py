"""The commands ``score`` and ``embed``, for those with systems of their own."""

from collections.abc import Sequence
from pathlib import Path

import click

from voxspace.cli.options import FILE, report_folder, skip_bad_flag
from voxspace.errors import printable


@click.command()
@click.argument("trials", type=FILE)
@click.argument("scores", type=FILE, nargs=-1, required=True)
@report_folder
@click.option(
    "--utt2spk", type=FILE, help="Lines of `id speaker`, if the ids do not begin with their speaker."
)
@click.option("--p-target", default=0.01, show_default=True, help="For minDCF: the prior of a target trial.")
@click.option("--c-miss", default=1.0, show_default=True, help="For minDCF: the cost of a miss.")
@click.option("--c-fa", default=1.0, show_default=True, help="For minDCF: the cost of a false accept.")
def score(trials: Path, scores: Sequence[Path], out: Path, utt2spk: Path | None, **costs: float) -> None:
    """Report the errors of any toolkit's speaker scores, with paired verdicts.

    TRIALS has lines of `enrol test target|nontarget` or `1|0 enrol test`. Each file of SCORES has lines of
    `enrol test score` or `score enrol test`, in any order, with higher scores for the same speaker.
    """
    from voxspace.batch import scores as reports

    result = reports.score(trials, scores, out, utt2spk=utt2spk, **costs)
    figures = [
        f"{name}: {measure}: {value}"
        for name, row in result.measures.items()
        for measure, value in row.items()
    ]
    click.echo(printable("\n".join([*result.notes, *figures])), err=True)
    click.echo(out / "report.html")


@click.command()
@click.argument("model", type=FILE)
@click.argument("corpus")
@click.option("--out", type=FILE, required=True, help="The .npz or Kaldi .ark file to write.")
@skip_bad_flag
@click.option(
    "--full-width", is_flag=True, help="Do not narrow vectors that are too wide for voxspace to read back."
)
def embed(model: Path, corpus: str, out: Path, skip_bad: bool, full_width: bool) -> None:
    """Export a language model's vector for each item of a corpus, with its labels.

    `voxspace run lfda --corpus FILE` reads them back. An .ark file gets utt2lang, utt2spk and utt2dur beside it.
    """
    from voxspace.batch import export

    result = export.embed(model, corpus, out, skip_bad=skip_bad, full_width=full_width)
    summary = f"{len(result):,} vectors of {result.vectors.shape[1]:,} values."
    click.echo(printable("\n".join([*result.notes, summary])), err=True)
    click.echo(out)


COMMANDS = (score, embed)
