"""Language identification with a filter and an ergodic HMM for each language."""

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from voxspace.errors import InputError
from voxspace.features import Utterance, deltas, subtract_mean
from voxspace.lazy import Lazy
from voxspace.models import ErgodicHMM
from voxspace.models.frames import over_chunks
from voxspace.storage.cache import cached
from voxspace.subspace import TFPC

_BATCH_FRAMES = 6000  # scored by every language while they are in the processor's cache
_HELD_BYTES = 2**26  # training frames beyond this are filtered again on each pass


@dataclass(frozen=True)
class WithDeltas:
    """The paper's reference filter: cepstra beside their slopes over `order` frames each side."""

    order: int = 4

    def __call__(self, cepstra: np.ndarray) -> np.ndarray:
        return np.hstack([cepstra, deltas(cepstra, self.order)])


@dataclass(frozen=True)
class HMMSystem:
    """The unfitted parts of a recogniser, of which each language gets copies. See the ``tfpc`` notebook.

    Attributes
    ----------
    filter : function, transformer, class of one, or None
        A function takes one clip's (n_frames, n_ceps) cepstra, less their mean, to (n_frames, d) frames.
        A transformer, such as `TFPC`, has ``fit`` and ``transform`` on lists of such arrays. Both get whole
        clips; a ``fit`` that takes ``masks`` is also told which frames are used. None leaves the cepstra.
    n_ceps : int or None
        How many leading cepstra the filter gets; None for all.
    vad : bool
        Drop the frames that are not speech, after the filter has taken their context.
    discarded : bool
        Add the log-density of the components that TFPC discards, so that all languages score the same data.
    """

    filter: Any = None
    hmm: ErgodicHMM = field(default_factory=ErgodicHMM)
    n_ceps: int | None = None
    vad: bool = True
    discarded: bool = False

    def __post_init__(self) -> None:
        if self.discarded and type(_fresh(self.filter)) is not TFPC:
            raise InputError("The discarded term needs TFPC itself as the filter.")

    def mask(self, utterance: Utterance) -> np.ndarray:
        """The frames that are used."""
        return utterance.speech.copy() if self.vad else np.ones_like(utterance.speech)

    def cepstra(self, utterance: Utterance) -> np.ndarray:
        """All frames' cepstra, less the mean of those used. The array is new, so a filter may write to it."""
        return subtract_mean(utterance.cepstra[:, : self.n_ceps], self.mask(utterance))

    def fit_filter(self, utterances: Sequence[Utterance]) -> Any:
        """A fitted copy of the filter. TFPCs that differ only in their components share one cached covariance."""
        fresh = _fresh(self.filter)
        if type(fresh) is TFPC:
            complete = HMMSystem(TFPC(fresh.order), n_ceps=self.n_ceps, vad=self.vad)
            return _all_components(complete, utterances).select(fresh.components)
        return _fit_transformer(fresh, self, utterances) if _is_transformer(fresh) else fresh

    def frames(self, fitted: Any, utterance: Utterance) -> np.ndarray:
        """What the HMM sees through a fitted filter."""
        cepstra = self.cepstra(utterance)
        mask = self.mask(utterance)
        if fitted is None:
            return cepstra[mask]
        if type(fitted) is TFPC:
            return fitted.filter(cepstra, mask)
        return _filtered(fitted, cepstra, mask)


@dataclass(frozen=True)
class LanguageHMM:
    """One language's fitted copies of a system's filter and HMM."""

    system: HMMSystem
    filter: Any
    hmm: ErgodicHMM

    @classmethod
    def train(cls, system: HMMSystem, utterances: Sequence[Utterance], fitted: Any = None) -> Self:
        """Fit both, or the HMM alone if the filter is given `fitted`."""
        if fitted is None:
            fitted = system.fit_filter(utterances)
        filtering = HMMSystem(fitted, clone(system.hmm), system.n_ceps, system.vad)
        return cls(system, fitted, _fit_hmm(filtering, utterances))

    def frames(self, utterances: Sequence[Utterance]) -> Lazy[np.ndarray]:
        """What this language's HMM sees of each utterance."""
        return Lazy(partial(self.system.frames, self.filter), utterances)

    def score(self, utterances: Sequence[Utterance]) -> np.ndarray:
        """Each utterance's log-likelihood a frame."""
        parts = over_chunks(partial(score_languages, [self]), utterances)
        return np.concatenate([np.empty((0, 1)), *parts])[:, 0]


def score_languages(models: Sequence[LanguageHMM], utterances: Sequence[Utterance]) -> np.ndarray:
    """The (n_utterances, n_models) log-likelihoods a frame, under one system's models.

    Each utterance is read once, and what the languages' filters have in common is done once.
    """
    system = models[0].system
    rows = []
    for batch in _batches(utterances):
        totals = _tfpc_totals(models, batch) if type(models[0].filter) is TFPC else _totals(models, batch)
        lengths = [system.mask(utterance).sum() for utterance in batch]
        rows.append((totals / lengths).T)
    return np.concatenate(rows)


def _batches(utterances: Sequence[Utterance]) -> Iterator[list[Utterance]]:
    batch = []
    n_frames = 0
    for count, utterance in enumerate(utterances, 1):
        batch.append(utterance)
        n_frames += len(utterance.speech)
        if n_frames >= _BATCH_FRAMES or count == len(utterances):
            yield batch
            batch = []
            n_frames = 0


def _totals(models: Sequence[LanguageHMM], batch: list[Utterance]) -> np.ndarray:
    if _is_transformer(models[0].filter):
        return np.array([model.hmm.score_samples(list(model.frames(batch))) for model in models])
    frames = list(models[0].frames(batch))
    return np.array([model.hmm.score_samples(frames) for model in models])


def _tfpc_totals(models: Sequence[LanguageHMM], batch: list[Utterance]) -> np.ndarray:
    """Every clip has lost its mean, so every language's mean is zero and their expanded frames are the same."""
    system = models[0].system
    stacks = [models[0].filter.expand(system.cepstra(each), system.mask(each)) for each in batch]
    totals = []
    for model in models:
        weights = model.filter.components_.T.astype(stacks[0].dtype)
        total = model.hmm.score_samples([stack @ weights for stack in stacks])
        if system.discarded:
            total += _discarded_terms(model.filter, stacks)
        totals.append(total)
    return np.array(totals)


def _discarded_terms(tfpc: TFPC, stacks: list[np.ndarray]) -> list[float]:
    """The discarded components' log-densities, under Gaussians whose variances are their eigenvalues."""
    variances = np.maximum(np.delete(tfpc.spectrum_, tfpc.indices_), 1e-9 * tfpc.spectrum_[0])
    whitening = (np.delete(tfpc.basis_, tfpc.indices_, axis=0).T / np.sqrt(variances)).astype(np.float32)
    constant = np.log(2 * np.pi * variances).sum()
    return [-(np.square(stack @ whitening).sum(dtype=float) + len(stack) * constant) / 2 for stack in stacks]


def _is_transformer(filter: Any) -> bool:
    return hasattr(filter, "fit") and hasattr(filter, "transform")


def _name(filter: Any) -> str:
    return getattr(filter, "__name__", type(filter).__name__)


def _fresh(filter: Any) -> Any:
    """A function as it is, and a transformer or its class as an unfitted instance."""
    if inspect.isclass(filter):
        try:
            filter = filter()
        except TypeError as error:
            raise InputError(f"The filter {_name(filter)} needs arguments: give an instance.") from error
    if _is_transformer(filter):
        return clone(filter, safe=False)
    if filter is not None and not callable(filter):
        raise InputError(f"A filter is a function, or has fit and transform; a {_name(filter)} is neither.")
    return filter


def _filtered(filter: Any, cepstra: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The used frames of a filter's output, checked."""
    outputs = list(filter.transform([cepstra])) if _is_transformer(filter) else [filter(cepstra)]
    name = _name(filter)
    if len(outputs) != 1:
        raise InputError(f"The filter {name} must give a list with one array for each sequence.")
    try:
        frames = np.asarray(outputs[0])
    except ValueError as error:
        raise InputError(f"The filter {name} gave rows of unequal lengths.") from error
    if frames.ndim != 2 or len(frames) != len(mask) or frames.size == 0:
        raise InputError(
            f"The filter {name} must give a row for each frame, an array of shape ({len(mask)}, d), "
            f"but gave a {type(outputs[0]).__name__} of shape {frames.shape}."
        )
    if frames.dtype.kind not in "biuf":
        raise InputError(f"The filter {name} must give real numbers, but gave {frames.dtype}.")
    used = frames[mask]
    if not np.isfinite(used).all():
        raise InputError(f"The filter {name} gave NaN or infinity.")
    return used


def _held(arrays: Lazy[np.ndarray]) -> Sequence[np.ndarray]:
    """The arrays in a list if they are small enough, since a fit passes over them several times."""
    held = []
    size = 0
    for array in arrays:
        held.append(array)
        size += array.nbytes
        if size > _HELD_BYTES:
            return arrays
    return held


@cached
def _fit_hmm(system: HMMSystem, utterances: Sequence[Utterance]) -> ErgodicHMM:
    """For a system whose filter is fitted."""
    return clone(system.hmm).fit(_held(Lazy(partial(system.frames, system.filter), utterances)))


def _fit_transformer(transformer: Any, system: HMMSystem, utterances: Sequence[Utterance]) -> Any:
    options = {}
    if _takes_masks(transformer):
        options["masks"] = [system.mask(utterance) for utterance in utterances]
    try:
        transformer.fit([system.cepstra(utterance) for utterance in utterances], **options)
    except ValueError as error:
        raise InputError(
            f"The filter {_name(transformer)} could not be fitted to a list of (n_frames, n_ceps) arrays, "
            f"one for each clip: {error}"
        ) from error
    return transformer


def _takes_masks(transformer: Any) -> bool:
    """Whether its ``fit`` names them, or is that of a subclass of TFPC and passes keywords on."""
    arguments = inspect.getfullargspec(transformer.fit)
    if "masks" in arguments.args + arguments.kwonlyargs:
        return True
    return isinstance(transformer, TFPC) and arguments.varkw is not None


@cached
def _all_components(system: HMMSystem, utterances: Sequence[Utterance]) -> TFPC:
    masks = _held(Lazy(system.mask, utterances))
    return clone(system.filter).fit(_held(Lazy(system.cepstra, utterances)), masks=masks)
