"""What the report on a language model, and that on a speaker model, say."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from voxspace.batch.page import Page
from voxspace.corpus.listing import some
from voxspace.experiments.evaluation import LanguageEvaluation, SpeakerEvaluation
from voxspace.metrics import Estimate
from voxspace.plots import errors
from voxspace.protocols.trials import FOLD_SPEAKERS
from voxspace.record.files import RECORD

_INTERVALS = "Intervals come from resampling {unit}s; one of no width only says that the {unit}s did alike."


def _files(tables: Sequence[str], figures: Sequence[str], scores: Sequence[str]) -> list[str]:
    return [
        *("report.html", "results.csv", "verdicts.csv", "provenance.json", RECORD),
        *(f"tables/{name}.{suffix}" for name in tables for suffix in ("csv", "tex")),
        *(f"figures/{name}.{suffix}" for name in figures for suffix in ("png", "pdf")),
        *(f"scores/{name}.csv" for name in scores),
    ]


#: All that each report may write.
FILES = {
    "language": _files(
        ["errors", "languages", "calibration", "lacking"],
        ["confusions", "reliability"],
        ["items", "confusions"],
    ),
    "speaker": _files(["errors", "trials"], ["det", "scores"], ["trials", "voices"]),
}


def language_page(page: Page, result: LanguageEvaluation) -> None:
    """Errors, confusions, calibration, and the languages that the model lacks."""
    items = result.items
    known = result.known
    page.corpus(result.corpus)
    page.scores("items", items)
    page.heading("Errors")
    if untested := sorted(set(result.languages) - set(known["language"])):
        page.say(f"The model can also answer {some(untested, 30)}, in which there is no item.")
    intervals = _INTERVALS.format(unit=result.corpus.unit)
    note = f"An item that is given no language counts as an error. {intervals}"
    page.table("errors", _column(result.measures()), title="In the model's languages", note=note, digits=2)
    page.table("languages", result.by_language(), title="By language")
    if silent := items["id"][items["decided"] == ""].tolist():
        page.say(
            f"Given no language ({len(silent):,}): {some(silent, 50)}. Every item is in scores/items.csv."
        )

    decided = known["decided"].replace("", "(none)")
    side = float(np.clip(2 + 0.3 * len(result.languages), 4.5, 11))
    figure, ax = _axes(side, side)
    errors.confusions(ax, known["language"].to_numpy(str), decided.to_numpy(str))
    page.figure("confusions", figure, "The percentage of each language's items that got each answer.")
    page.scores("confusions", known.value_counts(["language", "decided"]).sort_index().reset_index())

    if len(result.answered):
        _calibration(page, result)
    if lacking := result.lacking():
        page.heading("Languages that the model lacks")
        note = "The right answer for these is other. The probability is that of the wrong answers."
        page.table("lacking", lacking, title="What became of their items", note=note)


def _calibration(page: Page, result: LanguageEvaluation) -> None:
    page.heading("Calibration")
    note = (
        "Every language weighs the same, as the probabilities assume. The expected error is one minus the "
        f"probability of the answer. Guessing has a cross-entropy of {np.log2(len(result.languages)):.2f} bits."
    )
    title = "On the items that were given a language"
    page.table("calibration", _column(result.calibration()), title=title, note=note, digits=2)
    rows = result.answered
    right = (rows["decided"] == rows["language"]).to_numpy()
    weights = 1 / rows.groupby("language")["id"].transform("size").to_numpy()
    figure, ax = _axes(4.5, 4.5)
    errors.reliability(ax, rows["probability"].to_numpy(), right, weights)
    caption = (
        "Answers by their probability, with the number of items. Below the diagonal the model is too sure."
    )
    page.figure("reliability", figure, caption)


def speaker_page(page: Page, result: SpeakerEvaluation, false_accept: float) -> None:
    """Errors at the threshold and over all thresholds, refusals, and the scores."""
    trials = result.trials
    voices = result.voices
    page.corpus(result.corpus)
    page.scores("trials", trials)
    page.scores("voices", voices)
    page.heading("Errors")
    note = (
        "A refused target trial is a miss. For the equal error rate (EER) and minDCF, the lowest cost where 1% "
        "of trials are targets, a refusal scores below all else. Cllr, in bits, is of the trials not refused. "
        f"For both costs, 1 is no better than not listening. {_INTERVALS.format(unit=result.corpus.unit)}"
    )
    title = f"At a stated false-accept rate of {100 * false_accept:g}%"
    page.table("errors", _column(result.measures()), title=title, note=note, digits=2)

    page.heading("Trials and refusals")
    note = (
        f"{len(voices):,} voices, each from up to three takes of one phrase, meet their speaker's other takes "
        f"(target), others who say the phrase, in groups of up to {FOLD_SPEAKERS} voices (impostor), and their "
        "speaker saying something else (wrong phrase). Where a speaker's takes are from one sitting, expect "
        "more misses on another day or microphone. Every trial is in scores/trials.csv."
    )
    page.table("trials", _counts(trials), title="Numbers of trials", note=note)
    if refusals := [text for text in voices["refusal"] if text]:
        page.say(f"Enrolments refused ({len(refusals):,}; see scores/voices.csv). The first: {refusals[0]}")

    same_phrase = trials[trials["kind"] != "wrong phrase"]
    judged = same_phrase[same_phrase["score"].notna()]
    if judged["kind"].nunique() == 2:
        page.heading("Scores")
        _det(page, same_phrase)
        _histograms(page, judged)


def _counts(trials: pd.DataFrame) -> dict[tuple[str, str], int]:
    """All trials, those accepted, and those refused for each cause, by kind."""
    rows = {"All": trials, "Accepted": trials[trials["accepted"]]}
    refused = trials[trials["refusal"] != ""]
    commonest = refused["refusal"].value_counts().index[:12]
    causes = refused["refusal"].where(refused["refusal"].isin(commonest), "other causes")
    rows |= {f"Refused: {cause}": part for cause, part in refused.groupby(causes)}
    kinds = ("target", "impostor", "wrong phrase")
    return {
        (name, kind.capitalize()): (part["kind"] == kind).sum()
        for name, part in rows.items()
        for kind in kinds
    }


def _det(page: Page, trials: pd.DataFrame) -> None:
    target = (trials["kind"] == "target").to_numpy()
    scores = trials["score"].fillna(-np.inf).to_numpy()
    accepted = trials["accepted"].to_numpy()
    figure, ax = _axes(4.5, 4.5)
    errors.det_curves(ax, {"Any one threshold": (scores[target], scores[~target])})
    errors.operating_point(ax, accepted[~target].mean(), 1 - accepted[target].mean())
    caption = "The DET curve. The dot marks the model's own decisions, at the edge if they lie beyond it."
    page.figure("det", figure, caption)


def _histograms(page: Page, judged: pd.DataFrame) -> None:
    target = (judged["kind"] == "target").to_numpy()
    scores = judged["score"].to_numpy()
    accepted = judged["accepted"].to_numpy()
    lowest_accepted = scores[accepted].min(initial=scores.max())
    highest_rejected = scores[~accepted].max(initial=scores.min())
    figure, ax = _axes(5.5, 3.4)
    errors.score_histograms(ax, scores[target], scores[~target], lowest_accepted)
    ax.set(title="", xlabel="Log-likelihood ratio")
    caption = "The scores of the trials not refused. Nothing to the left of the line was accepted."
    if highest_rejected > lowest_accepted:
        ax.axvspan(lowest_accepted, highest_rejected, color="black", alpha=0.1, linewidth=0)
        caption += " The threshold depends on the trial, so in the grey band some were accepted and some not."
    page.figure("scores", figure, caption)


def _column(measures: Mapping[str, Estimate | str]) -> dict[tuple[str, str], Estimate | str]:
    return {(name, "Value"): value for name, value in measures.items()}


def _axes(width: float, height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height))
    return figure, figure.subplots()
