"""The checks that every taker of frame sequences or of samples makes."""

import numbers
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from voxspace.errors import InputError

MIN_RATE, MAX_RATE = 1_000, 384_000
_LOUDEST_FLOAT = 32  # floats may pass full scale, but not by 30 dB


def checked(x: ArrayLike, width: int | None = None) -> np.ndarray:
    """A sequence as an array, if it is one of the right width."""
    x = _numbers(x, "A sequence")
    if x.ndim != 2 or x.size == 0 or x.shape[1] != (width or x.shape[1]):
        wanted = f"(n_frames, {width or 'n_features'})"
        raise InputError(f"Sequences are a list of {wanted} arrays, none empty; one has shape {x.shape}.")
    return x


def sequence_list(sequences: Iterable[np.ndarray]) -> Sequence[np.ndarray]:
    """Sequences that can be taken by position, and more than once. Lazy ones stay lazy."""
    if getattr(sequences, "ndim", None) == 2 or not isinstance(sequences, Iterable):
        raise InputError("Sequences are a list of (n_frames, n_features) arrays. Give a single one as [x].")
    return sequences if isinstance(sequences, Sequence) else list(sequences)


def checked_rate(rate: object) -> int:
    """A sample rate as an int, if it is one."""
    if not isinstance(rate, numbers.Real) or not MIN_RATE <= float(rate) <= MAX_RATE or float(rate) % 1:
        raise InputError(
            f"A sample rate is a whole number of Hz from {MIN_RATE} to {MAX_RATE}, not {rate!r}."
        )
    return int(float(rate))


def checked_samples(samples: ArrayLike) -> np.ndarray:
    """One channel of samples as float32 with full scale 1, whether they came as integers or on their scale."""
    x = _numbers(samples, "A recording")
    if x.ndim != 1:
        raise InputError(
            f"Expected one channel of samples, not an array of shape {x.shape}. Take one, or their average."
        )
    floats = np.ascontiguousarray(x, np.float32)
    if x.dtype.kind in "iu" and x.itemsize <= 2:
        scale = 1 << (8 * x.itemsize - 1)
    else:
        scale = full_scale(float(max(floats.max(initial=0), -floats.min(initial=0))), x.dtype.kind in "iu")
    if x.dtype.kind == "u":
        floats = floats - np.float32(1 << (8 * x.itemsize - 1))
    return floats if scale == 1 else floats / scale


def full_scale(peak: float, integers: bool = False) -> int:
    """The scale that samples with this peak are on: 1, or that of 16, 24 or 32 bits."""
    if not np.isfinite(peak) or (peak <= _LOUDEST_FLOAT and not integers):
        return 1
    return next((1 << bits for bits in (15, 23) if peak <= 2 << bits), 1 << 31)


def _numbers(values: ArrayLike, what: str) -> np.ndarray:
    try:
        x = np.asarray(values)
        return (
            x
            if x.dtype.kind in "fiu"
            else x.astype(float, casting="safe" if x.dtype.kind == "c" else "unsafe")
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be an array of real numbers ({error}).") from None
