"""Decisions on the items of some splits, and their errors with intervals."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from voxspace.metrics import Bootstrap, Estimate, class_error_estimate

if TYPE_CHECKING:
    from voxspace.corpus import Corpus

#: A figure, or the reason why it cannot be computed.
Result = Estimate | str


class Tested:
    """The items of one part of every split, pooled. Systems share its resamples, so differences are paired."""

    def __init__(self, corpus: "Corpus", parts: Sequence[np.ndarray], seed: int = 0) -> None:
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
            if not isinstance(values, str):
                names = [name] if values.ndim == 1 else [f"{name}: {language}" for language in self.languages]
                flat.update(zip(names, values.reshape(len(values), -1).T, strict=True))
        return self.table[["id", "language", "speaker", "duration"]].join(pd.DataFrame(flat))


def minus(first: Result, second: Result) -> Result:
    """The paired difference, or the reason why there is none."""
    return first if isinstance(first, str) else second if isinstance(second, str) else first - second


def percent_of(part: Result, whole: Result) -> Result:
    """`part` as a percentage of `whole`, or the reason why there is none."""
    return part if isinstance(part, str) else whole if isinstance(whole, str) else 100 * part / whole


def average(results: Sequence[Result]) -> Result:
    """The mean, or the first reason why there is none."""
    estimates = [result for result in results if not isinstance(result, str)]
    if len(estimates) < len(results):
        return next(result for result in results if isinstance(result, str))
    return sum(estimates[1:], estimates[0]) / len(estimates)


def least(estimates: Sequence[Estimate]) -> Estimate:
    """The lowest of several, taken anew in each resample."""
    return Estimate(np.min([estimate.values for estimate in estimates], axis=0), estimates[0].n_groups)
