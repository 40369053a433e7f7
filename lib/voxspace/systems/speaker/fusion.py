"""Verification scores fused into log-likelihood ratios, with thresholds from held-out speakers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.base import BaseEstimator

from voxspace.errors import InputError
from voxspace.lazy import take
from voxspace.parallel import pmap
from voxspace.sampling import spread
from voxspace.systems.speaker.calibration import ENROLMENTS, check_rate, logistic_weights, threshold_for
from voxspace.systems.speaker.scorers import COHORT_SPEAKERS, FrameComparer, PhraseComparer, Sequences

if TYPE_CHECKING:
    from voxspace.corpus import Corpus
    from voxspace.protocols.trials import TrialBlock

PARTS = ("frames", "frames s-norm", "vector")  # the scores that are fused; an unknown phrase lacks the last
_ITEMS = 12_000  # used for training, at most
_REPETITIONS = 10  # of one speaker's phrase used for training, at most
_PHRASES = 12  # used for calibration, at most


class Scored(NamedTuple):
    """The (n_parts, n_enrolments, n_tests) scores of a block, and the speakers of its two sides."""

    parts: np.ndarray
    enrolled: np.ndarray
    tested: np.ndarray

    def voices(self, n_enrolled: int) -> Scored:
        """Scores averaged over every run of `n_enrolled` enrolments of a speaker, or over all if fewer."""
        means, speakers = [], []
        for speaker in dict.fromkeys(self.enrolled):
            rows = np.flatnonzero(self.enrolled == speaker)
            for run in sliding_window_view(rows, min(n_enrolled, len(rows))):
                means.append(self.parts[:, run].mean(axis=1))
                speakers.append(speaker)
        return Scored(np.stack(means, axis=1), np.array(speakers), self.tested)

    @property
    def target(self) -> np.ndarray:
        """The (n_enrolments, n_tests) mask of the trials whose two sides are one speaker."""
        return self.enrolled[:, None] == self.tested


@dataclass
class Calibration:
    """A linear map from the parts' scores to a log-likelihood ratio, and the lowest ratio that is accepted."""

    weights: np.ndarray
    offset: float
    threshold: float

    @classmethod
    def of(cls, blocks: list[Scored], n_enrolled: int, false_accept: float) -> Self:
        """Fit on voices of `n_enrolled` utterances each, or of as many as a speaker has."""
        voices = [block.voices(n_enrolled) for block in blocks]
        scores = np.hstack([block.parts.reshape(len(block.parts), -1) for block in voices]).T
        target = np.concatenate([block.target.ravel() for block in voices])
        weights, offset = logistic_weights(scores, target)
        impostors = scores[~target] @ weights + offset
        return cls(weights, offset, threshold_for(impostors, false_accept))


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

    def fit(self, corpus: Corpus, sequences: Sequences) -> Self:
        """Train on a corpus's labels and each item's trajectory."""
        check_rate(self.false_accept)
        corpus, sequences = sample(corpus, sequences)
        speakers = corpus.table["speaker"].to_numpy(str)
        phrases = corpus.table["phrase"].to_numpy(str)
        blocks = calibration_folds(corpus, _PHRASES)
        self.comparer_ = PhraseComparer().fit(sequences, speakers, phrases)
        # A phrase of very few speakers has no cohort to speak of, and is safer treated as unknown.
        self.comparer_.phrases_ = [
            phrase
            for phrase in self.comparer_.phrases_
            if len(set(phrase.cohort.speakers)) >= COHORT_SPEAKERS
        ]

        task = partial(_held_out, sequences, speakers, phrases)
        folds = pmap(task, blocks, label="Calibration", local=True)
        self.known_ = self._calibrations([block for known, _ in folds for block in known])
        self.unknown_ = self._calibrations([block for _, unknown in folds for block in unknown])
        return self

    def parts(self, enrolments: Sequences, tests: Sequences, phrase: str | None) -> np.ndarray:
        """The (n_parts, n_enrolments, n_tests) scores before fusion, in the order of `PARTS`."""
        if known := self.comparer_.find(phrase):
            return self.comparer_.scores(enrolments, tests, known)
        return self.comparer_.frames_.scores(enrolments, tests)

    def decide(self, parts: np.ndarray, n_enrolled: int) -> tuple[np.ndarray, np.ndarray]:
        """Log-likelihood ratios and acceptances, from `parts` averaged over a voice's utterances."""
        calibrations = self.known_ if len(parts) == len(PARTS) else self.unknown_
        calibration = calibrations[min(n_enrolled, ENROLMENTS) - 1]
        llrs = np.tensordot(calibration.weights, parts, 1) + calibration.offset
        return llrs, llrs >= calibration.threshold

    def _calibrations(self, blocks: list[Scored]) -> list[Calibration]:
        return [Calibration.of(blocks, n, self.false_accept) for n in range(1, ENROLMENTS + 1)]


def sample[T](corpus: Corpus, sequences: Sequence[T]) -> tuple[Corpus, list[T]]:
    """The items that training uses, held in memory: whole sets of one speaker's repetitions of a phrase."""
    sets = corpus.table.groupby(["speaker", "phrase"])
    early = sets.cumcount().to_numpy() < _REPETITIONS
    n_wanted = sets.ngroups * _ITEMS // early.sum()
    wanted = np.isin(sets.ngroup(), spread(sets.ngroups, n_wanted))
    rows = np.flatnonzero(early & wanted)
    return corpus.select(rows), list(take(sequences, rows))


def other_half(blocks: list[TrialBlock], number: int) -> list[TrialBlock]:
    """Every second block of a fold, such that block `number` and its phrase are not among them."""
    return blocks[(number + 1) % 2 :: 2]


def calibration_folds(corpus: Corpus, n_phrases: int) -> list[list[TrialBlock]]:
    """The blocks of a sample of the phrases, fold by fold."""
    from voxspace.protocols.trials import Trials  # only training needs it

    trials = Trials(corpus) if corpus.table["speaker"].nunique() >= 4 else None
    if not trials or not trials.disjoint:
        raise InputError(
            "Training takes four speakers or more who each say a phrase at least twice, so that the "
            f"threshold can be set on voices held out. {corpus.name} has fewer."
        )
    names = sorted({block.phrase for block in trials.blocks})
    chosen = {names[i] for i in spread(len(names), n_phrases)}
    folds = [[block for block in blocks if block.phrase in chosen] for blocks in trials.by_fold()]
    return [blocks for blocks in folds if blocks]


def _held_out(
    sequences: Sequences, speakers: np.ndarray, phrases: np.ndarray, blocks: list[TrialBlock]
) -> tuple[list[Scored], list[Scored]]:
    """One fold's scores with each phrase known, and with it left out of the background."""

    def background(blocks: list[TrialBlock]) -> tuple[Sequences, np.ndarray, np.ndarray]:
        rows = np.concatenate([block.background for block in blocks])
        return take(sequences, rows), speakers[rows], phrases[rows]

    def scored(block: TrialBlock, score: Callable[[Sequences, Sequences], np.ndarray]) -> Scored:
        parts = score(take(sequences, block.enrolments), take(sequences, block.tests))
        return Scored(parts, speakers[block.enrolments], speakers[block.tests])

    comparer = PhraseComparer().fit(*background(blocks))
    by_name = {phrase.name: phrase for phrase in comparer.phrases_}
    known = [scored(block, partial(comparer.scores, phrase=by_name[block.phrase])) for block in blocks]

    if len(blocks) == 1:
        # With one phrase there is no cohort of others, and s-norm says nothing of how a new phrase would score.
        plain = known[0].parts[0]
        without_s_norm = np.array([plain, np.zeros_like(plain)])
        return known, [known[0]._replace(parts=without_s_norm)]

    halves = [FrameComparer().fit(*background(other_half(blocks, number))) for number in (0, 1)]
    unknown = [scored(block, half.scores) for block, half in zip(blocks, cycle(halves))]
    return known, unknown
