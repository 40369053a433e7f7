"""Verification scores fused into log-likelihood ratios, with thresholds from held-out speakers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import ndtri
from sklearn.base import BaseEstimator

from voxspace.errors import InputError
from voxspace.lazy import take
from voxspace.parallel import pmap
from voxspace.sampling import spread
from voxspace.systems.speaker.scorers import FrameComparer, PhraseComparer, Sequences

if TYPE_CHECKING:
    from voxspace.corpus import Corpus
    from voxspace.protocols.trials import TrialBlock

_ITEMS, _REPETITIONS = 12_000, 10  # used for training, at most: in all, and of one speaker's phrase
_PHRASES = 12  # used for calibration, at most
_ENROLMENTS = 3  # more than these share one calibration

#: The (n_parts, n_enrolments, n_tests) scores of a block, and the speakers of its two sides.
Scored = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass
class Calibration:
    """A linear map from the parts' scores to a log-likelihood ratio, and the lowest ratio that is accepted."""

    weights: np.ndarray
    offset: float
    threshold: float

    @classmethod
    def of(cls, blocks: list[Scored], n_enrolled: int, false_accept: float) -> Self:
        """Fit on voices of `n_enrolled` utterances each, or of as many as a speaker has."""
        from sklearn.linear_model import LogisticRegression

        trials = [trial for block in blocks for trial in voices(block, n_enrolled)]
        x, target = np.concatenate([x for x, _ in trials], axis=1).T, np.concatenate([t for _, t in trials])
        mean, scale = x.mean(axis=0), np.maximum(x.std(axis=0), 1e-9)
        z = (x - mean) / scale
        while True:  # a part whose weight comes out negative only fits noise
            model = LogisticRegression(C=0.1, class_weight="balanced").fit(z, target)
            if model.coef_.min() >= 0 or z.any(axis=0).sum() == 1:
                break
            z[:, model.coef_.argmin()] = 0
        weights = model.coef_[0] / scale
        offset = float(model.intercept_[0] - weights @ mean)
        impostors = x[~target] @ weights + offset
        highest = np.quantile(impostors, 1 - false_accept, method="higher")
        # Too few trials cannot show that quantile: take a Gaussian's, with a margin.
        if len(impostors) * false_accept < 5:
            highest = max(highest, impostors.mean() + impostors.std() * (0.5 - ndtri(false_accept)))
        return cls(weights, offset, float(highest + 1e-6))


def voices(block: Scored, n_enrolled: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each voice of `n_enrolled` utterances, its mean scores and which tests are its speaker's."""
    scores, enrolled, tested = block
    for speaker in dict.fromkeys(enrolled):
        rows = np.flatnonzero(enrolled == speaker)
        for first in range(max(1, len(rows) - n_enrolled + 1)):
            yield scores[:, rows[first : first + n_enrolled]].mean(axis=1), tested == speaker


class Fusion(BaseEstimator):
    """Compare trajectories, and calibrate the result on folds of the training speakers held out in turn.

    Attributes
    ----------
    comparer_ : PhraseComparer
    known_, unknown_ : lists of Calibration
        For a phrase that the training data has or has not, by the number of enrolment utterances less one.
    """

    def __init__(self, false_accept: float = 0.01) -> None:
        self.false_accept = false_accept

    def fit(self, corpus: "Corpus", sequences: Sequences) -> Self:
        """Train on a corpus's labels and each item's trajectory."""
        from voxspace.protocols.trials import Trials

        if not 0 < self.false_accept < 1:
            raise InputError(f"The false-accept rate lies between 0 and 1, and {self.false_accept} does not.")
        corpus, sequences = sample(corpus, sequences)
        speakers, phrases = (corpus.table[name].to_numpy(str) for name in ("speaker", "phrase"))
        trials = Trials(corpus) if len(set(speakers)) >= 4 else None
        if not trials or not trials.disjoint:
            raise InputError(
                "Training takes four speakers or more who each say a phrase at least twice, so that the "
                f"threshold can be set on voices held out. {corpus.name} has fewer."
            )
        self.comparer_ = PhraseComparer().fit(sequences, speakers, phrases)
        # A phrase of very few speakers has no cohort to speak of, and is safer treated as unknown.
        self.comparer_.phrases_ = [p for p in self.comparer_.phrases_ if len(set(p.cohort.speakers)) >= 4]
        names = sorted({block.phrase for block in trials.blocks})
        chosen = {names[i] for i in spread(len(names), _PHRASES)}
        folds = [[block for block in blocks if block.phrase in chosen] for blocks in trials.by_fold()]
        task = partial(_held_out, sequences, speakers, phrases)
        scored = pmap(task, filter(None, folds), label="Calibration", local=True)
        self.known_, self.unknown_ = (
            [Calibration.of(blocks, n + 1, self.false_accept) for n in range(_ENROLMENTS)]
            for blocks in ([block for fold in scored for block in fold[path]] for path in (0, 1))
        )
        return self

    def parts(self, enrolments: Sequences, tests: Sequences, phrase: str | None) -> np.ndarray:
        """The (n_parts, n_enrolments, n_tests) scores before fusion."""
        if known := self.comparer_.find(phrase):
            return self.comparer_.scores(enrolments, tests, known)
        return self.comparer_.frames_.scores(enrolments, tests)

    def decide(self, parts: np.ndarray, n_enrolled: int) -> tuple[np.ndarray, np.ndarray]:
        """Log-likelihood ratios and acceptances, from `parts` averaged over a voice's utterances."""
        calibration = (self.known_ if len(parts) == 3 else self.unknown_)[min(n_enrolled, _ENROLMENTS) - 1]
        llrs = np.tensordot(calibration.weights, parts, 1) + calibration.offset
        return llrs, llrs >= calibration.threshold


def sample(corpus: "Corpus", sequences: Sequences) -> tuple["Corpus", Sequences]:
    """The items that training uses, held in memory: whole sets of one speaker's repetitions of a phrase."""
    sets = corpus.table.groupby(["speaker", "phrase"])
    early, number = sets.cumcount().to_numpy() < _REPETITIONS, sets.ngroup().to_numpy()
    rows = np.flatnonzero(early & np.isin(number, spread(sets.ngroups, sets.ngroups * _ITEMS // early.sum())))
    return corpus.select(rows), list(take(sequences, rows))


def _held_out(
    sequences: Sequences, speakers: np.ndarray, phrases: np.ndarray, blocks: list["TrialBlock"]
) -> tuple[list[Scored], list[Scored]]:
    """One fold's scores with each phrase known, and with it left out of the background."""

    def fitted(comparer: Any, blocks: list["TrialBlock"]) -> Any:
        rows = np.concatenate([block.background for block in blocks])
        return comparer.fit(take(sequences, rows), speakers[rows], phrases[rows])

    full, known, unknown = fitted(PhraseComparer(), blocks), [], []
    halves = [fitted(FrameComparer(), blocks[first::2]) for first in (1, 0) if len(blocks) > 1]
    for number, block in enumerate(blocks):
        sides = [take(sequences, rows) for rows in (block.enrolments, block.tests)]
        labels = speakers[block.enrolments], speakers[block.tests]
        known.append((full.scores(*sides, full.find(block.phrase)), *labels))
        # With one phrase there is no cohort of others, and s-norm says nothing of how a new phrase would score.
        scores = halves[number % 2].scores(*sides) if halves else known[-1][0][:2] * [[[1]], [[0]]]
        unknown.append((scores, *labels))
    return known, unknown
