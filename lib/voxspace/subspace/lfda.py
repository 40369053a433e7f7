"""Local Fisher discriminant analysis (Sugiyama, 2006)."""

from collections.abc import Sequence
from functools import partial, reduce
from itertools import pairwise, product
from typing import Self

import numpy as np
from joblib import cpu_count
from numpy.typing import ArrayLike

from voxspace.lazy import chunks
from voxspace.parallel import imap
from voxspace.subspace.discriminant import Discriminant, Scatters
from voxspace.subspace.scatter import Classes, row_blocks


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
        # With P_c a class's affinity-weighted scatter of pairs and S_c its plain scatter,
        #   S_w = sum_c P_c / n_c    and    S_b = S_total - sum_c (n_c S_c - P_c) / n - S_w.
        ks = sorted({estimator.n_neighbors for estimator in estimators})
        batches = [classes.parts[i :: cpu_count()] for i in range(min(cpu_count(), len(classes.parts)))]
        *pairs, (plain, sized) = reduce(
            np.add, imap(partial(_class_sums, classes.x, ks), batches, local=True)
        )
        total, n = plain + classes.between, len(classes.x)
        scatters = [(within, total - (sized - near) / n - within) for within, near in pairs]
        return [scatters[ks.index(estimator.n_neighbors)] for estimator in estimators]


def local_scales(x: ArrayLike, ks: Sequence[int]) -> np.ndarray:
    """For each K, the distance from each point of one class to its K-th neighbour, or to its farthest.

    Examples
    --------
    >>> local_scales([[0], [1], [3], [7], [15]], [2]).round(6).tolist()
    [[3.0, 2.0, 3.0, 6.0, 12.0]]
    """
    points = np.asarray(x, float)
    blocks = row_blocks(len(points), len(points))
    return np.concatenate([_kth(_squared_distances(points, rows), ks) for rows in blocks], axis=1)


def _kth(squared: np.ndarray, ks: Sequence[int]) -> np.ndarray:
    ranks = np.minimum(ks, squared.shape[1] - 1)  # rank 0 is the point itself
    nearest = np.partition(squared, ranks.max(), axis=1)[:, : ranks.max() + 1]
    return np.sqrt(np.sort(nearest, axis=1)[:, ranks].T)


def _squared_distances(x: np.ndarray, rows: slice) -> np.ndarray:
    """Distances that are lost in rounding, those between copies among them, are exactly zero."""
    norms = np.einsum("ij,ij->i", x, x)
    squared = x[rows] @ x.T
    squared *= -2
    squared += norms
    squared += norms[rows, None]
    squared[squared < 1e-13 * norms[rows, None]] = 0
    return squared


def _class_sums(vectors: np.ndarray, ks: list[int], parts: list[slice]) -> np.ndarray:
    """For each K, ``sum_c P_c / n_c`` and ``sum_c P_c``; then ``sum_c S_c`` and ``sum_c n_c S_c``."""
    d = vectors.shape[1]
    sums, edges = np.zeros((len(ks) + 1, 2, d, d)), np.linspace(0, d, 5).astype(int)
    for size in sorted({part.stop - part.start for part in parts}):  # equal classes share their products
        for group in chunks([part for part in parts if part.stop - part.start == size], 1 + 1500 // size):
            x = np.array([vectors[part] for part in group])
            x -= x.mean(axis=1, keepdims=True)
            pulls = np.empty((len(ks), *x.shape))
            for i, members in enumerate(x):
                _laplacian_products(members, ks, pulls[:, i])
            x = x.reshape(-1, d)
            plain = x.T @ x
            sums[-1, 0] += plain
            sums[-1, 1] += size * plain
            for k, (first, last) in product(range(len(ks)), pairwise(edges)):  # one triangle, in strips
                strip = x[:, first:last].T @ pulls[k].reshape(-1, d)[:, first:]
                sums[k, 0, first:last, first:] -= strip / size
                sums[k, 1, first:last, first:] -= strip
    return np.triu(sums) + np.triu(sums, 1).swapaxes(2, 3)


def _laplacian_products(x: np.ndarray, ks: list[int], products: np.ndarray) -> None:
    """Write ``-L x`` for each K, where L is the Laplacian of one class's affinities (10)."""
    blocks = row_blocks(len(x), len(x))
    whole = _squared_distances(x, blocks[0]) if len(blocks) == 1 else None
    scales = local_scales(x, ks) if whole is None else _kth(whole, ks)
    for rows in blocks:
        squared = _squared_distances(x, rows) if whole is None else whole
        for k, closeness in enumerate(1 / np.maximum(scales, 1e-100)):
            laplacian = squared * closeness
            laplacian *= -closeness[rows, None]
            np.exp(np.maximum(laplacian, -200, out=laplacian), out=laplacian)
            laplacian[np.arange(len(laplacian)), np.arange(len(x))[rows]] -= laplacian.sum(axis=1)
            np.matmul(laplacian, x, out=products[k, rows])
