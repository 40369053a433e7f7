"""The ergodic hidden Markov model with diagonal Gaussian mixtures."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from voxspace.errors import InputError
from voxspace.models import gaussians, products
from voxspace.models.frames import Block, Frames, blocks, over_chunks
from voxspace.models.recursions import backward, forward, weigh
from voxspace.sequences import checked

#: Past this squared distance of a Gaussian from the centre, in its own deviations, float32 loses digits.
_MAX_SPREAD = 1e3


class ErgodicHMM(BaseEstimator):
    """A GMM-HMM in which every state can follow every other, trained by Baum-Welch.

    See the ``tfpc`` notebook. Sequences may be lazy and larger than memory.

    Parameters
    ----------
    n_states, n_mixtures : int
        The second counts the diagonal Gaussians of each state.
    tol : float
        Stop when the log-likelihood a frame gains less; 0 runs all `max_iter` iterations.
    variance_floor : float
        As a share of each feature's overall variance.

    Attributes
    ----------
    startprob_ : (n_states,) array
    transmat_ : (n_states, n_states) array
    weights_ : (n_states, n_mixtures) array
    means_, variances_ : (n_states, n_mixtures, n_features) arrays
    history_ : (n_iter_,) array
        The log-likelihood a frame before each update.
    converged_ : bool
        False if `max_iter` ended the training.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(200, 3))
    >>> near, far = ErgodicHMM(n_states=4).fit([x]).score_samples([x, x + 5])
    >>> bool(near > far)
    True
    """

    _needs_float64 = False

    def __init__(
        self,
        n_states: int = 24,
        n_mixtures: int = 2,
        max_iter: int = 20,
        tol: float = 1e-3,
        random_state: int | None = 0,
        variance_floor: float = 1e-3,
    ) -> None:
        self.n_states = n_states
        self.n_mixtures = n_mixtures
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.variance_floor = variance_floor

    def fit(self, sequences: Sequence[np.ndarray], y: object = None) -> Self:
        """Train on a list of (n_frames, n_features) arrays."""
        if self.n_mixtures < 1 or self.variance_floor <= 0:
            raise InputError("An HMM needs one Gaussian a state or more, and a variance floor above 0.")
        frames, rng = Frames(sequences), np.random.default_rng(self.random_state)
        floor = self.variance_floor * frames.variance
        means, variances = gaussians.initial_gaussians(frames, self.n_states, floor, rng)
        self._needs_float64 = False
        self.centre_ = frames.mean
        self.variances_ = np.repeat(variances[:, None], self.n_mixtures, axis=1)
        nudges = rng.normal(size=self.variances_.shape) * np.sqrt(self.variances_) / 3
        self.means_ = self.centre_ + means[:, None] + nudges - nudges.mean(axis=1, keepdims=True)
        self.weights_ = gaussians.probabilities(np.ones((self.n_states, self.n_mixtures)))
        self.startprob_ = gaussians.probabilities(np.ones(self.n_states))
        self.transmat_ = (np.eye(self.n_states) + self.startprob_) / 2
        step = partial(self._step, frames, floor)
        self.history_, self.converged_ = gaussians.iterate(step, self.max_iter, self.tol)
        self.n_iter_ = len(self.history_)
        return self

    def score_samples(self, sequences: Sequence[np.ndarray]) -> np.ndarray:
        """The log-likelihood of each sequence."""
        check_is_fitted(self)
        if self._suits_fast_recursion():
            score = partial(_score, self._packed(), self.centre_)
        else:
            score = partial(_score_in_logarithms, self.to_hmmlearn())
        return np.concatenate([[], *over_chunks(score, sequences)])

    @classmethod
    def from_hmmlearn(cls, model: Any) -> Self:
        """A copy of a fitted ``GMMHMM`` or ``GaussianHMM`` with diagonal or spherical covariances.

        Probabilities of zero stay zero. Such a model, or one with very narrow Gaussians, is scored at
        hmmlearn's speed, since the fast recursion would be wrong for it. `fit` starts afresh.
        """
        weights, means, variances = _emissions(model)
        hmm = cls(*weights.shape)
        hmm.startprob_ = np.array(model.startprob_, float)
        hmm.transmat_ = np.array(model.transmat_, float)
        hmm.weights_ = weights
        hmm.means_ = means
        hmm.variances_ = variances
        hmm.centre_ = means.mean(axis=(0, 1))
        spread = np.sum((means - hmm.centre_) ** 2 / variances, axis=-1)
        hmm._needs_float64 = bool(spread.max() > _MAX_SPREAD)
        return hmm

    def to_hmmlearn(self) -> Any:
        """The same model as an ``hmmlearn.hmm.GMMHMM``, for Viterbi decoding and sampling."""
        from hmmlearn.hmm import GMMHMM

        check_is_fitted(self)
        model = GMMHMM(self.n_states, self.n_mixtures, covariance_type="diag", init_params="")
        model.n_features, model.covars_ = len(self.centre_), self.variances_.copy()
        for name in ("startprob_", "transmat_", "weights_", "means_"):
            setattr(model, name, getattr(self, name).copy())
        return model

    def _suits_fast_recursion(self) -> bool:
        """It floors the densities, which is harmless only if every state stays within reach, as `fit` ensures."""
        least = min(self.startprob_.min(), self.transmat_.min(), self.weights_.min())
        return least > gaussians.MIN_PROBABILITY / 2 and not self._needs_float64

    def _packed(self) -> _Packed:
        n_states, n_mixtures = self.weights_.shape
        if self.startprob_.shape != (n_states,) or self.transmat_.shape != (n_states, n_states):
            raise InputError(f"The start and transition probabilities are not those of {n_states} states.")
        parts = (self.weights_, self.means_ - self.centre_, self.variances_)
        by_mixture = [part.swapaxes(0, 1).reshape(-1, *part.shape[2:]) for part in parts]
        return _Packed(
            start=products.padded(self.startprob_[None]),
            transitions=products.padded(self.transmat_),
            reverse=products.padded(self.transmat_.T),
            spare=1 - products.padded(np.ones((1, n_states))),
            emissions=gaussians.coefficients(*by_mixture),
            n_mixtures=n_mixtures,
        )

    def _by_state(self, columns: np.ndarray) -> np.ndarray:
        """The columns of packed Gaussians as an (n_states, n_mixtures, n_rows) array."""
        return columns[:, : self.weights_.size].reshape(-1, self.n_mixtures, self.n_states).T.copy()

    def _step(self, frames: Frames, floor: np.ndarray) -> float:
        log_likelihood, first, pairs, sums = frames.total(partial(_expect, self._packed()))
        sums = self._by_state(sums)
        centred = self.means_ - self.centre_
        means, self.variances_ = gaussians.reestimate(sums, centred, self.variances_, floor)
        self.means_ = means + self.centre_
        self.weights_ = gaussians.probabilities(sums[..., -1])
        self.startprob_ = gaussians.probabilities(self._by_state(first[None]).sum(axis=(1, 2)))
        self.transmat_ = gaussians.probabilities(self.transmat_ * pairs[:, : self.n_states])
        return float(log_likelihood) / frames.n


def _emissions(model: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Checked copies of an hmmlearn model's weights, means and variances, by state and Gaussian."""
    from hmmlearn.hmm import GMMHMM, GaussianHMM

    name = type(model).__name__
    if not isinstance(model, GMMHMM | GaussianHMM):
        raise InputError(f"An ErgodicHMM is made from hmmlearn's GMMHMM or GaussianHMM, not from a {name}.")
    if model.covariance_type not in ("diag", "spherical"):
        raise InputError(f"An ErgodicHMM takes diag or spherical covariances, not {model.covariance_type}.")
    try:
        model._check()
        if isinstance(model, GMMHMM):
            weights, covariances = model.weights_, model.covars_
        else:  # its public covars_ has the wrong shape after a spherical fit
            weights, covariances = np.ones((model.n_components, 1)), model._covars_
        weights = np.array(weights, float)
        means = np.array(model.means_, float).reshape(*weights.shape, model.n_features)
        variances = np.reshape(covariances, (*weights.shape, -1)) * np.ones_like(means)
    except (AttributeError, ValueError) as error:
        raise InputError(f"This {name} is not fitted, or its parameters do not agree: {error}") from error
    if not (np.isfinite(means).all() and np.isfinite(variances).all() and variances.min() > 0):
        raise InputError(f"This {name} needs finite means, and finite variances above 0.")
    return weights, means, variances


class _Packed(NamedTuple):
    """A model as the recursions take it."""

    start: np.ndarray
    transitions: np.ndarray
    reverse: np.ndarray
    spare: np.ndarray
    emissions: np.ndarray
    n_mixtures: int


def _forward(model: _Packed, block: Block) -> tuple[np.ndarray, ...]:
    densities, peaks = gaussians.densities(model.emissions, block.rows)
    b = products.empty(len(peaks), len(model.transitions))
    alpha = products.empty(*b.shape)
    c = np.empty_like(peaks)
    forward(densities, model.n_mixtures, block.lengths, model.start, model.transitions, b, alpha, c)
    return np.add.reduceat(peaks + np.log(c), block.starts, dtype=float), densities, b, alpha, c


def _score(model: _Packed, centre: np.ndarray, sequences: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([_forward(model, block)[0] for block in blocks(sequences, centre)])


def _score_in_logarithms(model: Any, sequences: Sequence[np.ndarray]) -> np.ndarray:
    scores = []
    for x in sequences:
        if not np.isfinite(checked(x, model.n_features)).all():
            raise InputError("A sequence holds NaN or infinity.")
        with np.errstate(divide="ignore"):  # the logarithm of a weight of zero
            scores.append(model.score(x))
    return np.array(scores)


def _expect(model: _Packed, block: Block) -> tuple[np.ndarray, ...]:
    """The log-likelihood, first frames' posteriors, transitions' counts over their probabilities, and sums."""
    log_likelihoods, posteriors, b, alpha, c = _forward(model, block)
    n_states = len(model.transitions)
    shares = products.empty(*b.shape)
    backward(block.lengths, model.reverse, b, alpha, c, shares)
    pairs = products.weighted_sums(alpha[:-1], b[1:], n_states)
    weigh(posteriors, n_states, model.n_mixtures, shares, model.spare)
    sums = products.weighted_sums(block.rows, posteriors[:-1])
    return log_likelihoods.sum(), posteriors[block.starts].sum(axis=0), pairs, sums
