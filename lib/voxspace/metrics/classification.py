"""Measures of closed-set identification."""

import numpy as np
from numpy.typing import ArrayLike

from voxspace.errors import InputError
from voxspace.metrics.intervals import Bootstrap, Estimate


def mean_class_error(y: ArrayLike, predicted: ArrayLike) -> float:
    """The error rate of each class, averaged over classes: the LFDA paper's cost (11). Not Cavg.

    Examples
    --------
    >>> mean_class_error(["en", "en", "en", "fr"], ["en", "en", "en", "en"])
    0.5
    """
    wrong = _wrong(y, predicted)
    _, classes = np.unique(np.asarray(y), return_inverse=True)
    return float(np.mean(np.bincount(classes, wrong) / np.bincount(classes)))


def identification_rate(y: ArrayLike, predicted: ArrayLike) -> float:
    """The share of all items that got the right label."""
    return float(1 - _wrong(y, predicted).mean())


def class_error_estimate(y: ArrayLike, predicted: ArrayLike, bootstrap: Bootstrap) -> Estimate:
    """`mean_class_error` with its interval."""
    return class_mean_estimate(y, _wrong(y, predicted), bootstrap)


def class_mean_estimate(y: ArrayLike, losses: np.ndarray, bootstrap: Bootstrap) -> Estimate:
    """Per-item `losses` averaged within each class, then over the classes that a resample holds."""
    member = np.asarray(y)[:, None] == np.unique(np.asarray(y))
    counts = bootstrap.sums(member)
    means = bootstrap.sums(np.where(member, losses[:, None], 0)) / np.maximum(counts, 1)
    return bootstrap.estimate(means.sum(axis=1) / np.count_nonzero(counts, axis=1))


def cavg(y: ArrayLike, llrs: ArrayLike, classes: ArrayLike | None = None, *, p_target: float = 0.5) -> float:
    """NIST's closed-set average detection cost, with unit costs, at the Bayes threshold.

    Parameters
    ----------
    y : (n,) labels
    llrs : (n, n_classes) array
        Natural-log likelihood ratios of each language against the rest.
    classes : (n_classes,) labels of the columns; by default the sorted labels of `y`
    """
    y = np.asarray(y)
    classes = np.unique(y) if classes is None else np.asarray(classes)
    if np.asarray(llrs).dtype.kind not in "fiu":
        raise InputError("Cavg takes a matrix of log-likelihood ratios. For labels, see mean_class_error.")
    accepted = np.asarray(llrs) > np.log((1 - p_target) / p_target)
    member = y[:, None] == classes
    if len(classes) < 2 or accepted.shape != member.shape or not member.any(axis=0).all():
        raise InputError("Cavg needs two or more languages, with a column of scores and an item for each.")
    rates = (member / member.sum(axis=0)).T @ accepted  # [spoken, detected]
    false_alarms = (rates.sum(axis=0) - rates.diagonal()) / (len(classes) - 1)
    return float(np.mean(p_target * (1 - rates.diagonal()) + (1 - p_target) * false_alarms))


def cavg_estimate(y: ArrayLike, llrs: np.ndarray, bootstrap: Bootstrap) -> Estimate:
    """`cavg` with its interval, at even odds, with a column of `llrs` for each sorted label."""
    member = np.asarray(y)[:, None] == np.unique(np.asarray(y))
    accepted = llrs > 0
    misses = np.where(accepted[member], 0.0, 1.0)
    false_alarms = np.mean(accepted, axis=1, where=~member)
    return class_mean_estimate(y, (misses + false_alarms) / 2, bootstrap)


def _wrong(y: ArrayLike, predicted: ArrayLike) -> np.ndarray:
    y, predicted = np.asarray(y), np.asarray(predicted)
    if y.ndim != 1 or y.shape != predicted.shape or not len(y):
        raise InputError(f"Expected as many predictions as labels, not {predicted.shape} and {y.shape}.")
    return y != predicted
