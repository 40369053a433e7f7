"""Input: audio files, and corpora of every layout as one validated table."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from voxspace.corpus.audio.clip import Clip
    from voxspace.corpus.audio.reading import read_audio
    from voxspace.corpus.corpus import Corpus
    from voxspace.corpus.loading import load_corpus

__all__ = ["Clip", "Corpus", "load_corpus", "read_audio"]

_MODULES = {"Clip": "audio.clip", "Corpus": "corpus", "load_corpus": "loading", "read_audio": "audio.reading"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that reading one file does not wait for pandas."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
