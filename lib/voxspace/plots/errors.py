"""Pictures of error rates."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation
from scipy.stats import norm
from sklearn.metrics import confusion_matrix

from voxspace.metrics import Estimate, det_curve
from voxspace.plots.colours import NEUTRAL, colour_of
from voxspace.plots.style import COLOURS, MARKERS

Results = Mapping[float, Estimate | str]
_TICKS = np.array([0.1, 0.5, 2, 5, 10, 20, 40, 70])
_LEVEL_COLOURS = (*COLOURS[6:], *COLOURS[:6])  # black and grey first
_MOST_NUMBERED = 14  # languages whose confusions are printed
_LEAST_ROW = 7.5 / 72  # inches, for a label that can be read


def trends(
    ax: Axes, series: Mapping[str, Results], levels: Mapping[str, Estimate | str] | None = None
) -> Axes:
    """Estimates against a setting, with 95% bars; `levels` are drawn as horizontal lines."""
    for i, ((label, results), marker) in enumerate(zip(series.items(), cycle(MARKERS), strict=False)):
        points = [(x, e.value, e.low, e.high) for x, e in sorted(results.items()) if not isinstance(e, str)]
        x, y, low, high = np.reshape(points, (-1, 4)).T
        (line,) = ax.plot(x, y, marker=marker, color=colour_of(ax, label), label=label)
        bars = ax.vlines(x, low, high, color=line.get_color(), alpha=0.35, linewidth=2.5)
        aside = ScaledTranslation(0.05 * (i - (len(series) - 1) / 2), 0, ax.figure.dpi_scale_trans)
        for artist in (line, bars):  # side by side, so that no bar hides another
            artist.set_transform(ax.transData + aside)
    for (label, level), style in zip((levels or {}).items(), cycle(["--", ":", "-."]), strict=False):
        if not isinstance(level, str):
            colour = colour_of(ax, label, _LEVEL_COLOURS)
            ax.axhline(level.value, color=colour, linestyle=style, linewidth=1.2, label=label)
    ax.grid(axis="y")
    ax.legend()
    return ax


def ranking(ax: Axes, results: Mapping[str, Estimate | str], label: str) -> Axes:
    """Systems from the lowest figure to the highest, with 95% bars."""
    rows = sorted((e.value, e.low, e.high, name) for name, e in results.items() if not isinstance(e, str))
    for value, low, high, name in reversed(rows):
        ax.hlines(name, low, high, color=NEUTRAL, alpha=0.35, linewidth=4)
        ax.plot([value], [name], "o", color=NEUTRAL)
    ax.set(xlabel=label, xlim=(0, None), ylim=(-0.6, len(rows) - 0.4))
    ax.grid(axis="x")
    return ax


def confusions(ax: Axes, labels: np.ndarray, predicted: np.ndarray, title: str = "") -> Axes:
    """The percentage of each language's items that got each label. The figure grows to fit many."""
    names = np.union1d(labels, predicted)
    spoken = np.isin(names, labels)
    shares = 100 * confusion_matrix(labels, predicted, labels=names, normalize="true")[spoken]
    if len(names) <= _MOST_NUMBERED:
        ax.imshow(shares, cmap="Blues", vmin=0, vmax=100)
        for (row, column), share in np.ndenumerate(shares):
            colour = "white" if share > 55 else "black"
            ax.text(column, row, f"{share:.0f}", ha="center", va="center", size=8, color=colour)
        size = 9.0
    else:
        _make_room(ax, min(len(names), 120) * _LEAST_ROW)
        # Errors are spread thinly over many languages, and would not show on a linear scale.
        image = ax.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 100), interpolation="nearest")
        bar = ax.inset_axes((1.02, 0.2, 0.025, 0.6))
        ax.figure.colorbar(image, cax=bar, ticks=[0, 5, 20, 50, 100], label="Items (%)")
        size = min(7, 840 / len(names))
    crowded = len(names) > _MOST_NUMBERED or max(map(len, names)) > 3
    ax.set_xticks(range(len(names)), names, size=size, rotation=90 if crowded else 0)
    ax.set_yticks(range(len(shares)), names[spoken], size=size)
    ax.set(xlabel="Decided", ylabel="Spoken", title=title)
    return ax


def _make_room(ax: Axes, inches: float) -> None:
    """Enlarge the figure, if need be, until the axis's place holds a square with sides so long."""
    figure = ax.get_figure(root=True)
    assert figure is not None
    size = figure.get_size_inches()
    shares = np.array(ax.get_position(original=True).size)
    figure.set_size_inches(*np.maximum(size, inches / shares))


def det_curves(
    ax: Axes,
    systems: Mapping[str, tuple[np.ndarray, np.ndarray]],
    threshold: float | None = None,
    bands: Mapping[str, Mapping[float, Estimate]] | None = None,
) -> Axes:
    """Misses against false accepts on normal-deviate axes, from target and non-target scores.

    `bands` holds each system's miss rate at some false-accept rates, whose intervals are shaded.
    """
    lines = []
    for (label, (targets, others)), style in zip(
        systems.items(), cycle(["-", "--", "-.", ":"]), strict=False
    ):
        points = _deviates(np.array(det_curve(targets, others)[:2]))
        # A long curve is thinned by the distance along it, which keeps the detail of its tails.
        _, kept = np.unique(np.round(points[1] - points[0], 3), return_index=True)
        lines += ax.plot(*points[:, kept], style, color=colour_of(ax, label), label=label)
        if bands and bands[label]:
            band = np.array([(rate, misses.low, misses.high) for rate, misses in bands[label].items()])
            ax.fill_between(*_deviates(band.T), color=lines[-1].get_color(), alpha=0.18, linewidth=0)
        if threshold is not None:
            operating_point(ax, float(np.mean(others >= threshold)), float(np.mean(targets < threshold)))
    places, texts = norm.ppf(_TICKS / 100), [f"{tick:g}" for tick in _TICKS]
    ax.set(xticks=places, xticklabels=texts, yticks=places, yticklabels=texts, aspect="equal")
    ax.set(xlim=places[[0, -1]], ylim=places[[0, -1]], xlabel="False accepts (%)", ylabel="Misses (%)")
    ax.grid()
    ax.legend(lines, list(systems), loc="upper right" if bands else "lower left")
    return ax


def _deviates(rates: np.ndarray) -> np.ndarray:
    return norm.ppf(rates.clip(1e-6, 1 - 1e-6))


def operating_point(ax: Axes, false_accepts: float, misses: float) -> Axes:
    """A dot on the axes of `det_curves`, kept within them."""
    point = np.clip([false_accepts, misses], 0.001, 0.7)
    ax.plot(*norm.ppf(point), "o", color=COLOURS[6], markersize=7, clip_on=False)
    return ax


def reliability(ax: Axes, probabilities: np.ndarray, right: np.ndarray, weights: np.ndarray) -> Axes:
    """How often answers are right against their probability, in ten bins, each with its number of items."""
    bins = np.minimum((10 * probabilities).astype(int), 9)
    ax.plot([0, 100], [0, 100], "--", color=COLOURS[7], linewidth=1)
    for number in np.unique(bins):
        inside = bins == number
        stated = 100 * np.average(probabilities[inside], weights=weights[inside])
        actual = 100 * np.average(right[inside], weights=weights[inside])
        ax.plot(
            stated, actual, "o", color=COLOURS[0], markersize=4 + 10 * inside.mean() ** 0.5, clip_on=False
        )
        ax.annotate(
            f"{inside.sum():,}", (stated, actual), (0, 9), textcoords="offset points", ha="center", size=8
        )
    ax.set(xlim=(0, 100), ylim=(0, 100), aspect="equal")
    ax.set(xlabel="Probability of the answer (%)", ylabel="Answers that are right (%)")
    ax.grid()
    return ax


def score_matrix(ax: Axes, scores: np.ndarray) -> Axes:
    """The score of each enrolment, in a row, against each test."""
    image = ax.imshow(scores, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="Score")
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Test", ylabel="Enrolment", title="A score for every trial")
    return ax


def score_histograms(ax: Axes, targets: np.ndarray, others: np.ndarray, threshold: float) -> Axes:
    """Target and impostor scores, with the errors at a threshold."""
    bins = np.histogram_bin_edges(np.concatenate([targets, others]), 50).tolist()
    for label, scores in {"Same speaker": targets, "Impostor": others}.items():
        ax.hist(scores, bins, density=True, alpha=0.6, color=colour_of(ax, label), label=label)
    ax.axvline(threshold, color=COLOURS[6])
    errors = f"{np.mean(others >= threshold):.1%} false accepts, {np.mean(targets < threshold):.1%} misses"
    ax.set(xlabel="Score", yticks=[], title=errors)
    ax.legend()
    return ax
