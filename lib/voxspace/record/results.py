"""What one execution of a notebook found, as plain data that JSON can hold."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

#: What each kind of data allows a reader to conclude.
ORIGINS = {
    "original": "The paper's own corpus.",
    "open": "Real speech from an open corpus, not the paper's own.",
    "synthetic": "Synthetic data: these results show that the code runs, "
    "and are no evidence about the papers.",
    "own": "Your own data, not the paper's corpus.",
}
RULE = (
    "A claim holds if the 95% interval of its paired difference (in brackets, from a bootstrap over speakers) "
    "lies above zero, is contradicted if it lies below, and is otherwise undecided. "
    "† marks an interval that is unreliable, with fewer than ten speakers."
)


@dataclass
class Cell:
    """A number with its 95% interval, or the reason why there is none."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    reliable: bool | None = None
    reason: str = ""
    published: str = ""

    def text(self, digits: int, sign: str = "") -> str:
        """Format the value; a count keeps no decimals."""
        if self.value is None:
            return ""
        return f"{self.value:{sign},.{0 if isinstance(self.value, int) else digits}f}"

    def interval(self, digits: int, sign: str = "") -> str:
        """Format the interval, with a dagger if it rests on too few speakers."""
        if self.low is None or self.high is None:
            return ""
        low, high = (f"{end:{sign}.{digits}f}" for end in (self.low, self.high))
        return f"[{low}, {high}]" + ("" if self.reliable else "†")


@dataclass
class Table:
    """Cells by row, then column."""

    name: str
    title: str
    note: str
    digits: int
    rows: dict[str, dict[str, Cell]]

    @property
    def columns(self) -> list[str]:
        """Column names in order of first use."""
        return list(dict.fromkeys(column for row in self.rows.values() for column in row))

    @property
    def cells(self) -> list[Cell]:
        """All cells, row by row."""
        return [cell for row in self.rows.values() for cell in row.values()]

    @property
    def reasons(self) -> dict[str, int]:
        """A footnote number for each distinct reason of an uncomputed cell."""
        distinct = dict.fromkeys(cell.reason for cell in self.cells if cell.reason)
        return {reason: number for number, reason in enumerate(distinct, 1)}


@dataclass
class Verdict:
    """A claim, the paired difference that tests it, and the outcome."""

    claim: str
    outcome: str
    detail: str
    difference: Cell

    @property
    def evidence(self) -> str:
        """The difference with its interval, or why the claim was not tested."""
        cell = self.difference
        digits = 3 if 0 < max(abs(cell.low or 0), abs(cell.high or 0)) < 1 else 1
        return cell.reason or f"{cell.text(digits, '+')} {cell.interval(digits, '+')}"


@dataclass
class Run:
    """One execution of one notebook, on one corpus."""

    notebook: str
    label: str = ""
    title: str = ""
    folder: str = "."
    corpus: dict[str, Any] = field(default_factory=dict)
    parameters: dict[str, Any] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, Table] = field(default_factory=dict)
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    figures: dict[str, str] = field(default_factory=dict)
    #: ``(kind, key)`` of each table, figure and sentence, in the order shown.
    story: list[tuple[str, str]] = field(default_factory=list)
    #: For each parameter that has no effect on this corpus, its ``reason`` and whether the user ``set`` it.
    unused: dict[str, dict[str, Any]] = field(default_factory=dict)


def claims(runs: list[Run]) -> dict[str, str]:
    """Each claim that any run judges, with the quantity that tests it."""
    return {verdict.claim: verdict.detail for run in runs for verdict in run.verdicts.values()}


def side_by_side(runs: list[Run]) -> list[Table]:
    """Each table again, with a row for each of its cells and a column for each run."""
    tables: dict[str, Table] = {}
    for run in runs:
        for table in run.tables.values():
            joint = tables.setdefault(table.name, Table(table.name, table.title, "", table.digits, {}))
            for row, cells in table.rows.items():
                for column, cell in cells.items():
                    joint.rows.setdefault(f"{row}, {column}", {})[run.label] = cell
    return list(tables.values())


def save_runs(path: Path, runs: list[Run]) -> None:
    """Write runs as JSON."""
    path.write_text(json.dumps([asdict(run) for run in runs]), encoding="utf-8")


def load_runs(path: Path) -> list[Run]:
    """Read what `save_runs` wrote."""
    runs = json.loads(path.read_bytes())
    for run in runs:
        for key, table in run["tables"].items():
            for row in table["rows"].values():
                row.update({column: Cell(**cell) for column, cell in row.items()})
            run["tables"][key] = Table(**table)
        for key, verdict in run["verdicts"].items():
            difference = Cell(**verdict.pop("difference"))
            run["verdicts"][key] = Verdict(**verdict, difference=difference)
    return [Run(**run) for run in runs]
