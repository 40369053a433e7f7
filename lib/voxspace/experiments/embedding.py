"""A vector for every item of a language corpus, with nothing fitted on a split's test items."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from voxspace.corpus import Corpus
from voxspace.corpus.audio.clip import Clip
from voxspace.experiments.hmm_sweep import as_utterance, remembered
from voxspace.features import Utterance
from voxspace.lazy import Lazy
from voxspace.progress import track
from voxspace.protocols.extraction import extract, holds_speech
from voxspace.protocols.splits import Split
from voxspace.storage.cache import cached
from voxspace.systems.language.encoders import IVECTOR_FRONT, Frames, IVectors, WhisperStates
from voxspace.systems.language.whisper import Whisper
from voxspace.systems.language.whisper_front import WhisperFront

VectorsFor = Callable[[list[Split], int], list[np.ndarray]]


def embed(
    corpus: Corpus, whole: Corpus, method: IVectors | str, *, skip_bad: bool = False
) -> tuple[Corpus, VectorsFor]:
    """The usable items, and a function that gives all their vectors for each of some splits, under a seed.

    A corpus of vectors keeps them. Audio goes through the Whisper checkpoint that `method` names, or else
    through its extractor, trained on each split's training part and on the other languages of `whole`.
    """
    if corpus.content == "vectors":
        return corpus, partial(_repeated, corpus.vectors)
    if isinstance(method, str):
        corpus, states = extract(corpus, WhisperFront(Whisper.named(method)), skip_bad=skip_bad)
        note = f"The vectors are pooled encoder states of {method}, not i-vectors."
        return replace(corpus, notes=(*corpus.notes, note)), partial(
            _repeated, WhisperStates().transform(states)
        )
    corpus, utterances = extract(corpus, IVECTOR_FRONT, skip_bad=skip_bad)
    shared = whole.table[["language", "speaker"]].isin(corpus.table.to_dict("list")).any(axis="columns")
    background = whole.select(~shared.to_numpy())
    extra = background.select(holds_speech(background, IVECTOR_FRONT)).clips if len(background) else []
    read = partial(_with_frames, method.frames, utterances.func)
    everything = remembered(Lazy(read, [*corpus.clips, *extra]))
    items = everything[: len(corpus)]

    def vectors_for(splits: list[Split], seed: int) -> list[np.ndarray]:
        encoder = clone(method).set_params(seed=seed, frames=_ready_made)
        trainings = dict.fromkeys(tuple(split.train) for split in splits)
        found = {}
        for train in track(trainings, "I-vectors", len(trainings)):
            training = everything.take([*train, *range(len(corpus), len(everything))])
            found[train] = _ivectors(encoder, training, items)
        return [found[tuple(split.train)] for split in splits]

    return corpus, vectors_for


def _repeated(vectors: np.ndarray, splits: list[Split], seed: int) -> list[np.ndarray]:
    return [vectors] * len(splits)


def _with_frames(frames: Frames, read: Callable[[Clip], Utterance], clip: Clip) -> Utterance:
    """The extractor's frames in the place of cepstra, since every pass of every split needs the same ones."""
    utterance = read(clip)
    return as_utterance(frames(utterance.cepstra, utterance.speech))


def _ready_made(frames: np.ndarray, speech: np.ndarray) -> np.ndarray:
    return frames


@cached
def _ivectors(encoder: IVectors, training: Lazy[Any], items: Lazy[Any]) -> np.ndarray:
    return clone(encoder).fit(training).transform(items)
