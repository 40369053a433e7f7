"""Compiled sums over chosen rows of a matrix, for products whose other factor is mostly zeros."""

import numpy as np

from voxspace.storage.jit import njit

FAST = {"nnan", "nsz", "reassoc", "contract", "arcp"}


def aligned_zeros(n: int, d: int, dtype: type = np.float64) -> np.ndarray:
    """An (n, d) array that starts on a line of the processor's cache, where rows are read fastest."""
    spare: np.ndarray = np.zeros(n * d + 16, dtype)
    first = -spare.ctypes.data % 64 // spare.itemsize
    return spare[first : first + n * d].reshape(n, d)


@njit(nogil=True, cache=True, fastmath=FAST)
def lesser(a: float, b: float) -> float:
    """``min(a, b)``, for writing back over `a`: `min` compiles to a masked store, five times slower on AMD."""
    return -max(-a, -b)


@njit(nogil=True, cache=True, fastmath=FAST)
def add_rows(x: np.ndarray, rows: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """``out += weights @ x[rows]``. Taking four rows at a time spares most of the writes."""
    whole = len(rows) - len(rows) % 4
    for i in range(0, whole, 4):
        a, b, c, d = rows[i], rows[i + 1], rows[i + 2], rows[i + 3]
        wa, wb, wc, wd = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        for j in range(len(out)):
            out[j] += wa * x[a, j] + wb * x[b, j] + wc * x[c, j] + wd * x[d, j]
    for i in range(whole, len(rows)):
        a, wa = rows[i], weights[i]
        for j in range(len(out)):
            out[j] += wa * x[a, j]


@njit(nogil=True, cache=True, fastmath=FAST)
def dot_rows(x: np.ndarray, rows: np.ndarray, vector: np.ndarray, out: np.ndarray) -> None:
    """``out[rows] = x[rows] @ vector``, four rows at a time."""
    last = len(rows) - 1
    for i in range(0, len(rows), 4):
        a, b, c, d = rows[i], rows[min(i + 1, last)], rows[min(i + 2, last)], rows[min(i + 3, last)]
        sa = sb = sc = sd = x.dtype.type(0)
        for j in range(len(vector)):
            sa += x[a, j] * vector[j]
            sb += x[b, j] * vector[j]
            sc += x[c, j] * vector[j]
            sd += x[d, j] * vector[j]
        out[a], out[b], out[c], out[d] = sa, sb, sc, sd
