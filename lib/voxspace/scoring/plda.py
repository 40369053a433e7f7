"""Probabilistic linear discriminant analysis, in its two-covariance form."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from voxspace.subspace.discriminant import LDA


class PLDA(LDA):
    """Score whether vectors share a speaker, with Gaussian speakers and Gaussian variation within each.

    Both covariances are moment estimates. Few speakers span few directions, so `smoothing` moves the
    covariance between speakers towards a multiple of that within.

    Parameters
    ----------
    shrinkage : float or "auto"
        Of the covariance within speakers, as in `LDA`.
    smoothing : float
        From 0 to 1.

    Attributes
    ----------
    psi_ : (n_features,) array
        The variance between speakers along `components_`, where that within is 1.

    Examples
    --------
    >>> plda = PLDA().fit([[0], [1], [10], [11], [20], [21]], [0, 0, 1, 1, 2, 2])
    >>> (plda.llr([[5]], [[5], [15]]) > 0).tolist()
    [[True, False]]
    """

    n_components, weighted = None, False

    def __init__(self, shrinkage: float | str = "auto", smoothing: float = 0.5) -> None:
        self.shrinkage = shrinkage
        self.smoothing = smoothing

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on vectors labelled by speaker."""
        super().fit(X, y)
        n = len(np.asarray(y))
        freedom = max(n - len(self.classes_), 1)
        self.components_ = self.components_ * np.sqrt(freedom)
        psi = self.eigenvalues_ * freedom / n
        self.psi_ = (1 - self.smoothing) * psi + self.smoothing * psi.mean()
        return self

    def llr(self, enrolled: ArrayLike, tests: ArrayLike, n_enrolled: int = 1) -> np.ndarray:
        """The (n_voices, n_tests) log-likelihood ratios. Each voice is the mean of `n_enrolled` vectors."""
        voices, x = self.transform(enrolled), self.transform(tests)
        gain = n_enrolled * self.psi_ / (1 + n_enrolled * self.psi_)
        means, same, other = voices * gain, 1 + gain / n_enrolled, 1 + self.psi_
        constant = np.log(other / same).sum() - (means**2 / same).sum(axis=1, keepdims=True)
        return (means / same) @ x.T + (constant + x**2 @ (1 / other - 1 / same)) / 2

    def _rank(self) -> int:
        return self.n_features_in_
