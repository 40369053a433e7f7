"""The speaker verifier under the trials' protocol: trained anew, thresholds included, for each fold."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from time import process_time
from timeit import Timer
from typing import Any

import numpy as np
import pandas as pd

from voxspace.corpus import Corpus
from voxspace.dtw import dtw_distances
from voxspace.errors import InputError
from voxspace.lazy import take
from voxspace.metrics import Estimate
from voxspace.metrics.trials import TrialBootstrap
from voxspace.parallel import pmap, single_threaded
from voxspace.protocols.trials import TrialBlock, Trials
from voxspace.storage.cache import cached
from voxspace.systems.speaker.fusion import Fusion, sample, voices
from voxspace.systems.speaker.scorers import PhraseComparer

PARTS = ("frames", "frames s-norm", "vector")


class Verification:
    """A table of trials for each condition, with the columns `enrolled`, `tested`, `llr` and `accepted`.

    The conditions are ``"one"`` and ``"three"`` enrolments; ``"wrong phrase"``, the right speaker saying the next
    phrase; and the same three with ``"new "`` before them, for phrases left out of training. ``"one"`` lies as
    the trials do, and also has the `PARTS` and the vector's score without registration.
    """

    def __init__(
        self, corpus: Corpus, trials: Trials, sequences: Sequence[np.ndarray], false_accept: float
    ) -> None:
        if not trials.disjoint or trials.n_background < 4:
            raise InputError(
                f"{corpus.name} has too few speakers: it takes six, so that four can train while two are tested."
            )
        self.trials, unsplit = trials, replace(corpus, table=corpus.table.assign(split=""))
        cells = [(unsplit, sequences, blocks, false_accept) for blocks in trials.by_fold()]
        table = pd.concat(pmap(_fold, cells, label="Verifiers"))
        self.conditions = {str(name): rows for name, rows in table.groupby("condition")}

    def measure(self, condition: str) -> TrialBootstrap:
        """The error measures of a condition's trials, in which the same speaker is the target."""
        return self.trials.errors_between(*self.conditions[condition][["enrolled", "tested"]].to_numpy().T)

    def eer(self, score: str) -> Estimate:
        """The equal error rate in percent of a column of ``"one"``."""
        return 100 * self.trials.errors.eer(self.conditions["one"][score].to_numpy())

    def measures(self, condition: str) -> dict[str, Estimate | str]:
        """How well the ratios separate, how well they are calibrated, and what the threshold lets in."""
        if condition not in self.conditions:
            return {"EER (%)": "It takes two phrases or more that enough speakers say."}
        measure, rows = self.measure(condition), self.conditions[condition]
        llrs, accepted = rows["llr"].to_numpy(), rows["accepted"].to_numpy()
        if "wrong" in condition:
            return {"False accepts (%)": 100 * measure.mean(accepted, measure.target)}
        return {
            "EER (%)": 100 * measure.eer(llrs),
            "minDCF": measure.min_dcf(llrs),
            "Cllr": measure.cllr(llrs),
            "False accepts (%)": 100 * measure.mean(accepted, ~measure.target),
            "Misses (%)": 100 * measure.mean(~accepted, measure.target),
        }


@cached
def cpu_seconds(corpus: Corpus, sequences: Sequence[np.ndarray], block: TrialBlock) -> dict[str, float]:
    """Processor seconds for a thousand of one block's tests against one voice, from their trajectories.

    The cache keeps them, so reruns give one table.
    """
    labels = corpus.table[["speaker", "phrase"]].iloc[block.background].to_numpy(str).T
    comparer = PhraseComparer().fit(list(take(sequences, block.background)), *labels)
    phrase, sides = (
        comparer.phrases_[0],
        (list(take(sequences, rows)) for rows in (block.enrolments[:1], block.tests)),
    )
    calls: dict[str, Callable] = {
        "frames": lambda *sides: dtw_distances(
            *([comparer.frames_.units(x) for x in side] for side in sides)
        ),
        "frames s-norm": partial(comparer.frames_.scores, cohort=phrase.cohort),
        "vector": partial(comparer.fixed_scores, phrase=phrase),
        "llr": partial(comparer.scores, phrase=phrase),
        "dtw": dtw_distances,
    }
    enrolment, tests = sides
    with single_threaded():
        runs = {
            name: Timer(partial(f, enrolment, tests), timer=process_time).repeat(4, 1)
            for name, f in calls.items()
        }
    return {name: 1000 * min(seconds) / len(tests) for name, seconds in runs.items()}


@cached
def _fold(cell: tuple[Corpus, Sequence[np.ndarray], list[TrialBlock], float]) -> pd.DataFrame:
    corpus, sequences, blocks, false_accept = cell
    speakers, tables = corpus.table["speaker"].to_numpy(str), []

    def background(blocks: list[TrialBlock]) -> tuple[Corpus, Sequence[np.ndarray]]:
        rows = np.sort(np.concatenate([block.background for block in blocks]))
        return sample(corpus.select(rows), take(sequences, rows))

    def add(condition: str, fusion: Fusion, parts: np.ndarray, pairs: Any, n: int = 1, **extra: Any) -> None:
        llrs, accepted = fusion.decide(parts, n)
        columns = {"enrolled": pairs[0], "tested": pairs[1], "llr": llrs, "accepted": accepted, **extra}
        tables.append(
            pd.DataFrame({name: np.ravel(x) for name, x in columns.items()}).assign(condition=condition)
        )

    training, held = background(blocks)
    full = Fusion(false_accept).fit(training, held)
    plain = PhraseComparer(registered=False).fit(held, *training.table[["speaker", "phrase"]].to_numpy(str).T)
    halves = []
    with suppress(InputError):  # too few speakers say one half of the phrases
        halves = [
            Fusion(false_accept).fit(*background(blocks[first::2])) for first in (1, 0) if len(blocks) > 1
        ]
    for number, block in enumerate(blocks):
        other = blocks[(number + 1) % len(blocks)].tests[::2] if len(blocks) > 1 else block.tests[:0]
        enrolments, tests = (
            list(take(sequences, rows)) for rows in (block.enrolments, [*block.tests, *other])
        )
        n, (names, firsts) = len(block.tests), np.unique(speakers[block.enrolments], return_index=True)
        for prefix, fusion in [("", full), ("new ", halves[number % 2])] if halves else [("", full)]:
            parts, wrong = np.split(fusion.parts(enrolments, tests, block.phrase), [n], axis=2)
            extra = dict(zip(PARTS, parts, strict=False))
            if not prefix:  # a phrase that too few speakers say has no vector, which then tells nothing
                phrase, none = plain.find(block.phrase), np.zeros_like(parts[0])
                extra["unregistered"] = plain.fixed_scores(enrolments, tests[:n], phrase) if phrase else none
                extra.setdefault("vector", none)
            add(
                prefix + "one",
                fusion,
                parts,
                np.meshgrid(block.enrolments, block.tests, indexing="ij"),
                **extra,
            )
            means = [x for x, _ in voices((parts, speakers[block.enrolments], speakers[block.tests]), 3)]
            pairs = np.meshgrid(block.enrolments[np.sort(firsts)], block.tests, indexing="ij")
            add(prefix + "three", fusion, np.stack(means, axis=1), pairs, len(enrolments) // len(names))
            i, j = np.nonzero(speakers[block.enrolments][:, None] == speakers[other])
            add(prefix + "wrong phrase", fusion, wrong[:, i, j], (block.enrolments[i], other[j]))
    return pd.concat(tables)
