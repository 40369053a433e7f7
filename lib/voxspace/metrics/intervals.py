"""Confidence intervals and paired comparisons from a bootstrap over speakers."""

import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, stdtrit

#: With fewer, the 95% interval misses the truth too often in simulations: 12% of the time with four groups.
MIN_RELIABLE_GROUPS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A statistic with its 95% percentile interval.

    Plain percentiles give too narrow an interval for a few dozen speakers. So percentiles further out are
    taken, by as much as Student's t distribution is wider than the normal (Hesterberg, 2015).

    Arithmetic acts on each resample, so the difference of two estimates from one `Bootstrap` is a
    paired comparison.

    Attributes
    ----------
    values : (1 + n_resamples,) array
        The statistic on the sample itself, then on each resample; NaN where it is undefined.
    n_groups : int
        The speakers that were resampled.
    n_effective : float
        How many they are worth, if fewer: a mean over classes leans on the class with the fewest.
    """

    values: np.ndarray
    n_groups: int
    n_effective: float = np.inf

    __array_ufunc__ = None  # numpy scalars defer to the operators below

    @property
    def value(self) -> float:
        return float(self.values[0])

    @property
    def low(self) -> float:
        return self._end(0.025)

    @property
    def high(self) -> float:
        return self._end(0.975)

    @property
    def reliable(self) -> bool:
        """False with fewer than ten speakers, where bootstrap intervals are too narrow."""
        return self.n_groups >= MIN_RELIABLE_GROUPS

    def _end(self, q: float) -> float:
        n = max(self.n_groups, 2)
        expanded = ndtr(np.sqrt(n / (n - 1)) * stdtrit(n - 1, q))
        finite = self.values[1:][np.isfinite(self.values[1:])]
        return float(np.quantile(finite, expanded)) if len(finite) else float("nan")

    def _apply(self, op: Callable[..., np.ndarray], other: Estimate | float) -> Estimate:
        with np.errstate(divide="ignore", invalid="ignore"):
            values = op(self.values, other.values if isinstance(other, Estimate) else other)
        n_effective = min(self.n_effective, getattr(other, "n_effective", np.inf))
        return Estimate(values, self.n_groups, n_effective)

    def __add__(self, other: Estimate | float) -> Estimate:
        return self._apply(operator.add, other)

    def __sub__(self, other: Estimate | float) -> Estimate:
        return self._apply(operator.sub, other)

    def __mul__(self, other: Estimate | float) -> Estimate:
        return self._apply(operator.mul, other)

    def __truediv__(self, other: Estimate | float) -> Estimate:
        return self._apply(operator.truediv, other)

    def __neg__(self) -> Estimate:
        return self * -1

    def __rsub__(self, other: float) -> Estimate:
        return -self + other

    def __abs__(self) -> Estimate:
        return Estimate(np.abs(self.values), self.n_groups, self.n_effective)

    __radd__ = __add__
    __rmul__ = __mul__

    def __repr__(self) -> str:
        return f"{self.value:.4g} [{self.low:.4g}, {self.high:.4g}]"


class Bootstrap:
    """Resamples of whole groups (speakers, videos or recordings), drawn with replacement.

    It is for items that each belong to one group. A verification trial has two speakers, and grouping trials by
    one of them gives too narrow an interval: for an EER, minDCF or Cllr, use `TrialBootstrap`.

    Attributes
    ----------
    names : (n_groups,) array
        The groups, sorted.
    index : (n_items,) array
        Each item's position in `names`.
    weights : (1 + n_resamples, n_groups) array
        How often each group was drawn. Row 0 is all ones: the sample itself.

    Examples
    --------
    >>> Bootstrap(["a", "a", "b", "c"]).mean([1, 1, 0, 0]).value
    0.5
    """

    def __init__(self, groups: ArrayLike, n_resamples: int = 1000, seed: int = 0) -> None:
        self.names, self.index = np.unique(np.asarray(groups), return_inverse=True)
        n = len(self.names)
        rng = np.random.default_rng(seed)
        self.weights = np.ones((1 + n_resamples, n), dtype=np.float32)
        for row in self.weights[1:]:
            row[:] = np.bincount(rng.integers(n, size=n), minlength=n)

    def estimate(self, values: ArrayLike) -> Estimate:
        """Wrap a statistic that was computed under each row of `weights`."""
        return Estimate(np.asarray(values, dtype=float), len(self.names))

    def sums(self, values: ArrayLike) -> np.ndarray:
        """Sum per-item `values`, of shape (n_items, ...), under each row of `weights`."""
        values = np.asarray(values)
        by_group = np.zeros((len(self.names), *values.shape[1:]))
        np.add.at(by_group, self.index, values)
        # A few rows at a time, since the product copies its float32 weights to float64.
        return np.concatenate([rows @ by_group for rows in np.array_split(self.weights, 8)])

    def mean(self, values: ArrayLike) -> Estimate:
        """The mean of per-item `values`."""
        return self.estimate(self.sums(values) / self.sums(np.ones(len(self.index))))
