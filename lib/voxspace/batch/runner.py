"""Run a plan: execute each notebook's jobs aside, then publish its folder and the pages that list it."""

import base64
import io
import os
import signal
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import quote

from voxspace.batch import stored
from voxspace.batch.blocks import corpus_size, read_blocks
from voxspace.batch.execution import NotebookError, execute
from voxspace.batch.markdown import markdown_pages
from voxspace.batch.notebooks import Notebook, collection
from voxspace.batch.output import Output
from voxspace.batch.plan import Job
from voxspace.batch.ranking import rankings
from voxspace.batch.report import report_page
from voxspace.errors import InputError
from voxspace.record.files import RECORD, RESULT_COLUMNS, file_name, result_rows, write_results
from voxspace.record.pages import render
from voxspace.record.results import Run, load_runs
from voxspace.spreadsheet import write_rows

#: The index of a folder of reports, and that of a folder of Markdown pages.
_INDEXES = {"--out": "index.html", "--markdown": "README.md"}
_SUMMARIES = ("results.csv", "verdicts.csv", RECORD)
#: The subfolders of a run that go with its Markdown page.
_EXPORTED = ("figures", "tables")


@dataclass
class _Progress:
    """The runs of one notebook that have finished, and a line on each of the others."""

    jobs: list[Job] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    executed: list[Any] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    errors: list[Exception] = field(default_factory=list)
    interrupted: bool = False


def check_folders(notebooks: Iterable[Notebook], out: Path, markdown: Path | None, *, compare: bool) -> None:
    """Refuse folders in which these notebooks' results could not be published, or would replace someone's work."""
    names = {notebook.name for notebook in notebooks}
    output = Output(out)
    _check_kind(output, "--out")
    for name in names:
        files = ("report.html", "provenance.json", f"{name}.ipynb", *_SUMMARIES)
        comparison = [f"{name}/comparison.html"] if compare else []
        output.prepare(f"{name}/", [*comparison, *(f"{name}/{file}" for file in files)])
    if compare:
        output.prepare("comparison", ["comparison.html", "comparison.csv"])
    if markdown is None:
        return
    pages = Output(markdown)
    if os.path.realpath(pages.root) == os.path.realpath(output.root):
        raise InputError(f"--out and --markdown are the same folder, {out}. Give each its own.")
    _check_kind(pages, "--markdown")
    for name in names:
        pages.prepare(f"{name}/", [f"{name}/{file}" for file in ("README.md", *_SUMMARIES)])


def _check_kind(output: Output, option: str) -> None:
    for other, index in _INDEXES.items():
        if other != option and index in output.ledger().get("index", {}):
            raise InputError(
                f"{output.root} is an earlier run's {other}. Choose another folder for {option}."
            )
    output.prepare("index", [_INDEXES[option], *stored.pictures()])


def run_jobs(
    jobs: list[Job], out: Path, *, compare: bool = False, markdown: Path | None = None
) -> list[Exception]:
    """Run everything, print and return the failures.

    The runs that finish are published, even after an interrupt. A notebook with none keeps its earlier
    files in place, and one with only some keeps them in a subfolder of `out`.
    """
    check_folders((job.notebook for job in jobs), out, markdown, compare=compare)
    if markdown and stored.is_folder(markdown) and not all(job.is_reference for job in jobs):
        raise InputError(
            f"{markdown} holds the project's stored results, which only its own notebooks replace, under "
            "--preset open with nothing changed. Choose another folder for --markdown."
        )
    output = Output(out)
    pages = Output(markdown) if markdown else None
    failures: list[Exception] = []
    failed: list[str] = []
    done: list[tuple[Job, Run]] = []

    @contextmanager
    def noting_failure() -> Iterator[None]:
        try:
            yield
        except InputError as error:
            failures.append(error)
            print(f"Error: {error}", file=sys.stderr, flush=True)

    interrupted = False
    for name, group in groupby(jobs, lambda job: job.notebook.name):
        with tempfile.TemporaryDirectory(prefix="voxspace-") as temporary:
            progress = _execute_all(list(group), Path(temporary, name))
            failures += progress.errors
            failed += progress.failed
            if progress.runs:
                with _holding_interrupts(progress):
                    files = _write_files(progress, Path(temporary, name), compare)
                    if pages:  # first, since the index shows the stored results that this may replace
                        with noting_failure():
                            _export(progress, files, pages)
                    with noting_failure():
                        _publish(progress, files, output)
                        done += zip(progress.jobs, progress.runs, strict=True)
        if interrupted := progress.interrupted:
            break
    if compare and done:
        with noting_failure(), output.locked():
            output.publish("comparison", _comparison(done, failed), keep_earlier=bool(failed))
            _publish_index(output)
    if failed and done:
        print(f"{len(done)} of {len(jobs)} runs finished, and are in {out / 'index.html'}.", file=sys.stderr)
    if interrupted:
        raise KeyboardInterrupt
    return failures


@contextmanager
def _holding_interrupts(progress: _Progress) -> Iterator[None]:
    """Only note an interrupt, so that it cannot cost the runs that are being saved."""

    def note(*_: object) -> None:
        progress.interrupted = True

    handlers = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _execute_all(jobs: list[Job], folder: Path) -> _Progress:
    """Execute one notebook's jobs, going on after a failure. Several get a subfolder each."""
    progress = _Progress()
    notebook = jobs[0].notebook
    places = []
    for number, job in enumerate(jobs, 1):
        settings = ", ".join(f"{name}={value}" for name, value in job.swept.items())
        title = " ".join(filter(None, [notebook.name, job.parameters.get("corpus"), settings]))
        if job.lacks:
            progress.left_out.append(
                f"The run of {title} was left out, since it needs the extra {job.lacks}. "
                f'To install that, run pip install ".[{job.lacks}]" in the checkout.'
            )
            print(progress.left_out[-1], file=sys.stderr, flush=True)
            continue
        place = folder.with_name(f".{number}")
        try:
            print(title, file=sys.stderr, flush=True)
            executed = execute(job, place)
        except (InputError, NotebookError) as error:
            progress.errors.append(error)
            progress.failed.append(f"{title}: {error}")
            print(f"Error: {progress.failed[-1] if len(jobs) > 1 else error}", file=sys.stderr, flush=True)
            continue
        except KeyboardInterrupt:
            progress.interrupted = True
            progress.failed.append(f"{title}, and any runs after it: interrupted.")
            break
        run = load_runs(place / RECORD)[0] if (place / RECORD).exists() else Run(notebook.name, notebook.name)
        run.notebook = notebook.name
        run.title = notebook.title
        run.label += f" ({settings})" if settings else ""
        if size := corpus_size(read_blocks(executed, run)):
            run.corpus["size"] = size
        places.append(place)
        progress.jobs.append(job)
        progress.runs.append(run)
        progress.executed.append(executed)
    _tell_apart(progress.jobs, progress.runs)
    for run, place in zip(progress.runs, places, strict=True):
        if progress.left_out:
            run.provenance["left_out"] = progress.left_out
        if len(jobs) > 1:
            run.folder = file_name(run.label)
            folder.mkdir(exist_ok=True)
        place.rename(folder / run.folder)
    return progress


def _tell_apart(jobs: list[Job], runs: list[Run]) -> None:
    """Give runs of one label a setting in which they differ, and number any that would still share a folder."""
    alike: dict[str, list[tuple[Job, Run]]] = {}
    for job, run in zip(jobs, runs, strict=True):
        alike.setdefault(run.label, []).append((job, run))
    for group in alike.values():
        settings = [run.parameters | job.parameters for job, run in group]
        names = dict.fromkeys(name for job, _ in group for name in job.parameters if name != "corpus")
        telling = [name for name in names if len({repr(each.get(name)) for each in settings}) == len(group)]
        words = [name for name in telling if isinstance(settings[0].get(name), str)]
        if len(group) > 1 and telling:
            name = (words or telling)[0]  # a word such as "whisper" says more than a number
            for (_, run), each in zip(group, settings, strict=True):
                run.label += f" ({name}={each.get(name)})"
    taken = set()
    for number, run in enumerate(runs, 1):
        while file_name(run.label).lower() in taken:
            run.label = f"{number}. {run.label}"
        taken.add(file_name(run.label).lower())


def _write_files(progress: _Progress, folder: Path, compare: bool) -> dict[str, Path]:
    """Add the pages and the CSV files that a notebook's runs share, and list all its files."""
    runs = progress.runs
    write_results(folder, runs)
    page = report_page(progress.jobs[0].notebook, runs, progress.executed, progress.failed, compared=compare)
    (folder / "report.html").write_text(page, encoding="utf-8")
    if (
        compare
    ):  # the comparison of all notebooks goes with the next sweep, but this one stays with its report
        page = _comparison_page([runs], progress.failed, root="../")
        (folder / "comparison.html").write_text(page, encoding="utf-8")
    return {path.relative_to(folder.parent).as_posix(): path for path in folder.rglob("*") if path.is_file()}


def _publish(progress: _Progress, files: dict[str, Path], output: Output) -> None:
    """Replace a notebook's folder and the index, and withdraw a comparison of the runs replaced."""
    name = progress.runs[0].notebook
    is_partial = bool(progress.failed)
    comparison = output.root / "comparison.html"
    link = f'href="{quote(name)}/report.html"'.encode()
    with output.locked():
        output.publish(f"{name}/", files, keep_earlier=is_partial)
        if output.ledger().get("comparison") and (
            not comparison.is_file() or link in comparison.read_bytes()
        ):
            output.publish("comparison", {}, keep_earlier=is_partial)
        _publish_index(output, keep_earlier=is_partial)


def _publish_index(output: Output, *, keep_earlier: bool = False) -> None:
    pictures = stored.pictures()
    index = render(
        "index.html",
        stored=stored.load(),
        png=base64.b64encode(pictures.get(stored.PNG, b"")).decode(),
        reports=_reports(output),
        compared=bool(output.ledger().get("comparison")),
    )
    output.publish("index", {"index.html": index, **pictures}, keep_earlier=keep_earlier)


def _reports(output: Output) -> list[list[Run]]:
    """The runs of every notebook in the folder, in reading order."""
    reports = []
    owners = [owner[:-1] for owner in output.ledger() if owner.endswith("/")]
    for name in dict.fromkeys([*(name for name in collection() if name in owners), *owners]):
        with suppress(OSError, ValueError, TypeError, KeyError):  # the user has removed or changed it
            reports.append(load_runs(output.root / name / RECORD))
    return reports


def _comparison(done: list[tuple[Job, Run]], failed: list[str]) -> dict[str, str]:
    swept = list(dict.fromkeys(name for job, _ in done for name in job.swept))
    rows = (
        [run.notebook, *row, *(str(job.swept.get(name, "")) for name in swept)]
        for job, run in done
        for row in result_rows(run)
    )
    write_rows(text := io.StringIO(), ["notebook", *RESULT_COLUMNS, *swept], rows)
    reports = [list(runs) for _, runs in groupby((run for _, run in done), lambda run: run.notebook)]
    return {"comparison.csv": text.getvalue(), "comparison.html": _comparison_page(reports, failed)}


def _comparison_page(reports: list[list[Run]], failed: list[str], root: str = "") -> str:
    ranked = {runs[0].notebook: rankings(runs) for runs in reports}
    return render("comparison.html", reports=reports, rankings=ranked, failed=failed, root=root)


def _export(progress: _Progress, files: dict[str, Path], output: Output) -> None:
    """Publish Markdown pages with their pictures and tables, for reading on a Git host."""
    notebook = progress.jobs[0].notebook
    is_stored = stored.is_folder(output.root)
    if is_stored and (progress.failed or progress.left_out):
        print(
            f"The stored pages of {notebook.name} stay as they were, since a run is missing.", file=sys.stderr
        )
        return
    summaries = [f"{notebook.name}/{name}" for name in _SUMMARIES]
    folders = {Path(notebook.name, run.folder, kind) for run in progress.runs for kind in _EXPORTED}
    kept = {name: path for name, path in files.items() if name in summaries or Path(name).parent in folders}
    pages = markdown_pages(notebook, progress.runs, progress.executed, progress.failed)
    texts = {f"{notebook.name}/{name}": page for name, page in pages.items()}
    with output.locked():
        output.publish(f"{notebook.name}/", {**kept, **texts}, keep_earlier=bool(progress.failed))
        reports = _reports(output)
        if is_stored:
            headlines = stored.select(reports)
            findings = stored.by_notebook(headlines)
            beside = stored.files(headlines)
        else:
            findings = stored.load()
            beside = stored.pictures()
        index = render(
            "index.md",
            stored=findings,
            is_stored=is_stored,
            has_picture=stored.PNG in beside,
            reports=reports,
        )
        output.publish("index", {"README.md": index, **beside})
