"""Pictures of alignment, of smoothing and of functional principal components."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, StrMethodFormatter

from voxspace.functional import BasisSmoother, FunctionalPCA
from voxspace.functional.bases import evaluate_basis
from voxspace.plots.colours import NEUTRAL, colour_of
from voxspace.plots.style import COLOURS

_TIME = np.linspace(0, 1, 200)


def takes(ax: Axes, sequences: Mapping[str, np.ndarray], feature: int = 0) -> Axes:
    """One feature of several sequences, frame by frame."""
    for label, x in sequences.items():
        ax.plot(x[:, feature], ".-", color=colour_of(ax, label), label=label)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Frame", ylabel=f"Feature {feature + 1}")
    ax.legend()
    return ax


def alignment(ax: Axes, cost: np.ndarray, path: np.ndarray) -> Axes:
    """The distances between two sequences' frames, with a path of `voxspace.dtw.dtw_path` through them."""
    image = ax.imshow(cost, origin="lower", aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="Distance between the frames")
    ax.plot(path[:, 1], path[:, 0], ".-", color="white")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Frame of the test", ylabel="Frame of the enrolment", title="The cheapest path")
    return ax


def basis_functions(ax: Axes, basis: str, n_basis: int) -> Axes:
    """The functions of a basis."""
    ax.plot(_TIME, evaluate_basis(basis, n_basis, _TIME), color=NEUTRAL, linewidth=0.9)
    ax.set(
        xlabel="Normalised time",
        title=f"{n_basis} {'B-splines' if basis == 'bspline' else 'Fourier functions'}",
    )
    return ax


def smoothed(ax: Axes, y: np.ndarray, smoothers: Mapping[str, BasisSmoother]) -> Axes:
    """One feature's frames, and its curve under each fitted smoother."""
    ax.plot(np.linspace(0, 1, len(y)), y, ".", color=COLOURS[7], label="Frames")
    for label, smoother in smoothers.items():
        curve = smoother.evaluate(smoother.transform([y[:, None]]), _TIME)
        ax.plot(_TIME, curve, color=colour_of(ax, label), label=label)
    ax.set(xlabel="Normalised time", ylabel="Feature 1", title="Smoothing")
    ax.legend()
    return ax


def gcv_curve(ax: Axes, smoother: BasisSmoother) -> Axes:
    """Generalised cross-validation against the penalty, with the one chosen."""
    if smoother.penalty != "gcv":
        ax.set(title=f"λ = {smoother.penalty_:.1e} was given, not chosen", xticks=[], yticks=[])
        return ax
    ax.semilogx(smoother.candidates_, smoother.gcv_, ".-", color=NEUTRAL)
    ax.axvline(smoother.penalty_, color=NEUTRAL, linestyle="--")
    ax.xaxis.set_major_locator(LogLocator(numticks=5))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:.0e}"))
    ax.set(xlabel="λ", ylabel="GCV", title=f"GCV chooses λ = {smoother.penalty_:.1e}")
    return ax


def harmonics(ax: Axes, fpca: FunctionalPCA, feature: int = 0, most: int | None = None) -> Axes:
    """The harmonics of one feature, or the first few."""
    curves = _values(fpca.harmonics().coordinates[feature])[:most]
    for index, curve in enumerate(curves):
        label = f"{index + 1}: variance {fpca.eigenvalues_[feature, index]:.2g}"
        ax.plot(_TIME, curve, color=colour_of(ax, f"Harmonic {index + 1}"), label=label)
    ax.set(xlabel="Normalised time", title=f"Harmonics of feature {feature + 1}")
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def rebuilt(ax: Axes, x: np.ndarray, fpca: FunctionalPCA, sizes: Iterable[int]) -> Axes:
    """The first feature of a sequence, rebuilt from each of these numbers of harmonics."""
    scores = fpca.transform([x])
    for size in sizes:
        curve = fpca.inverse_transform(scores[:, : size * x.shape[1]]).coordinates[0]
        label = f"From nharm = {size}"
        ax.plot(_TIME, _values(curve)[0], "--", color=colour_of(ax, label), label=label)
    ax.legend()
    return ax


def _values(functions: Any) -> np.ndarray:
    """A scalar ``FDataBasis`` across its domain, with a row for each sample."""
    start, end = functions.domain_range[0]
    return functions(np.linspace(start, end, len(_TIME)))[..., 0]
