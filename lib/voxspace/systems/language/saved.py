"""The file of a language model. The other ``saved_`` modules have its parts, and the way from format version 1."""

import os
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, PositiveFloat, ValidationError, model_validator
from sklearn.base import clone

from voxspace.errors import InputError
from voxspace.storage.archive import read_archive, write_archive
from voxspace.storage.schema import Schema
from voxspace.systems.heard import SavedHeard
from voxspace.systems.language.classifiers import DualRidge, HMMClassifier, ProjectedSVM
from voxspace.systems.language.designs import Design
from voxspace.systems.language.saved_classifiers import SavedRidge, SavedSVM
from voxspace.systems.language.saved_encoders import (
    ENCODERS,
    FRONTS,
    SavedCepstra,
    SavedFinder,
    SavedIVectors,
    SavedSupervectors,
    SavedTopLayers,
    SavedWarps,
    SavedWhisper,
)
from voxspace.systems.language.saved_hmms import SavedHMMs
from voxspace.systems.language.saved_other import SavedOther
from voxspace.systems.language.saved_parts import BY_KIND, saved
from voxspace.systems.language.saved_v1 import from_v1

KIND = "language model"
_CLASSIFIERS = {DualRidge: SavedRidge, ProjectedSVM: SavedSVM, HMMClassifier: SavedHMMs}

# The kinds of front end that each kind of encoder can follow. Without an encoder, HMMs take the cepstra.
_FRONTS_BEFORE = {
    "supervectors": ("warps", "cepstra"),
    "i-vectors": ("cepstra",),
    "top layers": ("whisper",),
    "absent": ("cepstra",),
}


class SavedLanguageModel(Schema):
    """A fitted `LanguageIdentifier`. `system` is None where it was given a `Design`, which the parts describe."""

    system: str | None
    checkpoint: str
    skip_bad: bool
    languages: Annotated[list[str], Field(min_length=2)]
    notes: list[str]
    held_out_error: Annotated[float, Field(ge=0, le=1)]
    scale: PositiveFloat
    other: SavedOther | None
    heard: SavedHeard | None
    finder: SavedFinder
    front: Annotated[SavedCepstra | SavedWarps | SavedWhisper, BY_KIND]
    encoder: Annotated[SavedSupervectors | SavedIVectors | SavedTopLayers, BY_KIND] | None
    classifier: Annotated[SavedRidge | SavedSVM | SavedHMMs, BY_KIND]

    def implied_sizes(self) -> dict[str, int]:
        sizes = {"languages": len(self.languages)}
        if isinstance(self.front, SavedWhisper):
            return sizes
        n_ceps = self.front.cepstra.n_ceps
        if isinstance(self.encoder, SavedSupervectors | SavedIVectors):
            sizes["features"] = self.encoder.frames.n_features(n_ceps)
        if isinstance(self.classifier, SavedHMMs):
            sizes |= self.classifier.sizes_for(n_ceps)
        return sizes

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        if len(set(self.languages)) < len(self.languages):
            raise ValueError("languages names one twice")
        encoder = "absent" if self.encoder is None else self.encoder.kind
        if self.front.kind not in _FRONTS_BEFORE[encoder]:
            raise ValueError(f"the front is {self.front.kind}, but the encoder is {encoder}")
        if (self.encoder is None) != isinstance(self.classifier, SavedHMMs):
            raise ValueError(f"the classifier is {self.classifier.kind}, but the encoder is {encoder}")
        if self.other is not None and self.other.rule.kind == "decoder" and self.front.kind != "whisper":
            raise ValueError(
                f"other languages are told by Whisper's decoder, but the front is {self.front.kind}"
            )
        return self


def write_model(path: str | os.PathLike[str], model: Any) -> None:
    """Save a fitted `LanguageIdentifier`. If its parts cannot be held, nothing is written."""
    try:
        state = SavedLanguageModel(
            system=model.system if isinstance(model.system, str) else None,
            checkpoint=os.fspath(model.checkpoint),
            skip_bad=model.skip_bad,
            languages=model.classes_.tolist(),
            notes=model.notes_,
            held_out_error=model.held_out_error_,
            scale=model.scale_,
            other=None
            if model.other_rule_ is None
            else SavedOther.of(model.other_rule_, model.other_errors_),
            heard=None if model.heard_ is None else SavedHeard(digests=model.heard_),
            finder=SavedFinder.of(model.finder_),
            front=saved(model.front_, FRONTS),
            encoder=None if model.encoder_ is None else saved(model.encoder_, ENCODERS),
            classifier=saved(model.classifier_, _CLASSIFIERS),
        )
    except ValidationError as error:
        fault = error.errors()[0]
        field = ".".join(map(str, fault["loc"])) or "parts"
        raise InputError(f"This model cannot be saved, because of its {field}: {fault['msg']}.") from None
    write_archive(path, KIND, state)


def read_model[Model](path: str | os.PathLike[str], cls: type[Model]) -> Model:
    """What `write_model` saved, or format version 1, as an instance of `cls`."""
    state = read_archive(path, KIND, SavedLanguageModel, from_v1)
    model: Any = cls()
    model.classes_ = np.array(state.languages)
    model.notes_ = state.notes
    model.held_out_error_ = state.held_out_error
    model.scale_ = state.scale
    model.other_rule_ = None if state.other is None else state.other.rule.build()
    model.other_errors_ = None if state.other is None else state.other.errors()
    model.heard_ = None if state.heard is None else state.heard.digests
    model.finder_ = state.finder.build()
    model.front_ = state.front.build()
    model.encoder_ = None if state.encoder is None else state.encoder.build()
    model.classifier_ = state.classifier.build()
    system: str | Design | None = state.system
    if system is None:
        system = Design(model.front_, clone(model.encoder_, safe=False), clone(model.classifier_))
    return model.set_params(system=system, checkpoint=state.checkpoint, skip_bad=state.skip_bad)
