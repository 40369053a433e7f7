"""The best run of a sweep.

Tables do not say whether more or less is better, but a claim "X beats Y" does: X's error is Y's, the
verdict's baseline, less the difference. Runs are ranked by that error, in the notebook's last such claim.
"""

from dataclasses import dataclass

from voxspace.record.results import Run, Verdict


@dataclass(frozen=True)
class Ranking:
    """Runs on the same data with the error of a claim's method in percent, from the lowest."""

    claim: str
    errors: list[tuple[Run, float]]

    @property
    def method(self) -> str:
        return self.claim.partition(" beats ")[0]

    @property
    def is_level(self) -> bool:
        return self.errors[0][1] == self.errors[-1][1]

    def is_best(self, error: float) -> bool:
        """Whether a run with this error leads, alone or not."""
        return error == self.errors[0][1] and not self.is_level


def rankings(runs: list[Run]) -> list[Ranking]:
    """One ranking for each set of two or more runs on the same data, since no others can be compared."""
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(run.corpus.get("digest", ""), []).append(run)
    return [ranking for group in groups.values() if (ranking := _ranking(group))]


def _ranking(runs: list[Run]) -> Ranking | None:
    measured = [verdict for run in runs for verdict in run.verdicts.values() if _error(verdict) is not None]
    main = [verdict for verdict in measured if verdict.headline] or measured
    for claim in reversed(dict.fromkeys(verdict.claim for verdict in main)):
        found = [(run, _error(run.verdicts[claim])) for run in runs if claim in run.verdicts]
        errors = [(run, error) for run, error in found if error is not None]
        if len(errors) > 1:
            return Ranking(claim, sorted(errors, key=lambda pair: pair[1]))
    return None


def _error(verdict: Verdict) -> float | None:
    if " beats " not in verdict.claim or verdict.baseline is None or verdict.difference.value is None:
        return None
    return round(verdict.baseline - verdict.difference.value, 2) + 0.0  # as shown, and never minus zero
