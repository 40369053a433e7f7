"""From a trial's scores to its decision."""

import math
from typing import NamedTuple

from voxspace.systems.speaker.gates import Outcome

_FUSION_SHARE = 0.6  # of the score, on clean takes
_DOUBTFUL_SHIFTS = (-8.0, 4.0)  # the most that it counts for, either way, in the score of other takes
_LEAST_SHIFT = -0.3
_MOST_SHIFT = 2.0


class Decision(NamedTuple):
    """A natural-log likelihood ratio and whether the trial is accepted; or NaN, False and why it was not judged."""

    score: float
    accepted: bool
    refusal: str | None = None

    @classmethod
    def refused(cls, why: str) -> Decision:
        return cls(math.nan, False, why)


def decide(outcome: Outcome, fused: float, trained: float, asked: float) -> Decision:
    """Accept a trial if its wording is right and its evidence reaches the `asked` threshold.

    On clean takes the `fused` ratio tells speakers apart better than the matched one, but a shared channel
    inflates it. So it counts only there, and moves the evidence by a bounded amount. The score is not so bounded, but
    stays on the side of the `trained` threshold that the evidence is on. It does not depend on the one asked for.
    """
    if outcome.refusal:
        return Decision.refused(outcome.refusal)
    shift = fused - outcome.speaker
    evidence = outcome.speaker
    if outcome.clean:
        evidence += min(max(shift, _LEAST_SHIFT), _MOST_SHIFT)
    else:
        shift = min(max(shift, _DOUBTFUL_SHIFTS[0]), _DOUBTFUL_SHIFTS[1])
    margin = min(evidence - trained, outcome.wording)
    bound = trained + math.tanh(margin) / 2
    score = outcome.speaker + _FUSION_SHARE * shift
    score = max(score, bound) if margin >= 0 else min(score, bound)
    return Decision(float(score), bool(evidence >= asked and outcome.wording >= 0))
