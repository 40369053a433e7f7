"""The verdict rules, checked by simulation and against literal forms."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import adjusted_rand_score

from voxspace.metrics import Bootstrap, Claim, Estimate, TrialBootstrap, class_error_estimate, judge, verdict
from voxspace.metrics.estimates import Withheld, average, minus
from voxspace.metrics.rivals import lead_over
from voxspace.metrics.verdicts import RISK, cautious_interval
from voxspace.record.claims import Stated, judge_together
from voxspace.scoring.folds import grouped_folds

DECIDED = ("holds", "contradicted")


def normal(rng, shape):
    return rng.normal(size=shape), np.ones(shape)


def skewed(rng, shape):
    return rng.gamma(2, size=shape) - 2, np.ones(shape)


def uneven(rng, shape):
    """Two equally good systems, on speakers with one item or hundreds."""
    sizes = np.ceil(rng.lognormal(1.5, 1.3, shape)).astype(int)
    one, other = (rng.binomial(sizes, rng.beta(1.5, 6, shape)) for _ in range(2))
    return one - other, sizes


def rare(rng, shape):
    one, other = (rng.binomial(5, rng.beta(0.3, 15, shape)) for _ in range(2))
    return one - other, np.full(shape, 5)


def null_differences(kind, n_speakers, n_draws):
    totals, sizes = kind(np.random.default_rng(n_speakers), (n_speakers, n_draws))
    bootstrap = Bootstrap(range(n_speakers))
    return [bootstrap.estimate(values) for values in (bootstrap.sums(totals) / bootstrap.sums(sizes)).T]


@pytest.mark.parametrize("kind", [normal, skewed, uneven, rare])
@pytest.mark.parametrize("n_speakers", [2, 4, 9, 10, 14, 33, 100])
def test_at_most_5_percent_of_verdicts_are_false(kind, n_speakers):
    outcomes = [verdict(difference) for difference in null_differences(kind, n_speakers, 2000)]
    assert np.isin(outcomes, DECIDED).mean() <= 0.05


@pytest.mark.parametrize("n_speakers", [10, 33])
def test_at_most_5_percent_of_families_hold_a_false_verdict(n_speakers):
    claims = [Claim(difference) for difference in null_differences(uneven, n_speakers, 4000)]
    families = [judge(claims[start : start + 8]) for start in range(0, len(claims), 8)]
    assert np.mean([any(found.outcome in DECIDED for found in family) for family in families]) <= 0.05


def test_a_gain_as_large_as_the_papers_is_seldom_ruled_out_and_a_clear_one_is_found():
    differences = null_differences(normal, 33, 1000)
    assert np.mean([verdict(d + 0.2, paper_gain=0.2) == "ruled out" for d in differences]) <= 0.05
    assert np.mean([verdict(d + 0.7) == "holds" for d in differences]) >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize("n_speakers", [10, 30])
def test_equal_verifiers_are_seldom_told_apart(n_speakers):
    rng = np.random.default_rng(0)
    enrolled, tested = (np.repeat(side.ravel(), 6) for side in np.mgrid[:n_speakers, :n_speakers])
    trials = TrialBootstrap(enrolled, tested, bootstrap=Bootstrap(range(n_speakers), 400))

    def system():
        own, pair = rng.normal(size=(2, n_speakers))
        effect = np.where(trials.target, own[enrolled], (pair[enrolled] + pair[tested]) / np.sqrt(2))
        return trials.eer(2 * trials.target + 0.6 * effect + 0.8 * rng.normal(size=len(effect)))

    assert np.isin([verdict(system() - system()) for _ in range(300)], DECIDED).mean() <= 0.05


def bell(value, n_groups=200):
    """An estimate whose resamples are exactly symmetric, with a deviation of 1."""
    quantiles = stats.norm.ppf(np.linspace(0.0005, 0.9995, 1000))
    return Estimate(np.append(value, value + quantiles / quantiles.std()), n_groups)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.floats(-4, 4), min_size=1, max_size=9))
def test_a_family_is_judged_as_by_holms_sorted_p_values(values):
    p_values = 2 * stats.t(199 / 2).sf(np.abs(values) / np.sqrt(200 / 199))
    expected = ["undecided"] * len(values)
    for rank, position in enumerate(np.argsort(p_values)):
        if p_values[position] >= RISK / (len(values) - rank):
            break
        expected[position] = "holds" if values[position] > 0 else "contradicted"
    assert [found.outcome for found in judge([Claim(bell(value)) for value in values])] == expected


def test_each_outcome():
    assert verdict(bell(3)) == "holds"
    assert verdict(bell(3), paper_gain=30) == "holds"
    assert verdict(bell(-3), paper_gain=3) == "contradicted"
    assert verdict(bell(0.5), paper_gain=3) == "ruled out"
    assert verdict(bell(0.5), paper_gain=2) == "undecided"
    assert verdict(bell(30, n_groups=9)) == "withheld"
    assert verdict(bell(0) * 0, paper_gain=3) == "withheld"
    assert verdict(average([bell(3), minus(Withheld("Singular."), bell(0))])) == "withheld"
    assert verdict("No such cell.") == "untested"
    assert verdict(bell(np.nan)) == "untested"


def test_the_speakers_said_to_be_needed_do_decide_a_claim():
    rng = np.random.default_rng(0)
    first = Bootstrap(range(50)).mean(rng.normal(0.1, 1, 50))
    (found,) = judge([Claim(first, paper_gain=0.2)])
    assert found.outcome == "undecided"
    more = Bootstrap(range(found.groups_needed)).mean(rng.normal(0.1, 1, found.groups_needed))
    low, high = cautious_interval(more, RISK)
    wanted = 2 * max(abs(first.value), 0.2 - first.value)
    assert 0.7 * wanted < high - low < 1.15 * wanted


def test_the_papers_gain_is_scaled_to_our_baseline_and_a_second_run_is_reported():
    stated = {
        "steady": Stated("steady", bell(0), "", bell(50), (20, 18), True, bell(0.1)),
        "shaky": Stated("shaky", bell(2.6), "", None, None, True, bell(1.5)),
    }
    steady, shaky = judge_together(stated, "video").values()
    assert (steady.paper_gain, steady.outcome, steady.again) == (5, "ruled out", "ruled out")
    assert (shaky.outcome, shaky.again) == ("holds", "undecided")
    assert "does not agree" in shaky.explanation
    assert shaky.corrected.low < shaky.difference.low


def test_the_same_difference_from_other_resamples_is_no_second_run():
    stated = Stated("fixed", bell(2.2), "", None, None, True, 2 * bell(1.1))
    (found,) = judge_together({"fixed": stated}, "speaker").values()
    assert (found.outcome, found.again, found.again_difference) == ("holds", "", None)
    assert "no second run" in found.explanation


@pytest.mark.parametrize("sizes", [(100, 4), (3, 3, 3, 3)])
def test_a_language_with_few_speakers_brings_no_false_verdicts(sizes):
    rng = np.random.default_rng(0)
    speakers = np.repeat(np.arange(sum(sizes)), 10)
    y = np.repeat(np.arange(len(sizes)), sizes)[speakers]
    bootstrap = Bootstrap(speakers, 300)

    def system():
        wrong = rng.random(len(y)) < rng.beta(1.5, 4, sum(sizes))[speakers]
        return class_error_estimate(y, np.where(wrong, -1, y), bootstrap)

    assert np.isin([verdict(system() - system()) for _ in range(600)], DECIDED).mean() <= 0.05


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(-1, 5), st.floats(0.2, 3)), min_size=1, max_size=3))
def test_a_lead_holds_just_if_it_does_over_each_rival(shapes):
    rivals = [scale * bell(value, 33) for value, scale in shapes]
    lead = lead_over(rivals, 0 * rivals[0])
    over_each = all(verdict(rival) == "holds" for rival in rivals)
    assert (verdict(lead) == "holds") == over_each
    assert (verdict(-lead) == "contradicted") == over_each


def test_repeats_get_other_folds_though_no_two_speakers_are_of_a_size():
    speakers = np.repeat(np.arange(24), np.arange(10, 34))
    first, *others = (grouped_folds(speakers % 2, speakers, 4, seed, varied=True) for seed in range(6))
    assert max(adjusted_rand_score(first, other) for other in others) < 0.4
    assert all(np.bincount(folds).min() > 0.7 * len(speakers) / 4 for folds in others)
