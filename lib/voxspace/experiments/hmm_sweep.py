"""Sweeps of HMM recognisers."""

import math
import numbers
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from voxspace.corpus import Corpus
from voxspace.features import Utterance
from voxspace.lazy import Lazy, chunks, take
from voxspace.metrics.classification import class_mean_estimate, share_of_tasks
from voxspace.metrics.estimates import Result, Withheld, average, minus
from voxspace.models.tfpc_hmm import HMMSystem, LanguageHMM, score_languages
from voxspace.parallel import pmap
from voxspace.progress import track
from voxspace.protocols.evaluation import EvaluationSet
from voxspace.protocols.splits import Split
from voxspace.storage.cache import cached
from voxspace.storage.digest import digest
from voxspace.subspace import TFPC

TASK_SIZE = 4  # languages, as in the paper
_CLIPS_A_TASK = 64
_REMEMBERED_BYTES = 2**28  # seven hours of cepstra


class Outcome(NamedTuple):
    """What a system made of the test items. If it could not be run, the reason stands in for each figure.

    Attributes
    ----------
    scores : (n_test_items, n_languages) array
        The first repeat's log-likelihoods a frame.
    rates : list of Estimate
        Each repeat's identification rate in percent, with each language weighted equally. With more than four
        languages, it is the mean over every task of four. A degenerate fit's is withheld.
    """

    scores: np.ndarray | str
    rates: list[Result]

    @property
    def rate(self) -> Result:
        """The mean over the repeats."""
        return average(self.rates)

    def gain(self, other: Outcome) -> Result:
        """The paired difference of two rates."""
        return minus(self.rate, other.rate)


def as_utterance(frames: np.ndarray) -> Utterance:
    """Precomputed frames in the place of cepstra. They have no energy, and all of them count."""
    cepstra = frames.astype(np.result_type(frames.dtype, np.float32), copy=False)
    return Utterance(cepstra, np.full(len(frames), np.nan), np.ones(len(frames), bool))


def remembered(utterances: Lazy[Utterance]) -> Lazy[Utterance]:
    """The same utterances of clips, kept in memory as far as they fit, since every system reads each again."""
    return Lazy(_Remembering(utterances.func), utterances.items)


class _Remembering:
    def __init__(self, read: Callable[[Any], Utterance]) -> None:
        self._read = read
        self._held: dict[Hashable, Utterance] = {}
        self._size = 0

    def __call__(self, clip: Hashable) -> Utterance:
        if clip in self._held:
            return self._held[clip]
        utterance = self._read(clip)
        if self._size < _REMEMBERED_BYTES:
            self._held[clip] = utterance
            self._size += sum(array.nbytes for array in utterance)
        return utterance

    @property
    def digest(self) -> str:
        """For the cache's keys, which must not depend on what is held."""
        return digest(self._read)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Remembering, (self._read,)  # a cluster's worker reads its own


def with_less_training(split: Split, corpus: Corpus, share: float, seed: int) -> Split:
    """The split with a random share of each language's training items. Under one seed, shares are nested."""
    shuffled = np.random.default_rng(seed).permutation(split.train)
    labels = corpus.table["language"].to_numpy(str)[shuffled]
    parts = [shuffled[labels == language] for language in np.unique(labels)]
    kept = [part[: math.ceil(share * len(part))] for part in parts]
    return split._replace(train=np.sort(np.concatenate(kept)))


class HMMSweep:
    """Trains HMM systems on each split's training part, and pools their scores of the test parts.

    Parameters
    ----------
    repeats : dict from seed to list of Split
        Each repeat's splits, under the seed that its HMMs start from. The first seed is also that of the
        bootstrap, whose resamples all systems and repeats share.

    Attributes
    ----------
    test : EvaluationSet
        The first repeat's test items, split by split.
    """

    def __init__(
        self, corpus: Corpus, repeats: Mapping[int, list[Split]], utterances: Sequence[Utterance]
    ) -> None:
        self.repeats = repeats
        self.utterances = utterances
        self.has_audio = corpus.content != "sequences"
        self._languages = np.unique(corpus.table["language"].to_numpy(str), return_inverse=True)[1]
        self._tested = [np.concatenate([split.test for split in splits]) for splits in repeats.values()]
        self._ever_tested = np.unique(np.concatenate(self._tested))
        seed = next(iter(repeats))
        self.test = EvaluationSet(corpus, self._tested[:1], seed)
        self._bootstrap = EvaluationSet(corpus, [self._ever_tested], seed).bootstrap
        self._lengths = _lengths(utterances)

    def run[Key](
        self, systems: Mapping[Key, HMMSystem], label: str = "HMMs", *, one_filter: bool = False
    ) -> dict[Key, Outcome]:
        """Each system's outcome, under its key. The sweep remembers nothing: a second call reads the cache.

        With `one_filter`, the filter is fitted to all languages' training items together.
        """
        return {key: self._outcome(systems[key], one_filter) for key in track(systems, label, len(systems))}

    def training_frames(self, vad: bool) -> np.ndarray:
        """How many frames each language trains on: a row for each split of each repeat."""
        lengths = self._lengths[:, 1] if vad else self._lengths[:, 0]
        parts = [split.train for splits in self.repeats.values() for split in splits]
        return np.array([np.bincount(self._languages[part], lengths[part]) for part in parts])

    def _outcome(self, system: HMMSystem, one_filter: bool) -> Outcome:
        if reason := self._obstacle(system) or self._too_few_frames(system, width=1):
            return Outcome(reason, [reason] * len(self.repeats))
        matrices = []
        for seed, splits in self.repeats.items():
            seeded = replace(system, hmm=clone(system.hmm).set_params(random_state=seed))
            scores, width = _scores(seeded, splits, self._languages, self.utterances, one_filter)
            matrices.append(scores)
            if reason := self._too_few_frames(system, width):
                return Outcome(matrices[0], [reason] * len(self.repeats))
        return Outcome(matrices[0], list(map(self._rate, matrices, self._tested, strict=True)))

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

    def _too_few_frames(self, system: HMMSystem, width: int) -> str:
        """A fit is degenerate if a Gaussian gets fewer frames than they have dimensions, on average."""
        n_gaussians = system.hmm.n_states * system.hmm.n_mixtures
        fewest = int(self.training_frames(system.vad).min())
        if fewest >= n_gaussians * width:
            return ""
        return Withheld(f"Degenerate: a language trains {n_gaussians} Gaussians on only {fewest:,} frames.")

    def _rate(self, scores: np.ndarray, tested: np.ndarray) -> Result:
        right = np.ma.masked_all(len(self._languages))
        right[tested] = share_of_tasks(scores, self._languages[tested], TASK_SIZE)
        items = self._ever_tested
        return 100 * class_mean_estimate(self._languages[items], right[items], self._bootstrap)


@cached
def _lengths(utterances: Sequence[Utterance]) -> np.ndarray:
    """Each utterance's number of frames, and of speech frames."""
    return np.array([(len(utterance.speech), utterance.speech.sum()) for utterance in utterances])


@cached
def _scores(
    system: HMMSystem,
    splits: list[Split],
    languages: np.ndarray,
    utterances: Sequence[Utterance],
    one_filter: bool,
) -> tuple[np.ndarray, int]:
    """The scores of the test items, split by split, and the width of the widest frames that an HMM saw."""
    filters = [None] * len(splits)
    if one_filter:
        filters = pmap(system.fit_filter, [take(utterances, split.train) for split in splits])
    n_languages = languages.max() + 1
    fits = [
        (system, take(utterances, split.train[languages[split.train] == language]), fitted)
        for (split, fitted), language in product(zip(splits, filters, strict=True), range(n_languages))
    ]
    models = pmap(_train, fits)
    tests = [
        (split_models, clips)
        for split, split_models in zip(splits, chunks(models, n_languages), strict=True)
        for clips in chunks(take(utterances, split.test), _CLIPS_A_TASK)
    ]
    return np.concatenate(pmap(_score, tests)), max(model.hmm.means_.shape[-1] for model in models)


def _train(task: tuple) -> LanguageHMM:
    return LanguageHMM.train(*task)


def _score(task: tuple) -> np.ndarray:
    return score_languages(*task)
