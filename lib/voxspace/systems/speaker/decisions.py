"""From a trial's scores to its decision."""

import math
from typing import NamedTuple

from voxspace.systems.speaker.gates import Outcome

_FUSION_SHARE = 0.6  # of the score, where neither side is degraded


class Decision(NamedTuple):
    """A natural-log likelihood ratio and whether the trial is accepted; or NaN, False and why it was not judged."""

    score: float
    accepted: bool
    refusal: str | None = None

    @classmethod
    def refused(cls, why: str) -> "Decision":
        return cls(math.nan, False, why)


class Thresholds(NamedTuple):
    """The lowest ratios that pass the two gates."""

    speaker: float
    wording: float

    def margin(self, outcome: Outcome) -> float:
        """By how much the closer gate is passed; negative if one is failed."""
        return min(outcome.speaker - self.speaker, outcome.wording - self.wording)


def decide(outcome: Outcome, fused: float, trained: Thresholds, asked: Thresholds) -> Decision:
    """The gates alone accept or reject, at the `asked` rate. The score does not depend on that rate.

    On clean takes the `fused` ratio ranks trials better than the gates do, but a shared channel inflates it. So it
    joins the score only there, and never carries it across the threshold of the `trained` rate.
    """
    if outcome.refusal:
        return Decision.refused(outcome.refusal)
    score = outcome.speaker
    if not outcome.degraded:
        score += _FUSION_SHARE * (fused - score)
    margin = trained.margin(outcome)
    bound = trained.speaker + math.tanh(margin) / 2
    score = max(score, bound) if margin >= 0 else min(score, bound)
    return Decision(float(score), asked.margin(outcome) >= 0)
