"""The two tests that an accepted trial must pass: that it is this speaker, and that it is this phrase."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from voxspace.parallel import pmap
from voxspace.systems.speaker.calibration import ENROLMENTS, logistic_weights, threshold_for
from voxspace.systems.speaker.fusion import calibration_folds, other_half
from voxspace.systems.speaker.matched import (
    DEGRADED,
    MatchedScorer,
    Side,
    SpectralCohort,
    Template,
    speaker_parts,
    wording_parts,
)
from voxspace.systems.speaker.spectrum import Spectrum, shortfall
from voxspace.systems.speaker.takes import TakeFront

if TYPE_CHECKING:
    from voxspace.corpus import Corpus
    from voxspace.protocols.trials import TrialBlock

_PHRASES = 8  # used for calibration, at most
_WORDING_MISSES = 0.03  # of held-out targets, at least: the phrases of training may all be easy to tell apart
# The matched cohort imitates a condition only roughly, and clipping not at all. These are taken from the
# log-likelihood ratio where both sides share one.
_SHARED_DEGRADATION = 0.7
_SHARED_CLIPPING = 2.5
_LEAST_CLARITY = 0.0


@dataclass(frozen=True, eq=False)
class Gate:
    """A linear map from scores to a log-likelihood ratio, with the ratios of held-out trials that should fail."""

    weights: np.ndarray
    offset: float
    wrong: np.ndarray
    lowest: float = -1e9  # of the thresholds

    @classmethod
    def of(cls, parts: np.ndarray, right: np.ndarray, misses: float = 0) -> Self:
        """Fit on (n_trials, n_parts) scores. The threshold will turn away at least `misses` of the right trials."""
        weights, offset = logistic_weights(parts, right)
        llrs = parts @ weights + offset
        wrong = np.sort(llrs[~right]).astype(np.float32)
        if misses:
            return cls(weights, offset, wrong, float(np.quantile(llrs[right], misses)))
        return cls(weights, offset, wrong)

    def llr(self, parts: Sequence[float]) -> float:
        return float(self.weights @ parts + self.offset)

    def threshold(self, false_accept: float) -> float:
        return max(threshold_for(self.wrong, false_accept), self.lowest)


class Outcome(NamedTuple):
    """A trial's two log-likelihood ratios, and whether either side is noisier or narrower than the background."""

    speaker: float
    wording: float
    degraded: bool
    refusal: str | None


@dataclass(frozen=True, eq=False)
class Gates:
    """The matched scorer with its calibrations. Each list is by the number of enrolment takes, less one."""

    scorer: MatchedScorer
    known_phrase: list[Gate]
    new_phrase: list[Gate]
    wording: list[Gate]

    @classmethod
    def train(cls, front: TakeFront, corpus: "Corpus", spectra: Sequence[Spectrum]) -> Self:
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

        def gates(kind: str, misses: float = 0) -> list[Gate]:
            by_size = [
                [t for t in trials if (t.kind, t.n_enrolled) == (kind, n + 1)] for n in range(ENROLMENTS)
            ]
            return [
                Gate.of(np.array([t.parts for t in ts]), np.array([t.right for t in ts]), misses)
                for ts in by_size
            ]

        scorer = background.scorer(np.arange(len(spectra)))
        return cls(scorer, gates("known"), gates("new"), gates("wording", _WORDING_MISSES))

    def for_voice(self, phrase: str | None, n_enrolled: int) -> tuple[Gate, Gate]:
        """The gate for the speaker, and that for the wording."""
        size = min(n_enrolled, ENROLMENTS) - 1
        known = phrase is not None and phrase in self.scorer.cohorts
        return (self.known_phrase if known else self.new_phrase)[size], self.wording[size]

    def outcomes(
        self, voices: Sequence[Sequence[Spectrum]], tests: Sequence[Spectrum], phrase: str | None
    ) -> list[list[Outcome]]:
        """For each voice of one phrase, the outcome of each test."""
        scorer = self.scorer
        cohort = scorer.cohorts.get(phrase, scorer.cohorts[None])
        test_sides = [scorer.side(Template(test), cohort) for test in tests]
        tests_degraded = [_is_degraded(side, cohort) for side in test_sides]
        rows = []
        for takes in voices:
            speaker, wording = self.for_voice(phrase, len(takes))
            voice = scorer.side(scorer.template(takes), cohort)
            voice_degraded = _is_degraded(voice, cohort)
            refusal = why_unusable(voice.template.spectrum)
            pairs = scorer.pairs(voice, test_sides, cohort)
            row = []
            for test, test_degraded, (first, second) in zip(tests, tests_degraded, pairs, strict=True):
                llr = speaker.llr(speaker_parts(first, second))
                if voice_degraded and test_degraded:
                    llr -= _SHARED_DEGRADATION
                if voice.template.spectrum.clipped and test.clipped:
                    llr -= _SHARED_CLIPPING
                said = wording.llr(wording_parts(first.template, second.template))
                row.append(Outcome(llr, said, voice_degraded or test_degraded, refusal or why_unusable(test)))
            rows.append(row)
        return rows


def why_unusable(spectrum: Spectrum) -> str | None:
    """Why too little of a voice is left in a take for the matched cohort to be trusted, or None."""
    if spectrum.clarity.mean() >= _LEAST_CLARITY:
        return None
    return "too noisy, or too narrow in bandwidth, to tell one voice from another"


def _is_degraded(side: Side, cohort: SpectralCohort) -> bool:
    return bool(shortfall(side.template.spectrum.clarity, cohort.clarity) >= DEGRADED)


class _Background(NamedTuple):
    front: TakeFront
    spectra: Sequence[Spectrum]
    speakers: np.ndarray
    phrases: np.ndarray

    def scorer(self, rows: np.ndarray) -> MatchedScorer:
        spectra = [self.spectra[row] for row in rows]
        n_ceps = self.front.cepstra.n_ceps
        return MatchedScorer.train(self.front.full, n_ceps, spectra, self.speakers[rows], self.phrases[rows])

    def voices(self, scorer: MatchedScorer, block: "TrialBlock") -> list[tuple[str, int, Template]]:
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


def _held_out(background: _Background, blocks: list["TrialBlock"]) -> list[_Trial]:
    """One fold's trials: with each phrase known, with it left out of the background, and of its wording."""
    scorer = background.scorer(np.concatenate([block.background for block in blocks]))
    halves = [scorer]
    if len(blocks) > 1:
        rows = [np.concatenate([block.background for block in other_half(blocks, n)]) for n in (0, 1)]
        halves = [background.scorer(half) for half in rows]
    trials = []
    for block, half in zip(blocks, cycle(halves)):
        voices = background.voices(scorer, block)
        own = SpectralCohort.of(
            [background.spectra[i] for i in block.background], background.speakers[block.background]
        )
        trials += _speaker_trials("known", background, scorer, own, voices, block)
        # With one phrase, its takes played backwards stand in for a cohort of other phrases.
        others = half.cohorts[None] if len(blocks) > 1 else _backwards_cohort(background, block)
        trials += _speaker_trials("new", background, half, others, voices, block)
        trials += _wording_trials(background, voices, block, blocks)
    return trials


def _speaker_trials(
    kind: str,
    background: _Background,
    scorer: MatchedScorer,
    cohort: SpectralCohort,
    voices: list[tuple[str, int, Template]],
    block: "TrialBlock",
) -> list[_Trial]:
    tests = [scorer.side(Template(background.spectra[row]), cohort) for row in block.tests]
    trials = []
    for speaker, n_enrolled, template in voices:
        pairs = scorer.pairs(scorer.side(template, cohort), tests, cohort)
        for tested, pair in zip(background.speakers[block.tests], pairs, strict=True):
            trials.append(_Trial(kind, n_enrolled, tested == speaker, speaker_parts(*pair)))
    return trials


def _wording_trials(
    background: _Background,
    voices: list[tuple[str, int, Template]],
    block: "TrialBlock",
    blocks: list["TrialBlock"],
) -> list[_Trial]:
    """Each voice against its own speaker's tests of every phrase, or else against them played backwards."""
    trials = []
    for speaker in dict.fromkeys(speaker for speaker, _, _ in voices):
        tests = []
        for other in blocks:
            own = [background.spectra[row] for row in other.tests if background.speakers[row] == speaker]
            right = other is block
            tests += [(right, Template(spectrum)) for spectrum in (own if right else own[:2])]
        if all(right for right, _ in tests):
            tests += [(False, Template(_backwards(test.spectrum))) for _, test in tests]
        for _, n_enrolled, voice in (voice for voice in voices if voice[0] == speaker):
            trials += [
                _Trial("wording", n_enrolled, right, wording_parts(voice, test)) for right, test in tests
            ]
    return trials


def _backwards(spectrum: Spectrum) -> Spectrum:
    return Spectrum(spectrum.power[::-1], spectrum.noise)


def _backwards_cohort(background: _Background, block: "TrialBlock") -> SpectralCohort:
    spectra = [_backwards(background.spectra[row]) for row in block.background]
    return SpectralCohort.of(spectra, background.speakers[block.background])
