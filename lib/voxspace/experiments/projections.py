"""Sweeps of discriminant projections followed by a linear SVM."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from voxspace.corpus import Corpus
from voxspace.metrics import mean_class_error
from voxspace.metrics.estimates import Result
from voxspace.parallel import pmap
from voxspace.protocols.evaluation import EvaluationSet
from voxspace.protocols.splits import Split
from voxspace.scoring import LinearSVMCV
from voxspace.storage.cache import cached
from voxspace.storage.digest import digest
from voxspace.subspace import LDA, LFDA, NDA

Decisions = tuple[np.ndarray, np.ndarray] | str


@dataclass(frozen=True)
class Backend:
    """A method (RAW, LDA, NDA or LFDA) and its settings, trained on the items of `min_duration` seconds or more.

    `n_components` of None is all that the method gives.
    """

    method: str
    min_duration: float = 0
    shrinkage: float | str = 0
    n_neighbors: int = 7
    alpha: float = 1
    n_components: int | None = None
    weighted: bool = False

    def estimator(self) -> Any:
        """The unfitted projection, with all its components."""
        cls = {"LDA": LDA, "NDA": NDA, "LFDA": LFDA}[self.method]
        return cls(**{name: getattr(self, name) for name in cls().get_params() if name != "n_components"})


def centred_units(x: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Centre on the training rows, and scale each row to length 1."""
    return normalize(x - x[train].mean(axis=0))


@dataclass
class _Task:
    """One method on one training set. Its projections are fitted together, and only if a cell needs one."""

    vectors: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    split: Split
    backends: list[Backend]

    @cached_property
    def digest(self) -> str:
        return digest(self.vectors, self.labels, self.groups, self.split)

    @cached_property
    def fitted(self) -> dict[Backend, Any]:
        wanted = {replace(backend, n_components=None): backend.estimator() for backend in self.backends}
        estimators, train = list(wanted.values()), self.split.train
        estimators[0].fit_together(estimators, self.units[train], self.labels[train])
        return wanted

    @cached_property
    def units(self) -> np.ndarray:
        return centred_units(self.vectors, self.split.train)

    def features(self, backend: Backend) -> np.ndarray:
        if backend.method == "RAW":
            return self.units
        projection = self.fitted[replace(backend, n_components=None)]
        return centred_units(self.units @ projection.components_[: backend.n_components].T, self.split.train)


@cached
def _decide(task: _Task, backend: Backend, costs: Sequence[float], seed: int) -> Decisions:
    x, (train, dev, test) = task.features(backend), task.split
    svm = LinearSVMCV(costs, random_state=seed).fit(x[train], task.labels[train], task.groups[train])
    return svm.predict(x[dev]), svm.predict(x[test])


def _run(job: tuple[_Task, Sequence[float], int]) -> list[Decisions]:
    task = replace(job[0])  # a copy, so that its arrays are freed when it is done
    return [_decide(task, backend, *job[1:]) for backend in task.backends]


class ProjectionSweep:
    """Errors of back ends on the development and test parts of some splits.

    Parameters
    ----------
    vectors : list of (n_items, width) arrays, one for each split
    costs : the SVM's candidates
    """

    def __init__(
        self,
        corpus: Corpus,
        splits: list[Split],
        vectors: list[np.ndarray],
        costs: Sequence[float],
        seed: int = 0,
    ) -> None:
        self.splits, self.vectors, self.costs, self.seed = splits, vectors, costs, seed
        self.width = vectors[0].shape[1]
        self.labels, self.groups = (corpus.table[name].to_numpy(str) for name in ("language", "speaker"))
        self.durations = corpus.table["duration"].to_numpy()
        self.dev = EvaluationSet(corpus, [split.dev for split in splits], seed)
        self.test = EvaluationSet(corpus, [split.test for split in splits], seed)
        self._decisions: dict[tuple[int, Backend], Decisions] = {}

    def training(self, fold: int, min_duration: float) -> np.ndarray:
        """The training items of a split that are long enough."""
        train = self.splits[fold].train
        return train[self.durations[train] >= min_duration] if min_duration else train

    def smallest_class(self, min_duration: float) -> int:
        """The fewest training items that any language has in any split."""
        parts = [self.labels[self.training(fold, min_duration)] for fold in range(len(self.splits))]
        return min(int((part == language).sum()) for part in parts for language in self.test.languages)

    def run(self, cells: Iterable[tuple[int, Backend]]) -> None:
        """Compute the pairs of split and back end that are not yet known."""
        groups: dict[tuple[int, float, str], list[Backend]] = {}
        for fold, backend in dict.fromkeys(cell for cell in cells if cell not in self._decisions):
            if (backend.n_components or 0) > self.width:
                self._decisions[fold, backend] = f"Not applicable: the vectors have {self.width} dimensions."
            else:
                groups.setdefault((fold, backend.min_duration, backend.method), []).append(backend)
        for key in [key for key in groups if key[1] and self._short(key[1])]:
            self._decisions.update({(key[0], backend): self._short(key[1]) for backend in groups.pop(key)})
        keys = sorted(groups, key=lambda key: (key[1], -len(groups[key])))  # the slowest first
        jobs = [(self._task(key[0], groups[key]), self.costs, self.seed) for key in keys]
        for key, results in zip(keys, pmap(_run, jobs, label="Projections and SVMs"), strict=True):
            self._decisions.update(zip(((key[0], backend) for backend in groups[key]), results, strict=True))

    def prepare(self, backends: Iterable[Backend]) -> None:
        """Compute back ends on every split, sharing what can be shared."""
        self.run((fold, backend) for backend in backends for fold in range(len(self.splits)))

    def dev_error(self, backend: Backend) -> Result:
        """The error on the development parts."""
        return self.dev.error(self._pooled([backend] * len(self.splits), 0))

    def best(self, fold: int, candidates: Iterable[Backend]) -> Backend | None:
        """The candidate with the lowest error on one split's development part; of equals, the first."""
        cells = [(fold, backend) for backend in candidates]
        self.run(cells)
        truth, usable = (
            self.labels[self.splits[fold].dev],
            [c for c in cells if not isinstance(self._decisions[c], str)],
        )
        return min(usable, key=lambda c: mean_class_error(truth, self._decisions[c][0]), default=(0, None))[1]

    def test_decisions(self, backends: Sequence[Backend]) -> np.ndarray | str:
        """The decisions on the test parts, with one back end for each split."""
        return self._pooled(backends, 1)

    def training_features(self, backend: Backend) -> tuple[np.ndarray, np.ndarray]:
        """The first split's training vectors as the SVM sees them, and their labels."""
        task = self._task(0, [backend])
        return task.features(backend)[task.split.train], self.labels[task.split.train]

    def _short(self, min_duration: float) -> str:
        if np.isnan(self.durations).all():
            return "The corpus gives no durations."
        return "" if self.smallest_class(min_duration) >= 2 else "A language has too few long training items."

    def _task(self, fold: int, backends: list[Backend]) -> _Task:
        split = self.splits[fold]._replace(train=self.training(fold, backends[0].min_duration))
        return _Task(self.vectors[fold], self.labels, self.groups, split, backends)

    def _pooled(self, backends: Sequence[Backend], part: int) -> np.ndarray | str:
        self.run(enumerate(backends))
        found = [self._decisions[cell] for cell in enumerate(backends)]
        reasons = [decisions for decisions in found if isinstance(decisions, str)]
        return reasons[0] if reasons else np.concatenate([decisions[part] for decisions in found])
