"""Who speaks on each side of a trial. Speakers are believed only if they agree with every label."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from voxspace.corpus.listing import some
from voxspace.corpus.readers.kaldi import Directory
from voxspace.corpus.readers.trial_lists import TrialList
from voxspace.errors import InputError

#: What ends the speaker in an id. The first gives the fewest speakers, and so the most cautious intervals.
_ENDS = (r"[-_/\\]", r"[-/\\]", r"[_/\\]", r"[/\\]")


class _Reading(NamedTuple):
    """The speaker of each distinct enrolment id, and of each distinct test id."""

    enrolments: list[str]
    tests: list[str]


def trial_speakers(
    trials: TrialList, utt2spk: Path | None, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The enrolled and the tested speaker of each trial, numbered in the order of their names."""
    enrolments, tests = (level.tolist() for level in trials.pairs.levels)
    readings = (
        _from_ids(enrolments, tests) if utt2spk is None else _from_table(utt2spk, enrolments, tests, notes)
    )
    failures = []
    for reading in readings:
        numbers, names = pd.factorize(np.array(reading.enrolments + reading.tests, object), sort=True)
        enrolled = numbers[: len(enrolments)][trials.pairs.codes[0]]
        tested = numbers[len(enrolments) :][trials.pairs.codes[1]]
        misfits = np.flatnonzero((enrolled == tested) != trials.target)
        if not len(misfits):
            source = "the ids" if utt2spk is None else utt2spk.name
            notes.append(
                f"The {len(names):,} speakers ({some(names, 3)}) were taken from {source}, and agree with every label."
            )
            return enrolled, tested
        row = misfits[0]
        kind = "target" if trials.target[row] else "non-target"
        example = f"the {kind} trial {trials.describe(row)} would be of {names[enrolled[row]]} and {names[tested[row]]}"
        failures.append((len(misfits), example))
    count, example = min(failures)
    misfit = f"{count:,} of the {len(trials):,} labels: {example}"
    if utt2spk is not None:
        raise InputError(
            f"The speakers in {utt2spk} contradict {misfit}. A target trial has one speaker, and any other has two."
        )
    raise InputError(
        f"The ids do not tell the speakers, whom the intervals need. Their best reading contradicts {misfit}. "
        "Give --utt2spk FILE (utt2spk= in Python), with a line `id speaker` for each id."
    )


def _from_ids(enrolments: list[str], tests: list[str]) -> Iterator[_Reading]:
    """The speaker begins an id, after any beginning that all ids share, or all those of one side."""
    shared = _shared_start(enrolments + tests)
    for enrol_start, test_start in dict.fromkeys(
        [(shared, shared), (_shared_start(enrolments), _shared_start(tests))]
    ):
        enrol_ids = [name[enrol_start:] for name in enrolments]
        test_ids = [name[test_start:] for name in tests]
        for end in _ENDS:
            yield _Reading(_before(end, enrol_ids), _before(end, test_ids))
        yield _Reading(enrol_ids, _before(r"[-_/\\][^-_/\\]*$", test_ids))


def _shared_start(ids: list[str]) -> int:
    """The length of the whole folders and words that begin every id."""
    start = os.path.commonprefix(ids)  # noqa: RUF071 - ids need not be paths
    return len(re.sub(r"[^-_/\\]*$", "", start))


def _before(end: str, ids: list[str]) -> list[str]:
    pattern = re.compile(end)
    return [pattern.split(name, maxsplit=1)[0] for name in ids]


def _from_table(path: Path, enrolments: list[str], tests: list[str], notes: list[str]) -> Iterator[_Reading]:
    """An enrolment id may be a speaker, and any id may have a file's extension that the table lacks."""
    directory = Directory(path.parent, notes=notes)
    table = {key: speaker for key, (_, speaker) in directory.mapping(path.name).items()}
    if directory.problems:
        raise InputError(some(directory.problems, 5))
    speakers = set(table.values())
    found = {name: table.get(name) or table.get(os.path.splitext(name)[0], "") for name in enrolments + tests}
    # An enrolled speaker need not be in any test, and so not in the table.
    are_speakers = any(name in speakers for name in enrolments)
    needed = tests if are_speakers else list(found)
    if missing := [name for name in needed if not found[name]]:
        raise InputError(
            f"{path} gives no speaker for {len(missing):,} of the ids: {some(missing, 5)}. A line is `id speaker`."
        )
    tested = [found[name] for name in tests]
    yield _Reading([found[name] or name for name in enrolments], tested)
    if are_speakers:
        yield _Reading(enrolments, tested)
