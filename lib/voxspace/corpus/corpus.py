"""The one interface to a corpus, whatever its layout on disk."""

import hashlib
import html
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from voxspace.corpus.audio.clip import Clip
from voxspace.errors import InputError

Origin = Literal["original", "open", "synthetic", "own"]
Content = Literal["audio", "vectors", "sequences"]
LABELS = ["language", "speaker", "phrase", "split"]


@dataclass(frozen=True, repr=False, eq=False)
class Corpus:
    """A validated table of items with their audio, vectors or frame sequences.

    Attributes
    ----------
    name : str
    origin : {"original", "open", "synthetic", "own"}
        "original" is the data of one of the papers.
    layout : str
        How it was stored, such as "folders", "manifest", "kaldi", "nist" or "ogi".
    content : {"audio", "vectors", "sequences"}
        Which of `clips`, `vectors` and `sequences` it has.
    table : DataFrame
        A row an item. `id`, `language`, `speaker`, `phrase` and `split` are text, empty if absent.
        `speaker` is what a split must keep together: the video, the recording or the item itself
        where speakers are unknown. `repetition` counts from 1 within speaker and phrase, and
        `duration` is in seconds or NaN. Audio adds `path`, `rate`, `channels`, `codec` and
        `sound`, a digest of the whole file's samples.
    speakers_known : bool
    credit : str
    notes : tuple of str
        What every report on this corpus must say.
    """

    name: str
    origin: Origin
    layout: str
    content: Content
    table: pd.DataFrame
    items: NDArray[np.float64] | list[Clip] | list[NDArray[np.float64]] = field(repr=False)
    speakers_known: bool = True
    credit: str = ""
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.table)

    @property
    def unit(self) -> str:
        """What the column `speaker` names, and so what splits keep together and intervals resample."""
        if self.speakers_known:
            return "speaker"
        return "video" if self.layout == "voxlingua-dev" else "recording"

    @property
    def clips(self) -> list[Clip]:
        """The audio of each item."""
        return self._items("audio")  # type: ignore[return-value]

    @property
    def vectors(self) -> NDArray[np.float64]:
        """The embeddings, of shape (n_items, n_features)."""
        return self._items("vectors")  # type: ignore[return-value]

    @property
    def sequences(self) -> list[NDArray[np.float64]]:
        """An (n_frames, n_features) array for each item."""
        return self._items("sequences")  # type: ignore[return-value]

    def _items(self, content: Content) -> object:
        if content != self.content:
            raise InputError(f"this needs {content}, but {self.name} holds {self.content}")
        return self.items

    @cached_property
    def item_digests(self) -> list[str]:
        """A digest of each item's content: equal for copies."""
        return [
            item.digest if isinstance(item, Clip) else hashlib.sha256(item.tobytes()).hexdigest()
            for item in self.items
        ]

    @cached_property
    def digest(self) -> str:
        """A digest of the items and their labels, wherever the files lie."""
        columns = [self.table[name].tolist() for name in ("id", *LABELS, "duration")]
        return hashlib.sha256(ascii([columns, self.item_digests]).encode()).hexdigest()

    def select(self, which: ArrayLike) -> Corpus:
        """Return the items picked by a boolean mask or by positions, as a corpus."""
        chosen = np.asarray(which)
        rows = np.arange(len(self))[chosen if chosen.size else slice(0)]
        items = self.items
        picked = items[rows] if isinstance(items, np.ndarray) else [items[i] for i in rows]
        table = self.table.iloc[rows].reset_index(drop=True)
        return replace(self, table=table, items=picked)  # type: ignore[arg-type]

    def summary(self) -> pd.DataFrame:
        """Count items, speakers and minutes by language, or else by phrase or split."""
        table = self.table
        by = next((name for name in ("language", "phrase", "split") if table[name].any()), None)
        groups = [*table.groupby(by)] if by else []
        rows = [
            (len(part), part["speaker"].nunique(), round(part["duration"].sum(min_count=1) / 60, 1))
            for _, part in [*groups, ("all", table)]
        ]
        index = pd.Index([*(name or "(none)" for name, _ in groups), "all"], name=by)
        counts = pd.DataFrame(rows, index=index, columns=["items", f"{self.unit}s", "minutes"])
        return counts.dropna(axis="columns", how="all")

    def __repr__(self) -> str:
        return f"<Corpus {self.name}: {len(self):,} items of {self.content}, {self.origin} data>"

    def _repr_html_(self) -> str:
        lines = [repr(self)[1:-1], self.credit, *self.notes]
        text = "".join(f"<p>{html.escape(line)}</p>" for line in lines if line)
        return text + self.summary().to_html()
