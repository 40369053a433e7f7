"""CSV that a spreadsheet opens without evaluating anybody's text."""

import csv
import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@](?![\d.]*$)")


def write_rows(stream: TextIO, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Write CSV. Missing numbers are left empty; text that reads as a formula gets a ``'``."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_inert, header))
    writer.writerows(map(_inert, row) for row in rows)


def write_csv(path: Path, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Write the same to a UTF-8 file, making its folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
        write_rows(stream, header, rows)


def legible(text: str) -> str:
    """Spell out the bytes of a file name that are not UTF-8, as `write_csv` does."""
    return text.encode(errors="backslashreplace").decode()


def _inert(value: object) -> object:
    if isinstance(value, str):
        return "'" + value if _FORMULA.match(value) else value
    return None if isinstance(value, float) and math.isnan(value) else value
