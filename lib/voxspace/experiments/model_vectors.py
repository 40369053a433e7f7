"""The vectors that a trained language model makes of a corpus."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import eigh
from sklearn.random_projection import SparseRandomProjection
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted

from voxspace.corpus import Corpus
from voxspace.corpus.corpus import LABELS
from voxspace.errors import InputError
from voxspace.limits import MAX_WIDTH
from voxspace.protocols.extraction import extract
from voxspace.systems import LanguageIdentifier
from voxspace.systems.heard import were_heard
from voxspace.systems.language.labelled import LabelledFront

_BATCH = 1024  # rows or columns that are held in double precision at once


def require_vectors(model: object) -> LanguageIdentifier:
    """The model, if it is one that makes vectors."""
    if not isinstance(model, LanguageIdentifier):
        raise InputError("Vectors come from a language model, and this is not one.")
    check_is_fitted(model)
    if model.encoder_ is None:
        raise InputError(
            "This model has no vectors: it scores frames directly, as the HMM systems reference and tfpc do. "
            "Train another, such as classic, lfda or whisper."
        )
    return model


def model_vectors(
    model: LanguageIdentifier, corpus: Corpus, *, skip_bad: bool = False, full_width: bool = False
) -> Corpus:
    """A corpus of the vectors that the model's classifier is given, with the labels of `corpus`.

    Vectors too wide for `load_corpus` are narrowed without the labels, unless `full_width`. The notes say how.
    """
    encoder: Any = require_vectors(model).encoder_
    corpus, features = extract(corpus, LabelledFront(model.front_, model.finder_), skip_bad=skip_bad)
    vectors = np.asarray(encoder.transform(features))
    notes = [*corpus.notes, *_training_notes(model, corpus)]
    width = vectors.shape[1]
    if width > MAX_WIDTH:
        note = f"The model's vectors have {width:,} values, and voxspace reads at most {MAX_WIDTH:,}."
        if not full_width:
            vectors, how = narrowed(vectors, MAX_WIDTH)
            note = f"{note} {how} --full-width keeps them as they are, for other tools."
        notes.append(note)
    table = corpus.table[["id", *LABELS, "repetition", "duration"]]
    items = vectors.astype(np.promote_types(vectors.dtype, np.float32))
    return replace(
        corpus, layout="embeddings", content="vectors", table=table, items=items, notes=tuple(notes)
    )


def narrowed(vectors: np.ndarray, width: int) -> tuple[np.ndarray, str]:
    """A linear map of the rows to at most `width` values, exact if they are no more than that, and its description."""
    n_items, n_values = vectors.shape
    if n_items > width:
        projection = SparseRandomProjection(width, random_state=0).fit(vectors[:1])
        parts = [
            projection.transform(vectors[rows].astype(np.float32)) for rows in gen_batches(n_items, _BATCH)
        ]
        how = f"They were narrowed to {width:,} by a fixed random projection, which keeps distances only roughly."
        return np.concatenate(parts), how
    products = np.zeros((n_items, n_items))
    for columns in gen_batches(n_values, _BATCH):
        part = vectors[:, columns].astype(float)
        products += part @ part.T
    squares, axes = eigh(products, overwrite_a=True)
    axes *= np.sqrt(squares.clip(0))
    how = (
        f"They were rotated into the {n_items:,} dimensions that they span, which keeps every length and distance. "
        "The axes belong to this file alone, so export all the items that you will compare at once."
    )
    return axes[:, ::-1].astype(np.float32), how


def _training_notes(model: LanguageIdentifier, corpus: Corpus) -> list[str]:
    risk = "may be unlike those of new recordings, and errors measured on them too low."
    digests = getattr(model, "heard_", None)
    if digests is None:
        return [f"This model does not record what it was trained on. The vectors of any such items {risk}"]
    heard, _ = were_heard(corpus, digests)
    if not heard.any():
        return []
    return [f"The model was trained on {heard.sum():,} of these {len(corpus):,} items. Their vectors {risk}"]
