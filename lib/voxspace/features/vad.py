"""Voice activity from two Gaussians on log energy, as in section 3.5 of the TFPC paper."""

import numpy as np
from numba import njit

from voxspace.features.cepstra import SILENCE_DB, log_energy, mfcc

MIN_CONTRAST_DB = 6.0  # a clip that never rises this far above its quietest frames is steady noise
MIN_LEVEL_DB = -80.0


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
    energy = log_energy(samples, rate, window=window, shift=shift)
    return speech_mask(samples, rate, energy, round(min_speech / shift), round(min_gap / shift))


def speech_mask(
    samples: np.ndarray, rate: int, energy: np.ndarray, min_speech: int, min_gap: int
) -> np.ndarray:
    """`detect_speech` where the frames' energies are known, with durations in frames."""
    speech = _loud_frames(energy, min_speech, min_gap)
    return speech if speech.any() else np.full(len(energy), _is_trimmed_word(samples, rate, energy))


def _is_trimmed_word(samples: np.ndarray, rate: int, energy: np.ndarray) -> bool:
    """A word cut to its vowels has no quiet frames, but its spectrum glides where that of noise only jitters."""
    if not 0.1 * rate <= len(samples) <= rate or not len(energy):
        return False
    x = mfcc(samples, rate, n_ceps=6)
    spread, jitter = x.var(axis=0).sum(), np.square(x[3:] - x[:-3]).mean(axis=0).sum() / 2
    return bool(energy.max() > max(energy.min() + 3, MIN_LEVEL_DB) and spread > np.clip(2 * jitter, 10, 25))


@njit(nogil=True, cache=True)
def _loud_frames(energy: np.ndarray, min_speech: int, min_gap: int) -> np.ndarray:
    heard = energy[energy > SILENCE_DB + 1]
    if len(heard) == 0:
        return np.zeros(len(energy), np.bool_)
    gate = max(np.sort(heard)[len(heard) // 20] + MIN_CONTRAST_DB, MIN_LEVEL_DB)
    clear = _flip_short_runs(energy > gate, True, min_speech)
    if not clear.any():
        return clear
    speech = _flip_short_runs(energy > threshold(two_gaussians(heard)), True, min_speech)
    return _flip_short_runs(speech if speech.any() else clear, False, min_gap)


@njit(nogil=True, cache=True)
def threshold(gaussians: np.ndarray) -> float:
    """The energy that is equally many deviations from both of `two_gaussians`, but at most midway between.

    In a clip with few pauses the quiet Gaussian is broad, and would otherwise claim the softer syllables.
    """
    _, means, deviations = gaussians
    return float(min((means[0] * deviations[1] + means[1] * deviations[0]) / deviations.sum(), means.mean()))


@njit(nogil=True, cache=True)
def two_gaussians(energy: np.ndarray) -> np.ndarray:
    """Rows of weights, means and deviations, by 20 EM steps from a split at the mean."""
    fit, middle = np.ones((3, 2)), energy.mean()
    for step in range(20):
        sums = np.full((3, 2), 1e-9)
        prior = np.log(fit[0, 0] * fit[2, 1] / (fit[0, 1] * fit[2, 0]))
        for e in energy:
            odds = prior + ((e - fit[1, 1]) / fit[2, 1]) ** 2 / 2 - ((e - fit[1, 0]) / fit[2, 0]) ** 2 / 2
            loud = 1 / (1 + np.exp(min(odds, 50))) if step else 1.0 * (e > middle)
            for k, share in enumerate((1 - loud, loud)):
                sums[0, k] += share
                sums[1, k] += share * e
                sums[2, k] += share * e * e
        for k in range(2):
            fit[0, k], fit[1, k] = sums[0, k] / len(energy), sums[1, k] / sums[0, k]
            fit[2, k] = np.sqrt(max(sums[2, k] / sums[0, k] - fit[1, k] ** 2, 0.25))
    return fit


@njit(nogil=True, cache=True)
def _flip_short_runs(mask: np.ndarray, value: bool, shortest: int) -> np.ndarray:
    """Flip, in place, the short runs of `value`. Quiet at either end is no gap, and stays."""
    start = 0
    for end in range(1, len(mask) + 1):
        if end == len(mask) or mask[end] != mask[start]:
            if mask[start] == value and end - start < shortest and (value or 0 < start < end < len(mask)):
                mask[start:end] = not value
            start = end
    return mask
