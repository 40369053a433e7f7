"""The language systems that can be asked for by name."""

import os
from typing import Any, NamedTuple

from voxspace.errors import InputError
from voxspace.features import FrontEnd
from voxspace.models.tfpc_hmm import HMMSystem, WithDeltas
from voxspace.subspace import LDA, LFDA, NDA, TFPC
from voxspace.systems.language.classifiers import DualRidge, HMMClassifier, ProjectedSVM
from voxspace.systems.language.encoders import (
    IVECTOR_FRONT,
    IVectors,
    Supervectors,
    WarpedFront,
    WhisperStates,
)
from voxspace.systems.language.whisper import Whisper
from voxspace.systems.language.whisper_front import WhisperFront

_PROJECTIONS = {"lda": LDA, "nda": NDA, "lfda": LFDA}
_HMMS = {"reference": HMMSystem(WithDeltas(4), n_ceps=12), "tfpc": HMMSystem(TFPC(4, 44), n_ceps=24)}
NAMES = ("classic", *_HMMS, *_PROJECTIONS, "whisper", "whisper-nda", "whisper-lfda")


class Design(NamedTuple):
    """Samples go through a front end, an encoder if there is one, and a classifier."""

    front: Any
    encoder: Any
    classifier: Any


def design(name: str, checkpoint: str = "openai/whisper-base") -> Design:
    """The unfitted parts of one of `NAMES`."""
    if name not in NAMES:
        raise InputError(f"No language system is called '{name}'. The names are {', '.join(NAMES)}.")
    if name == "classic":
        return Design(WarpedFront(), Supervectors(), DualRidge())
    if name in _HMMS:
        return Design(FrontEnd(8000, 24, window=0.03), None, HMMClassifier(_HMMS[name]))
    if name in _PROJECTIONS:
        return Design(IVECTOR_FRONT, IVectors(), ProjectedSVM(_PROJECTIONS[name]()))
    whisper = Whisper.named(os.path.abspath(checkpoint) if os.path.isdir(checkpoint) else checkpoint)
    projection = _PROJECTIONS[name.partition("-")[2] or "lda"]()
    return Design(WhisperFront(whisper), WhisperStates(), ProjectedSVM(projection))
