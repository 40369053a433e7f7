"""Audio listed in a manifest."""

import os

import pandas as pd

from voxspace.corpus.listing import Listing
from voxspace.corpus.readers.delimited import COLUMNS, Sheet, seconds

_SIDES = {"a": 0, "l": 0, "left": 0, "b": 1, "r": 1, "right": 1}


def read_manifest(sheet: Sheet) -> Listing:
    """List the rows of a table that has a ``path`` column."""
    wanted = {name: i for i, name in enumerate(sheet.header) if name in COLUMNS.values()}
    rows = [(where, fault, *(cells[i] for i in wanted.values())) for where, cells, fault in sheet.rows()]
    typed = pd.DataFrame(rows, columns=["where", "fault", *wanted], dtype=str)
    table = typed.drop(columns=["start", "end", "channel", "duration", "vector"], errors="ignore")
    names = typed["path"].str.replace("\\", "/")
    table["id"] = table["id"].mask(table["id"] == "", names) if "id" in table else names
    folder = sheet.path.parent
    table["path"] = [os.path.join(folder, os.path.expanduser(name)) if name else "" for name in names]
    listing = Listing("manifest", table)
    listing.reject(names == "", "no path")
    for name in ("start", "end"):
        read_times(listing, typed, name)
    if "channel" in typed:
        channel = typed["channel"].str.lower()
        numbers = pd.to_numeric(channel.str.extract(r"^([0-9]{1,3})(?:[.,]0*)?$")[0]).astype(float)
        listing.table["channel"] = numbers.fillna(channel.map(_SIDES)).astype(float)
        listing.numbered = not channel.isin(_SIDES).any()
        unknown = listing.table["channel"].isna() & (channel != "")
        listing.reject(unknown, "the channel '" + typed["channel"] + "' is not a number, A, B, left or right")
    return listing


def read_times(listing: Listing, typed: pd.DataFrame, name: str) -> None:
    """Copy a column of seconds into the listing, if there is one, and reject the rows where it is no number."""
    if name in typed:
        listing.table[name], wrong = seconds(typed[name])
        listing.reject(wrong, f"the {name} '" + typed[name] + "' is not seconds written like the other rows")
