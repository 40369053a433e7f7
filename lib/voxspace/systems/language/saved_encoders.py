"""The front ends and encoders that a saved language model can hold."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import (
    Field,
    FiniteFloat,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from voxspace.features import FrontEnd
from voxspace.features.dynamics import Modulations, ShiftedDeltas
from voxspace.features.stretches import SpeechFinder
from voxspace.models import UBM, IVectorExtractor
from voxspace.storage.schema import Floats, Schema
from voxspace.systems.language.encoders import IVectors, Supervectors, WarpedFront, WhisperStates
from voxspace.systems.language.saved_parts import BY_KIND, POSITIVE, Share, saved
from voxspace.systems.language.whisper import RATE, Whisper
from voxspace.systems.language.whisper_front import WhisperFront
from voxspace.systems.saved_front import SavedFront


class SavedFinder(Schema):
    """A `SpeechFinder`."""

    onset: Share
    offset: Share
    min_evidence: PositiveFloat
    firm_evidence: NonNegativeFloat
    max_pause: NonNegativeFloat
    max_sound: NonNegativeFloat
    loud_db: FiniteFloat
    unlike_speech: Share
    purity: Share
    burst_db: FiniteFloat
    reach: NonNegativeFloat
    hangover: NonNegativeFloat

    @classmethod
    def of(cls, finder: SpeechFinder) -> Self:
        return cls(**vars(finder))

    def build(self) -> SpeechFinder:
        return SpeechFinder(**dict(self))


class SavedCepstra(Schema):
    """A `FrontEnd`."""

    kind: Literal["cepstra"]
    cepstra: SavedFront

    @classmethod
    def of(cls, front: FrontEnd) -> Self:
        return cls(kind="cepstra", cepstra=SavedFront.of(front))

    def build(self) -> FrontEnd:
        return self.cepstra.build()


class SavedWarps(Schema):
    """A `WarpedFront`."""

    kind: Literal["warps"]
    cepstra: SavedFront
    warps: Annotated[tuple[PositiveFloat, ...], Field(min_length=1)]

    @classmethod
    def of(cls, front: WarpedFront) -> Self:
        return cls(kind="warps", cepstra=SavedFront.of(front.base), warps=tuple(front.warps))

    def build(self) -> WarpedFront:
        return WarpedFront(self.warps, self.cepstra.build())


class SavedWhisper(Schema):
    """A `WhisperFront`. The checkpoint is named, with the SHA-256 of each network's weights, and not copied."""

    kind: Literal["whisper"]
    checkpoint: str
    digest: str
    decoder_digest: str | None
    int8: bool
    depth: Share
    detector: SavedFront

    @classmethod
    def of(cls, front: WhisperFront) -> Self:
        return cls(
            kind="whisper",
            checkpoint=front.whisper.name,
            digest=front.whisper.weights,
            decoder_digest=front.whisper.decoder,
            int8=front.whisper.int8,
            depth=front.depth,
            detector=SavedFront.of(front.detector),
        )

    def build(self) -> WhisperFront:
        whisper = Whisper(self.checkpoint, self.digest, self.decoder_digest, self.int8)
        return WhisperFront(whisper, self.depth, self.detector.build())

    @model_validator(mode="after")
    def _check_rate(self) -> Self:
        if self.detector.rate != RATE:
            raise ValueError(f"detector.rate must be Whisper's, {RATE}")
        return self


FRONTS = {FrontEnd: SavedCepstra, WarpedFront: SavedWarps, WhisperFront: SavedWhisper}


class SavedModulations(Schema):
    """`Modulations`."""

    kind: Literal["modulations"]
    order: NonNegativeInt
    n_terms: PositiveInt
    step: PositiveInt

    @classmethod
    def of(cls, frames: Modulations) -> Self:
        return cls(kind="modulations", order=frames.order, n_terms=frames.n_terms, step=frames.step)

    def build(self) -> Modulations:
        return Modulations(self.order, self.n_terms, self.step)

    def n_features(self, n_ceps: int) -> int:
        return n_ceps * min(self.n_terms, 2 * self.order + 1)


class SavedShiftedDeltas(Schema):
    """`ShiftedDeltas`."""

    kind: Literal["shifted deltas"]
    spread: PositiveInt
    step: PositiveInt
    n_blocks: NonNegativeInt

    @classmethod
    def of(cls, frames: ShiftedDeltas) -> Self:
        return cls(kind="shifted deltas", spread=frames.spread, step=frames.step, n_blocks=frames.n_blocks)

    def build(self) -> ShiftedDeltas:
        return ShiftedDeltas(self.spread, self.step, self.n_blocks)

    def n_features(self, n_ceps: int) -> int:
        return n_ceps * (1 + self.n_blocks)


_FRAMES = {Modulations: SavedModulations, ShiftedDeltas: SavedShiftedDeltas}
SavedFrames = Annotated[SavedModulations | SavedShiftedDeltas, BY_KIND]


class SavedUBM(Schema):
    """A `UBM`. Frames are taken from `centre` before they are squared, for precision."""

    weights: Annotated[np.ndarray, Floats("gaussians"), POSITIVE]
    means: Annotated[np.ndarray, Floats("gaussians", "features")]
    variances: Annotated[np.ndarray, Floats("gaussians", "features"), POSITIVE]
    centre: Annotated[np.ndarray, Floats("features")]

    @classmethod
    def of(cls, ubm: UBM) -> Self:
        return cls(weights=ubm.weights_, means=ubm.means_, variances=ubm.variances_, centre=ubm.centre_)

    def build(self) -> UBM:
        ubm = UBM(len(self.weights))
        ubm.weights_ = self.weights
        ubm.means_ = self.means
        ubm.variances_ = self.variances
        ubm.centre_ = self.centre
        return ubm


class SavedSupervectors(Schema):
    """`Supervectors`."""

    kind: Literal["supervectors"]
    frames: SavedFrames
    most_gaussians: PositiveInt
    relevance: NonNegativeFloat
    visits: float
    ubm: SavedUBM

    @classmethod
    def of(cls, encoder: Supervectors) -> Self:
        return cls(
            kind="supervectors",
            frames=saved(encoder.frames, _FRAMES),
            most_gaussians=encoder.n_gaussians,
            relevance=encoder.relevance,
            visits=encoder.visits,
            ubm=SavedUBM.of(encoder.ubm_),
        )

    def build(self) -> Supervectors:
        encoder = Supervectors(self.most_gaussians, self.frames.build(), self.relevance, self.visits)
        encoder.ubm_ = self.ubm.build()
        return encoder

    def implied_sizes(self) -> dict[str, int]:
        return {"dimensions": self.ubm.means.size + len(self.ubm.weights)}


class SavedIVectors(Schema):
    """`IVectors`."""

    kind: Literal["i-vectors"]
    frames: SavedFrames
    seed: int | None
    ubm: SavedUBM
    variability: Annotated[np.ndarray, Floats("gaussians", "features", "dimensions")]

    @classmethod
    def of(cls, encoder: IVectors) -> Self:
        return cls(
            kind="i-vectors",
            frames=saved(encoder.frames, _FRAMES),
            seed=encoder.seed,
            ubm=SavedUBM.of(encoder.extractor_.ubm_),
            variability=encoder.extractor_.components_,
        )

    def build(self) -> IVectors:
        n_gaussians, _, rank = self.variability.shape
        encoder = IVectors(rank, n_gaussians, self.seed, self.frames.build())
        encoder.extractor_ = IVectorExtractor(rank, n_gaussians, random_state=self.seed)
        encoder.extractor_.ubm_ = self.ubm.build()
        encoder.extractor_.components_ = self.variability
        return encoder


class SavedTopLayers(Schema):
    """`WhisperStates`."""

    kind: Literal["top layers"]
    share: Share
    decoder: bool

    @classmethod
    def of(cls, encoder: WhisperStates) -> Self:
        return cls(kind="top layers", share=encoder.share, decoder=encoder.decoder)

    def build(self) -> WhisperStates:
        return WhisperStates(self.share, self.decoder)


ENCODERS = {Supervectors: SavedSupervectors, IVectors: SavedIVectors, WhisperStates: SavedTopLayers}
