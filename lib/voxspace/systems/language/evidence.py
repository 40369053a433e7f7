"""What Whisper's logits say about a corpus's labels, and how far to believe it.

No label is looked up by its name. Each gets a profile: the languages that Whisper hears in its training items.
So labels may be spelt in any way, share one of Whisper's languages, or be none of them.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import entr, log_softmax, softmax

#: Of the SVM on the states, the SVM on the logits, and the evidence.
#: They are about those of the development languages, but higher for the states, which dialects need.
USUAL_WEIGHTS = (0.5, 1.2, 0.6)


def profiles(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The (n_labels, n_codes) probabilities that come of each label's mean logits."""
    means = [logits[labels == label].mean(axis=0) for label in range(labels.max() + 1)]
    return softmax(means, axis=1)


def evidence(logits: np.ndarray, profiles: np.ndarray) -> np.ndarray:
    """Minus the Kullback-Leibler divergence of each item's probabilities from each profile.

    For a label that Whisper always recognises, this is the log-probability of its code.

    Examples
    --------
    >>> np.exp(evidence(np.log([[0.7, 0.2, 0.1]]), np.eye(3)[:2])).round(2).tolist()
    [[0.7, 0.2]]
    """
    return log_softmax(logits, axis=1) @ profiles.T + entr(profiles).sum(axis=1)


def fusion_weights(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The weights, none negative, of held-out (3, n_items, n_labels) scores that give the least cross-entropy.

    Each label counts equally. A Gaussian prior keeps them near `USUAL_WEIGHTS` where items are few.
    """
    counts = np.bincount(labels)
    item_weights = len(labels) / np.count_nonzero(counts) / counts[labels]

    def loss(weights: np.ndarray) -> float:
        logs = log_softmax(np.tensordot(weights, scores, 1), axis=1)
        cross_entropy = -item_weights @ logs[np.arange(len(labels)), labels]
        return cross_entropy + np.sum((weights - USUAL_WEIGHTS) ** 2) / 2

    return minimize(loss, USUAL_WEIGHTS, bounds=[(0, None)] * len(scores)).x
