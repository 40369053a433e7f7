"""Weighted sums over the power spectra of frames, for filters that each cover few frequencies."""

import numpy as np
from scipy import fft

from voxspace.simd import LANES, full, load, total
from voxspace.storage.jit import njit


class FilterBank:
    """Bands that weigh the frequencies of ``rfft``, from (n_bands, n_fft / 2 + 1) weights."""

    def __init__(self, weights: np.ndarray) -> None:
        self.n_bands, n_frequencies = weights.shape
        used = weights != 0
        self._starts = used.argmax(axis=1)
        self._stops = n_frequencies - used[:, ::-1].argmax(axis=1)
        padded = np.pad(weights, [(0, 0), (0, LANES)])  # a band's last vector may pass its stop
        self._weights = np.ascontiguousarray(padded, np.float32)
        angles = np.linspace(0, np.pi, n_frequencies)
        self._turns = (-1j * np.exp(-1j * angles)).astype(np.complex64)

    def apply(self, frames: np.ndarray, out: np.ndarray) -> None:
        """Write the power in each band of (n_frames, n_fft) float32 frames to `out`. The frames are overwritten.

        Read as complex numbers, they are transformed in place. ``rfft`` would ask for new memory each time,
        which can take longer to fault in than the transform does.
        """
        packed = fft.fft(frames.view(np.complex64), overwrite_x=True)
        power = np.zeros((4, self._weights.shape[1]), np.float32)
        _sum_bands(packed, self._turns, self._weights, self._starts, self._stops, power, out)


@njit(nogil=True, cache=True)
def _sum_bands(
    packed: np.ndarray,
    turns: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    power: np.ndarray,
    out: np.ndarray,
) -> None:
    """Four frames at a time share each load of the weights. The last frame fills up the last four."""
    last = len(packed) - 1
    for first in range(0, len(packed), 4):
        frames = (first, min(first + 1, last), min(first + 2, last), min(first + 3, last))
        for row in range(4):
            _unpack_power(packed[frames[row]], turns, power[row])

        for band in range(len(weights)):
            sum0 = sum1 = sum2 = sum3 = full(0)
            for k in range(starts[band], stops[band], LANES):
                weight = load(weights, band, k)
                sum0 += weight * load(power, 0, k)
                sum1 += weight * load(power, 1, k)
                sum2 += weight * load(power, 2, k)
                sum3 += weight * load(power, 3, k)
            out[frames[0], band] = total(sum0)
            out[frames[1], band] = total(sum1)
            out[frames[2], band] = total(sum2)
            out[frames[3], band] = total(sum3)


@njit(nogil=True, cache=True, fastmath={"contract"})
def _unpack_power(packed: np.ndarray, turns: np.ndarray, power: np.ndarray) -> None:
    """Write ``abs(rfft(x)) ** 2`` to `power`, given ``fft(x[::2] + 1j * x[1::2])``."""
    n = len(packed)
    power[0] = (packed[0].real + packed[0].imag) ** 2
    power[n] = (packed[0].real - packed[0].imag) ** 2
    for k in range(1, n):
        mirrored = packed[np.uint64(n - k)].conjugate()  # an unsigned index lets the loop be vectorised
        even = packed[k] + mirrored
        odd = (packed[k] - mirrored) * turns[k]
        twice = even + odd
        power[k] = (twice.real * twice.real + twice.imag * twice.imag) * np.float32(0.25)
