"""Embeddings of speech from Whisper."""

from dataclasses import dataclass

import numpy as np

from voxspace.features import FrontEnd
from voxspace.systems.language.whisper import RATE, Whisper, WhisperFeatures

_DETECTOR = FrontEnd(RATE, n_ceps=1)


@dataclass(frozen=True)
class WhisperFront:
    """Samples to `WhisperFeatures`, or to None if they hold no speech. See `Whisper.features`.

    `detector` says whether there is speech, and cuts out digital silence.
    """

    whisper: Whisper
    depth: float = 1.0
    detector: FrontEnd = _DETECTOR

    @property
    def rate(self) -> int:
        return RATE

    def __call__(self, samples: np.ndarray) -> WhisperFeatures | None:
        if not self.detector(samples).speech.any():
            return None
        return self.whisper.features(self.detector.without_silence(samples), self.depth)
