"""Scores between fixed-length vectors. Higher means more alike."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.preprocessing import normalize

from voxspace.errors import InputError


def minkowski_scores(enrolled: np.ndarray, tests: np.ndarray, *, p: float = 2) -> np.ndarray:
    """Return the ``(n_enrolled, n_tests)`` negated Minkowski distances of order p.

    Examples
    --------
    >>> minkowski_scores([[0, 0]], [[3, 4]], p=np.inf).tolist()
    [[-4.0]]
    """
    if not p >= 1:
        raise InputError(f"A Minkowski distance has an order of 1 or more, not {p}.")
    return -cdist(enrolled, tests, "minkowski", p=p)


def cosine_scores(enrolled: np.ndarray, tests: np.ndarray) -> np.ndarray:
    """Return the ``(n_enrolled, n_tests)`` cosines. A zero vector scores 0 against everything.

    Examples
    --------
    >>> cosine_scores([[1, 0]], [[3, 4], [0, 0]]).tolist()
    [[0.6, 0.0]]
    """
    return normalize(enrolled) @ normalize(tests).T
