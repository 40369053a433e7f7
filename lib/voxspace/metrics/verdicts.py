"""Judge claims by their paired differences, so that at most 5% of experiments reach a false verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from voxspace.metrics.estimates import Result, Withheld
from voxspace.metrics.intervals import MIN_RELIABLE_GROUPS, Estimate
from voxspace.metrics.rivals import Lead

Outcome = Literal["holds", "contradicted", "ruled out", "undecided", "withheld", "untested"]

#: The chance of a false verdict that one family of claims shares. A bootstrap is approximate, so a tenth of
#: the promised 5% is kept in hand.
RISK = 0.045


@dataclass(frozen=True)
class Claim:
    """A paired difference that is positive if the claim is true, and the paper's gain in the same units."""

    difference: Result
    paper_gain: float | None = None


@dataclass(frozen=True)
class Judgement:
    """A claim's outcome, and the interval that gave it.

    Attributes
    ----------
    reason
        Why there is no interval, if the outcome is "withheld" or "untested".
    groups_needed
        For an undecided claim, about how many speakers would decide it.
    """

    outcome: Outcome
    low: float | None = None
    high: float | None = None
    reason: str = ""
    groups_needed: int | None = None


def verdict(difference: Result, paper_gain: float | None = None) -> Outcome:
    """Judge one claim, that `difference` is positive. For several claims at once, use `judge`."""
    return judge([Claim(difference, paper_gain)])[0].outcome


def judge(claims: Sequence[Claim], unit: str = "speaker") -> list[Judgement]:
    """Judge a family of claims with Holm's correction. `unit` names what was resampled.

    The claims that can be tested share the risk equally. Those whose intervals then exclude zero are decided,
    and the rest share it anew, until no more are.

    Examples
    --------
    >>> from voxspace.metrics import Bootstrap
    >>> gain = Bootstrap(range(40)).mean(np.linspace(-1, 3, 40))
    >>> [found.outcome for found in judge([Claim(gain), Claim(gain - 1, 5.0), Claim(gain - 1)])]
    ['holds', 'ruled out', 'undecided']
    """
    found: dict[int, Judgement] = {}
    pending: dict[int, Estimate] = {}
    for position, claim in enumerate(claims):
        difference = _testable(claim.difference, unit)
        if isinstance(difference, Withheld):
            found[position] = Judgement("withheld", reason=str(difference))
        elif isinstance(difference, str):
            found[position] = Judgement("untested", reason=difference)
        else:
            pending[position] = difference
    while pending:
        risk = RISK / len(pending)
        for position, difference in pending.items():
            found[position] = _judged(difference, claims[position].paper_gain, risk)
        decided = [position for position in pending if found[position].outcome in ("holds", "contradicted")]
        if not decided:
            break
        for position in decided:
            del pending[position]
    return [found[position] for position in range(len(claims))]


def cautious_interval(difference: Estimate, risk: float) -> tuple[float, float]:
    """An interval that misses the truth with about this probability at most, also for a dozen speakers.

    A thousand resamples are too few for percentiles as far out as Holm's correction asks, so this is
    Student's interval about the bootstrap's deviation. A few speakers often account for most of a difference,
    and so the degrees of freedom are halved and the side of the longer tail is widened (Johnson, 1978). It is
    never narrower than the estimate's own 95% interval.
    """
    if isinstance(difference, Lead):
        return _interval_of_lead(difference, risk)
    resampled = _finite_resamples(difference)
    n = min(difference.n_groups, difference.n_effective)
    deviation = resampled.std()
    if deviation == 0:
        return difference.value, difference.value
    skewness = np.mean((resampled - resampled.mean()) ** 3) / deviation**3
    reach = math.sqrt(n / (n - 1)) * stdtrit((n - 1) / 2, 1 - risk / 2)
    shift = skewness * (2 * reach**2 + 1) / 6
    low = difference.value - deviation * (reach + max(-shift, 0))
    high = difference.value + deviation * (reach + max(shift, 0))
    return float(min(low, difference.low)), float(max(high, difference.high))


def _interval_of_lead(lead: Lead, risk: float) -> tuple[float, float]:
    """To be ahead takes every rival. To be behind takes any one, so they share that risk."""
    low = min(cautious_interval(difference, risk)[0] for difference in lead.each)
    high = min(cautious_interval(difference, risk / len(lead.each))[1] for difference in lead.each)
    if lead.is_negated:
        low, high = -high, -low
    return min(low, lead.low), max(high, lead.high)


def _finite_resamples(difference: Estimate) -> np.ndarray:
    resampled = difference.values[1:]
    return resampled[np.isfinite(resampled)]


def _testable(difference: Result, unit: str) -> Result:
    """The difference, or why no verdict can rest on it."""
    if isinstance(difference, str):
        return difference
    if not math.isfinite(difference.value):
        return "Undefined on this data."
    if not difference.reliable:
        return Withheld(
            f"With {difference.n_groups} {unit}s, chance decides too often. "
            f"A verdict takes {MIN_RELIABLE_GROUPS} or more."
        )
    resampled = _finite_resamples(difference)
    if len(resampled) < len(difference.values) / 2:
        return Withheld(f"Most resamples of the {unit}s leave the difference undefined.")
    if np.ptp(resampled) <= 1e-6 * np.abs(resampled).max():
        return Withheld(
            f"The difference is the same for every {unit}, so its uncertainty cannot be measured."
        )
    return difference


def _judged(difference: Estimate, paper_gain: float | None, risk: float) -> Judgement:
    low, high = cautious_interval(difference, risk)
    if low > 0:
        return Judgement("holds", low, high)
    if high < 0:
        return Judgement("contradicted", low, high)
    if paper_gain is not None and high < paper_gain:
        return Judgement("ruled out", low, high)
    return Judgement("undecided", low, high, groups_needed=_groups_needed(difference, paper_gain, high - low))


def _groups_needed(difference: Estimate, paper_gain: float | None, width: float) -> int | None:
    """An interval narrows with the root of the number of speakers.

    About the difference that was measured, it must come to exclude zero or else the paper's gain.
    """
    wanted = 2 * abs(difference.value)
    if paper_gain is not None:
        wanted = max(wanted, 2 * (paper_gain - difference.value))
    if wanted < width / 100:
        return None
    needed = max(difference.n_groups * (width / wanted) ** 2, 1.1 * difference.n_groups)
    return math.ceil(float(f"{needed:.2g}"))
