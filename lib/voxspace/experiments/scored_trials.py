"""Other toolkits' scores on one list of trials."""

import os
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np

from voxspace.corpus.readers.trial_lists import read_scores, read_trials
from voxspace.corpus.readers.trial_speakers import trial_speakers
from voxspace.errors import InputError, printable
from voxspace.metrics import TrialBootstrap, eer
from voxspace.metrics.detection import error_weights
from voxspace.metrics.estimates import Result, minus

File = str | os.PathLike[str]
ScoreFiles = File | Sequence[File] | Mapping[str, File]

EER, MIN_DCF, CLLR = "EER (%)", "minDCF", "Cllr (bits)"


class ScoredTrials:
    """The errors of each file of scores, with intervals over speakers, and the paired differences between files.

    Parameters
    ----------
    trials : path
        Lines of ``enrol test target|nontarget``, or of ``1|0 enrol test``.
    scores : a path, several, or a mapping from names to paths
        Lines of ``enrol test score`` or ``score enrol test`` in any order, higher for the same speaker.
    utt2spk : path, optional
        Lines of ``id speaker``, where the ids do not begin with their speaker.
    p_target, c_miss, c_fa : float
        As in `min_dcf`.

    Attributes
    ----------
    files, scores, measures : dict
        By each system's name: its path, its score for each trial, and its EER, minDCF and Cllr.
    errors : TrialBootstrap
    notes : list of str
        How the files were read, and what is doubtful in them.
    """

    def __init__(
        self,
        trials: File,
        scores: ScoreFiles,
        *,
        utt2spk: File | None = None,
        p_target: float = 0.01,
        c_miss: float = 1,
        c_fa: float = 1,
    ) -> None:
        error_weights(p_target, c_miss, c_fa)  # refuses bad costs before any work
        self.costs = {"p_target": p_target, "c_miss": c_miss, "c_fa": c_fa}
        self.files = _named(scores)
        self.notes: list[str] = []
        listed = read_trials(Path(trials).expanduser(), self.notes)
        table = None if utt2spk is None else Path(utt2spk).expanduser()
        enrolled, tested = trial_speakers(listed, table, self.notes)
        self.scores = {name: read_scores(path, listed, self.notes) for name, path in self.files.items()}
        self.errors = TrialBootstrap(enrolled, tested)
        self.measures = {name: self._measure(name, values) for name, values in self.scores.items()}

    def differences(self) -> dict[tuple[str, str, str], Result]:
        """By ``(measure, first, second)``: the second system's figure minus the first's, positive if that is better."""
        differences: dict[tuple[str, str, str], Result] = {}
        for first, second in combinations(self.measures, 2):
            for measure, value in self.measures[first].items():
                differences[measure, first, second] = minus(self.measures[second][measure], value)
            if others := [name for name in (first, second) if not _may_be_llrs(self.scores[name])]:
                differences[CLLR, first, second] = (
                    f"The scores of {others[0]} do not look like log-likelihood ratios."
                )
        return differences

    def _measure(self, name: str, scores: np.ndarray) -> dict[str, Result]:
        rate = 100 * self.errors.eer(scores)
        if rate.value > 50:
            negated = 100 * eer(*self.errors.split(-scores))
            self.notes.append(
                f"Warning: {name} does worse than chance, so its scores may run the wrong way. Higher must mean the "
                f"same speaker. If they are distances, negate them: "
                f"the EER would be {negated:.2f}%, not {rate.value:.2f}%."
            )
        if infinite := np.count_nonzero(np.isinf(scores)):
            self.notes.append(f"Infinite scores in {name}, ranked above or below all others: {infinite:,}.")
        if not _may_be_llrs(scores):
            self.notes.append(
                f"The scores of {name} have one sign or lie within ±1, unlike log-likelihood ratios, "
                "so its Cllr says little."
            )
        cllr = self.errors.cllr(scores)
        return {
            EER: rate,
            MIN_DCF: self.errors.min_dcf(scores, **self.costs),
            CLLR: cllr if np.isfinite(cllr.value) else "Infinite: an infinite score is on the wrong side.",
        }


def _may_be_llrs(scores: np.ndarray) -> bool:
    finite = scores[np.isfinite(scores)]
    return bool((finite < 0).any() and (finite > 0).any() and (np.abs(finite) > 1.001).any())


def _named(files: ScoreFiles) -> dict[str, Path]:
    """Each file by its name, with as many of its folders as tell it from the others."""
    if isinstance(files, str | os.PathLike):
        files = [files]
    if not files:
        raise InputError("Give at least one file of scores.")
    if isinstance(files, Mapping):
        return {name: Path(file).expanduser() for name, file in files.items()}
    paths = [Path(file).expanduser() for file in files]
    places = [Path(os.path.abspath(path)).parts for path in paths]
    named: dict[str, Path] = {}
    for number, (path, parts) in enumerate(zip(paths, places, strict=True), 1):
        depth = 1
        while any(other != parts and other[-depth:] == parts[-depth:] for other in places):
            depth += 1
        name = printable(Path(*parts[-depth:]).as_posix())
        named[f"{name} ({number})" if name in named else name] = path
    return named
