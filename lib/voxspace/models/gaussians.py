"""Diagonal Gaussians: what the HMM's emissions and the UBM share. Means here are centred."""

from collections.abc import Callable

import numpy as np
from scipy.cluster.vq import vq
from scipy.sparse import csc_array
from sklearn.cluster import kmeans_plusplus

from voxspace.errors import InputError
from voxspace.models import products
from voxspace.models.frames import Frames
from voxspace.simd import LANES, exp, full, largest, load, maximum, store
from voxspace.storage.jit import njit

MIN_PROBABILITY = 1e-8  # of a transition or a mixture weight
#: Densities count as at least this far, in nats, below the frame's best. That keeps float32 clear of
#: denormals, and is too little to matter beside `MIN_PROBABILITY`.
MIN_LOG_RATIO = -50.0


def coefficients(weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """A column for each Gaussian, whose product with ``[x, x^2, 1]`` is its weighted log density."""
    constant = np.log(weights) - (np.log(2 * np.pi * variances) + means**2 / variances).sum(axis=1) / 2
    columns = products.padded(np.column_stack([means / variances, -0.5 / variances, constant]).T)
    columns[-1, len(weights) :] = -np.inf
    return columns


def densities(gaussians: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Densities relative to each frame's largest, and that one's logarithm.

    The densities have a row a frame, and then a row of ones, so that lanes can be loaded from any column.
    """
    relative = products.empty(len(rows) + 1, gaussians.shape[1])
    relative[-1] = 1
    peaks = np.empty(len(rows), np.float32)
    products.multiply(rows, gaussians, relative[:-1])
    _exponentiate(relative, peaks)
    return relative, peaks


@njit(nogil=True, cache=True)
def _exponentiate(logs: np.ndarray, peaks: np.ndarray) -> None:
    for t in range(len(peaks)):
        best = full(-np.inf)
        for j in range(0, logs.shape[1], LANES):
            best = maximum(load(logs, t, j), best)
        peaks[t] = largest(best)
    for t in range(len(peaks)):
        for j in range(0, logs.shape[1], LANES):
            ratio = load(logs, t, j) - full(peaks[t])
            store(logs, t, j, exp(maximum(ratio, full(MIN_LOG_RATIO))))


def reestimate(
    sums: np.ndarray, means: np.ndarray, variances: np.ndarray, floor: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """New means, and variances about them, from sums of ``[x, x^2, 1]``. An unused Gaussian stays."""
    used = sums[..., -1:] > 1e-6
    first, second = np.split(sums[..., :-1] / np.where(used, sums[..., -1:], 1), 2, axis=-1)
    return np.where(used, first, means), np.where(used, np.maximum(second - first**2, floor), variances)


def probabilities(counts: np.ndarray) -> np.ndarray:
    """Normalise along the last axis. None is zero, and no counts at all give equal shares."""
    counts = counts + 1e-30
    shares = np.maximum(counts / counts.sum(axis=-1, keepdims=True), MIN_PROBABILITY)
    return shares / shares.sum(axis=-1, keepdims=True)


def initial_gaussians(
    frames: Frames, n: int, floor: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Means from a few steps of k-means on a sample of frames, with their pooled variance."""
    if not 1 <= n <= frames.n:
        raise InputError(f"Cannot fit {n} states or Gaussians to {frames.n} frames.")
    scale = np.sqrt(frames.variance)
    sample = frames.sample(max(2000, 40 * n), rng) / scale
    centres, _ = kmeans_plusplus(sample, n, random_state=int(rng.integers(2**31)), n_local_trials=2)
    for _ in range(5):
        nearest, _ = vq(sample, centres, check_finite=False)
        members = csc_array((np.ones(len(sample)), nearest, np.arange(len(sample) + 1)), (n, len(sample)))
        sums = members @ sample
        counts = np.bincount(nearest, minlength=n)[:, None]
        centres = np.where(counts, sums / np.maximum(counts, 1), centres)
    pooled = np.mean((sample - centres[nearest]) ** 2, axis=0) * frames.variance
    return centres * scale, np.tile(np.maximum(pooled, floor), (n, 1))


def iterate(step: Callable[[], float], max_iter: int, tol: float) -> tuple[np.ndarray, bool]:
    """Repeat an EM step until the log-likelihood a frame gains less than `tol`; say whether it did."""
    history: list[float] = []
    for _ in range(max_iter):
        history.append(step())
        if tol > 0 and len(history) > 1 and history[-1] - history[-2] < tol:
            return np.array(history), True
    return np.array(history), False
