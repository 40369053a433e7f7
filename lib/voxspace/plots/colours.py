"""Colours by name, so that one colour means one thing in all the panels of a figure."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

from matplotlib.axes import Axes

from voxspace.plots.style import COLOURS

#: For marks that no legend names.
NEUTRAL = "#4d4d4d"
#: The style's colours, then four of Paul Tol's.
_PALETTE = (*COLOURS, "#882255", "#999933", "#332288", "#44AA99")
_given: WeakKeyDictionary[Any, dict[str, str]] = WeakKeyDictionary()


def colour_of(ax: Axes, name: object, palette: Sequence[str] = _PALETTE) -> str:
    """The colour of `name` in this axis's figure. A new name gets the first that is least used there."""
    given = _given.setdefault(ax.get_figure(root=True), {})
    used = list(given.values())
    return given.setdefault(str(name), min(palette, key=used.count))
