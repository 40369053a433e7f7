"""A front end for a corpus's items, whose labels vouch that they hold speech."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from voxspace.features.stretches import SpeechFinder


@dataclass(frozen=True)
class LabelledFront:
    """`front` on what `labelled_speech` leaves of the samples."""

    front: Any
    finder: SpeechFinder = field(default_factory=SpeechFinder)

    @property
    def rate(self) -> int:
        return self.front.rate

    def __call__(self, samples: np.ndarray) -> Any:
        return self.front(labelled_speech(samples, self.rate, self.finder))


def labelled_speech(samples: np.ndarray, rate: int, finder: SpeechFinder) -> np.ndarray:
    """An item's speech. If none is found, as in a song, its label is believed and it stays whole."""
    speech = finder.speech(samples, rate)
    return speech if len(speech) else samples
