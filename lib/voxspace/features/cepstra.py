"""Mel cepstra and frame energy. Each frame depends on its own samples alone."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from voxspace.errors import InputError
from voxspace.features.filter_bank import FilterBank
from voxspace.sequences import checked_samples
from voxspace.storage.jit import njit

PREEMPHASIS = 0.97
SILENCE_DB = -120.0  # the floor of every band, and so the energy of digital silence
HUM_HZ = 80.0  # frame energy leaves out what lies below
_TAPERS = {"hamming": np.hamming, "hann": np.hanning}
_BLOCK_SAMPLES = 2**17  # transformed at once, sized for the processor's cache


class Analysis(NamedTuple):
    """All that the cepstra and energy of some samples depend on, but for the warp. See `mfcc`."""

    rate: int
    n_ceps: int
    window: float = 0.025
    shift: float = 0.01
    n_mels: int | None = None
    fmin: float = 0
    fmax: float | None = None
    c0: bool = False
    preemphasis: float = PREEMPHASIS
    silence_db: float = SILENCE_DB
    hum_hz: float = HUM_HZ
    taper: str = "hamming"

    @property
    def width(self) -> int:
        """The samples in a frame."""
        return round(self.window * self.rate)

    @property
    def hop(self) -> float:
        """The samples from one frame to the next, which need not be a whole number."""
        return self.shift * self.rate

    @property
    def n_fft(self) -> int:
        """The least power of two that holds a frame."""
        return 1 << (self.width - 1).bit_length()


def mfcc(
    samples: np.ndarray,
    rate: int,
    *,
    n_ceps: int = 13,
    window: float = 0.025,
    shift: float = 0.01,
    n_mels: int | None = None,
    fmin: float = 0,
    fmax: float | None = None,
    c0: bool = False,
    warp: float = 1.0,
) -> np.ndarray:
    """Mel-frequency cepstral coefficients of whole frames, without padding.

    The steps are pre-emphasis, a Hamming window, the power spectrum, triangular filters on the HTK mel
    scale, the natural logarithm and an orthonormal DCT-II.

    Parameters
    ----------
    samples : (n_samples,) array, with full scale 1
    window, shift : seconds
    n_mels : by default 32, or as many as the cepstra need
    fmin, fmax : Hz; by default the whole band
    c0 : whether the `n_ceps` coefficients start from c0 or from c1
    warp : stretches the frequency axis, as a shorter (> 1) or longer (< 1) vocal tract would

    Returns
    -------
    (n_frames, n_ceps) float32 array, empty if the clip is shorter than a window

    Examples
    --------
    >>> mfcc(np.random.default_rng(0).normal(size=8000), 8000, n_ceps=12).shape
    (98, 12)
    """
    analysis = Analysis(rate, n_ceps, window, shift, n_mels, fmin, fmax, c0)
    (cepstra,), _ = analyse(samples, analysis, [warp])
    return cepstra


def log_energy(samples: np.ndarray, rate: int, *, window: float = 0.025, shift: float = 0.01) -> np.ndarray:
    """The power above 80 Hz of each frame of `mfcc`, in dB relative to full scale.

    Examples
    --------
    >>> tone = np.sin(2 * np.pi * 1000 * np.arange(800) / 8000)
    >>> round(float(log_energy(tone, 8000)[1]))
    -3
    """
    _, energy = analyse(samples, Analysis(rate, 1, window, shift))
    return energy


def analyse(
    samples: np.ndarray, analysis: Analysis, warps: Sequence[float] = (1.0,)
) -> tuple[list[np.ndarray], np.ndarray]:
    """`mfcc` at each of `warps`, and `log_energy`, all from one spectrum."""
    samples = checked_samples(samples)
    check_analysis(analysis)
    bank = _filter_bank(analysis, tuple(warps))
    n_frames = max(0, int((len(samples) - analysis.width) / analysis.hop + 1 + 1e-9))

    # For each frame: the mel bands at each warp, and then the energy.
    bands = np.empty((n_frames, bank.n_bands), np.float32)
    for rows, frames in _blocks(samples, analysis, n_frames):
        bank.apply(frames, out=bands[rows])
    if not np.isfinite(bands[:, -1]).all():
        raise InputError("The samples hold NaN or infinity.")

    np.maximum(bands, 10 ** (analysis.silence_db / 10), out=bands)
    np.log(bands, out=bands)
    mels = bands[:, :-1].reshape(n_frames, len(warps), n_mel_bands(analysis))
    cepstra = [mels[:, index] @ _cosines(analysis) for index in range(len(warps))]
    decibels = bands[:, -1] * np.float32(10 / np.log(10))
    return cepstra, decibels


def check_analysis(analysis: Analysis) -> None:
    """Refuse settings that do not fit each other."""
    rate = analysis.rate
    if analysis.width < 8 or analysis.hop < 1:
        raise InputError(
            f"A window of {analysis.window} s every {analysis.shift} s is too short at {rate} Hz."
        )
    n_mels = n_mel_bands(analysis)
    n_frequencies = analysis.n_fft // 2
    if not 1 <= analysis.n_ceps <= n_mels - _first_coefficient(analysis) or n_mels > n_frequencies:
        raise InputError(
            f"Cannot take {analysis.n_ceps} cepstra from {n_mels} mel bands of {n_frequencies} frequencies."
        )
    fmax = analysis.fmax or rate / 2
    if not 0 <= analysis.fmin < fmax <= rate / 2:
        raise InputError(
            f"The band from {analysis.fmin} to {fmax} Hz does not fit a sample rate of {rate} Hz."
        )
    if analysis.taper not in _TAPERS:
        raise InputError(f"The taper is 'hamming' or 'hann', not {analysis.taper!r}.")
    if not 0 <= analysis.preemphasis < 1:
        raise InputError(f"preemphasis must be at least 0 and less than 1, not {analysis.preemphasis}.")


def _blocks(samples: np.ndarray, analysis: Analysis, n_frames: int) -> Iterator[tuple[slice, np.ndarray]]:
    """Block by block: which frames, and their samples as they are transformed. The next block overwrites them."""
    starts = np.rint(np.arange(n_frames) * analysis.hop).astype(int)  # no drift where a hop is not whole
    preemphasis = np.float32(analysis.preemphasis)
    taper = _taper(analysis.taper, analysis.width)
    block_size = max(1, _BLOCK_SAMPLES // analysis.n_fft)
    buffer = np.empty((min(n_frames, block_size), analysis.n_fft), np.float32)
    for first in range(0, n_frames, block_size):
        rows = slice(first, first + block_size)
        frames = buffer[: n_frames - first]
        _fill_frames(samples, starts[rows], preemphasis, taper, frames)
        yield rows, frames


@njit(nogil=True, cache=True)
def _fill_frames(
    samples: np.ndarray, starts: np.ndarray, preemphasis: np.float32, taper: np.ndarray, frames: np.ndarray
) -> None:
    """Fill each row with the samples from one of `starts` on: pre-emphasised, tapered, and padded with zeros."""
    for row in range(len(starts)):
        start = starts[row]
        x = samples[start:]
        before = samples[start - 1] if start > 0 else x[0]
        frames[row, 0] = (x[0] - preemphasis * before) * taper[0]
        for i in range(len(taper) - 1):
            frames[row, i + 1] = (x[i + 1] - preemphasis * x[i]) * taper[i + 1]
        padding = frames[row, len(taper) :]
        for i in range(len(padding)):
            padding[i] = 0


@lru_cache(maxsize=32)
def _taper(name: str, width: int) -> np.ndarray:
    return _TAPERS[name](width).astype(np.float32)


@lru_cache(maxsize=32)
def _filter_bank(analysis: Analysis, warps: tuple[float, ...]) -> FilterBank:
    """The mel bands at each of `warps`, and then the energy."""
    hz = fft.rfftfreq(analysis.n_fft, 1 / analysis.rate)
    triangles = [_triangles(analysis, hz, warp) for warp in warps]

    # The energy is that of the samples themselves, so the gains of the pre-emphasis and the window are undone.
    taper = _TAPERS[analysis.taper](analysis.width)
    emphasis = np.abs(1 - analysis.preemphasis * np.exp(-2j * np.pi * hz / analysis.rate)) ** 2
    gain = emphasis * analysis.n_fft * (taper @ taper)
    energy = np.where(hz >= analysis.hum_hz, 2 / gain, 0)
    return FilterBank(np.vstack([*triangles, energy]))


def _triangles(analysis: Analysis, hz: np.ndarray, warp: float) -> np.ndarray:
    """For each mel band, the weight of each frequency."""
    nyquist = analysis.rate / 2
    knee = 0.85 * nyquist / max(warp, 1)
    warped = np.interp(hz, [0, knee, nyquist], [0, knee * warp, nyquist])
    n_mels = n_mel_bands(analysis)
    edges = np.geomspace(700 + analysis.fmin, 700 + (analysis.fmax or nyquist), n_mels + 2) - 700
    return np.array([np.interp(warped, edges[k : k + 3], [0, 1, 0]) for k in range(n_mels)])


@lru_cache(maxsize=32)
def _cosines(analysis: Analysis) -> np.ndarray:
    """The columns of the DCT that give the coefficients asked for."""
    first = _first_coefficient(analysis)
    transform = fft.dct(np.eye(n_mel_bands(analysis)), norm="ortho")
    return transform[:, first : first + analysis.n_ceps].astype(np.float32)


def _first_coefficient(analysis: Analysis) -> int:
    return 0 if analysis.c0 else 1


def n_mel_bands(analysis: Analysis) -> int:
    """As many as are asked for; by default 32, or as many as the cepstra need."""
    return analysis.n_mels or max(32, analysis.n_ceps + _first_coefficient(analysis))
