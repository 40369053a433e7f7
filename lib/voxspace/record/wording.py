"""The computed sentences with which pages open."""

from collections.abc import Iterator

from voxspace.record.results import Cell, Run, Verdict

DAGGER = "† Unreliable: there is too little data to resample."
DIFFERENCE = (
    "A difference is in percentage points of error, and is positive if it favours the claim; its 95% interval is in "
    "brackets. The baseline is the system to be beaten. The paper's gain is scaled to our data: the same share of "
    "the baseline's errors as in the paper."
)
PICTURE = (
    "Each difference as a share of the baseline's error, with the interval that its verdict rests on, beside the "
    "paper's own where it gives one. The panels have different scales."
)
NO_VERDICTS = "No verdicts are shown, since synthetic data cannot settle a claim about speech."


def real(runs: list[Run]) -> list[Run]:
    """The runs whose verdicts are evidence."""
    return [run for run in runs if run.corpus.get("origin") != "synthetic"]


def headlines(run: Run) -> list[Verdict]:
    """The verdicts on the paper's main claims."""
    return [verdict for verdict in run.verdicts.values() if verdict.headline]


def leading(runs: list[Run]) -> Iterator[tuple[Run, list[Verdict], list[Run]]]:
    """Each run that is the first to judge some headline claims, those verdicts, and the runs after it."""
    told: set[str] = set()
    for number, run in enumerate(runs, 1):
        if verdicts := [verdict for verdict in headlines(run) if verdict.claim not in told]:
            told.update(verdict.claim for verdict in verdicts)
            yield run, verdicts, runs[number:]


def effect(verdict: Verdict) -> str:
    """The difference and its interval, beside the baseline's error and the paper's gain."""
    if verdict.difference.value is None:
        return verdict.evidence
    text = f"Difference {verdict.evidence} points"
    if verdict.baseline is not None:
        text += f", from a baseline error of {verdict.baseline:.1f}%"
    if verdict.paper_gain is not None:
        text += f"; the paper's gain would be {paper_gain(verdict)}"
    sentences = [f"{text}.", quantity(verdict), widened(verdict), verdict.reason]
    if verdict.speakers_needed:
        sentences.append(f"About {verdict.speakers_needed:,} {verdict.unit}s would decide it.")
    return " ".join(filter(None, sentences))


def paper_gain(verdict: Verdict) -> str:
    """The paper's gain on our data, if the paper gives one."""
    return "" if verdict.paper_gain is None else Cell(float(verdict.paper_gain)).text(verdict.digits, "+")


def quantity(verdict: Verdict) -> str:
    """What the difference is, unless the claim makes that plain."""
    if " beats " in verdict.claim or not verdict.detail:
        return ""
    return f"Measured as: {verdict.detail}."


def widened(verdict: Verdict) -> str:
    """The interval that the verdict rests on, where the plain one would seem to give another verdict."""
    low = verdict.difference.low
    high = verdict.difference.high
    if (
        not verdict.corrected
        or low is None
        or high is None
        or verdict.outcome not in ("undecided", "ruled out")
    ):
        return ""
    seems_decided = low > 0 or high < 0
    seems_ruled_out = verdict.paper_gain is not None and high < verdict.paper_gain
    if seems_decided or (seems_ruled_out and verdict.outcome == "undecided"):
        interval = verdict.corrected.interval(verdict.digits, "+")
        return f"Widened for the number of claims, the interval is {interval}."
    return ""


def elsewhere(claim: str, runs: list[Run]) -> str:
    """One claim's verdicts in other runs."""
    labels: dict[str, list[str]] = {}
    for run in runs:
        if claim in run.verdicts:
            labels.setdefault(run.verdicts[claim].outcome, []).append(run.label)
    return " ".join(
        f"{outcome.capitalize()} on {' and on '.join(found)}." for outcome, found in labels.items()
    )


def second_run(run: Run) -> str:
    """Whether a whole second run with other seeds gave the same verdicts."""
    repeated = [verdict for verdict in run.verdicts.values() if verdict.again]
    if not repeated:
        return "No second run with other seeds was made."
    changes = [
        f"“{verdict.claim}” from {verdict.outcome} to {verdict.again}"
        for verdict in repeated
        if verdict.again != verdict.outcome
    ]
    if changes:
        return f"A whole second run with other seeds changed {'; '.join(changes)}."
    if all(verdict.again for verdict in headlines(run)):
        return "A whole second run with other seeds gave the same headline verdicts."
    claims = ", ".join(f"“{verdict.claim}”" for verdict in repeated)
    return f"A whole second run with other seeds gave the same verdict on {claims}."


def data(run: Run) -> str:
    """The run's label, with the size of its data where that is known."""
    size = run.corpus.get("size")
    return f"{run.label}, with {size}" if size else run.label


def _resampled(runs: list[Run]) -> str:
    """What the intervals come from; nothing for a record that does not say."""
    units = {run.corpus["name"]: run.corpus["unit"] for run in runs if "unit" in run.corpus}
    kinds = set(units.values())
    if not kinds:
        return ""
    if len(kinds) == 1:
        return f"Intervals come from resampling {kinds.pop()}s."
    return (
        f"Intervals come from resampling {', '.join(f'{unit}s in {name}' for name, unit in units.items())}."
    )


def footnote(runs: list[Run]) -> str:
    """What is resampled, what a dagger means, and which verdicts follow an earlier rule."""
    sentences = [_resampled(runs)]
    if any(verdict.difference.reliable is False for run in runs for verdict in run.verdicts.values()):
        sentences.append(DAGGER)
    if any(run.verdicts and run.corpus and "unit" not in run.corpus for run in runs):
        sentences.append("These verdicts are from an earlier release, which did not widen the intervals.")
    return " ".join(filter(None, sentences))


def why_withheld(runs: list[Run]) -> str:
    """Each reason once, unless it stands in place of the difference."""
    verdicts = [verdict for run in runs for verdict in run.verdicts.values()]
    return " ".join(dict.fromkeys(v.reason for v in verdicts if v.reason and not v.difference.reason))


def detail(claim: str, runs: list[Run]) -> str:
    """What a claim's difference measures, if that is the same in all the runs."""
    details = {run.verdicts[claim].detail for run in runs if claim in run.verdicts}
    return details.pop() if len(details) == 1 else ""


def stamp(runs: list[Run]) -> str:
    """When, and at which commits, the runs were made."""
    days = sorted({run.provenance.get("started", "")[:10] for run in runs})
    commits = [run.provenance.get("commit", "unknown").partition(" ") for run in runs]
    short = dict.fromkeys(f"{digest[:7]} {remark}".strip() for digest, _, remark in commits)
    return f"computed on {' and '.join(days)}, at commit {' and '.join(short)}"


def titles(table: str, runs: list[Run]) -> set[str]:
    """The titles that a table has in these runs, which may name their settings."""
    return {run.tables[table].title for run in runs if table in run.tables}
