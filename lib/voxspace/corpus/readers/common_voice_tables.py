"""The files of a Common Voice release: which folders are locales, and the rows of their tables."""

import io
import os
import sys
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from voxspace.corpus.readers.text import read_text
from voxspace.errors import InputError

SPONTANEOUS = "ss-corpus-"
SPLITS = ["train", "dev", "test"]
SCRIPTED = ["validated", *SPLITS, "other", "invalidated"]

_MANIFEST_COLUMNS = {"language", "speaker", "phrase", "split", "start", "end", "channel"}
_STREAMED_BYTES = 2**24
_PADDING = '" \r\n'


def is_spontaneous(table: Path) -> bool:
    return table.name.startswith(SPONTANEOUS)


def is_clip_table(path: Path) -> bool:
    """Whether a file lists the clips of a locale, rather than being a manifest that lies beside them."""
    if not path.is_file():
        return False
    if is_spontaneous(path) and path.suffix == ".tsv":
        return True
    if not (path.parent / "clips").is_dir():
        return False
    if path.name.lower().startswith("validated"):
        return True
    if path.suffix.lower() != ".tsv":
        return False
    columns = set(read_header(path))
    return {"client_id", "path"} <= columns and not columns & _MANIFEST_COLUMNS


def find_locales(folder: Path, depth: int = 3) -> list[list[Path]]:
    """The tables of each locale at or under `folder`. A locale's clips are never listed."""
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        return []
    names = [entry.name for entry in entries]
    spontaneous = [name for name in names if name.startswith(SPONTANEOUS) and name.endswith(".tsv")]
    if spontaneous:
        return [[folder / name] for name in spontaneous]
    scripted = [folder / f"{name}.tsv" for name in SCRIPTED if f"{name}.tsv" in names]
    if "validated.tsv" in names or any(map(is_clip_table, scripted)):
        return [scripted]
    if depth == 0:
        return []
    below = [entry for entry in entries if not entry.name.startswith(".") and os.path.isdir(entry)]
    return [tables for entry in below for tables in find_locales(Path(entry), depth - 1)]


def used_columns(table: Path) -> list[str]:
    """The columns that are read, of which the speaker's and the file's must be there."""
    if is_spontaneous(table):
        return ["client_id", "audio_file", "language", "split"]
    return ["client_id", "path"]


def read_header(table: Path) -> list[str]:
    with _open(table) as lines:
        return _header(next((line for line in lines if line.strip()), ""))


def read_rows(table: Path, most: int | None) -> pd.DataFrame:
    """The `line`, `speaker` and `file` of the first `most` rows; and any `language`, `split` and `fault`.

    Common Voice never quotes, so quotes in a sentence are text.
    """
    wanted = used_columns(table)
    with _open(table) as text:
        lines = ((number, line) for number, line in enumerate(text, 1) if not line.isspace())
        header = _header(next(lines, (0, "\t".join(wanted)))[1])
        if not set(wanted[:2]) <= set(header):
            raise InputError(
                f"{table}: a Common Voice table of clips has tab-separated {wanted[0]} and {wanted[1]} columns"
            )
        speaker_at = header.index(wanted[0])
        file_at = header.index(wanted[1])
        labels: dict[str, list[str]] = {name: [] for name in wanted[2:] if name in header}
        last = len(header) if labels else max(speaker_at, file_at) + 1
        padding = "\t" * last
        numbers, speakers, files, faults = [], [], [], []
        for number, line in islice(lines, most):
            cells = (line + padding).split("\t", last)
            numbers.append(number)
            speakers.append(sys.intern(cells[speaker_at].strip(_PADDING)))
            files.append(cells[file_at].strip(_PADDING))
            if labels:
                shifted = bool(cells[last].strip())  # the labels follow free text, which may hold a tab
                faults.append("the row has more cells than the header" if shifted else "")
                for name, values in labels.items():
                    values.append("" if shifted else cells[header.index(name)].strip(_PADDING))
    rows = pd.DataFrame({"speaker": speakers, "file": files, **labels}, dtype=str)
    rows["line"] = np.array(numbers, dtype=np.int32)
    return rows.assign(fault=faults) if faults else rows


def _header(line: str) -> list[str]:
    return [cell.strip(_PADDING) for cell in line.lower().split("\t")]


def _open(table: Path) -> TextIO:
    """A table's text. A large one is streamed, as the UTF-8 in which it was released."""
    try:
        if table.stat().st_size < _STREAMED_BYTES:
            return io.StringIO(read_text(table))
        return table.open(encoding="utf-8-sig", errors="replace", newline="\n")
    except OSError as error:
        raise InputError(f"{table}: cannot be read ({error.strerror})") from None
