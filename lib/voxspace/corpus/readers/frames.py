"""Precomputed frames: an (n_frames, n_features) array for each item."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from voxspace.corpus.listing import Listing
from voxspace.corpus.readers.embeddings import with_width


def with_frames(layout: str, typed: pd.DataFrame, sequences: Sequence[np.ndarray]) -> Listing:
    """List sequences of frames beside their labels, which are all text. They must have one width."""
    sequences = [np.atleast_2d(x).astype(np.result_type(x, np.float32), copy=False) for x in sequences]
    empty = np.array([x.size == 0 for x in sequences])
    listing, _ = with_width(layout, typed, np.array([x.shape[1] for x in sequences]), "a frame")
    listing.sequences = list(sequences)
    listing.reject(empty, "it has no frames")
    finite = np.array([np.isfinite(x).all() for x in sequences])
    listing.reject(~finite, "some values are missing or not finite numbers")
    return listing
