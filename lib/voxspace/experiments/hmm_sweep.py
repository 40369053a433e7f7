"""Sweeps of HMM recognisers."""

from collections.abc import Iterable
from itertools import product

import numpy as np
from scipy.stats import entropy

from voxspace.corpus import Corpus
from voxspace.features import Utterance
from voxspace.lazy import Lazy
from voxspace.metrics import Estimate
from voxspace.metrics.estimates import Result, minus
from voxspace.models.tfpc_hmm import HMMSystem, LanguageHMM
from voxspace.parallel import pmap
from voxspace.protocols.evaluation import EvaluationSet
from voxspace.protocols.splits import Split
from voxspace.storage.cache import cached

Cell = tuple[HMMSystem, Lazy[Utterance], Lazy[Utterance]]


@cached
def _scores(cell: Cell) -> np.ndarray:
    system, training, tests = cell
    return LanguageHMM.train(system, training).score(tests)


@cached
def _state_statistics(cell: Cell) -> np.ndarray:
    system, training, tests = cell
    model, rows = LanguageHMM.train(system, training), []
    decoder = model.hmm.to_hmmlearn()
    for x in model.frames(tests):
        states = decoder.predict(x)
        visits = states[np.append(True, np.diff(states) != 0)]
        pairs = np.bincount(visits[:-1] * system.n_states + visits[1:], minlength=1) + 1e-12
        successor = entropy(pairs, base=2) - entropy(np.bincount(visits[:-1], minlength=1) + 1e-12, base=2)
        rows.append((len(states) / len(visits), entropy(np.bincount(states), base=2), successor))
    return np.reshape(rows, (-1, 3))


class HMMSweep:
    """Scores of HMM systems on the test parts of some splits. Each language's model is a cached cell."""

    def __init__(
        self, corpus: Corpus, splits: list[Split], utterances: Lazy[Utterance], seed: int = 0
    ) -> None:
        self.splits, self.utterances = splits, utterances
        self.labels = corpus.table["language"].to_numpy(str)
        self.test = EvaluationSet(corpus, [split.test for split in splits], seed)
        self.scores: dict[HMMSystem, np.ndarray | str] = {}

    def prepare(self, systems: Iterable[HMMSystem]) -> None:
        """Fill `scores`: log-likelihoods a frame, of shape (n_test_items, n_languages)."""
        wanted = [system for system in dict.fromkeys(systems) if system not in self.scores]
        for system in wanted:
            size = (2 * system.order + 1) * system.n_ceps
            if isinstance(system.components, int) and system.components > size:
                self.scores[system] = f"Order {system.order} has only {size} components here."
        wanted = [system for system in wanted if system not in self.scores]
        keys = list(product(wanted, self.test.languages, self.splits))
        cells = [
            (s, self._of(language, split.train), self.utterances.take(split.test))
            for s, language, split in keys
        ]
        flat = np.concatenate([[], *pmap(_scores, cells, label="HMMs")])
        blocks = flat.reshape(len(wanted), len(self.test.languages), len(self.test.labels))
        self.scores.update(zip(wanted, blocks.swapaxes(1, 2), strict=True))

    def decisions(self, system: HMMSystem) -> np.ndarray | str:
        """The likeliest language of each test item."""
        self.prepare([system])
        scores = self.scores[system]
        return scores if isinstance(scores, str) else self.test.decide(scores)

    def rate(self, system: HMMSystem) -> Result:
        """The identification rate in percent, with each language weighted equally."""
        error = self.test.error(self.decisions(system))
        return error if isinstance(error, str) else 100 - error

    def gain(self, system: HMMSystem, other: HMMSystem) -> Result:
        """The paired difference of two rates."""
        return minus(self.rate(system), self.rate(other))

    def model(self, system: HMMSystem, language: str) -> LanguageHMM:
        """One language's model in the first split."""
        return LanguageHMM.train(system, self._of(language, self.splits[0].train))

    def state_statistics(self, system: HMMSystem) -> dict[str, list[Estimate]]:
        """By language, three means over test items of Viterbi paths through that language's own model.

        They are the frames a visit, the entropy of the states, and that of a state given the one before.
        """
        keys = list(product(self.splits, self.test.languages))
        cells = [(system, self._of(name, split.train), self._of(name, split.test)) for split, name in keys]
        values = np.empty((len(self.labels), 3))
        for (split, name), rows in zip(keys, pmap(_state_statistics, cells, label="Viterbi"), strict=True):
            values[split.test[self.labels[split.test] == name]] = rows
        values, mean = values[np.concatenate([split.test for split in self.splits])], self.test.bootstrap.mean
        members = {str(name): self.test.labels == name for name in self.test.languages}
        return {
            name: [mean(column * own) / mean(own) for column in values.T] for name, own in members.items()
        }

    def _of(self, language: str, rows: np.ndarray) -> Lazy[Utterance]:
        return self.utterances.take(rows[self.labels[rows] == language])
