"""Sweeps of the LFDA back end over projections, training sets and splits."""

import copy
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
from voxspace.metrics import Bootstrap, mean_class_error
from voxspace.metrics.classification import class_mean_estimate
from voxspace.metrics.estimates import Result, Withheld
from voxspace.parallel import pmap, single_threaded
from voxspace.protocols.evaluation import EvaluationSet
from voxspace.protocols.splits import Split
from voxspace.scoring import CentredUnits, lfda_backend
from voxspace.storage.cache import cached
from voxspace.storage.digest import digest
from voxspace.subspace import NDA
from voxspace.subspace.discriminant import Discriminant
from voxspace.subspace.scatter import Classes

#: The number of a split, and what is trained on it.
Cell = tuple[int, Candidate]


class Decisions(NamedTuple):
    """The language decided for each item of a split's development and test parts."""

    dev: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Steps:
    """What is done around a projection, where the paper does not say.

    Attributes
    ----------
    before, after : bool
        Scale each vector to length 1 there. Otherwise all are divided by one number, which the SVM's costs need.
    orthonormal : bool
        Replace the directions of LDA, NDA or LFDA by perpendicular ones of length 1 that span the same space.
    """

    before: bool = True
    after: bool = True
    orthonormal: bool = False


class ProjectionSweep:
    """Trains `lfda_backend` with each candidate's projection, and keeps its decisions.

    Where a cell cannot be computed on this corpus, the reason stands in place of its result. So does a
    `Withheld` in place of the error of a degenerate fit. Splits that differ only in which of their held-out
    items are tested share their fits.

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
        self.steps = Steps()
        self._held = [np.union1d(split.dev, split.test) for split in splits]
        fits = [
            (id(x), split.train.tobytes(), held.tobytes())
            for x, split, held in zip(vectors, splits, self._held, strict=True)
        ]
        self._first_alike = [fits.index(fit) for fit in fits]
        self._known: dict[Cell, np.ndarray] = {}
        self._ranks: dict[float, list[_Ranks]] = {}

    def variant(self, share: float = 1, **steps: bool) -> ProjectionSweep:
        """The sweep with other `Steps`, or with a random `share` of each language's training items."""
        if share == 1 and replace(self.steps, **steps) == self.steps:
            return self
        lots = pd.Series(np.random.default_rng(self.seed).random(len(self.labels)))
        other = copy.copy(self)
        other.splits = []
        for split in self.splits:
            by_language = lots[split.train].groupby(self._codes[split.train])
            kept = by_language.rank() <= np.maximum(2, share * by_language.transform("size"))
            other.splits.append(split._replace(train=split.train[kept.to_numpy()]))
        other.steps = replace(self.steps, **steps)
        other._known = {}
        other._ranks = {}
        return other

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

    def flaw(self, candidate: Candidate) -> str:
        """Why a candidate has no error to show, as a `Withheld` if its fit is degenerate in any split; or ""."""
        if reason := self._obstacle(candidate):
            return reason
        if candidate.projection is None or not candidate.built_in:
            return ""
        shortest = candidate.min_duration
        if shortest not in self._ranks:
            jobs = [self._job(fold, shortest, []) for fold in sorted(set(self._first_alike))]
            self._ranks[shortest] = pmap(_ranks, jobs, local=True)
        reasons = [_degeneracy(candidate.projection, ranks) for ranks in self._ranks[shortest]]
        return next((Withheld(reason) for reason in reasons if reason), "")

    def run(self, cells: Iterable[Cell]) -> None:
        """Compute, in parallel, the cells that are not yet known and have no `flaw`."""
        self._compute(cell for cell in cells if not self.flaw(cell[1]))

    def prepare(self, candidates: Iterable[Candidate]) -> None:
        """Compute candidates on every split. One call for many is faster than a call for each."""
        self.run((fold, candidate) for candidate in candidates for fold in range(len(self.splits)))

    def decisions(self, fold: int, candidate: Candidate) -> Decisions | str:
        """One cell of the sweep, even if its fit is degenerate."""
        return self._obstacle(candidate) or self._decisions(fold, candidate)

    def dev_error(self, candidate: Candidate) -> Result:
        """The error on the development parts of all splits."""
        pooled = self._pooled(candidate)
        return pooled if isinstance(pooled, str) else self.dev.error(pooled.dev)

    def best(self, fold: int, candidates: Sequence[Candidate]) -> Candidate | None:
        """The candidate with the lowest error on one split's development part; of equals, the first."""
        self.run((fold, candidate) for candidate in candidates)
        truth = self.labels[self.splits[fold].dev]
        errors = {
            candidate: mean_class_error(truth, self._decisions(fold, candidate).dev)
            for candidate in candidates
            if not self.flaw(candidate)
        }
        return min(errors, key=errors.__getitem__, default=None)

    def picks(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """The `best` for each split. If all have a flaw, the first, which will say so."""
        self.prepare(candidates)
        return [self.best(fold, candidates) or candidates[0] for fold in range(len(self.splits))]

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

    def _compute(self, cells: Iterable[Cell]) -> None:
        batches: dict[tuple[int, float, object], list[Candidate]] = defaultdict(list)
        for fold, candidate in dict.fromkeys((self._first_alike[fold], each) for fold, each in cells):
            if (fold, candidate) not in self._known:
                kind = type(candidate.projection) if candidate.built_in else candidate
                batches[fold, candidate.min_duration, kind].append(candidate)
        jobs = [self._job(fold, shortest, batch) for (fold, shortest, _), batch in batches.items()]
        jobs.sort(key=_Job.size, reverse=True)
        work = partial(_run, costs=self.costs, seed=self.seed)
        for job, results in zip(jobs, pmap(work, jobs, label="Projections and SVMs"), strict=True):
            for candidate, decided in zip(job.candidates, results, strict=True):
                self._known[job.fold, candidate] = decided

    def _job(self, fold: int, min_duration: float, candidates: list[Candidate]) -> _Job:
        train = self.training(fold, min_duration)
        return _Job(
            fold,
            self.vectors[fold],
            self.labels,
            self.groups,
            train,
            self._held[fold],
            self.steps,
            candidates,
        )

    def _decisions(self, fold: int, candidate: Candidate) -> Decisions:
        self._compute([(fold, candidate)])
        decided = self._known[self._first_alike[fold], candidate]
        _, dev, test = self.splits[fold]
        return Decisions(*(decided[np.searchsorted(self._held[fold], part)] for part in (dev, test)))

    def _pooled(self, chosen: Candidate | Sequence[Candidate]) -> Decisions | str:
        by_split = [chosen] * len(self.splits) if isinstance(chosen, Candidate) else chosen
        for candidate in dict.fromkeys(by_split):
            if reason := self.flaw(candidate):
                return reason
        cells = list(zip(range(len(self.splits)), by_split, strict=True))
        self._compute(cells)
        dev, test = zip(*(self._decisions(*cell) for cell in cells), strict=True)
        return Decisions(np.concatenate(dev), np.concatenate(test))


class RepeatedSweep:
    """Sweeps of one corpus under several seeds. Each item's outcome is averaged over those that test it."""

    def __init__(self, sweeps: Sequence[ProjectionSweep]) -> None:
        self.sweeps = sweeps
        self._tests = [np.concatenate([split.test for split in sweep.splits]) for sweep in sweeps]
        self._items = np.unique(np.concatenate(self._tests))
        self.bootstrap = Bootstrap(sweeps[0].groups[self._items], seed=sweeps[0].seed)

    def prepare(self, candidates: Sequence[Candidate]) -> None:
        """Compute candidates on every split of every sweep."""
        for sweep in self.sweeps:
            sweep.prepare(candidates)

    def error(self, candidates: Sequence[Candidate]) -> Result:
        """The test error in percent, when each split takes the best candidate on its own development part."""
        labels = self.sweeps[0].labels
        wrong = np.full((len(self.sweeps), len(labels)), np.nan)
        for row, sweep, test in zip(wrong, self.sweeps, self._tests, strict=True):
            decided = sweep.test_decisions(sweep.picks(candidates))
            if isinstance(decided, str):
                return decided
            row[test] = decided != labels[test]
        losses = np.nanmean(wrong[:, self._items], axis=0)
        return 100 * class_mean_estimate(labels[self._items], losses, self.bootstrap)


def fitted_dimensions(papers: Sequence[int], width: int) -> list[int]:
    """The paper's numbers of directions and half the width; for narrower vectors, the same shares of theirs too.

    Examples
    --------
    >>> fitted_dimensions([100, 200, 400], 512), fitted_dimensions([100, 200, 400], 100)
    ([100, 200, 256, 400], [25, 50, 100, 200, 400])
    """
    scaled = [d * min(width, max(papers)) // max(papers) for d in papers]
    return sorted({*papers, *scaled, width // 2} - {0})


@dataclass
class _Job:
    """One training set, with a user's candidate or with built-in ones of one kind."""

    fold: int
    vectors: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    train: np.ndarray
    held: np.ndarray
    steps: Steps
    candidates: list[Candidate]

    def size(self) -> int:
        return len(self.train) * len(self.candidates)

    @cached_property
    def digest(self) -> str:
        """Its part of a cell's key in the cache. The other candidates do not change the cell."""
        return digest(self.vectors, self.labels, self.groups, self.train, self.held, self.steps)

    @cached_property
    def units(self) -> np.ndarray:
        """The vectors after the back end's first step, which is the same for every candidate."""
        return (
            CentredUnits(together=not self.steps.before).fit(self.vectors[self.train]).transform(self.vectors)
        )

    @cached_property
    def whole_fits(self) -> dict[Candidate, Discriminant]:
        """Built-in projections with all their components, from one search for neighbours."""
        wanted = dict.fromkeys(Candidate(c.projection).changed(n_components=None) for c in self.candidates)
        estimators: list[Any] = [candidate.projection for candidate in wanted]
        estimators[0].fit_together(estimators, self.units[self.train], self.labels[self.train])
        return dict(zip(wanted, estimators, strict=True))


def _run(job: _Job, costs: Sequence[float], seed: int) -> list[np.ndarray]:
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
def _decide(job: _Job, projection: Any, costs: Sequence[float], seed: int) -> np.ndarray:
    if isinstance(projection, Discriminant):  # a user's subclass comes inside a CheckedProjection
        whole = job.whole_fits[Candidate(projection).changed(n_components=None)]
        fitted = whole.leading(projection.n_components)
        if job.steps.orthonormal:
            fitted.components_ = np.linalg.qr(fitted.components_.T).Q.T
        projection = FrozenEstimator(fitted)
    later_steps = lfda_backend(projection, costs, seed, keep_distances=not job.steps.after)[1:]
    later_steps.fit(job.units[job.train], job.labels[job.train], svm__groups=job.groups[job.train])
    return later_steps.predict(job.units[job.held])


class _Ranks(NamedTuple):
    """In how many dimensions some training vectors vary: within their languages, and in all."""

    within: int
    total: int


@cached
def _ranks(job: _Job) -> _Ranks:
    job = replace(job)
    classes = Classes(job.units[job.train].astype(float), job.labels[job.train])
    scatters = np.array([classes.within, classes.within + classes.between])
    spectra = np.linalg.eigvalsh(scatters)
    within, total = np.count_nonzero(spectra > 1e-11 * spectra.max(), axis=1)
    return _Ranks(int(within), int(total))


def _degeneracy(projection: Discriminant, ranks: _Ranks) -> str:
    if projection.shrinkage == 0 and ranks.within < ranks.total:
        return "The within-class scatter is singular: too few training items to do without shrinkage."
    wanted = projection.n_components or 0
    if wanted > ranks.total:  # their eigenvalues are all zero, so rounding would choose among them
        return "The training items span fewer than D dimensions, so the last directions are arbitrary."
    if isinstance(projection, NDA) and wanted == ranks.total and not projection.weighted:
        return "NDA drops no direction here, so it only whitens, and K and α cannot matter."
    return ""
