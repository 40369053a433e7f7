"""Cut a recording down to its pass phrase and the ordinary background beside it.

The trained detector says roughly where speech is. It lags at both ends and misses weak consonants, so the
edges are found on blocks of 10 ms: outwards from the loud part of the phrase, up to the first foreign sound.
All lengths here are in blocks, and all levels in dB.
"""

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from voxspace.errors import InputError
from voxspace.features.detector import RATE, STEP, speech_probabilities
from voxspace.features.vad import MIN_LEVEL_DB

_BLOCK = RATE // 100
_WINDOW = 512  # samples in a spectrum
_SPECTRA_AT_ONCE = 2000
_NOTHING = -140.0  # the level of zeros
_DITHER_DB = -92.0  # 16-bit silence, with or without dither, lies below this

_LIKELY = 0.5  # the detector's probability from which a stretch is speech
_POSSIBLE = 0.3  # and from which it is, if it is the likeliest and is voiced
_CONSONANTS = 35  # reach no further than this from the loud part of a phrase
_CLOSURE = 18  # the longest silence before a consonant that still belongs to the word
_BACKGROUND = 50  # kept on a side that has more than `_LONG`
_LONG = 130


def isolate(samples: np.ndarray, rate: int) -> np.ndarray | None:
    """The stretch of one channel that holds the phrase, with no DC offset, or None if there is no speech.

    Tones, taps, music, other noise and long silence before and after the phrase are cut away. Whatever lies
    between its first word and its last is kept. A take with nothing to remove comes back sample for sample.

    Examples
    --------
    >>> isolate(np.sin(2 * np.pi * 1000 * np.arange(8000) / 8000), 8000) is None
    True
    """
    samples = np.asarray(samples, np.float32)
    blocks = _blocks(samples, rate)
    levels = 10 * np.log10(blocks.var(axis=1) + 1e-14)
    if len(levels) < 8 or levels.max() < MIN_LEVEL_DB:
        return None
    tones = _tones(blocks, levels)
    speech = _speech(blocks, tones)
    if not speech.any():
        return None

    loudness = _sustained(levels, speech)
    taps = _taps(blocks, levels, loudness)
    loud = ndimage.binary_opening(speech & ~taps & (levels > loudness - 15), np.ones(3))
    if not loud.any():
        return None
    first, last = np.flatnonzero(loud)[[0, -1]]
    foreign = tones | taps
    floor = _floor(levels, foreign, first, last)
    start = first - _reach(levels[:first][::-1], foreign[:first][::-1], floor, loudness)
    stop = last + 1 + _reach(levels[last + 1 :], foreign[last + 1 :], floor, loudness)

    end = len(samples) if stop == len(levels) else stop * rate // 100
    return _centred(samples[start * rate // 100 : end])


def _blocks(samples: np.ndarray, rate: int) -> np.ndarray:
    """Rows of 10 ms at the detector's rate."""
    if samples.ndim != 1 or not np.isfinite(samples).all():
        raise InputError("A recording is the samples of one channel, all of them finite.")
    samples = _centred(samples)
    if rate != RATE:
        samples = soxr.resample(samples, rate, RATE)
    return samples[: len(samples) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)


def _centred(samples: np.ndarray) -> np.ndarray:
    """Less the mean, if that is more than a sound has by chance."""
    if len(samples) and abs(samples.mean()) > 0.02 * samples.std():
        return samples - samples.mean()
    return samples


def _tones(blocks: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The blocks of beeps, chimes and notes. A hum that goes on under the speech is background, and not among them."""
    padded = np.pad(blocks.ravel(), (_WINDOW - _BLOCK) // 2)
    windows = sliding_window_view(padded, _WINDOW)[::_BLOCK]
    steady = np.zeros(len(blocks), bool)
    pure = np.zeros(len(blocks), bool)
    for first in range(0, len(blocks), _SPECTRA_AT_ONCE):
        rows = slice(max(first - 4, 0), first + _SPECTRA_AT_ONCE)
        spectra = _spectra(windows[rows])
        steady[rows][2:-2] = _is_steady(spectra)
        pure[rows] = _is_pure(spectra)
    steady = ndimage.binary_dilation(ndimage.binary_opening(steady, np.ones(3)), iterations=2)
    tones = ndimage.binary_dilation(steady | ndimage.binary_opening(pure, np.ones(3)), iterations=2)

    others = np.flatnonzero(~tones & (levels > _DITHER_DB))
    if not tones.any() or not len(others):
        return tones
    quietest = others[np.argsort(levels[others])[:9]]
    background = np.median(np.abs(_spectra(windows[quietest])), axis=0)
    for run in _runs(tones):
        inner = slice(run.start + 2, run.stop - 2)
        (spectrum,) = np.abs(_spectra(windows[inner][[levels[inner].argmax()]]))
        if background[spectrum.argmax()] > 0.4 * spectrum.max():
            tones[run] = False
    return tones


def _spectra(windows: np.ndarray) -> np.ndarray:
    centred = windows - windows.mean(axis=1, keepdims=True)
    return fft.rfft(centred * np.hanning(_WINDOW).astype(np.float32))


def _is_steady(spectra: np.ndarray) -> np.ndarray:
    """Whether the strong lines keep their frequency over 40 ms, as no voice does. Two rows go at each end."""
    before, now, after = spectra[:-4], spectra[2:-2], spectra[4:]
    # A sinusoid, even a dying one, changes by the same complex factor at every step.
    expected = now * now
    found = before * after
    size = np.abs(expected)
    strong = size > 0.003 * size.max(axis=1, keepdims=True)
    error = np.abs(found - expected) / (np.abs(found) + size + 1e-20)
    weights = np.sqrt(size) * strong
    return (error * weights).sum(axis=1) < STEADY * weights.sum(axis=1)


def _is_pure(spectra: np.ndarray) -> np.ndarray:
    """Whether nearly all the power is in one line, higher than a voice's pitch."""
    power = np.abs(spectra) ** 2
    near = ndimage.uniform_filter1d(power, 7, axis=1, mode="constant") * 7
    hz = near.argmax(axis=1) * RATE / _WINDOW
    return (near.max(axis=1) > PURE * power.sum(axis=1)) & (hz > 600)


def _speech(blocks: np.ndarray, tones: np.ndarray) -> np.ndarray:
    """The blocks that the detector takes for speech, once the tones are muted."""
    muted = blocks.ravel() * np.repeat(~tones, _BLOCK)
    probabilities = speech_probabilities(np.pad(muted, (0, 2 * _WINDOW)), RATE)
    steps = (np.arange(len(blocks)) / 100 / STEP).astype(int)
    chance = np.maximum(probabilities[steps], probabilities[steps + 1])  # the detector lags
    chance[tones] = 0
    speech = np.zeros(len(blocks), bool)
    if chance.max() < _POSSIBLE:
        return speech
    for run in _runs(chance >= min(_LIKELY, 0.8 * chance.max())):
        likeliest = chance[run].max() == chance.max()
        speech[run] = likeliest or run.stop - run.start >= 10
    return speech


def _sustained(levels: np.ndarray, speech: np.ndarray) -> float:
    """The highest level that the speech holds for 50 ms, which a tap does not."""
    held = ndimage.minimum_filter1d(np.where(speech, levels, levels.min()), 5)
    return float(held.max())


def _taps(blocks: np.ndarray, levels: np.ndarray, loudness: float) -> np.ndarray:
    """The blocks of clicks and knocks: at their loudest within 5 ms, and dying away at once."""
    halves = np.abs(blocks - blocks.mean(axis=1, keepdims=True)).reshape(2 * len(blocks), -1)
    peaks = np.pad(20 * np.log10(halves.max(axis=1) + 1e-7), (4, 8), constant_values=_NOTHING)
    around = sliding_window_view(peaks, 12)[: len(halves)]
    before, onset, after = around[:, :3], around[:, 4], around[:, 5:]
    sudden = (onset > before.max(axis=1) + 15) & (onset > after.max(axis=1) - 3)

    taps = np.zeros(len(levels), bool)
    padded = np.pad(levels, (2, 20), constant_values=_NOTHING)
    for first in np.flatnonzero(sudden) // 2:
        background = padded[first]
        decay = padded[first + 2 : first + 22]
        peak = decay[:2].max()
        dying = decay[2] < peak - 1 and decay[3] < peak - 4 and decay[4] < peak - 7
        # The burst of a plosive is as sudden. But it is softer than a vowel, and a breath or a vowel follows it.
        alone = decay[10:14].max() < max(background + 6, peak - 30)
        least = loudness - TAP if alone else loudness + TAP2
        if dying and peak > least:
            over = np.flatnonzero(decay <= max(decay.min(), background) + 3)[0]
            taps[max(first - 1, 0) : first + max(over, 1)] = True
    return taps


def _floor(levels: np.ndarray, foreign: np.ndarray, first: int, last: int) -> float:
    """The level of the background in and beside the phrase."""
    near = slice(max(first - _CONSONANTS, 0), last + _CONSONANTS)
    heard = levels[near][~foreign[near]]
    return float(np.quantile(np.maximum(heard, _DITHER_DB), 0.1))


def _reach(levels: np.ndarray, foreign: np.ndarray, floor: float, loudness: float) -> int:
    """How many blocks to keep of one side, which is given outwards from the loud part of the phrase."""
    if foreign.any():
        levels = levels[: foreign.argmax()]
    levels = levels[: _padding(levels)][: _LONG + _CONSONANTS + 1]
    audible = levels > max((floor + loudness) / 2 - 3, floor + 8)

    edge = 0
    for run in _runs(audible):
        separate = run.start - edge > _CLOSURE or run.start > _CONSONANTS
        if separate and run.stop - run.start < 2 and levels[run].max() < loudness - 15:
            continue
        if separate or (run.start > 0 and run.stop > 2 * _CONSONANTS):
            return max(run.start - 2, edge)
        if run.stop > 2 * _CONSONANTS:
            return int(levels[:_CONSONANTS].argmin())
        edge = run.stop

    kept = edge + _splice(levels[edge:])
    return kept if kept - edge <= _LONG else edge + _BACKGROUND


def _padding(levels: np.ndarray) -> int:
    """Where the recording stops dead, and digital silence or dither runs to the end of this side."""
    heard = np.flatnonzero(levels > _DITHER_DB)
    end = heard[-1] + 1 if len(heard) else 0
    if (
        len(levels) - end >= 2
        and levels[max(end - 2, 0) : end].max(initial=0 if end == 0 else -140) > _DITHER_DB + 8
    ):
        return int(end)
    return len(levels)


def _splice(levels: np.ndarray) -> int:
    """Where one steady background gives way to another at once."""
    if len(levels) < 45:
        return len(levels)
    stretches = sliding_window_view(levels, 45)
    inner, outer = stretches[:, 5:14], stretches[:, 15:]
    step = np.maximum(inner.min(axis=1) - outer.max(axis=1), outer.min(axis=1) - inner.max(axis=1))
    spliced = np.flatnonzero(step > 6)
    return int(spliced[0]) + 14 if len(spliced) else len(levels)


def _runs(mask: np.ndarray) -> list[slice]:
    return [run for (run,) in ndimage.find_objects(ndimage.label(mask)[0])] if len(mask) else []


STEADY = 0.04
PURE = 0.985
TAP = 8
TAP2 = 3
