"""The two tests that an accepted trial must pass: that it is this speaker, and that it is this phrase."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from voxspace.lazy import take
from voxspace.parallel import pmap
from voxspace.systems.speaker.calibration import ENROLMENTS, logistic_weights, threshold_for
from voxspace.systems.speaker.fusion import calibration_folds, other_half
from voxspace.systems.speaker.matched import (
    MatchedScorer,
    SpectralCohort,
    Template,
    speaker_parts,
    wording_parts,
)
from voxspace.systems.speaker.spectrum import Spectrum
from voxspace.systems.speaker.takes import TakeFront

if TYPE_CHECKING:
    from voxspace.corpus import Corpus
    from voxspace.protocols.trials import TrialBlock

_PHRASES = 8  # used for calibration, at most
_WRONG_WORDINGS = 0.015  # of held-out wrong phrases pass their gate; the other gate stops most of those
_WORDING_MISSES = 0.02  # of held-out targets, at least: the phrases of training may all be easy to tell apart
# The matched cohort imitates a condition only roughly, and clipping not at all. These are taken from the
# log-likelihood ratio of a trial in such a condition.
_DEGRADATION = 0.7
_SHARED_CLIPPING = 2.8
_ODD = 3.1  # deviations from the cohort in one band, from which two sides share a channel
_LEAST_CLARITY = 1.0
# Impostors pass this gate less often in use than in calibration, which has a smaller background and no other gate.
_ALLOWANCE = 1.5


@dataclass(frozen=True, eq=False)
class Gate:
    """A linear map from scores to a log-likelihood ratio."""

    weights: np.ndarray
    offset: float

    def llr(self, parts: Sequence[float]) -> float:
        return float(self.weights @ parts + self.offset)


@dataclass(frozen=True, eq=False)
class SpeakerGate(Gate):
    """A gate with the ratios of held-out trials that should fail, from which any rate's threshold follows."""

    wrong: np.ndarray

    @classmethod
    def of(cls, trials: list[_Trial]) -> Self:
        parts = np.array([trial.parts for trial in trials])
        right = np.array([trial.right for trial in trials])
        weights, offset = logistic_weights(parts, right)
        return cls(weights, offset, np.sort(parts[~right] @ weights + offset).astype(np.float32))

    def threshold(self, false_accept: float) -> float:
        return threshold_for(self.wrong, 1 - (1 - false_accept) ** _ALLOWANCE)


class Outcome(NamedTuple):
    """The speaker's log-likelihood ratio, the wording's margin, and whether both sides are as clear as the cohort."""

    speaker: float
    wording: float
    clean: bool
    refusal: str | None


@dataclass(frozen=True, eq=False)
class Gates:
    """The matched scorer with its calibrations. Each list is by the number of enrolment takes, less one."""

    scorer: MatchedScorer
    known_phrase: list[SpeakerGate]
    new_phrase: list[SpeakerGate]
    wording: list[Gate]

    @classmethod
    def train(cls, front: TakeFront, corpus: Corpus, spectra: Sequence[Spectrum]) -> Self:
        """Train on all the takes, and calibrate on folds of their speakers held out in turn."""
        background = _Background(
            front, spectra, corpus.table["speaker"].to_numpy(str), corpus.table["phrase"].to_numpy(str)
        )
        folds = pmap(
            partial(_held_out, background),
            calibration_folds(corpus, _PHRASES),
            label="Thresholds",
            local=True,
        )
        trials = [trial for fold in folds for trial in fold]

        def by_size(kind: str) -> list[list[_Trial]]:
            of_kind = [trial for trial in trials if trial.kind == kind]
            return [[trial for trial in of_kind if trial.n_enrolled == n] for n in range(1, ENROLMENTS + 1)]

        return cls(
            background.scorer(np.arange(len(spectra))),
            list(map(SpeakerGate.of, by_size("known"))),
            list(map(SpeakerGate.of, by_size("new"))),
            list(map(_wording_gate, by_size("wording"))),
        )

    def speaker_gate(self, phrase: str | None, n_enrolled: int) -> SpeakerGate:
        known = phrase is not None and phrase in self.scorer.cohorts
        return (self.known_phrase if known else self.new_phrase)[min(n_enrolled, ENROLMENTS) - 1]

    def outcomes(
        self, voices: Sequence[Sequence[Spectrum]], tests: Sequence[Spectrum], phrase: str | None
    ) -> list[list[Outcome]]:
        """For each voice of one phrase, the outcome of each test."""
        scorer = self.scorer
        cohort = scorer.cohorts.get(phrase, scorer.cohorts[None])
        test_sides = [scorer.side(Template(test), cohort) for test in tests]
        tests_degraded = [cohort.is_clearer_than(test) for test in tests]
        tests_oddness = np.array([cohort.oddness(test) for test in tests])
        refusals = [why_unusable(test) for test in tests]
        voice_sides = [scorer.side(scorer.template(takes), cohort) for takes in voices]
        every_pair = scorer.pairs(voice_sides, test_sides, cohort)
        rows = []
        for takes, voice, pairs in zip(voices, voice_sides, every_pair, strict=True):
            speaker = self.speaker_gate(phrase, len(takes))
            wording = self.wording[min(len(takes), ENROLMENTS) - 1]
            voice_degraded = cohort.is_clearer_than(voice.template.spectrum)
            shared_oddness = np.max(cohort.oddness(voice.template.spectrum) * tests_oddness, axis=1) > _ODD**2
            refusal = why_unusable(voice.template.spectrum)
            row = []
            for number, parts in enumerate(speaker_parts(pairs)):
                llr = speaker.llr(parts)
                both_clipped = voice.template.spectrum.clipped and tests[number].clipped
                if both_clipped:
                    llr -= _SHARED_CLIPPING
                degraded = shared_oddness[number] or voice_degraded or tests_degraded[number]
                if degraded:
                    llr -= _DEGRADATION
                first, second = pairs[number]
                said = wording.llr(wording_parts(first.template, second.template))
                clean = not (degraded or both_clipped)
                row.append(Outcome(llr, said, clean, refusal or refusals[number]))
            rows.append(row)
        return rows


def why_unusable(spectrum: Spectrum) -> str | None:
    """Why too little of a voice is left in a take for the matched cohort to be trusted, or None."""
    if spectrum.clarity.mean() >= _LEAST_CLARITY:
        return None
    return "too noisy, or too narrow in bandwidth, to tell one voice from another"


class _Background(NamedTuple):
    front: TakeFront
    spectra: Sequence[Spectrum]
    speakers: np.ndarray
    phrases: np.ndarray

    def scorer(self, rows: np.ndarray) -> MatchedScorer:
        spectra = [self.spectra[row] for row in rows]
        n_ceps = self.front.cepstra.n_ceps
        return MatchedScorer.train(self.front.full, n_ceps, spectra, self.speakers[rows], self.phrases[rows])

    def voices(self, scorer: MatchedScorer, block: TrialBlock) -> list[tuple[str, int, Template]]:
        """Each speaker's voice of one take, of two and of three, or of as many as there are."""
        voices = []
        for speaker in np.unique(self.speakers[block.enrolments]):
            own = [self.spectra[row] for row in block.enrolments if self.speakers[row] == speaker]
            voices += [(speaker, n, scorer.template(own[:n])) for n in range(1, ENROLMENTS + 1)]
        return voices


class _Trial(NamedTuple):
    kind: str
    n_enrolled: int
    right: bool
    parts: list[float]


def _wording_gate(trials: list[_Trial]) -> Gate:
    """A gate that is passed from 0 up."""
    gate = SpeakerGate.of(trials)
    right = [gate.llr(trial.parts) for trial in trials if trial.right]
    lowest = float(max(np.quantile(gate.wrong, 1 - _WRONG_WORDINGS), np.quantile(right, _WORDING_MISSES)))
    return Gate(gate.weights, gate.offset - lowest)


def _held_out(background: _Background, blocks: list[TrialBlock]) -> list[_Trial]:
    """One fold's trials: with each phrase known, with it left out of the background, and of its wording."""
    scorer = background.scorer(np.concatenate([block.background for block in blocks]))
    halves = [scorer]
    if len(blocks) > 1:
        rows = [np.concatenate([block.background for block in other_half(blocks, n)]) for n in (0, 1)]
        halves = [background.scorer(half) for half in rows]
    trials = []
    for block, half in zip(blocks, cycle(halves)):
        voices = background.voices(scorer, block)
        spectra = take(background.spectra, block.background)
        speakers = background.speakers[block.background]
        # The scorer has no cohort for a phrase that too few speakers say.
        own = scorer.cohorts.get(block.phrase) or SpectralCohort.of(spectra, speakers)
        trials += _speaker_trials("known", background, scorer, own, voices, block)
        # With one phrase, its takes played backwards stand in for a cohort of other phrases.
        others = half.cohorts[None]
        if len(blocks) == 1:
            others = SpectralCohort.of([_backwards(spectrum) for spectrum in spectra], speakers)
        trials += _speaker_trials("new", background, half, others, voices, block)
        trials += _wording_trials(background, voices, block, blocks)
    return trials


def _speaker_trials(
    kind: str,
    background: _Background,
    scorer: MatchedScorer,
    cohort: SpectralCohort,
    voices: list[tuple[str, int, Template]],
    block: TrialBlock,
) -> list[_Trial]:
    tests = [scorer.side(Template(background.spectra[row]), cohort) for row in block.tests]
    sides = [scorer.side(template, cohort) for _, _, template in voices]
    trials = []
    for (speaker, n_enrolled, _), pairs in zip(voices, scorer.pairs(sides, tests, cohort), strict=True):
        for tested, parts in zip(background.speakers[block.tests], speaker_parts(pairs), strict=True):
            trials.append(_Trial(kind, n_enrolled, tested == speaker, parts))
    return trials


def _wording_trials(
    background: _Background,
    voices: list[tuple[str, int, Template]],
    block: TrialBlock,
    blocks: list[TrialBlock],
) -> list[_Trial]:
    """Each voice against its own speaker's tests of every phrase, or else against them played backwards."""
    trials = []
    for speaker in dict.fromkeys(speaker for speaker, _, _ in voices):
        tests = []
        for other in blocks:
            own = [background.spectra[row] for row in other.tests if background.speakers[row] == speaker]
            right = other is block
            tests += [
                (right, Template(spectrum)) for spectrum in (own if right else own[: 1 + 8 // len(blocks)])
            ]
        if all(right for right, _ in tests):
            tests += [(False, Template(_backwards(test.spectrum))) for _, test in tests]
        for _, n_enrolled, voice in (voice for voice in voices if voice[0] == speaker):
            trials += [
                _Trial("wording", n_enrolled, right, wording_parts(voice, test)) for right, test in tests
            ]
    return trials


def _backwards(spectrum: Spectrum) -> Spectrum:
    return Spectrum(spectrum.power[::-1], spectrum.noise)
