"""Closed-set language identification with calibrated probabilities."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from voxspace.errors import InputError
from voxspace.features import FrontEnd
from voxspace.lazy import chunks, take
from voxspace.metrics import mean_class_error
from voxspace.models import UBM, ErgodicHMM, IVectorExtractor
from voxspace.models.tfpc_hmm import HMMSystem, LanguageHMM, WithDeltas
from voxspace.parallel import pmap
from voxspace.protocols.extraction import extract, spoken
from voxspace.protocols.splits import require_languages
from voxspace.scoring.folds import grouped_folds
from voxspace.storage.archive import read_archive, write_archive
from voxspace.storage.cache import cached
from voxspace.subspace import LDA, LFDA, NDA, TFPC
from voxspace.systems.language.classifiers import DualRidge, HMMClassifier, ProjectedSVM
from voxspace.systems.language.designs import Design, design
from voxspace.systems.language.encoders import IVectors, Supervectors, WarpedFront, WhisperStates
from voxspace.systems.language.whisper import Whisper
from voxspace.systems.language.whisper_front import WhisperFront
from voxspace.systems.recordings import Audio, listed, samples_of

if TYPE_CHECKING:
    from voxspace.corpus import Corpus

_PARTS = (
    *(FrontEnd, WarpedFront, WhisperFront, Whisper),
    *(Supervectors, IVectors, WhisperStates, UBM, IVectorExtractor),
    *(DualRidge, ProjectedSVM, LDA, NDA, LFDA, HMMClassifier, HMMSystem, LanguageHMM, TFPC, ErgodicHMM),
    WithDeltas,
)


class LanguageIdentifier(BaseEstimator):
    """Tell which of the training languages a recording is in. Any other language gets one of them too.

    Probabilities take the languages to be equally likely beforehand. See the ``language_systems`` notebook.

    Parameters
    ----------
    system : str or Design
        ``"classic"`` needs no download, and ``"whisper"`` the extra of that name. `designs.NAMES` has all.
    checkpoint : str
        Whisper's name on the hub, or its folder.
    skip_bad : bool
        Leave out unusable training items, and list them in `notes_`.

    Attributes
    ----------
    classes_ : (n_languages,) array
    held_out_error_ : float
        The mean per-class error on the held-out training speakers that calibrated the probabilities.
    notes_ : list of str
    """

    def __init__(
        self,
        system: str | Design = "classic",
        checkpoint: str = "openai/whisper-base",
        skip_bad: bool = False,
    ) -> None:
        self.system = system
        self.checkpoint = checkpoint
        self.skip_bad = skip_bad

    def fit(self, corpus: "Corpus | str | os.PathLike[str]", y: object = None) -> Self:
        """Train on a corpus of audio, its name or its path. Items that it marks as test are left out."""
        from voxspace.corpus.loading import training_part

        parts = design(self.system, self.checkpoint) if isinstance(self.system, str) else Design(*self.system)
        corpus = require_languages(training_part(corpus, "language", self.skip_bad), min_speakers=2)
        corpus, features = extract(corpus, parts.front, skip_bad=self.skip_bad)
        require_languages(corpus, min_speakers=2)  # skipping may have taken a speaker
        self.classes_, labels = np.unique(corpus.table["language"].to_numpy(str), return_inverse=True)
        groups = corpus.table["speaker"].to_numpy(str)
        self.front_, self.notes_ = parts.front, list(corpus.notes)
        self.encoder_: Any
        self.encoder_, items = _encoded(parts.encoder, features) if parts.encoder else (None, features)
        self.classifier_ = clone(parts.classifier).fit(items, labels, groups)
        scores, labels = _held_out(parts, features, items, labels, groups)
        self.scale_, self.held_out_error_ = (
            _temperature(scores, labels),
            mean_class_error(labels, scores.argmax(axis=1)),
        )
        return self

    def predict(self, audio: Audio | Sequence[Audio]) -> list[str | None]:
        """The likeliest language of each path or ``(samples, rate)``; None where there is no speech."""
        return [None if np.isnan(p[0]) else str(self.classes_[p.argmax()]) for p in self.predict_proba(audio)]

    def predict_proba(self, audio: Audio | Sequence[Audio]) -> np.ndarray:
        """The (n_recordings, n_languages) probabilities; a row of NaN where there is no speech."""
        check_is_fitted(self)
        batches = pmap(self._probabilities, chunks(listed(audio), 8), local=True)
        return np.concatenate([np.empty((0, len(self.classes_))), *batches])

    def log_posteriors(self, features: Sequence[Any]) -> np.ndarray:
        """The log-probabilities of what `front_` has made of some speech."""
        scores = self.classifier_.scores(self.encoder_.transform(features) if self.encoder_ else features)
        return log_softmax(self.scale_ * scores.astype(float), axis=1)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, with its front end's settings, as an ``.npz`` file with no pickle."""
        check_is_fitted(self)
        write_archive(path, "language model", self)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote."""
        return read_archive(path, "language model", (cls, *_PARTS))

    def _probabilities(self, batch: list[Audio]) -> np.ndarray:
        features = [self.front_(samples_of(audio, self.front_.rate)[0]) for audio in batch]
        rows = np.flatnonzero([spoken(x) for x in features])
        result = np.full((len(batch), len(self.classes_)), np.nan)
        if len(rows):
            result[rows] = np.exp(self.log_posteriors(take(features, rows)))
        return result


@cached
def _encoded(encoder: Any, features: Sequence[Any]) -> tuple[Any, Any]:
    fitted = clone(encoder).fit(features)
    return fitted, fitted.transform(features)


def _held_out(
    parts: Design, features: Sequence[Any], items: Any, labels: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Scores of items by classifiers that have not heard their speakers, and those items' labels."""
    folds, scores = grouped_folds(labels, groups, 5), []
    usable = [folds == fold for fold in range(folds.max() + 1) if set(labels[folds != fold]) == set(labels)]
    if not usable:
        raise InputError("No speaker can be held out without losing a language. Add speakers.")
    # An extractor's own training items get i-vectors unlike any new item's, so it is trained again, twice.
    refit = isinstance(parts.encoder, IVectors)
    usable = usable[:2] if refit else usable
    for held in usable:
        train, test = (take(features if refit else items, np.flatnonzero(rows)) for rows in (~held, held))
        if refit:
            encoder, train = _encoded(parts.encoder, train)
            test = encoder.transform(test)
        scores.append(clone(parts.classifier).fit(train, labels[~held], groups[~held]).scores(test))
    return np.concatenate(scores), np.concatenate([labels[held] for held in usable])


def _temperature(scores: np.ndarray, labels: np.ndarray) -> float:
    """The scale with the least cross-entropy. Platt's soft targets keep it finite where nothing is wrong."""
    n, c = scores.shape
    targets = (n * np.eye(c)[labels] + 1) / (n + c) / np.bincount(labels)[labels, None]
    unit = 1 / max(float(scores.std(axis=1).mean()), 1e-9)

    def loss(scale: float) -> float:
        return -np.sum(targets * log_softmax(scale * unit * scores, axis=1))

    return float(unit * minimize_scalar(loss, bounds=(1e-3, 30)).x)
