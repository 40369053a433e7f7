"""What a reader found, before it is checked."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxspace.corpus.corpus import Origin

Task = Literal["language", "speaker"]
MOST_NAMED = 200  # files or items in one message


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
        if "where" not in table:
            table["where"] = table["path" if "path" in table else "id"]
        self.table = table

    def check_vectors(self) -> None:
        """Reject the embeddings that are not all numbers."""
        if self.vectors is not None:
            self.reject(
                ~np.isfinite(self.vectors).all(axis=1), "some values are missing or not finite numbers"
            )

    def reject(self, mask: "pd.Series[bool] | NDArray[np.bool_]", why: "str | pd.Series[str]") -> None:
        """Mark the rows of `mask` as unusable, adding to what is already wrong with them."""
        if mask.any():
            fault = self.table["fault"]
            self.table["fault"] = fault.mask(mask, fault.mask(fault != "", fault + "; ") + why)


def some(names: Iterable[object], most: int = 10) -> str:
    """Join names for a message, counting those past the first `most`."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
