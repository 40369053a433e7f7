"""The report on other toolkits' scores."""

from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from voxspace.batch.output import Output
from voxspace.batch.page import Page
from voxspace.corpus.audio.inventory import file_digest
from voxspace.experiments.scored_trials import CLLR, EER, MIN_DCF, File, ScoredTrials, ScoreFiles
from voxspace.plots import errors
from voxspace.record.files import RECORD
from voxspace.record.pages import part
from voxspace.record.results import RULE

FILES = (
    *("report.html", "results.csv", "verdicts.csv", "provenance.json", RECORD),
    *(f"tables/{name}.{suffix}" for name in ("trials", "errors", "det") for suffix in ("csv", "tex")),
    *("figures/det.png", "figures/det.pdf"),
)
_TABLED_RATES = (0.001, 0.01, 0.1)
_DRAWN_RATES = np.geomspace(0.0001, 0.7, 80)
_CLAIMS = {EER: ("EER", "points"), MIN_DCF: ("minDCF", "normalised cost"), CLLR: ("Cllr", "bits")}


def score(
    trials: File,
    scores: ScoreFiles,
    out: File,
    *,
    utt2spk: File | None = None,
    p_target: float = 0.01,
    c_miss: float = 1,
    c_fa: float = 1,
) -> ScoredTrials:
    """Write ``report.html``, ``results.csv`` and ``verdicts.csv`` in `out`. The rest is as in `ScoredTrials`."""
    output = Output(Path(out))
    output.prepare("score", FILES)
    with rc_context():
        page = _ScorePage(Path(trials).expanduser())
        result = ScoredTrials(trials, scores, utt2spk=utt2spk, p_target=p_target, c_miss=c_miss, c_fa=c_fa)
        page.inputs(result, utt2spk)
        _errors(page, result)
        _verdicts(page, result)
        _det(page, result)
    page.publish(output)
    return result


class _ScorePage(Page):
    """A page whose data are a trial list and scores, in place of a corpus."""

    def __init__(self, trials: Path) -> None:
        super().__init__("score", f"Scores on {trials.name}", {})
        self._trials = trials

    def inputs(self, result: ScoredTrials, utt2spk: File | None) -> None:
        """Show how the files were read, and keep what identifies them."""
        files = {f"sha256({name})": path for name, path in result.files.items()}
        if utt2spk is not None:
            files["utt2spk_sha256"] = Path(utt2spk).expanduser()
        digests = {name: file_digest(path) for name, path in files.items()}
        name = self._trials.name
        data = {"name": name, "origin": "own", "digest": file_digest(self._trials), "notes": result.notes}
        self._heading.parameters = {**result.costs, "seed": 0, **digests}
        self._heading.label = name
        self._heading.corpus = data
        self._show(part("notes", data), name)


def _errors(page: Page, result: ScoredTrials) -> None:
    target = result.errors.target
    counts = {
        "Target": target.sum(),
        "Non-target": (~target).sum(),
        "Speakers": len(result.errors.bootstrap.names),
    }
    page.table("trials", {("Number", kind): count for kind, count in counts.items()}, title="Trials")
    page.heading("Errors")
    cells = {
        (name, measure): value for name, row in result.measures.items() for measure, value in row.items()
    }
    note = (
        "EER is the equal error rate. minDCF is the lowest cost over thresholds, where a share {p_target:g} of trials "
        "are targets, a miss costs {c_miss:g} and a false accept {c_fa:g}. Cllr means something only if the scores "
        "are natural-log likelihood ratios. For both costs, 1 is no better than not listening. Intervals come from "
        "a bootstrap over the speakers on both sides of the trials."
    ).format(**result.costs)
    page.table("errors", cells, title="Lower is better", note=note, digits=3)


def _verdicts(page: Page, result: ScoredTrials) -> None:
    if len(result.files) < 2:
        return
    page.heading("Paired verdicts")
    page.say(RULE)
    for (measure, first, second), difference in result.differences().items():
        name, unit = _CLAIMS[measure]
        detail = f"{name} of {second} minus that of {first} ({unit})"
        page.verdict(f"{first} has a lower {name} than {second}", difference, detail=detail)
    page.show_verdicts()


def _det(page: Page, result: ScoredTrials) -> None:
    """Rates below one false accept in all the trials are not measured, and so are left out."""
    least = 1 / np.count_nonzero(~result.errors.target)
    rates = np.union1d(_DRAWN_RATES, _TABLED_RATES)
    rates = rates[rates >= least]
    bands = {
        name: dict(zip(rates, result.errors.misses(scores, rates), strict=True))
        for name, scores in result.scores.items()
    }
    page.heading("DET curves")
    figure = Figure(figsize=(5.5, 5.5))
    systems = {name: result.errors.split(scores) for name, scores in result.scores.items()}
    errors.det_curves(figure.subplots(), systems, bands=bands)
    caption = (
        "Each band holds the 95% interval of the misses at each false-accept rate. Bands may overlap where the "
        "paired difference is clear, since all systems meet the same speakers."
    )
    page.figure("det", figure, caption)
    cells = {
        (name, f"{100 * rate:g}%"): 100 * band[rate] if rate in band else "Too few non-target trials."
        for name, band in bands.items()
        for rate in _TABLED_RATES
    }
    page.table("det", cells, title="Misses (%) at each false-accept rate", digits=2)
