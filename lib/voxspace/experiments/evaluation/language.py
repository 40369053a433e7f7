"""A trained language identifier on a labelled corpus."""

from functools import partial

import numpy as np
import pandas as pd

from voxspace.corpus import Corpus
from voxspace.corpus.listing import some
from voxspace.errors import InputError
from voxspace.experiments.evaluation.items import noted, recording, under_test, unheard, without
from voxspace.features.conditions import Condition
from voxspace.lazy import chunks
from voxspace.metrics import Bootstrap, Estimate
from voxspace.metrics.classification import class_mean_estimate
from voxspace.parallel import pmap
from voxspace.systems import LanguageIdentifier

Cells = dict[tuple[str, str], Estimate | float | str]


class LanguageEvaluation:
    """What `identify` answers for each test item that the model was not trained on.

    Parameters
    ----------
    condition : function of `voxspace.features.conditions`, optional
        Simulated on every recording.

    Attributes
    ----------
    corpus : Corpus
        The items tested, with notes on those left out.
    items : DataFrame
        `id`, `speaker`, `language`, whether the model has that language (`known`), `decided` (empty for no
        answer), its `probability`, and a column such as ``p(en)`` for each of the model's languages.
    known, answered : DataFrame
        The items in the model's languages, and those of them that were given a language.
    """

    def __init__(
        self, model: LanguageIdentifier, corpus: Corpus, *, condition: Condition | None = None, seed: int = 0
    ) -> None:
        corpus = unheard(corpus, model)
        self.corpus = without(corpus, ~under_test(corpus), "since they are not in the test split")
        self.languages = [str(name) for name in model.classes_]
        self.seed = seed
        table = self.corpus.table
        known = table["language"].isin(self.languages)
        if not known.any():
            labels = some(sorted(set(table["language"]) - {""})) or "no language labels"
            raise InputError(
                f"No test item of {corpus.name} is in a language of the model. The model has "
                f"{some(self.languages)}; the items have {labels}."
            )
        if not known.all():
            lacking = some(sorted(set(table["language"][~known])), 30)
            note = f"In no error rate, since the model lacks their language ({lacking}): {(~known).sum():,} items."
            self.corpus = noted(self.corpus, note)
        batches = chunks(range(len(table)), 8)
        task = partial(self._probabilities, model, condition)
        probabilities = np.concatenate(pmap(task, batches, label="Recordings", local=True))
        highest = probabilities.max(axis=1)
        decided = np.where(np.isnan(highest), "", model.classes_[probabilities.argmax(axis=1)])
        answers = table[["id", "speaker", "language"]].assign(
            known=known, decided=decided, probability=highest
        )
        self.items = answers.join(pd.DataFrame(probabilities, columns=[f"p({x})" for x in self.languages]))
        self.known = self.items[known]
        self.answered = self.known[self.known["decided"] != ""]

    def measures(self) -> dict[str, Estimate]:
        """The errors on the model's languages. An item that is given no language is an error."""
        wrong = _wrong(self.known)
        return {
            "Mean per-class error (%)": 100 * self._class_mean(self.known, wrong),
            "Error over all items (%)": 100 * self._mean(self.known, wrong),
            "Given no language (%)": 100 * self._mean(self.known, self.known["decided"] == ""),
        }

    def by_language(self) -> Cells:
        """The error of each of the model's languages, with an interval over its own speakers."""
        cells: Cells = {}
        for language, rows in self.known.groupby("language"):
            name = str(language)
            cells[name, "Error (%)"] = 100 * self._mean(rows, _wrong(rows))
            cells[name, "Items"] = len(rows)
            cells[name, "Speakers"] = rows["speaker"].nunique()
            cells[name, "No language"] = (rows["decided"] == "").sum()
        return cells

    def calibration(self) -> dict[str, Estimate]:
        """How far the probabilities can be believed, with every language weighing the same."""
        rows = self.answered
        if rows.empty:
            return {}
        probabilities = rows[[f"p({x})" for x in self.languages]].to_numpy()
        of_truth = probabilities[np.arange(len(rows)), pd.Index(self.languages).get_indexer(rows["language"])]
        bits = -np.log2(np.maximum(of_truth, np.finfo(float).tiny))
        expected = 100 * self._class_mean(rows, 1 - rows["probability"].to_numpy())
        actual = 100 * self._class_mean(rows, _wrong(rows))
        return {
            "Expected error (%)": expected,
            "Actual error (%)": actual,
            "Actual minus expected (points)": actual - expected,
            "Cross-entropy (bits)": self._class_mean(rows, bits),
        }

    def lacking(self) -> Cells:
        """What became of the items in each language that the model lacks."""
        cells: Cells = {}
        for language, rows in self.items[~self.items["known"]].groupby("language"):
            name = str(language)
            cells[name, "Items"] = len(rows)
            cells[name, "No language"] = (rows["decided"] == "").sum()
            cells[name, "Mean probability (%)"] = 100 * rows["probability"].mean()
        return cells

    def _probabilities(
        self, model: LanguageIdentifier, condition: Condition | None, rows: range
    ) -> np.ndarray:
        return model.predict_proba([recording(self.corpus, row, condition, self.seed) for row in rows])

    def _mean(self, rows: pd.DataFrame, values: np.ndarray | pd.Series) -> Estimate:
        return Bootstrap(rows["speaker"].to_numpy(str), seed=self.seed).mean(values)

    def _class_mean(self, rows: pd.DataFrame, values: np.ndarray) -> Estimate:
        bootstrap = Bootstrap(rows["speaker"].to_numpy(str), seed=self.seed)
        return class_mean_estimate(rows["language"].to_numpy(str), values, bootstrap)


def _wrong(rows: pd.DataFrame) -> np.ndarray:
    return (rows["decided"] != rows["language"]).to_numpy()
