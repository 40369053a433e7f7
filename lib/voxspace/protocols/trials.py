"""Speaker verification trials: who is enrolled, who is tested, and who is background."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, groupby
from math import ceil
from typing import NamedTuple

import numpy as np
import pandas as pd

from voxspace.corpus import Corpus
from voxspace.corpus.listing import MOST_NAMED, some
from voxspace.errors import InputError, or_skip
from voxspace.limits import MAX_PHRASE_FRAMES, MAX_PHRASE_SECONDS
from voxspace.metrics import Bootstrap
from voxspace.metrics.trials import TrialBootstrap

FOLD_SPEAKERS = 20  # evaluated in one fold, at most, so that the work grows in step with the corpus
BACKGROUND_SPEAKERS = 60  # at most, likewise
_FEWEST_TO_ROTATE = 4  # speakers: two to evaluate, and two as background
_FEWEST_TO_DEAL = 10  # speakers, into folds that share none
_ENROLMENTS = 3  # of one speaker's phrase, at most
_REPETITIONS = 10  # of one speaker's phrase, at most, unless the corpus has its own split


class Fold(NamedTuple):
    """The speakers who are enrolled and tested together, and those whom their system may learn from."""

    evaluated: list[str]
    background: list[str]


class TrialBlock(NamedTuple):
    """One phrase in one fold: every enrolment meets every test. All three are rows of the corpus."""

    fold: int
    phrase: str
    background: np.ndarray
    enrolments: np.ndarray
    tests: np.ndarray


def require_phrases(
    corpus: Corpus, phrases: Sequence[str] = (), spare: Sequence[str] = (), *, skip_bad: bool = False
) -> Corpus:
    """Keep the named phrases; or else all but those in `spare`, unless there are no others."""
    table = corpus.table
    present = set(table["phrase"]) - {""}
    if not corpus.speakers_known or table["speaker"].nunique() < 2:
        raise InputError(
            f"Speaker verification needs two labelled speakers or more, and {corpus.name} has not. Add a "
            "speaker column, or sort the recordings into <speaker>/<phrase>/ folders."
        )
    # Impostors who say other words are easy to reject, and would set the threshold far too low.
    if not present:
        raise InputError(
            f"{corpus.name} does not say which phrase each recording holds. Add a phrase column, with one value "
            "if all say the same, or sort the recordings into <speaker>/<phrase>/ folders."
        )
    if missing := sorted(set(phrases) - present):
        raise InputError(
            f"{corpus.name} has no phrase {', '.join(missing)}. It has {', '.join(sorted(present))}."
        )
    unspared = present - set(spare)
    wanted = table["phrase"].isin(set(phrases) or unspared or present)
    notes = list(corpus.notes)
    long = wanted & (table["duration"] > MAX_PHRASE_SECONDS)
    limit = f"{MAX_PHRASE_SECONDS} s"
    if corpus.content == "sequences":
        long |= wanted & np.array([len(frames) > MAX_PHRASE_FRAMES for frames in corpus.sequences])
        limit += f" or {MAX_PHRASE_FRAMES:,} frames"
    if long.any():
        notes.append(f"Past the limit of {limit} for one phrase: {some(table['id'][long], MOST_NAMED)}.")
        if not skip_bad:
            raise InputError(f"{notes[-1]} Cut them{or_skip()}.")
    if unlabelled := (table["phrase"] == "").sum():
        notes.append(f"{unlabelled:,} items name no phrase, and were left out.")
    return replace(corpus.select((wanted & ~long).to_numpy()), notes=tuple(notes))


def speaker_folds(speakers: Sequence[str], n_folds: int, seed: int) -> list[Fold]:
    """Each fold's evaluated and background speakers.

    Under ten speakers every pair is evaluated in turn. Under four there can be no separate background.
    """
    names = np.random.default_rng(seed).permutation(sorted(set(speakers))).tolist()
    if len(names) < _FEWEST_TO_ROTATE:
        return [Fold(names, names)]
    if len(names) < _FEWEST_TO_DEAL:
        groups = [list(pair) for pair in combinations(names, 2)]
    else:
        most = len(names) // 2  # a fold needs two speakers, to have impostors
        groups = _dealt(names, min(max(n_folds, 2), most))
    folds = []
    for group in groups:
        others = [name for name in names if name not in group]
        folds.append(Fold(group, others[:BACKGROUND_SPEAKERS]))
    return folds


class Trials:
    """Same-phrase trials within folds of speakers, with the others as background.

    Repetitions 1 to 3 each enrol, and 6 to 10 test; with fewer, the first half enrols and the rest tests. A
    corpus with its own split enrols from its training part and tests on its test part.

    Attributes
    ----------
    enrolled, tested : (n_trials,) rows of the corpus
    errors : TrialBootstrap
        Error measures, with intervals, of a score for each trial.
    disjoint : bool
        Whether the background is other people than those evaluated.
    why_folds_are_fixed : str
        Why `n_folds` has no effect on this corpus; empty if it has one.
    """

    def __init__(self, corpus: Corpus, n_folds: int = 3, seed: int = 0) -> None:
        self.items = corpus.table
        self.speakers = corpus.table["speaker"].to_numpy(str)
        enrols, tested = _roles(corpus.table)
        self.folds, self.why_folds_are_fixed = self._folds(enrols, n_folds, seed)
        self.disjoint = all(set(fold.evaluated).isdisjoint(fold.background) for fold in self.folds)
        self.blocks = self._blocks(enrols, tested)
        if not self.blocks:
            raise InputError(
                f"{corpus.name} gives no trials. Several speakers must each say the same phrase twice or more."
            )
        self.enrolled, self.tested = self.pairs(lambda block: block.enrolments, lambda block: block.tests)
        in_trials = np.union1d(self.enrolled, self.tested)
        self.bootstrap = Bootstrap(self.speakers[in_trials], seed=seed)
        self.errors = self.errors_between(self.enrolled, self.tested)

    def _folds(self, enrols: np.ndarray, n_folds: int, seed: int) -> tuple[list[Fold], str]:
        """The folds, and why `n_folds` had no say in them, if it had none."""
        evaluated = np.unique(self.speakers[enrols]).tolist()
        if not evaluated:
            return [], ""
        # Speakers who are never evaluated, such as those of a training part, are background in every fold.
        spare = np.setdiff1d(self.speakers, evaluated)[:BACKGROUND_SPEAKERS].tolist()
        too_few_to_rotate = len(evaluated) < _FEWEST_TO_ROTATE
        all_marked_test = (self.items["split"][enrols] == "test").all()
        if len(spare) > 1 and (too_few_to_rotate or all_marked_test):
            folds = [Fold(group, spare) for group in _dealt(evaluated, 1)]
            return folds, "The speakers who are never evaluated are the background of all the others."

        rotating = speaker_folds(evaluated, n_folds, seed)
        folds = [Fold(fold.evaluated, fold.background + spare) for fold in rotating]
        if too_few_to_rotate:
            return folds, "Under four speakers are all evaluated together."
        if len(evaluated) < _FEWEST_TO_DEAL:
            return folds, "With under ten speakers, every pair of them is a fold."
        return folds, ""

    def _blocks(self, enrols: np.ndarray, tested: np.ndarray) -> list[TrialBlock]:
        """Each phrase in each fold, where it has a background and impostors."""
        may_train = (self.items["split"] != "test").to_numpy()
        if not self.disjoint:
            may_train = may_train & ~tested
        by_phrase = self.items.groupby("phrase").indices
        blocks = []
        for number, fold in enumerate(self.folds):
            evaluated = np.isin(self.speakers, fold.evaluated)
            trains = np.isin(self.speakers, fold.background) & may_train
            for phrase, rows in by_phrase.items():
                background = rows[trains[rows]]
                enrolments = rows[evaluated[rows] & enrols[rows]]
                tests = rows[evaluated[rows] & tested[rows]]
                if len(background) > 1 and len(set(self.speakers[enrolments])) > 1:
                    blocks.append(TrialBlock(number, str(phrase), background, enrolments, tests))
        return blocks

    def pairs(
        self, first: Callable[[TrialBlock], np.ndarray], second: Callable[[TrialBlock], np.ndarray]
    ) -> np.ndarray:
        """Two rows: each of `first` with each of `second`, block by block, as flattened scores lie."""
        grids = (np.meshgrid(first(block), second(block), indexing="ij") for block in self.blocks)
        return np.concatenate([np.reshape(grid, (2, -1)) for grid in grids], axis=1)

    def errors_between(
        self, enrolled: np.ndarray, tested: np.ndarray, target: np.ndarray | None = None
    ) -> TrialBootstrap:
        """Error measures of trials between these rows, on the resamples that all systems share."""
        return TrialBootstrap(
            self.speakers[enrolled], self.speakers[tested], target, bootstrap=self.bootstrap
        )

    def by_fold(self) -> list[list[TrialBlock]]:
        """The blocks of each fold that has any."""
        return [list(blocks) for _, blocks in groupby(self.blocks, lambda block: block.fold)]

    @property
    def n_background(self) -> int:
        """The speakers in the first fold's background."""
        first = [block.background for block in self.by_fold()[0]]
        return len(set(self.speakers[np.concatenate(first)]))

    def describe(self) -> str:
        """A sentence on the trials, for the report."""
        targets = np.count_nonzero(self.errors.target)
        evaluated = self.folds[0].evaluated
        background = f"with {self.n_background} others as background"
        if not self.disjoint:
            background = "and are too few to set any aside: the background is their own enrolment speech"
        return (
            f"{targets:,} target and {len(self.tested) - targets:,} impostor trials, each within one phrase. In "
            f"each of {len(self.folds)} folds {len(evaluated)} speakers are evaluated, {background}."
        )

    def frame(self, scores: Mapping[str, np.ndarray | str]) -> pd.DataFrame:
        """A row for each trial, with its scores."""
        ids = self.items["id"].to_numpy()
        columns = {
            name: np.round(values, 5) for name, values in scores.items() if not isinstance(values, str)
        }
        return pd.DataFrame(
            {
                "enrolment": ids[self.enrolled],
                "test": ids[self.tested],
                "target": self.errors.target,
                **columns,
            }
        )


def _dealt(names: list[str], n_groups: int) -> list[list[str]]:
    """The speakers dealt into so many groups, or into more if a group would exceed `FOLD_SPEAKERS`."""
    n_groups = max(n_groups, ceil(len(names) / FOLD_SPEAKERS))
    return [names[first::n_groups] for first in range(n_groups)]


def _roles(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Whether each item enrols, and whether it is tested. Only those with a counterpart do."""
    sets = table.groupby(["speaker", "phrase"]).ngroup()  # a set is one speaker's repetitions of a phrase

    def set_has(marked: pd.Series) -> pd.Series:
        return marked.groupby(sets).transform("any")

    train = table["split"] == "train"
    test = table["split"] == "test"
    if (train & set_has(test)).any():  # the corpus's own split divides repetitions, not speakers
        enrols = train & (train.groupby(sets).cumsum() <= _ENROLMENTS)
        tested = test
    else:
        turn = sets.groupby(sets).cumcount() + 1
        n_turns = turn.groupby(sets).transform("max").clip(upper=_REPETITIONS)
        half = n_turns // 2
        enrols = turn <= half.clip(upper=_ENROLMENTS)
        tested = (turn > half) & (turn <= n_turns)
        if test.any():
            enrols &= test
            tested &= test
    paired = set_has(enrols) & set_has(tested)
    return (enrols & paired).to_numpy(), (tested & paired).to_numpy()
