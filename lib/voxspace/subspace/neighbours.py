"""Exact nearest neighbours within and between classes: ranked in float32, with doubts settled in float64."""

from collections.abc import Iterator, Sequence

import numpy as np

from voxspace.storage.jit import njit
from voxspace.subspace.rows import FAST
from voxspace.subspace.scatter import blocks

#: Rows of x, nearest first, and the distance to the K-th for each K.
Found = tuple[np.ndarray, np.ndarray]

_SPARE = 2  # candidates kept beyond the largest K
_LANES = 256  # queries that are ranked side by side
# A candidate is one float64: its key, with its row in place of the digits that float32 does not have.
_ROW_BITS = 2**28 - 1


class Search:
    """Finds neighbours among the rows of `x`, which should lie about the origin, for each K in `ks`.

    A class with fewer than K members gives all that it has.
    """

    def __init__(self, x: np.ndarray, ks: Sequence[int]) -> None:
        self._x = x
        self._ks = np.array(ks)
        scale = max(x.max(), -x.min()) or 1.0
        self._single = np.divide(x, scale, out=np.empty(x.shape, np.float32))
        self._halves = np.einsum("ij,ij->i", x, x) / scale / scale / 2

    def among(self, rows: slice, target: slice, mutual: Sequence[slice] = ()) -> Iterator[Found]:
        """The neighbours of `rows` in `target`; then those of `target` in each of `mutual`.

        These lie within `rows`, so that one block of products serves both directions.
        """
        forward = self._no_candidates(rows, target)
        backward = [self._no_candidates(target, part) for part in mutual]
        for members in blocks(target):
            for queries in blocks(rows):
                products = self._single[members] @ self._single[queries].T
                _offer(
                    products,
                    0,
                    len(products),
                    members.start,
                    self._halves,
                    forward,
                    queries.start - rows.start,
                )
                for part, best in zip(mutual, backward, strict=True):
                    first = max(part.start, queries.start) - queries.start
                    last = min(part.stop, queries.stop) - queries.start
                    if first < last:
                        _offer(
                            products.T,
                            first,
                            last,
                            queries.start,
                            self._halves,
                            best,
                            members.start - target.start,
                        )
        yield self._settled(forward, rows, target)
        for part, best in zip(mutual, backward, strict=True):
            yield self._settled(best, target, part)

    def _no_candidates(self, rows: slice, target: slice) -> np.ndarray:
        size = min(self._ks[-1] + _SPARE, target.stop - target.start)
        return np.full((size, rows.stop - rows.start), np.inf)

    def _settled(self, best: np.ndarray, rows: slice, target: slice) -> Found:
        ranks = np.minimum(self._ks, target.stop - target.start) - 1
        index = np.empty((best.shape[1], ranks[-1] + 1), np.int32)
        distances = np.empty((len(index), len(ranks)))
        _settle(best, self._x, self._halves, rows.start, target.start, target.stop, ranks, index, distances)
        return index, distances


@njit(nogil=True, cache=True, fastmath=FAST)
def _offer(
    products: np.ndarray,
    first: int,
    last: int,
    origin: int,
    halves: np.ndarray,
    best: np.ndarray,
    column: int,
) -> None:
    """Merge rows `first` to `last` of `products` into the sorted columns of `best` from `column` on.

    Row j of `products` is row ``origin + j`` of x. A key is ``|m|^2 / 2 - m'q``, for member m and query q.
    """
    keys = np.empty(_LANES)
    bits = keys.view(np.int64)
    for start in range(0, products.shape[1], _LANES):
        width = np.uint64(min(_LANES, products.shape[1] - start))  # unsigned indices allow vector code
        here = np.uint64(start)
        there = np.uint64(column + start)
        for j in range(first, last):
            half = halves[origin + j]
            n_nearer = 0
            for q in range(width):
                key = half - products[j, here + q]
                n_nearer += key < best[-1, there + q]
                keys[q] = key
            if not n_nearer:
                continue
            for q in range(width):
                bits[q] = bits[q] & ~_ROW_BITS | origin + j
            if n_nearer * 12 > width:  # insert all side by side, with no branches
                for slot in range(len(best)):
                    for q in range(width):
                        _exchange(best, slot, there + q, keys, q)
                continue
            for q in range(width):
                if keys[q] < best[-1, there + q]:
                    for slot in range(len(best)):
                        _exchange(best, slot, there + q, keys, q)


@njit(nogil=True, cache=True, fastmath=FAST)
def _exchange(best: np.ndarray, slot: int, column: int, keys: np.ndarray, q: int) -> None:
    """Of a held candidate and a key, leave the less in `best` and the greater in `keys`."""
    held, key = best[slot, column], keys[q]
    best[slot, column] = min(held, key)
    keys[q] = max(held, key)


@njit(nogil=True, cache=True, fastmath=FAST)
def _settle(
    best: np.ndarray,
    x: np.ndarray,
    halves: np.ndarray,
    origin: int,
    first: int,
    last: int,
    ranks: np.ndarray,
    index: np.ndarray,
    distances: np.ndarray,
) -> None:
    """Fill `index` and `distances` for the rows from `origin` on, from candidates among `first` to `last`.

    Where rounding could have changed which member is the K-th, the candidates are ranked again by exact
    distances. Where it could have kept that member from being a candidate, all members are.
    """
    size, kept = len(best), index.shape[1]
    bits = best.view(np.int64)
    rounding = 2.4e-7 * (np.sqrt(x.shape[1]) + 4)
    longest = 0.0
    for member in range(first, last):
        longest = max(longest, halves[member])
    exact = np.empty(kept + 1)
    nearest = np.empty(kept + 1, np.int32)
    for i in range(len(index)):
        query = origin + i
        margin = rounding * (np.sqrt(halves[query] * longest) + longest) + 1e-30
        doubt = False
        for rank in ranks:
            doubt |= rank > 0 and best[rank, i] - best[rank - 1, i] <= margin
            doubt |= rank + 1 < size and best[rank + 1, i] - best[rank, i] <= margin
        if doubt:
            everyone = size > kept and best[size - 1, i] - best[kept - 1, i] <= margin
            for n_seen in range(last - first if everyone else size):
                member = first + n_seen if everyone else bits[n_seen, i] & _ROW_BITS
                squared = _squared_distance(x, query, member)
                at = min(n_seen, kept)
                while at > 0 and exact[at - 1] > squared:
                    exact[at] = exact[at - 1]
                    nearest[at] = nearest[at - 1]
                    at -= 1
                exact[at] = squared
                nearest[at] = member
        for slot in range(kept):
            index[i, slot] = nearest[slot] if doubt else bits[slot, i] & _ROW_BITS
        for at, rank in enumerate(ranks):
            distances[i, at] = np.sqrt(_squared_distance(x, query, np.int64(index[i, rank])))


@njit(nogil=True, cache=True, fastmath=FAST)
def _squared_distance(x: np.ndarray, a: int, b: int) -> float:
    total = 0.0
    for j in range(x.shape[1]):
        gap = x[a, j] - x[b, j]
        total += gap * gap
    return total
