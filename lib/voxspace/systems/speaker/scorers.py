"""Uncalibrated scores between utterances of one phrase, learnt from background speakers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from voxspace.dtw import dtw_distances, register
from voxspace.functional import BasisSmoother, FunctionalPCA
from voxspace.lazy import chunks, take
from voxspace.parallel import pmap
from voxspace.sampling import spread
from voxspace.scoring import PLDA, cosine_scores

Sequences = Sequence[np.ndarray]
COHORT = 80  # utterances, at most
_PAIRS = 2000  # of repetitions, at most, for the covariance within speakers


@dataclass
class Cohort:
    """Background utterances that scores are measured against: their unit frames end to end, in float16."""

    frames: np.ndarray
    ends: np.ndarray
    speakers: np.ndarray

    @classmethod
    def of(cls, units: Sequences, speakers: np.ndarray) -> Self:
        ends, numbers = np.cumsum([len(x) for x in units]), np.unique(speakers, return_inverse=True)[1]
        return cls(np.concatenate(units).astype(np.float16), ends, numbers)

    @property
    def sequences(self) -> list[np.ndarray]:
        return np.split(self.frames.astype(np.float32), self.ends[:-1])

    def normalised(self, score: Callable, members: Sequence, enrolments: Sequence, tests: Sequence) -> list:
        """Plain scores, and their s-norm against `members`, which stand for this cohort's utterances.

        Of four speakers or more, each side leaves out its nearest, who may be that very person.
        """
        plain, (first, second) = (
            score(enrolments, tests),
            (score(side, members) for side in (enrolments, tests)),
        )
        return [plain, (self._standard(plain, first) + self._standard(plain.T, second).T) / 2]

    def _standard(self, plain: np.ndarray, against: np.ndarray) -> np.ndarray:
        own = self.speakers[:, None] == np.arange(self.speakers.max() + 1)
        kept = ~own.T[np.argmax(against @ (own / own.sum(axis=0)), axis=1)] | (own.shape[1] < 4)
        mean, deviation = (f(against, axis=1, keepdims=True, where=kept) for f in (np.mean, np.std))
        return (plain - mean) / np.maximum(deviation, 1e-3)


class FrameComparer(BaseEstimator):
    """DTW on frames whitened by how repetitions differ (WCCN) and scaled to length 1. Any phrase will do."""

    def fit(self, sequences: Sequences, speakers: np.ndarray, phrases: np.ndarray) -> Self:
        order = np.lexsort((phrases, speakers))
        same = (speakers[order[1:]] == speakers[order[:-1]]) & (phrases[order[1:]] == phrases[order[:-1]])
        rows = np.column_stack([order[1:], order[:-1]])[same if same.any() else slice(None)]
        pairs = [(sequences[a], sequences[b]) for a, b in rows[spread(len(rows), _PAIRS)]]
        frames = np.concatenate([first for first, _ in pairs])
        self.mean_, deviation = frames.mean(axis=0), np.maximum(frames.std(axis=0), 1e-6)
        within = np.sum(pmap(partial(_within, deviation), chunks(pairs, 100), local=True), axis=0) / len(
            frames
        )
        values, vectors = np.linalg.eigh(within)
        scales = np.sqrt(np.maximum(values, 0) + 1e-3 * values.mean() + 1e-9)
        self.whitening_ = (vectors / scales / deviation[:, None]).astype(np.float32)
        members = spread(len(sequences), COHORT)
        self.cohort_ = Cohort.of([self.units(sequences[i]) for i in members], speakers[members])
        return self

    def whitened(self, x: np.ndarray) -> np.ndarray:
        return (x - self.mean_).astype(np.float32) @ self.whitening_

    def units(self, x: np.ndarray) -> np.ndarray:
        return _unit_rows(self.whitened(x))

    def scores(self, enrolments: Sequences, tests: Sequences, cohort: Cohort | None = None) -> np.ndarray:
        """The (2, n_enrolments, n_tests) negated distances, plain and after s-norm."""
        cohort, sides = (
            cohort or self.cohort_,
            ([self.units(x) for x in side] for side in (enrolments, tests)),
        )
        return np.array(cohort.normalised(_closeness, cohort.sequences, *sides))


@dataclass
class Phrase:
    """What is known of one phrase: the time axis, the mean utterance on it, and a cohort with its vectors."""

    name: str
    template: np.ndarray
    mean: np.ndarray
    cohort: Cohort
    vectors: np.ndarray


class PhraseComparer(BaseEstimator):
    """For phrases of the background: `FrameComparer` with the phrase's own cohort, and a fixed-length vector.

    For the vector, an utterance is registered to the phrase's template and the mean utterance is taken away.
    One FPCA and one PLDA, shared by all phrases, then keep what tells speakers apart.
    """

    def __init__(self, nharm: int = 7, registered: bool = True) -> None:
        self.nharm = nharm
        self.registered = registered

    def fit(self, sequences: Sequences, speakers: np.ndarray, phrases: np.ndarray) -> Self:
        self.frames_ = FrameComparer().fit(sequences, speakers, phrases)
        names = np.unique(phrases)
        members = [np.flatnonzero(phrases == name) for name in names]
        fitted = pmap(lambda rows: self._phrase(take(sequences, rows), speakers[rows]), members, local=True)
        self.phrases_ = [
            Phrase(str(name), *parts[1:], np.empty(0)) for name, parts in zip(names, fitted, strict=True)
        ]
        self.fpca_ = FunctionalPCA(self.nharm, BasisSmoother(penalty=1e-5))
        harmonics = self.fpca_.fit_transform([x for parts in fitted for x in parts[0]])
        plda = PLDA(0.3, 0.9).fit(
            harmonics, np.char.add(speakers, np.char.add("/", phrases))[np.concatenate(members)]
        )
        self.projection_ = (plda.components_.T * np.sqrt(plda.psi_ / (1 + plda.psi_))).astype(np.float32)
        parts = np.split(harmonics, np.cumsum([len(rows) for rows in members])[:-1])
        for phrase, own in zip(self.phrases_, parts, strict=True):
            phrase.vectors = (own[spread(len(own), COHORT)] @ self.projection_).astype(np.float32)
        return self

    def find(self, name: str | None) -> Phrase | None:
        """The phrase of that name, if the background has it."""
        return next((phrase for phrase in self.phrases_ if phrase.name == name), None)

    def vectors(self, sequences: Sequences, phrase: Phrase) -> np.ndarray:
        """A fixed-length row for each utterance."""
        residuals = [
            self._aligned(self.frames_.whitened(x), phrase.template) - phrase.mean for x in sequences
        ]
        return self.fpca_.transform(residuals) @ self.projection_

    def fixed_scores(self, enrolments: Sequences, tests: Sequences, phrase: Phrase) -> np.ndarray:
        """The (n_enrolments, n_tests) cosines of the vectors, after s-norm."""
        sides = (self.vectors(side, phrase) for side in (enrolments, tests))
        return phrase.cohort.normalised(cosine_scores, phrase.vectors, *sides)[1]  # type: ignore[arg-type]

    def scores(self, enrolments: Sequences, tests: Sequences, phrase: Phrase) -> np.ndarray:
        """The (3, n_enrolments, n_tests) scores: the two of `FrameComparer`, then `fixed_scores`."""
        frames = self.frames_.scores(enrolments, tests, phrase.cohort)
        return np.array([*frames, self.fixed_scores(enrolments, tests, phrase)])

    def _phrase(
        self, sequences: Sequences, speakers: np.ndarray
    ) -> tuple[list, np.ndarray, np.ndarray, Cohort]:
        """Each utterance's residual, the template, the mean utterance and the cohort."""
        whitened, members = [self.frames_.whitened(x) for x in sequences], spread(len(sequences), COHORT)
        units = [_unit_rows(whitened[i]) for i in members]
        medoid = units[dtw_distances(units[:40]).sum(axis=1).argmin()]
        template = _unit_rows(np.mean([register(x, medoid) for x in units], axis=0))
        aligned = np.array([self._aligned(x, template) for x in whitened])
        mean = aligned.mean(axis=0)
        return list(aligned - mean), template, mean, Cohort.of(units, speakers[members])

    def _aligned(self, x: np.ndarray, template: np.ndarray) -> np.ndarray:
        if self.registered:
            return register(_unit_rows(x), template, values=x)
        return x[np.linspace(0, len(x) - 1, len(template)).round().astype(int)]


def _within(deviation: np.ndarray, pairs: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    gaps = np.concatenate([register(b / deviation, a / deviation) - a / deviation for a, b in pairs])
    return (gaps.T @ gaps).astype(float)


def _unit_rows(x: np.ndarray) -> np.ndarray:
    return x / np.sqrt(np.einsum("ij,ij->i", x, x) + 1e-12)[:, None]


def _closeness(first: Sequences, second: Sequences) -> np.ndarray:
    return -dtw_distances(first, second)
