"""Read audio of any common format as mono samples, a block at a time."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr

from voxspace.corpus.audio.decoders import Samples, Stream, open_stream
from voxspace.errors import InputError
from voxspace.limits import MAX_HOURS

MIN_RATE, MAX_RATE = 1_000, 384_000


class AudioInfo(NamedTuple):
    """What a file turned out to hold."""

    rate: int
    channels: int
    frames: int
    codec: str
    seekable: bool
    sound: str


def read_audio(
    path: str | os.PathLike[str],
    *,
    rate: int | None = None,
    channel: int | None = None,
    start: float = 0.0,
    end: float | None = None,
) -> tuple[Samples, int]:
    """Read a WAV, FLAC, MP3, Ogg, Opus, m4a or SPHERE file.

    Parameters
    ----------
    path : path-like
    rate : int, optional
        Resample to this rate. The default keeps the file's.
    channel : int, optional
        The channel to take, counted from 0. The default averages them.
    start, end : float, optional
        The part to read, in seconds.

    Returns
    -------
    samples : ndarray of shape (n_samples,), float32
        Full scale is 1.
    rate : int

    Raises
    ------
    InputError
        If the file is missing, empty, damaged, cut short or longer than `MAX_HOURS`.
    """
    try:
        if rate is not None and not MIN_RATE <= rate <= MAX_RATE:
            raise InputError(f"cannot resample to {rate} Hz")
        if start < 0 or (end is not None and end <= start):
            raise InputError(f"{start} to {end} s is no span of time")
        with open_stream(Path(path)) as stream:
            _check_header(stream)
            if channel is not None and not 0 <= channel < stream.channels:
                raise InputError(f"no channel {channel}: it has {stream.channels}, counted from 0")
            last = None if end is None else round(end * stream.rate)
            blocks = _blocks(stream, round(start * stream.rate), last)
            mono = (_one_channel(block, channel) for block in blocks)
            parts = list(_resample(mono, stream.rate, rate or stream.rate))
            return np.concatenate([np.empty(0, np.float32), *parts]), rate or stream.rate
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def inspect_audio(path: Path) -> AudioInfo:
    """Decode a whole file to prove that it is sound. Errors give the cause without the name."""
    with open_stream(path) as stream:
        _check_header(stream)
        frames = 0
        hashes = [hashlib.sha256() for _ in range(stream.channels)]
        for block in _blocks(stream, 0, None):
            frames += len(block)
            for channel, running in zip(block.T, hashes, strict=True):
                running.update(channel.tobytes())
        distinct = dict.fromkeys(running.digest() for running in hashes)
        sound = hashlib.sha256(b"".join(distinct)).hexdigest()
        return AudioInfo(stream.rate, stream.channels, frames, stream.codec, stream.seekable, sound)


def _check_header(stream: Stream) -> None:
    if not MIN_RATE <= stream.rate <= MAX_RATE:
        raise InputError(f"its rate of {stream.rate} Hz is outside {MIN_RATE} to {MAX_RATE}")
    _check_length(stream.frames or 0, stream.rate)


def _check_length(frames: int, rate: int) -> None:
    if frames > MAX_HOURS * 3600 * rate:
        raise InputError(
            f"it claims {frames / rate / 3600:,.1f} hours, past the limit of {MAX_HOURS} hours "
            "for one recording; cut it into parts"
        )


def _blocks(stream: Stream, first: int, last: int | None) -> Iterator[Samples]:
    """Yield frames `first` to `last`, and hold the file to what its header promised."""
    position = first if stream.seekable else 0
    for block in stream.blocks(position):
        stop = None if last is None else last - position
        part = block[max(first - position, 0) : stop]
        if not np.isfinite(part).all():
            raise InputError("some samples are NaN or infinite")
        yield part
        position += len(block)
        _check_length(position, stream.rate)
        if last is not None and position >= last:
            return
    if stream.frames is not None and position < stream.frames:
        raise InputError(f"cut short: the header's sample_count is {stream.frames}, but {position} are there")
    if position <= first:
        raise InputError("it ends before the part asked for" if first else "it holds no samples")


def _one_channel(block: Samples, channel: int | None) -> Samples:
    if channel is None and block.shape[1] > 1:
        return block @ np.full(block.shape[1], 1 / block.shape[1], np.float32)
    return block[:, channel or 0].copy()


def _resample(blocks: Iterator[Samples], source: int, target: int) -> Iterator[Samples]:
    if source == target:
        yield from blocks
        return
    resampler = soxr.ResampleStream(source, target, 1, dtype="float32")
    yield from map(resampler.resample_chunk, blocks)
    yield resampler.resample_chunk(np.empty(0, np.float32), last=True)
