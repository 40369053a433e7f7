"""Measures of closed-set identification."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import comb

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


def share_of_tasks(scores: ArrayLike, own: ArrayLike, size: int) -> np.ndarray:
    """For each item, the share in which it is right of all tasks that set its class against `size` - 1 others.

    An item whose class outscores b of the c - 1 others is right in ``C(b, size - 1) / C(c - 1, size - 1)``
    of them. A tie counts as broken at random. With `size` classes or fewer there is one task, of them all.

    Parameters
    ----------
    scores : (n_items, n_classes) array
        A class's score must not depend on which others take part.
    own : (n_items,) array
        The column of each item's class.

    Examples
    --------
    >>> share_of_tasks([[3, 1, 2], [2, 1, 3], [2, 2, 2]], [0, 0, 0], 2).tolist()
    [1.0, 0.5, 0.5]
    """
    scores = np.asarray(scores, float)
    if np.isnan(scores).any():
        raise InputError("Some scores are NaN, so the classes cannot be ranked.")
    n_classes = scores.shape[1]
    size = min(size, n_classes)
    own_scores = np.take_along_axis(scores, np.asarray(own)[:, None], axis=1)
    n_below = np.count_nonzero(scores < own_scores, axis=1)
    n_level = np.count_nonzero(scores == own_scores, axis=1)
    won = comb(n_below + n_level, size) - comb(n_below, size)  # summed over the ranks that a tie may give
    return won / n_level / comb(n_classes - 1, size - 1)


def class_error_estimate(y: ArrayLike, predicted: ArrayLike, bootstrap: Bootstrap) -> Estimate:
    """`mean_class_error` with its interval."""
    return class_mean_estimate(y, _wrong(y, predicted), bootstrap)


def class_mean_estimate(y: ArrayLike, losses: np.ndarray, bootstrap: Bootstrap) -> Estimate:
    """Per-item `losses` averaged within each class, then over the classes that a resample holds.

    Masked items of a masked array are left out.
    """
    member = np.asarray(y)[:, None] == np.unique(np.asarray(y))
    member[np.ma.getmaskarray(losses)] = False
    counts = bootstrap.sums(member)
    means = bootstrap.sums(np.where(member, losses[:, None], 0)) / np.maximum(counts, 1)
    values = means.sum(axis=1) / np.count_nonzero(counts, axis=1)
    return Estimate(values, len(bootstrap.names), _effective_groups(member, bootstrap.index))


def _effective_groups(member: np.ndarray, groups: np.ndarray) -> float:
    """One more than Satterthwaite's degrees of freedom for a mean over classes, if all groups vary alike."""
    sizes = np.array([len(np.unique(groups[column])) for column in member.T if column.any()], float)
    if not len(sizes):
        return np.inf
    variances = 1 / sizes
    return float(1 + variances.sum() ** 2 / np.sum(variances**2 / np.maximum(sizes - 1, 1)))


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
