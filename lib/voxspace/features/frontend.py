"""From samples to what every system starts with: cepstra, energy and voice activity."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from voxspace.features.cepstra import HUM_HZ, PREEMPHASIS, SILENCE_DB, Analysis, analyse
from voxspace.features.vad import MIN_CONTRAST_DB, MIN_LEVEL_DB, Gate, speech_mask
from voxspace.sequences import checked_rate, checked_samples
from voxspace.storage.jit import njit


class Utterance(NamedTuple):
    """A clip's (n_frames, n_ceps) cepstra, and each frame's energy in dB and whether it is speech."""

    cepstra: np.ndarray
    energy: np.ndarray
    speech: np.ndarray


@dataclass(frozen=True)
class FrontEnd:
    """The settings of `mfcc` and `detect_speech`, callable on samples at `rate`.

    Digital silence longer than a window is cut out first, so that padding changes no decision.

    Parameters
    ----------
    preemphasis : float
        The share of each sample that is taken from the next.
    silence_db : float
        The floor of every band. Samples below it are digital silence.
    hum_hz : float
        A frame's energy leaves out the frequencies below this.
    min_contrast_db : float
        A clip that never rises this far above its quietest frames is steady noise.
    min_level_db : float
        Nothing quieter is speech.
    taper : {"hamming", "hann"}
        The window's shape. Hann's leaks less of a loud band into distant quiet ones.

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
    preemphasis: float = PREEMPHASIS
    silence_db: float = SILENCE_DB
    hum_hz: float = HUM_HZ
    min_contrast_db: float = MIN_CONTRAST_DB
    min_level_db: float = MIN_LEVEL_DB
    taper: str = "hamming"

    @property
    def analysis(self) -> Analysis:
        """The settings that the cepstra and the energy depend on."""
        return Analysis(*(getattr(self, name) for name in Analysis._fields))

    def __call__(self, samples: np.ndarray) -> Utterance:
        (utterance,) = self.at_warps(samples, [self.warp])
        return utterance

    def at_warps(self, samples: np.ndarray, warps: Sequence[float]) -> list[Utterance]:
        """The utterance with each of `warps` in place of `warp`, from one spectrum and one search for speech."""
        analysis = self.analysis
        samples = self.without_silence(samples)
        versions, energy = analyse(samples, analysis, warps)
        gate = Gate(self.min_speech, self.min_gap, self.min_contrast_db, self.min_level_db)
        speech = speech_mask(samples, energy, analysis, gate)
        return [Utterance(cepstra, energy, speech) for cepstra in versions]

    def without_silence(self, samples: np.ndarray) -> np.ndarray:
        """The samples that are left when every run of digital silence as long as a window is cut out."""
        shortest = max(1, round(self.window * checked_rate(self.rate)))
        samples = checked_samples(samples)
        pieces = _between_runs(samples, shortest, 10 ** (self.silence_db / 20))
        return np.concatenate([samples[start:stop] for start, stop in pieces])


@njit(nogil=True, cache=True)
def _between_runs(samples: np.ndarray, shortest: int, floor: float) -> list[tuple[int, int]]:
    """The start and stop of each piece around the runs of `shortest` or more samples smaller than `floor`.

    No such run fits between two probes that are `shortest` apart, so most samples are never read.
    """
    pieces = []
    piece_start = 0
    probe = 0
    while probe < len(samples):
        run_start = run_stop = probe
        while run_stop < len(samples) and abs(samples[run_stop]) < floor:
            run_stop += 1
        while run_start > 0 and abs(samples[run_start - 1]) < floor:
            run_start -= 1
        if run_stop - run_start >= shortest:
            pieces.append((piece_start, run_start))
            piece_start = run_stop
        probe = run_stop + shortest
    pieces.append((piece_start, len(samples)))
    return pieces
