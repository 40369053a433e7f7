"""Audio listed in a manifest, or in Common Voice's ``validated.tsv``."""

import os
from pathlib import Path

import pandas as pd

from voxspace.corpus.listing import Listing
from voxspace.corpus.readers.delimited import COLUMNS, Sheet, seconds
from voxspace.corpus.readers.text import numbered_lines
from voxspace.errors import InputError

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


def read_common_voice(tables: list[Path]) -> Listing:
    """List each locale's validated clips. Common Voice never quotes, so quotes in a sentence are text."""
    rows = []
    for path in tables:
        lines = numbered_lines(path)
        header = [cell.strip('" ') for cell in next(lines, ("", ""))[1].lower().split("\t")]
        if not {"client_id", "path"} <= set(header):
            raise InputError(f"{path}: a Common Voice table has tab-separated client_id and path columns")
        for where, line in lines:
            cells = dict(zip(header, (cell.strip('" ') for cell in line.split("\t")), strict=False))
            name, locale = cells.get("path", ""), path.parent.name
            clip = name if os.path.splitext(name)[1] else f"{name}.mp3"  # the first release has no suffixes
            speaker = cells.get("client_id", "")
            rows.append((where, f"{locale}/{name}", str(path.parent / "clips" / clip), locale, speaker))
    table = pd.DataFrame(rows, columns=["where", "id", "path", "language", "speaker"], dtype=str)
    return Listing("common-voice", table, credit="Mozilla Common Voice and its contributors. CC0.")
