"""The commands ``run``, ``check`` and ``init``."""

import os
import sys
from pathlib import Path

import click

from voxspace.cli.options import FOLDER
from voxspace.errors import InputError, printable


@click.command()
@click.argument("notebooks", nargs=-1)
@click.option(
    "--preset", type=click.Choice(["demo", "open"]), default="demo", help="Bundled data, or the open corpora."
)
@click.option("--corpus", metavar="NAME_OR_PATH", help="Replaces the preset's data.")
@click.option(
    "-p", "--parameter", "assignments", metavar="NAME=VALUE", multiple=True, help="Sets a parameter."
)
@click.option(
    "-f", "--file", type=click.Path(path_type=Path), help="YAML parameters; lists in it are swept over."
)
@click.option("--out", type=FOLDER, default="reports", show_default=True, help="Where the reports go.")
@click.option("--markdown", type=FOLDER, help="Also write Markdown pages with their pictures there.")
@click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler to send the work to.")
@click.option(
    "--jobs",
    "at_once",
    type=click.IntRange(1),
    default=3,
    show_default=True,
    help="Notebooks to run at once.",
)
def run(
    notebooks: tuple[str, ...],
    preset: str,
    corpus: str | None,
    assignments: tuple[str, ...],
    file: Path | None,
    out: Path,
    markdown: Path | None,
    scheduler: str | None,
    at_once: int,
) -> None:
    """Execute notebooks and write their reports.

    NOTEBOOKS are lfda, tfpc and fpca (the default), language_systems, speaker_systems, start_here, explore,
    or paths of .ipynb files.
    """
    from voxspace.batch.plan import named_notebooks, parse_assignments, plan, read_sweep
    from voxspace.batch.publishing import check_folders
    from voxspace.batch.runner import run_jobs
    from voxspace.parallel import SCHEDULER_VARIABLE, connect
    from voxspace.record.own import FOLDERS_VARIABLE

    files = [Path(name) for name in notebooks if name.endswith((".yaml", ".yml"))] + ([file] if file else [])
    if len(files) > 1:
        raise InputError("Give one parameter file.")
    given = (read_sweep(files[0]) if files else {}) | parse_assignments(assignments)
    if files:
        os.environ[FOLDERS_VARIABLE] = str(files[0].absolute().parent)
    if corpus is not None:
        given["corpus"] = corpus
    names = [name for name in notebooks if Path(name) not in files]
    check_folders(named_notebooks(names, given), out, markdown, compare=bool(files))
    jobs = plan(names, preset, given)
    if scheduler:
        connect(scheduler)
        os.environ[SCHEDULER_VARIABLE] = scheduler

    failures = run_jobs(jobs, out, compare=bool(files), markdown=markdown, at_once=at_once)
    if failures:
        sys.exit(2 if all(isinstance(failure, InputError) for failure in failures) else 1)
    if not all(job.lacks for job in jobs):
        click.echo(out / ("comparison.html" if files else "index.html"))


@click.command()
@click.argument("corpus")
@click.option(
    "--task", type=click.Choice(["language", "speaker"]), help="How to read folders, if names mislead."
)
def check(corpus: str, task: str | None) -> None:
    """Print what was read from a corpus, and everything wrong with it."""
    from voxspace.protocols.diagnosis import diagnose

    lines, problems = diagnose(corpus, task)  # type: ignore[arg-type]
    lines += ["", f"Problems: {len(problems) or 'none'}", *(f"  {problem}" for problem in problems)]
    click.echo(printable("\n".join(lines)))
    sys.exit(2 if problems else 0)


@click.command()
@click.argument("folder", metavar="DIR", type=FOLDER)
def init(folder: Path) -> None:
    """Copy the notebooks into a folder, to open or change them."""
    from voxspace.batch.notebooks import copy_collection

    for path in copy_collection(folder):
        click.echo(path)


COMMANDS = (run, check, init)
