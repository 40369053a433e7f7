"""Cut a recording down to its pass phrase and the ordinary background beside it.

The trained detector says roughly where speech is. It lags at both ends and misses weak consonants, so the
edges are found on blocks of 10 ms: outwards from the loud part of the phrase, up to the first foreign sound.
Lengths are in blocks, and levels in dB. The settings come from the development words of arabic-commands.
"""

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from voxspace.errors import InputError
from voxspace.features.detector import RATE, STEP, speech_probabilities
from voxspace.features.stretches import runs
from voxspace.features.vad import MIN_LEVEL_DB

_BLOCK = RATE // 100
_WINDOW = 512  # samples in a spectrum
_SPECTRA_AT_ONCE = 2000

_ZEROS_DB = -140.0
_DITHER_DB = -92.0  # 16-bit silence, with or without dither, lies below this

_SURE = 0.7  # below this, the detector is also late
_LIKELY = 0.5  # the detector's probability from which a stretch is speech
_POSSIBLE = 0.3  # the same for a recording's likeliest stretch

_CONSONANTS = 35  # start no further than this from the loud part of a phrase
_CLOSURE = 18  # the longest pause before a consonant that still belongs to the word
_JOIN = 8  # digital silence this long is no closure, but a join between two recordings
_SHORT = 50  # a word of one syllable, tightly trimmed
_NOTE = 12  # what is shorter, and next to a tone, is another note
_LONG = 130  # a longer background is cut down to `_BACKGROUND`
_BACKGROUND = 50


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
    if samples.ndim != 1 or not np.isfinite(samples).all():
        raise InputError("A recording is the samples of one channel, and they cannot hold NaN or infinity.")
    blocks = _blocks(_centred(samples), rate)
    levels = 10 * np.log10(blocks.var(axis=1) + 10 ** (_ZEROS_DB / 10))
    if len(levels) < 8 or levels.max() < MIN_LEVEL_DB:
        return None

    tones = _tones(blocks, levels)
    speech = _speech(blocks, tones)
    if not speech.any() and _is_syllable(blocks, levels, tones):
        return _centred(samples)
    if not speech.any():  # the detector also misses some words that a filter has left with no low harmonics
        span = np.flatnonzero(levels > levels.max() - 15)
        word = slice(span[0], span[-1] + 1)
        if len(levels[word]) >= _NOTE and _is_syllable(blocks[word], levels[word], tones[word]):
            speech[word] = True
    held = ndimage.minimum_filter1d(np.where(speech, levels, _ZEROS_DB), 5)
    loudness = float(held.max())  # of a vowel, since a tap does not hold its level for 50 ms
    taps = _taps(blocks, levels, speech, loudness)
    strong = speech & (levels > loudness - 15)
    if not ndimage.binary_opening(strong & ~taps, np.ones(3)).any():
        taps[:] = False  # it is the only vowel of a short word
    loud = ndimage.binary_opening(strong & ~taps, np.ones(3))
    if loudness < MIN_LEVEL_DB or not loud.any():
        return None
    if len(levels) > _SHORT and np.ptp(ndimage.maximum_filter1d(levels, 3)[speech]) < 2:  # a hum
        return None

    first, last = np.flatnonzero(loud)[[0, -1]]
    foreign = tones | taps
    before = _own(levels[:first][::-1], foreign[:first][::-1], loudness)
    after = _own(levels[last + 1 :], foreign[last + 1 :], loudness)
    floors = [float(np.quantile(side[:_CONSONANTS], 0.2)) for side in (before, after) if len(side)]
    start = first - _reach(before, floors, loudness)
    stop = last + 1 + _reach(after, floors, loudness)
    end = len(samples) if stop == len(levels) else stop * rate // 100
    return _centred(samples[start * rate // 100 : end])


def _blocks(samples: np.ndarray, rate: int) -> np.ndarray:
    """Rows of 10 ms at the detector's rate."""
    if rate != RATE:
        samples = soxr.resample(samples, rate, RATE)
    return samples[: len(samples) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)


def _centred(samples: np.ndarray) -> np.ndarray:
    """Less the mean, if that is more than a sound has by chance."""
    if len(samples) and abs(samples.mean()) > 0.02 * samples.std():
        return samples - samples.mean()
    return samples


def _tones(blocks: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The blocks of beeps, chimes and notes, but not of a hum that goes on under the speech."""
    padded = np.pad(blocks.ravel(), (_WINDOW - _BLOCK) // 2)
    windows = sliding_window_view(padded, _WINDOW)[::_BLOCK]
    steady = np.zeros(len(blocks), bool)
    pure = np.zeros(len(blocks), bool)
    for first in range(0, len(blocks), _SPECTRA_AT_ONCE):
        rows = slice(max(first - 4, 0), first + _SPECTRA_AT_ONCE)
        spectra = _spectra(windows[rows])
        steady[rows][2:-2] = _is_steady(spectra)
        pure[rows] = _is_pure(spectra)
    # Both tests need a stretch of the tone on either side, so they miss its ends.
    steady = ndimage.binary_dilation(ndimage.binary_opening(steady, np.ones(4)), iterations=2)
    tones = ndimage.binary_dilation(steady | ndimage.binary_opening(pure, np.ones(3)), iterations=2)

    for gap in runs(~tones):
        if gap.stop - gap.start < _NOTE and gap.start > 0 and gap.stop < len(tones):  # no word fits there
            tones[gap] = True

    others = np.flatnonzero(~tones & (levels > _DITHER_DB))
    if not tones.any() or not len(others):
        return tones
    quietest = others[np.argsort(levels[others])[:9]]
    background = np.median(np.abs(_spectra(windows[quietest])), axis=0)
    for run in runs(tones):
        inner = slice(run.start + 2, run.stop - 2)
        spectrum = np.abs(_spectra(windows[inner][levels[inner].argmax()]))
        if background[spectrum.argmax()] > 0.4 * spectrum.max():
            tones[run] = False
    return tones


def _spectra(windows: np.ndarray) -> np.ndarray:
    centred = windows - windows.mean(axis=-1, keepdims=True)
    return fft.rfft(centred * np.hanning(_WINDOW).astype(np.float32))


def _is_steady(spectra: np.ndarray) -> np.ndarray:
    """Whether most strong lines keep their frequency for 40 ms, as a voice's do not. Two rows go at each end."""
    # A sinusoid, even a dying one, changes by the same complex factor at every step.
    expected = spectra[2:-2] ** 2
    found = spectra[:-4] * spectra[4:]
    power = np.abs(expected)
    kept = np.abs(found - expected) < 0.05 * power
    strong = np.where(power > 0.003 * power.max(axis=1, keepdims=True), np.sqrt(power), 0)
    return strong.sum(axis=1, where=kept) > 0.6 * strong.sum(axis=1)


def _is_pure(spectra: np.ndarray) -> np.ndarray:
    """Whether nearly all the power is in one line above a voice's pitch. The line may glide or beat."""
    power = np.abs(spectra) ** 2
    lines = ndimage.convolve1d(power, np.ones(7), axis=1, mode="constant")
    hz = lines.argmax(axis=1) * RATE / _WINDOW
    share = lines.max(axis=1) / (power.sum(axis=1) + 1e-20)
    return ((share > 0.985) & (hz > 600)) | ((share > 0.998) & (hz > 350))


def _speech(blocks: np.ndarray, tones: np.ndarray) -> np.ndarray:
    """The blocks that the detector takes for speech, once the tones are muted."""
    speech = np.zeros(len(blocks), bool)
    heard = ~tones & (blocks.var(axis=1) > 10 ** (_DITHER_DB / 10))
    if not heard.any():
        return speech
    start = heard.argmax()  # silence just before a short word hides it from the detector
    step = round(STEP * RATE)
    muted = np.where(tones[start:, None], 0, blocks[start:]).ravel()
    muted = np.pad(muted, (0, 3 * step - len(muted) % step))
    probabilities = speech_probabilities(muted, RATE)
    if probabilities.max() < _SURE and heard.sum() <= _SHORT:
        # A very short word is over before the detector is sure. It does better on hearing the word again.
        again = speech_probabilities(np.tile(muted, 2), RATE)[len(probabilities) :]
        if again.max() >= _LIKELY:
            probabilities = np.maximum(probabilities, again)

    best = probabilities.max()
    if best < _POSSIBLE:
        return speech
    steps = (np.arange(len(blocks)) - start) * _BLOCK // step
    for run in runs(probabilities >= min(_LIKELY, 0.7 * best)):
        peak = probabilities[run].max()
        likeliest = peak == best
        ends = sorted([run.start, probabilities.argmax()])
        beyond_a_tone = tones[(steps > ends[0]) & (steps < ends[1])].sum() >= 20
        if beyond_a_tone and peak < 0.95 * best:
            continue  # what muting leaves of a tune can sound like a word
        if likeliest and (best < _SURE or run.stop - run.start < 5):
            speech |= (steps >= run.start - 4) & (steps < max(run.stop, run.start + 3))
        elif likeliest or run.stop - run.start >= 3:
            # The detector is about a step late at the start, and two or more at the end.
            speech |= (steps >= run.start - 1) & (steps < max(run.stop - 2, run.start + 2))
    return speech & heard


def _is_syllable(blocks: np.ndarray, levels: np.ndarray, tones: np.ndarray) -> bool:
    """Whether a brief recording swells and has a pitch, as do the few trimmed words that the detector misses."""
    if len(levels) > 2 * _SHORT or tones.any() or np.ptp(ndimage.maximum_filter1d(levels, 3)) < 6:
        return False
    if levels.min() < _DITHER_DB:
        return False
    windows = sliding_window_view(np.diff(blocks.ravel()), _WINDOW)[::_BLOCK]
    correlations = fft.irfft(np.abs(_spectra(windows)) ** 2)
    at_a_pitch = correlations[:, RATE // 400 : RATE // 70].max(axis=1)
    voiced = at_a_pitch > 0.4 * correlations[:, 0]
    return bool(ndimage.binary_opening(voiced, np.ones(5)).any())


def _taps(blocks: np.ndarray, levels: np.ndarray, speech: np.ndarray, loudness: float) -> np.ndarray:
    """The blocks of clicks and knocks: at their loudest within 5 ms, and dying away at once."""
    halves = np.abs(blocks - blocks.mean(axis=1, keepdims=True)).reshape(2 * len(blocks), -1)
    peaks = np.pad(20 * np.log10(halves.max(axis=1) + 1e-7), (4, 7), constant_values=_ZEROS_DB)
    around = sliding_window_view(peaks, 12)
    before, onset, after = around[:, :3], around[:, 4], around[:, 5:]
    sudden = (onset > before.max(axis=1) + 15) & (onset > after.max(axis=1) - 3)

    taps = np.zeros(len(levels), bool)
    padded = np.pad(levels, (2, 20), constant_values=_ZEROS_DB)
    for first in np.flatnonzero(sudden) // 2:
        background = padded[first]
        decay = padded[first + 2 : first + 22]
        peak = decay[:2].max()
        dying = (decay[2:5] < peak - np.array([1, 4, 7])).all() or decay[1:5].min() < peak - 25
        # The burst of a plosive is as sudden, but a breath or a louder vowel follows it.
        followed = decay[10:].max() > max(background + 6, peak - 30) and speech[first : first + 8].any()
        least = loudness + 6 if followed else loudness - 8
        if dying and peak > least:
            over = np.flatnonzero(decay <= max(decay.min(), background) + 3)[0]
            taps[max(first - 1, 0) : first + max(over, 1)] = True
    return taps


def _own(levels: np.ndarray, foreign: np.ndarray, loudness: float) -> np.ndarray:
    """One side, outwards from the loud part of the phrase, up to a foreign sound or to digital silence."""
    if foreign.any():
        levels = levels[: foreign.argmax()]
        rim = levels[-_NOTE:]
        if len(rim) and rim[-2:].max() > max(rim.min() + 8, loudness - 6):  # a note too short to be found
            last_quiet = np.flatnonzero(rim < rim.min() + 4)[-1]
            levels = levels[: len(levels) - len(rim) + last_quiet + 1]
    silence = min(_DITHER_DB, loudness - 50)
    for run in runs(levels < silence):
        stops_dead = run.start == 0 or levels[: run.start][-2:].max() > silence + 8
        if stops_dead and (run.stop == len(levels) or run.stop - run.start >= _JOIN):
            return levels[: run.start]
    return levels


def _reach(levels: np.ndarray, floors: list[float], loudness: float) -> int:
    """How many blocks of one side to keep: its consonants, then the background up to the next sound."""
    if not len(levels):
        return 0
    levels = levels[: 2 * _LONG]
    floor = max(min(floors), _DITHER_DB)
    audible = levels > max((floor + loudness) / 2 - 3, floor + 8)

    edge = 0
    end = len(levels)
    for run in runs(audible):
        if run.start - edge > _CLOSURE or run.start > _CONSONANTS:
            if run.stop - run.start == 1 and levels[run.start] < loudness - 15:
                continue  # too slight to be taken for speech
            end = max(run.start - 2, edge)
            break
        if run.stop > 2 * _CONSONANTS:  # too long for a consonant, so the word ends where it is quietest
            return int(levels[:_CONSONANTS].argmin())
        edge = run.stop

    background = min(_splice(levels[edge:], max(floors)), end - edge)
    return edge + (background if background <= _LONG else _BACKGROUND)


def _splice(levels: np.ndarray, floor: float) -> int:
    """Where the background gives way at once to a steady one that is louder or softer."""
    if len(levels) < 40:
        return len(levels)
    stretches = sliding_window_view(levels, 40)
    inner, outer = stretches[:, :6], stretches[:, 7:]
    flat = np.abs(inner[:, :3].mean(axis=1) - inner[:, 3:].mean(axis=1)) < 2
    at_floor = (inner.min(axis=1) < floor + 4) & (inner.max(axis=1) < floor + 8)
    step = np.maximum(inner.min(axis=1) - outer.max(axis=1), outer.min(axis=1) - inner.max(axis=1))
    spliced = np.flatnonzero(flat & at_floor & (step > 5))
    return int(spliced[0]) + 6 if len(spliced) else len(levels)
