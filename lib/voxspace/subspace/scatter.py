"""Labelled vectors sorted by class, with the scatter matrices that every discriminant starts from."""

from functools import cached_property

import numpy as np

from voxspace.errors import InputError

BLOCK_CELLS = 2**22  # distances held at once by one task


class Classes:
    """Vectors about their overall mean, in an order that does not depend on the order given.

    Attributes
    ----------
    x : (n, d) array
    parts : list of slice
        The rows of each class.
    """

    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        self.labels, codes = np.unique(y, return_inverse=True)
        if len(self.labels) < 2:
            raise InputError("Discriminant analysis needs two classes or more, but got 1 class.")
        self.counts = np.bincount(codes)
        self.mean = x.mean(axis=0)
        signature = np.einsum("ij,j->i", x, np.sqrt(np.arange(2, x.shape[1] + 2)))  # breaks ties alike
        self.x = x[np.lexsort((signature, codes))]
        self.x -= self.mean
        ends = np.cumsum(self.counts)
        self.parts = [slice(end - n, end) for end, n in zip(ends, self.counts, strict=True)]
        self.means = np.array([self.x[part].mean(axis=0) for part in self.parts])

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


def row_blocks(n_rows: int, n_columns: int) -> list[slice]:
    """Slices of the rows of a distance matrix, each of at most `BLOCK_CELLS` cells."""
    size = max(1, BLOCK_CELLS // n_columns)
    return [slice(first, min(first + size, n_rows)) for first in range(0, n_rows, size)]
