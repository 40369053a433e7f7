"""Speaker verification trials: who is enrolled, who is tested, and who is background."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from voxspace.corpus import Corpus
from voxspace.errors import InputError
from voxspace.limits import MAX_PHRASE_SECONDS
from voxspace.metrics import Bootstrap
from voxspace.metrics.trials import TrialBootstrap

FOLD_SPEAKERS, BACKGROUND_SPEAKERS = 20, 60  # at most, so that the work grows in step with the corpus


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
    table, present = corpus.table, set(corpus.table["phrase"]) - {""}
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
    wanted, notes = table["phrase"].isin(set(phrases) or present - set(spare) or present), list(corpus.notes)
    long = wanted & (table["duration"] > MAX_PHRASE_SECONDS)
    if long.any():
        notes.append(
            f"Past the limit of {MAX_PHRASE_SECONDS} s for one phrase: {', '.join(table['id'][long])}."
        )
        if not skip_bad:
            raise InputError(f"{notes[-1]} Cut them, or leave them out with skip_bad (-p skip_bad=true).")
    if unlabelled := (table["phrase"] == "").sum():
        notes.append(f"{unlabelled:,} items name no phrase, and were left out.")
    return replace(corpus.select((wanted & ~long).to_numpy()), notes=tuple(notes))


def speaker_folds(speakers: Sequence[str], n_folds: int, seed: int) -> list[tuple[list[str], list[str]]]:
    """Each fold's evaluated and background speakers.

    Under ten speakers every pair is evaluated in turn. Under four there can be no separate background.
    """
    names = [str(name) for name in np.random.default_rng(seed).permutation(sorted(set(speakers)))]
    if len(names) < 4:
        return [(names, names)]
    n_folds = max(min(max(n_folds, 2), len(names) // 2), -(-len(names) // FOLD_SPEAKERS))
    groups = (
        map(list, combinations(names, 2)) if len(names) < 10 else (names[k::n_folds] for k in range(n_folds))
    )
    return [(group, [name for name in names if name not in group][:BACKGROUND_SPEAKERS]) for group in groups]


class Trials:
    """Same-phrase trials within folds of speakers, with the others as background.

    Repetitions 1 to 3 each enrol, and 6 to 10 test; with fewer, the first half enrols and the rest tests. A
    corpus with its own split enrols from its training part and tests on its test part.
    """

    def __init__(self, corpus: Corpus, n_folds: int = 3, seed: int = 0) -> None:
        table = self.items = corpus.table
        enrols, tested = _roles(table)
        self.speakers, self.blocks = table["speaker"].to_numpy(str), []
        # Speakers who are never evaluated, such as those of a training part, are background too.
        names = sorted(set(self.speakers[enrols]))
        spare = sorted(set(self.speakers) - set(names))[:BACKGROUND_SPEAKERS]
        self.folds = speaker_folds(names, n_folds, seed) if names else []
        if len(spare) > 1 and names and (len(names) < 4 or (table["split"][enrols] == "test").all()):
            n_folds = -(-len(names) // FOLD_SPEAKERS)
            self.folds = [(names[k::n_folds], []) for k in range(n_folds)]
        self.disjoint = bool(self.folds) and self.folds[0][0] != self.folds[0][1]
        usable = (table["split"] != "test").to_numpy() & (self.disjoint | ~tested)
        for fold, (evaluated, others) in enumerate(self.folds):
            inside, outside = (
                np.isin(self.speakers, evaluated),
                np.isin(self.speakers, others + spare) & usable,
            )
            for phrase, rows in table.groupby("phrase").indices.items():
                parts = [rows[mask[rows]] for mask in (outside, inside & enrols, inside & tested)]
                if len(parts[0]) > 1 and len(set(self.speakers[parts[1]])) > 1:
                    self.blocks.append(TrialBlock(fold, str(phrase), *parts))
        if not self.blocks:
            raise InputError(
                f"{corpus.name} gives no trials. Several speakers must each say the same phrase twice or more."
            )
        self.enrolled, self.tested = self.pairs(lambda block: block.enrolments, lambda block: block.tests)
        self.bootstrap = Bootstrap(self.speakers[np.union1d(self.enrolled, self.tested)], seed=seed)
        self.errors = self.errors_between(self.enrolled, self.tested)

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
        return TrialBootstrap(self.bootstrap, self.speakers[enrolled], self.speakers[tested], target)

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
        targets, evaluated = int(self.errors.target.sum()), self.folds[0][0]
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


def _roles(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Whether each item enrols, and whether it is tested. Only those with a counterpart do."""
    keys, split = [table["speaker"], table["phrase"]], table["split"]
    train, test = split == "train", split == "test"
    if (train & test.groupby(keys).transform("any")).any():
        enrols, tested = train & (train.groupby(keys).cumsum() <= 3), test
    else:
        turn = table.groupby(keys).cumcount() + 1
        half = turn.groupby(keys).transform("max").clip(upper=10) // 2
        allowed = test | ~test.any()
        enrols, tested = allowed & (turn <= half.clip(upper=3)), allowed & (turn > half) & (turn <= 10)
    paired = enrols.groupby(keys).transform("any") & tested.groupby(keys).transform("any")
    return (enrols & paired).to_numpy(), (tested & paired).to_numpy()
