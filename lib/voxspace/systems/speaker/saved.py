"""Speaker models and voices as their files hold them, and the migration from format version 1."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, model_validator

from voxspace.functional import BasisSmoother, FunctionalPCA
from voxspace.storage.schema import Floats, Integers, Numbering, Schema
from voxspace.systems.heard import SavedHeard
from voxspace.systems.saved_front import SavedFront, front_from_v1
from voxspace.systems.speaker.fusion import Calibration, Fusion
from voxspace.systems.speaker.saved_gates import SavedGates, SavedSpectrum
from voxspace.systems.speaker.scorers import Cohort, FrameComparer, Phrase, PhraseComparer


class SavedSequences(Schema):
    """Sequences of frames, end to end."""

    local_sizes = ("frames",)
    frames: Annotated[np.ndarray, Floats("frames", "features")]
    ends: Annotated[np.ndarray, Integers("utterances")]

    @classmethod
    def of(cls, sequences: Sequence[np.ndarray]) -> Self:
        return cls(frames=np.concatenate(sequences), ends=np.cumsum([len(x) for x in sequences]))

    def build(self) -> list[np.ndarray]:
        return np.split(self.frames, self.ends[:-1])

    @model_validator(mode="after")
    def _ends_divide_the_frames(self) -> Self:
        if np.diff(self.ends.astype(int), prepend=0).min() < 1 or self.ends[-1] != len(self.frames):
            raise ValueError("ends must rise to the number of frames")
        return self


class SavedCohort(SavedSequences):
    """Background utterances, with their speakers numbered from 0."""

    speakers: Annotated[np.ndarray, Numbering("utterances")]

    @classmethod
    def from_cohort(cls, cohort: Cohort) -> Self:
        return cls(frames=cohort.frames, ends=cohort.ends, speakers=cohort.speakers)

    def cohort(self) -> Cohort:
        return Cohort(self.frames, self.ends, self.speakers)


class SavedPhrase(Schema):
    """One phrase of the training corpus."""

    local_sizes = ("steps", "utterances")
    name: str
    template: Annotated[np.ndarray, Floats("steps", "features")]
    mean: Annotated[np.ndarray, Floats("steps", "features")]
    cohort: SavedCohort
    vectors: Annotated[np.ndarray, Floats("utterances", "dimensions")]

    @classmethod
    def of(cls, phrase: Phrase) -> Self:
        cohort = SavedCohort.from_cohort(phrase.cohort)
        return cls(
            name=phrase.name,
            template=phrase.template,
            mean=phrase.mean,
            cohort=cohort,
            vectors=phrase.vectors,
        )

    def build(self) -> Phrase:
        return Phrase(self.name, self.template, self.mean, self.cohort.cohort(), self.vectors)


class SavedHarmonics(Schema):
    """A functional PCA with its smoothing."""

    basis: Literal["bspline", "fourier"]
    penalty: NonNegativeFloat
    gram: Annotated[np.ndarray, Floats("functions", "functions")]
    roughness: Annotated[np.ndarray, Floats("functions", "functions")]
    mean: Annotated[np.ndarray, Floats("features", "functions")]
    components: Annotated[np.ndarray, Floats("features", "harmonics", "functions")]
    variances: Annotated[np.ndarray, Floats("features", "harmonics")]

    @classmethod
    def of(cls, fpca: FunctionalPCA) -> Self:
        return cls(
            basis="fourier" if fpca.smoother_.basis == "fourier" else "bspline",
            penalty=fpca.smoother_.penalty_,
            gram=fpca.smoother_.gram_,
            roughness=fpca.smoother_.roughness_,
            mean=fpca.mean_,
            components=fpca.components_,
            variances=fpca.eigenvalues_,
        )

    def build(self) -> FunctionalPCA:
        smoother = BasisSmoother(self.basis, len(self.gram), self.penalty)
        smoother.penalty_ = self.penalty
        smoother.gram_ = self.gram
        smoother.roughness_ = self.roughness
        fpca = FunctionalPCA(self.components.shape[1], smoother)
        fpca.smoother_ = smoother
        fpca.mean_ = self.mean
        fpca.components_ = self.components
        fpca.eigenvalues_ = self.variances
        return fpca

    def implied_sizes(self) -> dict[str, int]:
        return {"scores": self.variances.size}


class SavedCalibration(Schema):
    """The map from scores to a log-likelihood ratio, and the lowest that is accepted."""

    local_sizes = ("parts",)
    weights: Annotated[np.ndarray, Floats("parts")]
    offset: float
    threshold: float

    @classmethod
    def of(cls, calibration: Calibration) -> Self:
        return cls(weights=calibration.weights, offset=calibration.offset, threshold=calibration.threshold)

    def build(self) -> Calibration:
        return Calibration(self.weights, self.offset, self.threshold)


Calibrations = Annotated[list[SavedCalibration], Field(min_length=3, max_length=3)]


class SavedBand(Schema):
    """The system for one sample rate. Calibrations are for one, two, and three or more enrolments."""

    local_sizes = ("features", "utterances", "functions", "harmonics", "scores", "dimensions")
    front: SavedFront
    margin: NonNegativeInt
    delta_order: NonNegativeInt
    mean: Annotated[np.ndarray, Floats("features")]
    whitening: Annotated[np.ndarray, Floats("features", "features")]
    cohort: SavedCohort
    phrases: list[SavedPhrase]
    harmonics: SavedHarmonics
    projection: Annotated[np.ndarray, Floats("scores", "dimensions")]
    known_phrase: Calibrations
    new_phrase: Calibrations

    @classmethod
    def of(cls, front: SavedFront, margin: int, delta_order: int, fusion: Fusion) -> Self:
        comparer = fusion.comparer_
        return cls(
            front=front,
            margin=margin,
            delta_order=delta_order,
            mean=comparer.frames_.mean_,
            whitening=comparer.frames_.whitening_,
            cohort=SavedCohort.from_cohort(comparer.frames_.cohort_),
            phrases=[SavedPhrase.of(phrase) for phrase in comparer.phrases_],
            harmonics=SavedHarmonics.of(comparer.fpca_),
            projection=comparer.projection_,
            known_phrase=[SavedCalibration.of(calibration) for calibration in fusion.known_],
            new_phrase=[SavedCalibration.of(calibration) for calibration in fusion.unknown_],
        )

    def fusion(self, false_accept: float) -> Fusion:
        frames = FrameComparer()
        frames.mean_ = self.mean
        frames.whitening_ = self.whitening
        frames.cohort_ = self.cohort.cohort()
        comparer = PhraseComparer(self.harmonics.components.shape[1])
        comparer.frames_ = frames
        comparer.phrases_ = [phrase.build() for phrase in self.phrases]
        comparer.fpca_ = self.harmonics.build()
        comparer.projection_ = self.projection
        fusion = Fusion(false_accept)
        fusion.comparer_ = comparer
        fusion.known_ = [calibration.build() for calibration in self.known_phrase]
        fusion.unknown_ = [calibration.build() for calibration in self.new_phrase]
        return fusion

    def implied_sizes(self) -> dict[str, int]:
        return {"features": self.front.n_ceps * (2 if self.delta_order else 1)}

    @model_validator(mode="after")
    def _a_weight_for_each_score(self) -> Self:
        for name, n_scores in (("known_phrase", 3), ("new_phrase", 2)):
            if any(len(calibration.weights) != n_scores for calibration in getattr(self, name)):
                raise ValueError(f"{name} must have {n_scores} weights")
        return self


class SavedVerifier(Schema):
    """A speaker model. A voice holds its `identity`. One migrated from version 1 has no `gates` and no `heard`."""

    false_accept: Annotated[float, Field(gt=0, lt=1)]
    skip_bad: bool
    identity: str
    notes: list[str]
    bands: Annotated[list[SavedBand], Field(min_length=1)]
    gates: SavedGates | None
    heard: SavedHeard | None

    def implied_sizes(self) -> dict[str, int]:
        front = self.bands[0].front
        return {"mels": front.n_mels or 0, "cepstra": front.n_ceps, "columns": 2 * front.n_ceps}


class SavedVoice(Schema):
    """An enrolled speaker's trajectories, by sample rate."""

    model: str
    phrase: str | None
    takes: Annotated[dict[int, SavedSequences], Field(min_length=1)]
    spectra: list[SavedSpectrum]


def verifier_from_v1(model: dict[str, Any]) -> dict[str, Any]:
    """The fields of `SavedVerifier`."""
    return {
        "false_accept": model["false_accept"],
        "skip_bad": model["skip_bad"],
        "identity": model["identity_"],
        "notes": model["notes_"],
        "bands": [_band_from_v1(band) for band in model["bands_"]],
        "gates": None,
        "heard": None,
    }


def voice_from_v1(voice: dict[str, Any]) -> dict[str, Any]:
    """The fields of `SavedVoice`."""
    takes = {rate: SavedSequences.of(sequences) for rate, sequences in voice["sequences"].items()}
    return {"model": voice["model"], "phrase": voice["phrase"], "takes": takes, "spectra": []}


def _band_from_v1(band: dict[str, Any]) -> dict[str, Any]:
    comparer = band["fusion"]["comparer_"]
    fpca = comparer["fpca_"]
    return {
        "front": front_from_v1(band["front"]),
        "margin": band["trim"]["margin"],
        "delta_order": band["trim"]["order"],
        "mean": comparer["frames_"]["mean_"],
        "whitening": comparer["frames_"]["whitening_"],
        "cohort": _fields(comparer["frames_"]["cohort_"]),
        "phrases": [
            _fields(phrase) | {"cohort": _fields(phrase["cohort"])} for phrase in comparer["phrases_"]
        ],
        "harmonics": {
            "basis": fpca["smoother_"]["basis"],
            "penalty": fpca["smoother_"]["penalty_"],
            "gram": fpca["smoother_"]["gram_"],
            "roughness": fpca["smoother_"]["roughness_"],
            "mean": fpca["mean_"],
            "components": fpca["components_"],
            "variances": fpca["eigenvalues_"],
        },
        "projection": comparer["projection_"],
        "known_phrase": [_fields(calibration) for calibration in band["fusion"]["known_"]],
        "new_phrase": [_fields(calibration) for calibration in band["fusion"]["unknown_"]],
    }


def _fields(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in stored.items() if name != "$object"}
