"""DTW distances between many sequences."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from voxspace.dtw.frames import stack
from voxspace.dtw.sweep import as_rows, sweep
from voxspace.parallel import pmap
from voxspace.storage.jit import njit

_COLUMNS = 1024  # frames of the references in one table, about: sized for the processor's cache
_FEWEST_COLUMNS = 128
_ROUNDED = 300_000  # pairs of frames from which float32 repays the conversion
_LONGEST_ROUNDED = 2000  # frames in a sequence, beyond which a float32 sum may drift
_THREADED = 2_000_000  # pairs of frames from which threads repay their start
# Rounding moves a distance by at most 2**-23 of the query's longest frame. Below this share, that is too much.
_RESOLVED = 0.003


def dtw_distances(
    queries: Sequence[np.ndarray], references: Sequence[np.ndarray] | None = None
) -> np.ndarray:
    """Return the DTW distance from every query to every reference.

    Parameters
    ----------
    queries, references : sequences of (n_frames, n_features) arrays
        Without ``references``, the queries are compared with each other, each pair once.

    Returns
    -------
    (n_queries, n_references) array
        The arithmetic is float32 if every array is. Large jobs in float64 also use it, for the pairs whose
        distances keep their leading digits: typically six, and about four at worst.

    Examples
    --------
    >>> slow, fast = np.array([[0.0], [0.0], [2.0]]), np.array([[0.0], [2.0]])
    >>> dtw_distances([slow], [fast, fast + 5]).tolist()
    [[0.0, 4.6]]
    """
    if references is not None and len(queries) > len(references):  # the larger set fills the tables better
        return dtw_distances(references, queries).T
    symmetric = references is None
    sequences = list(queries) if references is None else [*queries, *references]
    n_queries = len(queries)
    if not n_queries:
        return np.empty((0, len(sequences)))
    frames, edges = stack(sequences)
    row_edges = edges[: n_queries + 1]
    column_edges = edges if symmetric else edges[n_queries:]
    is_large = _n_cells(row_edges, column_edges) >= _ROUNDED
    if frames.dtype == np.float64 and is_large and np.diff(edges).max() <= _LONGEST_ROUNDED:
        return _rounded_distances(frames, row_edges, column_edges)
    return _distances(frames, row_edges, column_edges)


def _rounded_distances(frames: np.ndarray, row_edges: np.ndarray, column_edges: np.ndarray) -> np.ndarray:
    """`_distances` of float64 frames in float32, and again in float64 for the pairs that rounding may have spoilt."""
    sample = frames[:: len(frames) // 64 + 1]
    centre = sample.mean(axis=0)
    scale = max(np.abs(sample - centre).max(), 1e-300)
    rounded, squared_norms = _rounded(frames, centre, 1 / scale)
    if squared_norms.max() > 1e30:  # frames so far from the sample would overflow
        return _distances(frames, row_edges, column_edges)
    longest = np.sqrt(np.maximum.reduceat(squared_norms[: row_edges[-1]], row_edges[:-1]))
    result = _distances(rounded, row_edges, column_edges)

    least = _RESOLVED * longest + 1e-12  # far above what underflows when squared
    spoilt = result < least[:, None]
    if _is_symmetric(column_edges):
        spoilt &= spoilt.T  # either sequence's bound will do
        np.fill_diagonal(spoilt, False)
    result *= scale
    for query in np.flatnonzero(spoilt.any(axis=1)):
        own = frames[row_edges[query] : row_edges[query + 1]]
        references = np.flatnonzero(spoilt[query])
        others = [frames[column_edges[i] : column_edges[i + 1]] for i in references]
        exact, edges = stack([own, *others])
        result[query, references] = _distances(exact, edges[:2], edges[1:])[0]
    return result


@njit(nogil=True, cache=True, fastmath={"reassoc"})
def _rounded(frames: np.ndarray, centre: np.ndarray, factor: float) -> tuple[np.ndarray, np.ndarray]:
    """``(frames - centre) * factor`` in float32, and the square of each such frame's length."""
    rounded = np.empty(frames.shape, np.float32)
    squared_norms = np.empty(len(frames))
    for i in range(len(frames)):
        total = 0.0
        for k in range(len(centre)):
            value = (frames[i, k] - centre[k]) * factor
            rounded[i, k] = value
            total += value * value
        squared_norms[i] = total
    return rounded, squared_norms


def _distances(frames: np.ndarray, row_edges: np.ndarray, column_edges: np.ndarray) -> np.ndarray:
    """From the sequences between `row_edges` to those between `column_edges`, in the frames' own precision."""
    symmetric = _is_symmetric(column_edges)
    n_queries = len(row_edges) - 1
    n_references = len(column_edges) - 1
    rows = as_rows(frames[: row_edges[-1]])
    # Narrow tables follow the diagonal closely, and so compare few pairs twice.
    width = min(max(len(frames) // 16, _FEWEST_COLUMNS), _COLUMNS) if symmetric else _COLUMNS
    bounds = [1 if symmetric else 0]
    while bounds[-1] < n_references:
        end = column_edges.searchsorted(column_edges[bounds[-1]] + width)
        bounds.append(min(int(end), n_references))
    result = np.zeros((n_queries, n_references))

    def fill(table: tuple[int, int]) -> None:
        first, end = table
        n_needed = end - 1 if symmetric else n_queries
        found = sweep(rows, row_edges[: n_needed + 1], frames, column_edges[first : end + 1])
        result[:n_needed, first:end] = found

    tables = list(pairwise(bounds))
    if _n_cells(row_edges, column_edges) < _THREADED:
        for table in tables:
            fill(table)
    else:
        pmap(fill, tables[::-1], local=True)
    return np.maximum(result, result.T) if symmetric else result


def _is_symmetric(column_edges: np.ndarray) -> bool:
    """Whether the references are the queries themselves, which come first among the frames."""
    return bool(column_edges[0] == 0)


def _n_cells(row_edges: np.ndarray, column_edges: np.ndarray) -> int:
    return int(row_edges[-1]) * int(column_edges[-1] - column_edges[0])
