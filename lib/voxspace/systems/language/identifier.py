"""Closed-set language identification with calibrated probabilities."""

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from voxspace.features.stretches import SpeechFinder
from voxspace.lazy import chunks, take
from voxspace.metrics import mean_class_error
from voxspace.parallel import pmap
from voxspace.protocols.extraction import extract, spoken
from voxspace.protocols.splits import require_languages
from voxspace.systems.heard import heard
from voxspace.systems.language.calibration import encoded, held_out, temperature
from voxspace.systems.language.designs import Design, checked, design
from voxspace.systems.language.labelled import LabelledFront
from voxspace.systems.language.saved import read_model, write_model
from voxspace.systems.recordings import Audio, Recordings, listed, samples_of

if TYPE_CHECKING:
    from voxspace.corpus import Corpus


class LanguageIdentifier(BaseEstimator):
    """Tell which of the training languages a recording is in. Any other language gets one of them too.

    Music, tones, noise and long pauses are cut out first, and a recording with nothing else gets no language.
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
    finder_ : SpeechFinder
        Its `stretches` are the parts of a recording that the model hears.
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
        finder = SpeechFinder()
        corpus, features = extract(corpus, LabelledFront(parts.front, finder), skip_bad=self.skip_bad)
        require_languages(corpus, min_speakers=2)  # skipping may have taken a speaker
        classes, labels = np.unique(corpus.table["language"].to_numpy(str), return_inverse=True)
        speakers = corpus.table["speaker"].to_numpy(str)

        encoder, items = (None, features) if parts.encoder is None else encoded(parts.encoder, features)
        classifier = clone(parts.classifier).fit(items, labels, speakers)
        held_scores, held_labels = held_out(parts, features, items, labels, speakers)

        # Nothing is set until all has succeeded, so that a failure cannot leave a mixture of two models.
        self.classes_ = classes
        self.finder_ = finder
        self.front_ = parts.front
        self.encoder_ = encoder
        self.classifier_ = classifier
        self.scale_ = temperature(held_scores, held_labels)
        self.held_out_error_ = mean_class_error(held_labels, held_scores.argmax(axis=1))
        self.notes_ = list(corpus.notes)
        self.heard_ = heard(corpus)
        return self

    def predict(self, audio: Recordings) -> list[str | None]:
        """The likeliest language of each path, clip, ``(samples, rate)`` or item of a corpus; None if no speech."""
        return [None if np.isnan(p[0]) else str(self.classes_[p.argmax()]) for p in self.predict_proba(audio)]

    def predict_proba(self, audio: Recordings) -> np.ndarray:
        """The (n_recordings, n_languages) probabilities; a row of NaN where there is no speech."""
        check_is_fitted(self)
        batches = pmap(self._probabilities, chunks(listed(audio), 8), label="Recordings", local=True)
        return np.concatenate([np.empty((0, len(self.classes_))), *batches])

    def probabilities_of_speech(self, speeches: Iterable[np.ndarray]) -> np.ndarray:
        """`predict_proba` of samples at the rate of `front_`, which `finder_` has already cut down to speech."""
        features = [self.front_(speech) if len(speech) else None for speech in speeches]
        rows = np.flatnonzero([spoken(x) for x in features])
        result = np.full((len(features), len(self.classes_)), np.nan)
        if len(rows):
            result[rows] = np.exp(self.log_posteriors(take(features, rows)))
        return result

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
        return self.probabilities_of_speech(
            self.finder_.speech(*samples_of(audio, self.front_.rate)) for audio in batch
        )
