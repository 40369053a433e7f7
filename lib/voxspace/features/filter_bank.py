"""Weighted sums over the power spectra of frames, for filters that each cover few frequencies."""

from typing import NamedTuple

import numpy as np

from voxspace.simd import LANES, full, load, total
from voxspace.storage.jit import njit


class FilterBank(NamedTuple):
    """A row of `weights` for each band, which is zero outside the columns from its start up to its stop."""

    weights: np.ndarray
    starts: np.ndarray
    stops: np.ndarray

    @classmethod
    def of(cls, weights: np.ndarray) -> "FilterBank":
        """From (n_bands, n_frequencies) weights. Zeros are appended, as a band's last vector may pass its stop."""
        used = weights != 0
        starts = used.argmax(axis=1)
        stops = weights.shape[1] - used[:, ::-1].argmax(axis=1)
        padded = np.pad(weights, [(0, 0), (0, LANES)])
        return cls(np.ascontiguousarray(padded, np.float32), starts, stops)

    def apply(self, spectra: np.ndarray, out: np.ndarray) -> None:
        """Write the power in each band of (n_frames, n_frequencies) complex64 spectra to the rows of `out`."""
        power = np.zeros((4, self.weights.shape[1]), np.float32)
        _sum_bands(spectra, self.weights, self.starts, self.stops, power, out)


@njit(nogil=True, cache=True)
def _sum_bands(
    spectra: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    power: np.ndarray,
    out: np.ndarray,
) -> None:
    """Four frames at a time share each load of the weights. The last frame fills up the last four."""
    n_frames, n_frequencies = spectra.shape
    last = n_frames - 1
    for first in range(0, n_frames, 4):
        frames = (first, min(first + 1, last), min(first + 2, last), min(first + 3, last))
        for row in range(4):
            for k in range(n_frequencies):
                value = spectra[frames[row], k]
                power[row, k] = value.real * value.real + value.imag * value.imag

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
