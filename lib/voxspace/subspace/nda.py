"""Nonparametric discriminant analysis (Fukunaga and Mantock, 1983)."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Self

import numpy as np

from voxspace.errors import InputError
from voxspace.lazy import chunks
from voxspace.parallel import imap, pmap
from voxspace.storage.jit import njit
from voxspace.subspace.discriminant import Discriminant, Scatters
from voxspace.subspace.neighbours import Search
from voxspace.subspace.rows import FAST, add_rows, aligned_zeros
from voxspace.subspace.scatter import Classes, blocks

HELD_NEIGHBOURS = 2**26  # at once, unless a single class has more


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
        between = _between(classes, settings)
        return [(classes.within, between[settings.index((e.n_neighbors, e.alpha))]) for e in estimators]


def _between(classes: Classes, settings: list[tuple[int, float]]) -> np.ndarray:
    """Equation (4) for each K and alpha."""
    x = classes.x
    ks = sorted({k for k, _ in settings})
    own = np.concatenate(pmap(partial(_own_distances, classes.centred, ks), classes.parts, local=True))
    search = Search(x, ks)
    most = min(ks[-1], int(classes.counts.max()))
    sums = np.zeros((len(settings), x.shape[1], x.shape[1]))
    for band in chunks(classes.parts, max(1, HELD_NEIGHBOURS // (len(x) * (most + 2 * len(ks))))):
        index, distances = _neighbours(search, band, len(x), most, len(ks))
        for total, (k, alpha) in zip(sums, settings, strict=True):
            weights = _weights(own[:, ks.index(k)], distances[:, :, ks.index(k)], alpha)
            for row, part in zip(weights, band, strict=True):
                row[part] = 0
            total += _scatter_of_gaps(x, band, index, k, weights)
    return sums


def _own_distances(centred: np.ndarray, ks: list[int], part: slice) -> np.ndarray:
    """From each member of a class to its K-th neighbour there, for each K. A point is its own nearest."""
    everyone = slice(0, part.stop - part.start)
    return next(Search(centred[part], [k + 1 for k in ks]).among(everyone, everyone))[1]


def _neighbours(
    search: Search, band: list[slice], n: int, most: int, n_ks: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each class of `band` and each item of another class, its nearest members and their distances."""
    index = np.zeros((len(band), n, most), np.int32)
    distances = np.zeros((len(band), n, n_ks))

    # For small classes, the calls cost more than the products that they would share.
    mutual = (band[-1].stop - band[0].start) / len(band) > 50

    def fill(target: int) -> None:
        part = band[target]
        before = slice(0, band[0].start if mutual else part.start)
        after = slice(part.stop, n)
        later = range(target + 1, len(band)) if mutual else range(0)
        places = [(target, before), (target, after), *((other, part) for other in later)]
        found = chain(search.among(before, part), search.among(after, part, [band[i] for i in later]))
        for place, (rows, lengths) in zip(places, found, strict=True):
            index[place][:, : rows.shape[1]] = rows
            distances[place] = lengths

    pmap(fill, range(len(band)), local=True)
    return index, distances


def _weights(own: np.ndarray, other: np.ndarray, alpha: float) -> np.ndarray:
    """Equation (5), in a form that no power overflows."""
    near = np.minimum(own, other)
    far = np.maximum(own, other)
    ratio = np.divide(near, far, out=np.ones_like(far), where=far > 0) ** alpha
    return ratio / (1 + ratio)


def _scatter_of_gaps(
    x: np.ndarray, band: list[slice], index: np.ndarray, k: int, weights: np.ndarray
) -> np.ndarray:
    """``sum w (x - M)(x - M)'`` over items and the classes of `band`, where M is a mean of K neighbours.

    Every M is a combination of rows of x, so the sum is the symmetric part of ``x'h`` for one (n, d) array h,
    and needs no d x d product for each pair of classes.
    """
    n, d = x.shape
    h = np.multiply(x, weights.sum(axis=0)[:, None], out=aligned_zeros(n, d))
    counts = [min(k, part.stop - part.start) for part in band]

    def cross_terms(rows: slice) -> None:
        for nearest, count, w in zip(index, counts, weights, strict=True):
            _add_means(x, nearest[rows], count, -2 * w[rows], h[rows])

    def square_terms(target: int) -> np.ndarray | float:
        part, nearest, count, w = band[target], index[target], counts[target], weights[target]
        size = part.stop - part.start
        if 2 * size**2 < min(n * d, 2**25):  # through how often two members share a mean
            h[part] += _shared_weights(nearest, count, w, part.start, size) @ x[part]
            return 0.0
        rows = np.flatnonzero(w)
        means = np.zeros((len(rows), d))
        _add_means(x, nearest[rows], count, np.sqrt(w[rows]), means)
        return means.T @ means

    pmap(cross_terms, blocks(slice(0, n)), local=True)
    squares = sum(imap(square_terms, range(len(band)), local=True))
    products = sum(imap(lambda rows: x[rows].T @ h[rows], blocks(slice(0, n)), local=True))
    return squares + (products + np.transpose(products)) / 2


@njit(nogil=True, cache=True, fastmath=FAST)
def _add_means(x: np.ndarray, index: np.ndarray, k: int, weights: np.ndarray, out: np.ndarray) -> None:
    """Add to each row of `out` its weight times the mean of its first `k` neighbours."""
    shares = np.empty(k)
    for i, weight in enumerate(weights):
        if weight:
            shares[:] = weight / k
            add_rows(x, index[i, :k], shares, out[i])


@njit(nogil=True, cache=True, fastmath=FAST)
def _shared_weights(index: np.ndarray, k: int, weights: np.ndarray, first: int, size: int) -> np.ndarray:
    """A matrix A for which ``sum w M M'`` is the symmetric part of ``x'A x``, over one class's rows x."""
    shared = np.zeros((size, size))
    for i, weight in enumerate(weights):
        if weight:
            share = weight / k / k
            for a in range(k):
                row = np.uint64(index[i, a] - first)
                shared[row, row] += share
                for b in range(a):
                    shared[row, np.uint64(index[i, b] - first)] += 2 * share
    return shared
