"""Features of a whole corpus, computed in parallel and read back from the cache when needed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from voxspace.corpus.audio.clip import Clip
from voxspace.corpus.listing import MOST_NAMED, some
from voxspace.errors import InputError, or_skip
from voxspace.lazy import Lazy, chunks
from voxspace.parallel import pmap, read_together
from voxspace.storage.cache import cached, keys_of
from voxspace.storage.digest import UndigestableError, digest
from voxspace.storage.kept import Kept

if TYPE_CHECKING:
    from voxspace.corpus.corpus import Corpus

_CLIPS_A_TASK = 32  # at least
_TASKS = 128  # about the most, since each leaves a file in the cache


def extract(
    corpus: Corpus, front: Callable[[np.ndarray], Any], *, rate: int | None = None, skip_bad: bool = False
) -> tuple[Corpus, Lazy[Any]]:
    """Apply `front` to every clip, and return the corpus with a lazy sequence of the results.

    Parameters
    ----------
    front : callable
        A `FrontEnd`, or any function of your own. It is given one clip's mono float32 samples, and returns
        the features, or None if the clip holds no speech. It is called from several threads at once. The
        results of your own code never enter the cache: they are kept as long as the sequence is.
    rate : int, optional
        The rate in Hz at which `front` is given the samples. By default its attribute `rate`, or else the
        rate of the corpus's files, if they share one.
    skip_bad : bool
        Clips without speech are refused, all in one message. With this they are left out of the corpus and
        the sequence, and listed in the corpus's notes.

    Examples
    --------
    >>> from voxspace.corpus import load_corpus
    >>> corpus, peaks = extract(load_corpus("prompts"), lambda samples: abs(samples).max(), rate=8000)
    >>> len(peaks) == len(corpus)
    True
    """
    features = _lazy_features(corpus, front, rate, keep=True)
    kept = _speech_in(features)
    if kept.all():
        return corpus, features
    names = some(corpus.table["id"][~kept], MOST_NAMED)
    if not skip_bad or not kept.any():
        raise InputError(
            f"No speech in {(~kept).sum()} of the items of {corpus.name} (silent, steady or too short): "
            f"{names}.\nRemove them{or_skip()}."
        )
    corpus = replace(corpus.select(kept), notes=(*corpus.notes, f"Left out, holding no speech: {names}."))
    return corpus, features.take(np.flatnonzero(kept))


def holds_speech(
    corpus: Corpus,
    front: Callable[[np.ndarray], Any],
    *,
    rate: int | None = None,
    keep_features: bool = True,
) -> np.ndarray:
    """Whether each clip does. The features go into the cache too, unless `keep_features` is false."""
    return _speech_in(_lazy_features(corpus, front, rate, keep_features))


def spoken(features: Any) -> bool:
    """Whether a front end found speech."""
    return features is not None and bool(np.any(getattr(features, "speech", True)))


def _lazy_features(
    corpus: Corpus, front: Callable[[np.ndarray], Any], rate: int | None, keep: bool
) -> Lazy[Any]:
    clips = corpus.clips
    if not callable(front) or isinstance(front, type):
        raise InputError(
            f"A front end is a function of samples, or an object such as FrontEnd(), not {front!r}."
        )
    rate = _rate(corpus, front, rate)
    compute = partial(_features, front, rate)
    if not keep:
        return Lazy(compute, clips)
    try:
        digest(compute, clips[:1])
    except UndigestableError:
        return Lazy(Kept(compute), clips)
    stored = partial(_stored_features, front, rate)
    read_together(keys_of(stored, part) for part in chunks(clips, _CLIPS_A_TASK))
    return Lazy(stored, clips)


def _rate(corpus: Corpus, front: Callable[[np.ndarray], Any], given: int | None) -> int:
    stated = getattr(front, "rate", None)
    if given is not None and stated is not None and given != stated:
        raise InputError(f"rate is {given}, but the front end is made for {stated} Hz.")
    if given is not None:
        return given
    if stated is not None:
        return stated
    rates = corpus.table["rate"].unique()
    if len(rates) != 1:
        raise InputError(
            f"The files of {corpus.name} differ in rate. Say which the function needs, as in rate=8000."
        )
    return int(rates[0])


def _speech_in(features: Lazy[Any]) -> np.ndarray:
    parts = chunks(features, max(_CLIPS_A_TASK, len(features) // _TASKS))
    found = pmap(_spoken, parts, label="Features", local=isinstance(features.func, Kept))
    return np.array(list(chain(*found)), dtype=bool)


def _features(front: Callable[[np.ndarray], Any], rate: int, clip: Clip) -> Any:
    return front(clip.read(rate))


@cached
def _stored_features(front: Callable[[np.ndarray], Any], rate: int, clip: Clip) -> Any:
    return _features(front, rate, clip)


@cached
def _spoken(features: Lazy[Any]) -> list[bool]:
    return list(map(spoken, features))
