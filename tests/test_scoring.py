import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from voxspace.corpus.simulated import simulate_ivectors
from voxspace.scoring import PLDA, LinearSVM, LinearSVMCV
from voxspace.scoring.folds import grouped_folds


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("cost", [0.01, 1, 30])
def test_svm_matches_liblinear(n_classes, cost):
    x, y = make_classification(400, 20, n_informative=10, n_classes=n_classes, random_state=0)
    ours, peer = LinearSVM(cost).fit(x, y), LinearSVC(C=cost, dual=False, tol=1e-10).fit(x, y)
    np.testing.assert_allclose(ours.decision_function(x), peer.decision_function(x), atol=0.02)


def objectives(model, x, y, cost):
    signs = np.where(y[:, None] == model.classes_[-len(model.coef_) :], 1, -1)
    slack = np.maximum(0, 1 - signs * (x @ model.coef_.T + model.intercept_))
    return (np.sum(model.coef_**2, axis=1) + model.intercept_**2) / 2 + cost * np.sum(slack**2, axis=0)


def newton_objective(x, signs, cost):
    """The least objective, by Newton's method in float64 with halved steps."""
    x = np.c_[x, np.ones(len(x))] * signs[:, None]
    w = np.zeros(x.shape[1])

    def objective(w):
        return w @ w / 2 + cost * np.sum(np.maximum(0, 1 - x @ w) ** 2)

    for _ in range(500):
        inside = x[x @ w < 1]
        step = np.linalg.solve(np.eye(len(w)) / (2 * cost) + inside.T @ inside, inside.sum(axis=0)) - w
        better = min((w + step / 2**i for i in range(30)), key=objective)
        if objective(better) >= objective(w):
            return objective(w)
        w = better
    raise AssertionError("Newton's method did not converge.")


HARD = {
    "plain": lambda x: x,
    "short": lambda x: x / 20,
    "tiny": lambda x: x * 1e-25,
    "offset": lambda x: x + 1e4,
    "scales": lambda x: x * np.logspace(-3, 3, x.shape[1]),
    "singular": lambda x: np.c_[x[:, :20], x[:, :20], np.zeros(len(x))],
    "duplicates": lambda x: x[np.arange(len(x)) % 60],
}


@pytest.mark.parametrize("change", HARD)
@pytest.mark.parametrize(("n", "d", "cost"), [(600, 70, 1), (600, 70, 30), (60, 100, 1)])
def test_svm_reaches_the_least_objective(change, n, d, cost):
    rng, y = np.random.default_rng(0), np.arange(n) % 6
    x = HARD[change](rng.normal(size=(n, d)) + rng.normal(size=(6, d))[y] / 2)
    if change == "scales" and n < d:  # separable along a few features, with a million between their scales
        with pytest.warns(ConvergenceWarning, match="scale the data"):
            LinearSVM(cost).fit(x, y)
        return
    least = [newton_objective(x, np.where(y == c, 1, -1), cost) for c in range(6)]
    np.testing.assert_allclose(objectives(LinearSVM(cost).fit(x, y), x, y, cost), least, rtol=1e-3)


def test_cross_validation_matches_a_grid_search():
    x, y = make_classification(600, 60, n_informative=10, n_classes=4, random_state=0)
    groups, costs = np.arange(600) // 3, [1e-5, 1e-3, 1]
    folds = PredefinedSplit(grouped_folds(y, groups))
    peer = GridSearchCV(LinearSVC(dual=False), {"C": costs}, cv=folds, scoring="balanced_accuracy").fit(x, y)
    ours = LinearSVMCV(costs).fit(x, y, groups)
    np.testing.assert_allclose(1 - ours.errors_, peer.cv_results_["mean_test_score"], atol=0.015)
    assert peer.best_params_["C"] == ours.C_


@pytest.mark.parametrize("cost", [0.2, 0.6, 1])
def test_svm_on_wide_data_reaches_the_least_objective_with_or_without_a_rotation(cost):
    x, y = np.random.default_rng(0).normal(size=(50, 200)), np.arange(50) % 2
    least = newton_objective(x, 2 * y - 1, cost)
    np.testing.assert_allclose(objectives(LinearSVM(cost).fit(x, y), x, y, cost), least, rtol=1e-3)


def few_of_each_class():
    x, y, _ = simulate_ivectors(39, 8, 325)
    return normalize(x - x.mean(axis=0)), y


def test_cross_validation_on_few_items_matches_a_grid_search():
    x, y = few_of_each_class()
    costs = [0.01, 0.1, 1, 10]
    folds = PredefinedSplit(grouped_folds(y, np.arange(len(y))))
    peer = GridSearchCV(LinearSVC(dual=True, random_state=0), {"C": costs}, cv=folds, refit=False).fit(x, y)
    ours = LinearSVMCV(costs).fit(x, y)
    np.testing.assert_allclose(1 - ours.errors_, peer.cv_results_["mean_test_score"], atol=2 / len(y))


@pytest.mark.parametrize("cost", [1e-5, 1e-4, 1e-3])
def test_small_weights_beside_an_intercept_match_liblinear(cost):
    x, y = few_of_each_class()
    expected = LinearSVC(C=cost, dual=False, tol=1e-10).fit(x, y).coef_
    assert np.linalg.norm(LinearSVM(cost).fit(x, y).coef_ - expected) < 2e-3 * np.linalg.norm(expected)


def test_svm_on_huge_features_decides_as_on_large_ones():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(3000, 40)), rng.integers(30, size=3000)
    large, huge = (LinearSVM().fit(x * size, y).decision_function(x * size) for size in (1e3, 1e12))
    np.testing.assert_allclose(huge, large, atol=0.01)


def test_svm_forgets_the_columns_of_an_earlier_fit():
    x, y = make_classification(40, 5, random_state=0)
    model = LinearSVM().fit(pd.DataFrame(x, columns=list("abcde")), y).fit(x[:, :3], y)
    assert model.n_features_in_ == 3
    assert not hasattr(model, "feature_names_in_")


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
