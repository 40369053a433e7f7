"""Simulated embeddings in the shape of the NIST 2015 i-vector set."""

import numpy as np
from scipy.stats import norm


def simulate_ivectors(
    n_classes: int = 50,
    n_items: int = 300,
    n_features: int = 400,
    *,
    n_modes: int = 3,
    mode_spread: float = 1.0,
    separation: float = 3.35,
    seed: int = 0,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Draw `n_items` vectors of each class, with labels and durations in seconds.

    A class is `n_modes` Gaussian clusters. Its centre lies `separation` from the origin, in units of the
    noise, and its clusters `mode_spread` times that from the centre, all in a quarter of the dimensions.
    Shorter items are noisier, a tenth of the dimensions carry strong nuisance variation, and 37% of the
    durations are 30 s or more, as in the LFDA paper. The default separation gives about its error rate.

    Examples
    --------
    >>> [array.shape for array in simulate_ivectors(3, 10, 8)]
    [(30, 8), (30,), (30,)]
    """
    rng, rank, n = np.random.default_rng(seed), max(2, n_features // 4), n_classes * n_items
    centres = rng.normal(size=(n_classes, 1, rank)) + mode_spread * rng.normal(
        size=(n_classes, n_modes, rank)
    )
    rotation = np.linalg.qr(rng.normal(size=(n_features, n_features)))[0]
    labels = np.repeat(np.arange(n_classes), n_items)
    durations = 30 * np.exp(rng.normal(norm.ppf(0.37), 1, n))
    vectors = rng.normal(size=(n, n_features)) * np.sqrt(0.7 + 4 / (durations[:, None] + 1))
    vectors[:, n_features - n_features // 10 :] *= 2.5
    vectors[:, :rank] += centres[labels, rng.integers(n_modes, size=n)] * separation / np.sqrt(rank)
    return vectors @ rotation, np.char.mod("L%02d", labels), durations.round(2)


def two_clusters_and_one(seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Points in a plane, and labels: class A lies left and right of class B, which sits a little higher."""
    centres = np.repeat([[-4, 0], [4, 0], [0, 0.8], [0, 0.8]], 60, axis=0)
    return centres + np.random.default_rng(seed).normal(size=centres.shape) * [0.6, 1.5], np.repeat(
        ["A", "B"], 120
    )
