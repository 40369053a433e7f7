"""Decisions on the items of some splits, and their errors with intervals."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from voxspace.metrics import Bootstrap, class_error_estimate
from voxspace.metrics.estimates import Result

if TYPE_CHECKING:
    from voxspace.corpus import Corpus


class EvaluationSet:
    """The items of one part of every split, pooled. Systems share its resamples, so differences are paired."""

    def __init__(self, corpus: Corpus, parts: Sequence[np.ndarray], seed: int = 0) -> None:
        self.table = corpus.table.iloc[np.concatenate(parts)].reset_index(drop=True)
        self.labels = self.table["language"].to_numpy(str)
        self.languages = np.unique(self.labels)
        self.bootstrap = Bootstrap(self.table["speaker"].to_numpy(str), seed=seed)

    def error(self, predicted: np.ndarray | str) -> Result:
        """The mean per-class error in percent. A reason in place of decisions is passed on."""
        if isinstance(predicted, str):
            return predicted
        return 100 * class_error_estimate(self.labels, predicted, self.bootstrap)

    def decide(self, scores: np.ndarray) -> np.ndarray:
        """The language that scores highest in each row."""
        return self.languages[scores.argmax(axis=1)]

    def frame(self, columns: Mapping[str, np.ndarray | str]) -> pd.DataFrame:
        """Each item's labels beside `columns`, of which a matrix gives a column for each language."""
        flat: dict[str, np.ndarray] = {}
        for name, values in columns.items():
            if isinstance(values, str):
                continue
            if values.ndim == 1:
                flat[name] = values
            else:
                for language, column in zip(self.languages, values.T, strict=True):
                    flat[f"{name}: {language}"] = column
        return self.table[["id", "language", "speaker", "duration"]].join(pd.DataFrame(flat))
