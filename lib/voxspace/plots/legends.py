"""Keeps legends off the data."""

from typing import Final

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import Collection, LineCollection, PathCollection
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox, ScaledTranslation

_PLACES: Final = ("upper right", "upper left", "lower left", "lower right", "center right", "center left")
_MARGIN = 3 / 72  # inches, about a marker's radius


def clear_legends(figure: Figure) -> None:
    """Move each legend that covers data to a free place in its axis, or else below the axis."""
    legends = {ax: legend for ax in figure.axes if (legend := ax.get_legend())}
    if not any(legend.get_window_extent().overlaps(ax.bbox) for ax, legend in legends.items()):
        return
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    crowded = [ax for ax, legend in legends.items() if not _finds_room(ax, legend)]
    if crowded:
        heights = [_put_below(ax, legends[ax]).get_window_extent().height for ax in crowded]
        figure.set_figheight(figure.get_figheight() + max(heights) / figure.dpi)
        clear_legends(figure)  # the other axes may have changed shape


def _finds_room(ax: Axes, legend: Legend) -> bool:
    ax.apply_aspect()
    if not _covers_data(ax, legend):
        return True
    legend.set_bbox_to_anchor(None)
    for place in _PLACES:
        legend.set_loc(place)
        fits = all(ax.bbox.contains(*corner) for corner in legend.get_window_extent().corners())
        if fits and not _covers_data(ax, legend):
            return True
    return False


def _covers_data(ax: Axes, legend: Legend) -> bool:
    extent = legend.get_window_extent()
    if not extent.overlaps(ax.bbox):
        return False
    box = extent.padded(_MARGIN * ax.figure.dpi)
    artists = [*ax.lines, *ax.collections, *ax.patches, *ax.images, *ax.texts]
    return any(_touches(artist, box) for artist in artists if artist.get_visible())


def _touches(artist: Artist, box: Bbox) -> bool:
    if isinstance(artist, PathCollection):
        return box.count_contains(artist.get_offset_transform().transform(artist.get_offsets())) > 0
    if isinstance(artist, Collection):
        paths = [artist.get_transform().transform_path(path) for path in artist.get_paths()]
        return any(path.intersects_bbox(box, filled=not isinstance(artist, LineCollection)) for path in paths)
    if isinstance(artist, Line2D):
        path = artist.get_transform().transform_path(artist.get_path())
        is_joined = artist.get_linestyle() != "None"
        return box.count_contains(path.vertices) > 0 or (
            is_joined and path.intersects_bbox(box, filled=False)
        )
    return artist.get_window_extent().overlaps(box)


def _put_below(ax: Axes, old: Legend) -> Legend:
    """The same entries under the axis's label, in as many columns as fit its width."""
    labels = [text.get_text() for text in old.get_texts()]
    handles: list = old.legend_handles
    beneath = ax.xaxis.get_tightbbox() or ax.bbox
    inches = max(0, ax.bbox.y0 - beneath.y0) / ax.figure.dpi
    drop = ScaledTranslation(0, -inches, ax.figure.dpi_scale_trans)
    place: dict = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": ax.transAxes + drop}
    for n_columns in range(min(len(labels), 6), 0, -1):
        legend = ax.legend(handles, labels, ncols=n_columns, title=old.get_title().get_text(), **place)
        if legend.get_window_extent().width <= ax.bbox.width:
            break
    return legend
