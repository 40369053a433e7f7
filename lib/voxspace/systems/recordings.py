"""Audio as the systems take it: a path, or samples with their rate."""

import os
from collections.abc import Iterable, Sequence

import numpy as np
import soxr

from voxspace.corpus.audio.reading import read_audio
from voxspace.errors import InputError

Audio = str | os.PathLike[str] | tuple[np.ndarray, int]


def listed(audio: Audio | Sequence[Audio]) -> list[Audio]:
    """One recording or several, as a list."""
    if not isinstance(audio, Iterable | os.PathLike):
        raise InputError('Give paths or (samples, rate) pairs; for a corpus, its table["path"].')
    pair = isinstance(audio, tuple) and len(audio) == 2 and isinstance(audio[0], np.ndarray)
    return [audio] if pair or isinstance(audio, str | os.PathLike) else list(audio)  # type: ignore[arg-type,list-item]


def samples_of(audio: Audio, rate: int | None = None) -> tuple[np.ndarray, int]:
    """Mono float32 samples, at `rate` if one is given, and their rate."""
    if isinstance(audio, str | os.PathLike):
        return read_audio(audio, rate=rate)
    if not isinstance(audio, tuple) or np.ndim(audio[0]) != 1:
        raise InputError("A recording is a path, or a pair of one channel's samples and their rate.")
    samples, own = np.asarray(audio[0], np.float32), audio[1]
    return (samples, own) if rate in (None, own) else (soxr.resample(samples, own, rate), rate or own)
