"""The LFDA paper's back end: a projection between two length normalisations, then a linear SVM."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted, validate_data

from voxspace.scoring.svm import COSTS, LinearSVMCV

_FLOATS = (np.float64, np.float32)


class CentredUnits(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Subtracts the training mean, then scales each vector to length 1.

    Attributes
    ----------
    mean_ : (n_features,) array

    Examples
    --------
    >>> CentredUnits().fit([[0, 0], [2, 2]]).transform([[4, 5]]).tolist()
    [[0.6, 0.8]]
    """

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Find the mean of (n_items, n_features) vectors."""
        self.mean_ = validate_data(self, X, dtype=_FLOATS).mean(axis=0)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Centre and scale. A vector that equals the mean becomes zeros."""
        check_is_fitted(self)
        centred = validate_data(self, X, dtype=_FLOATS, reset=False) - self.mean_
        return normalize(centred, copy=False)


def lfda_backend(projection: Any = None, costs: Sequence[float] = COSTS, seed: int = 0) -> Pipeline:
    """The unfitted pipeline, with the steps ``before``, ``projection``, ``after`` and ``svm``.

    Fit it with ``svm__groups=speakers``, so that the folds which choose the SVM's cost divide no speaker.

    Parameters
    ----------
    projection : scikit-learn transformer, optional
        Without one, the vectors are normalised once and go straight to the SVM.
    costs : sequence of float
        The candidates for the SVM's C.
    seed : int
        Of the SVM's folds.

    Examples
    --------
    >>> from voxspace.subspace import LDA
    >>> x = np.random.default_rng(0).normal(size=(40, 3)) + np.tile([[0], [9]], (20, 1))
    >>> backend = lfda_backend(LDA()).fit(x, ["en", "fr"] * 20, svm__groups=np.arange(40) // 4)
    >>> backend.predict([[9, 9, 9]]).tolist()
    ['fr']
    """
    return Pipeline(
        [
            ("before", CentredUnits()),
            ("projection", "passthrough" if projection is None else projection),
            ("after", "passthrough" if projection is None else CentredUnits()),
            ("svm", LinearSVMCV(costs, random_state=seed)),
        ]
    )
