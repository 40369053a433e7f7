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
    """Samples go through a front end, an encoder if there is one, and a classifier.

    Attributes
    ----------
    front : callable with a ``rate``
        From samples at that rate to features, or to None if they hold no speech.
    encoder : estimator with ``fit(features)`` and ``transform(features)``, or None
    classifier : estimator with ``fit(items, labels, speakers)`` and ``scores(items)``
    """

    front: Any
    encoder: Any
    classifier: Any


def checked(parts: Any) -> Design:
    """Three parts as a `Design`, if each can do its job."""
    if not isinstance(parts, tuple | list) or len(parts) != 3:
        raise InputError(
            f"A language system is a name, or a Design(front, encoder, classifier), not {parts!r}."
        )
    front, encoder, classifier = parts
    if not callable(front) or not hasattr(front, "rate"):
        raise InputError(
            "A front end is a function of samples with an attribute `rate`, the sample rate that it takes. "
            "Use a FrontEnd, or give your function one, as in my_front.rate = 8000."
        )
    if encoder is not None:
        _require_methods("An encoder", encoder, "fit", "transform")
    _require_methods("A classifier", classifier, "fit", "scores")
    return Design(front, encoder, classifier)


def _require_methods(role: str, part: Any, *methods: str) -> None:
    if isinstance(part, type) or not all(hasattr(part, name) for name in ("get_params", *methods)):
        raise InputError(
            f"{role} is a scikit-learn estimator with the methods {' and '.join(methods)}; {part!r} is not."
        )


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
    if os.path.isdir(checkpoint):
        checkpoint = os.path.abspath(checkpoint)  # a saved model finds it from any folder
    whisper = Whisper.named(checkpoint)
    projection = LDA() if name == "whisper" else _PROJECTIONS[name.removeprefix("whisper-")]()
    encoder = WhisperStates(decoder=bool(whisper.codes))
    return Design(WhisperFront(whisper), encoder, ProjectedSVM(projection, n_logits=len(whisper.codes)))
