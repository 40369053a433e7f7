"""Exact nearest neighbours within and between classes: ranked in float32, with doubts settled in float64."""

from collections.abc import Iterator, Sequence

import numpy as np

from voxspace.storage.jit import njit
from voxspace.subspace.rows import FAST, lesser
from voxspace.subspace.scatter import blocks

#: Rows of x, nearest first, and the distance to the K-th for each K.
Found = tuple[np.ndarray, np.ndarray]

_SPARE = 2  # candidates kept beyond the largest K
# Member m's key for query q is |m|^2 / 2 - m'q. A candidate is one float64: its key, with its row in place
# of the digits that float32 does not have.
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
        self._halves = (np.einsum("ij,ij->i", x, x) / scale / scale / 2).astype(np.float32)

    def among(self, rows: slice, target: slice, mutual: Sequence[slice] = ()) -> Iterator[Found]:
        """The neighbours of `rows` in `target`; then those of `target` in each of `mutual`.

        These lie within `rows`, so that one block of products serves both directions.
        """
        forward = self._no_candidates(rows, target)
        backward = [self._no_candidates(target, part) for part in mutual]
        for members in blocks(target):
            for queries in blocks(rows):
                products = self._single[queries] @ self._single[members].T
                _offer_rows(products, members.start, self._halves, forward[queries.start - rows.start :])
                for part, best in zip(mutual, backward, strict=True):
                    first = max(part.start, queries.start)
                    last = min(part.stop, queries.stop)
                    if first < last:
                        shared = products[first - queries.start : last - queries.start]
                        _offer_columns(shared, first, self._halves, best[members.start - target.start :])
        yield self._settled(forward, rows, target)
        for part, best in zip(mutual, backward, strict=True):
            yield self._settled(best, target, part)

    def _no_candidates(self, rows: slice, target: slice) -> np.ndarray:
        size = min(self._ks[-1] + _SPARE, target.stop - target.start)
        return np.full((rows.stop - rows.start, size), np.inf)

    def _settled(self, best: np.ndarray, rows: slice, target: slice) -> Found:
        ranks = np.minimum(self._ks, target.stop - target.start) - 1
        index = np.empty((len(best), ranks[-1] + 1), np.int32)
        distances = np.empty((len(index), len(ranks)))
        _settle(best, self._x, self._halves, rows.start, target.start, target.stop, ranks, index, distances)
        return index, distances


@njit(nogil=True, cache=True, fastmath=FAST)
def _offer_rows(products: np.ndarray, origin: int, halves: np.ndarray, best: np.ndarray) -> None:
    """Merge each query's row of `products` into its row of `best`. The members are x's from `origin` on."""
    n_queries, n_members = products.shape
    halves = halves[origin:]
    minima = _no_minima(n_members, n_queries, best.shape[1])
    keys = np.empty(n_members, np.float32)
    for q in range(n_queries):
        for m in range(n_members):
            keys[m] = halves[m] - products[q, m]
        left = n_members
        while left > len(minima):  # fold the keys in two
            kept = max(len(minima), left - left // 2)
            for m in range(left - kept):
                keys[m] = lesser(keys[m], keys[np.uint64(kept + m)])
            left = kept
        for group in range(left):
            minima[group, q] = keys[group]
    flags, words, places = _no_flags(n_members)
    for q, bound in enumerate(_bounds(minima, best)):
        for m in range(n_members):
            flags[m] = halves[m] - products[q, m] <= bound
        for at in range(_flagged(flags, words, places)):
            member = places[at]
            _insert(best, q, halves[member] - products[q, member], origin + member)


@njit(nogil=True, cache=True, fastmath=FAST)
def _offer_columns(products: np.ndarray, origin: int, halves: np.ndarray, best: np.ndarray) -> None:
    """`_offer_rows` with a column for each query, since transposing would take longer than all the rest."""
    n_members, n_queries = products.shape
    halves = halves[origin:]
    minima = _no_minima(n_members, n_queries, best.shape[1])
    for m in range(n_members):
        half = halves[m]
        group = m % len(minima)
        for q in range(n_queries):
            minima[group, q] = lesser(minima[group, q], half - products[m, q])
    bounds = _bounds(minima, best)
    flags, words, places = _no_flags(n_queries)
    for m in range(n_members):
        half = halves[m]
        for q in range(n_queries):
            flags[q] = half - products[m, q] <= bounds[q]
        for at in range(_flagged(flags, words, places)):
            query = places[at]
            _insert(best, np.int64(query), half - products[m, query], origin + m)


@njit(nogil=True, cache=True, fastmath=FAST)
def _no_minima(n_members: int, n_queries: int, size: int) -> np.ndarray:
    """Room for each query's least key in each group of members, with enough groups to find `size` keys."""
    return np.full((min(n_members, 3 * size), n_queries), np.inf, np.float32)


@njit(nogil=True, cache=True, fastmath=FAST)
def _bounds(minima: np.ndarray, best: np.ndarray) -> np.ndarray:
    """For each query, the worst key that `best` would hold if it were offered only the groups' `minima`.

    No greater key can enter it, and few are less. All queries are sorted side by side, using up `minima`.
    """
    n_queries, size = minima.shape[1], best.shape[1]
    least = np.empty((size, n_queries), np.float32)
    for q in range(n_queries):
        for slot in range(size):
            least[slot, q] = best[q, slot]
    for group in range(len(minima)):
        for slot in range(size):
            for q in range(n_queries):
                held, key = least[slot, q], minima[group, q]
                least[slot, q] = lesser(held, key)
                minima[group, q] = max(held, key)
    return least[-1]


@njit(nogil=True, cache=True, fastmath=FAST)
def _no_flags(n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The arguments of `_flagged`, for `n` flags."""
    n_words = -(-n // 8)
    return np.zeros(8 * n_words, np.uint8), np.empty(n_words, np.uint32), np.empty(8 * n_words, np.uint32)


@njit(nogil=True, cache=True, fastmath=FAST)
def _flagged(flags: np.ndarray, words: np.ndarray, places: np.ndarray) -> int:
    """Write the places of the few set `flags` and count them, looking first at words of eight."""
    eights = flags.view(np.uint64)
    n_words = count = np.uint64(0)
    for word in range(len(eights)):
        words[n_words] = word
        n_words += np.uint64(eights[word] != 0)
    for at in range(n_words):
        for offset in range(8):
            place = np.uint64(8 * words[at] + offset)
            places[count] = place
            count += np.uint64(flags[place])
    return int(np.int64(count))


@njit(nogil=True, cache=True, fastmath=FAST)
def _insert(best: np.ndarray, query: int, key: float, row: int) -> None:
    """Put a candidate among the query's sorted ones and drop the worst, with no branch to mispredict."""
    candidate = np.int64(np.float64(key).view(np.int64) | row).view(np.float64)
    before = -np.inf
    for slot in range(best.shape[1]):
        held = best[query, slot]
        best[query, slot] = lesser(held, max(before, candidate))
        before = held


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
    size, kept = best.shape[1], index.shape[1]
    bits = best.view(np.int64)
    rounding = 2.4e-7 * (np.sqrt(x.shape[1]) + 5)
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
            doubt |= rank > 0 and best[i, rank] - best[i, rank - 1] <= margin
            doubt |= rank + 1 < size and best[i, rank + 1] - best[i, rank] <= margin
        if doubt:
            everyone = size > kept and best[i, size - 1] - best[i, kept - 1] <= margin
            for n_seen in range(last - first if everyone else size):
                member = first + n_seen if everyone else bits[i, n_seen] & _ROW_BITS
                squared = _squared_distance(x, query, member)
                at = min(n_seen, kept)
                while at > 0 and exact[at - 1] > squared:
                    exact[at] = exact[at - 1]
                    nearest[at] = nearest[at - 1]
                    at -= 1
                exact[at] = squared
                nearest[at] = member
        for slot in range(kept):
            index[i, slot] = nearest[slot] if doubt else bits[i, slot] & _ROW_BITS
        for at, rank in enumerate(ranks):
            distances[i, at] = np.sqrt(_squared_distance(x, query, np.int64(index[i, rank])))


@njit(nogil=True, cache=True, fastmath=FAST)
def _squared_distance(x: np.ndarray, a: int, b: int) -> float:
    total = 0.0
    for j in range(x.shape[1]):
        gap = x[a, j] - x[b, j]
        total += gap * gap
    return total
