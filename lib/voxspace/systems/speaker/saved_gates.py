"""The matched scorer and its gates as a speaker model's file holds them, and the spectra of a voice."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator

from voxspace.features import FrontEnd
from voxspace.storage.schema import Floats, Integers, Numbering, Schema
from voxspace.systems.speaker.gates import Gate, Gates, SpeakerGate
from voxspace.systems.speaker.matched import MatchedScorer, SpectralCohort
from voxspace.systems.speaker.spectrum import STEP, Spectrum


class SavedSpectrum(Schema):
    """One enrolment take."""

    local_sizes = ("frames",)
    power: Annotated[np.ndarray, Floats("frames", "mels")]
    noise: Annotated[np.ndarray, Floats("mels")]
    clipped: bool

    @classmethod
    def of(cls, spectrum: Spectrum) -> Self:
        return cls(power=spectrum.power, noise=spectrum.noise, clipped=spectrum.clipped)

    def build(self) -> Spectrum:
        return Spectrum(self.power, self.noise, self.clipped)

    @model_validator(mode="after")
    def _powers_are_positive(self) -> Self:
        if self.power.min() <= 0 or self.noise.min() <= 0:
            raise ValueError("power and noise must be above 0")
        return self


class SavedSpectralCohort(Schema):
    """The cohort of one phrase, or without a phrase that of all."""

    local_sizes = ("frames", "utterances")
    phrase: str | None
    log_power: Annotated[np.ndarray, Floats("frames", "mels")]
    noise: Annotated[np.ndarray, Floats("mels")]
    clarity: Annotated[np.ndarray, Floats("mels")]
    ends: Annotated[np.ndarray, Integers("utterances")]
    speakers: Annotated[np.ndarray, Numbering("utterances")]

    @classmethod
    def of(cls, phrase: str | None, cohort: SpectralCohort) -> Self:
        return cls(
            phrase=phrase,
            log_power=cohort.log_power,
            noise=cohort.noise,
            clarity=cohort.clarity,
            ends=cohort.ends,
            speakers=cohort.speakers,
        )

    def build(self) -> SpectralCohort:
        return SpectralCohort(self.log_power, self.noise, self.ends, self.speakers, self.clarity)

    @model_validator(mode="after")
    def _takes_are_whole(self) -> Self:
        lengths = np.diff(self.ends.astype(int), prepend=0)
        if lengths.min() < 1 or (lengths % STEP).any() or self.ends[-1] != len(self.log_power):
            raise ValueError(f"ends must rise to the number of frames, in multiples of {STEP}")
        return self


class SavedGate(Schema):
    """One calibration."""

    weights: Annotated[np.ndarray, Floats(3)]
    offset: float


class SavedSpeakerGate(SavedGate):
    """One with the held-out ratios from which the threshold for any rate follows."""

    local_sizes = ("trials",)
    wrong: Annotated[np.ndarray, Floats("trials")]


_BY_ENROLMENTS = Field(min_length=3, max_length=3)


class SavedGates(Schema):
    """`Gates`. The lists are for one, two, and three or more enrolment takes."""

    frame_whitening: Annotated[np.ndarray, Floats("columns", "columns")]
    mean_whitening: Annotated[np.ndarray, Floats("cepstra", "cepstra")]
    widest_spread: NonNegativeFloat
    cohorts: list[SavedSpectralCohort]
    known_phrase: Annotated[list[SavedSpeakerGate], _BY_ENROLMENTS]
    new_phrase: Annotated[list[SavedSpeakerGate], _BY_ENROLMENTS]
    wording: Annotated[list[SavedGate], _BY_ENROLMENTS]

    @classmethod
    def of(cls, gates: Gates) -> Self:
        return cls(
            frame_whitening=gates.scorer.whitening,
            mean_whitening=gates.scorer.mean_whitening,
            widest_spread=gates.scorer.widest_spread,
            cohorts=[SavedSpectralCohort.of(*entry) for entry in gates.scorer.cohorts.items()],
            known_phrase=[SavedSpeakerGate(**vars(gate)) for gate in gates.known_phrase],
            new_phrase=[SavedSpeakerGate(**vars(gate)) for gate in gates.new_phrase],
            wording=[SavedGate(**vars(gate)) for gate in gates.wording],
        )

    def build(self, front: FrontEnd) -> Gates:
        cohorts = {cohort.phrase: cohort.build() for cohort in self.cohorts}
        return Gates(
            MatchedScorer(front, self.frame_whitening, self.mean_whitening, self.widest_spread, cohorts),
            [SpeakerGate(**dict(gate)) for gate in self.known_phrase],
            [SpeakerGate(**dict(gate)) for gate in self.new_phrase],
            [Gate(**dict(gate)) for gate in self.wording],
        )

    @model_validator(mode="after")
    def _any_phrase_has_a_cohort(self) -> Self:
        if all(cohort.phrase is not None for cohort in self.cohorts):
            raise ValueError("cohorts must hold one with no phrase")
        return self
