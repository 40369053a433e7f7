"""Sweeps of HMM recognisers."""

import numbers
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple, TypeVar

import numpy as np

from voxspace.corpus import Corpus
from voxspace.features import Utterance
from voxspace.lazy import take
from voxspace.metrics.estimates import Result, minus
from voxspace.models.tfpc_hmm import HMMSystem, LanguageHMM
from voxspace.parallel import pmap
from voxspace.protocols.evaluation import EvaluationSet
from voxspace.protocols.splits import Split
from voxspace.storage.cache import cached
from voxspace.subspace import TFPC

Key = TypeVar("Key")
Cell = tuple[HMMSystem, Sequence[Utterance], Sequence[Utterance]]


class Outcome(NamedTuple):
    """What a system made of the test items. If it could not be run, each field holds the reason.

    Attributes
    ----------
    scores : (n_test_items, n_languages) array
        Log-likelihoods a frame.
    decisions : (n_test_items,) array
        The likeliest languages.
    rate : Estimate
        The identification rate in percent, with each language weighted equally.
    """

    scores: np.ndarray | str
    decisions: np.ndarray | str
    rate: Result

    def gain(self, other: "Outcome") -> Result:
        """The paired difference of two rates."""
        return minus(self.rate, other.rate)


def as_utterance(frames: np.ndarray) -> Utterance:
    """Precomputed frames in the place of cepstra. They have no energy, and all of them count."""
    cepstra = frames.astype(np.result_type(frames.dtype, np.float32), copy=False)
    return Utterance(cepstra, np.full(len(frames), np.nan), np.ones(len(frames), bool))


class HMMSweep:
    """Trains HMM systems on each split's training part, and pools their scores of the test parts."""

    def __init__(
        self, corpus: Corpus, splits: list[Split], utterances: Sequence[Utterance], seed: int = 0
    ) -> None:
        self.splits = splits
        self.utterances = utterances
        self.has_audio = corpus.content != "sequences"
        self.labels = corpus.table["language"].to_numpy(str)
        self.test = EvaluationSet(corpus, [split.test for split in splits], seed)

    def run(self, systems: Mapping[Key, HMMSystem], label: str = "HMMs") -> dict[Key, Outcome]:
        """Each system's outcome, under its key. The sweep remembers nothing: repeats come from the cache."""
        reasons = {key: self._obstacle(system) for key, system in systems.items()}
        possible = [key for key in systems if not reasons[key]]
        cells = [
            self._cell(systems[key], language, split)
            for key, language, split in product(possible, self.test.languages, self.splits)
        ]
        flat = np.concatenate([[], *pmap(_scores, cells, label=label)])
        blocks = flat.reshape(len(possible), len(self.test.languages), len(self.test.labels))
        outcomes = {key: Outcome(reason, reason, reason) for key, reason in reasons.items()}
        for key, block in zip(possible, blocks, strict=True):
            outcomes[key] = self._outcome(block.T)
        return outcomes

    def _obstacle(self, system: HMMSystem) -> str:
        """Why this corpus rules a system out, or nothing."""
        if system.vad and not self.has_audio:
            return "The VAD needs the energy of audio, and this corpus holds precomputed frames."
        if type(system.filter) is not TFPC:
            return ""
        order = system.filter.order
        components = system.filter.components
        size = (2 * order + 1) * system.cepstra(self.utterances[0]).shape[1]
        if isinstance(components, numbers.Integral) and int(components) > size:
            return f"Order {order} has only {size} components here."
        return ""

    def _cell(self, system: HMMSystem, language: str, split: Split) -> Cell:
        training = split.train[self.labels[split.train] == language]
        return system, take(self.utterances, training), take(self.utterances, split.test)

    def _outcome(self, scores: np.ndarray) -> Outcome:
        decisions = self.test.decide(scores)
        error = self.test.error(decisions)
        return Outcome(scores, decisions, error if isinstance(error, str) else 100 - error)


@cached
def _scores(cell: Cell) -> np.ndarray:
    system, training, tests = cell
    return LanguageHMM.train(system, training).score(tests)
