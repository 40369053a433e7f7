"""Which recordings a model was trained on, as digests that hold no sound and no name.

Copies and renamed files are recognised. A file that was encoded anew or edited is not.
"""

import hashlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import numpy as np

from voxspace.storage.schema import Integers, Schema

if TYPE_CHECKING:
    from voxspace.corpus import Corpus


class SavedHeard(Schema):
    """What `heard` gave, in a model's file."""

    digests: Annotated[np.ndarray, Integers("digests")]


def heard(corpus: "Corpus") -> np.ndarray:
    """The sorted uint64 digests of a corpus's items, and of the files that they are parts of."""
    return np.unique(_digests([*corpus.item_digests, *(clip.content for clip in corpus.clips)]))


def were_heard(corpus: "Corpus", digests: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each item's sound is among what `heard` gave, and whether any part of its file is."""
    from voxspace.corpus.audio.clip import Clip

    def among(texts: Iterable[str]) -> np.ndarray:
        return np.isin(_digests(texts), digests)

    clips = corpus.clips
    same_file = among(clip.content for clip in clips)
    same_item = among(corpus.item_digests)
    whole_file = among(Clip(clip.path, clip.content, 0).digest for clip in clips)
    whole_channel = among(Clip(clip.path, clip.content, 0, channel=clip.channel).digest for clip in clips)
    is_whole = np.array([(clip.start, clip.end, clip.channel) == (0, None, None) for clip in clips], bool)
    return same_item | whole_file | whole_channel | (is_whole & same_file), same_file


def _digests(texts: Iterable[str]) -> np.ndarray:
    return np.frombuffer(b"".join(hashlib.sha256(text.encode()).digest()[:8] for text in texts), "<u8")
