"""From samples to what every system starts with: cepstra, energy and voice activity."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit

from voxspace.features.cepstra import SILENCE_DB, analyse
from voxspace.features.vad import speech_mask


class Utterance(NamedTuple):
    """A clip's (n_frames, n_ceps) cepstra, and each frame's energy in dB and whether it is speech."""

    cepstra: np.ndarray
    energy: np.ndarray
    speech: np.ndarray


@dataclass(frozen=True)
class FrontEnd:
    """The settings of `mfcc` and `detect_speech`, callable on samples at `rate`.

    Digital silence longer than a window is cut out first, so that padding changes no decision.

    Examples
    --------
    >>> bool(FrontEnd()(np.zeros(8000)).speech.any())
    False
    """

    rate: int = 8000
    n_ceps: int = 13
    window: float = 0.025
    shift: float = 0.01
    n_mels: int | None = None
    fmin: float = 0
    fmax: float | None = None
    c0: bool = False
    warp: float = 1.0
    min_speech: float = 0.04
    min_gap: float = 0.15

    def __call__(self, samples: np.ndarray) -> Utterance:
        samples = without_silence(np.ascontiguousarray(samples, np.float32), round(self.window * self.rate))
        band = (self.n_mels, self.fmin, self.fmax, self.c0, self.warp)
        cepstra, energy = analyse(samples, self.rate, self.n_ceps, self.window, self.shift, *band)
        durations = round(self.min_speech / self.shift), round(self.min_gap / self.shift)
        return Utterance(cepstra, energy, speech_mask(samples, self.rate, energy, *durations))


@njit(nogil=True, cache=True)
def without_silence(samples: np.ndarray, shortest: int) -> np.ndarray:
    """Cut out every run of `shortest` or more samples of digital silence."""
    floor = 10 ** (SILENCE_DB / 20)
    kept, size, run = np.empty_like(samples), 0, 0
    for x in samples:
        run = run + 1 if abs(x) < floor else 0
        if run < shortest:
            kept[size] = x
            size += 1
        elif run == shortest:
            size -= shortest - 1
    return kept[:size]
