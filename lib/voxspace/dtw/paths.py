"""The alignment of two sequences, and registration to a template."""

import numpy as np

from voxspace.dtw.frames import stack
from voxspace.errors import InputError
from voxspace.storage.jit import njit

MAX_ALIGNMENT_CELLS = 10**8
_BOTH, _X_ONLY, _Y_ONLY = range(3)  # the sequences that a step of a path advances
_FAST = {"nnan", "nsz", "reassoc", "contract"}


def dtw_path(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the alignment whose cost is the DTW distance of two ``(n_frames, n_features)`` arrays.

    Returns
    -------
    (n_steps, 2) array
        Pairs of a frame of `x` and a frame of `y`, from the first frames to the last.

    Examples
    --------
    >>> dtw_path(np.array([[0.0], [1.0], [9.0]]), np.array([[0.0], [8.0], [8.0]])).tolist()
    [[0, 0], [1, 0], [2, 1], [2, 2]]
    """
    return _best_path(*_alignable(x, y))


def register(sequence: np.ndarray, template: np.ndarray, *, values: np.ndarray | None = None) -> np.ndarray:
    """Warp a sequence onto the time axis of a template.

    Parameters
    ----------
    sequence, template : (n_frames, n_features) arrays
    values : array with a row for each frame of ``sequence``, optional
        What to warp, if not the sequence itself.

    Returns
    -------
    array with a row for each frame of ``template``
        The mean of the frames that the best path pairs with it.

    Examples
    --------
    >>> register(np.array([[0.0], [1.0], [9.0]]), np.array([[0.0], [8.0], [8.0]])).ravel().tolist()
    [0.5, 9.0, 9.0]
    """
    x, y = _alignable(sequence, template)
    values = x if values is None else np.ascontiguousarray(values, x.dtype)
    if values.ndim != 2 or len(values) != len(x):
        raise InputError("`values` needs one row for each frame of the sequence.")
    return _average_along(_best_path(x, y), values)


def _alignable(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    frames, _ = stack([x, y])
    n, m = len(x), len(y)
    if n * m > MAX_ALIGNMENT_CELLS:
        raise InputError(f"Cannot align {n} frames with {m}: cut the recordings into phrases.")
    return frames[:n], frames[n:]


@njit(nogil=True, cache=True, fastmath=_FAST)
def _best_path(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    n, m = len(x), len(y)
    steps = np.empty((n, m), np.int8)
    total = np.full(m, np.inf)
    for i in range(n):
        corner, before = (0.0 if i == 0 else np.inf), np.inf
        for j in range(m):
            squared = x.dtype.type(0)
            for k in range(x.shape[1]):
                squared += (x[i, k] - y[j, k]) * (x[i, k] - y[j, k])
            cost = np.sqrt(squared)
            best = min(corner + cost, total[j], before)
            steps[i, j] = _BOTH if best == corner + cost else _X_ONLY if best == total[j] else _Y_ONLY
            corner, before = total[j], best + cost
            total[j] = before
    backwards = np.empty((n + m, 2), np.int64)
    length = 0
    i, j = n - 1, m - 1
    while i >= 0 and j >= 0:
        backwards[length, 0] = i
        backwards[length, 1] = j
        length += 1
        step = steps[i, j]
        if step != _Y_ONLY:
            i -= 1
        if step != _X_ONLY:
            j -= 1
    return backwards[:length][::-1]


@njit(nogil=True, cache=True, fastmath=_FAST)
def _average_along(path: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each frame of the path's second sequence, the mean of the values that are paired with it."""
    n_frames = path[-1, 1] + 1
    sums = np.zeros((n_frames, values.shape[1]), values.dtype)
    counts = np.zeros((n_frames, 1), values.dtype)
    for step in range(len(path) - 1, -1, -1):
        i, j = path[step, 0], path[step, 1]
        for k in range(values.shape[1]):
            sums[j, k] += values[i, k]
        counts[j, 0] += 1
    return sums / counts
