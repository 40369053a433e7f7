"""From a recording to what the verifier's scores need of it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from voxspace.features import FrontEnd
from voxspace.features.cepstra import n_mel_bands
from voxspace.features.phrases import Trimmed
from voxspace.systems.speaker.isolation import isolate
from voxspace.systems.speaker.spectrum import STEP, Spectrum

_PAUSE = 30  # frames without speech, from which the quietest ones are surely noise
_NOISY = 2.8  # mean clarity; 99 in 100 clean development takes exceed 3.2


class Take(NamedTuple):
    """One saying of a phrase: its cepstra with their deltas, its spectrum, and whether its pauses show loud noise."""

    trajectory: np.ndarray
    spectrum: Spectrum
    noisy: bool


@dataclass(frozen=True)
class TakeFront:
    """Samples to a `Take`, or to None if they hold no speech. Other sounds around the phrase are cut away."""

    cepstra: FrontEnd
    trim: Trimmed

    @property
    def rate(self) -> int:
        return self.cepstra.rate

    @property
    def full(self) -> FrontEnd:
        """The same analysis with every coefficient, from which the mel bands can be had back."""
        n_bands = n_mel_bands(self.cepstra.analysis)
        return replace(self.cepstra, n_ceps=n_bands, n_mels=n_bands, c0=True)

    def __call__(self, samples: np.ndarray) -> Take | None:
        phrase = isolate(samples, self.rate)
        if phrase is None:
            return None
        utterance = self.full(phrase)
        if utterance.speech.sum() < STEP:
            return None
        usual = utterance._replace(cepstra=utterance.cepstra[:, 1 : 1 + self.cepstra.n_ceps])
        spectrum = Spectrum.of(utterance, _is_clipped(phrase))
        has_pauses = np.count_nonzero(~utterance.speech) >= _PAUSE
        return Take(self.trim(usual), spectrum, bool(has_pauses and spectrum.clarity.mean() < _NOISY))


def _is_clipped(samples: np.ndarray) -> bool:
    """Speech has rare peaks far above the rest of its loud samples, unless clipping or a limiter took them."""
    sizes = np.abs(samples)
    peak = np.quantile(sizes, 0.9995)
    loud = sizes[sizes > peak / 4]
    return bool(np.mean(loud > 0.8 * peak) > 0.15)
