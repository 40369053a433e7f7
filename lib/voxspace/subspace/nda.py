"""Nonparametric discriminant analysis (Fukunaga and Mantock, 1983)."""

from collections.abc import Sequence
from functools import partial
from typing import Self

import numpy as np

from voxspace.errors import InputError
from voxspace.parallel import imap
from voxspace.storage.jit import njit
from voxspace.subspace.discriminant import Discriminant, Scatters
from voxspace.subspace.scatter import Classes, row_blocks

_SPARE = 2  # candidates kept beyond K, since they are ranked in float32


class NDA(Discriminant):
    """Fisher's criterion with the between-class scatter taken from near neighbours: equations (4) and (5).

    See the ``lfda`` notebook, and `LDA` for `shrinkage` and `weighted`.

    Parameters
    ----------
    n_components : int, optional
        By default, as many as there are features.
    n_neighbors : int
        K: the neighbours in each other class whose mean a point is compared with.
    alpha : float
        How fast a point's weight falls with its distance from the boundary between two classes.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(40, 6))
    >>> NDA(4, n_neighbors=3).fit_transform(x, [0, 1] * 20).shape
    (40, 4)
    """

    def __init__(
        self,
        n_components: int | None = None,
        n_neighbors: int = 7,
        alpha: float = 1.0,
        shrinkage: float | str = "auto",
        weighted: bool = False,
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.alpha = alpha
        self.shrinkage = shrinkage
        self.weighted = weighted

    @classmethod
    def _scatters(cls, estimators: Sequence[Self], classes: Classes) -> list[Scatters]:
        settings = sorted({(estimator.n_neighbors, float(estimator.alpha)) for estimator in estimators})
        if not all(alpha >= 0 for _, alpha in settings):
            raise InputError("alpha is a number from 0 up.")
        x, parts = classes.x, classes.parts
        sizes = np.array(sorted({k for k, _ in settings}))
        single = (x / (np.abs(x).max() or 1)).astype(np.float32)
        search = partial(_neighbours, x, single, sizes)
        own = np.concatenate([d for _, d in imap(lambda part: search(part, part), parts, local=True)])

        # With M the local means, (4) is sum w (x - M)(x - M)'. Every M is a combination of the rows of x,
        # so the sum is x' H for one (n, d) array H, and needs no d x d product for each pair of classes.
        def pulls(targets: list[slice]) -> np.ndarray:
            h = np.zeros((len(settings), *x.shape))
            for target in targets:
                found = [
                    search(rows, target) for rows in (slice(0, target.start), slice(target.stop, len(x)))
                ]
                rows = np.r_[: target.start, target.stop : len(x)]
                index, distances = (np.concatenate(arrays) for arrays in zip(*found, strict=True))
                for total, (k, alpha) in zip(h, settings, strict=True):
                    near, far = np.sort([own[rows, sizes == k], distances[:, sizes == k][:, 0]], axis=0)
                    ratio = np.divide(near, far, out=np.ones(len(rows)), where=far > 0) ** alpha
                    _pull(x, rows, index, min(k, target.stop - target.start), ratio / (1 + ratio), total)
            return np.array([x.T @ total for total in h])

        sums = np.sum(list(imap(pulls, [parts[::2], parts[1::2]], local=True)), axis=0)
        between = (sums + sums.swapaxes(1, 2)) / 2
        return [(classes.within, between[settings.index((e.n_neighbors, e.alpha))]) for e in estimators]


def _neighbours(
    x: np.ndarray, single: np.ndarray, sizes: np.ndarray, rows: slice, target: slice
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest members of `target`, and its distance to the K-th for each K in `sizes`."""
    itself = int(rows == target)  # a point is its own nearest
    centre = single[target].mean(axis=0)
    members = single[target] - centre
    offsets = np.einsum("ij,ij->i", members, members) / 2 + members @ centre
    ranks = np.minimum(sizes + itself, len(members)) - 1
    index = np.empty((rows.stop - rows.start, min(ranks[-1] + 1 + _SPARE, len(members))), np.int32)
    distances = np.empty((len(index), len(sizes)))
    for block in row_blocks(len(index), 16 * len(members) if len(members) < 2000 else len(members)):
        products = single[rows][block] @ members.T
        _select(products, offsets, x[rows][block], x[target], ranks, index[block], distances[block])
    return index + target.start, distances


@njit(nogil=True, cache=True, fastmath={"nnan", "nsz", "reassoc", "contract"})
def _select(
    products: np.ndarray,
    offsets: np.ndarray,
    queries: np.ndarray,
    members: np.ndarray,
    ranks: np.ndarray,
    index: np.ndarray,
    distances: np.ndarray,
) -> None:
    """Rank by ``offsets - products``, settle near ties in float64, and fill `index` and `distances`."""
    size = index.shape[1]
    keys, exact = np.empty(size, np.float32), np.empty(size)
    for i in range(len(products)):
        best = index[i]
        keys[:] = np.inf
        for j in range(len(offsets)):
            key = offsets[j] - products[i, j]
            if key < keys[size - 1]:
                at = size - 1
                while at > 0 and keys[at - 1] > key:
                    keys[at], best[at] = keys[at - 1], best[at - 1]
                    at -= 1
                keys[at], best[at] = key, j
        doubt = False
        for rank in ranks:
            margin = 1e-5 * (abs(keys[rank]) + abs(offsets[best[rank]]))
            doubt |= keys[rank] - keys[rank - 1] <= margin and rank > 0
            doubt |= rank + 1 < size and keys[rank + 1] - keys[rank] <= margin
        for at in np.arange(size) if doubt else ranks:
            query, member, total = queries[i], members[best[at]], 0.0
            for k in range(len(query)):
                total += (query[k] - member[k]) ** 2
            exact[at] = total
        if doubt:
            order = np.argsort(exact, kind="mergesort")
            best[:], exact[:] = best[order], exact[order]
        for at, rank in enumerate(ranks):
            distances[i, at] = np.sqrt(exact[rank])


@njit(nogil=True, cache=True, fastmath=True)
def _pull(
    x: np.ndarray, rows: np.ndarray, index: np.ndarray, k: int, weights: np.ndarray, h: np.ndarray
) -> None:
    """Add each row's ``w (x - M)`` to its own row of `h`, and take it in equal parts from its neighbours'."""
    gap = np.empty(x.shape[1])
    for i, row in enumerate(rows):
        share, own, total = weights[i] / k / k, x[row], h[row]
        for j in range(len(gap)):
            gap[j] = k * own[j]
        for neighbour in index[i, :k]:
            other = x[neighbour]
            for j in range(len(gap)):
                gap[j] -= other[j]
        for j in range(len(gap)):
            gap[j] *= share
            total[j] += k * gap[j]
        for neighbour in index[i, :k]:
            other = h[neighbour]
            for j in range(len(gap)):
                other[j] -= gap[j]
