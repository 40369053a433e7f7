"""Sequences in blocks of rows ``[x, x^2, 1]``, on which Gaussians are matrix products."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from voxspace.errors import InputError
from voxspace.lazy import Lazy, chunks
from voxspace.parallel import imap, pmap, single_threaded
from voxspace.sequences import checked, sequence_list
from voxspace.storage.jit import njit

BLOCK_FRAMES = 3000  # sized for the processor's cache
HELD_BYTES = 2**28  # training data beyond this is read again on each pass


class Block(NamedTuple):
    """Whole sequences, centred: float32 rows ``[x, x^2, 1]``, and each sequence's first row and length."""

    rows: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray


class Frames:
    """Training sequences: their moments, a random sample of frames, and repeated passes over all.

    Attributes
    ----------
    mean, variance : (n_features,) arrays
        A feature that is constant, or only the rounding noise of a filter, is given variance 1.
    """

    def __init__(self, sequences: Sequence[np.ndarray]) -> None:
        sequences = sequence_list(sequences)
        if len(sequences) == 0:
            raise InputError("There are no sequences to train on.")
        self.sequences = sequences
        origin = checked(sequences[0])[0]
        moments = pmap(partial(_moments, origin), _slices(sequences), local=True)
        self.lengths = np.concatenate([lengths for lengths, _ in moments])
        self.n = int(self.lengths.sum())
        offset, square = np.sum([sums for _, sums in moments], axis=0) / self.n
        self.mean, variance = origin + offset, square - offset**2
        rounding_noise = min(1e-12 * variance.max(), 1e-10)
        self.variance = np.where(variance > max(rounding_noise, 0), variance, 1.0)
        if self.variance.min() < 1e-30:
            raise InputError("The frames vary by too little for single precision. Scale them up.")
        self.streamed = self.n * (2 * len(origin) + 1) * 4 > HELD_BYTES
        task = (np.cumsum(self.lengths) - self.lengths) // (BLOCK_FRAMES * (32 if self.streamed else 2))
        ends = [0, *(np.flatnonzero(np.diff(task)) + 1), len(task)]
        parts = [sequences[first:last] for first, last in pairwise(ends)]
        self._tasks = parts if self.streamed else pmap(partial(_held, self.mean), parts, local=True)

    def total(self, func: Callable[[Block], tuple[np.ndarray, ...]]) -> list[np.ndarray]:
        """Sum the arrays that `func` gives for each block, in float64 and in a fixed order."""
        task = partial(_total, func, self.mean if self.streamed else None)
        with single_threaded():  # even for one task, so that rounding is the same inside a sweep and outside
            return sum_parts(imap(task, self._tasks, local=not self.streamed))

    def sample(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """At most `size` frames, less the mean, drawn without replacement."""
        drawn = np.sort(rng.choice(self.n, min(size, self.n), replace=False))
        ends = np.cumsum(self.lengths)
        rows = np.split(drawn, np.searchsorted(drawn, ends[:-1]))
        picked = [np.asarray(self.sequences[i])[r - ends[i]] for i, r in enumerate(rows) if len(r)]
        return np.concatenate(picked) - self.mean


def blocks(sequences: Sequence[np.ndarray], centre: np.ndarray) -> Iterator[Block]:
    """Pack consecutive sequences into blocks."""
    pending, size = [], 0
    for i, x in enumerate(sequences, 1):
        pending.append(checked(x, len(centre)))
        size += len(x)
        if size >= BLOCK_FRAMES or i == len(sequences):
            lengths = np.array([len(x) for x in pending])
            yield Block(expand(pending, centre), np.cumsum(lengths) - lengths, lengths)
            pending, size = [], 0


def expand(sequences: list[np.ndarray], centre: np.ndarray) -> np.ndarray:
    """The rows of a `Block`."""
    x = np.empty((sum(map(len, sequences)), len(centre)))
    np.concatenate(sequences, out=x)
    rows = np.empty((len(x), 2 * len(centre) + 1), np.float32)
    _fill(rows, x, np.array(centre, float))
    if not np.isfinite(rows.max()):
        raise InputError("A sequence holds NaN or infinity.")
    return rows


@njit(nogil=True, cache=True)
def _fill(rows: np.ndarray, x: np.ndarray, centre: np.ndarray) -> None:
    d = x.shape[1]
    for t in range(len(x)):
        for j in range(d):
            centred = np.float32(x[t, j] - centre[j])
            rows[t, j] = centred
            rows[t, np.uintp(d + j)] = centred * centred  # an index that may be negative is not vectorised
        rows[t, 2 * d] = 1


def over_chunks[T](func: Callable[[Sequence], T], sequences: Sequence) -> list[T]:
    """Apply `func` to slices of the sequences in parallel. Only lazy ones are worth sending to a cluster."""
    return pmap(func, _slices(sequences), local=not isinstance(sequences, Lazy))


def _slices(sequences: Sequence) -> list[Sequence]:
    """Enough tasks to share out, yet large ones if there are many sequences, which may be short."""
    return chunks(sequences, min(max(len(sequences) // 32, 8), 128))


def _moments(origin: np.ndarray, sequences: Sequence[np.ndarray]) -> tuple[list[int], np.ndarray]:
    lengths, sums = [], np.zeros((2, len(origin)))
    for x in sequences:
        x = np.subtract(checked(x, len(origin)), origin, dtype=float)
        lengths.append(len(x))
        sums += np.ones(len(x)) @ x, np.einsum("ij,ij->j", x, x)
    if not np.isfinite(sums).all():
        raise InputError("A sequence holds NaN or infinity.")
    return lengths, sums


def _held(centre: np.ndarray, sequences: Sequence[np.ndarray]) -> list[Block]:
    return list(blocks(sequences, centre))


def _total(func: Callable, centre: np.ndarray | None, task: Sequence) -> list[np.ndarray]:
    return sum_parts(map(func, task if centre is None else blocks(task, centre)))


def sum_parts(results: Iterator[Sequence[np.ndarray]]) -> list[np.ndarray]:
    """Add up the results' first arrays, their second, and so on, in float64."""
    totals = [np.array(part, float) for part in next(results)]
    for result in results:
        for total, part in zip(totals, result, strict=True):
            total += part
    return totals
