"""Rules that tell speech in none of a model's languages. Each gives the log-odds that a recording is such.

The answer is "other" where that is likelier than the likeliest language. A rule is set so that this befalls at most
`WRONGLY_OTHER` of the held-out training items, and is measured by leaving languages out in turn.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax
from sklearn.base import clone

from voxspace.lazy import take
from voxspace.sampling import spread
from voxspace.systems.language.calibration import Fold
from voxspace.systems.language.whisper import Whisper
from voxspace.systems.language.whisper_files import read_language_tokens

WRONGLY_OTHER = 0.05

# Chosen on the development languages.
_SHORT = 0.35  # the power of its duration by which a short clip's top score falls
_USUAL_SHIFT = 0.7  # deviations by which another language's top score is lower
_PRIOR = -0.5  # the log-odds of another language before Whisper has heard anything

_MOST_OF_ONE_LANGUAGE = 0.1  # of its items, that may be "other" before it is given another of Whisper's codes
_MOST_LEFT_OUT = 10


class OtherErrors(NamedTuple):
    """The shares of a model's own held-out items that were "other", and of left-out languages' that were not.

    The second is None where no language could be left out.
    """

    wrongly_other: float
    wrongly_accepted: float | None


@dataclass(frozen=True)
class DecoderRule:
    """Whisper's probability of the other codes against that of those `chosen`.

    `biases` are added to its logits first, so that no language is favoured for being common.
    """

    biases: tuple[float, ...]
    chosen: tuple[int, ...]
    offset: float = _PRIOR

    def log_odds(self, logits: np.ndarray) -> np.ndarray:
        evened = logits + np.array(self.biases)
        rest = np.delete(evened, self.chosen, axis=-1)
        if not rest.shape[-1]:
            return np.full(logits.shape[:-1], -np.inf)
        odds = logsumexp(rest, axis=-1) - logsumexp(evened[..., self.chosen], axis=-1)
        outnumbering = max(rest.shape[-1] / len(self.chosen), 1)
        return odds - math.log(outnumbering) + self.offset


@dataclass(frozen=True)
class ScoreRule:
    """How far the top score is below the `usual` one of held-out speakers, whose clips lasted about `seconds`."""

    seconds: float
    usual: float
    slope: float
    offset: float

    def log_odds(self, scores: np.ndarray, seconds: np.ndarray | float) -> np.ndarray:
        return self.slope * (self.usual - _top(scores, seconds / self.seconds)) + self.offset


def rarity(whisper: Whisper) -> tuple[float, ...]:
    """The log of each code's rank. Whisper's tokens begin with its commonest language, and Zipf's law is assumed."""
    tokens = read_language_tokens(whisper.name)
    ordered = sorted(tokens, key=tokens.__getitem__)
    return tuple(math.log(1 + ordered.index(code)) for code in whisper.codes)


def decoder_rule(
    whisper: Whisper, names: np.ndarray, logits: np.ndarray, labels: np.ndarray, log_best: np.ndarray
) -> tuple[DecoderRule, OtherErrors]:
    """Choose the codes that Whisper gives to the training languages, whether or not it knows them by name.

    `log_best` is the log-probability of each item's likeliest language.
    """
    biases = rarity(whisper)
    codes = whisper.codes
    heard_as = {
        label: softmax(logits[labels == label], axis=1).mean(axis=0) for label in set(labels.tolist())
    }

    def fitted(kept: list[int]) -> DecoderRule:
        named = {codes.index(name) for name in names[kept] if name in codes}
        chosen = named | {int(heard_as[label].argmax()) for label in kept}
        rows = np.isin(labels, kept)
        while True:
            rule = DecoderRule(biases, tuple(sorted(chosen)))
            margins = rule.log_odds(logits[rows]) - log_best[rows]
            refused = {label: np.mean(margins[labels[rows] == label] > 0) for label in kept}
            worst = max(refused, key=refused.__getitem__)
            if refused[worst] <= _MOST_OF_ONE_LANGUAGE:
                return replace(rule, offset=rule.offset - max(_highest(margins), 0))
            chosen.add(next(code for code in np.argsort(-heard_as[worst]).tolist() if code not in chosen))

    present = sorted(heard_as)
    accepted = []
    for label in take(present, spread(len(present), _MOST_LEFT_OUT)) if len(present) > 1 else ():
        without = fitted([other for other in present if other != label])
        accepted.append(np.mean(without.log_odds(logits[labels == label]) <= 0))
    rule = fitted(present)
    refused = float(np.mean(rule.log_odds(logits) > log_best))
    return rule, OtherErrors(refused, float(np.mean(accepted)) if accepted else None)


@dataclass
class LeftOut:
    """Top scores from classifiers that lack one language, a different one in each fold that `add` is given.

    They are in deviations below the mean of the fold's `known` items.
    """

    classifier: Any
    labels: np.ndarray
    speakers: np.ndarray
    seconds: np.ndarray
    known: list[np.ndarray] = field(default_factory=list)
    unknown: list[np.ndarray] = field(default_factory=list)

    def add(self, fold: Fold) -> None:
        held_labels = self.labels[fold.held_rows]
        present = np.unique(held_labels)
        lacking = present[len(self.known) % len(present)]
        is_known = held_labels != lacking
        if self.labels.max() < 2 or is_known.sum() < 3:
            return
        kept = np.flatnonzero(self.labels[fold.train_rows] != lacking)
        rows = fold.train_rows[kept]
        _, labels = np.unique(self.labels[rows], return_inverse=True)
        classifier = clone(self.classifier).fit(take(fold.train_items, kept), labels, self.speakers[rows])
        lengths = self.seconds[fold.held_rows] / np.median(self.seconds)
        tops = _top(classifier.scores(fold.held_items), lengths)
        below = (tops[is_known].mean() - tops) / _deviation(tops[is_known])
        self.known.append(below[is_known])
        self.unknown.append(below[~is_known])

    def rule(
        self, scores: np.ndarray, rows: np.ndarray, log_best: np.ndarray
    ) -> tuple[ScoreRule, OtherErrors]:
        """The rule for the whole model, from its `scores` of held-out `rows`.

        Top scores are taken to be normal, and as much lower for other languages as for those left out.
        """
        shift = _USUAL_SHIFT
        accepted = None
        if self.known:
            unknown = np.concatenate(self.unknown)
            shift = float(np.clip(unknown.mean(), 0.3, 3))
            accepted = float(np.mean(unknown <= _highest(np.concatenate(self.known))))
        seconds = float(np.median(self.seconds))
        tops = _top(scores, self.seconds[rows] / seconds)
        even = ScoreRule(seconds, float(tops.mean()), shift / _deviation(tops), -(shift**2) / 2)
        margins = even.log_odds(scores, self.seconds[rows]) - log_best
        caution = max(_highest(margins), 0)
        refused = float(np.mean(margins > caution))
        return replace(even, offset=even.offset - caution), OtherErrors(refused, accepted)


def _top(scores: np.ndarray, length: np.ndarray | float) -> np.ndarray:
    """The top score above the mean, made up for a `length` of less than the usual one, which is 1."""
    return (scores.max(axis=-1) - scores.mean(axis=-1)) / np.minimum(length, 1) ** _SHORT


def _deviation(values: np.ndarray) -> float:
    return max(float(values.std()), 1e-9)


def _highest(values: np.ndarray) -> float:
    """Just above the value that a new one exceeds with a chance of `WRONGLY_OTHER`, or above all if they are few."""
    rank = min(math.ceil((len(values) + 1) * (1 - WRONGLY_OTHER)), len(values))
    return float(np.sort(values)[rank - 1]) + 1e-6
