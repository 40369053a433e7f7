"""From items to a score for each language. Labels are numbers from 0, and `scores` has a column for each."""

from collections.abc import Sequence
from functools import partial
from typing import Self

import numpy as np
from scipy.linalg import solve
from sklearn.base import BaseEstimator, clone
from sklearn.preprocessing import normalize

from voxspace.features import Utterance
from voxspace.lazy import take
from voxspace.models.tfpc_hmm import HMMSystem, LanguageHMM
from voxspace.parallel import pmap
from voxspace.scoring import LinearSVMCV
from voxspace.subspace.discriminant import Discriminant

_SHARD = 2000


class DualRidge(BaseEstimator):
    """Least squares on vectors far wider than they are many, with each language weighted equally.

    Past 2,000 items it averages the solutions of interleaved shards, so that time grows in step with them.
    """

    def __init__(self, penalty: float = 0.1) -> None:
        self.penalty = penalty

    def fit(self, x: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Self:
        targets = (np.eye(labels.max() + 1) / np.bincount(labels) * len(labels) - 1)[labels].astype(
            np.float32
        )
        order, n_shards = np.argsort(labels, kind="stable"), -(-len(x) // _SHARD)
        self.mean_ = x.mean(axis=0, dtype=np.float32)
        self.coef_ = np.zeros((targets.shape[1], x.shape[1]), np.float32)
        for rows in (order[first::n_shards] for first in range(n_shards)):
            shard = x[rows] - self.mean_
            kernel = shard @ shard.T + self.penalty * np.eye(len(rows), dtype=np.float32)
            self.coef_ += solve(kernel, targets[rows], assume_a="pos").T @ shard / n_shards
        return self

    def scores(self, x: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [(part - self.mean_) @ self.coef_.T for part in np.array_split(x, 1 + len(x) // 256)]
        )


class ProjectedSVM(BaseEstimator):
    """The LFDA paper's back end: a projection between two length normalisations, then a linear SVM."""

    def __init__(self, projection: Discriminant) -> None:
        self.projection = projection

    def fit(self, x: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Self:
        self.mean_ = x.mean(axis=0)
        units = normalize(x - self.mean_)
        fitted = clone(self.projection).fit(units, labels)
        self.centre_, self.components_ = fitted.mean_, fitted.components_[: max(50, labels.max())]
        svm = LinearSVMCV().fit(self._features(x), labels, groups)
        signs = np.array([[-1], [1]] if len(svm.coef_) == 1 else [[1]])  # two languages share one machine
        # Whichever cost was chosen, scores get one scale, so that a calibration on other folds carries over.
        self.coef_ = signs * np.column_stack([svm.coef_, svm.intercept_]) / max(np.std(svm.coef_), 1e-12)
        return self

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self._features(x) @ self.coef_[:, :-1].T + self.coef_[:, -1]

    def _features(self, x: np.ndarray) -> np.ndarray:
        return normalize((normalize(x - self.mean_) - self.centre_) @ self.components_.T)


class HMMClassifier(BaseEstimator):
    """The TFPC paper's back end: an HMM for each language, on utterances rather than vectors."""

    def __init__(self, system: HMMSystem) -> None:
        self.system = system

    def fit(self, utterances: Sequence[Utterance], labels: np.ndarray, groups: np.ndarray) -> Self:
        parts = [take(utterances, np.flatnonzero(labels == label)) for label in range(labels.max() + 1)]
        self.models_ = pmap(partial(LanguageHMM.train, self.system), parts)
        return self

    def scores(self, utterances: Sequence[Utterance]) -> np.ndarray:
        return np.transpose([model.score(utterances) for model in self.models_])
