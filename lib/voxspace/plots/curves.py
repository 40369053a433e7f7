"""Pictures of smoothing and of functional principal components."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from voxspace.functional import BasisSmoother, FunctionalPCA
from voxspace.functional.bases import evaluate_basis
from voxspace.plots.style import COLOURS

_TIME = np.linspace(0, 1, 200)


def basis_functions(ax: Axes, basis: str, n_basis: int) -> Axes:
    """The functions of a basis."""
    ax.plot(_TIME, evaluate_basis(basis, n_basis, _TIME), linewidth=1.1)
    ax.set(
        xlabel="Normalised time",
        title=f"{n_basis} {'B-splines' if basis == 'bspline' else 'Fourier functions'}",
    )
    return ax


def smoothed(ax: Axes, y: np.ndarray, smoothers: Mapping[str, BasisSmoother]) -> Axes:
    """One feature's frames, and its curve under each fitted smoother."""
    ax.plot(np.linspace(0, 1, len(y)), y, ".", color=COLOURS[7], label="Frames")
    for label, smoother in smoothers.items():
        ax.plot(_TIME, smoother.evaluate(smoother.transform([y[:, None]]), _TIME), label=label)
    ax.set(xlabel="Normalised time", ylabel="First cepstrum", title="Smoothing")
    ax.legend()
    return ax


def gcv_curve(ax: Axes, smoother: BasisSmoother) -> Axes:
    """Generalised cross-validation against the penalty, with the one chosen."""
    ax.semilogx(smoother.candidates_, smoother.gcv_, ".-")
    ax.axvline(smoother.penalty_, color=COLOURS[1], linestyle="--")
    ax.set(xlabel="λ", ylabel="GCV", title=f"GCV chooses λ = {smoother.penalty_:.1e}")
    return ax


def harmonics(ax: Axes, fpca: FunctionalPCA, feature: int = 0) -> Axes:
    """The harmonics of one feature."""
    curves = fpca.smoother_.evaluate(fpca.components_[feature], _TIME)
    for number, (curve, variance) in enumerate(zip(curves.T, fpca.eigenvalues_[feature], strict=True), 1):
        ax.plot(_TIME, curve, label=f"{number}: variance {variance:.2g}")
    ax.set(xlabel="Normalised time", title=f"Harmonics of cepstrum {feature + 1}")
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def rebuilt(ax: Axes, y: np.ndarray, fpca: FunctionalPCA) -> Axes:
    """One feature's curve as the mean plus its scores times the harmonics, from an FPCA of that feature alone."""
    coefficients = fpca.mean_[0] + fpca.transform([y[:, None]]) @ fpca.components_[0]
    ax.plot(
        _TIME, fpca.smoother_.evaluate(coefficients, _TIME), "--", label=f"From {fpca.n_components} harmonics"
    )
    ax.legend()
    return ax
