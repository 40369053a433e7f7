"""The headline results on the open corpora, which ``make figures`` writes and the package ships."""

import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from voxspace.batch.notebooks import collection
from voxspace.record.pages import render
from voxspace.record.results import Run, Verdict, load_runs
from voxspace.record.wording import headlines
from voxspace.resources import bundled

RESULTS = "headlines.json"
PNG = "overview.png"
PDF = "overview.pdf"
#: The project's README holds `readme_table` between these two.
README_MARKERS = ("<!-- results: written by make figures -->", "<!-- end of results -->")


@dataclass(frozen=True)
class Findings:
    """One notebook's stored runs, of which the first is on its main corpus."""

    name: str
    about: dict
    runs: list[Run]


def folder() -> Path:
    """Where the stored results are: ``figures/`` in a checkout."""
    return bundled("figures")


def is_folder(path: Path) -> bool:
    """Whether pages written to `path` would replace the stored ones."""
    return os.path.realpath(path.expanduser()) == os.path.realpath(folder())


def load() -> list[Findings]:
    """The stored results; none if the file is missing."""
    with suppress(FileNotFoundError):
        return by_notebook(load_runs(folder() / RESULTS))
    return []


def pictures() -> dict[str, bytes]:
    """The stored picture's files."""
    return {name: (folder() / name).read_bytes() for name in (PNG, PDF) if (folder() / name).exists()}


def by_notebook(runs: list[Run]) -> list[Findings]:
    """Group runs under the bundled notebooks, in reading order."""
    found = [
        Findings(name, notebook.about, [run for run in runs if run.notebook == name])
        for name, notebook in collection().items()
    ]
    return [findings for findings in found if findings.runs]


def select(reports: list[list[Run]]) -> list[Run]:
    """The runs on open corpora that have headline verdicts, with nothing but those."""
    return [
        replace(
            run, tables={}, figures={}, story=[], unused={}, verdicts={v.claim: v for v in headlines(run)}
        )
        for runs in reports
        for run in runs
        if run.corpus.get("origin") == "open" and headlines(run)
    ]


def files(runs: list[Run]) -> dict[str, bytes]:
    """The files that store these runs."""
    if not runs:
        return {}
    text = json.dumps([asdict(run) for run in runs], indent=1) + "\n"
    return {RESULTS: text.encode(), **_draw(by_notebook(runs))}


def readme_table() -> str:
    """The papers' claims and verdicts, as Markdown for the project's README."""
    return render("readme.md", stored=[findings for findings in load() if "paper" in findings.about])


def with_readme_table(readme: str) -> str:
    """The README's text, with the current table between its markers."""
    start, end = README_MARKERS
    before, rest = readme.split(start)
    _, after = rest.split(end)
    return f"{before}{start}\n\n{readme_table()}\n{end}{after}"


def _draw(stored: list[Findings]) -> dict[str, bytes]:
    from matplotlib import rc_context

    from voxspace.plots import style
    from voxspace.plots.overview import Effect, overview

    papers = {
        findings.runs[0].title: [
            Effect(verdict.claim, run.label, verdict.outcome, *shares(verdict))
            for run in findings.runs
            for verdict in run.verdicts.values()
        ]
        for findings in stored
        if "paper" in findings.about
    }
    if not papers:
        return {}
    with rc_context(style.STYLE):
        return {PNG: style.render(overview(papers), "png"), PDF: style.render(overview(papers), "pdf")}


def shares(verdict: Verdict) -> tuple[float | None, tuple[float, float] | None, float | None]:
    """The difference, the interval that it is judged by and the paper's gain, in % of the baseline's error."""
    if not verdict.baseline:
        return None, None, None
    scale = 100 / verdict.baseline
    paper = None if verdict.paper_gain is None else scale * verdict.paper_gain
    cell = verdict.corrected or verdict.difference
    if verdict.outcome == "withheld" or cell.value is None:
        return None, None, paper
    if cell.low is None or cell.high is None:
        return scale * cell.value, None, paper
    return scale * cell.value, (scale * cell.low, scale * cell.high), paper
