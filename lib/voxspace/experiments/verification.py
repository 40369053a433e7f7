"""The speaker verifier under the trials' protocol: trained anew, thresholds included, for each fold."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from voxspace.corpus import Corpus
from voxspace.errors import InputError
from voxspace.lazy import take
from voxspace.metrics import Estimate
from voxspace.parallel import pmap
from voxspace.protocols.trials import TrialBlock, Trials
from voxspace.storage.cache import cached
from voxspace.systems.speaker.fusion import PARTS, Fusion, Scored, other_half, sample
from voxspace.systems.speaker.scorers import PhraseComparer, Sequences


class Verification:
    """A table of trials for each condition, with the columns `enrolled`, `tested`, `llr` and `accepted`.

    The conditions are ``"one"`` and ``"three"`` enrolments; ``"wrong phrase"``, the right speaker saying the next
    phrase; and the same three with ``"new "`` before them, for phrases left out of training. ``"one"`` lies as
    the trials do, and also has the `PARTS` and the vector's score without registration.
    """

    def __init__(self, corpus: Corpus, trials: Trials, sequences: Sequences, false_accept: float) -> None:
        if not trials.disjoint or trials.n_background < 4:
            raise InputError(
                f"{corpus.name} has too few speakers: it takes six, so that four can train while two are tested."
            )
        self.trials = trials
        # The trials have applied the corpus's own split. Calibration divides a fold's background afresh.
        unsplit = replace(corpus, table=corpus.table.assign(split=""))
        task = partial(_fold, unsplit, sequences, false_accept)
        table = pd.concat(pmap(task, trials.by_fold(), label="Verifiers"))
        self.conditions = {str(name): rows for name, rows in table.groupby("condition")}

    def scores(self, column: str) -> np.ndarray:
        """A column of ``"one"``: a score for each of the trials."""
        return self.conditions["one"][column].to_numpy()

    def measures(self, condition: str) -> dict[str, Estimate | str]:
        """How well the ratios separate, how well they are calibrated, and what the threshold lets in."""
        if condition not in self.conditions:
            return {"EER (%)": "It takes two phrases or more that enough speakers say."}
        rows = self.conditions[condition]
        errors = self.trials.errors_between(rows["enrolled"].to_numpy(), rows["tested"].to_numpy())
        llrs = rows["llr"].to_numpy()
        accepted = rows["accepted"].to_numpy()
        same_speaker = errors.target
        if condition.endswith("wrong phrase"):
            return {"False accepts (%)": 100 * errors.mean(accepted, same_speaker)}
        return {
            "EER (%)": 100 * errors.eer(llrs),
            "minDCF": errors.min_dcf(llrs),
            "Cllr": errors.cllr(llrs),
            "False accepts (%)": 100 * errors.mean(accepted, ~same_speaker),
            "Misses (%)": 100 * errors.mean(~accepted, same_speaker),
        }


@cached
def _fold(
    corpus: Corpus, sequences: Sequences, false_accept: float, blocks: list[TrialBlock]
) -> pd.DataFrame:
    """The trials of every condition in one fold."""
    known = _known_phrases(corpus, sequences, false_accept, blocks)
    new = _new_phrases(corpus, sequences, false_accept, blocks)
    return pd.concat([*known, *new])


def _known_phrases(
    corpus: Corpus, sequences: Sequences, false_accept: float, blocks: list[TrialBlock]
) -> Iterator[pd.DataFrame]:
    """The trials of a system trained on all the phrases."""
    training, trajectories = _background(corpus, sequences, blocks)
    fusion = Fusion(false_accept).fit(training, trajectories)
    speakers = training.table["speaker"].to_numpy(str)
    phrases = training.table["phrase"].to_numpy(str)
    unregistered = PhraseComparer(registered=False).fit(trajectories, speakers, phrases)

    for number, block in enumerate(blocks):
        tables = _conditions(fusion, corpus, sequences, block, _wrong_tests(blocks, number))
        one = tables["one"]
        if "vector" not in one:  # too few speakers say the phrase
            one["vector"] = 0.0
        one["unregistered"] = 0.0
        if phrase := unregistered.find(block.phrase):
            enrolments, tests = take(sequences, block.enrolments), take(sequences, block.tests)
            one["unregistered"] = unregistered.fixed_scores(enrolments, tests, phrase).ravel()
        for condition, table in tables.items():
            yield table.assign(condition=condition)


def _new_phrases(
    corpus: Corpus, sequences: Sequences, false_accept: float, blocks: list[TrialBlock]
) -> Iterator[pd.DataFrame]:
    """The trials of each phrase on a system trained on the other half of the phrases, if there can be one."""
    if len(blocks) < 2:
        return
    backgrounds = (_background(corpus, sequences, other_half(blocks, number)) for number in (0, 1))
    try:
        halves = [Fusion(false_accept).fit(*background) for background in backgrounds]
    except InputError:  # too few speakers say one half of the phrases
        return
    for number, block in enumerate(blocks):
        tables = _conditions(halves[number % 2], corpus, sequences, block, _wrong_tests(blocks, number))
        for condition, table in tables.items():
            yield table.assign(condition=f"new {condition}")


def _background(corpus: Corpus, sequences: Sequences, blocks: list[TrialBlock]) -> tuple[Corpus, Sequences]:
    rows = np.sort(np.concatenate([block.background for block in blocks]))
    return sample(corpus.select(rows), take(sequences, rows))


def _wrong_tests(blocks: list[TrialBlock], number: int) -> np.ndarray:
    """Every second test of the phrase that follows block `number`; none if there is one phrase."""
    if len(blocks) < 2:
        return np.empty(0, int)
    following = blocks[(number + 1) % len(blocks)]
    return following.tests[::2]


def _conditions(
    fusion: Fusion, corpus: Corpus, sequences: Sequences, block: TrialBlock, wrong_tests: np.ndarray
) -> dict[str, pd.DataFrame]:
    """One block's trials under one system, by condition."""
    # Both kinds of test are scored in one call, so that the enrolments meet the cohort once.
    enrolments = list(take(sequences, block.enrolments))
    tests = list(take(sequences, [*block.tests, *wrong_tests]))
    parts = fusion.parts(enrolments, tests, block.phrase)
    right_parts, wrong_parts = np.split(parts, [len(block.tests)], axis=2)

    speakers = corpus.table["speaker"]
    enrolled = speakers.iloc[block.enrolments].to_numpy(str)
    right = Scored(right_parts, enrolled, speakers.iloc[block.tests].to_numpy(str))
    wrong = Scored(wrong_parts, enrolled, speakers.iloc[wrong_tests].to_numpy(str))
    return {
        "one": _one_enrolment(fusion, right, block),
        "three": _all_enrolments(fusion, right, block),
        "wrong phrase": _wrong_phrase(fusion, wrong, block.enrolments, wrong_tests),
    }


def _one_enrolment(fusion: Fusion, scored: Scored, block: TrialBlock) -> pd.DataFrame:
    table = _decisions(fusion, scored.parts, block.enrolments, block.tests, n_enrolled=1)
    for name, part in zip(PARTS, scored.parts, strict=False):
        table[name] = part.ravel()
    return table


def _all_enrolments(fusion: Fusion, scored: Scored, block: TrialBlock) -> pd.DataFrame:
    """A speaker's enrolments, three at most, make one voice. The first of them stands for it in the table."""
    _, firsts = np.unique(scored.enrolled, return_index=True)
    voices = block.enrolments[np.sort(firsts)]
    n_enrolled = len(block.enrolments) // len(voices)
    return _decisions(fusion, scored.voices(3).parts, voices, block.tests, n_enrolled)


def _wrong_phrase(fusion: Fusion, scored: Scored, enrolments: np.ndarray, tests: np.ndarray) -> pd.DataFrame:
    table = _decisions(fusion, scored.parts, enrolments, tests, n_enrolled=1)
    return table[scored.target.ravel()]


def _decisions(
    fusion: Fusion, parts: np.ndarray, enrolments: np.ndarray, tests: np.ndarray, n_enrolled: int
) -> pd.DataFrame:
    """A row for each of `enrolments` with each of `tests`."""
    llrs, accepted = fusion.decide(parts, n_enrolled)
    enrolled, tested = np.meshgrid(enrolments, tests, indexing="ij")
    columns = {"enrolled": enrolled, "tested": tested, "llr": llrs, "accepted": accepted}
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})
