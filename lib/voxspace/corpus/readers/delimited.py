"""CSV and TSV files as people and spreadsheets save them."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from voxspace.corpus.readers.text import read_text
from voxspace.errors import InputError

_NAMES = {
    "path": "path file filename filepath audio audiopath audiofile audiofilepath wav",
    "id": "id utt uttid utterance utteranceid key",
    "language": "language lang locale languages label labels",
    "speaker": "speaker speakerid spk spkid clientid speakers",
    "phrase": "phrase passphrase",
    "split": "split set subset",
    "start": "start starttime begin",
    "end": "end endtime",
    "channel": "channel",
    "duration": "duration dur durations",
    "vector": "vector vectors embedding embeddings ivector ivectors xvector xvectors x features",
}
COLUMNS = {alias: name for name, aliases in _NAMES.items() for alias in aliases.split()}
_TITLE_LINES = 50


def column_name(text: str) -> str:
    """Our name for a column, whatever its case, spacing or unit of seconds; else the text itself."""
    plain = re.sub(r"[\W_]", "", re.sub(r"[\s_(\[]+(s|secs?|seconds)[)\]]?\s*$", "", text.lower()))
    return COLUMNS.get(plain, text.strip())


@dataclass
class Sheet:
    """A table's header, in our names where they are known, and the lines below it."""

    path: Path
    header: list[str]
    delimiter: str
    lines: list[str]
    first: int

    def rows(self) -> Iterator[tuple[str, list[str], str]]:
        """Yield "file:line", as many cells as the header has, and what is wrong with the row."""
        width, number, top = len(self.header), self.first, self._cells(self.first - 1)[0]
        while number < len(self.lines):
            where = f"{self.path}:{number + 1}"
            cells, used = self._cells(number)
            number += used
            if any(cells) and cells != top:  # joined files repeat their header
                fault = f"{len(cells)} cells under {width} column names" if any(cells[width:]) else ""
                yield where, cells[:width] + [""] * (width - len(cells)), fault

    def _cells(self, number: int) -> tuple[list[str], int]:
        line = self.lines[number]
        if '"' not in line:
            return [cell.strip() for cell in line.split(self.delimiter)], 1
        # A quoted cell may span lines, but a stray quote must not swallow the rows that follow.
        following = (text + "\n" for text in self.lines[number : number + 20])
        reader = csv.reader(following, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
            spanning = [cell for cell in cells if "\n" in cell]
            if not any(cell.count(self.delimiter) >= max(len(self.header) - 1, 1) for cell in spanning):
                return [cell.strip() for cell in cells], reader.line_num
        except csv.Error:
            pass
        return _split(line, self.delimiter), 1


def read_sheet(path: Path) -> Sheet:
    """Find the header: of the first lines, split in any usual way, the one that names most columns."""
    lines = read_text(path).split("\n")
    best, count = (0, ","), 0
    for number, line in enumerate(lines[:_TITLE_LINES]):
        for delimiter in "\t;,|":
            if (known := len({column_name(cell) for cell in _split(line, delimiter)} & set(_NAMES))) > count:
                best, count = (number, delimiter), known
    if not count:
        raise InputError(f"{path}: no header row names a column such as path, language or speaker")
    typed = _split(lines[best[0]], best[1])
    header = [column_name(cell) for cell in typed]
    for name in [name for name in _NAMES if header.count(name) > 1]:
        rivals = [i for i, column in enumerate(header) if column == name]
        exact = [i for i in rivals if typed[i].lower() == name]
        if len(exact) != 1:
            both = " and ".join(repr(typed[i]) for i in rivals)
            raise InputError(f"{path}:{best[0] + 1}: the columns {both} both give the {name}; rename one")
        for i in set(rivals) - set(exact):
            header[i] = typed[i]
    return Sheet(path, header, best[1], lines, best[0] + 1)


def _split(line: str, delimiter: str) -> list[str]:
    """Split one line, forgiving spaces after quotes; with unbalanced quotes, take them as text."""
    cells = line.split(delimiter)
    if line.count('"') % 2 == 0 and all(cell.count('"') % 2 == 0 for cell in cells):
        return [re.sub(r'^"(.*)"$', r"\1", cell.strip()).strip() for cell in cells]
    return [cell.strip() for cell in cells]


def seconds(cells: "pd.Series[str]") -> tuple["pd.Series[float]", "pd.Series[bool]"]:
    """Read a column of times, with decimal points or decimal commas, and mark the cells that are neither."""
    mixed = cells.str.contains(".", regex=False).any()  # a comma beside points may mark thousands
    values = pd.to_numeric(cells if mixed else cells.str.replace(",", "."), errors="coerce").astype(float)
    blank = cells.str.lower().isin(["", "na", "n/a", "nan", "null", "none", "-"])
    return values.where(np.isfinite(values)), ~blank & ~np.isfinite(values)
