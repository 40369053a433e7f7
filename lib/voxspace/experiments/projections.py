"""Sweeps of the LFDA back end over projections, training sets and splits."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator

from voxspace.corpus import Corpus
from voxspace.experiments.candidates import Candidate, CheckedProjection
from voxspace.metrics import mean_class_error
from voxspace.metrics.estimates import Result
from voxspace.parallel import pmap, single_threaded
from voxspace.protocols.evaluation import EvaluationSet
from voxspace.protocols.splits import Split
from voxspace.scoring import CentredUnits, lfda_backend
from voxspace.storage.cache import cached
from voxspace.storage.digest import digest
from voxspace.subspace.discriminant import Discriminant

#: The number of a split, and what is trained on it.
Cell = tuple[int, Candidate]


class Decisions(NamedTuple):
    """The language decided for each item of a split's development and test parts."""

    dev: np.ndarray
    test: np.ndarray


class ProjectionSweep:
    """Trains `lfda_backend` with each candidate's projection, and keeps its decisions.

    Where a cell cannot be computed on this corpus, the reason stands in place of its result.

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
        self.splits = splits
        self.vectors = vectors
        self.costs = costs
        self.seed = seed
        self.width = vectors[0].shape[1]
        self.labels = corpus.table["language"].to_numpy(str)
        self.languages, self._codes = np.unique(self.labels, return_inverse=True)
        self.groups = corpus.table["speaker"].to_numpy(str)
        self.durations = corpus.table["duration"].to_numpy()
        self.dev = EvaluationSet(corpus, [split.dev for split in splits], seed)
        self.test = EvaluationSet(corpus, [split.test for split in splits], seed)
        self._known: dict[Cell, Decisions | str] = {}

    def training(self, fold: int, min_duration: float) -> np.ndarray:
        """The training items of a split that are long enough."""
        train = self.splits[fold].train
        return train[self.durations[train] >= min_duration] if min_duration else train

    def smallest_class(self, min_duration: float) -> int:
        """The fewest training items that any language has in any split."""
        parts = [self._codes[self.training(fold, min_duration)] for fold in range(len(self.splits))]
        return min(int(np.bincount(part, minlength=len(self.languages)).min()) for part in parts)

    def long_threshold(self, seconds: float) -> tuple[float, str]:
        """`seconds` if each language has ten training items that long; else a median, and which it is."""
        trained = np.unique(np.concatenate([split.train for split in self.splits]))
        durations = pd.Series(self.durations[trained])
        if durations.isna().all() or self.smallest_class(seconds) >= 10:
            return seconds, ""
        if self.smallest_class(durations.median()) >= 2:
            return float(durations.median()), "the median"
        medians = durations.groupby(self.labels[trained]).median()
        return float(medians.min()), "the lowest of the languages' medians"

    def run(self, cells: Iterable[Cell]) -> None:
        """Compute, in parallel, the cells that are not yet known."""
        batches: dict[object, list[Cell]] = defaultdict(list)
        for fold, candidate in dict.fromkeys(cells):
            if (fold, candidate) in self._known:
                continue
            if reason := self._obstacle(candidate):
                self._known[fold, candidate] = reason
                continue
            kind = type(candidate.projection) if candidate.built_in else candidate
            batches[fold, candidate.min_duration, kind].append((fold, candidate))
        jobs = sorted(map(self._job, batches.values()), key=_Job.size, reverse=True)
        work = partial(_run, costs=self.costs, seed=self.seed)
        for job, results in zip(jobs, pmap(work, jobs, label="Projections and SVMs"), strict=True):
            for candidate, decisions in zip(job.candidates, results, strict=True):
                self._known[job.fold, candidate] = decisions

    def prepare(self, candidates: Iterable[Candidate]) -> None:
        """Compute candidates on every split. One call for many is faster than a call for each."""
        self.run((fold, candidate) for candidate in candidates for fold in range(len(self.splits)))

    def decisions(self, fold: int, candidate: Candidate) -> Decisions | str:
        """One cell of the sweep."""
        self.run([(fold, candidate)])
        return self._known[fold, candidate]

    def dev_error(self, candidate: Candidate) -> Result:
        """The error on the development parts of all splits."""
        pooled = self._pooled(candidate)
        return pooled if isinstance(pooled, str) else self.dev.error(pooled.dev)

    def best(self, fold: int, candidates: Sequence[Candidate]) -> Candidate | None:
        """The candidate with the lowest error on one split's development part; of equals, the first."""
        self.run((fold, candidate) for candidate in candidates)
        truth = self.labels[self.splits[fold].dev]
        errors = {}
        for candidate in candidates:
            decisions = self._known[fold, candidate]
            if not isinstance(decisions, str):
                errors[candidate] = mean_class_error(truth, decisions.dev)
        return min(errors, key=errors.__getitem__, default=None)

    def test_decisions(self, chosen: Candidate | Sequence[Candidate]) -> np.ndarray | str:
        """The decisions on the test parts, by one candidate or by one for each split."""
        pooled = self._pooled(chosen)
        return pooled if isinstance(pooled, str) else pooled.test

    def _obstacle(self, candidate: Candidate) -> str:
        wanted = candidate.settings.get("n_components")
        if isinstance(candidate.projection, Discriminant) and isinstance(wanted, int) and wanted > self.width:
            return f"Not applicable: the vectors have {self.width} dimensions."
        if not candidate.min_duration:
            return ""
        if np.isnan(self.durations).all():
            return "The corpus gives no durations."
        if self.smallest_class(candidate.min_duration) < 2:
            return "A language has too few long training items."
        return ""

    def _job(self, cells: list[Cell]) -> "_Job":
        fold, first = cells[0]
        split = self.splits[fold]._replace(train=self.training(fold, first.min_duration))
        candidates = [candidate for _, candidate in cells]
        return _Job(fold, self.vectors[fold], self.labels, self.groups, split, candidates)

    def _pooled(self, chosen: Candidate | Sequence[Candidate]) -> Decisions | str:
        by_split = [chosen] * len(self.splits) if isinstance(chosen, Candidate) else chosen
        cells = list(zip(range(len(self.splits)), by_split, strict=True))
        self.run(cells)
        dev, test = [], []
        for cell in cells:
            decisions = self._known[cell]
            if isinstance(decisions, str):
                return decisions
            dev.append(decisions.dev)
            test.append(decisions.test)
        return Decisions(np.concatenate(dev), np.concatenate(test))


@dataclass
class _Job:
    """One training set, with a user's candidate or with built-in ones of one kind."""

    fold: int
    vectors: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    split: Split
    candidates: list[Candidate]

    def size(self) -> int:
        return len(self.split.train) * len(self.candidates)

    @cached_property
    def digest(self) -> str:
        """Its part of a cell's key in the cache. The other candidates do not change the cell."""
        return digest(self.vectors, self.labels, self.groups, self.split)

    @cached_property
    def units(self) -> np.ndarray:
        """The vectors after the back end's first step, which is the same for every candidate."""
        return CentredUnits().fit(self.vectors[self.split.train]).transform(self.vectors)

    @cached_property
    def whole_fits(self) -> dict[Candidate, Discriminant]:
        """Built-in projections with all their components, from one search for neighbours."""
        wanted = dict.fromkeys(Candidate(c.projection).changed(n_components=None) for c in self.candidates)
        estimators: list[Any] = [candidate.projection for candidate in wanted]
        train = self.split.train
        estimators[0].fit_together(estimators, self.units[train], self.labels[train])
        return dict(zip(wanted, estimators, strict=True))


def _run(job: _Job, costs: Sequence[float], seed: int) -> list[Decisions]:
    job = replace(job)  # a copy, so that its arrays are freed when it is done
    results = []
    with single_threaded():  # rounding is then the same, whether or not other jobs run beside it
        for candidate in job.candidates:
            projection = candidate.projection
            if not candidate.built_in:
                projection = CheckedProjection(projection, candidate.name, seed)
            results.append(_decide(job, projection, costs, seed))
    return results


@cached
def _decide(job: _Job, projection: Any, costs: Sequence[float], seed: int) -> Decisions:
    if isinstance(projection, Discriminant):  # a user's subclass comes inside a CheckedProjection
        whole = job.whole_fits[Candidate(projection).changed(n_components=None)]
        projection = FrozenEstimator(whole.leading(projection.n_components))
    train, dev, test = job.split
    later_steps = lfda_backend(projection, costs, seed)[1:]
    later_steps.fit(job.units[train], job.labels[train], svm__groups=job.groups[train])
    return Decisions(later_steps.predict(job.units[dev]), later_steps.predict(job.units[test]))
