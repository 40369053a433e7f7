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
from voxspace.systems.language.answers import joint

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
        speech), its `probability`, whether it is `other`, the `closed_set` answer, and a column such as ``p(en)``
        for each of the model's languages, given that the item is in one of them.
    known, answered : DataFrame
        The items in the model's languages, and the closed-set answers to those of them that hold speech.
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
            note = f"In a language that the model lacks ({lacking}), so right only as other: {(~known).sum():,} items."
            self.corpus = noted(self.corpus, note)
        batches = chunks(range(len(table)), 8)
        task = partial(self._probabilities, model, condition)
        with_other = np.concatenate(pmap(task, batches, label="Recordings", local=True))
        probabilities = with_other[:, :-1]
        choices = joint(with_other)
        highest = choices.max(axis=1)
        names = np.array([*self.languages, model.other_])
        decided = np.where(np.isnan(highest), "", names[choices.argmax(axis=1)])
        closed_set = np.where(np.isnan(highest), "", names[probabilities.argmax(axis=1)])
        answers = table[["id", "speaker", "language"]].assign(
            known=known,
            decided=decided,
            probability=highest,
            other=decided == model.other_,
            closed_set=closed_set,
        )
        self.items = answers.join(pd.DataFrame(probabilities, columns=[f"p({x})" for x in self.languages]))
        self.known = self.items[known]
        closed = self.items.assign(decided=closed_set, probability=probabilities.max(axis=1))
        self.answered = closed[known & (closed_set != "")]

    def measures(self) -> dict[str, Estimate]:
        """The errors on the model's languages, where no answer and "other" are wrong, and on those that it lacks."""
        wrong = _wrong(self.known)
        wrong_if_closed = (self.known["closed_set"] != self.known["language"]).to_numpy()
        measures = {
            "Mean per-class error (%)": 100 * self._class_mean(self.known, wrong),
            "Error over all items (%)": 100 * self._mean(self.known, wrong),
            "Given no language (%)": 100 * self._mean(self.known, self.known["decided"] == ""),
            "Wrongly other (%)": 100 * self._mean(self.known, self.known["other"]),
            "Mean per-class error, closed-set (%)": 100 * self._class_mean(self.known, wrong_if_closed),
        }
        foreign = self.items[~self.items["known"] & (self.items["language"] != "")]
        if len(foreign):
            accepted = foreign["decided"].isin(self.languages)
            measures["Other languages wrongly accepted (%)"] = 100 * self._mean(foreign, accepted)
        return measures

    def by_language(self) -> Cells:
        """The error of each of the model's languages, with an interval over its own speakers."""
        cells: Cells = {}
        for language, rows in self.known.groupby("language"):
            name = str(language)
            cells[name, "Error (%)"] = 100 * self._mean(rows, _wrong(rows))
            cells[name, "Items"] = len(rows)
            cells[name, "Speakers"] = rows["speaker"].nunique()
            cells[name, "Other"] = rows["other"].sum()
            cells[name, "No language"] = (rows["decided"] == "").sum()
        return cells

    def calibration(self) -> dict[str, Estimate]:
        """How far the closed-set probabilities can be believed, with every language weighing the same."""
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
            cells[name, "Other"] = rows["other"].sum()
            accepted = rows[rows["decided"].isin(self.languages)]
            cells[name, "Accepted"] = len(accepted)
            cells[name, "Mean probability (%)"] = 100 * accepted["probability"].mean()
        return cells

    def _probabilities(
        self, model: LanguageIdentifier, condition: Condition | None, rows: range
    ) -> np.ndarray:
        return model.predict_with_other([recording(self.corpus, row, condition, self.seed) for row in rows])

    def _mean(self, rows: pd.DataFrame, values: np.ndarray | pd.Series) -> Estimate:
        return Bootstrap(rows["speaker"].to_numpy(str), seed=self.seed).mean(values)

    def _class_mean(self, rows: pd.DataFrame, values: np.ndarray) -> Estimate:
        bootstrap = Bootstrap(rows["speaker"].to_numpy(str), seed=self.seed)
        return class_mean_estimate(rows["language"].to_numpy(str), values, bootstrap)


def _wrong(rows: pd.DataFrame) -> np.ndarray:
    return (rows["decided"] != rows["language"]).to_numpy()
