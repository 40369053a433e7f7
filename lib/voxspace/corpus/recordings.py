"""Match the rows of a listing with their audio files."""

import os
import unicodedata
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from voxspace.corpus.audio.clip import Clip
from voxspace.corpus.audio.inventory import Entry, take_inventory
from voxspace.corpus.audio.reading import AudioInfo
from voxspace.corpus.listing import Listing

# Segment ends are often rounded up; Kaldi forgives as much.
_OVERSHOOT = 0.5
_UNREADABLE = Entry("", 0, "", AudioInfo(0, 0, 0, "", False, ""))


def attach_audio(listing: Listing, root: Path) -> None:
    """Add each row's file facts and duration to the table, and reject the unusable rows."""
    table = listing.table
    names_in = cache(_names_in)
    on_disk = {path: _as_on_disk(path, names_in) for path in set(table["path"].tolist())}
    paths = [on_disk[path] for path in table["path"].tolist()]
    table["path"] = paths
    inventory = take_inventory(filter(None, paths), root)
    found = [inventory.get(path, "") for path in paths]
    entries = [e if isinstance(e, Entry) else _UNREADABLE for e in found]
    facts = pd.DataFrame([entry.info for entry in entries], columns=AudioInfo._fields)
    facts["modified"] = [entry.modified for entry in entries]
    facts["content"] = [entry.content for entry in entries]
    table[list(facts)] = facts
    causes = pd.Series([e if isinstance(e, str) else "" for e in found], dtype=str)
    named = (table["path"] + ": ").mask(table["where"] == table["path"], "")
    listing.reject(causes != "", named + causes)

    length = (table["frames"] / table["rate"]).where(table["frames"] > 0)
    start, end = table["start"].fillna(0.0), table["end"]
    backwards = (start < 0) | (end <= start)
    listing.reject(backwards, "start must be 0 or more, and end must come after it")
    listing.reject(
        ~backwards & ((start >= length) | (end > length + _OVERSHOOT)),
        named + "the segment lies past the recording's end at " + length.round(2).map(str) + " s",
    )
    if (table["channel"] == table["channels"]).any() and table["channel"].min() > 0 and listing.numbered:
        table["channel"] -= 1
        listing.notes.append("Channels were counted from 1, since counting from 0 does not fit the files.")
    listing.reject(
        length.notna() & (table["channel"] >= table["channels"]),
        named + "no such channel: the file has " + table["channels"].map(str),
    )
    table["start"], table["end"] = start, end.where(end < length)
    table["channel"] = table["channel"].where(table["channels"] > 1)
    table["duration"] = table["end"].fillna(length) - start


def make_clips(table: pd.DataFrame) -> list[Clip]:
    """Return a clip for each row of a table that `attach_audio` has filled."""
    names = ("path", "content", "modified", "start", "end", "channel", "seekable", "where")
    rows = zip(*(table[name].tolist() for name in names), strict=True)
    return [
        Clip(
            Path(path),
            content,
            modified,
            start,
            None if np.isnan(end) else end,
            None if np.isnan(channel) else int(channel),
            seekable,
            where,
        )
        for path, content, modified, start, end, channel, seekable, where in rows
    ]


def _as_on_disk(path: str, names_in: Callable[[str], dict[str, str]]) -> str:
    """The path with its accents composed or not as the file system has them: macOS and others differ."""
    if path.isascii() or os.path.exists(path):
        return path
    folder, name = os.path.split(path)
    if not name:
        return path
    folder = _as_on_disk(folder, names_in)
    return os.path.join(folder, names_in(folder).get(unicodedata.normalize("NFC", name), name))


def _names_in(folder: str) -> dict[str, str]:
    try:
        return {unicodedata.normalize("NFC", name): name for name in os.listdir(folder or ".")}
    except OSError, ValueError:
        return {}
