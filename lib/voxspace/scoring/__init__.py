"""Classifiers and scores of fixed-length vectors. Higher always means more likely the target."""

from voxspace.scoring.distances import cosine_scores, minkowski_scores
from voxspace.scoring.plda import PLDA
from voxspace.scoring.svm import LinearSVM, LinearSVMCV

__all__ = ["PLDA", "LinearSVM", "LinearSVMCV", "cosine_scores", "minkowski_scores"]
