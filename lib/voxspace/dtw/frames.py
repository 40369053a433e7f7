"""The check and the layout of the sequences that DTW is given."""

import math
from itertools import accumulate

import numpy as np

from voxspace.errors import InputError


def stack(sequences: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return all frames in one floating-point array, and the edges between which each sequence lies."""
    shapes = [np.asarray(x).shape for x in sequences]
    if any(len(shape) != 2 or 0 in shape or shape[1] != shapes[0][1] for shape in shapes):
        raise InputError("DTW needs (n_frames, n_features) arrays, not empty and of one width.")
    frames = np.concatenate(sequences)
    frames = np.ascontiguousarray(frames, np.float32 if frames.dtype == np.float32 else np.float64)
    if not math.isfinite(np.vdot(frames, frames)):
        raise InputError("DTW needs finite frames, and these hold NaN or overflow when squared.")
    return frames, np.array([0, *accumulate(shape[0] for shape in shapes)])
