"""Features made from neighbouring frames. The first and last frames repeat beyond the ends."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct

from voxspace.errors import InputError


def deltas(x: np.ndarray, order: int = 2) -> np.ndarray:
    """Regression slopes over `order` frames each side: ``sum_k k (x[t+k] - x[t-k]) / (2 sum_k k^2)``.

    Examples
    --------
    >>> deltas(np.arange(5.0)[:, None], order=1).ravel().tolist()
    [0.5, 1.0, 1.0, 1.0, 0.5]
    """
    if order < 1:
        raise InputError(f"Deltas need an order of 1 or more, not {order}.")
    lags = range(1, order + 1)
    slopes = sum(k * (_shifted(x, k) - _shifted(x, -k)) for k in lags)
    return np.asarray(slopes / (2 * sum(k * k for k in lags)))


def shifted_deltas(x: np.ndarray, spread: int = 1, step: int = 3, n_blocks: int = 7) -> np.ndarray:
    """Shifted delta cepstra N-d-P-k: block i is ``x[t + iP + d] - x[t + iP - d]``.

    Returns
    -------
    (n_frames, n_blocks * n_features) array

    Examples
    --------
    >>> shifted_deltas(np.zeros((100, 7))).shape
    (100, 49)
    """
    x = np.asarray(x)
    centres = np.arange(len(x))[:, None] + step * np.arange(n_blocks)
    ahead, behind = (np.take(x, centres + k, axis=0, mode="clip") for k in (spread, -spread))
    return (ahead - behind).reshape(len(x), n_blocks * x.shape[1])


def subtract_mean(x: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
    """Take from every frame the mean of the frames in `mask`, or of all.

    Examples
    --------
    >>> subtract_mean(np.array([[1.0], [3.0], [8.0]]), np.array([True, True, False])).ravel().tolist()
    [-1.0, 1.0, 6.0]
    """
    x = np.asarray(x)
    chosen = x if mask is None else x[mask]
    return x - chosen.mean(axis=0) if len(chosen) else x.copy()


def shifted_delta_frames(cepstra: np.ndarray, speech: np.ndarray) -> np.ndarray:
    """Cepstra beside their 1-3-7 shifted deltas, on the speech frames, with mean 0 and variance 1."""
    return _standardised(np.hstack([cepstra, shifted_deltas(cepstra)])[speech])


def modulation_frames(
    cepstra: np.ndarray, speech: np.ndarray, order: int = 12, n_terms: int = 8
) -> np.ndarray:
    """A windowed cosine transform of each coefficient over `order` frames each side: a fixed TFPC filter.

    Every second speech frame is kept, with mean 0 and variance 1.
    """
    width = 2 * order + 1
    basis = (dct(np.eye(width))[:, :n_terms] * np.hamming(width)[:, None]).astype(np.float32)
    windows = sliding_window_view(np.pad(cepstra, ((order, order), (0, 0)), "edge"), width, axis=0)
    kept = windows[np.flatnonzero(speech)[::2]]
    return _standardised((kept.reshape(-1, width) @ basis).reshape(len(kept), -1))


def _standardised(frames: np.ndarray) -> np.ndarray:
    return (frames - frames.mean(axis=0)) / np.maximum(frames.std(axis=0), 1e-3)


def _shifted(x: np.ndarray, lag: int) -> np.ndarray:
    return np.take(x, np.arange(len(x)) + lag, axis=0, mode="clip")
