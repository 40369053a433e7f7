import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.svm import LinearSVC

from voxspace.scoring import PLDA, LinearSVM, LinearSVMCV
from voxspace.scoring.folds import grouped_folds


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("cost", [0.01, 1, 30])
def test_svm_matches_liblinear(n_classes, cost):
    x, y = make_classification(400, 20, n_informative=10, n_classes=n_classes, random_state=0)
    ours, peer = LinearSVM(cost).fit(x, y), LinearSVC(C=cost, dual=False, tol=1e-10).fit(x, y)
    np.testing.assert_allclose(ours.decision_function(x), peer.decision_function(x), atol=0.02)


def test_cross_validation_matches_a_grid_search():
    x, y = make_classification(600, 60, n_informative=10, n_classes=4, random_state=0)
    groups, costs = np.arange(600) // 3, [1e-5, 1e-3, 1]
    folds = PredefinedSplit(grouped_folds(y, groups))
    peer = GridSearchCV(LinearSVC(dual=False), {"C": costs}, cv=folds, scoring="balanced_accuracy").fit(x, y)
    ours = LinearSVMCV(costs).fit(x, y, groups)
    np.testing.assert_allclose(1 - ours.errors_, peer.cv_results_["mean_test_score"], atol=0.015)
    assert peer.best_params_["C"] == ours.C_


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 15)), min_size=1, max_size=80))
def test_no_fold_divides_a_group(items):
    labels, groups = np.transpose(items)
    folds = grouped_folds(labels, groups)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert set(folds) == set(range(min(5, len(set(groups)))))


def test_plda_is_the_ratio_of_two_gaussians():
    rng, y = np.random.default_rng(0), np.repeat(np.arange(20), 5)
    x = 2 * rng.normal(size=(20, 3))[y] + rng.normal(size=(100, 3))
    means = x.reshape(20, 5, 3).mean(axis=1)
    within, between = (x - means[y]).T @ (x - means[y]) / 80, np.cov(means.T, bias=True)
    total, a, b = within + between, x[0] - x.mean(axis=0), x[7] - x.mean(axis=0)
    same = multivariate_normal(cov=np.block([[total, between], [between, total]])).logpdf(np.r_[a, b])
    expected = same - multivariate_normal(cov=total).logpdf([a, b]).sum()
    assert PLDA(0, 0).fit(x, y).llr(x[:1], x[7:8]).item() == pytest.approx(expected)
