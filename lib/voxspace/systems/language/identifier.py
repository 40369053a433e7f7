"""Trained language identification with calibrated probabilities."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from voxspace.features.stretches import SpeechFinder
from voxspace.lazy import take
from voxspace.metrics import mean_class_error
from voxspace.protocols.extraction import extract, spoken
from voxspace.protocols.splits import require_languages
from voxspace.systems.heard import heard
from voxspace.systems.language.answers import Evidence, Identifier, Languages
from voxspace.systems.language.calibration import Fold, encoded, held_out, temperature
from voxspace.systems.language.designs import Design, checked, design
from voxspace.systems.language.labelled import LabelledFront
from voxspace.systems.language.open_set import DecoderRule, LeftOut, OtherErrors, ScoreRule, decoder_rule
from voxspace.systems.language.saved import read_model, write_model

if TYPE_CHECKING:
    from voxspace.corpus import Corpus


class LanguageIdentifier(Identifier, BaseEstimator):
    """Tell which of the training languages a recording is in, or that it is in none. See `Identifier`.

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
    other_errors_ : OtherErrors or None
        How well it tells other languages from its own. None for format version 1, which is closed-set.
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

    def fit(self, corpus: Corpus | str | os.PathLike[str], y: object = None) -> Self:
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
        whisper = getattr(parts.front, "whisper", None)
        has_logits = whisper is not None and len(getattr(features[0], "logits", ())) > 0
        left_out = LeftOut(parts.classifier, labels, speakers, corpus.table["duration"].to_numpy(float))
        held_rows: list[int] = []

        def visit(fold: Fold) -> None:
            held_rows.extend(fold.held_rows)
            if not has_logits:
                left_out.add(fold)

        held_scores, held_labels = held_out(parts, features, items, labels, speakers, visit)
        scale = temperature(held_scores, held_labels)
        log_best = log_softmax(scale * held_scores.astype(float), axis=1).max(axis=1)
        rule: DecoderRule | ScoreRule
        if has_logits:
            logits = np.array([item.logits for item in take(features, held_rows)])
            rule, errors = decoder_rule(parts.front.whisper, classes, logits, held_labels, log_best)
        else:
            rule, errors = left_out.rule(held_scores, np.array(held_rows), log_best)

        # Nothing is set until all has succeeded, so that a failure cannot leave a mixture of two models.
        self.classes_ = classes
        self.finder_ = finder
        self.front_ = parts.front
        self.encoder_ = encoder
        self.classifier_ = classifier
        self.scale_ = scale
        self.other_rule_: DecoderRule | ScoreRule | None = rule
        self.other_errors_: OtherErrors | None = errors
        self.held_out_error_ = mean_class_error(held_labels, held_scores.argmax(axis=1))
        self.notes_ = list(corpus.notes)
        self.heard_ = heard(corpus)
        return self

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
        return log_softmax(self.scale_ * self._scores(features), axis=1)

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

    @property
    def _tells_other_in_a_window(self) -> bool:
        return isinstance(self.other_rule_, DecoderRule)

    def _scores(self, features: Sequence[Any]) -> np.ndarray:
        items = features if self.encoder_ is None else self.encoder_.transform(features)
        return self.classifier_.scores(items).astype(float)

    def _candidates(self, languages: Languages) -> np.ndarray:
        check_is_fitted(self)
        return super()._candidates(languages)

    def _values(self, speech: np.ndarray) -> np.ndarray | None:
        """The classifier's scores, and then Whisper's logits if the rule for other languages takes them."""
        features = self.front_(speech)
        if not spoken(features):
            return None
        (scores,) = self._scores([features])
        return np.append(scores, features.logits) if isinstance(self.other_rule_, DecoderRule) else scores

    def _weigh(self, evidence: Evidence, candidates: np.ndarray) -> tuple[np.ndarray, float]:
        scores, logits = np.split(evidence.values, [len(self.classes_)])
        log_odds = -np.inf
        if isinstance(self.other_rule_, DecoderRule):
            log_odds = float(self.other_rule_.log_odds(logits))
        elif isinstance(self.other_rule_, ScoreRule):
            log_odds = float(self.other_rule_.log_odds(scores, evidence.seconds))
        log_p = log_softmax(self.scale_ * scores)
        others = np.append(np.delete(log_p, candidates), log_odds)
        return log_p[candidates], float(np.logaddexp.reduce(others) - np.logaddexp.reduce(log_p[candidates]))
