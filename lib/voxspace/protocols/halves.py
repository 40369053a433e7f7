"""Splits that have a development part, and yet train on all the folds but one."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from voxspace.protocols.splits import Split, choose_splits
from voxspace.scoring.folds import grouped_folds

if TYPE_CHECKING:
    from voxspace.corpus import Corpus


def halved_splits(
    corpus: Corpus, n_folds: int, seed: int, paper: Split | None = None
) -> tuple[list[Split], str]:
    """`choose_splits`, but each held-out fold is halved, and each half is the other's development part.

    The two splits of a fold have the same training part, so one fit serves both. Where a fold has just one
    speaker, the next fold stays its development part.
    """
    splits, sentence = choose_splits(corpus, n_folds, seed, dev=True, paper=paper)
    labels = corpus.table["language"].to_numpy(str)
    speakers = corpus.table["speaker"].to_numpy(str)
    if len(splits) == 1 or any(len(set(speakers[split.test])) < 2 for split in splits):
        return splits, sentence
    halved = []
    for train, dev, held in splits:
        half = grouped_folds(labels[held], speakers[held], 2, seed)
        for tested in (0, 1):
            halved.append(Split(np.union1d(train, dev), held[half != tested], held[half == tested]))
    sentence = (
        f"The {corpus.unit}s are dealt into {len(splits)} folds. Each fold in turn is held out of training and cut in "
        f"two, and each half is tested with the other as its development part. That makes {len(halved)} splits, "
        "in which each item is tested once."
    )
    return halved, sentence
