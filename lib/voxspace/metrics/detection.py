"""Errors of a detector, from its scores on target and non-target trials.

A trial is accepted when its score is at or above the threshold.
"""

import numpy as np
from numpy.typing import ArrayLike

from voxspace.errors import InputError


def det_curve(
    target_scores: ArrayLike, nontarget_scores: ArrayLike
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return false-accept rates, miss rates and their thresholds, from accepting all to none.

    Examples
    --------
    >>> [values.tolist() for values in det_curve([2, 3], [1, 2])]
    [[1.0, 0.5, 0.0, 0.0], [0.0, 0.0, 0.5, 1.0], [1.0, 2.0, 3.0, inf]]
    """
    targets, nontargets = map(np.sort, _checked(target_scores, nontarget_scores))
    thresholds = np.unique(np.concatenate([targets, nontargets]))
    false_accepts = (len(nontargets) - np.searchsorted(nontargets, thresholds)) / len(nontargets)
    misses = np.searchsorted(targets, thresholds) / len(targets)
    return np.append(false_accepts, 0), np.append(misses, 1), np.append(thresholds, np.inf)


def eer(target_scores: ArrayLike, nontarget_scores: ArrayLike) -> float:
    """Return the equal error rate as a fraction, interpolated between neighbouring thresholds.

    Examples
    --------
    >>> round(eer([1, 2, 3], [0, 1, 1]), 4)
    0.2222
    """
    return float(crossing(*det_curve(target_scores, nontarget_scores)[:2]))


def min_dcf(
    target_scores: ArrayLike,
    nontarget_scores: ArrayLike,
    *,
    p_target: float = 0.01,
    c_miss: float = 1,
    c_fa: float = 1,
) -> float:
    """Return the lowest detection cost over thresholds, normalised as by NIST and Kaldi.

    It is 1 for a detector no better than always giving the cheaper answer.

    Parameters
    ----------
    p_target : float
        The prior probability of a target trial.
    c_miss, c_fa : float
        The costs of a miss and of a false accept.

    Examples
    --------
    >>> min_dcf([2, 3], [1, 2])
    0.5
    """
    return float(lowest_cost(*det_curve(target_scores, nontarget_scores)[:2], p_target, c_miss, c_fa))


def cllr(target_scores: ArrayLike, nontarget_scores: ArrayLike) -> float:
    """Return the cost in bits of scores read as natural-log likelihood ratios.

    Examples
    --------
    >>> cllr([0, 0], [0])
    1.0
    """
    targets, nontargets = _checked(target_scores, nontarget_scores)
    return float(surprise(targets).mean() + surprise(-nontargets).mean()) / 2


def surprise(llrs: np.ndarray) -> np.ndarray:
    """Return the bits lost on trials, given log-likelihood ratios in favour of the truth."""
    return np.logaddexp(0, -llrs) / np.log(2)


def crossing(false_accepts: np.ndarray, misses: np.ndarray) -> np.ndarray:
    """Return the rate at which DET curves, along the last axis, cross the diagonal."""
    gap = misses - false_accepts
    after = np.argmax(gap >= 0, axis=-1, keepdims=True)
    either_side = np.concatenate([after - 1, after], axis=-1)
    gap_before, gap_after = np.take_along_axis(gap, either_side, -1).T
    miss_before, miss_after = np.take_along_axis(misses, either_side, -1).T
    return miss_before + (miss_after - miss_before) * gap_before / (gap_before - gap_after)


def lowest_cost(
    false_accepts: np.ndarray, misses: np.ndarray, p_target: float, c_miss: float, c_fa: float
) -> np.ndarray:
    """Return the lowest normalised detection cost on DET curves, along the last axis."""
    of_miss, of_false_accept = error_weights(p_target, c_miss, c_fa)
    costs = of_miss * misses + of_false_accept * false_accepts
    return costs.min(axis=-1) / min(of_miss, of_false_accept)


def error_weights(p_target: float, c_miss: float, c_fa: float) -> tuple[float, float]:
    """Return what the miss rate and the false-accept rate each weigh in the detection cost."""
    if not 0 < p_target < 1:
        raise InputError(f"p_target lies between 0 and 1, and {p_target} does not.")
    for name, cost in (("c_miss", c_miss), ("c_fa", c_fa)):
        if not 0 < cost < np.inf:
            raise InputError(f"{name} is a finite cost above 0, and {cost} is not.")
    return c_miss * p_target, c_fa * (1 - p_target)


def _checked(targets: ArrayLike, nontargets: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    both = np.asarray(targets, float).ravel(), np.asarray(nontargets, float).ravel()
    for kind, scores in zip(("target", "non-target (impostor)"), both, strict=True):
        if scores.size == 0:
            raise InputError(f"There are no {kind} trials, so error rates are undefined.")
        if np.isnan(scores).any():
            raise InputError(f"Some {kind} scores are NaN.")
    return both
