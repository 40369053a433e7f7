"""The scaled forward and backward recursions of a hidden Markov model, over consecutive sequences.

All matrices are padded as in `products`. ``densities`` has a row a frame and one to spare. Its columns are
every state's first Gaussian, then every state's second, and so on. Lanes past the last state thus hold
other Gaussians' densities, which the zeros that pad ``start`` and the transitions ``a`` cancel.
"""

import numpy as np

from voxspace.models.products import row_times
from voxspace.simd import LANES, full, load, store, total
from voxspace.storage.jit import njit


@njit(nogil=True, cache=True, error_model="numpy")
def forward(
    densities: np.ndarray,
    n_mixtures: int,
    lengths: np.ndarray,
    start: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    alpha: np.ndarray,
    c: np.ndarray,
) -> None:
    """Fill in the states' densities `b`, `alpha`, and its rows' sums `c`: each frame's likelihood."""
    end = 0
    for length in lengths:
        first = end
        end += length
        scale = full(1)
        for t in range(first, end):
            sums = full(0)
            for j in range(0, a.shape[1], LANES):
                emitted = full(0)
                for mixture in range(n_mixtures):
                    emitted += load(densities, t, mixture * len(a) + j)
                predicted = load(start, 0, j) if t == first else row_times(alpha, t - 1, a, j, 0, len(a))
                joint = predicted * (emitted * scale)
                store(b, t, j, emitted)
                store(alpha, t, j, joint)
                sums += joint
            c[t] = total(sums)
            scale = full(np.float32(1) / c[t])


@njit(nogil=True, cache=True, error_model="numpy")
def backward(
    lengths: np.ndarray,
    reverse: np.ndarray,
    b: np.ndarray,
    alpha: np.ndarray,
    c: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Fill in `shares` with ``gamma / b``, given the transposed transitions.

    `alpha` and `b` are changed so that ``a * outer(alpha[t], b[t + 1])`` is ``xi[t]``, or 0 between sequences.
    """
    end = 0
    for length in lengths:
        end += length
        for t in range(end - 1, end - length - 1, -1):
            scale = full(np.float32(1) / c[t])
            for j in range(0, reverse.shape[1], LANES):
                filtered = load(alpha, t, j) * scale
                emitted = load(b, t, j)
                if t == end - 1:
                    beta = full(1)
                    store(alpha, t, j, full(0))
                else:
                    beta = row_times(b, t + 1, reverse, j, 0, len(reverse))
                    store(alpha, t, j, filtered)
                store(b, t, j, beta * (emitted * scale))
                store(shares, t, j, beta * (filtered / emitted))


@njit(nogil=True, cache=True)
def weigh(
    densities: np.ndarray, n_states: int, n_mixtures: int, shares: np.ndarray, spare: np.ndarray
) -> None:
    """Turn densities into posteriors. `spare` is a row of 0 for each state and 1 for the padding."""
    for mixture in range(n_mixtures):
        for t in range(len(shares)):
            for j in range(0, shares.shape[1], LANES):
                column = mixture * n_states + j
                factor = load(shares, t, j) + load(spare, 0, j)
                store(densities, t, column, load(densities, t, column) * factor)
