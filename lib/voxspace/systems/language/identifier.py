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
from voxspace.lazy import chunks, take
from voxspace.metrics import mean_class_error
from voxspace.parallel import pmap
from voxspace.progress import track
from voxspace.protocols.extraction import extract, spoken
from voxspace.protocols.splits import require_languages
from voxspace.scoring.folds import grouped_folds
from voxspace.storage.cache import cached
from voxspace.systems.language.designs import Design, checked, design
from voxspace.systems.language.saved import read_model, write_model
from voxspace.systems.recordings import Audio, listed, samples_of

if TYPE_CHECKING:
    from voxspace.corpus import Corpus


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

        parts = design(self.system, self.checkpoint) if isinstance(self.system, str) else checked(self.system)
        corpus = require_languages(training_part(corpus, "language", self.skip_bad), min_speakers=2)
        corpus, features = extract(corpus, parts.front, skip_bad=self.skip_bad)
        require_languages(corpus, min_speakers=2)  # skipping may have taken a speaker
        classes, labels = np.unique(corpus.table["language"].to_numpy(str), return_inverse=True)
        speakers = corpus.table["speaker"].to_numpy(str)

        encoder, items = (None, features) if parts.encoder is None else _encoded(parts.encoder, features)
        classifier = clone(parts.classifier).fit(items, labels, speakers)
        held_scores, held_labels = _held_out(parts, features, items, labels, speakers)

        # Nothing is set until all has succeeded, so that a failure cannot leave a mixture of two models.
        self.classes_ = classes
        self.front_ = parts.front
        self.encoder_ = encoder
        self.classifier_ = classifier
        self.scale_ = _temperature(held_scores, held_labels)
        self.held_out_error_ = mean_class_error(held_labels, held_scores.argmax(axis=1))
        self.notes_ = list(corpus.notes)
        return self

    def predict(self, audio: Audio | Sequence[Audio]) -> list[str | None]:
        """The likeliest language of each path or ``(samples, rate)``; None where there is no speech."""
        return [None if np.isnan(p[0]) else str(self.classes_[p.argmax()]) for p in self.predict_proba(audio)]

    def predict_proba(self, audio: Audio | Sequence[Audio]) -> np.ndarray:
        """The (n_recordings, n_languages) probabilities; a row of NaN where there is no speech."""
        check_is_fitted(self)
        batches = pmap(self._probabilities, chunks(listed(audio), 8), label="Recordings", local=True)
        return np.concatenate([np.empty((0, len(self.classes_))), *batches])

    def log_posteriors(self, features: Sequence[Any]) -> np.ndarray:
        """The log-probabilities of what `front_` has made of some speech."""
        items = features if self.encoder_ is None else self.encoder_.transform(features)
        scores = self.classifier_.scores(items)
        return log_softmax(self.scale_ * scores.astype(float), axis=1)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, with all its settings, as an ``.npz`` file with no pickle.

        A `Design` with parts of your own is refused, since the file holds no code.
        """
        check_is_fitted(self)
        write_model(path, self)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote."""
        return read_model(path, cls)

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
    parts: Design, features: Sequence[Any], items: Any, labels: np.ndarray, speakers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Scores of items by classifiers that have not heard their speakers, and those items' labels."""
    folds = _folds_to_hold_out(labels, speakers)
    refit = getattr(parts.encoder, "needs_refitting", False)
    if refit:
        folds = folds[:2]  # an encoder takes far longer to train than a classifier
    scores = []
    for held in track(folds, "Calibration", len(folds)):
        train_rows = np.flatnonzero(~held)
        held_rows = np.flatnonzero(held)
        if refit:
            encoder, train_items = _encoded(parts.encoder, take(features, train_rows))
            held_items = encoder.transform(take(features, held_rows))
        else:
            train_items = take(items, train_rows)
            held_items = take(items, held_rows)
        classifier = clone(parts.classifier).fit(train_items, labels[train_rows], speakers[train_rows])
        scores.append(classifier.scores(held_items))
    return np.concatenate(scores), np.concatenate([labels[held] for held in folds])


def _folds_to_hold_out(labels: np.ndarray, speakers: np.ndarray) -> list[np.ndarray]:
    """A mask for each of five folds of speakers, but for those that hold the whole of a language."""
    fold_of_item = grouped_folds(labels, speakers, 5)
    folds = [fold_of_item == fold for fold in range(fold_of_item.max() + 1)]
    usable = [held for held in folds if set(labels[~held]) == set(labels)]
    if not usable:
        raise InputError("No speaker can be held out without losing a language. Add speakers.")
    return usable


def _temperature(scores: np.ndarray, labels: np.ndarray) -> float:
    """The scale with the least cross-entropy. Platt's soft targets keep it finite where nothing is wrong."""
    n_items, n_languages = scores.shape
    truth = np.eye(n_languages)[labels]
    soft_targets = (n_items * truth + 1) / (n_items + n_languages)
    weighted_targets = soft_targets / np.bincount(labels)[labels, None]  # each language counts equally
    unit = 1 / max(float(scores.std(axis=1).mean()), 1e-9)

    def loss(scale: float) -> float:
        return -np.sum(weighted_targets * log_softmax(scale * unit * scores, axis=1))

    return float(unit * minimize_scalar(loss, bounds=(1e-3, 30)).x)
