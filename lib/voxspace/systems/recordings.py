"""Audio as the systems take it: a path, a clip of a corpus, or samples with their rate."""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import soxr

from voxspace.corpus.audio.clip import Clip
from voxspace.corpus.audio.decoders import open_stream
from voxspace.corpus.audio.reading import read_audio, read_spans
from voxspace.errors import InputError
from voxspace.progress import track
from voxspace.sequences import checked_rate, checked_samples

if TYPE_CHECKING:
    from voxspace.corpus import Corpus

Audio = str | os.PathLike[str] | Clip | tuple[np.ndarray, int]
type Recordings = Audio | Sequence[Audio] | Corpus

BLOCK = 60  # the seconds of a long recording that are read at a time
_WHOLE = 2 * BLOCK  # a recording is long from so many seconds

_KINDS = "A recording is a path, a clip of a corpus, or a pair of one channel's samples and their rate."


def listed(audio: Recordings) -> list[Audio]:
    """One recording, several or a corpus, as a list."""
    if isinstance(audio, str | os.PathLike | Clip):
        return [audio]
    if (
        isinstance(audio, tuple)
        and len(audio) == 2
        and not isinstance(audio[0], str | os.PathLike | Clip | tuple)
    ):
        return [audio]
    if hasattr(type(audio), "clips"):
        return list(audio.clips)  # type: ignore[union-attr]
    if not isinstance(audio, Iterable) or hasattr(audio, "columns"):
        raise InputError(f"Give a corpus, a recording or a list of recordings. {_KINDS}")
    return list(audio)  # type: ignore[arg-type]


def samples_of(audio: Audio, rate: int | None = None) -> tuple[np.ndarray, int]:
    """Mono float32 samples with full scale 1, at `rate` if one is given, and their rate."""
    if isinstance(audio, str | os.PathLike):
        return read_audio(audio, rate=rate)
    if isinstance(audio, Clip):
        return audio.read_with_rate(rate)
    if not isinstance(audio, tuple) or len(audio) != 2 or np.isscalar(audio[0]):
        raise InputError(_KINDS)
    samples = checked_samples(audio[0])
    own = checked_rate(audio[1])
    return (samples, own) if rate in (None, own) else (soxr.resample(samples, own, rate), rate or own)


def blocks_of(audio: Audio, rate: int, channel: int | None = None) -> Iterator[np.ndarray]:
    """Consecutive samples at `rate`: a short recording whole, and a long one `BLOCK` seconds at a time.

    A clip that names its own channel keeps it.
    """
    if isinstance(audio, Clip):
        clip = audio if audio.channel is not None else replace(audio, channel=channel)
        if clip.end is not None and clip.end - clip.start < _WHOLE:
            yield clip.read(rate)
        else:
            yield from _file_blocks(clip.path, rate, clip.channel, clip.start, clip.end)
    elif isinstance(audio, str | os.PathLike):
        yield from _file_blocks(audio, rate, channel, 0, None)
    elif channel:
        raise InputError(f"Samples are of one channel, so they have no channel {channel}.")
    else:
        samples, _ = samples_of(audio, rate)
        if len(samples) < _WHOLE * rate:
            yield samples
        else:
            yield from np.split(samples, range(BLOCK * rate, len(samples), BLOCK * rate))


def _file_blocks(
    path: str | os.PathLike[str], rate: int, channel: int | None, start: float, end: float | None
) -> Iterator[np.ndarray]:
    last = math.inf if end is None else end
    opening, _ = read_audio(path, rate=rate, channel=channel, start=start, end=min(start + _WHOLE, last))
    if len(opening) < _WHOLE * rate - 1:  # resampling may round off a sample
        yield opening
        return
    del opening
    with open_stream(Path(path)) as stream:
        seconds = min(last, (stream.frames or math.inf) / stream.rate) - start
    n_blocks = math.ceil(seconds / BLOCK) if math.isfinite(seconds) else 0
    starts = itertools.takewhile(lambda first: first < last, itertools.count(start, BLOCK))
    spans = ((first, min(first + BLOCK, last), channel) for first in starts)
    yield from track(itertools.takewhile(len, read_spans(Path(path), spans, rate)), "Minutes", n_blocks)
