"""Dynamic time warping: distances between many sequences, the alignment of two, and registration to a template.

The frame cost is Euclidean. Steps are symmetric, with the diagonal counted twice (Sakoe and
Chiba, 1978), so that every path has weight ``n + m`` and the total is divided by it.
"""

from collections.abc import Sequence

import numpy as np

from voxspace.errors import InputError
from voxspace.parallel import pmap
from voxspace.storage.jit import njit

LANES = 16  # references whose recursions advance together, one in each SIMD lane
BLOCK_CELLS = 2**16  # frame distances held at once, sized for the processor's cache
CANCELLATION = 1e-3  # a squared distance below this share of |x|^2 is recomputed from x - y
MAX_ALIGNMENT_CELLS = 10**8
_BOTH, _X_ONLY, _Y_ONLY = range(3)  # the sequences that a step of a path advances
_FAST = {"nnan", "nsz", "reassoc", "contract"}


def dtw_distances(
    queries: Sequence[np.ndarray], references: Sequence[np.ndarray] | None = None
) -> np.ndarray:
    """Return the DTW distance from every query to every reference.

    Parameters
    ----------
    queries, references : sequences of (n_frames, n_features) arrays
        Without ``references``, the queries are compared with each other, each pair once.
        The arithmetic is float32 if every array is, which is twice as fast as float64.

    Returns
    -------
    (n_queries, n_references) array

    Examples
    --------
    >>> slow, fast = np.array([[0.0], [0.0], [2.0]]), np.array([[0.0], [2.0]])
    >>> dtw_distances([slow], [fast, fast + 5]).tolist()
    [[0.0, 4.6]]
    """
    if references is None:
        return _distances(list(queries), None)
    if len(queries) > len(references):  # the larger set fills the lanes better
        return _distances(list(references), list(queries)).T
    return _distances(list(queries), list(references))


def _distances(queries: list[np.ndarray], references: list[np.ndarray] | None) -> np.ndarray:
    symmetric = references is None
    sequences = queries + (references or [])
    if not queries:
        return np.empty((0, len(sequences)))
    frames, lengths = _stack(sequences)
    starts = np.cumsum(lengths) - lengths
    first = 0 if symmetric else len(queries)
    columns = first + np.argsort(lengths[first:], kind="stable")
    rows = columns if symmetric else np.arange(first)
    left = _augment(frames, starts[rows], lengths[rows])
    result = np.zeros((len(rows), len(columns)))

    def fill(offset: int) -> None:
        lanes = columns[offset : offset + LANES]
        active = rows[: offset + LANES] if symmetric else rows
        right = _interleave(frames, starts[lanes], lengths[lanes])
        result[np.ix_(active, lanes - first)] = _sweep(left, lengths[active], right, lengths[lanes])

    pmap(fill, range(0, len(columns), LANES)[::-1], local=True)
    return np.maximum(result, result.T) if symmetric else result


def _stack(sequences: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return all frames in one floating-point array, and the number in each sequence."""
    shapes = [np.shape(x) for x in sequences]
    if any(len(shape) != 2 or 0 in shape or shape[1] != shapes[0][1] for shape in shapes):
        raise InputError("DTW needs (n_frames, n_features) arrays, not empty and of one width.")
    frames = np.concatenate(sequences)
    frames = np.ascontiguousarray(frames, np.float32 if frames.dtype == np.float32 else np.float64)
    if not np.isfinite(np.vdot(frames, frames)):
        raise InputError("DTW needs finite frames, and these hold NaN or overflow when squared.")
    return frames, np.array([shape[0] for shape in shapes])


@njit(nogil=True, cache=True, fastmath=_FAST)
def _augment(frames: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Rows ``[x, |x|^2, 1]``, whose product with `_interleave` gives squared distances."""
    d = frames.shape[1]
    left = np.ones((lengths.sum(), d + 2), frames.dtype)
    row = 0
    for start, length in zip(starts, lengths):  # noqa: B905 - numba's zip has no `strict`
        for x in frames[start : start + length]:
            norm = 0.0
            for k in range(d):
                left[row, k] = x[k]
                norm += x[k] * x[k]
            left[row, d] = norm
            row += 1
    return left


@njit(nogil=True, cache=True, fastmath=_FAST)
def _interleave(frames: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Columns ``[-2y, 1, |y|^2]``: frame j of lane l at ``j * LANES + l``, padding far away."""
    d = frames.shape[1]
    right = np.zeros((d + 2, lengths.max() * LANES), frames.dtype)
    right[d] = 1
    for lane, length in enumerate(lengths):
        for j in range(length):
            y = frames[starts[lane] + j]
            norm = 0.0
            for k in range(d):
                right[k, j * LANES + lane] = -2 * y[k]
                norm += y[k] * y[k]
            right[d + 1, j * LANES + lane] = norm
    return right


@njit(nogil=True, cache=True, fastmath=_FAST)
def _sweep(left: np.ndarray, n: np.ndarray, right: np.ndarray, m: np.ndarray) -> np.ndarray:
    """Distances from the queries (lengths n) to one group of references (lengths m)."""
    width, n_rows = right.shape[1], n.sum()
    block = np.empty((max(16, BLOCK_CELLS // width), width), left.dtype)
    above, current = np.empty(LANES + width, left.dtype), np.empty(LANES + width, left.dtype)
    result = np.empty((len(n), len(m)))
    row = 0
    for query in range(len(n)):
        above[:LANES], above[LANES:] = 0, np.inf
        for _ in range(n[query]):
            if row % len(block) == 0:
                size = min(len(block), n_rows - row)
                np.dot(left[row : row + size], right, block[:size])
            squared = block[row % len(block)]
            _repair(squared, left[row], right)
            _advance(squared, above, current)
            above, current = current, above
            row += 1
        for lane in range(len(m)):
            result[query, lane] = above[m[lane] * LANES + lane] / (n[query] + m[lane])
    return result


@njit(nogil=True, cache=True, fastmath=_FAST)
def _repair(squared: np.ndarray, x: np.ndarray, right: np.ndarray) -> None:
    """Recompute the squared distances that cancellation has left with few correct digits."""
    limit = x.dtype.type(CANCELLATION * x[-2])
    suspect = False
    for j in range(len(squared)):
        suspect |= squared[j] < limit
    if suspect:
        for j in range(len(squared)):
            if squared[j] < limit:
                squared[j] = 0
                for k in range(len(x) - 2):
                    squared[j] += (x[k] + right[k, j] / 2) ** 2


@njit(nogil=True, cache=True, fastmath=_FAST)
def _advance(squared: np.ndarray, above: np.ndarray, current: np.ndarray) -> None:
    """One row of the recursion. A cell depends on the one `LANES` before it, so this vectorises."""
    for lane in range(LANES):
        current[lane] = np.inf
    for j in range(len(squared)):
        cost = np.sqrt(squared[j])
        current[j + LANES] = cost + min(min(above[j] + cost, above[j + LANES]), current[j])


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
    frames, (n, m) = _stack([x, y])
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
