"""Uncalibrated scores between utterances of one phrase, learnt from background speakers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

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
COHORT_SPEAKERS = 4  # the fewest that let s-norm leave one out
_PAIRS = 2000  # of repetitions, at most, for the covariance within speakers
_MEDOID_CANDIDATES = 40  # utterances, at most, among which a template's time axis is chosen


@dataclass
class Cohort:
    """Background utterances that scores are measured against: their unit frames end to end, in float16."""

    frames: np.ndarray
    ends: np.ndarray
    speakers: np.ndarray

    @classmethod
    def of(cls, units: Sequences, speakers: np.ndarray) -> Self:
        """Pack utterances, and keep a number in place of each speaker's name."""
        frames = np.concatenate(units).astype(np.float16)
        ends = np.cumsum([len(x) for x in units])
        _, numbers = np.unique(speakers, return_inverse=True)
        return cls(frames, ends, numbers)

    @property
    def sequences(self) -> list[np.ndarray]:
        return np.split(self.frames.astype(np.float32), self.ends[:-1])

    def normalised(
        self, score: Callable, members: Any, enrolments: Any, tests: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """Plain scores, and their s-norm against `members`, which stand for this cohort's utterances."""
        plain = score(enrolments, tests)
        by_enrolment = self._standard(plain, score(enrolments, members))
        by_test = self._standard(plain.T, score(tests, members)).T
        return plain, (by_enrolment + by_test) / 2

    def _standard(self, plain: np.ndarray, cohort_scores: np.ndarray) -> np.ndarray:
        """Each row of `plain` in standard units of the same utterance's scores on the cohort."""
        impostors = other_speakers(cohort_scores, self.speakers)
        mean = cohort_scores.mean(axis=1, keepdims=True, where=impostors)
        deviation = cohort_scores.std(axis=1, keepdims=True, where=impostors)
        return (plain - mean) / np.maximum(deviation, 1e-3)


class FrameComparer(BaseEstimator):
    """DTW on frames whitened by how repetitions differ (WCCN) and scaled to length 1. Any phrase will do."""

    def fit(self, sequences: Sequences, speakers: np.ndarray, phrases: np.ndarray) -> Self:
        """Learn the whitening, and keep a cohort of all phrases."""
        self.mean_, self.whitening_ = within_whitening(sequences, speakers, phrases)
        members = spread(len(sequences), COHORT)
        self.cohort_ = Cohort.of([self.units(sequences[i]) for i in members], speakers[members])
        return self

    def whitened(self, x: np.ndarray) -> np.ndarray:
        """Frames in which a speaker's repetitions differ equally in every direction."""
        return (x - self.mean_).astype(np.float32) @ self.whitening_

    def units(self, x: np.ndarray) -> np.ndarray:
        """Whitened frames of length 1."""
        return unit_rows(self.whitened(x))

    def scores(self, enrolments: Sequences, tests: Sequences, cohort: Cohort | None = None) -> np.ndarray:
        """The (2, n_enrolments, n_tests) negated distances, plain and after s-norm."""
        cohort = cohort or self.cohort_
        enrolled = [self.units(x) for x in enrolments]
        tested = [self.units(x) for x in tests]
        return np.array(cohort.normalised(_closeness, cohort.sequences, enrolled, tested))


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
        """Learn each phrase's template and cohort, then the projection that they share."""
        self.frames_ = FrameComparer().fit(sequences, speakers, phrases)
        rows = {str(name): np.flatnonzero(phrases == name) for name in np.unique(phrases)}

        def learn(name: str) -> tuple[Phrase, np.ndarray]:
            return self._phrase(name, take(sequences, rows[name]), speakers[rows[name]])

        learnt = pmap(learn, rows, local=True)
        self.phrases_ = [phrase for phrase, _ in learnt]
        residuals = [x for _, of_phrase in learnt for x in of_phrase]
        order = np.concatenate(list(rows.values()))

        self.fpca_ = FunctionalPCA(self.nharm, BasisSmoother(penalty=1e-5))
        harmonics = self.fpca_.fit_transform(residuals)
        classes = np.array([f"{speakers[row]}/{phrases[row]}" for row in order])
        plda = PLDA(0.3, 0.9).fit(harmonics, classes)
        between_share = plda.psi_ / (1 + plda.psi_)
        self.projection_ = (plda.components_.T * np.sqrt(between_share)).astype(np.float32)

        for phrase in self.phrases_:
            own = harmonics[phrases[order] == phrase.name]
            members = spread(len(own), COHORT)
            phrase.vectors = (own[members] @ self.projection_).astype(np.float32)
        return self

    def find(self, name: str | None) -> Phrase | None:
        """The phrase of that name, if the background has it."""
        return next((phrase for phrase in self.phrases_ if phrase.name == name), None)

    def vectors(self, sequences: Sequences, phrase: Phrase) -> np.ndarray:
        """A fixed-length row for each utterance."""
        aligned = (self._aligned(self.frames_.whitened(x), phrase.template) for x in sequences)
        residuals = [x - phrase.mean for x in aligned]
        return self.fpca_.transform(residuals) @ self.projection_

    def fixed_scores(self, enrolments: Sequences, tests: Sequences, phrase: Phrase) -> np.ndarray:
        """The (n_enrolments, n_tests) cosines of the vectors, after s-norm."""
        enrolled = self.vectors(enrolments, phrase)
        tested = self.vectors(tests, phrase)
        _, normalised = phrase.cohort.normalised(cosine_scores, phrase.vectors, enrolled, tested)
        return normalised

    def scores(self, enrolments: Sequences, tests: Sequences, phrase: Phrase) -> np.ndarray:
        """The (3, n_enrolments, n_tests) scores: the two of `FrameComparer`, then `fixed_scores`."""
        frames = self.frames_.scores(enrolments, tests, phrase.cohort)
        return np.array([*frames, self.fixed_scores(enrolments, tests, phrase)])

    def _phrase(self, name: str, sequences: Sequences, speakers: np.ndarray) -> tuple[Phrase, np.ndarray]:
        """The phrase, as yet without vectors, and each utterance less the mean utterance."""
        whitened = [self.frames_.whitened(x) for x in sequences]
        members = spread(len(sequences), COHORT)
        units = [unit_rows(whitened[i]) for i in members]
        cohort = Cohort.of(units, speakers[members])

        distances = dtw_distances(units[:_MEDOID_CANDIDATES])
        medoid = units[distances.sum(axis=1).argmin()]
        template = unit_rows(np.mean([register(x, medoid) for x in units], axis=0))

        aligned = np.array([self._aligned(x, template) for x in whitened])
        mean = aligned.mean(axis=0)
        return Phrase(name, template, mean, cohort, vectors=np.empty(0)), aligned - mean

    def _aligned(self, x: np.ndarray, template: np.ndarray) -> np.ndarray:
        """`x` on the template's time axis: warped by DTW, or else stretched evenly."""
        if self.registered:
            return register(unit_rows(x), template, values=x)
        nearest_frames = np.linspace(0, len(x) - 1, len(template)).round().astype(int)
        return x[nearest_frames]


def other_speakers(cohort_scores: np.ndarray, speakers: np.ndarray) -> np.ndarray:
    """For each row, the members that count: all but the nearest speaker, who may be that very person."""
    n_speakers = speakers.max() + 1
    if n_speakers < COHORT_SPEAKERS:
        return np.ones(cohort_scores.shape, bool)
    spoken_by = np.eye(n_speakers)[speakers]
    speaker_means = cohort_scores @ (spoken_by / spoken_by.sum(axis=0))
    nearest = speaker_means.argmax(axis=1)
    return speakers != nearest[:, None]


def within_whitening(
    sequences: Sequences, speakers: np.ndarray, phrases: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean frame, and the matrix after which one speaker's repetitions differ equally in every direction."""
    pairs = [(sequences[a], sequences[b]) for a, b in _repetitions(speakers, phrases)]
    frames = np.concatenate([first for first, _ in pairs])
    deviation = np.maximum(frames.std(axis=0), 1e-6)

    scatters = pmap(partial(_within_scatter, deviation), chunks(pairs, 100), local=True)
    covariance = np.sum(scatters, axis=0) / len(frames)
    variances, axes = np.linalg.eigh(covariance)
    scales = np.sqrt(np.maximum(variances, 0) + 1e-3 * variances.mean() + 1e-9)
    return frames.mean(axis=0), (axes / scales / deviation[:, None]).astype(np.float32)


def _repetitions(speakers: np.ndarray, phrases: np.ndarray) -> np.ndarray:
    """Pairs of positions at which one speaker says one phrase. If nobody repeats anything, any neighbours."""
    order = np.lexsort((phrases, speakers))
    later, earlier = order[1:], order[:-1]
    pairs = np.column_stack([later, earlier])
    repeated = (speakers[later] == speakers[earlier]) & (phrases[later] == phrases[earlier])
    if repeated.any():
        pairs = pairs[repeated]
    return pairs[spread(len(pairs), _PAIRS)]


def _within_scatter(deviation: np.ndarray, pairs: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """The scatter of the differences between aligned repetitions, in units of each feature's `deviation`."""
    differences = []
    for first, second in pairs:
        reference = first / deviation
        differences.append(register(second / deviation, reference) - reference)
    stacked = np.concatenate(differences)
    return (stacked.T @ stacked).astype(float)


def unit_rows(x: np.ndarray) -> np.ndarray:
    return x / np.sqrt(np.einsum("ij,ij->i", x, x) + 1e-12)[:, None]


def _closeness(first: Sequences, second: Sequences) -> np.ndarray:
    return -dtw_distances(first, second)
