"""Turning a classifier's scores into probabilities, by what it makes of speakers that it has not heard."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.base import clone

from voxspace.errors import InputError
from voxspace.lazy import take
from voxspace.progress import track
from voxspace.scoring.folds import grouped_folds
from voxspace.storage.cache import cached
from voxspace.systems.language.designs import Design

# An encoder takes far longer to train than a classifier, so it is refitted for only as many folds as give
# this many held-out items, and for at least two. They measure an error of 30% to within about 3 points.
_ENOUGH_ITEMS = 300


class Fold(NamedTuple):
    """The rows that train a classifier and those held out from it, with what the encoder made of each."""

    train_rows: np.ndarray
    train_items: Any
    held_rows: np.ndarray
    held_items: Any


@cached
def encoded(encoder: Any, features: Sequence[Any]) -> tuple[Any, Any]:
    """The encoder fitted to these features, and what it makes of them."""
    fitted = clone(encoder).fit(features)
    return fitted, fitted.transform(features)


def held_out(
    parts: Design,
    features: Sequence[Any],
    items: Any,
    labels: np.ndarray,
    speakers: np.ndarray,
    visit: Callable[[Fold], None] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Scores of items by classifiers that have not heard their speakers, and those items' labels.

    `visit` is given each fold in turn.
    """
    folds = _folds_to_hold_out(labels, speakers)
    refit = getattr(parts.encoder, "needs_refitting", False)
    if refit:
        items_so_far = np.cumsum([held.sum() for held in folds])
        n_needed = 1 + int(np.searchsorted(items_so_far, _ENOUGH_ITEMS))
        folds = folds[: max(2, n_needed)]
    scores = []
    for held in track(folds, "Calibration", len(folds)):
        train_rows = np.flatnonzero(~held)
        held_rows = np.flatnonzero(held)
        if refit:
            encoder, train_items = encoded(parts.encoder, take(features, train_rows))
            held_items = encoder.transform(take(features, held_rows))
        else:
            train_items = take(items, train_rows)
            held_items = take(items, held_rows)
        classifier = clone(parts.classifier).fit(train_items, labels[train_rows], speakers[train_rows])
        scores.append(classifier.scores(held_items))
        if visit is not None:
            visit(Fold(train_rows, train_items, held_rows, held_items))
    return np.concatenate(scores), np.concatenate([labels[held] for held in folds])


def _folds_to_hold_out(labels: np.ndarray, speakers: np.ndarray) -> list[np.ndarray]:
    """A mask for each of five folds of speakers, but for those that hold the whole of a language."""
    fold_of_item = grouped_folds(labels, speakers, 5)
    folds = [fold_of_item == fold for fold in range(fold_of_item.max() + 1)]
    usable = [held for held in folds if set(labels[~held]) == set(labels)]
    if not usable:
        raise InputError("No speaker can be held out without losing a language. Add speakers.")
    return usable


def temperature(scores: np.ndarray, labels: np.ndarray) -> float:
    """The scale with the least cross-entropy. Platt's soft targets keep it finite where nothing is wrong."""
    n_items, n_languages = scores.shape
    doubt = 1 / (n_items + 2)  # for all the wrong languages together, however many they are
    is_true_language = labels[:, None] == np.arange(n_languages)
    soft_targets = np.where(is_true_language, 1 - doubt, doubt / (n_languages - 1))
    weighted_targets = soft_targets / np.bincount(labels)[labels, None]  # each language counts equally
    unit = 1 / max(float(scores.std(axis=1).mean()), 1e-9)

    def loss(scale: float) -> float:
        return -np.sum(weighted_targets * log_softmax(scale * unit * scores, axis=1))

    return float(unit * minimize_scalar(loss, bounds=(1e-3, 30)).x)
