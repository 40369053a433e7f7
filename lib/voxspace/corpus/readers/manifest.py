"""Audio listed in a manifest."""

import os

import pandas as pd

from voxspace.corpus.audio.inventory import Entry, take_inventory
from voxspace.corpus.listing import Listing
from voxspace.corpus.readers.columns import Columns
from voxspace.corpus.readers.delimited import Sheet, seconds
from voxspace.corpus.readers.headings import TIMES

_SIDES = {"a": 0, "l": 0, "left": 0, "b": 1, "r": 1, "right": 1}
# Seconds by which rounding and an encoder's padding may part two measures of one length.
_SLACK = 0.2


def read_manifest(columns: Columns) -> Listing:
    """List the rows of a table that has a ``path`` column."""
    wanted = {role: i for role, i in columns.roles.items() if role != "vector"}
    weighty = {"start", "end", "channel", "split", "speaker"}
    if "start" in wanted and "end" not in wanted:
        weighty.add("duration")
    columns.refuse_doubts(columns.doubts(weighty))
    sheet = columns.sheet
    rows = [(where, fault, *(cells[i] for i in wanted.values())) for where, cells, fault in sheet.rows()]
    typed = pd.DataFrame(rows, columns=["where", "fault", *wanted], dtype=str)
    table = typed.drop(columns=[*TIMES, "channel"], errors="ignore")
    names = typed["path"].str.replace("\\", "/")
    table["id"] = table["id"].mask(table["id"] == "", names) if "id" in table else names
    table["path"] = [locate(name, sheet) if name else "" for name in names]
    listing = Listing("manifest", table, notes=columns.notes(set(wanted.values())))
    listing.reject(names == "", "no path")
    for role in TIMES:
        if role in wanted:
            read_times(listing, typed, role, columns.unit(role))
    if "duration" in wanted:
        _use_durations(listing, columns)
    if "channel" in typed:
        channel = typed["channel"].str.lower()
        numbers = pd.to_numeric(channel.str.extract(r"^([0-9]{1,3})(?:[.,]0*)?$")[0]).astype(float)
        listing.table["channel"] = numbers.fillna(channel.map(_SIDES)).astype(float)
        listing.numbered = not channel.isin(_SIDES).any()
        unknown = listing.table["channel"].isna() & (channel != "")
        listing.reject(unknown, "the channel '" + typed["channel"] + "' is not a number, A, B, left or right")
    return listing


def locate(name: str, sheet: Sheet) -> str:
    """Where a path in a table points."""
    return os.path.join(os.path.dirname(sheet.path), os.path.expanduser(name.replace("\\", "/")))


def read_times(listing: Listing, typed: pd.DataFrame, name: str, unit: float = 1.0) -> None:
    """Copy a column of times into the listing, if there is one, and reject the rows where it is no time."""
    if name in typed:
        listing.table[name], wrong = seconds(typed[name], unit)
        listing.reject(wrong, f"the {name} '" + typed[name] + "' is not seconds written like the other rows")


def _use_durations(listing: Listing, columns: Columns) -> None:
    """End a span by its duration if it has only a start. Any other duration must agree with its item."""
    table = listing.table
    stated = table["duration"]
    if "start" in columns.roles:
        table["end"] = table["end"].fillna(table["start"].fillna(0) + stated)
    whole = table["end"].isna() & stated.notna()
    found = take_inventory(filter(None, table["path"][whole]), columns.sheet.path) if whole.any() else {}
    infos = {path: entry.info for path, entry in found.items() if isinstance(entry, Entry)}
    lengths = {path: info.frames / info.rate for path, info in infos.items() if info.frames}
    actual = table["end"].fillna(table["path"].map(lengths).astype(float)) - table["start"].fillna(0)
    is_rounded = (stated.dropna() % 1 == 0).all()
    differs = (actual - stated).abs() > (0.99 if is_rounded else _SLACK)
    if differs.any():
        row = differs.idxmax()
        name = columns.sheet.names[columns.roles["duration"]]
        advice = f"{columns.option({name: 'ignore'})} to leave it out"
        if "end" not in columns.roles:
            advice += f", or {columns.option({name: 'end'})} to read only that much of each file"
        listing.problems.append(
            f"{table['where'][row]}: the column {name} says {stated[row]:g} s, but the item lasts "
            f"{actual[row]:g} s ({differs.sum():,} of {len(table):,} rows differ). After the path, add {advice}"
        )
