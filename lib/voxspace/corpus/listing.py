"""What a reader found, before it is checked."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxspace.corpus.corpus import Origin
from voxspace.errors import printable

Task = Literal["language", "speaker"]
MOST_NAMED = 200  # files or items in one message
_FEW = 5


@dataclass
class Listing:
    """Items as their files describe them, with everything that is wrong so far.

    Attributes
    ----------
    table : DataFrame
        A row an item: `id`, `where` (file and line), and any of the labels, `duration`, `path`,
        `start`, `end`, `channel`, `recording` (what groups items if speakers are unknown) and
        `fault` (why the item is unusable; it can be skipped on request).
    problems : list of str
        Faults that skipping items does not cure.
    numbered : bool
        Whether the channels are numbers as a user typed them, which may count from 1.
    """

    layout: str
    table: pd.DataFrame
    vectors: NDArray[np.float64] | None = None
    sequences: list[NDArray[np.float64]] | None = None
    origin: Origin = "own"
    credit: str = ""
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    numbered: bool = False

    def __post_init__(self) -> None:
        table = self.table.reset_index(drop=True)
        for name in ("language", "speaker", "phrase", "split", "recording", "fault"):
            table[name] = table[name].fillna("").astype(str) if name in table else ""
        for name in ("duration", "start", "end", "channel"):
            table[name] = table[name].astype(float) if name in table else np.nan
        table["id"] = table["id"].map(str).map(printable)
        if "where" not in table:
            table["where"] = table["path" if "path" in table else "id"]
        self.table = table

    def check_vectors(self) -> None:
        """Reject the embeddings that are not all numbers."""
        if self.vectors is not None:
            self.reject(
                ~np.isfinite(self.vectors).all(axis=1), "some values are missing or not finite numbers"
            )

    def faults(self) -> list[str]:
        """A line for each kind of fault, which names a file once however many rows list it."""
        kinds: dict[str, dict[str, list[dict]]] = {}
        for row in self.table[self.table["fault"] != ""].to_dict("records"):
            path = row.get("path", "")
            about_file = path and (path == row["where"] or path in row["fault"])
            cause = row["fault"].replace(path, "") if about_file else row["fault"]
            kind = re.sub(r"'.*'|\d+", "", cause)
            kinds.setdefault(kind, {}).setdefault(path if about_file else row["where"], []).append(row)
        lines = []
        for places in kinds.values():
            if len(places) <= _FEW:
                lines += [
                    _fault_line(rows, [row["where"] for row in rows[1:]], _FEW) for rows in places.values()
                ]
                continue
            rows = [row for same in places.values() for row in same]
            are_files = rows[0].get("path") in places
            lines.append(_fault_line(rows, list(places)[1:], MOST_NAMED if are_files else _FEW))
        return [printable(line) for line in lines]

    def reject(self, mask: pd.Series[bool] | NDArray[np.bool_], why: str | pd.Series[str]) -> None:
        """Mark the rows of `mask` as unusable, adding to what is already wrong with them."""
        if mask.any():
            fault = self.table["fault"]
            self.table["fault"] = fault.mask(mask, fault.mask(fault != "", fault + "; ") + why)


def some(names: Iterable[object], most: int = 10, total: int = 0) -> str:
    """Join names for a message, counting those past the first `most`, of `total` if not all are given."""
    texts = [str(name) for name in names]
    total = total or len(texts)
    rest = f" and {total - most:,} more" if total > most else ""
    return ", ".join(texts[:most]) + rest


def describe(row: pd.Series) -> str:
    """An item's name, with its line and span if it has them."""
    line = "" if row["where"] in (row["id"], row.get("path")) else f" at {row['where']}"
    return f"{row['id']}{line}{row.get('span', '')}"


def _fault_line(rows: list[dict], others: list[str], most: int) -> str:
    first = rows[0]
    line = f"{first['where']}: {first['fault']}{first.get('span', '')}"
    return f"{line}. Likewise {some(others, most)} ({len(rows):,} items in all)" if others else line
