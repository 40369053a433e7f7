"""The check that every taker of frame sequences makes."""

import numpy as np

from voxspace.errors import InputError


def checked(x: np.ndarray, width: int | None = None) -> np.ndarray:
    """A sequence as an array, if it is one of the right width."""
    x = np.asarray(x)
    if x.ndim != 2 or x.size == 0 or x.shape[1] != (width or x.shape[1]):
        wanted = f"(n_frames, {width or 'n_features'})"
        raise InputError(f"Sequences are a list of {wanted} arrays, none empty; one has shape {x.shape}.")
    return x
