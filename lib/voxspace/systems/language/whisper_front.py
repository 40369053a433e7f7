"""Embeddings of speech from a Whisper encoder."""

from dataclasses import dataclass

import numpy as np

from voxspace.features import detect_speech
from voxspace.features.frontend import without_silence
from voxspace.systems.language.whisper import RATE, Whisper


@dataclass(frozen=True)
class WhisperFront:
    """Samples to pooled encoder states, or to None if they hold no speech. See `Whisper.pooled_states`."""

    whisper: Whisper
    depth: float = 1.0
    rate: int = RATE

    def __call__(self, samples: np.ndarray) -> np.ndarray | None:
        samples = without_silence(np.ascontiguousarray(samples, np.float32), RATE // 40)
        return self.whisper.pooled_states(samples, self.depth) if detect_speech(samples, RATE).any() else None
