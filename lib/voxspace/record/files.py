"""The result files of a notebook: CSV for analysis, LaTeX for papers, JSON for provenance."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from voxspace.record import latex
from voxspace.record.pages import render
from voxspace.record.results import Cell, Run, Table, save_runs
from voxspace.spreadsheet import write_csv

#: The file from which pages are rebuilt.
RECORD = "record.json"
RESULT_COLUMNS = (
    *("corpus", "table", "row", "column", "value", "ci_low", "ci_high", "published"),
    *("ci_reliable", "reason", "data", "run"),
)
VERDICT_COLUMNS = (
    *("corpus", "claim", "verdict", "quantity", "value", "ci_low", "ci_high"),
    *("ci_reliable", "reason", "data", "run"),
    *("holm_low", "holm_high", "baseline", "paper_gain", "speakers", "speakers_needed"),
    *("headline", "second_verdict", "second_value"),
)


def file_name(text: str) -> str:
    """Turn any label into a name that is valid everywhere and stays inside its folder."""
    return re.sub(r"[^\w.]+", "-", text)[:60].strip("-.") or "unnamed"


def result_rows(run: Run) -> Iterator[list[object]]:
    """Yield one row of `RESULT_COLUMNS` for each table cell."""
    for table in run.tables.values():
        yield from _table_rows(run, table)


def _table_rows(run: Run, table: Table) -> Iterator[list[object]]:
    for row, cells in table.rows.items():
        for column, cell in cells.items():
            yield [
                *(run.corpus.get("name"), table.name, row, column),
                *(cell.value, cell.low, cell.high, cell.published),
                *(cell.reliable, cell.reason, run.corpus.get("origin"), run.label),
            ]


def verdict_rows(run: Run) -> Iterator[list[object]]:
    """Yield one row of `VERDICT_COLUMNS` for each claim."""
    for verdict in run.verdicts.values():
        cell = verdict.difference
        corrected = verdict.corrected or Cell()
        second = verdict.again_difference or Cell()
        yield [
            *(run.corpus.get("name"), verdict.claim, verdict.outcome, verdict.detail),
            *(cell.value, cell.low, cell.high),
            *(cell.reliable, verdict.reason or cell.reason, run.corpus.get("origin"), run.label),
            *(corrected.low, corrected.high, verdict.baseline, verdict.paper_gain),
            *(verdict.speakers, verdict.speakers_needed, verdict.headline, verdict.again, second.value),
        ]


def write_tables(folder: Path, runs: Sequence[Run]) -> None:
    """Write ``results.csv`` and ``verdicts.csv``."""
    write_csv(folder / "results.csv", RESULT_COLUMNS, (r for x in runs for r in result_rows(x)))
    write_csv(folder / "verdicts.csv", VERDICT_COLUMNS, (r for x in runs for r in verdict_rows(x)))


def _write_table(folder: Path, run: Run, table: Table) -> None:
    """Write ``<name>.csv``, with the table's rows of ``results.csv``, and ``<name>.tex``."""
    name = file_name(table.name)
    write_csv(folder / f"{name}.csv", RESULT_COLUMNS, _table_rows(run, table))
    layout = {"caption": latex.caption(table.title), "pages": latex.pages(table)}
    (folder / f"{name}.tex").write_text(render("table.tex", table=table, run=run, **layout), encoding="utf-8")


def write_results(folder: Path, runs: list[Run]) -> None:
    """Write every file that follows from the runs of one notebook."""
    write_tables(folder, runs)
    for run in runs:
        for table in run.tables.values():
            _write_table(folder / run.folder / "tables", run, table)
    provenance = [
        {
            "run": run.label,
            "corpus": run.corpus,
            "parameters": run.parameters,
            "unused": run.unused,
            **run.provenance,
        }
        for run in runs
    ]
    text = json.dumps({"notebook": runs[0].notebook, "runs": provenance}, indent=2)
    (folder / "provenance.json").write_text(text + "\n", encoding="utf-8")
    save_runs(folder / RECORD, runs)
