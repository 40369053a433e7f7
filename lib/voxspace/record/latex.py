"""Text and tables made fit for LaTeX, with no package but booktabs."""

import re
import textwrap
import unicodedata
from typing import NamedTuple

from voxspace.record.results import Cell, Table
from voxspace.spreadsheet import legible

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_SIGNS = "infty geq leq approx neq pm times cdot to"
_MATHS = dict(zip("αβγδεζηθικλμνξοπρςστυφχψωΓΔΘΛΞΠΣΥΦΨΩ∞≥≤≈≠±×·→", f"{_GREEK} {_SIGNS}".split(), strict=True))
_SPELLINGS = {
    **{char: "\\" + char for char in "&%$#_{}"},
    **{char: f"${char}$" for char in "<>|"},
    **{char: f"{{{char}}}" for char in "[]*"},  # else read as options of a preceding line break
    **{char: f"$\\{name}$" for char, name in _MATHS.items()},
    **{char: char for char in "ßæÆøØœŒłŁı°§–—‘’“”…"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\`{}",
    '"': r"\texttt{\char34}",
    "\N{GREEK SMALL LETTER OMICRON}": "$o$",
    "\N{ZERO WIDTH SPACE}": "",
    "\N{DAGGER}": r"$^\dagger$",
    "\N{MINUS SIGN}": "$-$",
    "\N{SUPERSCRIPT TWO}": "$^2$",
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)

# What fits a page of the article class in \small, in digits' widths.
_WIDTH = 74
_LABEL_WIDTH = 26
_HEADING_WIDTH = 11
_GAP = 1.6
# The same in points, with room left for the caption and the notes.
_HEIGHT = 430
_LINE = 11
_SMALL_LINE = 9
_ROW_GAP = 3
_FILLER = "\N{ZERO WIDTH SPACE}"


def escape_latex(value: object) -> str:
    """Make text literal in LaTeX. Letters that pdflatex lacks show there as their code points."""
    text = unicodedata.normalize("NFC", legible(str(value)))
    spelt = "".join(map(_spelt, text))
    return re.sub("-(?=-)", "-{}", spelt)  # else two hyphens become a dash


def _spelt(char: str) -> str:
    if char in _SPELLINGS:
        return _SPELLINGS[char]
    if char.isspace():
        return " "
    code = f"(U+{ord(char):04X})"
    if not char.isprintable():
        return code
    if char.isascii():
        return char
    letter, *accents = list(unicodedata.normalize("NFD", char))
    if letter.isascii() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{letter}}}"
    return rf"\ifdefined\Umathchar {char}\else {code}\fi{{}}"


def caption(title: str) -> str:
    """A title without the paper's number in front, since LaTeX puts its own there."""
    numbered = re.fullmatch(r"(Tables? \d[\w ,]*?)[:.] +(.+)", title, re.DOTALL)
    if not numbered:
        return title
    number, rest = numbered.groups()
    return f"{rest.rstrip('.')}, as in the paper's {number}"


class Block(NamedTuple):
    """Part of a table: the lines of each column's heading and of each row's label."""

    columns: dict[str, list[str]]
    rows: dict[str, list[str]]


def pages(table: Table) -> list[list[Block]]:
    """A table cut into blocks that are no wider than a page, and those gathered into pages."""
    labels = {row: _wrapped(row, _LABEL_WIDTH) for row in table.rows}
    label_width = max((len(line) for lines in labels.values() for line in lines), default=0)
    found: list[list[Block]] = [[]]
    room = _HEIGHT
    for columns in _column_groups(table, _WIDTH - label_width):
        heading_height = _LINE * (2 + max(map(len, columns.values())))
        block = None
        for row, cells in table.rows.items():
            heights = [_height(cells[column]) for column in columns if column in cells]
            height = _ROW_GAP + max(_LINE, _LINE * len(labels[row]), *heights)
            needed = height if block else heading_height + height
            if needed > room and found[-1]:
                found.append([])
                room = _HEIGHT
                block = None
            if block is None:
                block = Block(columns, {})
                found[-1].append(block)
                room -= heading_height
            block.rows[row] = labels[row]
            room -= height
    return found


def _wrapped(text: str, width: int) -> list[str]:
    """Lines whose lengths allow for the letters that show as code points."""
    padded = "".join(char + 9 * _FILLER if "U+" in _spelt(char) else char for char in text)
    return [line for line in textwrap.wrap(padded, width) if line.strip(_FILLER)]


def _column_groups(table: Table, room: int) -> list[dict[str, list[str]]]:
    groups: list[dict[str, list[str]]] = []
    left = 0.0
    for column in table.columns:
        cells = [row[column] for row in table.rows.values() if column in row]
        width = max(_width(cell, table.digits) for cell in cells)
        longest_word = max(map(len, column.split()), default=0)
        lines = _wrapped(column, max(_HEADING_WIDTH, int(width), min(longest_word, _LABEL_WIDTH)))
        needed = _GAP + max([width, *map(len, lines)])
        if needed > left:
            groups.append({})
            left = room
        groups[-1][column] = lines
        left -= needed
    return groups


def _width(cell: Cell, digits: int) -> float:
    small_print = [cell.interval(digits), f"paper {cell.published}" if cell.published else "n/a"]
    return max(len(cell.text(digits)), 0.75 * max(map(len, small_print)))


def _height(cell: Cell) -> int:
    return _LINE + _SMALL_LINE * len([part for part in (cell.interval(0), cell.published) if part])
