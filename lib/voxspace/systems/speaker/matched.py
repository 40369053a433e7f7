"""Scores that a channel or a noise shared by both sides of a trial does not raise.

Each side loses its mean cepstrum, and with it any filter. It is then measured against a cohort that has been given
its noise and its bandwidth, so that what those make alike counts for nothing. Where the two sides differ in
condition, the clearer one is first given the condition of the other.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from voxspace.dtw import dtw_distances, dtw_path, register
from voxspace.features import FrontEnd
from voxspace.lazy import take
from voxspace.sampling import spread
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
        frames = [spectrum.frames(range(1, 1 + n_ceps)) for spectrum in spectra]
        means = np.array([_static_mean(x) for x in frames])
        centred = [x - mean for x, mean in zip(frames, means, strict=True)]
        whitening = within_whitening(centred, speakers, phrases)[1]
        mean_whitening = within_whitening(list(means[:, None, :n_ceps]), speakers, phrases)[1]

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
        starts = np.append(0, cohort.ends[:-1] // STEP)
        lengths = np.diff(starts, append=len(members))
        means = np.add.reduceat(members, starts) / lengths[:, None].astype(np.float32)
        n_ceps = len(self.mean_whitening)
        members[:, :n_ceps] -= np.repeat(means[:, :n_ceps], lengths, axis=0)
        scores = -dtw_distances([frames], np.split(unit_rows(members @ self.whitening), starts[1:]))
        impostors = np.sort(scores[other_speakers(scores, cohort.speakers)])
        nearest = impostors[-max(1, len(impostors) // 4) :]
        radius = np.sqrt((means[:, :n_ceps] @ self.mean_whitening).var(axis=0).sum())
        deviation = max(impostors.std(), 1e-3)
        return Side(template, frames, mean, impostors.mean(), deviation, nearest.mean(), max(radius, 1e-3))

    def pairs(self, voice: Side, tests: Sequence[Side], cohort: SpectralCohort) -> list[tuple[Side, Side]]:
        """The two sides of each trial, in one condition."""
        own = voice.template.spectrum.clarity
        theirs = np.array([test.template.spectrum.clarity for test in tests])
        # Being less clear counts only below what the cohort reaches: above it, clean takes differ anyway.
        test_worse = shortfall(theirs, np.minimum(own, cohort.clarity))
        voice_worse = shortfall(own, np.minimum(theirs, cohort.clarity))
        voice_narrow = cohort.outreaches(voice.template.spectrum)
        pairs = []
        for test, test_by, voice_by in zip(tests, test_worse, voice_worse, strict=True):
            worse = test if test_by > voice_by else voice
            levelled = max(test_by, voice_by) >= _DEGRADED
            if cohort.outreaches(test.template.spectrum) != voice_narrow:
                worse = voice if voice_narrow else test
                levelled = True
            if not levelled:
                pairs.append((voice, test))
            elif worse is test:
                pairs.append(self._levelled(voice, test, cohort))
            else:
                pairs.append(self._levelled(test, voice, cohort)[::-1])
        return pairs

    @property
    def _coefficients(self) -> range:
        return range(1, 1 + len(self.mean_whitening))

    def _frames(self, spectrum: Spectrum) -> tuple[np.ndarray, np.ndarray]:
        """Whitened frames of length 1 without their mean cepstrum, and that mean, whitened."""
        x = spectrum.frames(self._coefficients)
        mean = _static_mean(x)
        return unit_rows((x - mean) @ self.whitening), mean[: len(self.mean_whitening)] @ self.mean_whitening

    def _levelled(self, clearer: Side, other: Side, cohort: SpectralCohort) -> tuple[Side, Side]:
        """Both sides in the condition of `other`. They then share its mean spectrum, which is no evidence."""
        lowered = clearer.template.spectrum.like(other.template.spectrum, self.front)
        first = self.side(Template(lowered.audible(), clearer.template.spread), cohort)
        second = self.side(Template(other.template.spectrum.audible(), other.template.spread), cohort)
        return first._replace(mean=np.empty(0)), second


def speaker_parts(voice: Side, test: Side) -> list[float]:
    """A trial's lead over the nearest of the cohort, its s-norm, and the likeness of its mean spectra."""
    plain = -dtw_distances([voice.frames], [test.frames]).item()
    above_nearest = plain - (voice.cohort_nearest + test.cohort_nearest) / 2
    s_norm = np.mean([(plain - side.cohort_mean) / side.cohort_deviation for side in (voice, test)])
    gap = _UNKNOWN_GAP
    if len(voice.mean) and len(test.mean):
        radius = np.sqrt(voice.cohort_radius * test.cohort_radius)
        # Another microphone moves the mean as far as another speaker does, so a gap beyond that says no more.
        gap = float(np.clip(np.linalg.norm(voice.mean - test.mean) / radius, 0.3, 1))
    return [above_nearest, float(s_norm), -np.log(gap)]


def wording_parts(voice: Template, test: Template) -> list[float]:
    """A trial's negated cost over the whole path and over its worst stretch, and the enrolment's spread.

    Phrases that differ in one sound are alike but for one stretch of the path.
    """
    path = np.asarray(dtw_path(voice.phonetic, test.phonetic))
    costs = np.linalg.norm(voice.phonetic[path[:, 0]] - test.phonetic[path[:, 1]], axis=1)
    width = min(_STRETCH, len(costs))
    worst = np.convolve(costs, np.ones(width) / width, "valid").max()
    return [-costs.mean(), -worst, voice.spread]


def _static_mean(frames: np.ndarray) -> np.ndarray:
    """The mean of the cepstra, with zeros for their deltas."""
    mean = frames.mean(axis=0)
    mean[len(mean) // 2 :] = 0
    return mean


def _phonetic_frames(spectrum: Spectrum) -> np.ndarray:
    frames = spectrum.frames(_PHONETIC)
    lifter = np.sqrt(np.arange(1, len(_PHONETIC) + 1, dtype=np.float32))
    return unit_rows((frames - _static_mean(frames)) * np.concatenate([lifter, 3 * lifter]))


def _spread(spectra: Sequence[Spectrum]) -> float:
    """The mean distance between takes, in what they say."""
    distances = dtw_distances([_phonetic_frames(spectrum) for spectrum in spectra])
    return float(distances.sum() / max(len(spectra) * (len(spectra) - 1), 1))
