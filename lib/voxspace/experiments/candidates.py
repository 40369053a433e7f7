"""What a projection sweep compares: any transformer, with the training items that it may use."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, clone
from sklearn.preprocessing import FunctionTransformer

from voxspace.errors import InputError
from voxspace.subspace import LDA, LFDA, NDA


class Candidate:
    """A projection, to be trained on the items of `min_duration` seconds or more.

    It keeps an unfitted copy, so neither an earlier fit nor a later change of the original reaches a sweep.
    Candidates of the library's own projections are equal if their settings are. Any other equals only
    itself, since its code may have changed in between.

    Parameters
    ----------
    projection
        A scikit-learn transformer, its class, a function of an (n_items, width) array, or None for none.
    name : str, optional
        What error messages call it.
    """

    def __init__(self, projection: Any, min_duration: float = 0, name: str = "") -> None:
        self.name = name or getattr(projection, "__name__", type(projection).__name__)
        self.projection: Any = None if projection is None else _unfitted(projection, self.name)
        self.min_duration = min_duration

    @property
    def settings(self) -> dict[str, Any]:
        """The projection's parameters, by name."""
        return self.projection.get_params() if hasattr(self.projection, "get_params") else {}

    @cached_property
    def built_in(self) -> bool:
        """Whether it is no projection or exactly LDA, NDA or LFDA. A subclass may do anything."""
        known = self.projection is None or type(self.projection) in (LDA, NDA, LFDA)
        return known and all(isinstance(value, Real | str | None) for value in self.settings.values())

    def changed(self, **settings: Any) -> Candidate:
        """The candidate with other values for those of `settings` that its projection has."""
        relevant = {name: value for name, value in settings.items() if name in self.settings}
        if not relevant:
            return self
        return Candidate(clone(self.projection).set_params(**relevant), self.min_duration, self.name)

    @cached_property
    def _recipe(self) -> tuple[type, tuple[tuple[str, Any], ...]]:
        """Worked out once, since a sweep looks a candidate up thousands of times."""
        return type(self.projection), tuple(self.settings.items())

    def _key(self) -> object:
        if not self.built_in:
            return id(self)
        return self._recipe, self.min_duration

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Candidate) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        return f"Candidate({self.projection!r}, min_duration={self.min_duration:g})"


class CheckedProjection(BaseEstimator):
    """Fits a copy of a user's transformer, and says plainly when it fails or gives unusable vectors.

    Any ``random_state`` that was left as None becomes `seed`, so that a run can be repeated.
    """

    def __init__(self, transformer: Any, name: str, seed: int) -> None:
        self.transformer = transformer
        self.name = name
        self.seed = seed

    def fit(self, x: np.ndarray, labels: np.ndarray) -> Self:
        self.fit_transform(x, labels)
        return self

    def fit_transform(self, x: np.ndarray, labels: np.ndarray) -> np.ndarray:
        codes = np.unique(labels, return_inverse=True)[1]  # some of scikit-learn's transformers refuse text
        with _blamed(self.name, f"in training on {len(x):,} vectors of {x.shape[1]} dimensions"):
            self.fitted_ = _seeded(clone(self.transformer, safe=False), self.seed)
            if hasattr(self.fitted_, "fit_transform"):
                output = self.fitted_.fit_transform(x, codes)
            else:
                self.fitted_.fit(x, codes)
                output = self.fitted_.transform(x)
        vectors = self._usable(output, len(x))
        self.width_ = vectors.shape[1]
        return vectors

    def transform(self, x: np.ndarray) -> np.ndarray:
        with _blamed(self.name, "in transforming new vectors"):
            output = self.fitted_.transform(x)
        vectors = self._usable(output, len(x))
        if vectors.shape[1] != self.width_:
            raise InputError(
                f"{self.name} gave {self.width_} columns in training, but {vectors.shape[1]} for new vectors."
            )
        return vectors

    def _usable(self, output: Any, n_items: int) -> np.ndarray:
        with _blamed(self.name, "to give an array of numbers"):
            vectors = np.asarray(output.toarray() if issparse(output) else output)
        if vectors.dtype.kind not in "biuf":
            raise InputError(f"{self.name} must give an array of real numbers, not of {vectors.dtype}.")
        if vectors.ndim != 2 or len(vectors) != n_items or not vectors.size:
            raise InputError(
                f"{self.name} must give a row for each of {n_items:,} items and one column or more, "
                f"but gave the shape {vectors.shape}."
            )
        if n_bad := np.count_nonzero(~np.isfinite(vectors).all(axis=1)):
            raise InputError(f"{self.name} gave NaN or infinity for {n_bad:,} of {n_items:,} items.")
        return vectors


def _unfitted(projection: Any, name: str) -> Any:
    if inspect.isclass(projection):
        with _blamed(name, "to be made without arguments (give an instance)"):
            projection = projection()
    elif callable(projection) and not hasattr(projection, "fit"):
        projection = FunctionTransformer(projection)
    if not (hasattr(projection, "fit") and hasattr(projection, "transform")):
        raise InputError(f"{name} is not a transformer: it needs the methods fit(X, y) and transform(X).")
    with _blamed(name, "to be copied"):
        return clone(projection, safe=False)


def _seeded(transformer: Any, seed: int) -> Any:
    settings = transformer.get_params() if hasattr(transformer, "get_params") else {}
    for name, value in settings.items():
        if name.rpartition("__")[2] == "random_state" and value is None:
            transformer.set_params(**{name: seed})
    return transformer


@contextmanager
def _blamed(name: str, doing: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise InputError(f"{name} failed {doing}. {type(error).__name__}: {error}") from error
