"""Local Fisher discriminant analysis (Sugiyama, 2006)."""

from collections.abc import Sequence
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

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
        n, d = classes.x.shape
        sums = np.zeros((len(ks), 2, d, d))
        batches = [classes.parts[i::4] for i in range(min(4, len(classes.parts)))]
        for part in imap(partial(_class_sums, classes.centred, ks), batches, local=True):
            sums += part
        total = classes.within + classes.between
        scatters = [(within, total - distant / n - within) for within, distant in sums + sums.swapaxes(2, 3)]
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


def _class_sums(centred: np.ndarray, ks: list[int], parts: list[slice]) -> np.ndarray:
    """For each K, half of ``sum_c P_c / n_c`` and half of ``sum_c (n_c S_c - P_c)``."""
    sums = np.zeros((len(ks), 2, centred.shape[1], centred.shape[1]))
    for size in sorted({part.stop - part.start for part in parts}):  # equal classes share their products
        members = [centred[part] for part in parts if part.stop - part.start == size]
        x = np.concatenate(members)
        plain = size * (x.T @ x)
        for k, pulls in enumerate(np.concatenate([_laplacian_products(m, ks) for m in members], axis=1)):
            pairs = x.T @ pulls
            sums[k, 0] += pairs / (2 * size)
            sums[k, 1] += (plain - pairs) / 2
    return sums


def _laplacian_products(x: np.ndarray, ks: list[int]) -> np.ndarray:
    """``L x`` for each K, where L is the Laplacian of one class's affinities (10)."""
    blocks = row_blocks(len(x), len(x))
    whole = _squared_distances(x, blocks[0]) if len(blocks) == 1 else None
    scales = local_scales(x, ks) if whole is None else _kth(whole, ks)
    products = np.empty((len(ks), *x.shape))
    for rows in blocks:
        squared = _squared_distances(x, rows) if whole is None else whole
        for k, closeness in enumerate(1 / np.maximum(scales, 1e-100)):
            laplacian = squared * closeness
            laplacian *= -closeness[rows, None]
            np.exp(np.maximum(laplacian, -200, out=laplacian), out=laplacian)
            laplacian[np.arange(len(laplacian)), np.arange(len(x))[rows]] -= laplacian.sum(axis=1)
            np.matmul(laplacian, x, out=products[k, rows])
    return np.negative(products, out=products)
