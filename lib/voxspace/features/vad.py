"""Voice activity from two Gaussians on log energy, as in section 3.5 of the TFPC paper."""

from typing import NamedTuple

import numpy as np

from voxspace.features.cepstra import Analysis, analyse
from voxspace.storage.jit import njit

MIN_CONTRAST_DB = 6.0  # a clip that never rises this far above its quietest frames is steady noise
MIN_LEVEL_DB = -80.0  # nothing quieter is speech


class Gate(NamedTuple):
    """How long, in seconds, and how loud speech has to be. See `detect_speech`."""

    min_speech: float
    min_gap: float
    min_contrast_db: float = MIN_CONTRAST_DB
    min_level_db: float = MIN_LEVEL_DB


def detect_speech(
    samples: np.ndarray,
    rate: int,
    *,
    window: float = 0.025,
    shift: float = 0.01,
    min_speech: float = 0.04,
    min_gap: float = 0.15,
) -> np.ndarray:
    """Say of each frame of `mfcc` whether it is speech.

    The threshold lies as many deviations above the quiet Gaussian as below the loud one, or midway if that is lower.
    Bursts shorter than `min_speech` seconds are then removed, and gaps shorter than `min_gap` filled. Silence,
    a steady tone and steady noise hold no speech. A word trimmed so tightly that no frame is quiet is all speech.

    Examples
    --------
    >>> level = np.repeat([0.001, 0.1, 0.001], 4000)
    >>> detect_speech(level * np.random.default_rng(0).normal(size=12000), 8000)[[25, 75, 125]].tolist()
    [False, True, False]
    """
    analysis = Analysis(rate, 1, window, shift)
    _, energy = analyse(samples, analysis)
    return speech_mask(samples, energy, analysis, Gate(min_speech, min_gap))


def speech_mask(samples: np.ndarray, energy: np.ndarray, analysis: Analysis, gate: Gate) -> np.ndarray:
    """`detect_speech` where `analysis` has already given the frames' energies."""
    speech = _loud_frames(energy, analysis, gate)
    if speech.any():
        return speech
    return np.full(len(energy), _is_trimmed_word(samples, energy, analysis, gate))


def _is_trimmed_word(samples: np.ndarray, energy: np.ndarray, analysis: Analysis, gate: Gate) -> bool:
    """A word cut to its vowels has no quiet frames, but its spectrum glides where that of noise only jitters."""
    rate = analysis.rate
    as_long_as_a_word = 0.1 * rate <= len(samples) <= rate
    if not as_long_as_a_word or not len(energy):
        return False
    if energy.max() <= max(energy.min() + 3, gate.min_level_db):
        return False
    coarse = Analysis(rate, 6, preemphasis=analysis.preemphasis, silence_db=analysis.silence_db)
    (cepstra,), _ = analyse(samples, coarse)
    spread = cepstra.var(axis=0).sum()
    jitter = np.square(cepstra[3:] - cepstra[:-3]).mean(axis=0).sum() / 2
    return bool(spread > np.clip(2 * jitter, 10, 25))


def _loud_frames(energy: np.ndarray, analysis: Analysis, gate: Gate) -> np.ndarray:
    """The frames above the threshold, smoothed."""
    min_speech = round(gate.min_speech / analysis.shift)
    min_gap = round(gate.min_gap / analysis.shift)
    energy = energy.astype(np.float64)
    heard = energy[energy > analysis.silence_db + 1]
    if len(heard) == 0:
        return np.zeros(len(energy), bool)
    background = np.sort(heard)[len(heard) // 20]
    audible = energy > max(background + gate.min_contrast_db, gate.min_level_db)
    audible = _flip_short_runs(audible, True, min_speech)
    if not audible.any():
        return audible
    speech = energy > threshold(two_gaussians(heard))
    speech = _flip_short_runs(speech, True, min_speech)
    if not speech.any():
        speech = audible
    return _flip_short_runs(speech, False, min_gap)


def threshold(gaussians: np.ndarray) -> float:
    """The energy that is equally many deviations from both of `two_gaussians`, but at most midway between.

    In a clip with few pauses the quiet Gaussian is broad, and would otherwise claim the softer syllables.
    """
    _, means, deviations = gaussians
    equally_far = (means[0] * deviations[1] + means[1] * deviations[0]) / deviations.sum()
    return float(min(equally_far, means.mean()))


@njit(nogil=True, cache=True)
def two_gaussians(energy: np.ndarray) -> np.ndarray:
    """Rows of weights, means and deviations, the quiet Gaussian first, by 20 EM steps from a split at the mean."""
    fit = np.ones((3, 2))
    weights, means, deviations = fit
    middle = energy.mean()
    for step in range(20):
        moments = np.full((3, 2), 1e-9)
        counts, sums, squares = moments
        prior_odds = np.log(weights[0] * deviations[1] / (weights[1] * deviations[0]))
        for level in energy:
            if step == 0:
                loud = 1.0 if level > middle else 0.0
            else:
                from_quiet = (level - means[0]) / deviations[0]
                from_loud = (level - means[1]) / deviations[1]
                log_odds_of_quiet = prior_odds + from_loud**2 / 2 - from_quiet**2 / 2
                loud = 1 / (1 + np.exp(min(log_odds_of_quiet, 50)))
            for k, share in enumerate((1 - loud, loud)):
                counts[k] += share
                sums[k] += share * level
                squares[k] += share * level * level
        for k in range(2):
            weights[k] = counts[k] / len(energy)
            means[k] = sums[k] / counts[k]
            deviations[k] = np.sqrt(max(squares[k] / counts[k] - means[k] ** 2, 0.25))
    return fit


@njit(nogil=True, cache=True)
def _flip_short_runs(mask: np.ndarray, value: bool, shortest: int) -> np.ndarray:
    """Flip, in place, the short runs of `value`. Quiet at either end is no gap, and stays."""
    start = 0
    for end in range(1, len(mask) + 1):
        if end == len(mask) or mask[end] != mask[start]:
            short = mask[start] == value and end - start < shortest
            inside = start > 0 and end < len(mask)
            if short and (value or inside):
                mask[start:end] = not value
            start = end
    return mask
