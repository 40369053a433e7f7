"""What one execution of a notebook found, as plain data that JSON can hold."""

import json
import math
import numbers
import re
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
#: What each outcome of a claim means.
OUTCOMES = {
    "holds": "the interval lies wholly on the claimed side of zero",
    "contradicted": "it lies wholly on the other side",
    "ruled out": "it includes zero, but not a gain as large as the paper's",
    "undecided": "the data cannot tell",
    "withheld": "there is too little data, or a degenerate fit, for an interval to be trusted",
}
RULE = (
    "Two systems are compared on the same test items, and their difference gets a 95% interval. A verdict rests on "
    "that interval after it is widened for the number of claims judged together (Holm's correction). "
    + " ".join(f"{outcome.capitalize()}: {meaning}." for outcome, meaning in OUTCOMES.items())
)


def rounded(number: float | None) -> float | None:
    """Drop the digits that depend on the order of floating-point sums."""
    if number is None or not math.isfinite(number):
        return None
    return float(f"{number:z.6g}")


def unsigned_zeros(text: str) -> str:
    """A computed sentence without the minus of a number that has been rounded to zero."""
    return re.sub(r"(?<![^\s(\[])-(0\.0+(?!\.?\w)|0(?=%| points))", r"\1", text)


@dataclass
class Cell:
    """A number with its 95% interval, or the reason why there is none."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    reliable: bool | None = None
    reason: str = ""
    published: str = ""

    @classmethod
    def of(cls, value: Any) -> Cell:
        """The cell of an estimate, a number, or the reason why there is none."""
        if isinstance(value, str):
            return cls(reason=str(value))
        if isinstance(value, numbers.Integral):
            return cls(int(value))
        cell = cls(rounded(getattr(value, "value", value)))
        if cell.value is None:
            return cls(reason="Undefined on this data.")
        if hasattr(value, "low"):
            cell.low = rounded(value.low)
            cell.high = rounded(value.high)
            cell.reliable = bool(value.reliable)
        return cell

    def text(self, digits: int, sign: str = "") -> str:
        """Format the value; a count keeps no decimals."""
        if self.value is None:
            return ""
        return f"{self.value:{sign}z,.{0 if isinstance(self.value, int) else digits}f}"

    def interval(self, digits: int, sign: str = "") -> str:
        """Format the interval, with a dagger if it rests on too few speakers."""
        if self.low is None or self.high is None:
            return ""
        low, high = (f"{end:{sign}z,.{digits}f}" for end in (self.low, self.high))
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
    """A claim, the paired difference that tests it, and the outcome.

    Attributes
    ----------
    corrected
        The difference with the wider interval that the outcome rests on.
    baseline, paper_gain
        The rival's error here, and the gain that is the same share of it as the paper's is of its own.
    speakers, speakers_needed, unit
        How many were resampled, about how many would decide the claim, and what they are.
    headline
        Whether it is one of the paper's main claims.
    again, again_difference
        The outcome and the difference in a second run with other seeds, if there was one.
    digits
        The decimals shown, which are the same for all the verdicts of a run.
    """

    claim: str
    outcome: str
    detail: str
    difference: Cell
    corrected: Cell | None = None
    baseline: float | None = None
    paper_gain: float | None = None
    speakers: int | None = None
    speakers_needed: int | None = None
    unit: str = "speaker"
    headline: bool = False
    again: str = ""
    again_difference: Cell | None = None
    reason: str = ""
    digits: int = 2

    @property
    def evidence(self) -> str:
        """The difference with its interval, or why the claim was not tested."""
        cell = self.difference
        return cell.reason or f"{cell.text(self.digits, '+')} {cell.interval(self.digits, '+')}"

    @property
    def explanation(self) -> str:
        """Why the outcome is what it is, in a few sentences."""
        sentences = [self.reason] if self.reason != self.difference.reason else []
        if self.corrected:
            sentences.append(
                f"The verdict rests on the wider interval {self.corrected.interval(self.digits, '+')}."
            )
        if self.paper_gain is not None:
            sentences.append(f"The paper's gain would be {self.paper_gain:+z.{self.digits}f} here.")
        if self.speakers_needed:
            sentences.append(
                f"About {self.speakers_needed:,} {self.unit}s would decide it; there are {self.speakers:,}."
            )
        if self.again == self.outcome:
            sentences.append("A second run with other seeds agrees.")
        elif self.again:
            sentences.append(
                f"A second run with other seeds does not agree: there the verdict is “{self.again}”."
            )
        return " ".join(filter(None, sentences))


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
            for name in ("difference", "corrected", "again_difference"):
                if verdict.get(name):
                    verdict[name] = Cell(**verdict[name])
            run["verdicts"][key] = Verdict(**verdict)
    return [Run(**run) for run in runs]
