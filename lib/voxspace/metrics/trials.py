"""Detection errors with intervals, where every trial involves two speakers."""

import numpy as np

from voxspace.metrics.detection import crossing, eer, lowest_cost, min_dcf, surprise
from voxspace.metrics.intervals import Bootstrap, Estimate

_THRESHOLDS = 400  # resamples are evaluated at this many quantiles of the target scores


class TrialBootstrap:
    """A trial counts as often as its speaker is drawn, or as the product of its two speakers' draws.

    Parameters
    ----------
    enrolled, tested : (n_trials,) speakers
    target : (n_trials,) bool array, by default whether the speakers are the same
    """

    def __init__(
        self, bootstrap: Bootstrap, enrolled: np.ndarray, tested: np.ndarray, target: np.ndarray | None = None
    ) -> None:
        self.bootstrap = bootstrap
        self.target = enrolled == tested if target is None else target
        # All trials between the same two speakers have one weight, so they are counted pair by pair.
        first = np.searchsorted(bootstrap.names, enrolled)
        second = np.searchsorted(bootstrap.names, tested)
        n_speakers = len(bootstrap.names)
        codes = np.minimum(first, second) * n_speakers + np.maximum(first, second)
        pairs, self._pair = np.unique(codes, return_inverse=True)
        one, other = np.divmod(pairs, n_speakers)
        other_draws = np.where(one == other, 1, bootstrap.weights[:, other])
        self._weights = bootstrap.weights[:, one] * other_draws

    def split(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The target and the non-target scores."""
        return scores[self.target], scores[~self.target]

    def eer(self, scores: np.ndarray) -> Estimate:
        """The equal error rate, as a fraction."""
        with np.errstate(invalid="ignore", divide="ignore"):
            return self._estimate(eer(*self.split(scores)), crossing(*self._curves(scores)))

    def min_dcf(self, scores: np.ndarray, p_target: float = 0.01) -> Estimate:
        """The lowest detection cost."""
        exact = min_dcf(*self.split(scores), p_target=p_target)
        return self._estimate(exact, lowest_cost(*self._curves(scores), p_target))

    def cllr(self, llrs: np.ndarray) -> Estimate:
        """The cost in bits of log-likelihood ratios."""
        return (self.mean(surprise(llrs), self.target) + self.mean(surprise(-llrs), ~self.target)) / 2

    def mean(self, values: np.ndarray, where: np.ndarray) -> Estimate:
        """The mean of per-trial `values` over some of the trials."""
        n_pairs = self._weights.shape[1]
        pair = self._pair[where]
        total = self._weights @ np.bincount(pair, values[where], minlength=n_pairs)
        count = self._weights @ np.bincount(pair, minlength=n_pairs)
        return self.bootstrap.estimate(total) / self.bootstrap.estimate(count)

    def _estimate(self, exact: float, values: np.ndarray) -> Estimate:
        return self.bootstrap.estimate(np.append(exact, values[1:]))

    def _curves(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """False-accept and miss rates under each resample; NaN where it holds no such trials."""
        quantiles = np.linspace(0, 1, _THRESHOLDS) ** 2  # closest together where misses are few
        levels = np.quantile(scores[self.target], quantiles, method="lower")
        thresholds = np.unique([levels, np.nextafter(levels, np.inf)])
        false_accepts = 1 - self._rejected(scores, thresholds, ~self.target)
        misses = self._rejected(scores, thresholds, self.target)
        return false_accepts, misses

    def _rejected(self, scores: np.ndarray, thresholds: np.ndarray, where: np.ndarray) -> np.ndarray:
        """The share of some trials that is rejected: none at first, then at each threshold, then all."""
        n_pairs = self._weights.shape[1]
        n_steps = len(thresholds) + 2
        first_rejected = 1 + np.searchsorted(thresholds, scores[where], side="right")
        cells = self._pair[where] * n_steps + first_rejected
        counts = np.bincount(cells, minlength=n_pairs * n_steps).reshape(n_pairs, n_steps)
        rejected = self._weights @ counts.cumsum(axis=1, dtype=np.float32)
        with np.errstate(invalid="ignore"):
            return rejected / rejected[:, -1:]
