"""The compiled recursion, which fills the lanes of a SIMD vector whatever the number and lengths of the sequences.

The queries' frames, end to end, are the rows of one table, and the references' frames are its columns. Before each
reference stands a column of infinite cost, which no path crosses. The columns are cut into equal strips, one for each
lane, from the last lane down. Each lane runs one row behind the lane above it, whose last column it needs.

A row is held as one vector for each *slot*, or column of a strip. A *place* is ``slot * n_lanes + lane``.
"""

import numpy as np

from voxspace.simd import BYTES, aligned, load, minimum, repeated, sqrt, store
from voxspace.storage.jit import njit

_TILE = 4  # rows, and slots, whose squared distances are summed together in registers
_BARRIER = -1  # in place of a frame's number


def as_rows(frames: np.ndarray) -> np.ndarray:
    """The frames transposed, with room on both sides for the lanes that have not begun or have finished."""
    n_lanes = BYTES // frames.itemsize
    rows = np.zeros((frames.shape[1], len(frames) + 2 * n_lanes + _TILE), frames.dtype)
    rows[:, n_lanes : n_lanes + len(frames)] = frames.T
    return rows


@njit(nogil=True, cache=True, error_model="numpy")
def sweep(rows: np.ndarray, row_edges: np.ndarray, frames: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Distances from the queries between `row_edges` in `rows` to the references between `edges` in `frames`."""
    n_lanes = BYTES // frames.itemsize
    sources, last_places, ending = _layout(edges, n_lanes)
    size = len(sources)
    columns = _columns(frames, sources)
    squares = aligned(size * _TILE, frames)
    totals = aligned(size + n_lanes, frames)  # the latest row, and a spare vector
    corners = aligned(n_lanes, frames)  # the same row in the column before each strip

    # The row above a query. Paths start from the barriers.
    origins = aligned(size + n_lanes, frames)
    for place in range(size + n_lanes):
        origins[place] = 0 if place < size and sources[place] == _BARRIER else np.inf
        totals[place] = np.inf
    last_slot = size - n_lanes

    result = np.empty((len(row_edges) - 1, len(last_places)))
    n_begun = np.zeros(n_lanes, np.int64)  # queries, by each lane
    for step in range(row_edges[-1] + n_lanes + 1):
        if step % _TILE == 0:
            _squared_distances(rows, step, columns, squares)
        before = load(totals, last_slot + 1)

        for lane in range(n_lanes):
            query = n_begun[lane]
            if query == len(row_edges) or row_edges[query] != step + lane - n_lanes:
                continue
            if query > 0:
                n = row_edges[query] - row_edges[query - 1]
                for reference in range(ending[lane + 1], ending[lane]):
                    m = edges[reference + 1] - edges[reference]
                    result[query - 1, reference] = totals[last_places[reference]] / (n + m)
            for slot in range(size // n_lanes):
                totals[slot * n_lanes + lane] = origins[slot * n_lanes + lane]
            corners[lane] = origins[last_slot + lane + 1]
            n_begun[lane] += 1

        corner = load(corners, 0)
        store(corners, 0, before)
        for place in range(0, size, n_lanes):
            cost = sqrt(load(squares, step % _TILE * size + place))
            above = load(totals, place)
            before = cost + minimum(minimum(corner + cost, above), before)
            store(totals, place, before)
            corner = above
    return result


@njit(nogil=True, cache=True, error_model="numpy")
def _layout(edges: np.ndarray, n_lanes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The frame at each place, the place at which each reference ends, and how many end in each lane or above."""
    n_references = len(edges) - 1
    n_columns = edges[-1] - edges[0] + n_references
    n_slots = ((n_columns - 1) // (n_lanes * _TILE) + 1) * _TILE
    sources = np.empty(n_slots * n_lanes, np.int64)
    last_places = np.empty(n_references, np.int64)
    ending = np.zeros(n_lanes + 1, np.int64)
    reference = 0
    frame = edges[0] - 1
    for lane in range(n_lanes - 1, -1, -1):
        for place in range(lane, len(sources), n_lanes):
            if reference == n_references or frame < edges[reference]:
                sources[place] = _BARRIER
                frame += 1
                continue
            sources[place] = frame
            if frame + 1 < edges[reference + 1]:
                frame += 1
            else:
                last_places[reference] = place
                reference += 1
        ending[lane] = reference
    return sources, last_places, ending


@njit(nogil=True, error_model="numpy")
def _columns(frames: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """For each slot, a vector for each feature."""
    n_features = frames.shape[1]
    n_lanes = BYTES // frames.itemsize
    columns = aligned(len(sources) * n_features, frames)
    for first in range(0, len(sources), n_lanes):
        for k in range(n_features):
            for lane in range(n_lanes):  # unsigned indices spare numba its test for negative ones
                frame = np.uint64(max(sources[np.uint64(first + lane)], 0))
                columns[np.uint64(first * n_features + k * n_lanes + lane)] = frames[frame, k]
        for lane in range(n_lanes):
            if sources[first + lane] == _BARRIER:
                columns[first * n_features + lane] = np.inf
    return columns


@njit(nogil=True, error_model="numpy")
def _squared_distances(rows: np.ndarray, step: int, columns: np.ndarray, squares: np.ndarray) -> None:
    """Fill `squares` for `_TILE` steps, from `step` on."""
    n_features = len(rows)
    n_lanes = BYTES // rows.itemsize
    size = len(squares) // _TILE
    stride = n_features * n_lanes
    zero = repeated(rows.dtype.type(0))
    for place in range(0, size, _TILE * n_lanes):
        first = second = third = fourth = (zero, zero, zero, zero)
        for k in range(n_features):
            row = k * rows.shape[1] + step
            x = (load(rows, row), load(rows, row + 1), load(rows, row + 2), load(rows, row + 3))
            column = place * n_features + k * n_lanes
            first = _add_squared_gaps(first, x, load(columns, column))
            second = _add_squared_gaps(second, x, load(columns, column + stride))
            third = _add_squared_gaps(third, x, load(columns, column + 2 * stride))
            fourth = _add_squared_gaps(fourth, x, load(columns, column + 3 * stride))
        _store_each(squares, place, size, first)
        _store_each(squares, place + n_lanes, size, second)
        _store_each(squares, place + 2 * n_lanes, size, third)
        _store_each(squares, place + 3 * n_lanes, size, fourth)


@njit(nogil=True)
def _add_squared_gaps(sums: tuple, x: tuple, y: object) -> tuple:
    a, b, c, d = x[0] - y, x[1] - y, x[2] - y, x[3] - y
    return sums[0] + a * a, sums[1] + b * b, sums[2] + c * c, sums[3] + d * d


@njit(nogil=True)
def _store_each(array: np.ndarray, start: int, stride: int, vectors: tuple) -> None:
    store(array, start, vectors[0])
    store(array, start + stride, vectors[1])
    store(array, start + 2 * stride, vectors[2])
    store(array, start + 3 * stride, vectors[3])
