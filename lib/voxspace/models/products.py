"""Products of thin float32 matrices, on which BLAS spends much of its time repacking its operands."""

from typing import Any

import numpy as np

from voxspace.simd import LANES, entry, full, load, store
from voxspace.storage.jit import njit

PAD = 16  # columns: a line of the processor's cache, and whole registers on any processor
_DEPTH = 128  # terms summed at a time, so that their operands stay in the cache
_HAS_AVX512 = LANES == 16


def empty(n_rows: int, n_columns: int) -> np.ndarray:
    """A float32 matrix with its columns rounded up to a multiple of `PAD`, and each row on a cache line."""
    width = n_columns + -n_columns % PAD
    memory = np.empty(n_rows * width + PAD, np.float32)
    first = -memory.ctypes.data // 4 % PAD
    return memory[first : first + n_rows * width].reshape(n_rows, width)


def padded(matrix: np.ndarray) -> np.ndarray:
    """A copy in the layout of `empty`, filled out with zeros."""
    copy = empty(*matrix.shape)
    copy[:, : matrix.shape[1]] = matrix
    copy[:, matrix.shape[1] :] = 0
    return copy


def weighted_sums(a: np.ndarray, b: np.ndarray, n_columns: int | None = None) -> np.ndarray:
    """``a[:, :n_columns].T @ b``, for a `b` that is `padded`."""
    wanted = a[:, :n_columns]
    if not _HAS_AVX512:  # BLAS is then 1.5 times as fast as `multiply` on a transposed matrix
        return wanted.T @ b
    out = empty(wanted.shape[1], b.shape[1])
    multiply(a.T, b, out)
    return out


@njit(forceinline=True)
def row_times(a: np.ndarray, i: int, b: np.ndarray, j: int, first: int, end: int) -> Any:
    """The lanes of ``a[i, first:end] @ b[first:end]`` from `j` on, in four sums that run side by side."""
    s0 = s1 = s2 = s3 = full(0)
    k = first
    while k + 4 <= end:
        s0 += entry(a, i, k) * load(b, k, j)
        s1 += entry(a, i, k + 1) * load(b, k + 1, j)
        s2 += entry(a, i, k + 2) * load(b, k + 2, j)
        s3 += entry(a, i, k + 3) * load(b, k + 3, j)
        k += 4
    while k < end:
        s0 += entry(a, i, k) * load(b, k, j)
        k += 1
    return (s0 + s1) + (s2 + s3)


@njit(nogil=True, cache=True)
def multiply(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """``out = a[: len(out)] @ b``, eight rows by one register at a time. Spare rows repeat the last."""
    if len(a) < len(out) or a.shape[1] != len(b) or b.shape[1] != out.shape[1] or b.shape[1] % PAD:
        raise ValueError("The matrices' shapes do not agree.")
    last = len(out) - 1
    for first in range(0, max(len(b), 1), _DEPTH):
        for i0 in range(0, len(out), 8):
            i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
            i4, i5, i6, i7 = min(i0 + 4, last), min(i0 + 5, last), min(i0 + 6, last), min(i0 + 7, last)
            for j in range(0, b.shape[1], LANES):
                s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = full(0)
                for k in range(first, min(first + _DEPTH, len(b))):
                    row = load(b, k, j)
                    s0 += entry(a, i0, k) * row
                    s1 += entry(a, i1, k) * row
                    s2 += entry(a, i2, k) * row
                    s3 += entry(a, i3, k) * row
                    s4 += entry(a, i4, k) * row
                    s5 += entry(a, i5, k) * row
                    s6 += entry(a, i6, k) * row
                    s7 += entry(a, i7, k) * row
                if first:
                    s0 += load(out, i0, j)
                    s1 += load(out, i1, j)
                    s2 += load(out, i2, j)
                    s3 += load(out, i3, j)
                    s4 += load(out, i4, j)
                    s5 += load(out, i5, j)
                    s6 += load(out, i6, j)
                    s7 += load(out, i7, j)
                store(out, i0, j, s0)
                store(out, i1, j, s1)
                store(out, i2, j, s2)
                store(out, i3, j, s3)
                store(out, i4, j, s4)
                store(out, i5, j, s5)
                store(out, i6, j, s6)
                store(out, i7, j, s7)
