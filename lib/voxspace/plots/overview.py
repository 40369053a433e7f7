"""All the papers' headline effects in one picture."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from voxspace.plots.style import COLOURS, legend

_PAPER = {
    "marker": "D",
    "color": COLOURS[1],
    "markersize": 7,
    "fillstyle": "none",
    "mew": 1.6,
    "linestyle": "none",
}
_OTHER_MARKERS = "s^v<>"


@dataclass(frozen=True)
class Effect:
    """One claim on one corpus. Figures are percentages of the baseline's error, or None if there is none."""

    claim: str
    corpus: str
    outcome: str
    value: float | None = None
    interval: tuple[float, float] | None = None
    paper: float | None = None


def overview(papers: Mapping[str, Sequence[Effect]]) -> Figure:
    """A panel for each paper, with a row for each effect. A paper's first corpus is its main one."""
    rows = [_positions(effects)[1] for effects in papers.values()]
    figure = Figure(figsize=(7.6, 0.16 * sum(rows) + 1.4 * len(papers)), layout="constrained")
    panels = figure.subplots(len(papers), squeeze=False, height_ratios=rows)[:, 0]
    for ax, (title, effects) in zip(panels, papers.items(), strict=True):
        _panel(ax, effects)
        ax.set_title(f"\n{title}", weight="bold")
    return figure


def _positions(effects: Sequence[Effect]) -> tuple[dict[str, float], float]:
    """The top of each claim's band, in rows, and the height of them all."""
    tops = {}
    height = 0.0
    for claim in dict.fromkeys(effect.claim for effect in effects):
        tops[claim] = height
        rows = sum(effect.claim == claim for effect in effects)
        height += max(rows, len(_wrapped(claim))) + 0.8
    return tops, height


def _wrapped(claim: str) -> list[str]:
    return textwrap.wrap(claim, 28)


def _look(rank: int) -> dict:
    if rank == 0:
        return {"marker": "o", "color": COLOURS[0], "markersize": 6.5, "linewidth": 2.6}
    marker = _OTHER_MARKERS[(rank - 1) % len(_OTHER_MARKERS)]
    return {"marker": marker, "color": "#6b737d", "markersize": 4, "linewidth": 1.1}


def _panel(ax: Axes, effects: Sequence[Effect]) -> None:
    corpora = list(dict.fromkeys(effect.corpus for effect in effects))
    tops, height = _positions(effects)
    ax.set_xlim(*_limits(effects, corpora[0]))
    ax.set_xlabel("Share of the baseline's errors removed; right of zero favours the claim")
    for claim, top in tops.items():
        ax.axhline(top, color="#e3e3e3", linewidth=0.8)
        rows = [effect for effect in effects if effect.claim == claim]
        for row, effect in enumerate(rows):
            _row(ax, effect, top + row + 0.9, corpora.index(effect.corpus))
        if papers := [effect.paper for effect in rows if effect.paper is not None]:
            ax.plot(papers[0], top + 0.9, zorder=4, **_PAPER)  # type: ignore[arg-type]
    ax.axvline(0, color="black", linewidth=0.8, zorder=1)
    ax.set_yticks([top + 0.5 for top in tops.values()], ["\n".join(_wrapped(c)) for c in tops], va="top")
    ax.set_ylim(height, 0)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(PercentFormatter(decimals=0))
    keys = {corpus: _look(rank) for rank, corpus in enumerate(corpora)} | {"the paper's own": _PAPER}
    handles = [Line2D([], [], **look) for look in keys.values()]
    legend(ax, handles, keys)


def _limits(effects: Sequence[Effect], main: str) -> tuple[float, float]:
    """Room for everything, unless a small baseline on another corpus would crowd out the main one."""

    def extent(chosen: Sequence[Effect]) -> tuple[float, float]:
        figures = [x for effect in chosen for x in (effect.value, effect.paper, *(effect.interval or ()))]
        known = [-1.0, 1.0, *(x for x in figures if x is not None)]
        return min(known), max(known)

    low, high = extent(effects)
    if measured := [effect for effect in effects if effect.corpus == main and effect.value is not None]:
        main_low, main_high = extent(measured)
        reach = 1.5 * (main_high - main_low)
        low = max(low, main_low - reach)
        high = min(high, main_high + reach)
    margin = 0.04 * (high - low)
    return low - margin, high + margin


def _row(ax: Axes, effect: Effect, y: float, rank: int) -> None:
    look = _look(rank)
    if effect.interval:
        ax.plot(effect.interval, [y, y], color=look["color"], linewidth=look["linewidth"])
    place = ax.get_yaxis_transform()
    if effect.value is not None:
        ax.plot(effect.value, y, **look)
        low, high = ax.get_xlim()
        label: dict = {"va": "center", "color": look["color"], "size": 7.5, "transform": place}
        label["bbox"] = {"color": "white", "pad": 1}
        if effect.value < low:
            ax.text(0, y, f"← {effect.value:,.0f}%", **label)
        elif effect.value > high:
            ax.text(1, y, f"{effect.value:,.0f}% →", ha="right", **label)
    style: dict = {"color": "black", "weight": "bold"} if rank == 0 else {"color": look["color"]}
    ax.text(1.02, y, effect.outcome, transform=place, va="center", size=8.5, **style)
