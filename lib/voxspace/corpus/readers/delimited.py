"""CSV and TSV files as people and spreadsheets save them."""

import csv
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from voxspace.corpus.readers.headings import plain, role_of
from voxspace.corpus.readers.text import read_text
from voxspace.errors import InputError

_TITLE_LINES = 50
_SAMPLE_ROWS = 100
_BLANKS = {"", "na", "n/a", "nan", "null", "none", "-"}


@dataclass
class Sheet:
    """A table's column names, as typed, and the lines below them."""

    path: Path
    names: list[str]
    delimiter: str
    lines: list[str]
    first: int
    notes: list[str]

    @property
    def where(self) -> str:
        """The header's "file:line"."""
        return f"{self.path}:{self.first}"

    @cached_property
    def sample(self) -> list[list[str]]:
        """Each column's filled cells, in rows from all over the table."""
        numbers = [number for number in range(self.first, len(self.lines)) if self.lines[number].strip()]
        if len(numbers) > _SAMPLE_ROWS:  # at random, since a stride could keep step with the labels
            numbers = np.random.default_rng(0).choice(numbers, _SAMPLE_ROWS, replace=False).tolist()
        top = self._cells(self.first - 1)[0]
        rows = [cells for cells, _ in map(self._cells, numbers) if cells != top]
        return [
            [row[i] for row in rows if i < len(row) and row[i].lower() not in _BLANKS]
            for i in range(len(self.names))
        ]

    def mostly(self, column: int, test: Callable[[str], object]) -> bool:
        """Whether most of a column's filled cells pass a test."""
        cells = self.sample[column]
        return sum(1 for cell in cells if test(cell)) > len(cells) / 2

    def is_padding(self, column: int) -> bool:
        """Whether a column has neither a name nor values."""
        return self.names[column] == _unnamed(column) and not self.sample[column]

    def rows(self) -> Iterator[tuple[str, list[str], str]]:
        """Yield "file:line", as many cells as the header has, and what is wrong with the row."""
        width, number, top = len(self.names), self.first, self._cells(self.first - 1)[0]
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
            if not any(cell.count(self.delimiter) >= max(len(self.names) - 1, 1) for cell in spanning):
                return [cell.strip() for cell in cells], reader.line_num
        except csv.Error:
            pass
        return _split(line, self.delimiter), 1


def read_sheet(path: Path, stated: Collection[str] = ()) -> Sheet:
    """Find the header: of the first lines, split in any usual way, the one that names most columns."""
    notes: list[str] = []
    lines = read_text(path, notes).split("\n")
    top, delimiter, most = 0, ",", 0
    for number, line in enumerate(lines[:_TITLE_LINES]):
        for mark in "\t;,|":
            cells = [
                cell for cell in _split(line, mark) if len(cell) < 200 and (stated or not cell[-2:].isdigit())
            ]
            known = {plain(cell) if plain(cell) in stated else role_of(cell) for cell in cells} - {""}
            if len(known) > most:
                top, delimiter, most = number, mark, len(known)
    if not most:
        raise InputError(
            f"{path}: no header row names a column such as path, language or speaker. Add one, or say what "
            "yours mean after the path, as in ::columns=NAME:path,NAME:speaker"
        )
    if any(line.strip(f' "{delimiter}') for line in lines[:top]):
        notes.append(f"The lines above the header, which is line {top + 1}, were not used.")
    sheet = Sheet(path, _split(lines[top], delimiter), delimiter, lines, top + 1, notes)
    sheet.names = [name or _unnamed(i) for i, name in enumerate(sheet._cells(top)[0])]
    return sheet


def _unnamed(column: int) -> str:
    return f"column {column + 1} (unnamed)"


def _split(line: str, delimiter: str) -> list[str]:
    """Split one line, forgiving spaces after quotes; with unbalanced quotes, take them as text."""
    cells = line.split(delimiter)
    if line.count('"') % 2 == 0 and all(cell.count('"') % 2 == 0 for cell in cells):
        return [re.sub(r'^"(.*)"$', r"\1", cell.strip()).strip() for cell in cells]
    return [cell.strip() for cell in cells]


def seconds(cells: pd.Series[str], unit: float = 1.0) -> tuple[pd.Series[float], pd.Series[bool]]:
    """Read times as numbers of `unit` seconds or as [h:]mm:ss, and mark the cells that are neither."""
    # A comma beside points, or in milliseconds, may mark thousands.
    has_decimal_commas = not cells.str.contains(".", regex=False).any()
    if unit != 1:
        cells = cells.mask(cells.str.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}"), "?")
    text = cells.str.replace(",", ".") if has_decimal_commas else cells
    values = pd.to_numeric(text, errors="coerce").astype(float) * unit
    if text.str.contains(":", regex=False).any():
        clock = text.str.extract(r"^(?:([0-9]+):)?([0-9]+):([0-5][0-9](?:\.[0-9]+)?)$").astype(float)
        values = values.fillna(3600 * clock[0].fillna(0) + 60 * clock[1] + clock[2])
    blank = cells.str.lower().isin(_BLANKS)
    return values.where(np.isfinite(values)), ~blank & ~np.isfinite(values)
