"""Which recordings a model was trained on, as digests that hold no sound and no name.

Copies, renamed files and lossless conversions are recognised. A file that was edited or encoded with loss is not.
"""

from __future__ import annotations

import hashlib
from typing import TYPE_CHECKING, Annotated

import numpy as np

from voxspace.storage.schema import Integers, Schema

if TYPE_CHECKING:
    from voxspace.corpus import Corpus

_MIX = -1  # in place of a channel
_END = 2**62  # of a recording, in milliseconds
_ROUNDING = 10  # milliseconds by which neighbouring spans may overlap


class SavedHeard(Schema):
    """What `heard` gave, in a model's file."""

    digests: Annotated[np.ndarray, Integers("spans", 4)]


def heard(corpus: Corpus) -> np.ndarray:
    """A sorted row for each item: a digest of its recording, its channel, and its start and end in milliseconds."""
    return np.unique(_spans(corpus), axis=0)


def were_heard(corpus: Corpus, digests: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each item shares sound with what `heard` gave, and whether any part of its recording does."""
    spans = _spans(corpus)
    firsts = np.searchsorted(digests[:, 0], spans[:, 0], side="left")
    lasts = np.searchsorted(digests[:, 0], spans[:, 0], side="right")
    same_file = lasts > firsts
    shared = np.zeros(len(spans), bool)
    for row in np.flatnonzero(same_file):
        _, channel, start, end = spans[row]
        _, channels, starts, ends = digests[firsts[row] : lasts[row]].T
        same_side = (channels == channel) | (channels == _MIX) | (channel == _MIX)
        overlap = np.minimum(ends, end) - np.maximum(starts, start)
        shared[row] = (same_side & (overlap > _ROUNDING)).any()
    return shared, same_file


def _spans(corpus: Corpus) -> np.ndarray:
    clips = corpus.clips
    sounds = corpus.table.get("sound", [clip.content for clip in clips])
    rows = [
        (
            int.from_bytes(hashlib.sha256(sound.encode()).digest()[:8], signed=True),
            _MIX if clip.channel is None else clip.channel,
            round(1000 * clip.start),
            _END if clip.end is None else round(1000 * clip.end),
        )
        for sound, clip in zip(sounds, clips, strict=True)
    ]
    return np.array(rows, np.int64).reshape(-1, 4)
