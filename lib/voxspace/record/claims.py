"""The claims that a notebook states, and their verdicts once all are known."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from voxspace.record.results import Cell, Verdict, rounded

if TYPE_CHECKING:
    from voxspace.metrics.intervals import Estimate

_NARROW = 0.1  # an interval that two decimals show too coarsely, as one of a cost may be


@dataclass(frozen=True)
class Stated:
    """The arguments of `Record.verdict`."""

    claim: str
    difference: Estimate | str
    detail: str
    baseline: Estimate | float | str | None
    paper: tuple[float, float] | None
    headline: bool
    again: Estimate | str | None

    def unjudged(self) -> Verdict:
        """All that can be said of the claim before the others are known."""
        verdict = Verdict(self.claim, "", self.detail, Cell.of(self.difference), headline=self.headline)
        if not isinstance(self.difference, str):
            verdict.speakers = self.difference.n_groups
        if self.baseline is not None:
            verdict.baseline = Cell.of(self.baseline).value
        if self.paper and verdict.baseline:
            rival, method = self.paper
            verdict.paper_gain = rounded(verdict.baseline * (rival - method) / rival)
        if self.again is not None:
            verdict.again_difference = Cell.of(self.again)
        return verdict


def judge_together(stated: dict[str, Stated], unit: str) -> dict[str, Verdict]:
    """Judge the claims as one family. For the second run, those that it did not repeat keep their difference."""
    if not stated:
        return {}
    from voxspace.metrics.verdicts import Claim, judge

    verdicts = {name: claim.unjudged() for name, claim in stated.items()}
    differences = [verdict.difference for verdict in verdicts.values()]
    widths = [cell.high - cell.low for cell in differences if cell.low is not None and cell.high is not None]
    digits = 3 if any(0 < width < _NARROW for width in widths) else 2
    first = []
    second = []
    for name, claim in stated.items():
        first.append(Claim(claim.difference, verdicts[name].paper_gain))
        second.append(first[-1] if claim.again is None else replace(first[-1], difference=claim.again))
    for verdict, found, again in zip(verdicts.values(), judge(first, unit), judge(second, unit), strict=True):
        verdict.outcome = found.outcome
        verdict.reason = found.reason
        verdict.unit = unit
        verdict.digits = digits
        verdict.speakers_needed = found.groups_needed
        if found.low is not None:
            verdict.corrected = replace(verdict.difference, low=rounded(found.low), high=rounded(found.high))
        _note_second_run(verdict, again.outcome)
    return verdicts


def _note_second_run(verdict: Verdict, outcome: str) -> None:
    """One that finds the very same difference has only drawn other resamples, and is no check."""
    if verdict.again_difference is None:
        return
    if verdict.again_difference.value == verdict.difference.value:
        verdict.again_difference = None
        verdict.reason = verdict.reason or "Other seeds give the same difference, so there is no second run."
    else:
        verdict.again = outcome
