"""Penalised least-squares smoothing, with the penalty chosen by generalised cross-validation."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np
from scipy.linalg import eigh
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from voxspace.errors import InputError
from voxspace.functional import fdata
from voxspace.functional.bases import basis_matrices, evaluate_basis, make_basis

BLOCK_FRAMES = 2**16


class BasisSmoother(TransformerMixin, BaseEstimator):
    """Turn sequences of any length into the coefficients of smooth curves on [0, 1].

    Each feature's trajectory y becomes the ``f = sum_k c_k phi_k`` that minimises
    ``sum_j (y_j - f(t_j))^2 + penalty * integral f''(t)^2 dt``. See the ``fpca`` notebook.

    The sequences are a list of ``(n_frames, n_features)`` arrays, whose frames are spread evenly over
    [0, 1], or a scikit-fda ``FDataGrid``, ``FDataIrregular`` or ``FDataBasis``. Those keep their own
    times, and their ``domain_range`` is scaled to [0, 1]: so `penalty` does not depend on the unit of
    time, and equals scikit-fda's ``smoothing_parameter`` divided by the cube of the domain's length.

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
    domain_ : (start, end), or None if fitted on arrays

    Examples
    --------
    >>> sequences = [np.ones((37, 2)), np.ones((112, 2))]
    >>> BasisSmoother(n_basis=6).fit_transform(sequences).shape
    (2, 12)
    """

    domain_: fdata.Domain | None = None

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
        """Choose the penalty on these sequences."""
        self.domain_ = fdata.domain_of(sequences) if fdata.is_fdata(sequences) else None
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
        if fdata.is_fdata(sequences):
            fdata.domain_of(sequences, expected=self.domain_)
        indices, blocks = [], []
        for members, times, curves in _by_times(sequences):
            directions, to_coefficients, stiffness = self._modes(times)
            operator = (directions / (1 + self.penalty_ * stiffness)) @ to_coefficients
            blocks.append((curves.T @ operator).reshape(len(members), -1))
            indices += members
        return np.concatenate(blocks)[np.argsort(indices)]

    def evaluate(self, coefficients: np.ndarray, t: np.ndarray) -> np.ndarray:
        """Return the ``(len(t), n_curves)`` values of the curves with these coefficients, for t in [0, 1]."""
        design = evaluate_basis(self.basis, self.n_basis, t)
        return design @ np.reshape(coefficients, (-1, self.n_basis)).T

    def to_fdatabasis(self, coefficients: np.ndarray) -> Any:
        """Return the rows that `transform` gave as a scikit-fda ``FDataBasis`` on the fitted domain.

        It has a sample for each row, and is vector-valued if there are several features.
        """
        rows = np.atleast_2d(coefficients)
        by_feature = rows.reshape(len(rows), -1, self.n_basis).swapaxes(0, 1)
        unit = make_basis(self.basis, self.n_basis)
        stretched = make_basis(self.basis, self.n_basis, self.domain_ or (0, 1))
        basis = fdata.vector_basis(stretched, len(by_feature))
        return fdata.from_coefficients(basis, by_feature @ fdata.change_of_basis(unit, stretched))

    def _modes(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return _demmler_reinsch(self.basis, self.n_basis, self.roughness_.tobytes(), times.tobytes())

    def _gcv(self, sequences: Sequence[np.ndarray]) -> np.ndarray:
        total, n_curves = np.zeros(len(self.candidates_)), 0
        for _, times, curves in _by_times(sequences):
            n = len(curves)
            if n < 3:  # a line fits two frames whatever the penalty
                continue
            directions, _, stiffness = self._modes(times)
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
    basis: str, n_basis: int, roughness: bytes, times: bytes
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Factorise smoothing at these times, once for every curve and penalty.

    Returns orthonormal directions U, their basis coefficients and their stiffness s: the hat
    matrix is ``U diag(1 / (1 + penalty * s)) U^T``.
    """
    design = evaluate_basis(basis, n_basis, np.frombuffer(times))
    fit, rough = design.T @ design, np.frombuffer(roughness).reshape(n_basis, n_basis)
    balance = np.trace(fit) / np.trace(rough)
    share, vectors = eigh(fit, fit + balance * rough, check_finite=False)
    seen = share > 1e-11  # the frames say nothing of the other directions
    share, vectors = share[seen], vectors[:, seen] / np.sqrt(share[seen])
    stiffness = np.where(share < 1 - 1e-11, (1 - share) / (share * balance), 0)
    return design @ vectors, vectors.T, stiffness


def _by_times(sequences: Sequence[np.ndarray]) -> Iterator[tuple[list[int], np.ndarray, np.ndarray]]:
    """Yield the indices of sequences that share their times, those times, and their curves as columns."""
    if len(sequences) == 0:
        raise InputError("There are no sequences to smooth.")
    groups = fdata.observations(sequences) if fdata.is_fdata(sequences) else _by_length(sequences)
    for members, times, curves in groups:
        if len(times) == 0:
            raise InputError(f"Sequence {members[0]} is empty.")
        if not np.isfinite(curves).all():
            raise InputError("A sequence holds NaN or infinity.")
        if times.min() == times.max():  # one moment gives a constant
            times = np.array([0.0, 1.0])
            curves = np.tile(curves.mean(axis=0), (2, 1))
        yield members, np.asarray(times, float), np.asarray(curves, float)


def _by_length(sequences: Sequence[np.ndarray]) -> Iterator[tuple[list[int], np.ndarray, np.ndarray]]:
    """Group equally long arrays, holding about `BLOCK_FRAMES` frames at a time."""
    groups: dict[int, dict[int, np.ndarray]] = {}
    held = 0
    width = np.shape(sequences[0])[1:]
    for index, x in enumerate(map(np.asarray, sequences)):
        if x.ndim != 2 or x.size == 0 or x.shape[1:] != width:
            raise InputError(f"Sequence {index} is empty or not (n_frames, n_features) as the rest.")
        groups.setdefault(len(x), {})[index] = x
        held += len(x)
        if held >= BLOCK_FRAMES or index == len(sequences) - 1:
            for n_frames, group in groups.items():
                curves = np.concatenate(list(group.values()), axis=1, dtype=float)
                yield list(group), np.arange(n_frames) / max(n_frames - 1, 1), curves
            groups = {}
            held = 0
