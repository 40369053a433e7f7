"""Features made from neighbouring frames. The first and last frames repeat beyond the ends."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct

from voxspace.errors import InputError
from voxspace.storage.jit import njit


def deltas(x: np.ndarray, order: int = 2, *, step: int = 1) -> np.ndarray:
    """Regression slopes over `order` frames each side: ``sum_k k (x[t+k] - x[t-k]) / (2 sum_k k^2)``.

    They are given for every `step`-th frame.

    Examples
    --------
    >>> deltas(np.arange(5.0)[:, None], order=1).ravel().tolist()
    [0.5, 1.0, 1.0, 1.0, 0.5]
    """
    if order < 1:
        raise InputError(f"Deltas need an order of 1 or more, not {order}.")
    if step < 1:
        raise InputError(f"Deltas need a step of 1 or more, not {step}.")
    x = np.asarray(x)
    frames = np.ascontiguousarray(x, np.float32 if x.dtype == np.float32 else np.float64)
    slopes = np.zeros(frames[::step].shape, frames.dtype)
    if slopes.size:
        _add_differences(frames.reshape(len(frames), -1), order, step, slopes.reshape(len(slopes), -1))
    slopes /= 2 * sum(k * k for k in range(1, order + 1))
    return slopes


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
    ahead = np.take(x, centres + spread, axis=0, mode="clip")
    behind = np.take(x, centres - spread, axis=0, mode="clip")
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


@dataclass(frozen=True)
class ShiftedDeltas:
    """Cepstra beside their `shifted_deltas`, on the speech frames, with mean 0 and variance 1."""

    spread: int = 1
    step: int = 3
    n_blocks: int = 7

    def __call__(self, cepstra: np.ndarray, speech: np.ndarray) -> np.ndarray:
        slopes = shifted_deltas(cepstra, self.spread, self.step, self.n_blocks)
        return _standardised(np.hstack([cepstra, slopes])[speech])


@dataclass(frozen=True)
class Modulations:
    """A windowed cosine transform of each coefficient over `order` frames each side: a fixed TFPC filter.

    One speech frame in every `step` is kept, with mean 0 and variance 1.
    """

    order: int = 12
    n_terms: int = 8
    step: int = 2

    def __call__(self, cepstra: np.ndarray, speech: np.ndarray) -> np.ndarray:
        width = 2 * self.order + 1
        cosines = dct(np.eye(width))[:, : self.n_terms]
        basis = (cosines * np.hamming(width)[:, None]).astype(np.float32)
        padded = np.pad(cepstra, ((self.order, self.order), (0, 0)), "edge")
        windows = sliding_window_view(padded, width, axis=0)
        kept = windows[np.flatnonzero(speech)[:: self.step]]
        terms = kept.reshape(-1, width) @ basis
        return _standardised(terms.reshape(len(kept), -1))


def _standardised(frames: np.ndarray) -> np.ndarray:
    return (frames - frames.mean(axis=0)) / np.maximum(frames.std(axis=0), 1e-3)


@njit(nogil=True, cache=True)
def _add_differences(x: np.ndarray, order: int, step: int, sums: np.ndarray) -> None:
    for row in range(len(sums)):
        for k in range(1, order + 1):
            ahead = min(row * step + k, len(x) - 1)
            behind = max(row * step - k, 0)
            for column in range(x.shape[1]):
                sums[row, column] += x.dtype.type(k) * (x[ahead, column] - x[behind, column])
