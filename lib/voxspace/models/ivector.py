"""I-vectors: each utterance's place in the total-variability space (Dehak and others, 2011)."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from voxspace.errors import InputError
from voxspace.lazy import Lazy, chunks
from voxspace.models import products
from voxspace.models.frames import HELD_BYTES, sum_parts
from voxspace.models.products import PAD, row_times
from voxspace.models.ubm import UBM
from voxspace.parallel import imap, pmap
from voxspace.simd import LANES, entry, full, load, store, total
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
        log_likelihood, weighted, cross, second = sum_parts(
            imap(task, chunks(batches, 2), local=not streamed)
        )
        weighted = _unpacked(weighted, self.n_components)
        second = _unpacked(second, self.n_components)
        weighted += 1e-6 * np.eye(self.n_components)  # a Gaussian may have seen no frame
        t = np.linalg.solve(weighted, cross.swapaxes(1, 2)).swapaxes(1, 2)
        self.components_ = (t @ np.linalg.cholesky(second / n)).astype(np.float32)  # minimum divergence
        return float(log_likelihood) / n


def _statistics(ubm: UBM, sequences: Sequence[np.ndarray]) -> Statistics:
    """Counts N, and sums F centred and scaled by each Gaussian, a row an utterance."""
    counts = np.empty((len(sequences), len(ubm.weights_)), np.float32)
    centred = np.empty((len(sequences), *ubm.means_.shape), np.float32)
    deviations = np.sqrt(ubm.variances_)
    for u, (count, sums) in enumerate(ubm.each_statistics(sequences)):
        counts[u] = count
        centred[u] = (sums - count[:, None] * ubm.means_) / deviations
    return counts, centred.reshape(len(counts), -1)


@cached
def _stored_statistics(ubm: UBM, sequences: Sequence[np.ndarray]) -> Statistics:
    return _statistics(ubm, sequences)


def _kept(rank: int) -> tuple[np.ndarray, ...]:
    """The rows and columns of a symmetric matrix that are stored: the upper half, in whole runs of `PAD`."""
    rows, columns = np.indices((rank, rank + -rank % PAD))
    return np.nonzero(columns >= rows - rows % PAD)


def _unpacked(packed: np.ndarray, rank: int) -> np.ndarray:
    rows, columns = _kept(rank)
    inside = np.flatnonzero(columns < rank)
    places = np.empty((rank, rank), int)
    places[columns[inside], rows[inside]] = inside
    places[rows[inside], columns[inside]] = inside
    return packed.take(places, axis=-1)


def _squares(t: np.ndarray) -> np.ndarray:
    """``T_k' T_k`` for each Gaussian, packed."""
    rows, columns = _kept(t.shape[2])
    return np.array([(part.T @ products.padded(part))[rows, columns] for part in t])


def _posteriors(
    t: np.ndarray, squares: np.ndarray, batch: Statistics
) -> tuple[np.ndarray, np.ndarray, float]:
    """Each utterance's ``E[w]`` and packed ``E[w w']``, and the log-likelihood of all."""
    counts, sums = batch
    rank = t.shape[2]
    linear = products.padded(sums @ t.reshape(-1, rank))
    means = products.empty(*linear.shape)
    moments = counts @ squares
    upper = products.padded(np.zeros((rank, rank)))
    inverse = products.padded(np.zeros((rank, rank)))
    log_likelihood = _solve(moments, linear, means, upper, inverse)
    return means[:, :rank], moments, log_likelihood


def _ivectors(ubm: UBM, t: np.ndarray, squares: np.ndarray, sequences: Sequence[np.ndarray]) -> np.ndarray:
    return _posteriors(t, squares, _statistics(ubm, sequences))[0].astype(float)


def _expect(t: np.ndarray, squares: np.ndarray, batches: Sequence[Statistics]) -> tuple[np.ndarray, ...]:
    counts, sums = map(np.concatenate, zip(*batches, strict=True))
    means, moments, log_likelihood = _posteriors(t, squares, (counts, sums))
    cross = (sums.T @ means).reshape(t.shape)
    return np.array(log_likelihood), counts.T @ moments, cross, moments.sum(axis=0)


@njit(nogil=True, cache=True, error_model="numpy")
def _solve(
    packed: np.ndarray, linear: np.ndarray, means: np.ndarray, upper: np.ndarray, inverse: np.ndarray
) -> float:
    """Turn each ``sum_k N_k T_k' T_k`` into ``E[w w']``, fill in `means`, and return the log-likelihood.

    A precision is that sum plus ``I``. `upper` is room for its Cholesky factor ``U``, and `inverse` for
    ``W = inv(U')``, so that the covariance is ``W' W``. LAPACK takes several times as long at these sizes.
    """
    rank, width = upper.shape
    whitened = np.empty((1, rank), np.float32)
    log_likelihood = 0.0
    for u in range(len(packed)):
        place = 0
        for i in range(rank):
            for j in range(i - i % PAD, width, LANES):
                store(upper, i, j, load(packed, u, place) - row_times(upper.T, i, upper, j, 0, i))
                place += LANES
            pivot = math.sqrt(1 + max(upper[i, i], 0))  # only rounding can make it negative
            scale = full(1 / pivot)
            for j in range(i - i % PAD, width, LANES):
                store(upper, i, j, load(upper, i, j) * scale)
            for j in range(0, i, LANES):
                store(inverse, i, j, full(-1 / pivot) * row_times(upper.T, i, inverse, j, j, i))
            inverse[i, i] = 1 / pivot
            terms = full(0)
            for j in range(0, i + 1, LANES):
                terms += load(inverse, i, j) * load(linear, u, j)
            whitened[0, i] = total(terms)
            log_likelihood += whitened[0, i] ** 2 / 2 - math.log(pivot)
        for j in range(0, width, LANES):
            store(means, u, j, row_times(whitened, 0, inverse, j, j, rank))
        place = 0
        for i in range(rank):
            for j in range(i - i % PAD, width, LANES):
                covariance = row_times(inverse.T, i, inverse, j, max(i, j), rank)
                store(packed, u, place, covariance + entry(means, u, i) * load(means, u, j))
                place += LANES
    return log_likelihood
