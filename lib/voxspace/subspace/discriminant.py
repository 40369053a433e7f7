"""Fisher's eigenproblem, which LDA, NDA and LFDA share, and LDA itself."""

import copy
import numbers
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import LinAlgError, eigh
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from voxspace.errors import InputError
from voxspace.limits import MAX_WIDTH
from voxspace.parallel import single_threaded
from voxspace.subspace.scatter import Classes

Scatters = tuple[np.ndarray, np.ndarray]


class Discriminant(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Projects on the leading solutions of ``S_b v = lambda S_w v``, equation (3).

    Directions are scaled so that the (shrunk) within-class scatter becomes the identity, and the largest
    weight of each is positive. Those in which that scatter is zero are left out, as rows of zeros.

    Attributes
    ----------
    components_ : (n_components, n_features) array
    eigenvalues_ : (n_components,) array, falling
    within_scatter_, between_scatter_ : (n_features, n_features) arrays
        As in the paper, before shrinkage.
    shrinkage_ : float
    """

    n_components: int | None
    shrinkage: float | str
    weighted: bool

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Find the directions of labelled (n_items, n_features) vectors."""
        return self.fit_together([self], X, y)[0]

    @classmethod
    def fit_together(cls, estimators: Sequence[Self], X: ArrayLike, y: ArrayLike) -> Sequence[Self]:
        """Fit estimators of one kind on the same data, with one search for neighbours among them all."""
        for estimator in estimators:
            x, labels = validate_data(estimator, X, y, dtype=np.float64, ensure_min_samples=2)
            estimator._check()
        check_classification_targets(labels)
        classes = Classes(x, labels)
        for estimator, scatters in zip(estimators, cls._scatters(estimators, classes), strict=True):
            estimator.within_scatter_, estimator.between_scatter_ = scatters
            estimator.classes_ = classes.labels
            estimator.mean_ = classes.mean
            auto = estimator.shrinkage == "auto"
            estimator.shrinkage_ = classes.ledoit_wolf if auto else float(estimator.shrinkage)
            with single_threaded():
                estimator._solve()
        return estimators

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Project. The first k columns are what ``n_components=k`` would give."""
        check_is_fitted(self)
        return (validate_data(self, X, dtype=np.float64, reset=False) - self.mean_) @ self.components_.T

    def leading(self, n_components: int | None) -> Self:
        """What a fit with fewer components would have given, without solving again. None keeps them all."""
        check_is_fitted(self)
        fewer = copy.copy(self)
        if n_components is not None:
            fewer.n_components = n_components
            fewer._check()
            self._require_rank(n_components, len(self.components_))
            fewer.components_ = self.components_[:n_components]
            fewer.eigenvalues_ = self.eigenvalues_[:n_components]
        return fewer

    @classmethod
    def _scatters(cls, estimators: Sequence[Self], classes: Classes) -> list[Scatters]:
        raise NotImplementedError

    def _rank(self) -> int:
        return self.n_features_in_

    def _check(self) -> None:
        if self.n_features_in_ > MAX_WIDTH:
            raise InputError(f"{self.n_features_in_} features are past the limit of {MAX_WIDTH}.")
        share: Any = self.shrinkage
        if share != "auto" and not (isinstance(share, numbers.Real) and 0 <= float(share) <= 1):
            raise InputError(f"shrinkage is 'auto' or a number from 0 to 1, not {share!r}.")
        for name in ("n_components", "n_neighbors"):
            count = getattr(self, name, None)
            if count is not None and not (isinstance(count, numbers.Integral) and int(count) >= 1):
                raise InputError(f"{name} is a whole number from 1 up, not {count!r}.")

    def _require_rank(self, n: int, rank: int) -> None:
        if n > rank:
            raise InputError(f"{type(self).__name__} gives at most {rank} components here, not {n}.")

    def _solve(self) -> None:
        d = self.n_features_in_
        n = self.n_components or self._rank()
        self._require_rank(n, self._rank())
        # Where no class varies at all, any scaled identity gives the same directions.
        level = np.trace(self.within_scatter_) / d
        within = np.eye(d)
        if level > 0:
            within = (1 - self.shrinkage_) * self.within_scatter_ + self.shrinkage_ * level * within
        values, vectors = _generalised_eigh(self.between_scatter_, within)
        values = np.maximum(values[::-1][:n], 0)
        rows = with_fixed_signs(vectors.T[::-1][:n])
        if self.weighted:
            rows *= np.sqrt(values)[:, None]
        self.eigenvalues_ = np.pad(values, (0, n - len(values)))
        self.components_ = np.ascontiguousarray(np.pad(rows, ((0, n - len(rows)), (0, 0))))

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class LDA(Discriminant):
    """Linear discriminant analysis: equations (1) to (3). See the ``lfda`` notebook.

    Parameters
    ----------
    n_components : int, optional
        By default, and at most, one fewer than the classes.
    shrinkage : float or "auto"
        Moves the within-class scatter towards a scaled identity: by Ledoit and Wolf's amount for
        ``"auto"``, not at all for 0.
    weighted : bool
        Scales each direction by the root of its eigenvalue, as Sugiyama does.

    Examples
    --------
    >>> LDA(shrinkage=0).fit([[0], [2], [10], [12]], ["a", "a", "b", "b"]).eigenvalues_.tolist()
    [25.0]
    """

    def __init__(
        self, n_components: int | None = None, shrinkage: float | str = "auto", weighted: bool = False
    ) -> None:
        self.n_components = n_components
        self.shrinkage = shrinkage
        self.weighted = weighted

    @classmethod
    def _scatters(cls, estimators: Sequence[Self], classes: Classes) -> list[Scatters]:
        return [(classes.within, classes.between)] * len(estimators)

    def _rank(self) -> int:
        return min(self.n_features_in_, len(self.classes_) - 1)


def with_fixed_signs(rows: np.ndarray) -> np.ndarray:
    """Flip rows so that the largest entry of each is positive; of near ties, the first counts."""
    sizes = np.abs(rows)
    largest = np.argmax(sizes >= sizes.max(axis=-1, keepdims=True) * (1 - 1e-6), axis=-1, keepdims=True)
    return rows * np.sign(np.take_along_axis(rows, largest, axis=-1))


def _generalised_eigh(between: np.ndarray, within: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rising eigenvalues and their vectors, within the range of a `within` that may be singular."""
    try:
        values, vectors = eigh(between, within, check_finite=False)
        if np.abs(vectors).max() ** 2 * within.diagonal().max() < 1e8:
            return values, vectors
    except LinAlgError:
        pass
    spread, axes = np.linalg.eigh(within)
    seen = spread > spread[-1] * 1e-11
    whitening = axes[:, seen] / np.sqrt(spread[seen])
    values, vectors = np.linalg.eigh(whitening.T @ between @ whitening)
    return values, whitening @ vectors
