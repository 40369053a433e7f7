"""The universal background model: a large mixture of diagonal Gaussians."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from voxspace.models import gaussians, products
from voxspace.models.frames import BLOCK_FRAMES, Block, Frames, expand
from voxspace.sequences import checked
from voxspace.simd import LANES, full, load, store, total
from voxspace.storage.jit import njit


class UBM(BaseEstimator):
    """A diagonal Gaussian mixture trained by EM on sequences, which may be lazy and larger than memory.

    Parameters
    ----------
    tol : float
        Stop when the log-likelihood a frame gains less; 0 runs all `max_iter` iterations.
    variance_floor : float
        As a share of each feature's overall variance.

    Attributes
    ----------
    weights_ : (n_components,) array
    means_, variances_ : (n_components, n_features) arrays
    history_ : (n_iter_,) array
        The log-likelihood a frame before each update.

    Examples
    --------
    >>> UBM(1).fit([np.array([[4.0], [6.0]])]).variances_.tolist()
    [[1.0]]
    """

    def __init__(
        self,
        n_components: int = 128,
        max_iter: int = 15,
        tol: float = 1e-3,
        variance_floor: float = 1e-3,
        random_state: int | None = 0,
    ) -> None:
        self.n_components = n_components
        self.max_iter = max_iter
        self.tol = tol
        self.variance_floor = variance_floor
        self.random_state = random_state

    def fit(self, sequences: Sequence[np.ndarray], y: object = None) -> Self:
        """Train on a list of (n_frames, n_features) arrays."""
        frames, rng = Frames(sequences), np.random.default_rng(self.random_state)
        floor = self.variance_floor * frames.variance
        means, self.variances_ = gaussians.initial_gaussians(frames, self.n_components, floor, rng)
        self.centre_, self.means_ = frames.mean, means + frames.mean
        self.weights_ = gaussians.probabilities(np.ones(self.n_components))

        def step() -> float:
            log_likelihood, sums = frames.total(partial(_expect_block, self._coefficients()))
            sums = sums[: self.n_components]
            centred = self.means_ - self.centre_
            means, self.variances_ = gaussians.reestimate(sums, centred, self.variances_, floor)
            self.means_, self.weights_ = means + self.centre_, gaussians.probabilities(sums[:, -1])
            return float(log_likelihood) / frames.n

        self.history_, self.converged_ = gaussians.iterate(step, self.max_iter, self.tol)
        self.n_iter_ = len(self.history_)
        return self

    def statistics(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One sequence's (n_components,) soft counts and (n_components, n_features) sums of frames."""
        return next(self.each_statistics([x]))

    def each_statistics(self, sequences: Sequence[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The `statistics` of each sequence in turn."""
        coefficients = self._coefficients()
        d = len(self.centre_)
        for x in sequences:
            _, sums = _expect(coefficients, expand([checked(x, d)], self.centre_))
            sums = sums[: len(self.weights_)]
            yield sums[:, -1], sums[:, :d] + sums[:, -1:] * self.centre_

    def _coefficients(self) -> np.ndarray:
        return gaussians.coefficients(self.weights_, self.means_ - self.centre_, self.variances_)


def _expect_block(coefficients: np.ndarray, block: Block) -> tuple[np.ndarray, np.ndarray]:
    return _expect(coefficients, block.rows)


def _expect(coefficients: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log-likelihood, and each Gaussian's weighted sum of the rows."""
    log_likelihood, sums = np.zeros(()), np.zeros(coefficients.shape)
    for part in np.array_split(rows, 1 + 3 * len(rows) // BLOCK_FRAMES):
        posteriors, peaks = gaussians.densities(coefficients, part)
        totals = np.empty_like(peaks)
        _normalise(posteriors, totals)
        sums += products.weighted_sums(part, posteriors[:-1])
        log_likelihood += (peaks + np.log(totals)).sum(dtype=float)
    return log_likelihood, sums.T


@njit(nogil=True, cache=True, error_model="numpy")
def _normalise(densities: np.ndarray, totals: np.ndarray) -> None:
    """Divide each row by its sum, and note that in `totals`."""
    for t in range(len(totals)):
        sums = full(0)
        for j in range(0, densities.shape[1], LANES):
            sums += load(densities, t, j)
        totals[t] = total(sums)
        scale = full(np.float32(1) / totals[t])
        for j in range(0, densities.shape[1], LANES):
            store(densities, t, j, load(densities, t, j) * scale)
