"""Probabilities follow the strength of the evidence, and foretell the error."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import spearmanr
from sklearn.base import BaseEstimator, clone

from voxspace.metrics import mean_class_error
from voxspace.subspace import LDA, LFDA, NDA
from voxspace.systems.language.calibration import encoded, held_out, temperature
from voxspace.systems.language.classifiers import DualRidge, ProjectedSVM
from voxspace.systems.language.designs import Design
from voxspace.systems.language.saved_classifiers import SavedSVM


def gaussians(centres, counts, rng):
    labels = np.repeat(np.arange(len(counts)), counts)
    return centres[labels] + rng.normal(size=(len(labels), centres.shape[1])), labels


def trained(classifier, x, labels, encoder=None):
    """A function from vectors to probabilities, made as `LanguageIdentifier` makes it."""
    speakers = np.arange(len(labels))
    fitted_encoder, items = (None, x) if encoder is None else encoded(encoder, x)
    fitted = clone(classifier).fit(items, labels, speakers)
    scale = temperature(*held_out(Design(None, encoder, classifier), x, items, labels, speakers))

    def probabilities(new):
        new_items = new if encoder is None else fitted_encoder.transform(new)
        return softmax(scale * fitted.scores(new_items), axis=1)

    return probabilities


class Whitener(BaseEstimator):
    """Like an i-vector extractor with few items for its rank, it leaves its training vectors white."""

    needs_refitting = True

    def __init__(self, rank):
        self.rank = rank

    def fit(self, x):
        _, spreads, axes = np.linalg.svd(np.asarray(x), full_matrices=False)
        whitening = axes[: self.rank].T / spreads[: self.rank]
        self.matrix_ = whitening @ np.eye(whitening.shape[1], self.rank)
        return self

    def transform(self, x):
        return np.asarray(x) @ self.matrix_


@pytest.mark.parametrize("method", [LDA, NDA, LFDA])
@pytest.mark.parametrize("n_languages", [2, 3])
def test_probabilities_follow_those_of_bayes_rule(method, n_languages):
    rng = np.random.default_rng(0)
    centres = 1.5 * np.eye(n_languages, 20)
    probabilities = trained(ProjectedSVM(method()), *gaussians(centres, [300] * n_languages, rng))
    x, _ = gaussians(centres, [300] * n_languages, rng)
    exact = softmax(x @ centres.T, axis=1)
    found = probabilities(x)
    assert spearmanr(found.max(axis=1), exact.max(axis=1)).statistic > 0.8
    assert np.abs(found - exact).mean() < 0.07


def test_a_language_with_more_items_is_not_favoured():
    rng = np.random.default_rng(0)
    centres = np.eye(2, 10)
    probabilities = trained(ProjectedSVM(LDA()), *gaussians(centres, [600, 100], rng))
    x, _ = gaussians(centres, [1000, 1000], rng)
    assert probabilities(x)[:, 0].mean() == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("method", [LDA, LFDA])
def test_the_expected_error_is_the_error_with_uneven_languages_and_few_items(method):
    gaps = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        centres = 3.2 * np.eye(4, 1000)
        training = gaussians(centres, [80, 64, 44, 32], rng)
        probabilities = trained(ProjectedSVM(method()), *training, Whitener(200))
        x, labels = gaussians(centres, [300] * 4, rng)
        found = probabilities(x)
        expected = 1 - found.max(axis=1).mean()
        gaps.append(expected - mean_class_error(labels, found.argmax(axis=1)))
    assert abs(np.mean(gaps)) < 0.06


@pytest.mark.parametrize(("n_items", "n_held"), [(100, 100), (600, 360), (2000, 800)])
def test_an_encoder_is_refitted_until_enough_items_are_held_out(n_items, n_held):
    x, labels = gaussians(np.eye(2, 4), [n_items // 2] * 2, np.random.default_rng(0))
    scores, _ = held_out(Design(None, Whitener(3), DualRidge()), x, None, labels, np.arange(n_items))
    assert len(scores) == n_held


@pytest.mark.parametrize("n_languages", [2, 14])
def test_with_no_mistakes_the_doubt_is_that_of_laplaces_rule(n_languages):
    labels = np.arange(98) % n_languages
    scores = np.eye(n_languages)[labels]
    found = softmax(temperature(scores, labels) * scores, axis=1)
    np.testing.assert_allclose(found.max(axis=1), 0.99, atol=1e-4)


@pytest.mark.parametrize("width", [1, 6])
def test_the_saved_classifier_keeps_both_scalings(width):
    x, labels = gaussians(np.eye(2, width), [30, 20], np.random.default_rng(0))
    fitted = ProjectedSVM(LDA()).fit(x, labels, np.arange(50))
    np.testing.assert_allclose(SavedSVM.of(fitted).build().scores(x), fitted.scores(x))
    assert len(np.unique(fitted.scores(x)[:, 0])) == 50
