"""Run a plan: execute each notebook's jobs aside, then publish its folder and the pages that list it."""

import io
import sys
import tempfile
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from voxspace.batch.execution import NotebookError, execute
from voxspace.batch.notebooks import Notebook, collection
from voxspace.batch.output import Output
from voxspace.batch.plan import Job
from voxspace.batch.report import report_page
from voxspace.errors import InputError
from voxspace.record.files import RECORD, RESULT_COLUMNS, file_name, result_rows, write_results
from voxspace.record.pages import render
from voxspace.record.results import Run, load_runs
from voxspace.spreadsheet import write_rows


def run_jobs(
    jobs: list[Job], out: Path, *, compare: bool = False, markdown: Path | None = None
) -> list[Exception]:
    """Run everything, print and return the failures. A notebook that fails keeps its previous files."""
    output = Output(out)
    failures: list[Exception] = []
    done: list[tuple[Job, Run]] = []
    fixed = [f"{job.notebook.name}/{name}" for job in jobs for name in ("report.html", "results.csv")]
    with output.locked():
        output.check(["index.html", *fixed, *(["comparison.html", "comparison.csv"] if compare else [])])
    for name, group in groupby(jobs, lambda job: job.notebook.name):
        batch = list(group)
        with tempfile.TemporaryDirectory(prefix="voxspace-") as temporary:
            folder = Path(temporary, name)
            try:
                runs = _build(batch, folder)
            except (InputError, NotebookError) as error:
                failures.append(error)
                print(f"Error: {error}", file=sys.stderr, flush=True)
                continue
            files = {
                path.relative_to(temporary).as_posix(): path for path in folder.rglob("*") if path.is_file()
            }
            with output.locked():
                output.publish(f"{name}/", files)
                output.publish("index", {"index.html": render("index.html", reports=_reports(output))})
            if markdown:
                _export(batch[0].notebook, runs, files, Output(markdown))
        done += zip(batch, runs, strict=True)
    if compare and not failures:
        with output.locked():
            output.publish("comparison", _comparison(done))
    return failures


def _build(jobs: list[Job], folder: Path) -> list[Run]:
    """Execute one notebook's jobs. Several get a subfolder each, and share the report and the CSV files."""
    runs: list[Run] = []
    executed = []
    notebook = jobs[0].notebook
    for number, job in enumerate(jobs, 1):
        place = folder if len(jobs) == 1 else folder / f".{number}"
        settings = ", ".join(f"{name}={value}" for name, value in job.swept.items())
        print(notebook.name, job.parameters.get("corpus", ""), settings, file=sys.stderr, flush=True)
        executed.append(execute(job, place))
        run = load_runs(place / RECORD)[0] if (place / RECORD).exists() else Run(notebook.name, notebook.name)
        run.notebook, run.title = notebook.name, notebook.title
        run.label += f" ({settings})" if settings else ""
        if file_name(run.label).lower() in [other.folder.lower() for other in runs]:
            run.label = f"{number}. {run.label}"
        if len(jobs) > 1:
            run.folder = file_name(run.label)
            place.rename(folder / run.folder)
        runs.append(run)
    write_results(folder, runs)
    (folder / "report.html").write_text(report_page(notebook, runs, executed), encoding="utf-8")
    return runs


def _reports(output: Output) -> list[list[Run]]:
    """The runs of every notebook in the folder, in reading order."""
    reports = []
    owners = [owner[:-1] for owner in output.ledger() if owner.endswith("/")]
    for name in dict.fromkeys([*(name for name in collection() if name in owners), *owners]):
        with suppress(OSError, ValueError, TypeError, KeyError):  # the user has removed or changed it
            reports.append(load_runs(output.root / name / RECORD))
    return reports


def _comparison(done: list[tuple[Job, Run]]) -> dict[str, str]:
    swept = list(dict.fromkeys(name for job, _ in done for name in job.swept))
    rows = (
        [run.notebook, *row, *(str(job.swept.get(name, "")) for name in swept)]
        for job, run in done
        for row in result_rows(run)
    )
    write_rows(text := io.StringIO(), ["notebook", *RESULT_COLUMNS, *swept], rows)
    reports = [list(runs) for _, runs in groupby((run for _, run in done), lambda run: run.notebook)]
    return {"comparison.csv": text.getvalue(), "comparison.html": render("comparison.html", reports=reports)}


def _export(notebook: Notebook, runs: list[Run], files: dict[str, Path], output: Output) -> None:
    """Publish a Markdown page with its pictures and CSV files, for reading on a Git host."""
    summaries = [f"{notebook.name}/{name}" for name in ("results.csv", "verdicts.csv", RECORD)]
    kept: dict[str, Path | str] = {
        name: files[name] for name in files if name in summaries or name.endswith(".png")
    }
    kept[f"{notebook.name}/README.md"] = render("report.md", notebook=notebook, runs=runs)
    with output.locked():
        output.publish(f"{notebook.name}/", kept)
        output.publish("index", {"README.md": render("index.md", reports=_reports(output))})
