"""Functional principal components, one analysis for each feature."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from voxspace.errors import InputError
from voxspace.functional.smoothing import BasisSmoother
from voxspace.subspace.discriminant import with_fixed_signs


class FunctionalPCA(TransformerMixin, BaseEstimator):
    """Describe each feature's smoothed trajectory by its leading harmonics.

    The harmonics are the eigenfunctions of the curves' covariance operator, and a score is the
    inner product of one with a centred curve. See the ``fpca`` notebook.

    Parameters
    ----------
    n_components : int
        Harmonics for each feature: the paper's ``nharm``.
    smoother : BasisSmoother, optional

    Attributes
    ----------
    smoother_ : BasisSmoother
    mean_ : (n_features, n_basis) array
    components_ : (n_features, n_components, n_basis) array
        The harmonics' coefficients. The largest of each is positive.
    eigenvalues_ : (n_features, n_components) array
        The scores' sample variances.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> sequences = [rng.normal(size=(n, 4)) for n in range(30, 50)]
    >>> FunctionalPCA(3).fit_transform(sequences).shape
    (20, 12)
    """

    def __init__(self, n_components: int = 5, smoother: BasisSmoother | None = None) -> None:
        self.n_components = n_components
        self.smoother = smoother

    def fit(self, sequences: Sequence[np.ndarray], y: object = None) -> Self:
        """Find the harmonics of a list of ``(n_frames, n_features)`` arrays."""
        self.fit_transform(sequences)
        return self

    def fit_transform(self, sequences: Sequence[np.ndarray], y: object = None) -> np.ndarray:
        """Find the harmonics and return the scores, smoothing only once."""
        smoother = BasisSmoother() if self.smoother is None else clone(self.smoother)
        if not 1 <= self.n_components <= smoother.n_basis:
            raise InputError(
                f"{smoother.n_basis} basis functions give from 1 to {smoother.n_basis} harmonics, "
                f"not {self.n_components}."
            )
        if len(sequences) < 2:
            raise InputError("Functional PCA needs two sequences or more.")
        self.smoother_ = smoother.fit(sequences)
        curves = self._smooth(sequences)
        self.mean_ = curves.mean(axis=1)
        curves -= self.mean_[:, None]
        root = np.linalg.cholesky(smoother.gram_)
        covariance = curves.swapaxes(1, 2) @ curves / (len(sequences) - 1)
        values, vectors = np.linalg.eigh(root.T @ covariance @ root)
        leading = slice(None, -self.n_components - 1, -1)
        harmonics = np.linalg.solve(root.T, vectors[..., leading]).swapaxes(1, 2)
        self.components_ = with_fixed_signs(harmonics)
        self.eigenvalues_ = np.maximum(values[:, leading], 0)
        return self._project(curves)

    def transform(self, sequences: Sequence[np.ndarray]) -> np.ndarray:
        """Return ``(n_sequences, n_components * n_features)`` scores, harmonic by harmonic.

        The first ``k * n_features`` columns are what ``n_components=k`` would give.
        """
        check_is_fitted(self)
        curves = self._smooth(sequences)
        if len(curves) != len(self.mean_):
            raise InputError(f"Fitted on {len(self.mean_)} features, but given {len(curves)}.")
        return self._project(curves - self.mean_[:, None])

    def _smooth(self, sequences: Sequence[np.ndarray]) -> np.ndarray:
        coefficients = self.smoother_.transform(sequences)
        return coefficients.reshape(len(sequences), -1, self.smoother_.n_basis).swapaxes(0, 1)

    def _project(self, centred: np.ndarray) -> np.ndarray:
        scores = centred @ (self.components_ @ self.smoother_.gram_).swapaxes(1, 2)
        return scores.transpose(1, 2, 0).reshape(centred.shape[1], -1)
