"""Audio as the systems take it: a path, a clip of a corpus, or samples with their rate."""

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import soxr

from voxspace.corpus.audio.clip import Clip
from voxspace.corpus.audio.reading import read_audio
from voxspace.errors import InputError
from voxspace.sequences import checked_rate, checked_samples

if TYPE_CHECKING:
    from voxspace.corpus import Corpus

Audio = str | os.PathLike[str] | Clip | tuple[np.ndarray, int]
Recordings: TypeAlias = "Audio | Sequence[Audio] | Corpus"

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
