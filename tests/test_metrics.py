import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.stats import norm
from sklearn.metrics import balanced_accuracy_score, roc_curve

from voxspace.errors import InputError
from voxspace.metrics import (
    Bootstrap,
    TrialBootstrap,
    cavg,
    class_error_estimate,
    cllr,
    eer,
    mean_class_error,
    min_dcf,
    verdict,
)
from voxspace.metrics.classification import cavg_estimate

SCORES = st.lists(st.integers(-5, 5), min_size=1, max_size=30)


@given(SCORES, SCORES)
def test_eer_and_min_dcf_match_scikit_learns_roc(targets, others):
    false, hits, _ = roc_curve([1] * len(targets) + [0] * len(others), targets + others)
    along = lambda rates, t: np.interp(t, np.arange(len(rates)), rates)  # noqa: E731
    crossing = brentq(lambda t: along(false + hits - 1, t), 0, len(false) - 1)
    assert eer(targets, others) == pytest.approx(along(false, crossing), abs=1e-9)
    assert min_dcf(targets, others) == pytest.approx((1 - hits + 99 * false).min())


def test_known_error_rates():
    assert eer([1, 1], [1, 1, 1]) == 0.5
    assert eer([1, 2, 3], [0, 1, 1]) == pytest.approx(2 / 9)
    assert cllr([np.log(3)], [-np.log(3)]) == pytest.approx(np.log2(4 / 3))
    with pytest.raises(InputError, match="impostor"):
        eer([1], [])


def test_four_million_trials():
    targets, others = np.random.default_rng(0).normal([[2], [0]], size=(2, 2_000_000))
    assert eer(targets, others) == pytest.approx(norm.cdf(-1), abs=1e-3)


def test_class_error_and_cavg_follow_their_definitions():
    rng = np.random.default_rng(0)
    y, llrs = rng.choice(3, 200, p=[0.6, 0.3, 0.1]), rng.normal(size=(200, 3))
    assert mean_class_error(y, llrs.argmax(1)) == pytest.approx(
        1 - balanced_accuracy_score(y, llrs.argmax(1))
    )
    costs = [
        np.mean(llrs[y == t, t] <= 0) / 2 + sum(np.mean(llrs[y == n, t] > 0) for n in range(3) if n != t) / 4
        for t in range(3)
    ]
    assert cavg(y, llrs) == pytest.approx(np.mean(costs))
    assert cavg_estimate(y, llrs, Bootstrap(range(200))).value == pytest.approx(np.mean(costs))


def test_intervals_cover_the_truth_when_errors_cluster_by_speaker():
    rng, speakers = np.random.default_rng(0), np.repeat(np.arange(60), 10)
    y, bootstrap, covered, decided = speakers % 3, Bootstrap(speakers, 400), 0, 0
    for _ in range(400):
        rates = rng.beta(1, 3, 60)[speakers]
        one, other = (
            class_error_estimate(y, np.where(rng.random(600) < rates, -1, y), bootstrap) for _ in range(2)
        )
        covered += one.low <= 0.25 <= one.high
        decided += verdict(one - other) != "undecided"
    assert 0.91 <= covered / 400 <= 0.98
    assert decided / 400 <= 0.05


@pytest.mark.slow
def test_eer_intervals_cover_the_truth():
    rng = np.random.default_rng(0)
    enrolled, tested = (np.repeat(side.ravel(), 6) for side in np.mgrid[:30, :30])
    measure, covered = TrialBootstrap(enrolled, tested), 0
    for _ in range(600):
        own, pair = rng.normal(size=30), rng.normal(size=30) / np.sqrt(2)
        effect = np.where(measure.target, own[enrolled], pair[enrolled] + pair[tested])
        estimate = measure.eer(2 * measure.target + 0.6 * effect + 0.8 * rng.normal(size=len(effect)))
        covered += estimate.low <= norm.cdf(-1) <= estimate.high
    assert 0.9 <= covered / 600 <= 0.995


def test_intervals_of_few_speakers_are_flagged():
    assert not Bootstrap(range(9)).mean(np.arange(9)).reliable
    assert Bootstrap(range(10)).mean(np.arange(10)).reliable


def test_a_resample_counts_each_trial_as_often_as_its_speakers_are_drawn():
    rng = np.random.default_rng(0)
    enrolled, tested = rng.integers(6, size=(2, 300))
    target = enrolled == tested
    scores = np.round(np.where(target, 1, 0) + rng.normal(size=300), 1)
    bootstrap = Bootstrap(range(6), n_resamples=5)
    errors = TrialBootstrap(enrolled, tested, bootstrap=bootstrap)
    for row, draws in enumerate(bootstrap.weights.astype(int)):
        copies = np.where(target, draws[enrolled], draws[enrolled] * draws[tested])
        sides = np.repeat(scores[target], copies[target]), np.repeat(scores[~target], copies[~target])
        assert errors.eer(scores).values[row] == pytest.approx(eer(*sides), abs=1e-5)
        assert errors.min_dcf(scores).values[row] == pytest.approx(min_dcf(*sides), abs=1e-4)
        assert errors.cllr(scores).values[row] == pytest.approx(cllr(*sides))


@given(SCORES, SCORES, st.sampled_from([0.01, 0.5, 0.9]), st.sampled_from([1, 10]), st.sampled_from([1, 3]))
def test_min_dcf_with_costs_matches_scikit_learns_roc(targets, others, prior, c_miss, c_fa):
    false, hits, _ = roc_curve([1] * len(targets) + [0] * len(others), targets + others)
    costs = c_miss * prior * (1 - hits) + c_fa * (1 - prior) * false
    expected = costs.min() / min(c_miss * prior, c_fa * (1 - prior))
    assert min_dcf(targets, others, p_target=prior, c_miss=c_miss, c_fa=c_fa) == pytest.approx(expected)


def test_costs_and_det_points_match_literal_resampling():
    rng = np.random.default_rng(1)
    enrolled, tested = rng.integers(8, size=(2, 400))
    target = enrolled == tested
    scores = target + rng.normal(size=400)
    errors = TrialBootstrap(enrolled, tested, bootstrap=Bootstrap(range(8), n_resamples=5))
    costs = errors.min_dcf(scores, 0.2, c_miss=10, c_fa=2)
    (misses,) = errors.misses(scores, 0.1037)
    for row, draws in enumerate(errors.bootstrap.weights):
        copies = np.where(target, draws[enrolled], draws[enrolled] * draws[tested])
        false, hits, _ = roc_curve(target, scores, sample_weight=copies)
        assert costs.values[row] == pytest.approx((2 * (1 - hits) + 1.6 * false).min() / 1.6, abs=1e-6)
        assert misses.values[row] == pytest.approx(1 - hits[false <= 0.1037].max(), abs=1e-6)


def test_trials_that_do_not_fit_are_refused():
    with pytest.raises(InputError, match="speaker c"):
        TrialBootstrap(["a", "a"], ["a", "c"], bootstrap=Bootstrap(["a", "b"]))
    with pytest.raises(InputError, match="True or False"):
        TrialBootstrap(["a", "a"], ["a", "b"], ["target", "nontarget"])
    with pytest.raises(InputError, match="each of 2 trials"):
        TrialBootstrap(["a", "a"], ["a", "b"]).eer([1, 2, 3])
    with pytest.raises(InputError, match="c_fa"):
        min_dcf([1], [0], c_fa=0)
