"""Embeddings of speech from a Whisper encoder."""

from dataclasses import dataclass

import numpy as np

from voxspace.features import FrontEnd
from voxspace.systems.language.whisper import RATE, Whisper

_DETECTOR = FrontEnd(RATE, n_ceps=1)


@dataclass(frozen=True)
class WhisperFront:
    """Samples to pooled encoder states, or to None if they hold no speech. See `Whisper.pooled_states`.

    `detector` says whether there is speech, and cuts out digital silence.
    """

    whisper: Whisper
    depth: float = 1.0
    detector: FrontEnd = _DETECTOR

    @property
    def rate(self) -> int:
        return RATE

    def __call__(self, samples: np.ndarray) -> np.ndarray | None:
        if not self.detector(samples).speech.any():
            return None
        return self.whisper.pooled_states(self.detector.without_silence(samples), self.depth)
