"""Features of a whole corpus, computed in parallel and read back from the cache when needed."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from voxspace.corpus.audio.clip import Clip
from voxspace.errors import InputError
from voxspace.lazy import Lazy, chunks
from voxspace.parallel import pmap
from voxspace.storage.cache import cached

if TYPE_CHECKING:
    from voxspace.corpus.corpus import Corpus


class Front(Protocol):
    """A frozen dataclass that turns samples at `rate` into features, or into None if they hold no speech."""

    @property
    def rate(self) -> int: ...

    def __call__(self, samples: np.ndarray, /) -> Any: ...


def extract(corpus: "Corpus", front: Front, *, skip_bad: bool = False) -> tuple["Corpus", Lazy[Any]]:
    """Apply `front` to every clip, and return the corpus with a lazy sequence of the results.

    Clips without speech are refused, all in one message. With `skip_bad` they are left out of both, and
    listed in the corpus's notes.
    """
    features = Lazy(partial(_features, front), corpus.clips)
    kept = holds_speech(corpus, front)
    if kept.all():
        return corpus, features
    names = ", ".join(corpus.table["id"][~kept])
    if not skip_bad or not kept.any():
        raise InputError(
            f"No speech in {(~kept).sum()} of the items of {corpus.name} (silent, steady or too short): "
            f"{names}.\nRemove them, or leave them out with skip_bad (-p skip_bad=true)."
        )
    corpus = replace(corpus.select(kept), notes=(*corpus.notes, f"Left out, holding no speech: {names}."))
    return corpus, features.take(np.flatnonzero(kept))


def holds_speech(corpus: "Corpus", front: Front) -> np.ndarray:
    """Whether each clip does. This fills the cache with the features."""
    features = Lazy(partial(_features, front), corpus.clips)
    return np.concatenate(pmap(_spoken, chunks(features, 32), label="Features"))


def spoken(features: Any) -> bool:
    """Whether a front end found speech."""
    return features is not None and bool(np.any(getattr(features, "speech", True)))


@cached
def _features(front: Front, clip: Clip) -> Any:
    return front(clip.read(front.rate))


@cached
def _spoken(features: Lazy[Any]) -> list[bool]:
    return list(map(spoken, features))
