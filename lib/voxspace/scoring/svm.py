"""The linear support vector machine, one class against the rest."""

import warnings
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from voxspace.errors import InputError
from voxspace.metrics.classification import mean_class_error
from voxspace.scoring.folds import grouped_folds
from voxspace.scoring.hinge import MAX_STEPS, Problem

COSTS = (0.01, 0.1, 1, 10)
_DISCRETE = "biuU"  # the kinds of array that can hold nothing but classes


class _Machine(ClassifierMixin, BaseEstimator):
    tol: float

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """A score for each item and class; with two classes, that of the second alone."""
        check_is_fitted(self)
        scores = validate_data(self, X, dtype=np.float64, reset=False) @ self.coef_.T + self.intercept_
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class that scores highest."""
        scores = self.decision_function(X)
        return self.classes_[_winners(scores.reshape(len(scores), -1))]

    def _prepare(
        self, X: ArrayLike, y: ArrayLike, costs: Sequence[float], n_folds: int = 1
    ) -> tuple[Problem, np.ndarray]:
        plain = _plainly_valid(X, y)  # scikit-learn's checks take longer than a small fit
        x, labels = validate_data(self, X, y, skip_check_array=plain, dtype=np.float64)
        if labels.dtype.kind not in _DISCRETE:
            check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("An SVM needs two classes or more, but got 1 class.")
        if not len(costs) or not all(0 < cost < np.inf for cost in costs):
            raise InputError("The cost C is a number above 0.")
        return Problem(x, max(costs), len(self.classes_) * len(costs) * n_folds), codes

    def _signs(self, codes: np.ndarray) -> np.ndarray:
        n_classes = len(self.classes_)
        positives = np.array([1]) if n_classes == 2 else np.arange(n_classes)  # two classes share a machine
        return np.where(codes == positives[:, None], np.float32(1), np.float32(-1))

    def _finish(self, problem: Problem, codes: np.ndarray, cost: float, start: np.ndarray | None) -> Self:
        path, steps = problem.path(self._signs(codes), [cost], self.tol, start)
        if steps == MAX_STEPS:
            warnings.warn("The SVM did not converge: scale the data.", ConvergenceWarning, stacklevel=3)
        weights = problem.original(path[0])
        self.coef_ = weights[:, :-1]
        self.intercept_ = weights[:, -1]
        self.n_iter_ = steps + 1
        return self


class LinearSVM(_Machine):
    """The objective of scikit-learn's ``LinearSVC``: squared hinge loss, and a penalised intercept.

    Parameters
    ----------
    C : float
    tol : float
        Stop when a step promises to lower the objective by less than this share of it. The share is
        smaller where the features gain little over an intercept alone, as at a small cost.

    Attributes
    ----------
    coef_ : (n_classes, n_features) array, with one row for two classes
    intercept_ : (n_classes,) array

    Examples
    --------
    >>> LinearSVM().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"]).predict([[6]]).tolist()
    ['b']
    """

    def __init__(self, C: float = 1.0, tol: float = 1e-6) -> None:
        self.C = C
        self.tol = tol

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on labelled (n_items, n_features) vectors."""
        return self._finish(*self._prepare(X, y, [self.C]), self.C, None)


class LinearSVMCV(_Machine):
    """`LinearSVM` with the cost that has the lowest mean per-class error in cross-validation.

    All folds and classes train together, and each cost starts from the one before. Ties go to the smallest.

    Parameters
    ----------
    Cs : sequence of float
    cv : int
        The number of folds.

    Attributes
    ----------
    C_ : float
    errors_ : (n_costs,) array, in the order of rising cost
    """

    def __init__(
        self, Cs: Sequence[float] = COSTS, cv: int = 5, tol: float = 1e-6, random_state: int = 0
    ) -> None:
        self.Cs = Cs
        self.cv = cv
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Choose the cost and train. No fold divides any of `groups`, such as speakers."""
        problem, codes = self._prepare(X, y, self.Cs, self.cv)
        folds = grouped_folds(
            codes, np.arange(len(codes)) if groups is None else groups, self.cv, self.random_state
        )
        held = folds == np.arange(folds.max() + 1)[:, None]
        signs = np.where(held[:, None], np.float32(0), self._signs(codes)).reshape(-1, len(codes))
        costs = sorted(map(float, self.Cs))
        # Rough weights change a few close decisions either way, which evens out only over many items.
        roughness = np.clip((len(codes) / 100) ** 2, 1, 1000)
        path, _ = problem.path(signs, costs, roughness * self.tol)
        weights = path.reshape(len(costs), len(held), -1, path.shape[2])
        predicted = np.empty((len(costs), len(codes)), int)
        for fold, rows in enumerate(held):
            scores = problem.x[rows] @ weights[:, fold].astype(np.float32).swapaxes(1, 2)
            predicted[:, rows] = _winners(scores)
        self.errors_ = np.array([mean_class_error(codes, decisions) for decisions in predicted])
        best = int(np.argmin(self.errors_))
        self.C_ = costs[best]
        return self._finish(problem, codes, self.C_, weights[best].mean(axis=0))


def _plainly_valid(x: ArrayLike, y: ArrayLike) -> bool:
    """Whether these are arrays that scikit-learn's checks would pass unchanged."""
    if type(x) is not np.ndarray or type(y) is not np.ndarray:
        return False
    if x.ndim != 2 or not x.size or y.shape != x.shape[:1]:
        return False
    return bool(x.dtype == np.float64 and y.dtype.kind in _DISCRETE and np.isfinite(x).all())


def _winners(scores: np.ndarray) -> np.ndarray:
    return (scores[..., 0] > 0).astype(int) if scores.shape[-1] == 1 else scores.argmax(axis=-1)
