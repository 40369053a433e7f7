"""Which items of a corpus may test a model, and their audio."""

from dataclasses import replace

import numpy as np

from voxspace.corpus import Corpus
from voxspace.errors import InputError
from voxspace.features.conditions import Condition
from voxspace.systems.heard import were_heard
from voxspace.systems.recordings import Audio


def noted(corpus: Corpus, note: str) -> Corpus:
    """The corpus with one more thing that its report must say."""
    return replace(corpus, notes=(*corpus.notes, note))


def without(corpus: Corpus, unwanted: np.ndarray, why: str) -> Corpus:
    """The other items, with a note that counts those left out."""
    if not unwanted.any():
        return corpus
    return noted(corpus.select(~unwanted), f"Left out, {why}: {unwanted.sum():,} of {len(corpus):,} items.")


def under_test(corpus: Corpus) -> np.ndarray:
    """Whether each item is in the test split; all are, where there is none."""
    marked = (corpus.table["split"] == "test").to_numpy()
    return marked if marked.any() else np.ones(len(corpus), bool)


def unheard(corpus: Corpus, model: object) -> Corpus:
    """The items that the model was not trained on, with notes on whatever else may flatter it."""
    digests = getattr(model, "heard_", None)
    if digests is None:
        return noted(
            corpus,
            "This model does not record what it was trained on, as none of format version 1 does. If it was "
            "trained on any of these recordings, the figures are too good. Retrain it to have that checked.",
        )
    heard, same_file = were_heard(corpus, digests)
    tested = under_test(corpus) & ~heard
    if not tested.any():
        raise InputError(
            f"The model was trained on every test item of {corpus.name}, so its errors on them would say nothing. "
            "Evaluate on other recordings, or mark some as test in a split column and train again."
        )
    speakers = corpus.table["speaker"]
    familiar = set(speakers[same_file]) & set(speakers[tested])
    rest = without(corpus, heard, "since the model was trained on them")
    if not familiar:
        return rest
    return noted(
        rest,
        f"The model was trained on other speech of {len(familiar):,} of the {speakers[tested].nunique():,} "
        "tested speakers, so the figures may be better than for strangers.",
    )


def recording(corpus: Corpus, row: int, condition: Condition | None = None, seed: int = 0) -> Audio:
    """An item as a user would hand it over: its path, or the samples of its span or channel at the file's rate."""
    clip = corpus.clips[row]
    if condition is None and (clip.start, clip.end, clip.channel) == (0, None, None):
        return clip.path
    rate = int(corpus.table["rate"].iloc[row])
    samples = clip.read(rate)
    if condition is not None:
        samples = condition(samples, rate, np.random.default_rng([seed, row]))
    return samples, rate
