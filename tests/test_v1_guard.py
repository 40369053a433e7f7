"""The guard of version 1 models, on synthetic voices that its weights were not fitted to."""

from functools import partial

import numpy as np
import pytest

from voxspace.corpus import load_corpus
from voxspace.features import FrontEnd, conditions
from voxspace.features.phrases import Trimmed
from voxspace.systems.recordings import samples_of
from voxspace.systems.speaker.scorers import PhraseComparer
from voxspace.systems.speaker.takes import Take
from voxspace.systems.speaker.v1_guard import Guard

FRONT = FrontEnd(8000, 30, 0.032, n_mels=44)
PHRASE = "call-my-office"


def trajectories(table, condition=None):
    rng = np.random.default_rng(0)
    takes = [samples_of(path, 8000)[0] for path in table["path"]]
    if condition:
        takes = [condition(take, 8000, rng) for take in takes]
    return [Trimmed(10, 3)(FRONT(take)) for take in takes]


@pytest.fixture(scope="module")
def trained():
    """A comparer of every second speaker, and the other speakers' takes of one phrase."""
    table = load_corpus("demo-speakers").table
    seen = table["speaker"].isin(sorted(set(table["speaker"]))[::2])
    labels = [table[seen][column].to_numpy(str) for column in ("speaker", "phrase")]
    comparer = PhraseComparer().fit(trajectories(table[seen]), *labels)
    return comparer, table[~seen & (table["phrase"] == PHRASE)]


def refusals(guard, enrolments, tests, accepted, noisy=False):
    takes = [Take(x, None, noisy) for x in tests]
    return [d.refusal for d in guard.decisions(enrolments, takes, np.zeros(len(tests)), accepted)]


def verdicts(trained, phrase, condition=None):
    """The guard's answers to genuine trials and to impostors, had the model accepted them all."""
    comparer, table = trained
    guard = Guard(comparer, FRONT, phrase)
    sequences = trajectories(table, condition)
    speakers = table["speaker"].to_numpy(str)
    genuine, impostors = [], []
    for speaker in np.unique(speakers):
        enrolled = np.flatnonzero(speakers == speaker)[:3]
        tested = np.setdiff1d(np.arange(len(table)), enrolled)
        sides = [[sequences[row] for row in rows] for rows in (enrolled, tested)]
        for row, answer in zip(tested, refusals(guard, *sides, [True] * len(tested)), strict=True):
            (genuine if speakers[row] == speaker else impostors).append(answer)
    return genuine, impostors


@pytest.mark.parametrize("phrase", [PHRASE, None])
def test_clean_genuine_trials_pass(trained, phrase):
    genuine, _ = verdicts(trained, phrase)
    assert set(genuine) == {None}


@pytest.mark.parametrize("phrase", [PHRASE, None])
@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        (partial(conditions.band_pass, low=0, high=2500), "high frequencies"),
        (partial(conditions.noise, snr=10, colour="brown"), "noise"),
    ],
)
def test_impostors_in_a_shared_condition_are_refused_with_its_name(trained, phrase, condition, cause):
    _, impostors = verdicts(trained, phrase, condition)
    assert impostors.count(None) <= 0.03 * len(impostors)
    given = list(filter(None, impostors))
    assert all("Retrain" in refusal for refusal in given)
    assert np.mean([cause in refusal for refusal in given]) > 0.5


def test_a_rejected_trial_is_not_refused(trained):
    comparer, table = trained
    first, last = trajectories(table.iloc[[0, -1]], conditions.telephone)
    accepted, rejected = refusals(Guard(comparer, FRONT, PHRASE), [first], [last, last], [True, False])
    assert accepted
    assert rejected is None
