"""From items to a score for each language. Labels are numbers from 0, and `scores` has a column for each."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.linalg import solve
from sklearn.base import BaseEstimator, clone

from voxspace.features import Utterance
from voxspace.lazy import take
from voxspace.models.tfpc_hmm import HMMSystem, LanguageHMM
from voxspace.parallel import pmap
from voxspace.scoring.backend import lfda_backend
from voxspace.scoring.folds import grouped_folds
from voxspace.subspace import LDA, LFDA, NDA
from voxspace.systems.language.evidence import USUAL_WEIGHTS, evidence, fusion_weights, profiles

_SHARD = 2000
_DIRECTIONS = 50
_FUSION_FOLDS = 3


class DualRidge(BaseEstimator):
    """Least squares on vectors far wider than they are many, with each language weighted equally.

    Past 2,000 items it averages the solutions of interleaved shards, so that time grows in step with them.
    """

    def __init__(self, penalty: float = 0.1) -> None:
        self.penalty = penalty

    def fit(self, x: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Self:
        shares = np.bincount(labels) / len(labels)
        target_of_language = np.diag(1 / shares) - 1  # each language's targets have mean 0 over the items
        targets = target_of_language[labels].astype(np.float32)
        self.mean_ = x.mean(axis=0, dtype=np.float32)
        self.coef_ = np.zeros((len(shares), x.shape[1]), np.float32)
        by_language = np.argsort(labels, kind="stable")
        n_shards = math.ceil(len(x) / _SHARD)
        for first in range(n_shards):
            rows = by_language[first::n_shards]
            shard = x[rows] - self.mean_
            kernel = shard @ shard.T + self.penalty * np.eye(len(rows), dtype=np.float32)
            weights_of_items = solve(kernel, targets[rows], assume_a="pos")
            self.coef_ += weights_of_items.T @ shard / n_shards
        return self

    def scores(self, x: np.ndarray) -> np.ndarray:
        parts = np.array_split(x, 1 + len(x) // 256)  # centring makes a float32 copy, so a few rows at a time
        return np.concatenate([(part - self.mean_) @ self.coef_.T for part in parts])


class ProjectedSVM(BaseEstimator):
    """The LFDA paper's back end, `lfda_backend`, with scores that can be calibrated.

    The projected vectors keep their distances from the boundaries. The SVM's own offsets favour the languages
    with most items, so the scores are centred on the mean of the languages' means instead. They are scaled to
    a deviation of 1 in training, whichever cost was chosen, so that a calibration on other folds carries over.

    Parameters
    ----------
    projection : scikit-learn transformer
        Unless told how many, NDA and LFDA keep 50 directions, or as many as LDA if that is more.
    n_logits : int
        So many of the last columns are Whisper's logits. They get an SVM of their own, since they would drown
        what the other columns know of dialects. The two SVMs' scores and the logits' `evidence` are added, with
        weights learnt on held-out speakers.

    Attributes
    ----------
    steps_ : Pipeline
        The fitted steps before the SVM.
    coef_ : (n_languages, n_directions) array
    intercept_ : (n_languages,) array
    logit_svm_ : ProjectedSVM
    profiles_ : (n_languages, n_logits) array
    weights_ : (3,) array
        Of this SVM, that of the logits, and the evidence. These three attributes are set only if there are logits.
    """

    def __init__(self, projection: Any, n_logits: int = 0) -> None:
        self.projection = projection
        self.n_logits = n_logits

    def fit(self, x: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Self:
        if not self.n_logits:
            return self._fit_svm(x, labels, groups)
        self.weights_ = self._held_out_weights(x, labels, groups)
        return self._fit_parts(x, labels, groups)

    def scores(self, x: np.ndarray) -> np.ndarray:
        if not self.n_logits:
            return self._svm_scores(x)
        return np.tensordot(self.weights_, self._scores_of_parts(x), 1)

    def _fit_parts(self, x: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Self:
        vectors, logits = np.hsplit(x, [-self.n_logits])
        self.logit_svm_ = ProjectedSVM(LDA()).fit(logits, labels, groups)
        self.profiles_ = profiles(logits, labels)
        return self._fit_svm(vectors, labels, groups)

    def _scores_of_parts(self, x: np.ndarray) -> np.ndarray:
        vectors, logits = np.hsplit(x, [-self.n_logits])
        parts = [self._svm_scores(vectors), self.logit_svm_.scores(logits), evidence(logits, self.profiles_)]
        return np.array(parts)

    def _held_out_weights(self, x: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
        fold_of_item = grouped_folds(labels, groups, _FUSION_FOLDS)
        scores = []
        truths = []
        for fold in np.unique(fold_of_item):
            held = fold_of_item == fold
            counts = np.bincount(labels[~held], minlength=labels.max() + 1)
            if counts.min() >= 2:
                parts = clone(self)._fit_parts(x[~held], labels[~held], groups[~held])
                scores.append(parts._scores_of_parts(x[held]))
                truths.append(labels[held])
        if not scores:
            return np.array(USUAL_WEIGHTS)
        return fusion_weights(np.concatenate(scores, axis=1), np.concatenate(truths))

    def _fit_svm(self, x: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Self:
        projection = clone(self.projection, safe=False)
        if isinstance(projection, NDA | LFDA) and projection.n_components is None:
            projection.n_components = min(x.shape[1], max(_DIRECTIONS, int(labels.max())))
        backend = lfda_backend(projection, keep_distances=True).fit(x, labels, svm__groups=groups)
        self.steps_ = backend[:-1]
        weights = backend["svm"].coef_
        if len(weights) == 1:  # two languages share one machine, which scores the second
            weights = np.concatenate([-weights, weights])
        scores = self.steps_.transform(x) @ weights.T
        centre = np.mean([scores[labels == label].mean(axis=0) for label in np.unique(labels)], axis=0)
        spread = max(float(np.std(scores - centre)), 1e-12)
        self.coef_ = weights / spread
        self.intercept_ = -centre / spread
        return self

    def _svm_scores(self, x: np.ndarray) -> np.ndarray:
        return self.steps_.transform(x) @ self.coef_.T + self.intercept_


class HMMClassifier(BaseEstimator):
    """The TFPC paper's back end: an HMM for each language, on utterances rather than vectors."""

    def __init__(self, system: HMMSystem) -> None:
        self.system = system

    def fit(self, utterances: Sequence[Utterance], labels: np.ndarray, groups: np.ndarray) -> Self:
        parts = [take(utterances, np.flatnonzero(labels == label)) for label in range(labels.max() + 1)]
        self.models_ = pmap(partial(LanguageHMM.train, self.system), parts, label="HMMs")
        return self

    def scores(self, utterances: Sequence[Utterance]) -> np.ndarray:
        return np.transpose([model.score(utterances) for model in self.models_])
