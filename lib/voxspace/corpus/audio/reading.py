"""Read audio of any common format as mono samples, a block at a time."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from voxspace.corpus.audio.decoders import open_stream
from voxspace.corpus.audio.mixing import Mixer
from voxspace.corpus.audio.stream import Samples, Stream, resampled
from voxspace.errors import InputError
from voxspace.limits import MAX_HOURS
from voxspace.sequences import MAX_RATE, MIN_RATE, checked_rate

_MAX_CHANNELS = 1024  # as in libsndfile

Span = tuple[float, float | None, int | None]  # start, end and channel


class AudioInfo(NamedTuple):
    """What a file turned out to hold.

    `sound` is a digest of the decoded samples, which other tags, a lossless format or a repeated channel
    leave the same.
    """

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
    """Read a WAV, FLAC, MP3, Ogg, Opus, m4a or SPHERE file, or the sound of another common container.

    Parameters
    ----------
    path : path-like
    rate : int, optional
        Resample to this rate. The default keeps the file's.
    channel : int, optional
        The channel to take, counted from 0. The default averages them, after turning over any
        that is an inverted copy of another.
    start, end : float, optional
        The part to read, in seconds.

    Returns
    -------
    samples : ndarray of shape (n_samples,), float32
        Full scale is 1, even if the file holds floats on the scale of integers.
    rate : int

    Raises
    ------
    InputError
        If the file is missing, empty, damaged, cut short or longer than `MAX_HOURS`.
    """
    try:
        rate = None if rate is None else checked_rate(rate)
        if start < 0 or (end is not None and end <= start):
            raise InputError(f"{start} to {end} s is no span of time")
        with open_stream(Path(path)) as stream:
            _check_header(stream)
            if channel is not None and not 0 <= channel < stream.channels:
                raise InputError(f"no channel {channel}: it has {stream.channels}, counted from 0")
            rate = rate or stream.rate
            span = _frames(stream, start, end)
            mixer = Mixer(stream.channels, channel)
            samples = _mono(_blocks(stream, *span), mixer, stream.rate, rate)
        if mixer.turn_inverted():
            with open_stream(Path(path)) as stream:
                samples = _mono(_blocks(stream, *span), mixer, stream.rate, rate)
        return samples, rate
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_spans(path: Path, spans: Iterable[Span], rate: int) -> Iterator[Samples]:
    """What `read_audio` gives for each span, from one pass over the file. They must be sorted by start."""
    try:
        with open_stream(path) as stream:
            blocks = _blocks(stream, 0, None)
            held = np.empty((0, stream.channels), np.float32)
            position = 0  # the frame after those held
            for start, end, channel in spans:
                first, last = _frames(stream, start, end)
                while (last is None or position < last) and (block := next(blocks, None)) is not None:
                    wanted = held[max(first - position + len(held), 0) :]
                    held = np.concatenate([wanted, block])
                    position += len(block)
                offset = position - len(held)
                part = held[first - offset : None if last is None else last - offset]
                mixer = Mixer(stream.channels, channel)
                samples = _mono([part], mixer, stream.rate, rate)
                yield _mono([part], mixer, stream.rate, rate) if mixer.turn_inverted() else samples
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
    if stream.channels > _MAX_CHANNELS:
        raise InputError(f"it claims {stream.channels:,} channels, past the limit of {_MAX_CHANNELS:,}")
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
    counted_together = stream.sphere and position * stream.channels == stream.frames
    if stream.frames is not None and position < stream.frames and not counted_together:
        raise InputError(f"cut short: the header's sample_count is {stream.frames}, but {position} are there")
    if position <= first:
        raise InputError("it ends before the part asked for" if first else "it holds no samples")


def _frames(stream: Stream, start: float, end: float | None) -> tuple[int, int | None]:
    return round(start * stream.rate), None if end is None else round(end * stream.rate)


def _mono(blocks: Iterable[Samples], mixer: Mixer, source: int, target: int) -> Samples:
    parts = resampled(map(mixer, blocks), source, target)
    return np.concatenate([np.empty((0, 1), np.float32), *parts]).ravel()
