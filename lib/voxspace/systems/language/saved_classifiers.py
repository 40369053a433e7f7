"""The classifiers of vectors that a saved language model can hold."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
)

from voxspace.scoring.backend import lfda_backend
from voxspace.storage.schema import Floats, Schema
from voxspace.subspace import LDA, LFDA, NDA
from voxspace.systems.language.classifiers import DualRidge, ProjectedSVM
from voxspace.systems.language.saved_parts import BY_KIND, entry_for


class SavedRidge(Schema):
    """`DualRidge`."""

    kind: Literal["ridge"]
    penalty: NonNegativeFloat
    mean: Annotated[np.ndarray, Floats("dimensions")]
    weights: Annotated[np.ndarray, Floats("languages", "dimensions")]

    @classmethod
    def of(cls, ridge: DualRidge) -> Self:
        return cls(kind="ridge", penalty=ridge.penalty, mean=ridge.mean_, weights=ridge.coef_)

    def build(self) -> DualRidge:
        ridge = DualRidge(self.penalty)
        ridge.mean_ = self.mean
        ridge.coef_ = self.weights
        return ridge


class SavedLDA(Schema):
    """The settings of `LDA`."""

    kind: Literal["lda"]
    n_components: PositiveInt | None
    shrinkage: float | Literal["auto"]
    weighted: bool


class SavedLFDA(SavedLDA):
    """The settings of `LFDA`."""

    kind: Literal["lfda"]  # type: ignore[assignment]
    n_neighbors: PositiveInt


class SavedNDA(SavedLFDA):
    """The settings of `NDA`."""

    kind: Literal["nda"]  # type: ignore[assignment]
    alpha: float


_PROJECTIONS = {"lda": LDA, "lfda": LFDA, "nda": NDA}


class SavedEvidence(Schema):
    """What a `ProjectedSVM` has learnt about Whisper's logits."""

    local_sizes = ("dimensions", "directions")

    svm: SavedSVM
    profiles: Annotated[np.ndarray, Floats("languages", "dimensions")]
    weights: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat]


class SavedSVM(Schema):
    """`ProjectedSVM`, with its arrays in the order in which they are applied.

    Centred vectors are divided by `length` before the projection and by `projected_length` after it. Where
    that is None, each is divided by its own length.
    """

    kind: Literal["svm"]
    projection: Annotated[SavedLDA | SavedLFDA | SavedNDA, BY_KIND]
    mean: Annotated[np.ndarray, Floats("dimensions")]
    length: PositiveFloat | None
    unit_mean: Annotated[np.ndarray, Floats("dimensions")]
    directions: Annotated[np.ndarray, Floats("directions", "dimensions")]
    projected_mean: Annotated[np.ndarray, Floats("directions")]
    projected_length: PositiveFloat | None
    weights: Annotated[np.ndarray, Floats("languages", "directions")]
    offsets: Annotated[np.ndarray, Floats("languages")]
    evidence: SavedEvidence | None

    @classmethod
    def of(cls, svm: ProjectedSVM) -> Self:
        kinds = {method: kind for kind, method in _PROJECTIONS.items()}
        settings: Any = {"kind": entry_for(svm.projection, kinds), **svm.projection.get_params()}
        evidence = None
        if svm.n_logits:
            evidence = SavedEvidence(
                svm=cls.of(svm.logit_svm_), profiles=svm.profiles_, weights=tuple(svm.weights_.tolist())
            )
        return cls(
            kind="svm",
            projection=settings,
            mean=svm.steps_["before"].mean_,
            length=svm.steps_["before"].length_,
            unit_mean=svm.steps_["projection"].mean_,
            directions=svm.steps_["projection"].components_,
            projected_mean=svm.steps_["after"].mean_,
            projected_length=svm.steps_["after"].length_,
            weights=svm.coef_,
            offsets=svm.intercept_,
            evidence=evidence,
        )

    def build(self) -> ProjectedSVM:
        method = _PROJECTIONS[self.projection.kind]
        settings = self.projection.model_dump(exclude={"kind"})
        svm = ProjectedSVM(method(**settings))
        svm.steps_ = lfda_backend(method(**settings), keep_distances=self.projected_length is not None)[:-1]
        svm.steps_["before"].mean_ = self.mean
        svm.steps_["before"].length_ = self.length
        svm.steps_["projection"].mean_ = self.unit_mean
        svm.steps_["projection"].components_ = self.directions
        svm.steps_["after"].mean_ = self.projected_mean
        svm.steps_["after"].length_ = self.projected_length
        svm.coef_ = self.weights
        svm.intercept_ = self.offsets
        if self.evidence is not None:
            svm.n_logits = self.evidence.profiles.shape[1]
            svm.logit_svm_ = self.evidence.svm.build()
            svm.profiles_ = self.evidence.profiles
            svm.weights_ = np.array(self.evidence.weights)
        return svm
