"""Mel cepstra and frame energy. Each frame depends on its own samples alone."""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from voxspace.errors import InputError

PREEMPHASIS = 0.97
SILENCE_DB = -120.0  # the floor of every band, and so the energy of digital silence
_HUM_HZ = 80  # frame energy leaves out what lies below
_BLOCK_SAMPLES = 2**16  # transformed at once, sized for the processor's cache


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
    return analyse(samples, rate, n_ceps, window, shift, n_mels, fmin, fmax, c0, warp)[0]


def log_energy(samples: np.ndarray, rate: int, *, window: float = 0.025, shift: float = 0.01) -> np.ndarray:
    """The power above 80 Hz of each frame of `mfcc`, in dB relative to full scale.

    Examples
    --------
    >>> tone = np.sin(2 * np.pi * 1000 * np.arange(800) / 8000)
    >>> round(float(log_energy(tone, 8000)[1]))
    -3
    """
    return analyse(samples, rate, 1, window, shift, None, 0, None, False, 1.0)[1]


def analyse(
    samples: np.ndarray,
    rate: int,
    n_ceps: int,
    window: float,
    shift: float,
    n_mels: int | None,
    fmin: float,
    fmax: float | None,
    c0: bool,
    warp: float,
) -> tuple[np.ndarray, np.ndarray]:
    """`mfcc` and `log_energy`, from one spectrum."""
    samples = np.asarray(samples, np.float32)
    if samples.ndim != 1:
        raise InputError(f"Expected one channel of samples, not an array of shape {samples.shape}.")
    width, hop = round(window * rate), shift * rate
    if width < 8 or hop < 1:
        raise InputError(f"A window of {window} s every {shift} s is too short at {rate} Hz.")
    taper, bank, dct = _matrices(rate, width, n_ceps, n_mels, fmin, fmax or rate / 2, c0, warp)
    n_frames = max(0, int((len(samples) - width) / hop + 1 + 1e-9))
    starts = np.round(np.arange(n_frames) * hop).astype(int)  # no drift where a shift is not whole samples
    bands = np.empty((n_frames, bank.shape[1]), np.float32)
    n_fft = len(bank) - 2
    padded = np.zeros((min(n_frames, max(1, _BLOCK_SAMPLES // n_fft)), n_fft), np.float32)
    for first in range(0, n_frames, len(padded) or 1):
        at = starts[first : first + len(padded)]
        emphasised = samples[at[0] : at[-1] + width].copy()
        emphasised[1:] -= PREEMPHASIS * emphasised[:-1]
        emphasised[0] -= PREEMPHASIS * samples[max(at[0] - 1, 0)]
        frames = sliding_window_view(emphasised, width)
        np.multiply(frames[at - at[0]] if hop % 1 else frames[:: int(hop)], taper, padded[: len(at), :width])
        parts = fft.rfft(padded[: len(at)]).view(np.float32)
        np.matmul(np.square(parts, out=parts), bank, out=bands[first : first + len(at)])
    if not np.isfinite(bands[:, -1]).all():
        raise InputError("The samples hold NaN or infinity.")
    np.log(np.maximum(bands, 10 ** (SILENCE_DB / 10), out=bands), out=bands)
    return bands[:, :-1] @ dct, bands[:, -1] * np.float32(10 / np.log(10))


@lru_cache(maxsize=32)
def _matrices(
    rate: int, width: int, n_ceps: int, n_mels: int | None, fmin: float, fmax: float, c0: bool, warp: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The window; weights from squared real and imaginary parts to mel bands and energy; the DCT."""
    first = 0 if c0 else 1
    n_mels = n_mels or max(32, n_ceps + first)
    n_fft = 2 ** (width - 1).bit_length()
    if not 1 <= n_ceps <= n_mels - first or n_mels > n_fft // 2:
        raise InputError(f"Cannot take {n_ceps} cepstra from {n_mels} mel bands of {n_fft // 2} frequencies.")
    if not 0 <= fmin < fmax <= rate / 2:
        raise InputError(f"The band from {fmin} to {fmax} Hz does not fit a sample rate of {rate} Hz.")
    hz = fft.rfftfreq(n_fft, 1 / rate)
    knee = 0.85 * rate / 2 / max(warp, 1)
    warped = np.interp(hz, [0, knee, rate / 2], [0, knee * warp, rate / 2])
    edges = np.geomspace(700 + fmin, 700 + fmax, n_mels + 2) - 700
    triangles = [np.interp(warped, edges[k : k + 3], [0, 1, 0]) for k in range(n_mels)]
    taper = np.hamming(width)
    emphasis = np.abs(1 - PREEMPHASIS * np.exp(-2j * np.pi * hz / rate)) ** 2
    energy = (hz >= _HUM_HZ) * 2 / (emphasis * n_fft * (taper @ taper))
    bank = np.repeat(np.column_stack([*triangles, energy]), 2, axis=0)
    dct = fft.dct(np.eye(n_mels), norm="ortho")[:, first : first + n_ceps]
    return taper.astype(np.float32), bank.astype(np.float32), dct.astype(np.float32)
