"""The trajectory of one short phrase."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from voxspace.errors import InputError
from voxspace.features.dynamics import deltas
from voxspace.features.frontend import FrontEnd, Utterance
from voxspace.limits import MAX_PHRASE_SECONDS

if TYPE_CHECKING:
    from voxspace.corpus import Corpus


@dataclass(frozen=True)
class Trimmed:
    """Cepstra and their deltas from the first speech frame to the last, with no mean subtraction.

    Attributes
    ----------
    margin : int
        Frames kept beyond each end.
    order : int
        Of the deltas; 0 for none.
    """

    margin: int = 5
    order: int = 2

    def __call__(self, utterance: Utterance) -> np.ndarray:
        first, last = np.flatnonzero(utterance.speech)[[0, -1]]
        if (last - first) * FrontEnd.shift > MAX_PHRASE_SECONDS:
            raise InputError(f"A recording holds over {MAX_PHRASE_SECONDS} s of speech: cut it into phrases.")
        x = utterance.cepstra
        if self.order:
            x = np.hstack([x, deltas(x, self.order)])
        start = max(first - self.margin, 0)
        stop = last + 1 + self.margin
        return x[start:stop]


def phrase_rate(corpus: Corpus) -> int:
    """16 kHz, unless some of the audio has a narrower band."""
    return 16000 if corpus.clips and corpus.table["rate"].min() >= 16000 else 8000


def moments(x: np.ndarray) -> np.ndarray:
    """Each feature's mean and deviation: all that is left of a trajectory without its order."""
    return np.concatenate([x.mean(axis=0), x.std(axis=0)])


def quietest(utterance: Utterance, n_frames: int = 10) -> np.ndarray:
    """The mean cepstrum of the quietest frames, which tells of the channel more than of the voice."""
    return utterance.cepstra[np.argsort(utterance.energy, kind="stable")[:n_frames]].mean(axis=0)
