"""Samples that bound the work on a large corpus, and are the same on every run."""

import numpy as np


def spread(n: int, most: int) -> np.ndarray:
    """At most `most` of the positions below `n`: always the same, and in a random order."""
    return np.random.default_rng(0).permutation(n)[:most]
