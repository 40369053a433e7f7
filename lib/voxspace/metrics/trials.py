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
        self.bootstrap, self.target = bootstrap, enrolled == tested if target is None else target
        first, second = np.searchsorted(bootstrap.names, enrolled), np.searchsorted(bootstrap.names, tested)
        n = len(bootstrap.names)
        pairs, self._pair = np.unique(
            np.minimum(first, second) * n + np.maximum(first, second), return_inverse=True
        )
        low, high = np.divmod(pairs, n)
        self._weights = bootstrap.weights[:, low] * np.where(low == high, 1, bootstrap.weights[:, high])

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
        total, count = (self._weights @ np.bincount(self._pair, x * where) for x in (values, 1.0))
        return self.bootstrap.estimate(total) / self.bootstrap.estimate(count)

    def _estimate(self, exact: float, values: np.ndarray) -> Estimate:
        return self.bootstrap.estimate(np.append(exact, values[1:]))

    def _curves(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """False-accept and miss rates under each resample; NaN where it holds no such trials."""
        levels = np.quantile(scores[self.target], np.linspace(0, 1, _THRESHOLDS) ** 2, method="lower")
        thresholds = np.unique([levels, np.nextafter(levels, np.inf)])
        n_pairs, n_bins = self._weights.shape[1], len(thresholds) + 2
        cells = self._pair * n_bins + 1 + np.searchsorted(thresholds, scores, side="right")
        rejected = []
        for kind in (~self.target, self.target):
            counts = np.bincount(cells[kind], minlength=n_pairs * n_bins).reshape(n_pairs, n_bins)
            below = self._weights @ counts.cumsum(axis=1, dtype=np.float32)
            with np.errstate(invalid="ignore"):
                rejected.append(below / below[:, -1:])
        return 1 - rejected[0], rejected[1]
