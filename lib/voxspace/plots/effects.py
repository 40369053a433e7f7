"""Pictures of paired differences."""

import textwrap
from collections.abc import Mapping

from matplotlib.axes import Axes

from voxspace.metrics import Estimate
from voxspace.plots.style import COLOURS

#: Ends the label of the reading that a notebook takes.
OURS = " (ours)"
_BACKING = {"facecolor": "white", "edgecolor": "none", "pad": 1}


def readings(
    ax: Axes, groups: Mapping[str, Mapping[str, Estimate | str]], paper_gain: float | None = None
) -> Axes:
    """A paired difference with its 95% bar under each reading of a paper, grouped by the question read.

    A label that ends in `` (ours)`` is marked as the notebook's choice. Text is printed in place of a bar.
    Axes side by side can share their rows through ``sharey=True``. A row needs about 0.25 inch.
    """
    labels: list[str] = []
    headings = []
    for question, group in groups.items():
        headings.append(len(labels))
        labels.append(question)
        for label, result in group.items():
            _row(ax, len(labels), result, is_ours=label.endswith(OURS))
            labels.append(label)

    ax.set_yticks(range(len(labels)), labels)
    for row, tick in enumerate(ax.yaxis.get_major_ticks()):
        tick.label1.set_fontweight("bold" if row in headings else "normal")
    for row in headings:
        ax.axhspan(row - 0.4, row + 0.4, color="#f2f2f2", linewidth=0, zorder=0)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x")

    ax.axvline(0, color=COLOURS[6], linewidth=1)
    ax.update_datalim([(0, 0)])
    if paper_gain is not None:
        _paper_line(ax, paper_gain)
    ax.autoscale(axis="x")
    ax.set(ylim=(len(labels) - 0.4, -0.6), xlabel="Paired difference (points), with its 95% interval")
    return ax


def _row(ax: Axes, row: int, result: Estimate | str, *, is_ours: bool) -> None:
    if isinstance(result, str):
        inches = 0.6 * ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi
        text = textwrap.fill(result, max(16, round(18 * inches)), max_lines=2, placeholder=" …")
        look: dict = {"size": 7, "color": "#555555", "style": "italic", "linespacing": 1, "bbox": _BACKING}
        ax.text(0.01, row, text, transform=ax.get_yaxis_transform(), va="center", in_layout=False, **look)
        return
    ax.hlines(row, result.low, result.high, color=COLOURS[0], alpha=0.45, linewidth=3.5)
    if is_ours:
        ax.plot(result.value, row, "D", color=COLOURS[0], markersize=6.5)
    else:
        ax.plot(result.value, row, "o", color=COLOURS[0], markerfacecolor="white", markersize=5.5)


def _paper_line(ax: Axes, gain: float) -> None:
    """A dashed line, named in the first heading's row on the side that has more room."""
    ax.axvline(gain, color=COLOURS[1], linestyle="--", linewidth=1.2)
    ax.update_datalim([(gain, 0)])
    is_on_the_right = gain > ax.dataLim.intervalx.mean()
    ax.annotate(
        "the paper's gain",
        (gain, 0),
        (-4 if is_on_the_right else 4, 0),
        textcoords="offset points",
        ha="right" if is_on_the_right else "left",
        va="center",
        size=8,
        color=COLOURS[1],
        bbox=_BACKING | {"facecolor": "#f2f2f2"},
        in_layout=False,
    )
