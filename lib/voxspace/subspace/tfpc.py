"""Time-frequency principal components: PCA of frames together with their context."""

import copy
import numbers
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from voxspace.errors import InputError
from voxspace.limits import MAX_WIDTH
from voxspace.sequences import checked, sequence_list
from voxspace.subspace.discriminant import with_fixed_signs

Components = int | Sequence[int] | None


class TFPC(TransformerMixin, BaseEstimator):
    """A filter ``f_t = H X_t`` on the expanded frames ``X_t = [x_(t+q) - m; ...; x_(t-q) - m]``.

    The rows of H are eigenvectors of the block Toeplitz matrix of lagged covariances. No lag crosses from
    one sequence to the next; beyond its ends a sequence is taken to equal the mean.
    See the ``tfpc`` notebook.

    Parameters
    ----------
    order : int
        q, the frames of context on each side.
    components : int or list of int, optional
        How many leading components to keep, or which, counted from 0. By default all.

    Attributes
    ----------
    contextual_covariance_ : ((2q + 1) p, (2q + 1) p) array
    components_ : (n_components, (2q + 1) p) array
    eigenvalues_ : (n_components,) array
    spectrum_, basis_ : all the eigenvalues, falling, and their vectors as rows

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(100, 3))
    >>> TFPC(order=2, components=[0, 1, 9]).fit_transform([x])[0].shape
    (100, 3)
    """

    def __init__(self, order: int = 4, components: Components = None) -> None:
        self.order = order
        self.components = components

    def fit(
        self, sequences: Sequence[np.ndarray], y: object = None, masks: Sequence[np.ndarray] | None = None
    ) -> Self:
        """Estimate the filter on (n_frames, p) arrays, or on the frames of them that `masks` mark."""
        sequences = sequence_list(sequences)
        if len(sequences) == 0:
            raise InputError("There are no sequences to train on.")
        p, width = checked(sequences[0]).shape[1], 2 * self.order + 1
        if not 1 <= width * p <= MAX_WIDTH:
            raise InputError(f"The order is from 0 to {(MAX_WIDTH // p - 1) // 2} here, not {self.order}.")
        total, n, lagged = np.zeros(p), 0, np.zeros((width, p, p))
        for i, x in enumerate(sequences):
            kept = checked(x, p)[slice(None) if masks is None else masks[i]]
            total, n = total + kept.sum(axis=0, dtype=float), n + len(kept)
        if not n or not np.isfinite(total).all():
            raise InputError("TFPC needs some frames, and no NaN or infinity among them.")
        self.mean_ = total / n
        for i, x in enumerate(sequences):
            x = (checked(x, p) - self.mean_) * (1 if masks is None else np.asarray(masks[i])[:, None])
            for k in range(min(width, len(x))):
                lagged[k] += x[k:].T @ x[: len(x) - k] / n
        self.contextual_covariance_ = np.block(
            [[lagged[j - i] if j >= i else lagged[i - j].T for j in range(width)] for i in range(width)]
        )
        values, vectors = np.linalg.eigh(self.contextual_covariance_)
        self.spectrum_, self.basis_ = values[::-1].copy(), with_fixed_signs(vectors.T[::-1])
        return self._choose()

    def select(self, components: Components) -> Self:
        """A fitted copy that keeps other components, with no new pass over the data."""
        check_is_fitted(self)
        return copy.copy(self).set_params(components=components)._choose()

    def transform(self, sequences: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Filter each sequence, keeping its length."""
        check_is_fitted(self)
        return [self.filter(x) for x in sequence_list(sequences)]

    def filter(self, x: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
        """Filter one sequence. With `mask`, only those frames are returned, with their true context."""
        expanded = self.expand(x, mask)
        return expanded @ self.components_.T.astype(expanded.dtype)

    def expand(self, x: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
        """The expanded frames ``X_t``, as rows."""
        x, q, p = checked(x, len(self.mean_)), self.order, len(self.mean_)
        backwards = np.zeros((len(x) + 2 * q, p), np.result_type(x.dtype, np.float32))
        np.subtract(x[::-1], self.mean_.astype(backwards.dtype), out=backwards[q : q + len(x)])
        windows = sliding_window_view(backwards.ravel(), (2 * q + 1) * p)[::p][::-1]
        return windows.copy() if mask is None else windows[mask]

    def _choose(self) -> Self:
        size = len(self.spectrum_)
        wanted = size if self.components is None else self.components
        chosen = np.arange(int(wanted)) if isinstance(wanted, numbers.Integral) else np.asarray(wanted)
        if chosen.dtype.kind != "i" or not chosen.size or len(set(chosen) & set(range(size))) < chosen.size:
            raise InputError(f"Cannot keep components {wanted} of the {size} that order {self.order} gives.")
        self.indices_ = np.sort(chosen)
        self.components_, self.eigenvalues_ = self.basis_[self.indices_], self.spectrum_[self.indices_]
        return self
