"""The speaker verifier under the trials' protocol: trained anew, thresholds included, for each fold."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from voxspace.corpus import Corpus
from voxspace.errors import InputError
from voxspace.experiments.evaluation.items import recording
from voxspace.experiments.evaluation.speaker import SpeakerEvaluation, error_rates
from voxspace.features.conditions import Condition, reverberation
from voxspace.lazy import take
from voxspace.metrics import Estimate
from voxspace.parallel import pmap
from voxspace.protocols.extraction import extract
from voxspace.protocols.trials import TrialBlock, Trials
from voxspace.sampling import spread
from voxspace.storage.cache import cached
from voxspace.systems import SpeakerVerifier, Voice
from voxspace.systems.speaker.fusion import PARTS, Fusion, sample
from voxspace.systems.speaker.scorers import PhraseComparer, Sequences
from voxspace.systems.speaker.takes import TakeFront
from voxspace.systems.speaker.verifier import plain_phrase

_TAUGHT_PHRASES = 3  # that train the system for which the studied phrases are new, at most
_TIMED_VOICES = 5  # of a block, that are tried for one that is not refused
Measures = dict[str, Estimate | str]


class Verification:
    """`SpeakerVerifier` on each fold of the trials; or its `Fusion` alone, if the corpus has no audio.

    The costly experiments, on new phrases and on simulated conditions, use only folds that share no evaluated
    speaker, and `n_studied` phrases: or a third of the first repeat's, if that is fewer.

    Attributes
    ----------
    models : list
        One for each fold.
    cases : dict of DataFrames
        The trials of ``"one"`` and ``"three"`` enrolments, and of ``"new one"`` and ``"new three"``, whose phrases
        were left out of training. The columns are those that `error_rates` takes.
    scores : DataFrame
        A row for each of the trials: ``"system"``, minus infinity if refused; ``"fused"``; its `PARTS`; and
        ``"unregistered"``, the vector's score without registration.
    studied_phrases, taught_phrases : lists of str
    """

    def __init__(
        self, corpus: Corpus, trials: Trials, false_accept: float, seed: int = 0, n_studied: int = 2
    ) -> None:
        self.corpus = _trainable(corpus, trials)
        self.seed = seed
        self.folds = trials.by_fold()
        self.separate_folds = _separate(trials)
        names = sorted({block.phrase for block in trials.blocks if trials.repeat_of(block) == 0})
        shuffled = [names[i] for i in spread(len(names), len(names))]
        self.studied_phrases = shuffled[: min(n_studied, ceil(len(names) / 3))]
        self.taught_phrases = shuffled[len(self.studied_phrases) :][:_TAUGHT_PHRASES]

        task = partial(_fold, self.corpus, false_accept)
        self.models, tables, scores = map(list, zip(*pmap(task, self.folds, label="Verifiers"), strict=True))
        if corpus.content == "audio":
            new = partial(_new_phrases, self.corpus, false_accept, self.taught_phrases, self.studied_phrases)
            folds = [self.folds[number] for number in self.separate_folds]
            tables += pmap(new, folds, label="New phrases")
        self.cases = {str(name): rows for name, rows in pd.concat(tables).groupby("case")}
        one = self.cases["one"].query("kind != 'wrong phrase'")
        self.scores = pd.concat(scores, ignore_index=True)
        self.scores["system"] = _ranked(one)

    def measures(self, case: str) -> Measures:
        """The `error_rates` of one of the `cases`."""
        if case not in self.cases and not self.studied_phrases:
            return {"EER (%)": "It was left out of this run, to save time."}
        if case not in self.cases:
            return {"EER (%)": "It takes audio of two phrases or more that enough speakers say."}
        return error_rates(self.cases[case], self.seed)

    def simulated(self, enrolment: Condition | None, test: Condition | None) -> Measures:
        """The `error_rates` of three enrolments, with a condition on either side."""
        folds = []
        for number in self.separate_folds:
            if blocks := _of_phrases(self.folds[number], self.studied_phrases):
                items = _evaluated(self.corpus, blocks)
                folds.append((self.models[number], items))
        task = partial(_simulated, enrolment, test, self.seed)
        return error_rates(pd.concat(pmap(task, folds)), self.seed)

    def verifying(self, n_tests: int) -> Callable[[], object]:
        """A call of `verify` to time: the first voice that is not refused, against so many recordings."""
        for model, blocks in zip(self.models, self.folds, strict=True):
            for block in blocks:
                audio = [recording(self.corpus, row) for row in np.resize(block.tests, n_tests)]
                first_voices = _voices(self.corpus, block)[:_TIMED_VOICES]
                for voice in _enrolled(model, self.corpus, first_voices, block.phrase).values():
                    return partial(model.verify, voice, audio)
        raise InputError(f"Every enrolment of {self.corpus.name} is refused, as too noisy or too narrow.")


def system_scores(corpus: Corpus, trials: Trials, false_accept: float) -> np.ndarray:
    """The column ``"system"`` of `Verification.scores` for a corpus of audio, without the cost of the rest."""
    task = partial(_fold_scores, _trainable(corpus, trials), false_accept)
    return np.concatenate(pmap(task, trials.by_fold(), label="Verifiers"))


def one_room(samples: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
    """The very same echoes on every recording."""
    return reverberation(samples, rate, np.random.default_rng(0))


def _trainable(corpus: Corpus, trials: Trials) -> Corpus:
    """The corpus without its own split. The trials have applied that, and calibration divides afresh."""
    if not trials.disjoint or trials.n_background < 4:
        raise InputError(
            f"{corpus.name} has too few speakers: it takes six, so that four can train while two are tested."
        )
    return replace(corpus, table=corpus.table.assign(split=""))


def _separate(trials: Trials) -> list[int]:
    """The places in `Trials.by_fold` of folds that share no evaluated speaker."""
    seen: set[str] = set()
    places = []
    for place, blocks in enumerate(trials.by_fold()):
        evaluated = trials.folds[blocks[0].fold].evaluated
        if trials.repeat_of(blocks[0]) == 0 and seen.isdisjoint(evaluated):
            seen.update(evaluated)
            places.append(place)
    return places


def _of_phrases(blocks: list[TrialBlock], phrases: list[str]) -> list[TrialBlock]:
    return [block for block in blocks if block.phrase in phrases]


def _background(corpus: Corpus, blocks: list[TrialBlock]) -> Corpus:
    return corpus.select(np.sort([row for block in blocks for row in block.background]))


def _evaluated(corpus: Corpus, blocks: list[TrialBlock]) -> Corpus:
    """The blocks' enrolments, marked as train, and their tests."""
    enrolments = [row for block in blocks for row in block.enrolments]
    tests = [row for block in blocks for row in block.tests]
    items = corpus.select(enrolments + tests)
    return replace(items, table=items.table.assign(split=["train"] * len(enrolments) + ["test"] * len(tests)))


@cached
def _simulated(
    enrolment: Condition | None, test: Condition | None, seed: int, fold: tuple[SpeakerVerifier, Corpus]
) -> pd.DataFrame:
    return SpeakerEvaluation(*fold, enrolment=enrolment, test=test, wrong_phrases=0, seed=seed).trials


@cached
def _fold(
    corpus: Corpus, false_accept: float, blocks: list[TrialBlock]
) -> tuple[SpeakerVerifier | Fusion, pd.DataFrame, pd.DataFrame]:
    """One fold's model, its trials, and the scores of the fusion's parts."""
    background = _background(corpus, blocks)
    if corpus.content != "audio":
        fusion = Fusion(false_accept).fit(background, background.sequences)
        tables = [_fused(fusion, corpus, block) for block in blocks]
        return fusion, pd.concat(tables), _parts(fusion, corpus, blocks, None)
    model = SpeakerVerifier(false_accept).fit(background)
    tables = [table for block in blocks for table in _judged(model, corpus, block, blocks)]
    front, fusion = model.bands_[0]
    return model, pd.concat(tables), _parts(fusion, corpus, blocks, front)


@cached
def _fold_scores(corpus: Corpus, false_accept: float, blocks: list[TrialBlock]) -> np.ndarray:
    model = SpeakerVerifier(false_accept).fit(_background(corpus, blocks))
    tables = [next(_judged(model, corpus, block, blocks, cases=["one"])) for block in blocks]
    return _ranked(pd.concat(tables))


def _ranked(trials: pd.DataFrame) -> np.ndarray:
    """The scores, with a refusal below all others."""
    return trials["score"].astype(float).fillna(-np.inf).to_numpy()


@cached
def _new_phrases(
    corpus: Corpus, false_accept: float, taught: list[str], new: list[str], blocks: list[TrialBlock]
) -> pd.DataFrame | None:
    """The trials of the `new` phrases on a system trained on the `taught` ones, if there can be any."""
    lessons = _of_phrases(blocks, taught)
    tested = _of_phrases(blocks, new)
    if not lessons or not tested:
        return None
    try:
        model = SpeakerVerifier(false_accept).fit(_background(corpus, lessons))
    except InputError:  # too few speakers say those phrases
        return None
    trials = pd.concat(table for block in tested for table in _judged(model, corpus, block, blocks))
    return trials.assign(case="new " + trials["case"])


def _voices(corpus: Corpus, block: TrialBlock) -> pd.DataFrame:
    """Who is `enrolled` from which `rows`: each take alone, then all of a speaker's, which are three at most."""
    speakers = corpus.table["speaker"].iloc[block.enrolments].to_numpy(str)
    voices = [("one", speaker, [row]) for speaker, row in zip(speakers, block.enrolments, strict=True)]
    voices += [("three", name, list(block.enrolments[speakers == name])) for name in np.unique(speakers)]
    return pd.DataFrame(voices, columns=["case", "enrolled", "rows"])


def _table(
    corpus: Corpus, voices: pd.DataFrame, tests: np.ndarray, scores: Any, accepted: Any
) -> pd.DataFrame:
    """A row for each voice with each test."""
    tested = corpus.table[["speaker"]].iloc[tests]
    table = voices[["case", "enrolled"]].merge(tested, how="cross")
    kind = np.where(table["enrolled"] == table["speaker"], "target", "impostor")
    return table.assign(kind=kind, score=np.ravel(scores), accepted=np.ravel(accepted))


def _enrolled(model: SpeakerVerifier, corpus: Corpus, voices: pd.DataFrame, phrase: str) -> dict[int, Voice]:
    """Those of some `_voices` that are not refused, by number."""
    enrolled = {}
    for number, rows in zip(voices.index, voices["rows"], strict=True):
        with suppress(InputError):
            enrolled[number] = model.enroll([recording(corpus, row) for row in rows], phrase)
    return enrolled


def _judged(
    model: SpeakerVerifier,
    corpus: Corpus,
    block: TrialBlock,
    blocks: list[TrialBlock],
    cases: Sequence[str] = ("one", "three"),
) -> Iterator[pd.DataFrame]:
    """A block's trials; then each voice against two tests of its speaker saying the next phrase."""
    voices = _voices(corpus, block)
    voices = voices[voices["case"].isin(cases)]
    enrolled = _enrolled(model, corpus, voices, block.phrase)

    def meet(some: pd.DataFrame, tests: np.ndarray) -> pd.DataFrame:
        scores = np.full((len(some), len(tests)), np.nan)
        accepted = np.zeros(scores.shape, bool)
        places = np.flatnonzero(some.index.isin(list(enrolled)))
        audio = [recording(corpus, row) for row in tests]
        judged = model.judge_all([enrolled[number] for number in some.index[places]], audio)
        for place, decisions in zip(places, judged, strict=True):
            scores[place] = [decision.score for decision in decisions]
            accepted[place] = [decision.accepted for decision in decisions]
        return _table(corpus, some, tests, scores, accepted)

    yield meet(voices, block.tests)
    phrases = [other.phrase for other in blocks]
    following = blocks[(phrases.index(block.phrase) + 1) % len(blocks)]
    speakers = corpus.table["speaker"].iloc[following.tests].to_numpy(str)
    for speaker, own in voices.groupby("enrolled"):
        if following is not block and speaker in speakers:
            yield meet(own, following.tests[speakers == speaker][:2]).assign(kind="wrong phrase")


def _fused(fusion: Fusion, corpus: Corpus, block: TrialBlock) -> pd.DataFrame:
    """A block's trials on a corpus of frames."""
    voices = _voices(corpus, block)
    sequences = corpus.sequences
    parts = fusion.parts(take(sequences, block.enrolments), take(sequences, block.tests), block.phrase)
    decisions = [
        fusion.decide(parts[:, np.isin(block.enrolments, rows)].mean(axis=1), len(rows))
        for rows in voices["rows"]
    ]
    return _table(corpus, voices, block.tests, *zip(*decisions, strict=True))


def _parts(fusion: Fusion, corpus: Corpus, blocks: list[TrialBlock], front: TakeFront | None) -> pd.DataFrame:
    """The fusion's scores on the trials of one enrolment. `front` analyses the corpus, if that is audio."""

    def trajectories(items: Corpus) -> Sequences:
        return [found.trajectory for found in extract(items, front)[1]] if front else items.sequences

    background = _background(corpus, blocks)
    training, _ = sample(background, range(len(background)))
    speakers = training.table["speaker"].to_numpy(str)
    phrases = training.table["phrase"].to_numpy(str)
    unregistered = PhraseComparer(registered=False).fit(trajectories(training), speakers, phrases)
    tables = []
    for block in blocks:
        enrolments = trajectories(corpus.select(block.enrolments))
        tests = trajectories(corpus.select(block.tests))
        parts = fusion.parts(enrolments, tests, plain_phrase(block.phrase) if front else block.phrase)
        scores = dict(zip(PARTS, parts, strict=False))
        scores["fused"], _ = fusion.decide(parts, n_enrolled=1)
        if phrase := unregistered.find(block.phrase):
            scores["unregistered"] = unregistered.fixed_scores(enrolments, tests, phrase)
        table = pd.DataFrame({name: values.ravel() for name, values in scores.items()})
        # A phrase that too few speakers say has no vector.
        tables.append(table.reindex(columns=["fused", *PARTS, "unregistered"], fill_value=0.0))
    return pd.concat(tables)
