"""Language identification with a filter and an ergodic HMM for each language."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from voxspace.errors import InputError
from voxspace.features import Utterance, deltas, subtract_mean
from voxspace.lazy import Lazy
from voxspace.models import ErgodicHMM
from voxspace.storage.cache import cached
from voxspace.subspace import TFPC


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
    def train(cls, system: HMMSystem, utterances: Sequence[Utterance]) -> Self:
        """Fit both. TFPC filters that differ only in their components share one cached covariance."""
        unfitted = HMMSystem(_fresh(system.filter), clone(system.hmm), system.n_ceps, system.vad)
        transformer, hmm = _train(unfitted, utterances)
        return cls(system, unfitted.filter if transformer is None else transformer, hmm)

    def frames(self, utterances: Sequence[Utterance]) -> Lazy[np.ndarray]:
        """What this language's HMM sees of each utterance."""
        return Lazy(partial(self.system.frames, self.filter), utterances)

    def score(self, utterances: Sequence[Utterance]) -> np.ndarray:
        """Each utterance's log-likelihood a frame."""
        totals = self.hmm.score_samples(self.frames(utterances))
        if self.system.discarded:
            totals += [self._discarded_term(utterance) for utterance in utterances]
        return totals / [self.system.mask(utterance).sum() for utterance in utterances]

    def _discarded_term(self, utterance: Utterance) -> float:
        """The discarded components' log-density, under Gaussians whose variances are their eigenvalues."""
        tfpc = self.filter
        variances = np.maximum(np.delete(tfpc.spectrum_, tfpc.indices_), 1e-9 * tfpc.spectrum_[0])
        whitening = (np.delete(tfpc.basis_, tfpc.indices_, axis=0).T / np.sqrt(variances)).astype(np.float32)
        z = tfpc.expand(self.system.cepstra(utterance), self.system.mask(utterance)) @ whitening
        return -(np.square(z).sum(dtype=float) + len(z) * np.log(2 * np.pi * variances).sum()) / 2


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


@cached
def _train(system: HMMSystem, utterances: Sequence[Utterance]) -> tuple[Any, ErgodicHMM]:
    """The fitted transformer, or None for a function, which has nothing to keep; and the fitted HMM."""
    transformer = _fit_transformer(system, utterances) if _is_transformer(system.filter) else None
    fitted = system.filter if transformer is None else transformer
    return transformer, clone(system.hmm).fit(Lazy(partial(system.frames, fitted), utterances))


def _fit_transformer(system: HMMSystem, utterances: Sequence[Utterance]) -> Any:
    transformer = _fresh(system.filter)
    if type(transformer) is TFPC:
        shared = replace(system, filter=TFPC(transformer.order), hmm=ErgodicHMM())
        return _all_components(shared, utterances).select(transformer.components)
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
    masks = Lazy(system.mask, utterances)
    return clone(system.filter).fit(Lazy(system.cepstra, utterances), masks=masks)
