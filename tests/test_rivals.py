import numpy as np
import pytest

from voxspace.metrics import Bootstrap, verdict
from voxspace.metrics.estimates import Withheld
from voxspace.metrics.rivals import lead_over

SPEAKERS = Bootstrap(range(30), n_resamples=300)


def simulated(rng, leads, deviations):
    """A system's error, and those of rivals that it truly leads by so much."""
    error = SPEAKERS.mean(rng.normal(10, 3, 30))
    gaps = rng.normal(leads, deviations, (30, len(leads)))
    return [error + SPEAKERS.mean(gap) for gap in gaps.T], error


def test_the_lead_is_over_the_best_rival_and_its_lower_end_is_the_lowest():
    rivals, error = simulated(np.random.default_rng(0), [1, 2], [0.5, 9])
    paired = [rival - error for rival in rivals]
    lead = lead_over(rivals, error)
    assert lead.value == pytest.approx(min(rival.value for rival in rivals) - error.value)
    assert lead.low == pytest.approx(min(difference.low for difference in paired))
    assert lead.high > min(difference.high for difference in paired)


def test_one_rival_gives_the_paired_difference():
    (rival,), error = simulated(np.random.default_rng(0), [1], [2])
    lead, paired = lead_over([rival], error), rival - error
    assert (lead.value, lead.low, lead.high) == pytest.approx((paired.value, paired.low, paired.high))


@pytest.mark.parametrize(
    ("leads", "deviations"),
    [([0, 0], [1, 1]), ([0, 0, 0], [1, 1, 1]), ([0, 0.3], [3, 0.1]), ([0, 9], [1, 1])],
)
def test_a_system_that_ties_with_its_best_rival_is_rarely_given_a_verdict(leads, deviations):
    rng = np.random.default_rng(0)
    outcomes = [verdict(lead_over(*simulated(rng, leads, deviations))) for _ in range(500)]
    assert np.isin(outcomes, ["holds", "contradicted"]).mean() <= 0.05


def test_clear_leads_and_losses_are_found():
    rng = np.random.default_rng(0)
    assert verdict(lead_over(*simulated(rng, [1, 2], [1, 1]))) == "holds"
    assert verdict(lead_over(*simulated(rng, [-1, 2], [1, 1]))) == "contradicted"


def test_a_reason_is_passed_on():
    rivals, error = simulated(np.random.default_rng(0), [1], [1])
    why = Withheld("degenerate")
    assert lead_over([*rivals, why], error) is why
    assert lead_over(rivals, why) is why
