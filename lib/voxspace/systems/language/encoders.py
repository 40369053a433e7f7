"""From an utterance's features to one vector. Encoders are fitted without labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from voxspace.features import FrontEnd, Utterance
from voxspace.features.dynamics import modulation_frames, shifted_delta_frames
from voxspace.lazy import Lazy
from voxspace.models import UBM, IVectorExtractor
from voxspace.models.frames import over_chunks

IVECTOR_FRONT = FrontEnd(8000, 7, c0=True)
_FRAMES = {"modulations": modulation_frames, "shifted deltas": shifted_delta_frames}
_UBM_UTTERANCES = 400  # at most, so that training takes a bounded time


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
        return versions[0]._replace(cepstra=np.stack([version.cepstra for version in versions], axis=1))


class Supervectors(BaseEstimator):
    """How far an utterance pulls each Gaussian of a UBM, and how often it visits each, over all its warps.

    Parameters
    ----------
    n_gaussians : int
        At most; each gets 100 training frames or more.
    frames : {"modulations", "shifted deltas"}
    relevance : float
        Of the adaptation, in frames.
    visits : float
        The weight of the visits beside that of the means.
    """

    def __init__(
        self, n_gaussians: int = 512, frames: str = "modulations", relevance: float = 4, visits: float = 0.3
    ) -> None:
        self.n_gaussians = n_gaussians
        self.frames = frames
        self.relevance = relevance
        self.visits = visits

    def fit(self, utterances: Sequence[Utterance]) -> Self:
        """Train the UBM, on one warp of each utterance."""
        rows = np.random.default_rng(0).permutation(len(utterances))[:_UBM_UTTERANCES]
        sequences = [self._frames(utterances[row], turn)[:3000].copy() for turn, row in enumerate(rows)]
        self.ubm_ = UBM(min(self.n_gaussians, 1 + sum(map(len, sequences)) // 100), 8).fit(sequences)
        return self

    def transform(self, utterances: Sequence[Utterance]) -> np.ndarray:
        """A float16 row for each utterance."""
        return np.concatenate(over_chunks(self._vectors, utterances))

    def _frames(self, utterance: Utterance, warp: int) -> np.ndarray:
        return _FRAMES[self.frames](utterance.cepstra[:, warp % utterance.cepstra.shape[1]], utterance.speech)

    def _vectors(self, utterances: Sequence[Utterance]) -> np.ndarray:
        ubm, rows = self.ubm_, []
        for utterance in utterances:
            warps = Lazy(partial(self._frames, utterance), range(utterance.cepstra.shape[1]))
            counts, sums = (np.mean(x, axis=0) for x in zip(*map(ubm.statistics, warps), strict=True))
            spread = np.sqrt(ubm.variances_ * (counts[:, None] + self.relevance))
            pulls = ((sums - counts[:, None] * ubm.means_) / spread).ravel()
            visits = np.sqrt(counts / counts.sum()) - np.sqrt(ubm.weights_)
            rows.append(np.concatenate([_unit(pulls), self.visits * _unit(visits)]))
        return np.array(rows, np.float16)


class IVectors(BaseEstimator):
    """I-vectors of the shifted delta cepstra of `IVECTOR_FRONT`."""

    def __init__(self, rank: int = 200, n_gaussians: int = 128, seed: int = 0) -> None:
        self.rank = rank
        self.n_gaussians = n_gaussians
        self.seed = seed

    def fit(self, utterances: Sequence[Utterance]) -> Self:
        extractor = IVectorExtractor(self.rank, self.n_gaussians, random_state=self.seed)
        self.extractor_ = extractor.fit(Lazy(_shifted_deltas, utterances))
        return self

    def transform(self, utterances: Sequence[Utterance]) -> np.ndarray:
        return self.extractor_.transform(Lazy(_shifted_deltas, utterances))


class WhisperStates(BaseEstimator):
    """The mean state of the top third of the layers that a `WhisperFront` has run."""

    def fit(self, states: Sequence[Any]) -> Self:
        return self

    def transform(self, states: Sequence[np.ndarray]) -> np.ndarray:
        return np.array([x[-max(1, round(len(x) / 3)) :, 0].mean(axis=0) for x in states], float)


def _shifted_deltas(utterance: Utterance) -> np.ndarray:
    return shifted_delta_frames(utterance.cepstra, utterance.speech)


def _unit(x: np.ndarray) -> np.ndarray:
    return x / max(float(np.linalg.norm(x)), 1e-9)
