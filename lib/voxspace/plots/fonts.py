"""Fonts for labels in scripts that matplotlib's own font lacks."""

import functools
from contextlib import suppress
from pathlib import Path

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from voxspace.spreadsheet import legible


def fit_fonts(figure: Figure) -> str:
    """Let a figure's texts fall back on the system's fonts, and return the characters that none has."""
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            labels = [label.get_text() for label in axis.get_majorticklabels()]  # this also makes them
            if any(legible(label) != label for label in labels):
                axis.set_ticks(axis.get_majorticklocs(), [legible(label) for label in labels])
    missing: set[str] = set()
    for text in figure.findobj(Text):
        text.set_text(legible(text.get_text()))
        if text.get_text().isascii():
            continue
        font = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
        lacking = {char for char in text.get_text() if char.isprintable() and not _has(font, char)}
        families = {char: _family_with(char) for char in sorted(lacking)}
        missing |= {char for char, family in families.items() if not family}
        if any(families.values()):
            text.set_fontweight("normal")  # the font may have no other
            text.set_fontfamily(
                list(dict.fromkeys([*text.get_fontfamily(), *filter(None, families.values())]))
            )
    return "".join(sorted(missing))


def _has(font: FT2Font, char: str) -> bool:
    return font.get_char_index(ord(char)) != 0


@functools.cache
def _family_with(char: str) -> str | None:
    for path, characters in _system_fonts():
        if ord(char) in characters:
            return _register(path)
    return None


@functools.cache
def _register(path: str) -> str:
    font_manager.fontManager.addfont(path)  # it may be newer than matplotlib's list
    return FT2Font(path).family_name


@functools.cache
def _system_fonts() -> list[tuple[str, frozenset[int]]]:
    """The first font of each family with its characters, where upright sans-serif ones come first."""
    found = []
    for path in font_manager.findSystemFonts():
        with suppress(OSError, RuntimeError, ValueError):  # a damaged file
            font = FT2Font(path)
            is_stand_in = "lastresort" in font.family_name.replace(" ", "").lower()
            if font.scalable and not is_stand_in and "color" not in Path(path).name.lower():
                is_styled = font.style_name not in ("Regular", "Book", "Normal")
                found.append((is_styled, "Sans" not in font.family_name, font.family_name, path))
    first: dict[str, str] = {}
    for *_, family, path in sorted(found):
        first.setdefault(family, path)
    return [(path, frozenset(FT2Font(path).get_charmap())) for path in first.values()]
