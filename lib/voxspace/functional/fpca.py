"""Functional principal components, one analysis for each feature."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from voxspace.errors import InputError
from voxspace.functional import fdata
from voxspace.functional.bases import make_basis
from voxspace.functional.smoothing import BasisSmoother
from voxspace.subspace.discriminant import with_fixed_signs


class FunctionalPCA(TransformerMixin, BaseEstimator):
    """Describe each feature's smoothed trajectory by its leading harmonics.

    The harmonics are the eigenfunctions of the curves' covariance operator, and a score is the
    inner product of one with a centred curve. See the ``fpca`` notebook.

    The sequences are a list of ``(n_frames, n_features)`` arrays, or a scalar or vector-valued
    scikit-fda object, whose inner product is taken over its own ``domain_range``. An ``FDataGrid``
    or ``FDataIrregular`` goes through the smoother. An ``FDataBasis`` is smooth already, and is
    analysed as it is, in its own basis.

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
    basis_ : scikit-fda basis, or None if fitted on arrays
        That of `mean_` and `components_`, in which a feature with fewer functions ends in zeros.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> sequences = [rng.normal(size=(n, 4)) for n in range(30, 50)]
    >>> FunctionalPCA(3).fit_transform(sequences).shape
    (20, 12)
    >>> fpca = FunctionalPCA(3).fit(sequences)
    >>> rebuilt = fpca.inverse_transform(fpca.transform(sequences))
    >>> rebuilt(np.linspace(0, 1, 50)).shape
    (20, 50, 4)
    """

    basis_: Any = None

    def __init__(self, n_components: int = 5, smoother: BasisSmoother | None = None) -> None:
        self.n_components = n_components
        self.smoother = smoother

    def fit(self, sequences: Sequence[np.ndarray], y: object = None) -> Self:
        """Find the harmonics of these sequences."""
        self.fit_transform(sequences)
        return self

    def fit_transform(self, sequences: Sequence[np.ndarray], y: object = None) -> np.ndarray:
        """Find the harmonics and return the scores, smoothing only once."""
        if len(sequences) < 2:
            raise InputError("Functional PCA needs two sequences or more.")
        smoother = BasisSmoother() if self.smoother is None else clone(self.smoother)
        self.smoother_ = smoother.fit(sequences)
        if fdata.is_fdata(sequences):
            return self._fit_functions(self._functions(sequences))
        self.basis_ = None
        curves = self._coefficients(sequences)
        self.mean_, self.components_, self.eigenvalues_ = self._analyse(curves, smoother.gram_)
        return self._scores(curves)

    def transform(self, sequences: Sequence[np.ndarray]) -> np.ndarray:
        """Return ``(n_sequences, n_components * n_features)`` scores, harmonic by harmonic.

        The first ``k * n_features`` columns are what ``n_components=k`` would give.
        """
        check_is_fitted(self)
        curves = self._coefficients(sequences)
        if len(curves) != len(self.mean_):
            raise InputError(f"Fitted on {len(self.mean_)} features, but given {len(curves)}.")
        return self._scores(curves)

    def inverse_transform(self, scores: np.ndarray) -> Any:
        """Return the mean plus the scores times the harmonics, as an ``FDataBasis`` with a sample a row.

        The first ``k * n_features`` columns of the scores rebuild the curves from k harmonics.
        """
        check_is_fitted(self)
        scores = np.asarray(scores, float)
        n_features, n_components, _ = self.components_.shape
        widths = range(n_features, n_features * n_components + 1, n_features)
        if scores.ndim != 2 or scores.shape[1] not in widths:
            raise InputError(
                f"The scores need a row a sequence, and {n_features} columns for each of up to "
                f"{n_components} harmonics. Their shape is {scores.shape}."
            )
        n_kept = scores.shape[1] // n_features
        by_feature = scores.reshape(len(scores), n_kept, n_features).transpose(2, 0, 1)
        curves = self.mean_[:, None] + by_feature @ self.components_[:, :n_kept]
        return fdata.from_coefficients(self._basis(), curves)

    def harmonics(self) -> Any:
        """Return an ``FDataBasis`` whose sample h holds harmonic h of every feature."""
        check_is_fitted(self)
        return fdata.from_coefficients(self._basis(), self.components_)

    def mean_curve(self) -> Any:
        """Return the mean of the fitted curves, as an ``FDataBasis`` of one sample."""
        check_is_fitted(self)
        return fdata.from_coefficients(self._basis(), self.mean_[:, None])

    def _fit_functions(self, functions: Any) -> np.ndarray:
        """Fit on an ``FDataBasis``, feature by feature, since each may have a basis of its own."""
        self.basis_ = functions.basis
        curves = fdata.coefficients_in(self.basis_, functions)
        fits = map(self._analyse, curves, self._feature_grams(), strict=True)
        self.mean_, self.components_, self.eigenvalues_ = map(fdata.padded, zip(*fits, strict=True))
        return self._scores(fdata.padded(curves))

    def _analyse(self, curves: np.ndarray, gram: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean, harmonics and eigenvalues of ``(..., n_sequences, n_basis)`` coefficients."""
        n_sequences, n_basis = curves.shape[-2:]
        if not 1 <= self.n_components <= n_basis:
            raise InputError(
                f"{n_basis} basis functions give from 1 to {n_basis} harmonics, not {self.n_components}."
            )
        mean = curves.mean(axis=-2)
        centred = curves - mean[..., None, :]
        covariance = centred.swapaxes(-1, -2) @ centred / (n_sequences - 1)
        root = np.linalg.cholesky(gram)
        values, vectors = np.linalg.eigh(root.T @ covariance @ root)
        leading = slice(None, -self.n_components - 1, -1)
        harmonics = np.linalg.solve(root.T, vectors[..., leading]).swapaxes(-1, -2)
        return mean, with_fixed_signs(harmonics), np.maximum(values[..., leading], 0)

    def _functions(self, sequences: Any) -> Any:
        """Any kind of sequences as an ``FDataBasis``."""
        if fdata.is_fdata(sequences, "FDataBasis"):
            fdata.domain_of(sequences, expected=self.smoother_.domain_)
            return sequences
        return self.smoother_.to_fdatabasis(self.smoother_.transform(sequences))

    def _coefficients(self, sequences: Any) -> np.ndarray:
        """The ``(n_features, n_sequences, n_basis)`` coefficients in the harmonics' basis."""
        if self.basis_ is not None or fdata.is_fdata(sequences, "FDataBasis"):
            return fdata.padded(fdata.coefficients_in(self._basis(), self._functions(sequences)))
        coefficients = self.smoother_.transform(sequences)
        return coefficients.reshape(len(sequences), -1, self.smoother_.n_basis).swapaxes(0, 1)

    def _scores(self, curves: np.ndarray) -> np.ndarray:
        gram = self.smoother_.gram_ if self.basis_ is None else fdata.padded(self._feature_grams())
        centred = curves - self.mean_[:, None]
        scores = centred @ (self.components_ @ gram).swapaxes(1, 2)
        return scores.transpose(1, 2, 0).reshape(curves.shape[1], -1)

    def _feature_grams(self) -> list[np.ndarray]:
        return [basis.gram_matrix() for basis in fdata.feature_bases(self.basis_)]

    def _basis(self) -> Any:
        if self.basis_ is not None:
            return self.basis_
        return fdata.vector_basis(make_basis(self.smoother_.basis, self.smoother_.n_basis), len(self.mean_))
