"""Classifiers and scores of fixed-length vectors. Higher always means more likely the target."""

from voxspace.scoring.backend import CentredUnits, lfda_backend
from voxspace.scoring.distances import cosine_scores, minkowski_scores
from voxspace.scoring.plda import PLDA
from voxspace.scoring.svm import LinearSVM, LinearSVMCV

__all__ = [
    "PLDA",
    "CentredUnits",
    "LinearSVM",
    "LinearSVMCV",
    "cosine_scores",
    "lfda_backend",
    "minkowski_scores",
]
