"""Publish the runs of a notebook: its folder, its Markdown pages, and the pages that list it."""

import base64
import io
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from voxspace.batch import stored
from voxspace.batch.markdown import markdown_pages
from voxspace.batch.notebooks import Notebook, collection
from voxspace.batch.output import Output
from voxspace.batch.ranking import rankings
from voxspace.batch.report import report_page
from voxspace.batch.series import Series
from voxspace.errors import InputError
from voxspace.progress import say
from voxspace.record.files import RECORD, RESULT_COLUMNS, result_rows, write_results
from voxspace.record.pages import render
from voxspace.record.results import Run, load_runs
from voxspace.spreadsheet import write_rows

#: The index of a folder of reports, and that of a folder of Markdown pages.
_INDEXES = {"--out": "index.html", "--markdown": "README.md"}
_SUMMARIES = ("results.csv", "verdicts.csv", RECORD)
#: The subfolders of a run that go with its Markdown page.
_EXPORTED = ("figures", "tables")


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


def write_files(series: Series, folder: Path, compare: bool) -> dict[str, Path]:
    """Add the pages and the CSV files that a notebook's runs share, and list all its files."""
    runs = series.runs
    write_results(folder, runs)
    page = report_page(series.jobs[0].notebook, runs, series.executed, series.failed, compared=compare)
    (folder / "report.html").write_text(page, encoding="utf-8")
    # The comparison of all notebooks goes with the next sweep, but this one stays with its report.
    if compare:
        page = _comparison_page([runs], series.failed, root="../")
        (folder / "comparison.html").write_text(page, encoding="utf-8")
    return {path.relative_to(folder.parent).as_posix(): path for path in folder.rglob("*") if path.is_file()}


def publish(series: Series, files: dict[str, Path], output: Output) -> None:
    """Replace a notebook's folder and the index, and withdraw a comparison of the runs replaced."""
    name = series.runs[0].notebook
    is_partial = bool(series.failed)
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


def publish_comparison(every: list[Series], failed: list[str], output: Output) -> None:
    """Replace the page and the table that set all of a sweep's runs side by side."""
    done = [pair for series in every for pair in zip(series.jobs, series.runs, strict=True)]
    swept = list(dict.fromkeys(name for job, _ in done for name in job.swept))
    rows = (
        [run.notebook, *row, *(str(job.swept.get(name, "")) for name in swept)]
        for job, run in done
        for row in result_rows(run)
    )
    write_rows(text := io.StringIO(), ["notebook", *RESULT_COLUMNS, *swept], rows)
    page = _comparison_page([series.runs for series in every], failed)
    files = {"comparison.csv": text.getvalue(), "comparison.html": page}
    with output.locked():
        output.publish("comparison", files, keep_earlier=bool(failed))
        _publish_index(output)


def _comparison_page(reports: list[list[Run]], failed: list[str], root: str = "") -> str:
    ranked = {runs[0].notebook: rankings(runs) for runs in reports}
    return render("comparison.html", reports=reports, rankings=ranked, failed=failed, root=root)


def export(series: Series, files: dict[str, Path], output: Output) -> None:
    """Publish Markdown pages with their pictures and tables, for reading on a Git host."""
    notebook = series.jobs[0].notebook
    is_stored = stored.is_folder(output.root)
    if is_stored and (series.failed or series.left_out):
        say(f"The stored pages of {notebook.name} stay as they were, since a run is missing.")
        return
    summaries = [f"{notebook.name}/{name}" for name in _SUMMARIES]
    folders = {Path(notebook.name, run.folder, kind) for run in series.runs for kind in _EXPORTED}
    kept = {name: path for name, path in files.items() if name in summaries or Path(name).parent in folders}
    pages = markdown_pages(notebook, series.runs, series.executed, series.failed)
    texts = {f"{notebook.name}/{name}": page for name, page in pages.items()}
    with output.locked():
        output.publish(f"{notebook.name}/", {**kept, **texts}, keep_earlier=bool(series.failed))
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
