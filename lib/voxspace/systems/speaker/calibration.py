"""From held-out trials to log-likelihood ratios and thresholds."""

import numpy as np
from scipy.special import ndtri

from voxspace.errors import InputError

ENROLMENTS = 3  # voices of more takes than these share one calibration


def check_rate(false_accept: float) -> float:
    """The rate, if it is one."""
    if not 0 < false_accept < 1:
        raise InputError(f"The false-accept rate lies between 0 and 1, and {false_accept} does not.")
    return false_accept


def logistic_weights(scores: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, float]:
    """The weights and offset that turn (n_trials, n_parts) scores into log-likelihood ratios."""
    from sklearn.linear_model import LogisticRegression  # slow to import, and only training needs it

    mean = scores.mean(axis=0)
    scale = np.maximum(scores.std(axis=0), 1e-9)
    standard = (scores - mean) / scale
    while True:
        model = LogisticRegression(alpha=10, class_weight="balanced").fit(standard, target)
        n_parts_left = np.count_nonzero(standard.any(axis=0))
        if model.coef_.min() >= 0 or n_parts_left == 1:
            break
        standard[:, model.coef_.argmin()] = 0  # a part whose weight comes out negative only fits noise
    weights = model.coef_[0] / scale
    return weights, float(model.intercept_[0] - weights @ mean)


def threshold_for(impostors: np.ndarray, false_accept: float) -> float:
    """A ratio that no more than the share `false_accept` of these impostors reach."""
    highest = np.quantile(impostors, 1 - false_accept, method="higher")
    if len(impostors) * false_accept < 5:
        # Too few trials cannot show that quantile: take a Gaussian's, with a margin of half a deviation.
        n_deviations = 0.5 - ndtri(false_accept)
        highest = max(highest, impostors.mean() + impostors.std() * n_deviations)
    return float(highest + 1e-6)
