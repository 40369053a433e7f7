"""The scaled forward and backward recursions of a hidden Markov model, over consecutive sequences.

``b`` holds emission densities, a row a state and a column a frame. Transition matrices are padded with
zeros to a multiple of `PAD` states, so that the products can take that many rows at a time.
"""

import numpy as np

from voxspace.storage.jit import njit

PAD = 8
_FAST = {"nnan", "ninf", "nsz", "reassoc", "contract", "arcp"}


@njit(inline="always", fastmath=_FAST)
def _product(v: np.ndarray, t: int, a: np.ndarray, out: np.ndarray) -> None:
    """``out = v[t] @ a``."""
    for i in range(0, len(a), PAD):
        v0, v1, v2, v3 = v[t, i], v[t, i + 1], v[t, i + 2], v[t, i + 3]
        v4, v5, v6, v7 = v[t, i + 4], v[t, i + 5], v[t, i + 6], v[t, i + 7]
        for j in range(len(out)):
            low = v0 * a[i, j] + v1 * a[i + 1, j] + v2 * a[i + 2, j] + v3 * a[i + 3, j]
            high = v4 * a[i + 4, j] + v5 * a[i + 5, j] + v6 * a[i + 6, j] + v7 * a[i + 7, j]
            out[j] = low + high + (out[j] if i else np.float32(0))


@njit(nogil=True, cache=True, fastmath=_FAST, error_model="numpy")
def forward(b: np.ndarray, lengths: np.ndarray, start: np.ndarray, a: np.ndarray) -> tuple:
    """Return alpha, a row a frame summing to 1, and the (n_frames,) scales c that made it so."""
    alpha, c = np.zeros((b.shape[1], len(a)), np.float32), np.empty(b.shape[1], np.float32)
    predicted, end = np.empty(len(a), np.float32), 0
    for length in lengths:
        end += length
        for j in range(len(a)):
            predicted[j] = start[j]
        for t in range(end - length, end):
            total = np.float32(0)
            for j in range(len(b)):
                predicted[j] *= b[j, t]
                total += predicted[j]
            c[t] = total
            for j in range(len(a)):
                alpha[t, j] = predicted[j] / total
            _product(alpha, t, a, predicted)
    return alpha, c


@njit(nogil=True, cache=True, fastmath=_FAST, error_model="numpy")
def backward(b: np.ndarray, lengths: np.ndarray, a: np.ndarray, alpha: np.ndarray, c: np.ndarray) -> tuple:
    """Return the expected counts of first states and of transitions; turn `b` into gamma / b."""
    arriving = np.zeros_like(alpha)  # b * beta / c: with alpha of the frame before and a, it gives xi
    beta, reverse, first = np.empty(len(a), np.float32), a.T.copy(), np.zeros(len(a))
    end = 0
    for length in lengths:
        end += length
        beta[:] = 1
        for t in range(end - 1, end - length - 1, -1):
            for j in range(len(b)):
                arriving[t, j] = b[j, t] * beta[j] / c[t]
                b[j, t] = alpha[t, j] * beta[j] / b[j, t]
            if t > end - length:
                _product(arriving, t, reverse, beta)
        for j in range(len(b)):
            first[j] += alpha[end - length, j] * beta[j]
            arriving[end - length, j] = 0
    return first, a * np.dot(alpha[:-1].T, arriving[1:])
