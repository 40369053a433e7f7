"""Local Fisher discriminant analysis (Sugiyama, 2006)."""

from collections.abc import Sequence
from functools import partial, reduce
from itertools import groupby
from typing import Self

import numpy as np
from joblib import cpu_count
from scipy.linalg.lapack import dpotrf

from voxspace.lazy import chunks
from voxspace.parallel import imap, single_threaded
from voxspace.storage.jit import njit
from voxspace.subspace.discriminant import Discriminant, Scatters
from voxspace.subspace.rows import FAST
from voxspace.subspace.scatter import Classes, blocks

QUICK_FROM = 2**28  # multiplications, below which float32 would save only milliseconds
HELD_PRODUCTS = 2**23  # of a class whose inner products are computed once and kept
_STRIP = 256  # rows of affinities at a time


class LFDA(Discriminant):
    """Fisher's criterion with only near pairs of a class pulled together: equations (6) to (10).

    See the ``lfda`` notebook, and `LDA` for `shrinkage` and `weighted`.

    Parameters
    ----------
    n_components : int, optional
        By default, as many as there are features.
    n_neighbors : int
        K: a point's local scale is the distance to its K-th neighbour in its class.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(40, 6))
    >>> LFDA(4).fit_transform(x, [0, 1] * 20).shape
    (40, 4)
    """

    def __init__(
        self,
        n_components: int | None = None,
        n_neighbors: int = 7,
        shrinkage: float | str = "auto",
        weighted: bool = False,
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.shrinkage = shrinkage
        self.weighted = weighted

    @classmethod
    def _scatters(cls, estimators: Sequence[Self], classes: Classes) -> list[Scatters]:
        ks = sorted({estimator.n_neighbors for estimator in estimators})
        found = _quick_scatters(classes, ks)
        if others := [k for k in ks if k not in found]:
            found.update(zip(others, _scatters(classes, others, np.float64)[0], strict=True))
        return [found[estimator.n_neighbors] for estimator in estimators]


def _quick_scatters(classes: Classes, ks: list[int]) -> dict[int, Scatters]:
    """The scatters in float32, for each K at which its rounding is negligible in every direction.

    Rounding is about 1e-7 of the plain scatter's diagonal, so the local scatter must be far above that. And
    affinities are only as exact as distances, so no local scale may be lost beside its point's length.
    """
    n, d = classes.x.shape
    if n < 2 * d or d * (n * d + classes.counts @ classes.counts) < QUICK_FROM:
        return {}
    every = n // (3 * d) or 1
    sample = classes.x[::every] - classes.means[classes.codes[::every]]
    with single_threaded():  # a trial, so that the work is seldom done twice
        trial = sample.T @ sample
        in_range = trial.diagonal().min() > 1e-16 and trial.max() < 1e16
        if not (in_range and _exceeds(trial, 3e-3 * trial.diagonal())):
            return {}
    scatters, tightest = _scatters(classes, ks, np.float32)
    floor = 1e-3 * classes.within.diagonal()
    with single_threaded():
        return {
            k: (within, between)
            for k, (within, between), tight in zip(ks, scatters, tightest, strict=True)
            if tight > 0.01 and _exceeds(within, floor)
        }


def _exceeds(scatter: np.ndarray, floor: np.ndarray) -> bool:
    """Whether `scatter` is above the diagonal matrix `floor` in every direction."""
    return bool(np.isfinite(scatter).all() and dpotrf(scatter - np.diag(floor))[1] == 0)


def _scatters(classes: Classes, ks: list[int], dtype: type) -> tuple[list[Scatters], np.ndarray]:
    """For each K, both scatters, and the least ratio of a squared scale to its point's squared length.

    With P_c a class's affinity-weighted scatter of pairs and S_c its plain scatter, ``S_w = sum P_c / n_c``,
    and S_b is LDA's plus ``sum (1 - n_c / n) (S_c - P_c / n_c)``.
    """
    by_size = sorted(classes.parts, key=_size)
    batches = [by_size[i :: cpu_count()] for i in range(min(cpu_count(), len(by_size)))]
    sums, ratios = zip(*imap(partial(_class_sums, classes, ks, dtype), batches, local=True), strict=True)
    upper = reduce(np.add, sums)
    *local, (plain, weighted_plain) = np.where(
        np.tri(len(classes.mean), dtype=bool), upper.swapaxes(2, 3), upper
    )
    classes.within = plain  # which spares the shrinkage a product of its own
    scatters = [(within, classes.between + weighted_plain - weighted) for within, weighted in local]
    return scatters, np.min(ratios, axis=0)


def _size(part: slice) -> int:
    return int(part.stop - part.start)


def _class_sums(
    classes: Classes, ks: list[int], dtype: type, parts: list[slice]
) -> tuple[np.ndarray, np.ndarray]:
    """Upper triangles of ``P_c / n_c`` for each K, and last of S_c: summed, and summed with ``1 - n_c / n``.

    Also the least ratios of `_scatters`.
    """
    n, d = classes.x.shape
    sums = np.zeros((len(ks) + 1, 2, d, d))
    tightest = np.full(len(ks), np.inf)
    for size, equals in groupby(parts, _size):  # equal classes share their products
        for group in chunks(list(equals), 1 + 1500 // size):
            x: np.ndarray = np.empty((len(group) * size, d), dtype)
            pulls = np.empty((len(ks), *x.shape), x.dtype)
            scales, degrees = np.zeros((2, len(ks), len(x)), x.dtype)
            for i, part in enumerate(group):
                rows = slice(i * size, (i + 1) * size)
                np.subtract(classes.x[part], classes.means[classes.codes[part.start]], out=x[rows])
                scales[:, rows] = _affinity_sums(x[rows], ks, pulls[:, rows], degrees[:, rows])
            norms = np.einsum("ij,ij->i", x, x)
            ratios = np.divide(scales**2, norms, out=np.ones_like(scales), where=norms > 0)
            tightest = np.minimum(tightest, ratios.min(axis=1))
            share = 1 - size / n
            _add_twice(x.T @ x, 1.0, share, sums[-1], 0)
            for total, pull, degree in zip(sums[:-1], pulls, degrees, strict=True):
                pull -= degree[:, None] * x  # -L x, for the Laplacian L
                if size > _STRIP:
                    product = x.T @ pull
                    _add_twice(product + product.T, -0.5 / size, share, total, 0)
                    continue
                for strip in blocks(slice(0, d), 128):  # it is symmetric already, so one triangle will do
                    _add_twice(x[:, strip].T @ pull[:, strip.start :], -1 / size, share, total, strip.start)
    return sums, tightest


def _affinity_sums(x: np.ndarray, ks: list[int], products: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """For each K, write ``A x`` and add up `degrees`, for one class's affinities (10). Returns its scales.

    Only the symmetric part of ``x'A x`` is needed, so A's strips above the diagonal are added to those below.
    """
    distances = _Distances(x)
    scales = distances.scales(ks)
    least = np.finfo(x.dtype).tiny ** (1 / 3)
    closeness = 1 / np.maximum(scales, least)
    for rows in blocks(slice(0, len(x)), _STRIP):
        squared = distances.squared(rows, rows.stop)
        for k, factors in enumerate(closeness):
            affinities = _exponents(squared, factors, rows.start, np.log(least))
            np.exp(affinities, out=affinities)
            degrees[k, rows] += affinities.sum(axis=1)
            if rows.start:
                degrees[k, : rows.start] += affinities[:, : rows.start].sum(axis=0)
                affinities[:, : rows.start] *= 2
            np.matmul(affinities, x[: rows.stop], out=products[k, rows])
    return scales


class _Distances:
    """Between the members of one class. Those lost in rounding, as between copies, are exactly zero."""

    def __init__(self, x: np.ndarray) -> None:
        self._x = x
        self.norms = np.einsum("ij,ij->i", x, x)
        self._whole = _to_distances(x @ x.T, self.norms, 0) if len(x) ** 2 <= HELD_PRODUCTS else None

    def squared(self, rows: slice, n_columns: int) -> np.ndarray:
        if self._whole is None:
            return _to_distances(self._x[rows] @ self._x[:n_columns].T, self.norms, rows.start)
        return np.ascontiguousarray(self._whole[rows, :n_columns])

    def scales(self, ks: Sequence[int]) -> np.ndarray:
        n = len(self._x)
        ranks = np.minimum(ks, n - 1)  # rank 0 is the point itself
        scales = np.empty((len(ks), n), self._x.dtype)
        for rows in blocks(slice(0, n), min(_STRIP, 1 + HELD_PRODUCTS // n)):
            nearest = np.partition(self.squared(rows, n), ranks.max(), axis=1)[:, : ranks.max() + 1]
            scales[:, rows] = np.sqrt(np.sort(nearest, axis=1)[:, ranks].T)
        return scales


@njit(nogil=True, cache=True, fastmath=FAST)
def _to_distances(products: np.ndarray, norms: np.ndarray, first: int) -> np.ndarray:
    """Turn the inner products of the rows from `first` on into squared distances, in place."""
    for i in range(len(products)):
        own = norms[first + i]
        noise = norms.dtype.type(1e-13 * own)
        for j in range(products.shape[1]):
            squared = own + norms[j] - products[i, j] - products[i, j]
            products[i, j] = squared if squared > noise else 0
    return products


@njit(nogil=True, cache=True, fastmath=FAST)
def _exponents(squared: np.ndarray, closeness: np.ndarray, first: int, floor: float) -> np.ndarray:
    """Those of (10) for the rows from `first` on. The `floor` keeps out subnormal numbers, which are slow."""
    exponents = np.empty_like(squared)
    for i in range(len(squared)):
        own = -closeness[first + i]
        for j in range(squared.shape[1]):
            exponents[i, j] = max(squared[i, j] * closeness[j] * own, floor)
        exponents[i, first + i] = floor  # a point's pair with itself would add only rounding
    return exponents


@njit(nogil=True, cache=True, fastmath=FAST)
def _add_twice(block: np.ndarray, weight: float, share: float, sums: np.ndarray, corner: int) -> None:
    """From `corner` on, add ``weight * block`` to the first of `sums`, and `share` of that to the second."""
    for i in range(len(block)):
        values = block[i, i:]
        whole = sums[0, corner + i, corner + i :]
        shared = sums[1, corner + i, corner + i :]
        for j in range(len(values)):
            whole[j] += weight * values[j]
            shared[j] += weight * share * values[j]
