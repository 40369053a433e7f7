"""Labelled vectors sorted by class, with the scatter matrices that every discriminant starts from."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from voxspace.errors import InputError
from voxspace.parallel import pmap
from voxspace.subspace.rows import aligned_zeros

BLOCK_ROWS = 1024  # so that the products of two blocks stay in the processor's cache


class Classes:
    """Vectors about their overall mean, in an order that does not depend on the order given.

    Attributes
    ----------
    x : (n, d) array
    parts : list of slice
        The rows of each class.
    codes : (n,) array
        The number of each row's class.
    """

    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        self.labels, codes = np.unique(y, return_inverse=True)
        if len(self.labels) < 2:
            raise InputError("Discriminant analysis needs two classes or more, but got 1 class.")
        self.counts = np.bincount(codes)
        self.mean = x.mean(axis=0)
        signature = np.einsum("ij,j->i", x, np.sqrt(np.arange(2, x.shape[1] + 2)))  # breaks ties alike
        order = np.lexsort((signature, codes))
        self.codes = codes[order]
        ends = np.cumsum(self.counts).tolist()
        self.parts = [slice(first, last) for first, last in pairwise([0, *ends])]
        self.x = aligned_zeros(*x.shape)
        self.means = np.empty((len(self.parts), x.shape[1]))

        def fill(batch: slice) -> None:
            for code, part in enumerate(self.parts[batch], batch.start):
                np.subtract(x[order[part]], self.mean, out=self.x[part])
                self.means[code] = self.x[part].mean(axis=0)

        batch_size = max(1, len(self.parts) * 2**20 // x.size)
        pmap(fill, blocks(slice(0, len(self.parts)), batch_size), local=True)

    @cached_property
    def centred(self) -> np.ndarray:
        """Each vector less its class's mean."""
        centred = np.empty_like(self.x)
        for part, mean in zip(self.parts, self.means, strict=True):
            np.subtract(self.x[part], mean, out=centred[part])
        return centred

    @cached_property
    def within(self) -> np.ndarray:
        """Equation (1) of the LFDA paper."""
        return self.centred.T @ self.centred

    @cached_property
    def between(self) -> np.ndarray:
        """Equation (2)."""
        return (self.means.T * self.counts) @ self.means

    @cached_property
    def ledoit_wolf(self) -> float:
        """Ledoit and Wolf's shrinkage for the within-class covariance."""
        n, d = self.x.shape
        squares = np.vdot(self.within, self.within)
        spread = squares - np.trace(self.within) ** 2 / d
        noise = np.sum(np.einsum("ij,ij->i", self.centred, self.centred) ** 2) - squares / n
        return float(np.clip(noise / spread, 0, 1)) if spread > 0 else 0.0


def blocks(rows: slice, size: int | None = None) -> list[slice]:
    """Cut `rows` into near-equal slices of at most `size`, or `BLOCK_ROWS`."""
    n_rows = rows.stop - rows.start
    n_blocks = -(-n_rows // (size or BLOCK_ROWS))
    edges = [rows.start + n_rows * i // (n_blocks or 1) for i in range(n_blocks + 1)]
    return [slice(first, last) for first, last in pairwise(edges)]
