"""Pictures of projections and filters."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier

from voxspace.plots.colours import NEUTRAL, colour_of
from voxspace.plots.style import COLOURS, MARKERS, legend
from voxspace.subspace import TFPC
from voxspace.subspace.discriminant import Discriminant


def scatter(ax: Axes, x: np.ndarray, labels: np.ndarray, title: str = "") -> Axes:
    """Two columns of `x`, by class. A single column is spread at random heights.

    Where classes outnumber the colours, each is named at its median and there is no legend.
    """
    _points(ax, x, labels, title)
    if len(np.unique(labels)) > len(COLOURS):
        for label, points in zip(np.unique(labels), ax.collections, strict=False):
            across, up = np.median(np.array(points.get_offsets()), axis=0)
            ax.text(across, up, str(label), ha="center", size=7)
        return ax
    below = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "columnspacing": 0.8, "handletextpad": 0}
    legend(ax, ax.collections, np.unique(labels), markerscale=2, ncols=5, **below)
    return ax


def _points(ax: Axes, x: np.ndarray, labels: np.ndarray, title: str) -> None:
    heights = x[:, 1] if x.shape[1] > 1 else np.random.default_rng(0).uniform(size=len(x))
    for label, marker in zip(np.unique(labels), cycle(MARKERS), strict=False):
        rows = labels == label
        colour = colour_of(ax, label)
        ax.scatter(x[rows, 0], heights[rows], 9, color=colour, marker=marker, alpha=0.6, linewidths=0)
    ax.set(title=title, xticks=[], yticks=[])


def direction(ax: Axes, x: np.ndarray, labels: np.ndarray, fitted: Discriminant) -> Axes:
    """Points in a plane with a method's first direction, and how well near neighbours along it agree."""
    z = fitted.transform(x)[:, :1]
    right = KNeighborsClassifier().fit(z[::2], labels[::2]).score(z[1::2], labels[1::2])
    scatter(ax, x, labels, f"{type(fitted).__name__}: {right:.0%} right along the line").set(aspect="equal")
    ax.axline(fitted.mean_, fitted.mean_ + fitted.components_[0], color="black", linewidth=1)
    return ax


def principal_scatters(axes: Sequence[Axes], spaces: Mapping[str, np.ndarray], labels: np.ndarray) -> None:
    """The first three classes on their top two principal components, in each of several spaces."""
    shown = np.isin(labels, np.unique(labels)[:3])
    for ax, (title, x) in zip(axes, spaces.items(), strict=True):
        plane = PCA(min(2, x.shape[1]), svd_solver="full").fit_transform(x[shown])
        _points(ax, plane, labels[shown], title)
    names = [f" {label}" for label in np.unique(labels[shown])]  # a leading underscore would hide one
    ax.figure.legend(ax.collections, names, loc="outside lower center", ncols=3, markerscale=2)


def contextual_covariance(ax: Axes, tfpc: TFPC) -> Axes:
    """The block Toeplitz matrix, as correlations."""
    deviations, q = np.sqrt(tfpc.contextual_covariance_.diagonal()), tfpc.order
    correlations = tfpc.contextual_covariance_ / np.outer(deviations, deviations)
    image = ax.imshow(
        correlations, cmap="RdBu_r", vmin=-1, vmax=1, extent=(q + 0.5, -q - 0.5, -q - 0.5, q + 0.5)
    )
    ax.set(xlabel="Frame offset", ylabel="Frame offset", title="Contextual correlations")
    ax.figure.colorbar(image, ax=ax, shrink=0.8)
    return ax


def time_frequency_filter(ax: Axes, tfpc: TFPC, index: int) -> Axes:
    """One eigenvector's weights by frame offset and cepstral coefficient."""
    weights, q = tfpc.basis_[index].reshape(2 * tfpc.order + 1, -1)[::-1].T, tfpc.order
    limit, extent = np.abs(weights).max(), (-q - 0.5, q + 0.5, 0.5, len(weights) + 0.5)
    ax.imshow(weights, origin="lower", aspect="auto", cmap="RdBu_r", vmin=-limit, vmax=limit, extent=extent)
    ax.set(xlabel="Frame offset", ylabel="Cepstrum", title=f"Component {index + 1}")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    return ax


def eigenvalues(ax: Axes, filters: Mapping[str, TFPC]) -> Axes:
    """Each filter's eigenvalues, falling. Filters that outnumber the colours are all drawn alike."""
    are_named = len(filters) <= len(COLOURS)
    lines = []
    for name, tfpc in filters.items():
        look: dict = {"color": colour_of(ax, name)} if are_named else {"color": NEUTRAL, "alpha": 0.3}
        lines += ax.semilogy(np.arange(len(tfpc.spectrum_)) + 1, tfpc.spectrum_, linewidth=1, **look)
    ax.set(xlabel="Component", ylabel="Eigenvalue", title="Eigenvalues")
    if are_named:
        legend(ax, lines, filters)
    else:
        legend(ax, lines[:1], [f"Each of {len(filters)} filters"])
    return ax
