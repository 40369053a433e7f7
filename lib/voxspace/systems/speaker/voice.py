"""An enrolled speaker."""

import os
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from voxspace.storage.archive import read_archive, write_archive
from voxspace.systems.speaker.saved import SavedSequences, SavedVoice, voice_from_v1
from voxspace.systems.speaker.saved_gates import SavedSpectrum
from voxspace.systems.speaker.spectrum import Spectrum


@dataclass
class Voice:
    """The model's identity, the pass phrase if the model knows it, and the takes.

    Each take has a trajectory for each of the model's rates, and a spectrum unless the model is of format version 1.
    """

    model: str
    phrase: str | None
    sequences: dict[int, list[np.ndarray]]
    spectra: list[Spectrum] = field(default_factory=list)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an ``.npz`` file with no pickle. It is biometric data."""
        takes = {rate: SavedSequences.of(found) for rate, found in self.sequences.items()}
        spectra = [SavedSpectrum.of(spectrum) for spectrum in self.spectra]
        write_archive(
            path, "voice", SavedVoice(model=self.model, phrase=self.phrase, takes=takes, spectra=spectra)
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote."""
        state = read_archive(path, "voice", SavedVoice, voice_from_v1)
        sequences = {rate: takes.build() for rate, takes in state.takes.items()}
        return cls(state.model, state.phrase, sequences, [spectrum.build() for spectrum in state.spectra])
