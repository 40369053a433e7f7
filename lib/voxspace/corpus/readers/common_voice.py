"""The tables of Mozilla Common Voice."""

import os
from pathlib import Path

import pandas as pd

from voxspace.corpus.listing import Listing
from voxspace.corpus.options import Options
from voxspace.corpus.readers.text import numbered_lines
from voxspace.errors import InputError


def find_common_voice(path: Path, options: Options) -> Listing | None:
    """List a release, a locale or one of its tables, if `path` is one."""
    if not path.is_dir():
        is_table = path.name.lower().startswith("validated") and (path.parent / "clips").is_dir()
        return read_common_voice([path]) if is_table else None
    if any(path.glob("manifest.[ct]sv")) or (path / "wav.scp").exists():
        return None
    patterns = ("validated.tsv", "*/validated.tsv", "*/*/validated.tsv")
    tables = [table for pattern in patterns for table in sorted(path.glob(pattern))]
    return read_common_voice(tables) if tables else None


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
