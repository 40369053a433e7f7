"""Language identification with a filter and an ergodic HMM for each language."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from voxspace.features import Utterance, deltas, subtract_mean
from voxspace.lazy import Lazy
from voxspace.models import ErgodicHMM
from voxspace.storage.cache import cached
from voxspace.subspace import TFPC


@dataclass(frozen=True)
class HMMSystem:
    """The settings of a recogniser. See the ``tfpc`` notebook.

    Attributes
    ----------
    order : int
        Frames of context each side: the filter's, or without `components` the deltas' (none at order 0).
    components : int, tuple of int, or None
        TFPC components to keep; None for plain cepstra.
    vad : bool
        Drop the frames that are not speech, after their context is taken.
    discarded : bool
        Add the log-density of the discarded components, so that all languages' scores are of the same data.
    """

    order: int = 4
    components: int | tuple[int, ...] | None = None
    n_ceps: int = 24
    vad: bool = True
    discarded: bool = False
    n_states: int = 24
    n_mixtures: int = 2
    max_iter: int = 20
    seed: int = 0

    def mask(self, utterance: Utterance) -> np.ndarray:
        """The frames that are used."""
        return utterance.speech if self.vad else np.ones_like(utterance.speech)

    def cepstra(self, utterance: Utterance) -> np.ndarray:
        """All frames' cepstra, less the mean of those used."""
        return subtract_mean(utterance.cepstra[:, : self.n_ceps], self.mask(utterance))

    def frames(self, tfpc: TFPC | None, utterance: Utterance) -> np.ndarray:
        """What the HMM sees."""
        x, mask = self.cepstra(utterance), self.mask(utterance)
        if tfpc is not None:
            return tfpc.filter(x, mask)
        return (np.hstack([x, deltas(x, self.order)]) if self.order else x)[mask]


@dataclass(frozen=True)
class LanguageHMM:
    """One language's filter, if the system has filters, and its HMM."""

    system: HMMSystem
    tfpc: TFPC | None
    hmm: ErgodicHMM

    @classmethod
    def train(cls, system: HMMSystem, utterances: Sequence[Utterance]) -> Self:
        """Fit both. Systems that differ only in their components share one cached covariance."""
        return cls(system, *_train(replace(system, discarded=False), utterances))

    def frames(self, utterances: Sequence[Utterance]) -> Lazy[np.ndarray]:
        """What this language's HMM sees of each utterance."""
        return Lazy(partial(self.system.frames, self.tfpc), utterances)

    def score(self, utterances: Sequence[Utterance]) -> np.ndarray:
        """Each utterance's log-likelihood a frame."""
        totals = self.hmm.score_samples(self.frames(utterances))
        extra, lengths = np.transpose([self._remainder(utterance) for utterance in utterances])
        return (totals + extra) / lengths

    def _remainder(self, utterance: Utterance) -> tuple[float, int]:
        """The discarded components' log-density, under Gaussians whose variances are their eigenvalues."""
        mask, tfpc = self.system.mask(utterance), self.tfpc
        if tfpc is None or not self.system.discarded:
            return 0.0, mask.sum()
        variances = np.maximum(np.delete(tfpc.spectrum_, tfpc.indices_), 1e-9 * tfpc.spectrum_[0])
        whitening = (np.delete(tfpc.basis_, tfpc.indices_, axis=0).T / np.sqrt(variances)).astype(np.float32)
        z = tfpc.expand(self.system.cepstra(utterance), mask) @ whitening
        return -(np.square(z).sum(dtype=float) + len(z) * np.log(2 * np.pi * variances).sum()) / 2, len(z)


@cached
def _train(system: HMMSystem, utterances: Sequence[Utterance]) -> tuple[TFPC | None, ErgodicHMM]:
    tfpc = None
    if system.components is not None:
        plain = HMMSystem(system.order, None, system.n_ceps, system.vad)
        tfpc = _covariance(plain, utterances).select(system.components)
    hmm = ErgodicHMM(system.n_states, system.n_mixtures, system.max_iter, random_state=system.seed)
    return tfpc, hmm.fit(Lazy(partial(system.frames, tfpc), utterances))


@cached
def _covariance(system: HMMSystem, utterances: Sequence[Utterance]) -> TFPC:
    return TFPC(system.order).fit(Lazy(system.cepstra, utterances), masks=Lazy(system.mask, utterances))
