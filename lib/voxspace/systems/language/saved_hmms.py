"""The filters and HMMs that a saved language model can hold."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from voxspace.models import ErgodicHMM
from voxspace.models.tfpc_hmm import HMMSystem, LanguageHMM, WithDeltas
from voxspace.storage.schema import Floats, Integers, Schema
from voxspace.subspace import TFPC
from voxspace.systems.language.classifiers import HMMClassifier
from voxspace.systems.language.saved_parts import BY_KIND, POSITIVE, entry_for, saved


class SavedDeltas(Schema):
    """The filter `WithDeltas`."""

    kind: Literal["deltas"]
    order: PositiveInt

    @classmethod
    def of(cls, deltas: WithDeltas) -> Self:
        return cls(kind="deltas", order=deltas.order)

    def build(self) -> WithDeltas:
        return WithDeltas(self.order)


class SavedTFPC(Schema):
    """The settings of the filter `TFPC`."""

    kind: Literal["tfpc"]
    order: NonNegativeInt
    components: PositiveInt | tuple[NonNegativeInt, ...] | None

    @classmethod
    def of(cls, tfpc: TFPC) -> Self:
        return cls(kind="tfpc", order=tfpc.order, components=np.array(tfpc.components).tolist())

    def build(self) -> TFPC:
        return TFPC(self.order, self.components)


class SavedSpectrum(Schema):
    """All of a TFPC filter's eigenvalues and eigenvectors, and which are kept. Only the discarded term needs them."""

    values: Annotated[np.ndarray, Floats("inputs")]
    vectors: Annotated[np.ndarray, Floats("inputs", "inputs")]
    kept: Annotated[np.ndarray, Integers("features")]

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        if self.kept.min() < 0 or self.kept.max() >= len(self.values):
            raise ValueError("kept must be positions among the values")
        if self.values[0] <= 0:
            raise ValueError("values must start above 0")
        return self


class SavedFilter(Schema):
    """One language's fitted `TFPC`."""

    mean: Annotated[np.ndarray, Floats("cepstra")]
    rows: Annotated[np.ndarray, Floats("features", "inputs")]
    spectrum: SavedSpectrum | None

    @classmethod
    def of(cls, tfpc: TFPC, discarded: bool) -> Self:
        spectrum = None
        if discarded:
            spectrum = SavedSpectrum(values=tfpc.spectrum_, vectors=tfpc.basis_, kept=tfpc.indices_)
        return cls(mean=tfpc.mean_, rows=tfpc.components_, spectrum=spectrum)

    def build(self, settings: SavedTFPC) -> TFPC:
        tfpc = settings.build()
        tfpc.mean_ = self.mean
        tfpc.components_ = self.rows
        if self.spectrum is not None:
            tfpc.spectrum_ = self.spectrum.values
            tfpc.basis_ = self.spectrum.vectors
            tfpc.indices_ = self.spectrum.kept
        return tfpc


class SavedHMMSettings(Schema):
    """The settings of `ErgodicHMM`."""

    n_states: PositiveInt
    n_mixtures: PositiveInt
    max_iter: NonNegativeInt
    tol: float
    random_state: int | None
    variance_floor: PositiveFloat

    def build(self) -> ErgodicHMM:
        return ErgodicHMM(**dict(self))

    def implied_sizes(self) -> dict[str, int]:
        return {"states": self.n_states, "mixtures": self.n_mixtures}


class SavedHMM(Schema):
    """One language's fitted `ErgodicHMM`, and its filter if that is fitted too."""

    filter: SavedFilter | None
    start: Annotated[np.ndarray, Floats("states"), POSITIVE]
    transitions: Annotated[np.ndarray, Floats("states", "states"), POSITIVE]
    weights: Annotated[np.ndarray, Floats("states", "mixtures"), POSITIVE]
    means: Annotated[np.ndarray, Floats("states", "mixtures", "features")]
    variances: Annotated[np.ndarray, Floats("states", "mixtures", "features"), POSITIVE]
    centre: Annotated[np.ndarray, Floats("features")]

    @classmethod
    def of(cls, model: LanguageHMM) -> Self:
        is_fitted = isinstance(model.filter, TFPC)
        return cls(
            filter=SavedFilter.of(model.filter, model.system.discarded) if is_fitted else None,
            start=model.hmm.startprob_,
            transitions=model.hmm.transmat_,
            weights=model.hmm.weights_,
            means=model.hmm.means_,
            variances=model.hmm.variances_,
            centre=model.hmm.centre_,
        )

    def build(self, settings: SavedHMMSettings) -> ErgodicHMM:
        hmm = settings.build()
        hmm.startprob_ = self.start
        hmm.transmat_ = self.transitions
        hmm.weights_ = self.weights
        hmm.means_ = self.means
        hmm.variances_ = self.variances
        hmm.centre_ = self.centre
        return hmm


_FILTERS = {WithDeltas: SavedDeltas, TFPC: SavedTFPC}


class SavedHMMs(Schema):
    """`HMMClassifier`."""

    kind: Literal["hmms"]
    filter: Annotated[SavedDeltas | SavedTFPC, BY_KIND] | None
    n_ceps: PositiveInt | None
    vad: bool
    discarded: bool
    hmm: SavedHMMSettings
    models: Annotated[list[SavedHMM], Field(min_length=1)]

    @classmethod
    def of(cls, classifier: HMMClassifier) -> Self:
        system = classifier.system
        filter = classifier.models_[0].filter  # an instance, where the system may have its class
        hmm_schema = entry_for(system.hmm, {ErgodicHMM: SavedHMMSettings})
        return cls(
            kind="hmms",
            filter=None if filter is None else saved(filter, _FILTERS),
            n_ceps=system.n_ceps,
            vad=system.vad,
            discarded=system.discarded,
            hmm=hmm_schema(**system.hmm.get_params()),
            models=[SavedHMM.of(model) for model in classifier.models_],
        )

    def build(self) -> HMMClassifier:
        unfitted = None if self.filter is None else self.filter.build()
        system = HMMSystem(unfitted, self.hmm.build(), self.n_ceps, self.vad, self.discarded)
        classifier = HMMClassifier(system)
        classifier.models_ = []
        for model in self.models:
            fitted = unfitted
            if isinstance(self.filter, SavedTFPC) and model.filter is not None:
                fitted = model.filter.build(self.filter)
            classifier.models_.append(LanguageHMM(system, fitted, model.build(self.hmm)))
        return classifier

    def implied_sizes(self) -> dict[str, int]:
        return {"languages": len(self.models)}

    def sizes_for(self, n_ceps: int) -> dict[str, int]:
        """The sizes that the arrays must have behind a front end with so many cepstra."""
        used = min(n_ceps, self.n_ceps or n_ceps)
        if isinstance(self.filter, SavedTFPC):
            return {"cepstra": used, "inputs": (2 * self.filter.order + 1) * used}
        return {"features": used if self.filter is None else 2 * used}

    @model_validator(mode="after")
    def _check_filters(self) -> Self:
        for index, model in enumerate(self.models):
            if (model.filter is not None) != isinstance(self.filter, SavedTFPC):
                raise ValueError(f"models.{index}.filter must be there if the filter is tfpc, and only then")
            if self.discarded and (model.filter is None or model.filter.spectrum is None):
                raise ValueError(f"discarded needs models.{index}.filter.spectrum")
        return self
