"""The stretches of a recording that hold speech, without the music, tones and long pauses between them."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import binary_dilation, binary_opening

from voxspace.features.cepstra import mfcc
from voxspace.features.detector import STEP, speech_probabilities

Span = tuple[float, float]  # a start and an end, in seconds

_SHIFT = 0.01  # seconds between the frames that place a cut
_WINDOW = 0.025
_SAMPLED = 8.0  # the most seconds on each side of a cut that show what that side sounds like
_TONE_BINS = 6  # of a step's spectrum: enough for two tones at once
_LOWEST_TONE = 350  # Hz. A hummed voice is nearly a pure tone below this.


@dataclass(frozen=True)
class SpeechFinder:
    """Find speech with the trained detector. A recording of speech and ordinary pauses is one whole stretch.

    Parameters
    ----------
    onset, offset, min_evidence : float
        Speech is a run of probabilities above `offset` with `min_evidence`: its area above `onset`, in seconds.
    firm_evidence : float
        What a stretch needs beside a long, loud gap. Music has moments that are a little like speech.
    max_pause : float
        A gap in the speech is cut out if it lasts longer, in seconds, however quiet it is.
    max_sound, loud_db, unlike_speech : float
        So is a gap with over `max_sound` seconds that are above `loud_db`, relative to the speech's median
        level, and have a probability below `unlike_speech`.
    purity, burst_db : float
        The other gaps lose only their beeps, which have the share `purity` of their power in one or two tones,
        and their bursts, which rise `burst_db` above the loudest speech.
    reach, hangover : float
        How far, in seconds, a cut may move from the detector's edge to where the sound changes. The end of a
        stretch may move back by `hangover`, since the detector can take a sound after speech for more speech.

    Examples
    --------
    >>> SpeechFinder().stretches(np.sin(np.arange(16000) / 3), 8000)
    []
    """

    onset: float = 0.5
    offset: float = 0.3
    min_evidence: float = 0.025
    firm_evidence: float = 0.2
    max_pause: float = 3.0
    max_sound: float = 1.0
    loud_db: float = -10.0
    unlike_speech: float = 0.15
    purity: float = 0.9
    burst_db: float = 3.0
    reach: float = 0.5
    hangover: float = 2.5

    def stretches(self, samples: np.ndarray, rate: int) -> list[Span]:
        """The start and end of each stretch in seconds, in order. There are none if there is no speech."""
        duration = len(samples) / rate
        spans = [
            (run.start * STEP, min(run.stop * STEP, duration)) for run in self._kept_steps(samples, rate)
        ]
        if not spans:
            return []
        ends_before = [0.0, *(end for _, end in spans[:-1])]
        starts_after = [*(start for start, _ in spans[1:]), duration]
        return [
            (self._edge(samples, rate, before, start, end), self._edge(samples, rate, after, end, start))
            for before, (start, end), after in zip(ends_before, spans, starts_after, strict=True)
        ]

    def speech(self, samples: np.ndarray, rate: int) -> np.ndarray:
        """The samples of all the stretches, joined."""
        pieces = [
            samples[round(start * rate) : round(end * rate)] for start, end in self.stretches(samples, rate)
        ]
        return np.concatenate([samples[:0], *pieces])

    def _kept_steps(self, samples: np.ndarray, rate: int) -> list[slice]:
        probabilities = speech_probabilities(samples, rate)
        evidence = STEP * np.maximum(probabilities - self.onset, 0)
        speech = np.zeros(len(probabilities), bool)
        for run in runs(probabilities > self.offset):
            speech[run] = evidence[run].sum() >= self.min_evidence
        if not speech.any():
            return []

        levels, purities = _levels_and_purities(samples, rate, len(speech))
        loud = levels > np.median(levels[speech]) + self.loud_db
        sound = loud & (probabilities < self.unlike_speech)
        beeps = binary_opening(loud & (purities > self.purity), np.ones(3))
        bursts = levels > levels[speech].max() + self.burst_db
        cut = binary_dilation((beeps | bursts) & ~speech, iterations=2) & ~speech
        long_sound = np.zeros(len(speech), bool)
        for gap in runs(~speech):
            is_long = STEP * (gap.stop - gap.start) > self.max_pause
            holds_sound = STEP * np.count_nonzero(sound[gap]) > self.max_sound
            cut[gap] |= is_long or holds_sound
            long_sound[gap] = is_long and holds_sound

        beside_long_sound = binary_dilation(long_sound)
        kept = []
        for run in runs(~cut):
            needed = self.firm_evidence if beside_long_sound[run].any() else self.min_evidence
            if speech[run].any() and evidence[run].sum() >= needed:
                kept.append(run)
        return kept

    def _edge(self, samples: np.ndarray, rate: int, outer: float, edge: float, inner: float) -> float:
        """Move an `edge` to where the sound changes. A gap runs from it to `outer`, and speech to `inner`.

        The detector takes some tenths of a second to notice a change, and a little loud music sways a system.
        """
        if outer == edge:
            return edge
        first = max(min(outer, inner), edge - _SAMPLED)
        last = min(max(outer, inner), edge + _SAMPLED)
        nearby = samples[round(first * rate) : round(last * rate)]
        frames = mfcc(nearby, rate, window=_WINDOW, shift=_SHIFT, c0=True)
        times = first + _WINDOW / 2 + _SHIFT * np.arange(len(frames))

        # Each side keeps its far half, so that no two cuts can cross.
        back = self.hangover if inner < edge else self.reach
        earliest = max(edge - back, (first + edge) / 2)
        latest = min(edge + self.reach, (edge + last) / 2)
        before = frames[times < earliest]
        after = frames[times > latest]
        doubtful = (earliest <= times) & (times <= latest)
        if min(len(before), len(after)) < 2 or not doubtful.any():
            return edge
        like_before = _log_density(frames[doubtful], before) - _log_density(frames[doubtful], after)
        return float(times[doubtful][np.cumsum(like_before).argmax()])


def runs(mask: np.ndarray) -> list[slice]:
    """Each run of true values, in order."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [slice(int(start), int(stop)) for start, stop in edges.reshape(-1, 2)]


def _levels_and_purities(samples: np.ndarray, rate: int, n_steps: int) -> tuple[np.ndarray, np.ndarray]:
    """Each step's level in dB, and the share of its power that is in its strongest few frequencies."""
    width = min(round(STEP * rate), len(samples))
    starts = np.minimum(np.arange(n_steps) * STEP * rate, len(samples) - width).astype(int)
    high_enough = np.fft.rfftfreq(width, 1 / rate) > _LOWEST_TONE
    levels = []
    purities = []
    for block in np.array_split(starts, 1 + n_steps // 1000):
        steps = samples[block[:, None] + np.arange(width)]
        steps = steps - steps.mean(axis=1, keepdims=True)
        power = np.abs(np.fft.rfft(steps * np.hanning(width))) ** 2
        strongest = np.sort(power[:, high_enough], axis=1)[:, -_TONE_BINS:]
        levels.append(20 * np.log10(steps.std(axis=1) + 1e-9))
        purities.append(strongest.sum(axis=1) / (power.sum(axis=1) + 1e-18))
    return np.concatenate(levels), np.concatenate(purities)


def _log_density(frames: np.ndarray, examples: np.ndarray) -> np.ndarray:
    """Under a Gaussian fitted to `examples`, up to a constant. The added variance allows for a steady tone."""
    covariance = np.cov(examples.T) + np.eye(examples.shape[1])
    centred = frames - examples.mean(axis=0)
    distances = np.sum(centred * np.linalg.solve(covariance, centred.T).T, axis=1)
    return -(distances + np.linalg.slogdet(covariance).logabsdet) / 2
