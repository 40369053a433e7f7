"""Divide a language corpus into parts that share no speaker."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from voxspace.errors import InputError, or_set
from voxspace.scoring.folds import grouped_folds

if TYPE_CHECKING:
    from voxspace.corpus.corpus import Corpus

Sizes = tuple[int, int, int]

#: The open corpora's languages with the most speakers, which are reported on. In Common Voice, hu and lt tie
#: for the fiftieth place.
LARGE_LANGUAGES = {
    "voxlingua-dev": "ar da de en et fa fi fr hy lv nl sv tr",
    "common-voice-sample": "ar br ca cnh cs cv cy de dv el en eo es et eu fa fi fr fy-NL ga-IE hi hu id it ja ka kab "
    "ky lg lv mn mt nl pa-IN pl pt rm-sursilv rm-vallader ro ru rw sv-SE ta th tr tt vi zh-CN zh-HK zh-TW",
}


class Split(NamedTuple):
    """The positions of the training, development and test items."""

    train: np.ndarray
    dev: np.ndarray
    test: np.ndarray


def require_languages(corpus: Corpus, languages: Sequence[str] = (), min_speakers: int = 3) -> Corpus:
    """Keep the named languages, or all labelled items, and refuse what cannot give an honest experiment."""
    table = corpus.table
    present = sorted(set(table["language"]) - {""})
    if not present:
        raise InputError(
            f"{corpus.name} has no language labels. Add a language column, or sort the recordings into "
            "<language>/<speaker>/ folders."
        )
    if missing := sorted(set(languages) - set(present)):
        raise InputError(f"{corpus.name} has no {', '.join(missing)}. It has {', '.join(present)}.")
    wanted = sorted(set(languages)) or present
    if len(wanted) < 2:
        raise InputError(f"Identifying languages takes two or more, and there is only {wanted[0]}.")
    chosen = corpus.select(table["language"].isin(wanted).to_numpy())
    speakers = chosen.table.groupby("language")["speaker"].nunique()
    if few := [f"{language} has {n}" for language, n in speakers.items() if n < min_speakers]:
        advice = _or_keep(speakers.index[speakers >= min_speakers].tolist())
        raise InputError(
            f"Each language needs {min_speakers} speakers or more, so that a system is tested on voices it "
            f"has not heard; {', '.join(few)}. Add speakers{advice}."
        )
    if unlabelled := int((table["language"] == "").sum()):
        chosen = replace(chosen, notes=(*chosen.notes, f"{unlabelled:,} items have no language label."))
    return chosen


def _or_keep(languages: list[str]) -> str:
    """The offer to go on with these languages alone, if they are enough."""
    return or_set("keep the other languages", "languages", languages) if len(languages) > 1 else ""


def given_split(corpus: Corpus) -> Split | None:
    """The corpus's own split, if it has training and test items; each must hold every language."""
    split = corpus.table["split"].to_numpy(str)
    languages = corpus.table["language"].to_numpy(str)
    parts = Split(*(np.flatnonzero(split == name) for name in Split._fields))
    if not len(parts.train) or not len(parts.test):
        return None
    for name, part in (("training", parts.train), ("test", parts.test)):
        if missing := sorted(set(languages) - set(languages[part])):
            advice = _or_keep(np.intersect1d(languages[parts.train], languages[parts.test]).tolist())
            raise InputError(
                f"The split of {corpus.name} has no {name} items of {', '.join(missing)}. Add some, or "
                f"remove the split to have folds made{advice}."
            )
    return parts


def rotating_splits(labels: np.ndarray, folds: np.ndarray, *, dev: bool) -> list[Split]:
    """Let each fold be the test part once, with the next as the development part if one is wanted."""
    n = folds.max() + 1
    splits = []
    for k in range(n):
        test = folds == k
        held = folds == (k + 1) % n if dev else np.zeros_like(test)
        train = ~test & ~held
        if missing := sorted(set(labels) - set(labels[train])):
            raise InputError(f"A fold leaves no speaker of {', '.join(missing)} to train on. Add speakers.")
        splits.append(Split(np.flatnonzero(train), np.flatnonzero(held), np.flatnonzero(test)))
    return splits


def sized_split(corpus: Corpus, items: Sizes, speakers: Sizes | None = None, seed: int = 0) -> Split:
    """Draw so many training, development and test items a language, from so many speakers each.

    A language with too few is divided in the same proportions. Speakers take turns to give their longest
    items. Without `speakers`, every item is taken to have its own.
    """
    longest_first = corpus.table.sort_values("duration", ascending=False, kind="stable")
    turn = longest_first.groupby("speaker").cumcount()
    in_turns = longest_first.iloc[np.argsort(turn, kind="stable")]
    wanted_ends = np.cumsum(speakers or items)
    rng = np.random.default_rng(seed)
    parts: list[list[int]] = [[], [], []]
    for _, rows in in_turns.groupby("language"):
        voices = rng.permutation(sorted(set(rows["speaker"])))
        proportional_ends = wanted_ends * len(voices) // wanted_ends[-1]
        *groups, _unused = np.split(voices, np.minimum(wanted_ends, proportional_ends))
        for part, group, size in zip(parts, groups, items, strict=True):
            offered = rows.index[rows["speaker"].isin(group)]
            part.extend(offered[:size])
    return Split(*(np.sort(np.array(part, int)) for part in parts))


def choose_splits(
    corpus: Corpus, n_folds: int, seed: int, *, dev: bool, paper: Split | None = None
) -> tuple[list[Split], str]:
    """The corpus's own split, else the paper's, else grouped folds; and a sentence that says which."""
    labels = corpus.table["language"].to_numpy(str)
    speakers = corpus.table["speaker"].to_numpy(str)
    if split := given_split(corpus):
        if not dev or set(labels[split.dev]) == set(labels):
            return [split], "The corpus's own split is used."
        sentence = (
            f"The corpus's own split is used, with a fifth of its training {corpus.unit}s for development."
        )
        return [_with_development(split, labels, speakers, seed)], sentence
    if paper:
        sentence = (
            f"The split has the paper's sizes, with {corpus.unit}s drawn at random: the paper lists none."
        )
        return [paper], sentence
    n_parts = 3 if dev else 2
    if n_folds < n_parts:
        raise InputError(f"n_folds must be {n_parts} or more, to keep the parts apart.")
    splits = rotating_splits(labels, grouped_folds(labels, speakers, n_folds, seed, varied=True), dev=dev)
    sentence = (
        f"The parts rotate over {len(splits)} folds that share no {corpus.unit}, so each item is tested once."
    )
    return splits, sentence


def _with_development(split: Split, labels: np.ndarray, speakers: np.ndarray, seed: int) -> Split:
    """The same test part, with a fifth of the other speakers as the development part."""
    pool = np.union1d(split.train, split.dev)
    folds = grouped_folds(labels[pool], speakers[pool], 5, seed, varied=True)
    inner = rotating_splits(labels[pool], folds, dev=False)[0]
    return Split(pool[inner.train], pool[inner.test], split.test)


def usual_languages(corpus: Corpus, usual: Mapping[str, str] = LARGE_LANGUAGES) -> list[str]:
    """The languages that `usual` lists for this layout of corpus, if it has them all; else none, meaning all."""
    wanted = usual.get(corpus.layout, usual.get(corpus.name, "")).split()
    return wanted if set(wanted) <= set(corpus.table["language"]) else []


def repeat_seeds(seed: int, n_seeds: int, again: bool = False) -> list[int]:
    """The seeds of a run's repeats, beginning with `seed`; or with `again`, those of a second run.

    The rest are drawn from `seed`, so that runs with neighbouring seeds share no repeat.
    """
    drawn = np.random.default_rng([seed, again]).integers(2**31, size=n_seeds).tolist()
    return drawn if again else [seed, *drawn[1:]]
