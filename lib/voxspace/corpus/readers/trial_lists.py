"""Trial lists and score files of other toolkits. Ids are text, however much they look like numbers."""

import io
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from voxspace.corpus.listing import some
from voxspace.corpus.readers.text import read_text
from voxspace.errors import InputError

_LABELS = {
    **dict.fromkeys(["target", "tgt", "true", "1", "1.0"], 1),
    **dict.fromkeys(["nontarget", "non-target", "imp", "impostor", "false", "0", "0.0", "-1"], 0),
}
_NO_LABEL = -1
_MOST_FIELDS = 6
_ID_HEADING = re.compile(
    r"(?i)#?(enrol+(ment)?|model|test|segment|speaker|spk|utt|file|path|wav)[a-z_-]*[12]?"
)
_TRIAL_FORMS = "`enrol test target|nontarget` or `1|0 enrol test`"
_SCORE_FORMS = "`enrol test score` or `score enrol test`, perhaps with a label"


@dataclass(frozen=True)
class TrialList:
    """Distinct trials, each with its enrolment and test ids in `pairs`, its label and its line in the file."""

    path: Path
    pairs: pd.MultiIndex
    target: np.ndarray
    lines: np.ndarray

    def __len__(self) -> int:
        return len(self.target)

    def describe(self, row: int) -> str:
        enrol, test = self.pairs[row]
        return f"{enrol} {test} ({self.path}:{self.lines[row]})"

    def find(self, enrol: np.ndarray, test: np.ndarray) -> np.ndarray:
        """The position of each pair of ids among the trials, or -1."""
        enrolments, tests = self.pairs.levels
        first = enrolments.get_indexer(_as_index(enrol))
        known = first >= 0
        second = tests.get_indexer(_as_index(test[known]))
        own = self.pairs.codes[0].astype(np.int64) * len(tests) + self.pairs.codes[1]
        wanted = np.where(second >= 0, first[known] * len(tests) + second, -1)
        positions = np.full(len(enrol), -1)
        positions[known] = pd.Index(own).get_indexer(wanted)
        return positions


def read_trials(path: Path, notes: list[str]) -> TrialList:
    """Read a Kaldi or VoxCeleb list. A trial that is repeated counts once."""
    cells, lines = _read_fields(path, (3,), _TRIAL_FORMS, notes)
    column = _label_column(path, cells)
    labels = _labels(cells[:, column])
    ids = np.delete(cells, column, axis=1)
    names_columns = labels[0] == _NO_LABEL or all(map(_ID_HEADING.fullmatch, ids[0]))
    if names_columns and not any((ids[1:] == name).any() for name in ids[0]):
        notes.append(f"The first line of {path.name} was read as a header: {' '.join(cells[0])}.")
        cells, lines, labels, ids = cells[1:], lines[1:], labels[1:], ids[1:]
    if (bad := np.flatnonzero(labels == _NO_LABEL)).size:
        raise InputError(
            f"{path}:{lines[bad[0]]}: '{cells[bad[0], column]}' is not a label. A trial is {_TRIAL_FORMS}."
        )
    for label, kind in enumerate(["non-target", "target"]):
        if label not in labels:
            raise InputError(f"{path}: there are no {kind} trials, so error rates are undefined.")

    codes, levels = zip(*map(pd.factorize, ids.T), strict=True)
    pairs = pd.MultiIndex(list(map(_as_index, levels)), codes)
    listed = TrialList(path, pairs, labels == 1, lines)
    repeated = listed.pairs.duplicated()
    trials = TrialList(path, listed.pairs[~repeated], listed.target[~repeated], lines[~repeated])
    if repeated.any():
        originals = trials.find(ids[:, 0], ids[:, 1])
        if (bad := np.flatnonzero(trials.target[originals] != listed.target)).size:
            raise InputError(
                f"The trial {trials.describe(originals[bad[0]])} has the opposite label on line {lines[bad[0]]}."
            )
        notes.append(f"Lines of {path.name} that repeat a trial, which counts once: {repeated.sum():,}.")
    return trials


def read_scores(path: Path, trials: TrialList, notes: list[str]) -> np.ndarray:
    """The score of each trial, from lines in any order. The ids are the two columns that name the trials."""
    cells, lines = _read_fields(path, (3, 4), _SCORE_FORMS, notes)
    first, positions = _id_columns(path, cells, trials)
    others = np.delete(cells, [first, first + 1], axis=1)
    extra = positions < 0
    used = ~extra
    if np.isnan(_numbers(others[0])).all():
        extra[0] = False  # a header
    if extra.any():
        notes.append(
            f"Scores in {path} for no trial of the list, not used: {extra.sum():,}, "
            f"the first on line {lines[extra][0]}."
        )
    positions, lines = positions[used], lines[used]
    texts = _score_column(path, others[used], lines, trials.target[positions])
    values = _numbers(texts)
    if (bad := np.flatnonzero(np.isnan(values))).size:
        raise InputError(
            f"{path}:{lines[bad[0]]}: the score of {trials.describe(positions[bad[0]])} is '{texts[bad[0]]}', "
            f"which is not a number (lines like it: {len(bad):,}). To reject a trial outright, score it -inf."
        )
    scores = np.empty(len(trials))
    scores[positions] = values
    if (bad := np.flatnonzero(scores[positions] != values)).size:
        trial = positions[bad[0]]
        raise InputError(
            f"{path}: lines {some(lines[positions == trial])} give different scores to {trials.describe(trial)}."
        )
    if len(values) > len(scores):
        notes.append(
            f"Lines of {path} that repeat a score, which counts once: {len(values) - len(scores):,}."
        )
    return scores


def _read_fields(
    path: Path, widths: tuple[int, ...], forms: str, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """A row of text for each line that is neither blank nor a comment, and the number of each such line."""
    text = read_text(path, notes)
    if "#" in text:
        text = re.sub(r"(?m)^#( .*)?$", "", text)
    # Fields are parted by a tab, semicolon or comma if no line has fewer than two, and else by any white space.
    parting = (mark for mark in "\t;," if not re.search(rf"(?m)^(?!.*{mark}.*{mark}).*\S", text))
    delimiter = next(parting, r"\s+")
    # The parser takes the number of columns from the first line, and pads the shorter ones.
    heading = delimiter.replace(r"\s+", " ").join(map(str, range(_MOST_FIELDS)))
    stream = io.BytesIO(f"{heading}\n{text}".encode())
    del text
    try:
        table = pd.read_csv(
            stream, sep=delimiter, header=None, dtype=object, na_filter=False, skip_blank_lines=False
        )
    except pd.errors.ParserError:
        raise InputError(
            f"{path}: a line has too many fields, or an open quote. A line is {forms}."
        ) from None
    cells = table.to_numpy()[1:]
    if delimiter != r"\s+":
        cells = np.frompyfunc(str.strip, 1, 1)(cells)
    filled = cells != ""
    counts = filled.sum(axis=1)
    rows = np.flatnonzero(counts)
    if not len(rows):
        raise InputError(f"{path}: it is empty. A line is {forms}.")
    width = np.bincount(counts[rows]).argmax()
    if width not in widths:
        row = np.argmax(counts == width)
        raise InputError(f"{path}:{row + 1}: it has {width} fields, but a line is {forms}.")
    if (bad := rows[counts[rows] != width]).size:
        raise InputError(f"{path}:{bad[0] + 1}: it has {counts[bad[0]]} fields, but most lines have {width}.")
    return cells[filled].reshape(-1, width), rows + 1


def _as_index(ids: np.ndarray) -> pd.Index:
    """Left to itself, pandas would copy the ids into its own type of text."""
    return pd.Index(ids, dtype=object)


def _labels(texts: np.ndarray) -> np.ndarray:
    codes, distinct = pd.factorize(texts)
    return np.array([_LABELS.get(text.lower(), _NO_LABEL) for text in distinct], int)[codes]


def _numbers(texts: np.ndarray) -> np.ndarray:
    """NaN for what is no number. Commas are decimal where there is no point."""
    try:
        return texts.astype(float)
    except ValueError:
        if not any("." in text for text in texts):
            texts = np.array([text.replace(",", ".") for text in texts], object)
        return np.asarray(pd.to_numeric(texts, errors="coerce"), float)


def _label_column(path: Path, cells: np.ndarray) -> int:
    """The first or the last. Words such as `target` win over 0 and 1, which may be ids."""
    body = cells[1:]
    in_first, in_last = (np.count_nonzero(_labels(body[:, column]) != _NO_LABEL) for column in (0, 2))
    if in_first != in_last:
        return 0 if in_first > in_last else 2
    if not in_first:
        raise InputError(f"{path}: it lists no trials with labels. A trial is {_TRIAL_FORMS}.")
    worded = [column for column in (0, 2) if body[0, column][0].isalpha()]
    if len(worded) != 1:
        raise InputError(
            f"{path}: both the first and the last column could be the label. Write `enrol test target|nontarget`."
        )
    return worded[0]


def _id_columns(path: Path, cells: np.ndarray, trials: TrialList) -> tuple[int, np.ndarray]:
    """The first of the two neighbouring columns that name every trial, and the trial of each line, or -1."""
    firsts = range(cells.shape[1] - 1)
    readings = [trials.find(cells[:, first], cells[:, first + 1]) for first in firsts]
    unscored = [
        np.flatnonzero(np.bincount(found[found >= 0], minlength=len(trials)) == 0) for found in readings
    ]
    complete = [first for first in firsts if not len(unscored[first])]
    if len(complete) == 1:
        return complete[0], readings[complete[0]]
    if complete:
        raise InputError(
            f"{path}: the scores cannot be told from the ids, since either order of the columns names every "
            "trial. Write the scores with a decimal point."
        )
    missing = min(unscored, key=len)
    swapped = (trials.find(cells[:, first + 1], cells[:, first]) for first in firsts)
    advice = f"A line is {_SCORE_FORMS}, with the ids spelt as in the list."
    if any(np.isin(missing, found).all() for found in swapped):
        advice = "It has them with the two ids swapped: put the enrolment first, as in the list."
    named = some(map(trials.describe, missing[:5]), 5, len(missing))
    raise InputError(
        f"{path} has no score for {len(missing):,} of the {len(trials):,} trials: {named}. {advice}"
    )


def _score_column(path: Path, columns: np.ndarray, lines: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Of two columns beside the ids, one must repeat the list's labels."""
    if columns.shape[1] == 1:
        return columns[:, 0]
    disagreeing = []
    for label_column, score_column in ((1, 0), (0, 1)):
        disagreeing.append(lines[_labels(columns[:, label_column]) != target])
        if not len(disagreeing[-1]):
            return columns[:, score_column]
    raise InputError(
        f"{path}:{min(disagreeing, key=len)[0]}: of the two fields beside the ids, neither is the label that the "
        f"list gives this trial. A line is {_SCORE_FORMS}."
    )
