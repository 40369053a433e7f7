from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest

from voxspace.corpus import Corpus, load_corpus
from voxspace.errors import InputError
from voxspace.experiments import trajectories as paper
from voxspace.experiments.verification import Verification, _judged, _separate, one_room, system_scores
from voxspace.protocols.trials import Trials, require_phrases, sampled
from voxspace.systems.speaker.decisions import Decision
from voxspace.systems.speaker.fusion import _held_out


def simulated(n_speakers, n_test=0):
    """Random frames around a point for each speaker: two phrases, four takes. The first speakers are test."""
    rng = np.random.default_rng(0)
    voices = rng.normal(size=(n_speakers, 4))
    labels = list(product(range(n_speakers), "ab", range(4)))
    table = pd.DataFrame({"speaker": [f"s{s:02}" for s, _, _ in labels], "phrase": [p for _, p, _ in labels]})
    table = table.assign(id=table.index.astype(str), language="", split="", duration=np.nan)
    if n_test:
        table["split"] = ["test" if speaker < n_test else "train" for speaker, _, _ in labels]
    sequences = [voices[speaker] + rng.normal(size=(12, 4)) for speaker, _, _ in labels]
    return Corpus("simulated", "synthetic", "arrays", "sequences", table, sequences)


def scrambled(sequences, rows):
    rng = np.random.default_rng(1)
    return [5 + 3 * rng.normal(size=(20, 4)) if i in rows else x for i, x in enumerate(sequences)]


@pytest.mark.parametrize(("n_speakers", "n_test"), [(14, 4), pytest.param(15, 0, marks=pytest.mark.slow)])
def test_a_trial_depends_on_no_other_item_of_the_evaluated_speakers(n_speakers, n_test):
    corpus = simulated(n_speakers, n_test)
    trials = Trials(corpus)
    evaluated = trials.folds[0].evaluated
    kept = np.flatnonzero(np.isin(trials.speakers, evaluated[:2]))
    others = np.flatnonzero(np.isin(trials.speakers, evaluated[2:]))
    untouched = np.isin(trials.enrolled, kept) & np.isin(trials.tested, kept)

    before = Verification(corpus, trials, 0.01)
    after = Verification(replace(corpus, items=scrambled(corpus.sequences, others)), trials, 0.01)
    pd.testing.assert_frame_equal(before.scores[untouched], after.scores[untouched], rtol=1e-5)
    assert not np.allclose(before.scores["fused"][~untouched], after.scores["fused"][~untouched])
    np.testing.assert_allclose(before.scores["system"], before.scores["fused"], atol=1e-4)
    among_kept = before.cases["three"][["enrolled", "speaker"]].isin(evaluated[:2]).all(axis=1)
    pd.testing.assert_frame_equal(
        before.cases["three"][among_kept], after.cases["three"][among_kept], rtol=1e-5
    )


@pytest.mark.parametrize("n_speakers", [6, 12])
def test_the_costly_experiments_evaluate_each_speaker_once(n_speakers):
    trials = Trials(simulated(n_speakers), seed=[0, 1])
    speakers = [name for place in _separate(trials) for name in trials.folds[place].evaluated]
    assert sorted(speakers) == sorted(set(trials.speakers))


def test_one_room_is_the_same_for_every_recording():
    click = np.eye(1, 4000)[0]
    first, second = (one_room(click, 8000, np.random.default_rng(seed)) for seed in (1, 2))
    np.testing.assert_array_equal(first, second)
    assert np.abs(first[100:]).max() > 0.001


def test_a_refused_enrolment_refuses_its_own_trials_alone():
    corpus = load_corpus("demo-speakers")
    blocks = Trials(corpus).by_fold()[0]
    block = blocks[0]
    refused = corpus.clips[block.enrolments[0]].path

    class Picky:
        def enroll(self, audio, phrase):
            if refused in audio:
                raise InputError("too noisy")
            return audio

        def judge_all(self, voices, audio):
            return [[Decision(1.0, True)] * len(audio) for _ in voices]

    table = next(_judged(Picky(), corpus, block, blocks)).query("case == 'one'")
    expected = np.arange(len(table)) < len(block.tests)
    np.testing.assert_array_equal(table["score"].isna(), expected)
    np.testing.assert_array_equal(table["accepted"], ~expected)


@pytest.mark.slow
def test_the_system_beats_dtw_with_the_scores_that_verify_gives(shared):
    corpus = require_phrases(load_corpus(shared / "corpora/arabic-commands"), ["zoom in"])
    corpus, sequences, _ = paper.trajectories(corpus)
    trials = Trials(corpus, n_folds=2)
    system = Verification(corpus, trials, 0.01)
    scores = system.scores["system"].to_numpy()
    dtw = paper.dtw_scores(trials, paper.standardised(trials, sequences))
    assert trials.errors.eer(scores).value < 0.7 * trials.errors.eer(dtw).value

    block = trials.blocks[0]
    paths = corpus.table["path"]
    voice = system.models[0].enroll(paths[block.enrolments[1]], block.phrase)
    expected, _ = system.models[0].verify(voice, paths[block.tests])
    found = scores[trials.enrolled == block.enrolments[1]]
    np.testing.assert_allclose(found, np.nan_to_num(expected, nan=-np.inf), atol=1e-3)


@pytest.mark.slow
def test_the_second_run_scores_trials_as_the_first_does():
    corpus = sampled(load_corpus("demo-speakers"), n_phrases=1, n_takes=3)
    held = corpus.table["speaker"].isin(corpus.table["speaker"].unique()[:3])
    corpus = replace(corpus, table=corpus.table.assign(split=np.where(held, "test", "train")))
    trials = Trials(corpus)
    expected = Verification(corpus, trials, 0.01, n_studied=0).scores["system"]
    np.testing.assert_allclose(system_scores(corpus, trials, 0.01), expected, atol=1e-3)


def test_calibration_scores_come_from_comparers_that_have_not_heard_those_speakers():
    corpus = simulated(12)
    trials = Trials(corpus)
    blocks = trials.by_fold()[0]
    phrases = corpus.table["phrase"].to_numpy(str)

    def first_trials(changed):
        known, unknown = _held_out(scrambled(corpus.sequences, changed), trials.speakers, phrases, blocks)
        return np.concatenate([block.parts[:, 0, 0] for block in known + unknown])

    other_evaluated = np.concatenate([[*block.enrolments[1:], *block.tests[1:]] for block in blocks])
    assert first_trials(other_evaluated) == pytest.approx(first_trials([]), abs=1e-5)
    assert first_trials(blocks[0].background[:4]) != pytest.approx(first_trials([]), abs=1e-2)
