"""scikit-fda's cubic B-spline and Fourier bases on [0, 1].

Importing scikit-fda takes seconds, so only fitting does: it supplies the Gram and penalty
matrices, which a fitted model keeps. `evaluate_basis` gives the same functions without it.
"""

from functools import cache
from typing import Any

import numpy as np
from scipy.interpolate import BSpline

from voxspace.errors import InputError

MAX_BASIS = 200


def make_basis(basis: str, n_basis: int, domain: tuple[float, float] = (0, 1)) -> Any:
    """Return the scikit-fda basis named ``"bspline"`` or ``"fourier"``."""
    if basis not in ("bspline", "fourier"):
        raise InputError(f"The basis is 'bspline' or 'fourier', not {basis!r}.")
    if basis == "bspline" and not 4 <= n_basis <= MAX_BASIS:
        raise InputError(f"n_basis is from 4 to {MAX_BASIS} for cubic B-splines, not {n_basis}.")
    if basis == "fourier" and n_basis not in range(3, MAX_BASIS, 2):
        raise InputError(f"n_basis is odd, from 3 to {MAX_BASIS}, for Fourier, not {n_basis}.")
    from skfda.representation.basis import BSplineBasis, FourierBasis

    kind = BSplineBasis if basis == "bspline" else FourierBasis
    return kind(domain_range=domain, n_basis=n_basis)


@cache
def basis_matrices(basis: str, n_basis: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the inner products of the basis functions, and those of their second derivatives."""
    functions = make_basis(basis, n_basis)
    from skfda.misc.operators import LinearDifferentialOperator
    from skfda.misc.regularization import L2Regularization

    roughness = L2Regularization(LinearDifferentialOperator(2)).penalty_matrix(functions)
    return functions.gram_matrix(), roughness


def evaluate_basis(basis: str, n_basis: int, t: np.ndarray) -> np.ndarray:
    """Return the ``(len(t), n_basis)`` values of the basis functions at times in [0, 1]."""
    if basis == "bspline":
        knots = np.clip(np.arange(-3, n_basis + 1) / (n_basis - 3), 0, 1)
        return BSpline(knots, np.eye(n_basis), 3)(t)
    k = np.arange(n_basis)
    phase = 2 * np.pi * np.outer(t, (k + 1) // 2)
    return np.where(k % 2, np.sin(phase), np.cos(phase)) * np.where(k, np.sqrt(2), 1)
