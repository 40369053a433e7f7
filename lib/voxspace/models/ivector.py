"""I-vectors: each utterance's place in the total-variability space (Dehak and others, 2011)."""

from collections.abc import Sequence
from functools import partial
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from voxspace.errors import InputError
from voxspace.lazy import Lazy, chunks
from voxspace.models.frames import HELD_BYTES
from voxspace.models.ubm import UBM
from voxspace.parallel import imap, pmap
from voxspace.storage.cache import cached
from voxspace.storage.jit import njit

_BATCH = 128  # utterances whose posteriors are held at once
Statistics = tuple[np.ndarray, np.ndarray]


class IVectorExtractor(TransformerMixin, BaseEstimator):
    """Train a UBM and a total-variability matrix, and give each sequence its posterior mean.

    An utterance's Gaussian means are modelled as ``m + T w``, with a standard normal `w`. `T` is trained by
    EM with the minimum-divergence step. Sequences may be lazy and larger than memory.

    Parameters
    ----------
    n_components : int
        The rank of `T`.
    n_gaussians, ubm_iter : int
        The UBM's size and its cap on iterations.

    Attributes
    ----------
    components_ : (n_gaussians, n_features, n_components) array
        `T`, in units of each Gaussian's deviations.
    ubm_ : UBM
    history_ : (n_iter,) array
        The log-likelihood an utterance, less that under the UBM, before each update.

    Examples
    --------
    >>> sequences = list(np.random.default_rng(0).normal(size=(20, 50, 4)))
    >>> IVectorExtractor(3, n_gaussians=2).fit_transform(sequences).shape
    (20, 3)
    """

    def __init__(
        self,
        n_components: int = 200,
        n_gaussians: int = 128,
        n_iter: int = 5,
        ubm_iter: int = 10,
        random_state: int | None = 0,
    ) -> None:
        self.n_components = n_components
        self.n_gaussians = n_gaussians
        self.n_iter = n_iter
        self.ubm_iter = ubm_iter
        self.random_state = random_state

    def fit(self, sequences: Sequence[np.ndarray], y: object = None) -> Self:
        """Train on a list of (n_frames, n_features) arrays."""
        ubm = UBM(self.n_gaussians, self.ubm_iter, random_state=self.random_state).fit(sequences)
        if not 1 <= self.n_components <= ubm.means_.size:
            raise InputError(f"The rank must be from 1 to {ubm.means_.size}, not {self.n_components}.")
        self.ubm_ = ubm
        streamed = len(sequences) * ubm.means_.size * 4 > HELD_BYTES
        parts = chunks(sequences, _BATCH)
        batches: Sequence[Statistics] = Lazy(partial(_stored_statistics, ubm), parts)
        if not streamed:
            batches = pmap(partial(_statistics, ubm), parts, local=not isinstance(sequences, Lazy))
        rng = np.random.default_rng(self.random_state)
        self.components_ = rng.normal(0, 0.01, (*ubm.means_.shape, self.n_components)).astype(np.float32)
        self.history_ = np.array([self._step(batches, len(sequences), streamed) for _ in range(self.n_iter)])
        return self

    def transform(self, sequences: Sequence[np.ndarray]) -> np.ndarray:
        """The (n_sequences, n_components) i-vectors."""
        check_is_fitted(self)
        task = partial(_ivectors, self.ubm_, self.components_, _squares(self.components_))
        return np.concatenate(pmap(task, chunks(sequences, _BATCH), local=not isinstance(sequences, Lazy)))

    def _step(self, batches: Sequence[Statistics], n: int, streamed: bool) -> float:
        task = partial(_expect, self.components_, _squares(self.components_))
        totals = [0.0] * 4
        for result in imap(task, chunks(batches, 2), local=not streamed):
            totals = [total + part.astype(float) for total, part in zip(totals, result, strict=True)]
        log_likelihood, weighted, cross, second = map(np.asarray, totals)
        weighted += 1e-6 * np.eye(self.n_components)  # a Gaussian may have seen no frame
        t = np.linalg.solve(weighted, cross.swapaxes(1, 2)).swapaxes(1, 2)
        self.components_ = (t @ np.linalg.cholesky(second / n)).astype(np.float32)  # minimum divergence
        return float(log_likelihood) / n


def _statistics(ubm: UBM, sequences: Sequence[np.ndarray]) -> Statistics:
    """Counts N, and sums F centred and scaled by each Gaussian, a row an utterance."""
    counts, sums = map(np.array, zip(*map(ubm.statistics, sequences), strict=True))
    centred = (sums - counts[..., None] * ubm.means_) / np.sqrt(ubm.variances_)
    return counts.astype(np.float32), centred.reshape(len(counts), -1).astype(np.float32)


@cached
def _stored_statistics(ubm: UBM, sequences: Sequence[np.ndarray]) -> Statistics:
    return _statistics(ubm, sequences)


def _squares(t: np.ndarray) -> np.ndarray:
    return (t.swapaxes(1, 2) @ t).reshape(len(t), -1)


def _natural(t: np.ndarray, squares: np.ndarray, batch: Statistics) -> tuple[np.ndarray, np.ndarray]:
    """Each posterior's precision ``I + sum_k N_k T_k' T_k``, and ``T' F``."""
    rank = t.shape[2]
    precisions = batch[0] @ squares
    precisions[:, :: rank + 1] += 1
    return precisions.reshape(-1, rank, rank), batch[1] @ t.reshape(-1, rank)


def _ivectors(ubm: UBM, t: np.ndarray, squares: np.ndarray, sequences: Sequence[np.ndarray]) -> np.ndarray:
    precisions, linear = _natural(t, squares, _statistics(ubm, sequences))
    return np.linalg.solve(precisions.astype(float), linear[..., None])[..., 0]


def _expect(t: np.ndarray, squares: np.ndarray, batches: Sequence[Statistics]) -> tuple[np.ndarray, ...]:
    counts, sums = map(np.concatenate, zip(*batches, strict=True))
    moments, linear = _natural(t, squares, (counts, sums))
    means, log_likelihood = _to_moments(moments, linear)
    weighted = np.tensordot(counts.T, moments, 1)
    return np.array(log_likelihood), weighted, (sums.T @ means).reshape(t.shape), moments.sum(axis=0)


@njit(nogil=True, cache=True)
def _to_moments(precisions: np.ndarray, linear: np.ndarray) -> tuple[np.ndarray, float]:
    """Turn precisions into ``E[w w']`` in place; return the means and the log-likelihood."""
    means, log_likelihood = np.empty_like(linear), 0.0
    for u, precision in enumerate(precisions):
        log_determinant = 2 * np.log(np.diag(np.linalg.cholesky(precision))).sum()
        covariance = np.linalg.inv(precision)
        means[u] = covariance @ linear[u]
        log_likelihood += (means[u] @ linear[u] - log_determinant) / 2
        for i in range(len(precision)):
            for j in range(len(precision)):
                precision[i, j] = covariance[j, i] + means[u, i] * means[u, j]
    return means, log_likelihood
