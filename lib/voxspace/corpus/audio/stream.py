"""An open audio file, whichever library decodes it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import soxr
from numpy.typing import NDArray

Samples = NDArray[np.float32]

BLOCK = 1 << 17


@dataclass(frozen=True)
class Stream:
    """An open audio file.

    `frames` is the length that its header promises, if that can be relied on. `blocks(first)`
    yields (n, channels) arrays from frame `first`, which must be 0 unless it is `seekable`.
    `floats` says that the samples are stored as such, and so may be on any scale. In a `sphere` file,
    `frames` may count the samples of all channels together.
    """

    rate: int
    channels: int
    frames: int | None
    codec: str
    seekable: bool
    floats: bool
    blocks: Callable[[int], Iterator[Samples]]
    sphere: bool = False


def resampled(blocks: Iterable[Samples], source: int, target: int, channels: int = 1) -> Iterator[Samples]:
    """Change the rate of consecutive (n, channels) blocks."""
    if source == target:
        yield from blocks
        return
    resampler = soxr.ResampleStream(source, target, channels, dtype="float32")
    yield from map(resampler.resample_chunk, blocks)
    yield resampler.resample_chunk(np.empty((0, channels), np.float32), last=True)


def conformed(pieces: Iterable[tuple[int, Samples]], rate: int, channels: int) -> Iterator[Samples]:
    """Bring blocks, each with its own rate, to the rate and channels that their recording began with."""
    for own_rate, run in groupby(pieces, key=lambda piece: piece[0]):
        blocks = (_with_channels(block, channels) for _, block in run)
        yield from resampled(blocks, own_rate, rate, channels)


def _with_channels(block: Samples, channels: int) -> Samples:
    if block.shape[1] == channels:
        return block
    return block.mean(axis=1, keepdims=True).repeat(channels, axis=1)
