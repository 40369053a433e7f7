"""Penalised least-squares smoothing, with the penalty chosen by generalised cross-validation."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np
from scipy.linalg import eigh
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from voxspace.errors import InputError
from voxspace.functional.bases import basis_matrices, evaluate_basis, make_basis

BLOCK_FRAMES = 2**16


class BasisSmoother(TransformerMixin, BaseEstimator):
    """Turn sequences of any length into the coefficients of smooth curves on [0, 1].

    Each feature's trajectory y becomes the ``f = sum_k c_k phi_k`` that minimises
    ``sum_j (y_j - f(t_j))^2 + penalty * integral f''(t)^2 dt``. See the ``fpca`` notebook.

    Parameters
    ----------
    basis : {"bspline", "fourier"}
    n_basis : int
    penalty : float or "gcv"
        ``"gcv"`` takes the candidate with the lowest ``n * SSE / (n - trace(hat matrix))^2``,
        averaged over the training curves.
    candidates : sequence of float, optional
        By default 1e-10 to 100, in half decades.

    Attributes
    ----------
    penalty_ : float
    candidates_, gcv_ : (n_candidates,) arrays, where ``penalty="gcv"``
    gram_, roughness_ : (n_basis, n_basis) arrays
        Inner products of the basis functions, and of their second derivatives.

    Examples
    --------
    >>> sequences = [np.ones((37, 2)), np.ones((112, 2))]
    >>> BasisSmoother(n_basis=6).fit_transform(sequences).shape
    (2, 12)
    """

    def __init__(
        self,
        basis: str = "bspline",
        n_basis: int = 15,
        penalty: float | str = "gcv",
        candidates: Sequence[float] | None = None,
    ) -> None:
        self.basis = basis
        self.n_basis = n_basis
        self.penalty = penalty
        self.candidates = candidates

    def fit(self, sequences: Sequence[np.ndarray], y: object = None) -> Self:
        """Choose the penalty on a list of ``(n_frames, n_features)`` arrays."""
        self.gram_, self.roughness_ = basis_matrices(self.basis, self.n_basis)
        if self.penalty == "gcv":
            grid = np.logspace(-10, 2, 25) if self.candidates is None else self.candidates
            self.candidates_ = np.asarray(grid, float)
            if not (self.candidates_.size and np.all(self.candidates_ > 0)):
                raise InputError("The candidate penalties must be positive numbers.")
            self.gcv_ = self._gcv(sequences)
            self.penalty_ = float(self.candidates_[np.argmin(self.gcv_)])
        elif isinstance(self.penalty, str) or not 0 <= self.penalty < np.inf:
            raise InputError(f"The penalty is 'gcv' or a number from 0 up, not {self.penalty!r}.")
        else:
            self.penalty_ = float(self.penalty)
        return self

    def transform(self, sequences: Sequence[np.ndarray]) -> np.ndarray:
        """Return ``(n_sequences, n_features * n_basis)`` coefficients, feature by feature."""
        check_is_fitted(self)
        indices, blocks = [], []
        for members, curves in _by_length(sequences):
            directions, to_coefficients, stiffness = self._modes(len(curves))
            operator = (directions / (1 + self.penalty_ * stiffness)) @ to_coefficients
            blocks.append((curves.T @ operator).reshape(len(members), -1))
            indices += members
        return np.concatenate(blocks)[np.argsort(indices)]

    def evaluate(self, coefficients: np.ndarray, t: np.ndarray) -> np.ndarray:
        """Return the ``(len(t), n_curves)`` values of the curves with these coefficients."""
        design = evaluate_basis(self.basis, self.n_basis, t)
        return design @ np.reshape(coefficients, (-1, self.n_basis)).T

    def to_fdatabasis(self, coefficients: np.ndarray) -> Any:
        """Return the curves with these coefficients as a scikit-fda ``FDataBasis``."""
        from skfda import FDataBasis

        basis = make_basis(self.basis, self.n_basis)
        return FDataBasis(basis, np.reshape(coefficients, (-1, self.n_basis)))

    def _modes(self, n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return _demmler_reinsch(self.basis, self.n_basis, self.roughness_.tobytes(), n)

    def _gcv(self, sequences: Sequence[np.ndarray]) -> np.ndarray:
        total, n_curves = np.zeros(len(self.candidates_)), 0
        for _, curves in _by_length(sequences):
            n = len(curves)
            if n < 3:  # a line fits two frames whatever the penalty
                continue
            directions, _, stiffness = self._modes(n)
            energy = np.square(directions.T @ curves).sum(axis=1)
            n_outside = n - len(energy)
            outside = max(np.vdot(curves, curves) - energy.sum(), 0) if n_outside else 0
            damping = np.outer(self.candidates_, stiffness)
            removed = damping / (1 + damping)
            total += n * (outside + removed**2 @ energy) / (n_outside + removed.sum(axis=1)) ** 2
            n_curves += curves.shape[1]
        return total / max(n_curves, 1)


@lru_cache(maxsize=512)
def _demmler_reinsch(
    basis: str, n_basis: int, roughness: bytes, n: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Factorise smoothing on n frames, once for every curve and penalty.

    Returns orthonormal directions U, their basis coefficients and their stiffness s: the hat
    matrix is ``U diag(1 / (1 + penalty * s)) U^T``.
    """
    design = evaluate_basis(basis, n_basis, np.linspace(0, 1, n))
    fit, rough = design.T @ design, np.frombuffer(roughness).reshape(n_basis, n_basis)
    balance = np.trace(fit) / np.trace(rough)
    share, vectors = eigh(fit, fit + balance * rough, check_finite=False)
    seen = share > 1e-11  # the frames say nothing of the other directions
    share, vectors = share[seen], vectors[:, seen] / np.sqrt(share[seen])
    stiffness = np.where(share < 1 - 1e-11, (1 - share) / (share * balance), 0)
    return design @ vectors, vectors.T, stiffness


def _by_length(sequences: Sequence[np.ndarray]) -> Iterator[tuple[list[int], np.ndarray]]:
    """Yield the indices of equally long sequences, with their curves side by side as columns."""
    if len(sequences) == 0:
        raise InputError("There are no sequences to smooth.")
    groups: dict[int, dict[int, np.ndarray]] = {}
    held, width = 0, np.shape(sequences[0])[1:]
    for index, x in enumerate(map(np.asarray, sequences)):
        if x.ndim != 2 or x.size == 0 or x.shape[1:] != width:
            raise InputError(f"Sequence {index} is empty or not (n_frames, n_features) as the rest.")
        groups.setdefault(len(x), {})[index] = x if len(x) > 1 else x[[0, 0]]
        held += len(x)
        if held >= BLOCK_FRAMES or index == len(sequences) - 1:
            for group in groups.values():
                curves = np.concatenate(list(group.values()), axis=1, dtype=float)
                if not np.isfinite(curves).all():
                    raise InputError("A sequence holds NaN or infinity.")
                yield list(group), curves
            groups, held = {}, 0
