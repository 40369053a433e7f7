"""Detection errors with intervals, where every trial involves two speakers."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from voxspace.errors import InputError
from voxspace.metrics.detection import crossing, det_curve, eer, lowest_cost, min_dcf, surprise
from voxspace.metrics.intervals import Bootstrap, Estimate
from voxspace.storage.jit import njit

_THRESHOLDS = 400  # resamples are evaluated at this many quantiles of the target scores


class TrialBootstrap:
    """Detection errors with 95% intervals, from resamples of the speakers on both sides of the trials.

    A trial counts as often as its speaker is drawn, or as the product of its two speakers' draws. Each method
    takes a score for every trial, higher for targets. Two systems' estimates subtract to a paired difference.

    Parameters
    ----------
    enrolled, tested : (n_trials,) speakers
    target : (n_trials,) bool array, by default whether the speakers are the same
    bootstrap : Bootstrap, optional
        Over all these speakers: to set the seed or the number of resamples, or to share them with other trials.

    Examples
    --------
    >>> trials = TrialBootstrap(["a", "a", "b", "b"], ["a", "b", "a", "b"])
    >>> trials.eer([3, 2, 0, 1]).value
    0.5
    """

    def __init__(
        self,
        enrolled: ArrayLike,
        tested: ArrayLike,
        target: ArrayLike | None = None,
        *,
        bootstrap: Bootstrap | None = None,
    ) -> None:
        enrolled, tested = np.asarray(enrolled), np.asarray(tested)
        if enrolled.ndim != 1 or enrolled.shape != tested.shape:
            raise InputError(f"Expected two speakers a trial, not {enrolled.shape} and {tested.shape}.")
        labels = np.asarray(enrolled == tested if target is None else target)
        if labels.shape != enrolled.shape or not np.isin(labels, (0, 1)).all():
            raise InputError("target holds True or False for each trial.")
        self.target = labels.astype(bool)
        self.bootstrap = bootstrap or Bootstrap(np.union1d(enrolled, tested))
        # All trials between the same two speakers have one weight, so they are counted pair by pair.
        first = self._positions(enrolled)
        second = self._positions(tested)
        n_speakers = len(self.bootstrap.names)
        codes = np.minimum(first, second) * n_speakers + np.maximum(first, second)
        pairs, self._pair = np.unique(codes, return_inverse=True)
        self._one, self._other = np.divmod(pairs, n_speakers)
        self._draws = np.ascontiguousarray(self.bootstrap.weights.T)

    def split(self, scores: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The target and the non-target scores."""
        scores = self._checked(scores)
        return scores[self.target], scores[~self.target]

    def eer(self, scores: ArrayLike) -> Estimate:
        """The equal error rate, as a fraction."""
        with np.errstate(invalid="ignore", divide="ignore"):
            return self._estimate(eer(*self.split(scores)), crossing(*self._curves(scores)))

    def min_dcf(
        self, scores: ArrayLike, p_target: float = 0.01, *, c_miss: float = 1, c_fa: float = 1
    ) -> Estimate:
        """The lowest normalised detection cost."""
        exact = min_dcf(*self.split(scores), p_target=p_target, c_miss=c_miss, c_fa=c_fa)
        return self._estimate(exact, lowest_cost(*self._curves(scores), p_target, c_miss, c_fa))

    def cllr(self, llrs: ArrayLike) -> Estimate:
        """The cost in bits of log-likelihood ratios."""
        llrs = self._checked(llrs)
        return (self.mean(surprise(llrs), self.target) + self.mean(surprise(-llrs), ~self.target)) / 2

    def misses(self, scores: ArrayLike, false_accepts: ArrayLike) -> list[Estimate]:
        """Points of the DET curve: the miss rate at each of some false-accept rates, all as fractions."""
        rates = np.atleast_1d(np.asarray(false_accepts, float))
        curves = [det_curve(*self.split(scores))[:2], *zip(*self._curves(scores), strict=True)]
        del curves[1]  # the sample itself has its exact curve
        values = np.array([np.interp(rates, accepts[::-1], misses[::-1]) for accepts, misses in curves])
        values[[np.isnan(accepts[0]) for accepts, _ in curves]] = np.nan
        return [self.bootstrap.estimate(column) for column in values.T]

    def mean(self, values: np.ndarray, where: np.ndarray) -> Estimate:
        """The mean of per-trial `values` over some of the trials."""
        pair = self._pair[where]
        totals = np.bincount(pair, values[where], minlength=len(self._one))
        counts = np.bincount(pair, minlength=len(self._one))
        total, count = self._resampled(csr_array(np.column_stack([totals, counts])))
        return self.bootstrap.estimate(total) / self.bootstrap.estimate(count)

    def _positions(self, speakers: np.ndarray) -> np.ndarray:
        names = self.bootstrap.names
        positions = np.searchsorted(names, speakers).clip(max=len(names) - 1)
        if (unknown := speakers[names[positions] != speakers]).size:
            raise InputError(f"The bootstrap does not hold the speaker {unknown[0]}.")
        return positions

    def _checked(self, scores: ArrayLike) -> np.ndarray:
        scores = np.asarray(scores)
        if scores.shape != self.target.shape:
            raise InputError(f"Expected a score for each of {len(self.target):,} trials, not {scores.shape}.")
        return scores if scores.dtype.kind == "f" else scores.astype(float)

    def _estimate(self, exact: float, values: np.ndarray) -> Estimate:
        return self.bootstrap.estimate(np.append(exact, values[1:]))

    def _curves(self, scores: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """False-accept and miss rates under each resample; NaN where it holds no such trials."""
        scores = self._checked(scores)
        quantiles = np.linspace(0, 1, _THRESHOLDS) ** 2  # closest together where misses are few
        levels = np.quantile(scores[self.target], quantiles, method="lower")
        thresholds = np.unique([levels, np.nextafter(levels, np.inf)])
        false_accepts = 1 - self._rejected(scores, thresholds, ~self.target)
        misses = self._rejected(scores, thresholds, self.target)
        return false_accepts, misses

    def _rejected(self, scores: np.ndarray, thresholds: np.ndarray, where: np.ndarray) -> np.ndarray:
        """The share of some trials that is rejected: none at first, then at each threshold, then all."""
        first_rejected = 1 + np.searchsorted(thresholds, scores[where], side="right")
        cells = self._pair[where], first_rejected
        shape = len(self._one), len(thresholds) + 2
        counts = csr_array((np.ones(len(first_rejected)), cells), shape=shape)
        rejected = self._resampled(counts).T.cumsum(axis=1)
        with np.errstate(invalid="ignore"):
            return rejected / rejected[:, -1:]

    def _resampled(self, by_pair: csr_array) -> np.ndarray:
        """The sum of each column of a table with a row for each pair of speakers, under each resample."""
        sums = np.zeros((by_pair.shape[1], self._draws.shape[1]))
        starts = by_pair.indptr.astype(np.int64)
        columns = by_pair.indices.astype(np.int64)
        _add_pairs(sums, self._draws, self._one, self._other, starts, columns, by_pair.data.astype(float))
        return sums


@njit(cache=True, nogil=True)
def _add_pairs(
    sums: np.ndarray,
    draws: np.ndarray,
    one: np.ndarray,
    other: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
) -> None:
    """A pair's weights are made as they are used: those of all pairs of 1,000 speakers would take 2 GB."""
    once = np.ones(draws.shape[1], draws.dtype)
    for pair in range(len(one)):
        first = draws[one[pair]]
        second = once if one[pair] == other[pair] else draws[other[pair]]
        for cell in range(starts[pair], starts[pair + 1]):
            row = sums[columns[cell]]
            value = values[cell]
            for resample in range(len(row)):
                row[resample] += value * (first[resample] * second[resample])
