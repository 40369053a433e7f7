"""A trained speaker verifier on a labelled corpus."""

from collections.abc import Iterator
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from voxspace.corpus import Corpus
from voxspace.errors import InputError
from voxspace.experiments.evaluation.items import recording, under_test, unheard, without
from voxspace.features.conditions import Condition
from voxspace.lazy import chunks
from voxspace.metrics import Bootstrap, Estimate
from voxspace.metrics.detection import surprise
from voxspace.metrics.trials import TrialBootstrap
from voxspace.parallel import pmap
from voxspace.protocols.trials import FOLD_SPEAKERS, require_phrases
from voxspace.systems import SpeakerVerifier, Voice
from voxspace.systems.recordings import Audio

ENROLMENTS = 3
NOT_ENROLLED = "the enrolment was refused"
_COLUMNS = ["enrolled", "phrase", "test", "speaker", "said", "score", "accepted", "refusal"]


class Takes(NamedTuple):
    """One speaker's recordings of one phrase, as rows of the corpus."""

    speaker: str
    phrase: str
    enrolments: list[int]
    tests: list[int]


class SpeakerEvaluation:
    """What `enroll` and `verify` decide on the items that the model was not trained on.

    A speaker's first three takes of a phrase make a voice, or fewer if that would leave none to test, and the
    other takes are tests. Where the corpus has a test split only that is tested, and takes marked as train enrol.
    A test meets the voices of its phrase, `FOLD_SPEAKERS` at most, so the work grows in step with the corpus.

    Parameters
    ----------
    false_accept : float, optional
        By default the model's own.
    enrolment, test : functions of `voxspace.features.conditions`, optional
        Simulated on that side of every trial.
    wrong_phrases : int
        Each voice also meets up to so many tests of its own speaker saying other phrases, all different if possible.

    Attributes
    ----------
    corpus : Corpus
        The items used, with notes on those left out.
    voices : DataFrame
        `speaker`, `phrase`, the ids of the `takes`, and the `refusal` of the enrolment, if any.
    trials : DataFrame
        The `enrolled` speaker and `phrase`; the id of the `test`, its `speaker` and what is `said`; the `score`,
        NaN if refused; `accepted`; the `refusal`; and the `kind`: "target", "impostor" or "wrong phrase".
    """

    def __init__(
        self,
        model: SpeakerVerifier,
        corpus: Corpus,
        *,
        false_accept: float | None = None,
        enrolment: Condition | None = None,
        test: Condition | None = None,
        wrong_phrases: int = 5,
        skip_bad: bool = False,
        seed: int = 0,
    ) -> None:
        self.model = model
        self.false_accept = false_accept
        self.enrolment = enrolment
        self.test = test
        self.seed = seed
        self.corpus, sets = _divide(unheard(corpus, model), skip_bad)
        blocks = list(_blocks(sets))
        if not any(len(block) > 1 for block in blocks):
            raise InputError(
                f"{corpus.name} gives no trials. Among the test items that the model was not trained on, a "
                "speaker must say a phrase twice or more, and another speaker must say it too."
            )
        self._labels = self.corpus.table[["id", "speaker", "phrase"]].to_numpy()
        self._wrong = _wrong_tests(sets, wrong_phrases)
        voices, trials = zip(*pmap(self._run, blocks, label="Trials", local=True), strict=True)
        self.voices = pd.concat(voices, ignore_index=True)
        table = pd.concat(trials, ignore_index=True)
        cases = [table["said"] != table["phrase"], table["speaker"] != table["enrolled"]]
        self.trials = table.assign(kind=np.select(cases, ["wrong phrase", "impostor"], "target"))

    def measures(self) -> dict[str, Estimate | str]:
        """The `error_rates` of the trials."""
        return error_rates(self.trials, self.seed)

    def _run(self, block: list[Takes]) -> tuple[pd.DataFrame, pd.DataFrame]:
        """One block's voices and trials."""
        enrolling = [takes for takes in block if takes.enrolments]
        outcomes = [self._enrol(takes) for takes in enrolling]
        trials: list[tuple[Any, ...]] = []
        for rows in chunks([row for takes in block for row in takes.tests], 128):
            trials += self._trials(enrolling, outcomes, rows)
        voices = []
        for takes, outcome in zip(enrolling, outcomes, strict=True):
            if rows := self._wrong[takes.speaker, takes.phrase]:
                trials += self._trials([takes], [outcome], rows)
            ids = " | ".join(self._labels[takes.enrolments, 0])
            voices.append((takes.speaker, takes.phrase, ids, outcome if isinstance(outcome, str) else ""))
        return (
            pd.DataFrame(voices, columns=["speaker", "phrase", "takes", "refusal"]),
            pd.DataFrame(trials, columns=_COLUMNS),
        )

    def _enrol(self, takes: Takes) -> Voice | str:
        """The voice, or why there is none."""
        audio = self._audio(takes.enrolments, self.enrolment)
        try:
            return self.model.enroll(audio, takes.phrase)
        except InputError as error:
            return str(error)

    def _trials(
        self, sets: list[Takes], outcomes: list[Voice | str], rows: list[int]
    ) -> Iterator[tuple[Any, ...]]:
        """A row of `_COLUMNS` for each voice with each test."""
        voices = [outcome for outcome in outcomes if not isinstance(outcome, str)]
        judged = iter(self.model.judge_all(voices, self._audio(rows, self.test), self.false_accept))
        for takes, outcome in zip(sets, outcomes, strict=True):
            if isinstance(outcome, str):
                answers = [(np.nan, False, NOT_ENROLLED)] * len(rows)
            else:
                answers = [(one.score, one.accepted, one.refusal or "") for one in next(judged)]
            for labels, answer in zip(self._labels[rows], answers, strict=True):
                yield (takes.speaker, takes.phrase, *labels, *answer)

    def _audio(self, rows: list[int], condition: Condition | None) -> list[Audio]:
        return [recording(self.corpus, row, condition, self.seed) for row in rows]


def error_rates(trials: pd.DataFrame, seed: int = 0) -> dict[str, Estimate | str]:
    """The errors of a table with the columns `enrolled`, `speaker`, `kind`, `score` and `accepted`.

    A refused target trial is a miss, and for EER and minDCF a refusal scores below all else.
    """
    enrolled = trials["enrolled"].to_numpy(str)
    tested = trials["speaker"].to_numpy(str)
    bootstrap = Bootstrap(np.union1d(enrolled, tested), seed=seed)
    every = TrialBootstrap(enrolled, tested, bootstrap=bootstrap)
    target, impostor, wrong = (trials["kind"].to_numpy() == x for x in ("target", "impostor", "wrong phrase"))
    same_phrase = TrialBootstrap(enrolled[~wrong], tested[~wrong], bootstrap=bootstrap)
    accepted = trials["accepted"].to_numpy(bool)
    llrs = trials["score"].to_numpy(float)
    judged = ~np.isnan(llrs)
    ranked = np.where(judged, llrs, -np.inf)

    def percent(values: np.ndarray, where: np.ndarray) -> Estimate | str:
        return 100 * every.mean(values, where) if where.any() else "There is no such trial."

    target_bits = every.mean(surprise(ranked), target & judged)
    impostor_bits = every.mean(surprise(-ranked), impostor & judged)
    return {
        "Misses (%)": percent(~accepted, target),
        "False accepts (%)": percent(accepted, impostor),
        "False accepts, of trials not refused (%)": percent(accepted, impostor & judged),
        "Wrong phrases accepted (%)": percent(accepted, wrong),
        "Target trials refused (%)": percent(~judged, target),
        "EER (%)": 100 * same_phrase.eer(ranked[~wrong]),
        "minDCF": same_phrase.min_dcf(ranked[~wrong]),
        "Cllr": (target_bits + impostor_bits) / 2,
    }


def _divide(corpus: Corpus, skip_bad: bool) -> tuple[Corpus, list[Takes]]:
    """The usable items, and which of them enrol and which are tested."""
    table = corpus.table
    tested = under_test(corpus)
    sets = pd.MultiIndex.from_frame(table[["speaker", "phrase"]])
    enrols = (table["split"] == "train").to_numpy() & sets.isin(sets[tested])
    corpus = without(
        corpus, ~(tested | enrols), "since they are not in the test split and enrol nobody in it"
    )
    copies = pd.Series(corpus.item_digests).duplicated().to_numpy()
    corpus = require_phrases(without(corpus, copies, "since they are copies of others"), skip_bad=skip_bad)

    tested = under_test(corpus)
    divided = []
    for _, part in corpus.table.groupby(["speaker", "phrase"]):
        rows = part.index.to_numpy()
        enrolments = rows[~tested[rows]][:ENROLMENTS]
        tests = rows[tested[rows]]
        if not len(tests):
            continue
        if not len(enrolments):
            enrolments, tests = np.split(tests, [min(ENROLMENTS, len(tests) - 1)])
        divided.append(
            Takes(part["speaker"].iloc[0], part["phrase"].iloc[0], enrolments.tolist(), tests.tolist())
        )
    return corpus, divided


def _grouped(sets: list[Takes], field: str) -> list[list[Takes]]:
    groups: dict[str, list[Takes]] = {}
    for takes in sets:
        groups.setdefault(getattr(takes, field), []).append(takes)
    return list(groups.values())


def _blocks(sets: list[Takes]) -> Iterator[list[Takes]]:
    """Each phrase's speakers, dealt into groups. Those with a single take are impostors only."""
    for group in _grouped(sets, "phrase"):
        enrolling = [takes for takes in group if takes.enrolments]
        others = [takes for takes in group if not takes.enrolments]
        n_blocks = ceil(len(enrolling) / FOLD_SPEAKERS)
        for first in range(n_blocks):
            yield enrolling[first::n_blocks] + others[first::n_blocks]


def _wrong_tests(sets: list[Takes], most: int) -> dict[tuple[str, str], list[int]]:
    """For each speaker and phrase, a test of each of that speaker's next phrases, then a second, and so on."""
    wrong = {}
    for group in _grouped(sets, "speaker"):
        steps = range(1, min(most + 1, len(group)))
        for place, takes in enumerate(group):
            following = [group[(place + step) % len(group)].tests for step in steps]
            in_turn = [tests[turn] for turn in range(most) for tests in following if turn < len(tests)]
            wrong[takes.speaker, takes.phrase] = in_turn[:most]
    return wrong
