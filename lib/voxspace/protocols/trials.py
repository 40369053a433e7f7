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
from voxspace.sampling import spread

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


def sampled(corpus: Corpus, n_phrases: int = 0, n_takes: int = 0) -> Corpus:
    """So many phrases, drawn by lot but the same on every run, and each speaker's first takes. 0 keeps all."""
    table = corpus.table
    names = np.unique(table["phrase"].to_numpy(str))
    kept = np.ones(len(table), bool)
    notes = list(corpus.notes)
    if 0 < n_phrases < len(names):
        chosen = np.sort(names[spread(len(names), n_phrases)])
        kept &= table["phrase"].isin(chosen).to_numpy()
        notes.append(
            f"To save time, {n_phrases} of {len(names)} phrases were drawn by lot: {', '.join(chosen)}."
        )
    turns = table.groupby(["speaker", "phrase", "split"]).cumcount().to_numpy()
    if 0 < n_takes <= turns[kept].max():
        kept &= turns < n_takes
        notes.append(f"To save time, only a speaker's first {n_takes} takes of each phrase are used.")
    return replace(corpus.select(kept), notes=tuple(notes))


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

    A trial may be scored in several folds: in each repeat, and under ten speakers with every partner of its speaker.
    An error rate is the share of all these scores that err, so such a trial's outcome is averaged over its folds.
    Intervals resample speakers, so they are no narrower for it.

    Parameters
    ----------
    seed : int, or one for each repeat
        Each repeat deals the speakers into folds anew, unless the folds are fixed. The first seeds the bootstrap.
    repeat_phrases : int
        If not 0, the repeats take turns through the phrases, with so many each.

    Attributes
    ----------
    folds : list of Fold
        Those of all `n_repeats` repeats, in turn.
    enrolled, tested : (n_trials,) rows of the corpus
    errors : TrialBootstrap
        Error measures, with intervals, of a score for each trial.
    disjoint : bool
        Whether the background is other people than those evaluated.
    why_folds_are_fixed : str
        Why `n_folds` and repeats have no effect on this corpus; empty if they have one.
    """

    def __init__(
        self, corpus: Corpus, n_folds: int = 3, seed: int | Sequence[int] = 0, repeat_phrases: int = 0
    ) -> None:
        seeds = np.atleast_1d(seed).tolist()
        self.items = corpus.table
        self.speakers = corpus.table["speaker"].to_numpy(str)
        enrols, tested = _roles(corpus.table)
        self.folds, self.why_folds_are_fixed = self._folds(enrols, n_folds, seeds[0])
        self.n_repeats = 1 if self.why_folds_are_fixed else len(seeds)
        for later in seeds[1 : self.n_repeats]:
            self.folds += self._folds(enrols, n_folds, later)[0]
        self.disjoint = all(set(fold.evaluated).isdisjoint(fold.background) for fold in self.folds)
        self.blocks = self._blocks(enrols, tested)
        if repeat_phrases and self.n_repeats > 1:
            self.blocks = self._in_turns(repeat_phrases, seeds[0])
        if not self.blocks:
            raise InputError(
                f"{corpus.name} gives no trials. Several speakers must each say the same phrase twice or more."
            )
        self.enrolled, self.tested = self.pairs(lambda block: block.enrolments, lambda block: block.tests)
        in_trials = np.union1d(self.enrolled, self.tested)
        self.bootstrap = Bootstrap(self.speakers[in_trials], seed=seeds[0])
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

    def _in_turns(self, n_phrases: int, seed: int) -> list[TrialBlock]:
        """The blocks that are left when each repeat takes the next phrases of a shuffled list."""
        names = np.random.default_rng(seed).permutation(sorted({block.phrase for block in self.blocks}))
        turns = np.resize(names, (self.n_repeats, n_phrases))
        return [block for block in self.blocks if block.phrase in turns[self.repeat_of(block)]]

    def repeat_of(self, block: TrialBlock) -> int:
        """The repeat that a block belongs to, from 0."""
        return block.fold * self.n_repeats // len(self.folds)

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
        """A few sentences on the trials, for the report."""
        is_target = self.errors.target
        codes = self.enrolled * len(self.speakers) + self.tested
        targets, impostors = (
            np.unique(part, return_counts=True)[1] for part in (codes[is_target], codes[~is_target])
        )
        evaluated = self.folds[0].evaluated
        background = f"with {self.n_background} others as background"
        if not self.disjoint:
            background = "and are too few to set any aside: the background is their own enrolment speech"
        n_folds = len(self.folds) // self.n_repeats
        sentences = [
            f"{len(targets):,} distinct target trials and {len(impostors):,} distinct impostor trials.",
            f"In each of {n_folds} folds {len(evaluated)} speakers are evaluated, {background}.",
        ]
        if self.n_repeats > 1:
            sentences.append(f"The speakers are dealt into folds {self.n_repeats} times over.")
        in_first = {block.phrase for block in self.blocks if self.repeat_of(block) == 0}
        if self.n_repeats > 1 and len(in_first) < len({block.phrase for block in self.blocks}):
            sentences.append(f"The repeats take turns through the phrases, with about {len(in_first)} each.")
        if targets.max() == targets.min() > 1:
            sentences.append(
                f"Each target trial is scored in {targets.max()} folds, and counts once, with its outcome averaged."
            )
        elif targets.max() > 1:
            sentences.append(
                f"A target trial is scored in up to {targets.max()} folds, and weighs as much as it has folds. "
                "That gives a phrase the same share of the target trials as of the impostor trials."
            )
        return " ".join(sentences)

    def frame(self, scores: Mapping[str, np.ndarray | str]) -> pd.DataFrame:
        """A row for each trial in each of its folds, with its scores."""
        ids = self.items["id"].to_numpy()
        columns = {
            name: np.round(values, 5) for name, values in scores.items() if not isinstance(values, str)
        }
        sizes = [len(block.enrolments) * len(block.tests) for block in self.blocks]
        return pd.DataFrame(
            {
                "enrolment": ids[self.enrolled],
                "test": ids[self.tested],
                "target": self.errors.target,
                **columns,
                "fold": np.repeat([block.fold + 1 for block in self.blocks], sizes),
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
