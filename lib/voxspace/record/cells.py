"""The cells that a kernel has run, and how to know one when it is run again."""

from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from voxspace.record.statements import statements


class Fact(NamedTuple):
    """Something that a value rests on: how a cell defined `name`, or, with no cell, a parameter's value."""

    cell: CodeCell | None
    name: str
    text: str


@dataclass(eq=False)
class CodeCell:
    """A cell as it was last run. `position` counts cells in the order in which they first ran."""

    position: int
    source: str = ""
    id: str | None = None
    #: The number in its prompt, and how often it has been run or deleted.
    prompt: int = 0
    runs: int = 0
    failed: bool = False
    #: What its last run established, and what that run rested on.
    facts: set[Fact] = field(default_factory=set)
    needs: set[Fact] = field(default_factory=set)
    #: The journal of the last `Record` that it made.
    journal: Any = None

    def __str__(self) -> str:
        first_line = self.source.partition("\n")[0]
        return f"cell [{self.prompt}] ({first_line[:40].rstrip()} ...)"


def recognise(cells: list[CodeCell], source: str, cell_id: str | None, *, finished: bool) -> CodeCell | None:
    """The known cell that is being run again, if it is one.

    JupyterLab sends a cell's id. Other clients send its text alone, so an edited cell is known by its
    likeness. Two cells of a notebook can be alike too, so that counts only for a cell that failed, for
    the one that makes the `Record`, and once the notebook has been run to its end (`finished`).
    """
    if cell_id:
        return next((cell for cell in cells if cell.id == cell_id), None)
    for cell in cells:
        if cell.source == source:
            return cell
    candidates = [
        cell
        for cell in cells
        if finished or cell.failed or ("Record(" in cell.source and "Record(" in source)
    ]
    likeness = {cell: _likeness(cell, source) for cell in candidates}
    best = max(likeness, key=likeness.__getitem__, default=None)
    return best if best and likeness[best] > 0.5 else None


def _likeness(cell: CodeCell, source: str) -> float:
    """From 0 to 1: the share of the text, or of the names assigned, that the two have in common."""
    text = SequenceMatcher(None, cell.source.split(), source.split(), autojunk=False).ratio()
    before = _assigned(cell.source)
    after = _assigned(source)
    if before & after:
        return max(text, 0.6 * len(before & after) / len(before | after))
    return text if cell.failed else 0


def _assigned(source: str) -> set[str]:
    return {name for statement in statements(source) for name in statement.binds | statement.changes}
