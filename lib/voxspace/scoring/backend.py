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

    Vectors that lie on one line, as a single column's do, would be left with only their signs. They are all
    divided by one number instead, which makes the training vectors' mean squared length 1.

    Parameters
    ----------
    together : bool
        Divide by that one number wherever the vectors lie, so that long ones stay longer than short ones.

    Attributes
    ----------
    mean_ : (n_features,) array
    length_ : float or None
        That number, or None if each vector is divided by its own length.

    Examples
    --------
    >>> CentredUnits().fit([[0, 0], [3, 0], [0, 3]]).transform([[4, 5]]).tolist()
    [[0.6, 0.8]]
    >>> CentredUnits().fit([[0], [4]]).transform([[3], [8]]).tolist()
    [[0.5], [3.0]]
    """

    def __init__(self, together: bool = False) -> None:
        self.together = together

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Find the mean of (n_items, n_features) vectors."""
        x = validate_data(self, X, dtype=_FLOATS)
        self.mean_ = x.mean(axis=0)
        centred = x - self.mean_
        self.length_: float | None = None
        if self.together or _on_one_line(centred):
            self.length_ = float(np.linalg.norm(centred) / np.sqrt(len(x))) or 1.0
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Centre and scale. A vector that equals the mean becomes zeros."""
        check_is_fitted(self)
        centred = validate_data(self, X, dtype=_FLOATS, reset=False) - self.mean_
        if self.length_ is None:
            return normalize(centred, copy=False)
        return centred / self.length_


def _on_one_line(centred: np.ndarray) -> bool:
    """Whether all but a millionth of the squared lengths lies along the longest vector."""
    squares = np.einsum("ij,ij->i", centred, centred, dtype=float)
    along = np.einsum("ij,j->i", centred, centred[squares.argmax()], dtype=float)
    return bool(along @ along >= (1 - 1e-6) * squares.max() * squares.sum())


def lfda_backend(
    projection: Any = None, costs: Sequence[float] = COSTS, seed: int = 0, *, keep_distances: bool = False
) -> Pipeline:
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
    keep_distances : bool
        Scale the projected vectors all by one number. An item's score then tells how far it lies from the
        boundary, which a probability needs. Scaled to length 1, weak evidence looks like strong.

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
            ("after", "passthrough" if projection is None else CentredUnits(together=keep_distances)),
            ("svm", LinearSVMCV(costs, random_state=seed)),
        ]
    )
