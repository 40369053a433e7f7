"""The results that a notebook has shown, each with the cell, parameters and data that produced it."""

import re
from dataclasses import dataclass
from typing import Any

from voxspace.errors import InputError
from voxspace.record.cells import CodeCell, Fact
from voxspace.record.lineage import Lineage, unfinished

_RECORDING = re.compile(r"record\.(corpus|table|figure|explorer|scores|verdict|say)\(")


@dataclass(frozen=True)
class Entry:
    """One table, figure, verdict, sentence or other result."""

    kind: str
    key: str
    value: Any
    cell: CodeCell
    run: int
    facts: set[Fact]
    corpus_digest: str | None


class Journal:
    """Keeps results while the cell that made them stands, and refuses any that would be mislabelled."""

    def __init__(self, lineage: Lineage, values: dict[str, Any]) -> None:
        self.lineage = lineage
        self.values = values
        self.corpus_digest: str | None = None
        self._cell = lineage.running
        self._source = self._cell.source
        self._runs_at_start = {cell: cell.runs for cell in lineage.cells}
        self._entries: list[Entry] = []
        self._inherited = self._inherit(self._cell.journal)
        self._cell.journal = self

    def add(self, kind: str, key: str, value: Any) -> None:
        """Keep a result of the running cell, in place of any other of its kind and key."""
        facts = self.check()
        cell = self.lineage.running
        if cell.id is None and cell not in self._runs_at_start:
            self._inherited = []  # this may be an edited form of a cell that made them
        self._entries = [entry for entry in self._entries if entry.run == entry.cell.runs]
        self._entries.append(Entry(kind, key, value, cell, cell.runs, facts, self.corpus_digest))

    def entries(self) -> list[Entry]:
        """The results that stand, in the order of their cells."""
        standing = [entry for entry in self._inherited + self._entries if entry.run == entry.cell.runs]
        latest = {(entry.kind, entry.key): entry for entry in standing}
        in_order = sorted(standing, key=lambda entry: entry.cell.position)
        return [latest[name] for name in dict.fromkeys((entry.kind, entry.key) for entry in in_order)]

    def check(self) -> set[Fact]:
        """Refuse if the running cell works from anything out of date; else return what it rests on."""
        if name := self.lineage.changed_parameter(self.values):
            raise InputError(
                f"Rerun from {self._cell}: the parameter {name} has changed from {self.values[name]!r} since. "
                f"If {name} is a variable of yours, rename it and rerun from the parameters cell."
            )
        facts = self.lineage.needs()
        self.lineage.require(facts, self.lineage.running)
        return facts

    def check_all(self) -> None:
        """Refuse unless every result is up to date, and no cell that was to add one has failed."""
        self.check()
        for cell in self.lineage.cells:
            ran_since = cell is self._cell or cell.runs != self._runs_at_start.get(cell)
            if cell.failed and ran_since and _RECORDING.search(cell.source):
                raise unfinished(cell)
        for entry in self.entries():
            self.lineage.require(entry.facts, entry.cell)
            if entry.corpus_digest in (None, self.corpus_digest):
                continue
            if entry.cell.position < 0:
                raise InputError(
                    f"The {entry.kind} {entry.key!r} is of another corpus: give each its own Record."
                )
            raise InputError(f"Rerun from {entry.cell}: it ran on another corpus, and a Record holds one.")

    def _inherit(self, earlier: Journal | None) -> list[Entry]:
        """Later cells' results outlive a second run of the Record's cell, but not a run from the top."""
        if earlier is None or (self._cell.id is None and earlier._source != self._source):
            return []
        for cell in self.lineage.cells:
            if "voxspace.record" in cell.source and cell.runs != earlier._runs_at_start.get(cell):
                return []
        return earlier.entries()
