"""Scores that a channel or a noise shared by both sides of a trial does not raise.

Each side loses its mean cepstrum, and with it any filter. It is then measured against a cohort that has been given
its noise and its bandwidth, so that what those make alike counts for nothing. Where the two sides differ in
condition, the clearer one is first given the condition of the other.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import groupby, pairwise
from typing import NamedTuple, Self

import numpy as np

from voxspace.dtw import dtw_distances, dtw_path, register
from voxspace.features import FrontEnd
from voxspace.lazy import take
from voxspace.sampling import spread
from voxspace.storage.jit import njit
from voxspace.systems.speaker.scorers import COHORT_SPEAKERS, other_speakers, unit_rows, within_whitening
from voxspace.systems.speaker.spectrum import STEP, Spectrum, shortfall

_DEGRADED = 0.5  # the `shortfall` in clarity from which a take counts as noisy or narrow
_EMPTY_BANDS = 5  # from which a take counts as narrow
_COHORT = 60  # takes, at most
_AVERAGED = 10  # enrolment takes among which the time axis is chosen, at most
_STRETCH = 8  # steps of a path: about one speech sound
# Between mean spectra that cannot be compared: about the gap of an impostor who nearly passes.
_UNKNOWN_GAP = 0.8
_PHONETIC = range(13)  # the cepstra that tell what is said


@dataclass(frozen=True, eq=False)
class SpectralCohort:
    """Background takes end to end, their speakers' numbers, and the clarity that nine in ten of them reach."""

    log_power: np.ndarray
    noise: np.ndarray
    ends: np.ndarray
    speakers: np.ndarray
    clarity: np.ndarray

    @classmethod
    def of(cls, spectra: Sequence[Spectrum], speakers: np.ndarray) -> Self:
        shuffled = spread(len(spectra), len(spectra))
        turns = [
            np.count_nonzero(speakers[shuffled[:i]] == speakers[row]) for i, row in enumerate(shuffled[:2000])
        ]
        rows = shuffled[np.argsort(turns, kind="stable")[:_COHORT]]  # speakers take turns
        members = [spectra[row] for row in rows]
        logs = np.log(np.concatenate([member.power for member in members]))
        noise = np.median([member.noise for member in members], axis=0)
        ends = np.cumsum([len(member.power) for member in members])
        numbers = np.unique(speakers[rows], return_inverse=True)[1]
        clarity = np.quantile([member.clarity for member in members], 0.1, axis=0)
        return cls(logs.astype(np.float16), noise, ends, numbers, clarity)

    @cached_property
    def spectrum(self) -> Spectrum:
        return Spectrum(np.exp(self.log_power, dtype=np.float32), self.noise)

    @cached_property
    def _profiles(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the deviation of the members' profiles, band by band."""
        profiles = [
            Spectrum(power, self.noise).profile for power in np.split(self.spectrum.power, self.ends[:-1])
        ]
        variances = np.var(profiles, axis=0)
        return np.mean(profiles, axis=0), np.sqrt((variances + variances.mean()) / 2 + 1e-6)

    def outreaches(self, spectrum: Spectrum) -> bool:
        """Whether the members fill bands that are empty in a take."""
        return bool(np.count_nonzero(spectrum.empty & ~self.spectrum.empty) >= _EMPTY_BANDS)

    def is_clearer_than(self, spectrum: Spectrum) -> bool:
        """Whether a take is noisier or narrower than the members."""
        return self.outreaches(spectrum) or bool(shortfall(spectrum.clarity, self.clarity) >= _DEGRADED)

    def oddness(self, spectrum: Spectrum) -> np.ndarray:
        """By how many deviations each band lies from the members'."""
        mean, deviation = self._profiles
        return (spectrum.profile - mean) / deviation


@dataclass(frozen=True, eq=False)
class Template:
    """A speaker's takes as one, and the mean distance between them: 0 for a single take."""

    spectrum: Spectrum
    spread: float = 0.0

    @cached_property
    def phonetic(self) -> np.ndarray:
        return _phonetic_frames(self.spectrum)


class Side(NamedTuple):
    """One side of a trial, with how it scores against the cohort in its own condition."""

    template: Template
    frames: np.ndarray
    mean: np.ndarray
    cohort_mean: float
    cohort_deviation: float
    cohort_nearest: float
    cohort_radius: float


@dataclass(frozen=True, eq=False)
class MatchedScorer:
    """What is learnt from the background.

    Attributes
    ----------
    front : FrontEnd
        The analysis that gave the spectra.
    whitening, mean_whitening : arrays
        By how one speaker's repetitions differ: frame by frame, and in their mean cepstrum.
    widest_spread : float
        Enrolment takes that differ by more than this earn no more tolerance for it.
    cohorts : dict
        By phrase; under None, one of all phrases.
    """

    front: FrontEnd
    whitening: np.ndarray
    mean_whitening: np.ndarray
    widest_spread: float
    cohorts: dict[str | None, SpectralCohort]

    @classmethod
    def train(
        cls,
        front: FrontEnd,
        n_ceps: int,
        spectra: Sequence[Spectrum],
        speakers: np.ndarray,
        phrases: np.ndarray,
    ) -> Self:
        """Learn from labelled takes."""
        centred, means = zip(*(_centred(spectrum, range(1, 1 + n_ceps)) for spectrum in spectra), strict=True)
        whitening = within_whitening(centred, speakers, phrases)[1]
        mean_whitening = within_whitening([mean[None] for mean in means], speakers, phrases)[1]

        cohorts: dict[str | None, SpectralCohort] = {None: SpectralCohort.of(spectra, speakers)}
        spreads = []
        for phrase in np.unique(phrases):
            rows = np.flatnonzero(phrases == phrase)
            if len(set(speakers[rows])) >= COHORT_SPEAKERS:
                cohorts[str(phrase)] = SpectralCohort.of(take(spectra, rows), speakers[rows])
            for speaker in np.unique(speakers[rows])[:20]:
                spreads.append(_spread([spectra[row] for row in rows[speakers[rows] == speaker][:3]]))
        return cls(front, whitening, mean_whitening, float(np.quantile(spreads, 0.9)), cohorts)

    def template(self, spectra: Sequence[Spectrum]) -> Template:
        """The takes warped onto the most typical of them, and averaged."""
        if len(spectra) == 1:
            return Template(spectra[0])
        frames = [self._frames(spectrum)[0] for spectrum in spectra]
        typical = dtw_distances(frames[:_AVERAGED]).sum(axis=1).argmin()
        axis = np.repeat(frames[typical], STEP, axis=0)
        warped = []
        for x, spectrum in zip(frames, spectra, strict=True):
            logs = np.log(spectrum.power)
            warped.append(register(np.repeat(x, STEP, axis=0)[: len(logs)], axis, values=logs))
        power = np.exp(np.mean(warped, axis=0))
        noise = np.exp(np.mean([np.log(spectrum.noise) for spectrum in spectra], axis=0))
        level = power.mean()
        tolerance = min(_spread(spectra[:_AVERAGED]), self.widest_spread)
        clipped = 2 * sum(spectrum.clipped for spectrum in spectra) >= len(spectra)
        return Template(Spectrum(power / level, noise / level, clipped), tolerance)

    def side(self, template: Template, cohort: SpectralCohort) -> Side:
        """Measure a voice or a test against the cohort, put in its condition."""
        frames, mean = self._frames(template.spectrum)
        members = cohort.spectrum.like(template.spectrum, self.front).frames(self._coefficients)
        edges = [0, *(cohort.ends // STEP).tolist()]
        means = _centre(members, np.array(edges))
        units = unit_rows(members @ self.whitening)
        scores = -dtw_distances([frames], [units[start:end] for start, end in pairwise(edges)])
        impostors = np.sort(scores[other_speakers(scores, cohort.speakers)])
        nearest = impostors[-max(1, len(impostors) // 4) :]
        radius = np.sqrt((means @ self.mean_whitening).var(axis=0).sum())
        deviation = max(impostors.std(), 1e-3)
        return Side(template, frames, mean, impostors.mean(), deviation, nearest.mean(), max(radius, 1e-3))

    def pairs(
        self, voices: Iterable[Side], tests: Sequence[Side], cohort: SpectralCohort
    ) -> Iterator[list[tuple[Side, Side]]]:
        """For each voice, the two sides of its trial with each test, in one condition."""

        @cache
        def audible(template: Template) -> Side:
            return self.side(Template(template.spectrum.audible(), template.spread), cohort)

        theirs = np.array([test.template.spectrum.clarity for test in tests])
        tests_narrow = [cohort.outreaches(test.template.spectrum) for test in tests]
        for voice in voices:
            own = voice.template.spectrum.clarity
            # Being less clear counts only below what the cohort reaches: above it, clean takes differ anyway.
            test_worse = shortfall(theirs, np.minimum(own, cohort.clarity))
            voice_worse = shortfall(own, np.minimum(theirs, cohort.clarity))
            voice_narrow = cohort.outreaches(voice.template.spectrum)
            pairs = []
            for test, test_narrow, test_by, voice_by in zip(
                tests, tests_narrow, test_worse, voice_worse, strict=True
            ):
                worse = test if test_by > voice_by else voice
                levelled = max(test_by, voice_by) >= _DEGRADED
                if test_narrow != voice_narrow:
                    worse = voice if voice_narrow else test
                    levelled = True
                if not levelled:
                    pairs.append((voice, test))
                elif worse is test:
                    pairs.append((self._lowered(voice, test, cohort), audible(test.template)))
                else:
                    pairs.append((audible(voice.template), self._lowered(test, voice, cohort)))
            yield pairs

    @property
    def _coefficients(self) -> range:
        return range(1, 1 + len(self.mean_whitening))

    def _frames(self, spectrum: Spectrum) -> tuple[np.ndarray, np.ndarray]:
        """Whitened frames of length 1 without their mean cepstrum, and that mean, whitened."""
        frames, mean = _centred(spectrum, self._coefficients)
        return unit_rows(frames @ self.whitening), mean @ self.mean_whitening

    def _lowered(self, clearer: Side, other: Side, cohort: SpectralCohort) -> Side:
        """One side in the condition of the other. They then share a mean spectrum, which is no evidence."""
        lowered = clearer.template.spectrum.like(other.template.spectrum, self.front)
        side = self.side(Template(lowered.audible(), clearer.template.spread), cohort)
        return side._replace(mean=np.empty(0))


def speaker_parts(pairs: Sequence[tuple[Side, Side]]) -> list[list[float]]:
    """For each trial, its lead over the nearest of the cohort, its s-norm, and the likeness of its mean spectra."""
    parts: list[list[float]] = []
    for _, run in groupby(pairs, lambda pair: pair[0].template):  # trials of one voice are scored at once
        voices, tests = zip(*run, strict=True)
        distances = dtw_distances([voices[0].frames], [test.frames for test in tests])
        parts += map(_speaker_parts, voices, tests, -distances[0], strict=True)
    return parts


def _speaker_parts(voice: Side, test: Side, plain: float) -> list[float]:
    above_nearest = plain - (voice.cohort_nearest + test.cohort_nearest) / 2
    s_norm = sum((plain - side.cohort_mean) / side.cohort_deviation for side in (voice, test)) / 2
    gap = _UNKNOWN_GAP
    if len(voice.mean) and len(test.mean):
        radius = math.sqrt(voice.cohort_radius * test.cohort_radius)
        # Another microphone moves the mean as far as another speaker does, so a gap beyond that says no more.
        gap = min(max(float(np.linalg.norm(voice.mean - test.mean)) / radius, 0.3), 1)
    return [above_nearest, s_norm, -math.log(gap)]


def wording_parts(voice: Template, test: Template) -> list[float]:
    """A trial's negated cost over the whole path and over its worst stretch, and the enrolment's spread.

    Phrases that differ in one sound are alike but for one stretch of the path.
    """
    path = np.asarray(dtw_path(voice.phonetic, test.phonetic))
    costs = np.linalg.norm(voice.phonetic[path[:, 0]] - test.phonetic[path[:, 1]], axis=1)
    width = min(_STRETCH, len(costs))
    worst = np.convolve(costs, np.ones(width) / width, "valid").max()
    return [-costs.mean(), -worst, voice.spread]


def _centred(spectrum: Spectrum, coefficients: range) -> tuple[np.ndarray, np.ndarray]:
    """A take's frames without their mean cepstrum, and that mean."""
    frames = spectrum.frames(coefficients)
    (mean,) = _centre(frames, np.array([0, len(frames)]))
    return frames, mean


@njit(nogil=True, cache=True, error_model="numpy")
def _centre(frames: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Subtract in place the mean cepstrum of each take between `edges`, and return those. The deltas stay."""
    n_ceps = frames.shape[1] // 2
    means = np.zeros((len(edges) - 1, n_ceps), frames.dtype)
    for number, mean in enumerate(means):
        own = frames[edges[number] : edges[number + 1]]
        for row in range(len(own)):
            for k in range(n_ceps):
                mean[k] += own[row, k]
        for k in range(n_ceps):
            mean[k] /= len(own)
        for row in range(len(own)):
            for k in range(n_ceps):
                own[row, k] -= mean[k]
    return means


def _phonetic_frames(spectrum: Spectrum) -> np.ndarray:
    frames, _ = _centred(spectrum, _PHONETIC)
    lifter = np.sqrt(np.arange(1, len(_PHONETIC) + 1, dtype=np.float32))
    return unit_rows(frames * np.concatenate([lifter, 3 * lifter]))


def _spread(spectra: Sequence[Spectrum]) -> float:
    """The mean distance between takes, in what they say."""
    distances = dtw_distances([_phonetic_frames(spectrum) for spectrum in spectra])
    return float(distances.sum() / max(len(spectra) * (len(spectra) - 1), 1))
