"""From an utterance's features to one vector.

An encoder has ``fit`` and ``transform`` on lists of what a front end gives, and is fitted without labels. One whose
training items get vectors unlike any new item's sets ``needs_refitting``: calibration then trains it again without
the held-out speakers.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from voxspace.errors import InputError
from voxspace.features import FrontEnd, Utterance
from voxspace.features.dynamics import Modulations, ShiftedDeltas
from voxspace.lazy import Lazy, chunks
from voxspace.models import UBM, IVectorExtractor
from voxspace.parallel import pmap
from voxspace.sampling import spread
from voxspace.systems.language.whisper import WhisperFeatures

Frames = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from cepstra, and which of them are speech

IVECTOR_FRONT = FrontEnd(8000, 7, c0=True)
_MODULATIONS = Modulations()
_SHIFTED_DELTAS = ShiftedDeltas()

# A UBM is trained on at most so many utterances, and so many frames of each, which bounds the time.
_UBM_UTTERANCES = 400
_UBM_FRAMES = 3000


@dataclass(frozen=True)
class WarpedFront:
    """Cepstra of shape (n_frames, n_warps, n_ceps): the same speech as from vocal tracts of several lengths."""

    warps: Sequence[float] = (0.84, 0.92, 1.0, 1.08, 1.16)
    base: FrontEnd = FrontEnd(8000, 8, n_mels=24, fmin=100, c0=True)  # noqa: RUF009 - it is frozen

    @property
    def rate(self) -> int:
        return self.base.rate

    def __call__(self, samples: np.ndarray) -> Utterance:
        versions = self.base.at_warps(samples, self.warps)
        cepstra = np.stack([version.cepstra for version in versions], axis=1)
        return versions[0]._replace(cepstra=cepstra)


class Supervectors(BaseEstimator):
    """How far an utterance pulls each Gaussian of a UBM, and how often it visits each, over all its warps.

    Parameters
    ----------
    n_gaussians : int
        At most; each gets 100 training frames or more.
    frames : Modulations, ShiftedDeltas, or a function like them
    relevance : float
        Of the adaptation, in frames.
    visits : float
        The weight of the visits beside that of the means.
    """

    def __init__(
        self, n_gaussians: int = 512, frames: Frames = _MODULATIONS, relevance: float = 4, visits: float = 0.3
    ) -> None:
        self.n_gaussians = n_gaussians
        self.frames = frames
        self.relevance = relevance
        self.visits = visits

    def fit(self, utterances: Sequence[Utterance]) -> Self:
        """Train the UBM, on one warp of each utterance."""
        sequences = []
        for turn, row in enumerate(spread(len(utterances), _UBM_UTTERANCES)):
            versions = self._frames_by_warp(utterances[row])
            frames = versions[turn % len(versions)]
            sequences.append(frames[:_UBM_FRAMES].copy())  # a view would keep all the frames in memory
        n_frames = sum(map(len, sequences))
        n_gaussians = min(self.n_gaussians, 1 + n_frames // 100)
        self.ubm_ = UBM(n_gaussians, max_iter=8).fit(sequences)
        return self

    def transform(self, utterances: Sequence[Utterance]) -> np.ndarray:
        """A float16 row for each utterance."""
        in_memory = not isinstance(utterances, Lazy)
        return np.concatenate(
            pmap(self._vectors, chunks(utterances, 8), label="Supervectors", local=in_memory)
        )

    def _frames_by_warp(self, utterance: Utterance) -> Lazy[np.ndarray]:
        cepstra = utterance.cepstra
        by_warp = cepstra.swapaxes(0, 1) if cepstra.ndim == 3 else [cepstra]
        return Lazy(lambda warped: self.frames(warped, utterance.speech), list(by_warp))

    def _vectors(self, utterances: Sequence[Utterance]) -> np.ndarray:
        return np.array([self._vector(utterance) for utterance in utterances], np.float16)

    def _vector(self, utterance: Utterance) -> np.ndarray:
        ubm = self.ubm_
        statistics = [ubm.statistics(frames) for frames in self._frames_by_warp(utterance)]
        counts = np.mean([counts for counts, _ in statistics], axis=0)
        sums = np.mean([sums for _, sums in statistics], axis=0)
        deviations = np.sqrt(ubm.variances_ * (counts[:, None] + self.relevance))
        pulls = (sums - counts[:, None] * ubm.means_) / deviations
        visits = np.sqrt(counts / counts.sum()) - np.sqrt(ubm.weights_)
        return np.concatenate([_unit(pulls.ravel()), self.visits * _unit(visits)])


class IVectors(BaseEstimator):
    """I-vectors, by default of the shifted delta cepstra of `IVECTOR_FRONT`."""

    needs_refitting = True

    def __init__(
        self, rank: int = 200, n_gaussians: int = 128, seed: int | None = 0, frames: Frames = _SHIFTED_DELTAS
    ) -> None:
        self.rank = rank
        self.n_gaussians = n_gaussians
        self.seed = seed
        self.frames = frames

    def fit(self, utterances: Sequence[Utterance]) -> Self:
        """Train the UBM and the total-variability matrix."""
        extractor = IVectorExtractor(self.rank, self.n_gaussians, random_state=self.seed)
        self.extractor_ = extractor.fit(Lazy(partial(_frames, self.frames), utterances))
        return self

    def transform(self, utterances: Sequence[Utterance]) -> np.ndarray:
        """A row for each utterance."""
        return self.extractor_.transform(Lazy(partial(_frames, self.frames), utterances))


class WhisperStates(BaseEstimator):
    """The mean state of the top `share` of the layers that a `WhisperFront` has run.

    With `decoder`, that is scaled to length 1, and followed by the decoder's state, likewise, and by its logits.
    """

    def __init__(self, share: float = 1 / 3, decoder: bool = False) -> None:
        self.share = share
        self.decoder = decoder

    def fit(self, states: Sequence[Any]) -> Self:
        """There is nothing to learn."""
        return self

    def transform(self, states: Sequence[WhisperFeatures]) -> np.ndarray:
        """A row for each utterance."""
        return np.array([self._vector(features) for features in states], float)

    def _vector(self, features: WhisperFeatures) -> np.ndarray:
        n_top = max(1, round(self.share * len(features.means)))
        mean = features.means[-n_top:].mean(axis=0)
        if not self.decoder:
            return mean
        if not len(features.logits):
            raise InputError(
                "Whisper's decoder needs all the layers of a multilingual checkpoint. "
                "With this front end, use WhisperStates() and a classifier without n_logits."
            )
        return np.concatenate([_unit(mean), _unit(features.state), features.logits])


def _frames(frames: Frames, utterance: Utterance) -> np.ndarray:
    if utterance.cepstra.ndim != 2:
        raise InputError("I-vectors take the cepstra of a FrontEnd, not those of several warps.")
    return frames(utterance.cepstra, utterance.speech)


def _unit(x: np.ndarray) -> np.ndarray:
    return x / max(float(np.linalg.norm(x)), 1e-9)
