"""The one look of every figure."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import matplotlib as mpl
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import LogFormatterMathtext, NullFormatter, StrMethodFormatter

from voxspace.plots.fonts import fit_fonts
from voxspace.plots.legends import clear_legends

#: Okabe and Ito's palette, which stays distinct under the common colour-vision deficiencies.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
MARKERS = "os^Dv"
_GLYPH_WARNINGS = "Glyph .* missing|Matplotlib currently does not support"

STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "image.cmap": "cividis",
    "figure.figsize": (7.0, 3.8),
    "figure.dpi": 100,
    "figure.constrained_layout.use": True,
    "savefig.dpi": 130,
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#555555",
    "axes.axisbelow": True,
    "grid.color": "#e3e3e3",
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "lines.linewidth": 1.6,
    "lines.markersize": 4.5,
    "pdf.fonttype": 42,  # journals refuse the default Type 3 fonts
    "text.parse_math": False,  # a label such as $a_b$ is a user's text
}


def use_style() -> None:
    """Apply the style to all figures made from now on."""
    mpl.rcParams.update(STYLE)


def legend(ax: Axes, handles: Iterable[Any], labels: Iterable[str], **options: Any) -> None:
    """A legend of users' labels, which matplotlib would hide if they began with an underscore."""
    ax.legend(list(handles), [f" {label}" for label in labels], **options)


def render(figure: Figure, file_format: str = "png") -> bytes:
    """Draw a figure as ``"png"`` or ``"pdf"``; the same figure always gives the same bytes."""
    return render_each(figure, [file_format])[0]


def render_each(figure: Figure, file_formats: Iterable[str]) -> list[bytes]:
    """Draw a figure in several formats, from one layout.

    Logarithmic axes get plain numbers, since their default labels need the
    maths parser that the style turns off. A legend that would cover data is moved.
    """
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
                axis.set_major_formatter(StrMethodFormatter("{x:g}"))
            if isinstance(axis.get_minor_formatter(), LogFormatterMathtext):
                axis.set_minor_formatter(NullFormatter())
    fit_fonts(figure)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", _GLYPH_WARNINGS)
        clear_legends(figure)
        fit_fonts(figure)  # a legend that has moved has new texts
        # Many system fonts have PostScript outlines, which matplotlib cannot embed as Type 42.
        borrows_fonts = any(len(text.get_fontfamily()) > 1 for text in figure.findobj(Text))
        with _laid_out(figure), mpl.rc_context({"pdf.fonttype": 3} if borrows_fonts else {}):
            return [_saved(figure, file_format) for file_format in file_formats]


@contextmanager
def _laid_out(figure: Figure) -> Iterator[None]:
    """Lay the figure out now, and hold it so. With a layout engine, `savefig` draws each file twice."""
    engine = figure.get_layout_engine()
    if engine:
        engine.execute(figure)
    try:
        with mpl.rc_context({"figure.constrained_layout.use": False, "figure.autolayout": False}):
            figure.set_layout_engine(None)
            yield
    finally:
        if engine:
            figure.set_layout_engine(engine)


def _saved(figure: Figure, file_format: str) -> bytes:
    buffer = BytesIO()
    undated = {"CreationDate": None} if file_format == "pdf" else {"Software": None}
    figure.savefig(buffer, format=file_format, metadata=undated)
    return buffer.getvalue()
