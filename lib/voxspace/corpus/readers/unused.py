"""Account for the files of a corpus folder that its reader did not take."""

import os
import re
from pathlib import Path

import pandas as pd

from voxspace.corpus.listing import Listing, some

_HARMLESS = (
    r"(?i)(^|/)((read_?me|licen[cs]e|copying|notice|citation|changelog)(\.(txt|md|rst|cff|pdf|html))?"
    r"|thumbs\.db|desktop\.ini)$"
)
_LISTS = r"(?i)\.(csv|tsv|scp|ark|npz|xlsx?|ods|jsonl)$"
_COLUMNS = {
    "speaker": rb"speaker|spk|client_id",
    "split": rb"split|partition|subset",
    "start": rb"start|offset",
}


def note_unused(listing: Listing, files: pd.DataFrame) -> None:
    """Name those of `find_files` that are neither items nor plainly harmless."""
    used = set(map(os.path.normpath, listing.table.get("path", [])))
    unused = files["id"][~files["path"].isin(used) & (files["id"].str.count(_HARMLESS) == 0)]
    is_list = unused.str.count(_LISTS) > 0
    if is_list.any():
        listing.notes.append(
            f"Tables and lists not used ({is_list.sum():,}): {some(unused[is_list])}. To read one, give its "
            "path in place of the folder's."
        )
    if not is_list.all():
        listing.notes.append(f"Files not used ({(~is_list).sum():,}): {some(unused[~is_list], 20)}.")


def rival_table(listing: Listing, files: pd.DataFrame) -> str | None:
    """A table in the folder that lists its audio, with speakers, a split or spans that the folders do not give."""
    table = listing.table
    lacking = [pattern for name, pattern in _COLUMNS.items() if not table[name].any()]
    tables = files["path"][files["id"].str.count(r"(?i)^[^/]*\.[ct]sv$") > 0]
    for path in filter(os.path.isfile, tables):
        with open(path, "rb") as file:
            header = file.readline(4096).lower()
            words = set(re.split(rb'[,;\t"\r\n/\\]', file.read(65536)))
        lists_audio = any(os.fsencode(Path(name).name) in words for name in table["path"])
        if lists_audio and any(re.search(pattern, header) for pattern in lacking):
            return path
    return None
