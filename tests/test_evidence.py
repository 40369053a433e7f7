import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import entropy

from voxspace.subspace import LDA
from voxspace.systems.language.classifiers import ProjectedSVM
from voxspace.systems.language.evidence import evidence
from voxspace.systems.language.saved_classifiers import SavedSVM

N_CODES = 6


def simulated(heard_as, separations, seed, n_items=120):
    """Whisper hears label k as the code `heard_as[k]`, or as none. The vectors set it apart by `separations[k]`."""
    rng = np.random.default_rng(seed)
    labels = np.arange(n_items) % len(heard_as)
    vectors = rng.normal(size=(n_items, 8)) + np.eye(8)[labels] * np.array(separations)[labels, None]
    vectors /= 100  # the states are far smaller than the logits
    logits = rng.normal(size=(n_items, N_CODES))
    for label, code in enumerate(heard_as):
        if code is not None:
            logits[labels == label, code] += 8
    return np.hstack([vectors, logits]), labels, np.arange(n_items) // len(heard_as)


def test_evidence_is_minus_the_divergence():
    rng = np.random.default_rng(0)
    logits = 5 * rng.normal(size=(4, N_CODES))
    profiles = rng.dirichlet(np.ones(N_CODES), 3)
    expected = [[-entropy(profile, softmax(row)) for profile in profiles] for row in logits]
    np.testing.assert_allclose(evidence(logits, profiles), expected)


@pytest.mark.parametrize(
    ("heard_as", "separations"),
    [
        pytest.param([4, 0, 2], [0, 0, 0], id="known languages"),
        pytest.param([1, 1, 3], [6, 6, 0], id="two dialects of one"),
        pytest.param([None, None, None], [6, 6, 6], id="unknown languages"),
        pytest.param([0, 5, None, None], [0, 0, 6, 6], id="a mix"),
    ],
)
def test_labels_are_told_apart_by_whichever_knows_them(heard_as, separations):
    classifier = ProjectedSVM(LDA(), N_CODES).fit(*simulated(heard_as, separations, 0))
    x, labels, _ = simulated(heard_as, separations, 1)
    scores = classifier.scores(x)
    assert np.mean(scores.argmax(axis=1) == labels) > 0.95
    np.testing.assert_array_equal(SavedSVM.of(classifier).build().scores(x), scores)


def test_a_useless_svm_gets_little_weight():
    of_svm, _, of_evidence = ProjectedSVM(LDA(), N_CODES).fit(*simulated([4, 0, 2], [0, 0, 0], 0)).weights_
    assert of_svm < of_evidence


@pytest.mark.parametrize("n_items", [3, 6, 9])
def test_very_few_speakers_are_enough(n_items):
    classifier = ProjectedSVM(LDA(), N_CODES).fit(*simulated([4, 0, 2], [0, 0, 0], 0, n_items))
    x, labels, _ = simulated([4, 0, 2], [0, 0, 0], 1)
    assert np.mean(classifier.scores(x).argmax(axis=1) == labels) > 0.8
