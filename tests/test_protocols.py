from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, reject
from hypothesis import strategies as st

from voxspace.corpus import Corpus, load_corpus
from voxspace.errors import InputError
from voxspace.protocols.splits import choose_splits, sized_split
from voxspace.protocols.trials import BACKGROUND_SPEAKERS, FOLD_SPEAKERS, Trials, speaker_folds

SEEDS = st.integers(0, 1000)


def labelled(rows):
    """A corpus that is only its labels."""
    table = pd.DataFrame([{"language": "", "phrase": "", "split": "", "duration": 1.0} | row for row in rows])
    table["id"] = table.index.astype(str)
    return Corpus("labels", "synthetic", "arrays", "vectors", table, np.zeros((len(table), 1)))


def speaker_corpus(n_speakers, split, seed):
    """Speakers who say up to three phrases unequally often, in shuffled order."""
    rng = np.random.default_rng(seed)
    rows = []
    for speaker in range(n_speakers):
        for phrase in "abc":
            for take in range(rng.integers(13)):
                marks = {
                    "none": "",
                    "by speaker": "train" if speaker % 2 else "test",
                    "by take": "train" if take % 2 else "test",
                }
                rows.append({"speaker": f"s{speaker}", "phrase": phrase, "split": marks[split]})
    return labelled([rows[i] for i in rng.permutation(len(rows))])


def language_corpus(n_speakers, seed):
    """Three languages, whose speakers have unequal numbers of items."""
    rng = np.random.default_rng(seed)
    rows = [
        {"language": language, "speaker": f"{language}{speaker}", "duration": rng.uniform(1, 30)}
        for language in ("en", "fr", "ja")
        for speaker in range(n_speakers)
        for _ in range(rng.integers(1, 5))
    ]
    return labelled(rows)


def assert_speakers_apart(corpus, split):
    for first, second in combinations(split, 2):
        assert set(corpus.table["speaker"][first]).isdisjoint(corpus.table["speaker"][second])


@given(st.integers(5, 15), st.integers(3, 5), st.booleans(), SEEDS)
def test_parts_share_no_speaker_and_each_item_is_tested_once(n_speakers, n_folds, dev, seed):
    corpus = language_corpus(n_speakers, seed)
    splits, _ = choose_splits(corpus, n_folds, seed, dev=dev)
    everything = list(range(len(corpus)))
    for split in splits:
        assert_speakers_apart(corpus, split)
        assert sorted(np.concatenate(split)) == everything
        assert (len(split.dev) > 0) == dev
    assert sorted(np.concatenate([split.test for split in splits])) == everything


@given(st.integers(7, 15), SEEDS)
def test_a_development_part_is_taken_from_the_training_speakers(n_speakers, seed):
    corpus = language_corpus(n_speakers, seed)
    held = corpus.table["speaker"].str.endswith("0")
    corpus = replace(corpus, table=corpus.table.assign(split=np.where(held, "test", "train")))
    [split], _ = choose_splits(corpus, 5, seed, dev=True)
    assert_speakers_apart(corpus, split)
    assert split.test.tolist() == np.flatnonzero(held).tolist()
    assert set(corpus.table["language"][split.dev]) == {"en", "fr", "ja"}


@given(st.integers(10, 20), SEEDS)
def test_a_sized_split_has_its_sizes_and_shares_no_speaker(n_speakers, seed):
    corpus = language_corpus(n_speakers, seed)
    split = sized_split(corpus, items=(5, 2, 3), speakers=(5, 2, 3), seed=seed)
    assert_speakers_apart(corpus, split)
    for part, size in zip(split, (5, 2, 3), strict=True):
        rows = corpus.table.iloc[part]
        assert rows["language"].value_counts().tolist() == [size] * 3
        longest = corpus.table.groupby("speaker")["duration"].max()
        assert rows["duration"].tolist() == longest[rows["speaker"]].tolist()


@given(st.integers(10, 200), st.integers(1, 200), SEEDS)
def test_each_speaker_is_evaluated_in_one_fold_of_bounded_size(n_speakers, n_folds, seed):
    names = [f"s{i:03}" for i in range(n_speakers)]
    folds = speaker_folds(names, n_folds, seed)
    assert sorted(name for fold in folds for name in fold.evaluated) == names
    for evaluated, background in folds:
        assert 2 <= len(evaluated) <= FOLD_SPEAKERS
        assert len(background) == min(n_speakers - len(evaluated), BACKGROUND_SPEAKERS)
        assert set(evaluated).isdisjoint(background)


def check_trials(corpus, trials):
    table = corpus.table
    assert set(trials.enrolled).isdisjoint(trials.tested)
    assert table["phrase"][trials.enrolled].tolist() == table["phrase"][trials.tested].tolist()
    same_speaker = table["speaker"][trials.enrolled].to_numpy() == table["speaker"][trials.tested].to_numpy()
    assert trials.errors.target.tolist() == same_speaker.tolist()
    for blocks in trials.by_fold():
        background = np.concatenate([block.background for block in blocks])
        tests = np.concatenate([block.tests for block in blocks])
        assert set(background).isdisjoint(tests)
        assert "test" not in set(table["split"][background])
        if trials.disjoint:
            assert set(trials.speakers[background]).isdisjoint(trials.speakers[tests])
    for block in trials.blocks:
        assert set(trials.speakers[block.enrolments]) == set(trials.speakers[block.tests])
        assert table["speaker"][block.enrolments].value_counts().max() <= 3
    if "test" in set(table["split"]):
        assert set(table["split"][trials.tested]) == {"test"}


@pytest.mark.parametrize("split", ["none", "by speaker", "by take"])
@given(n_speakers=st.sampled_from([2, 3, 4, 5, 10, 25]), seed=SEEDS)
def test_no_fold_learns_from_what_it_tests(split, n_speakers, seed):
    corpus = speaker_corpus(n_speakers, split, seed)
    try:
        trials = Trials(corpus, seed=seed)
    except InputError:
        assert n_speakers < 10
        reject()
    check_trials(corpus, trials)
    assert trials.disjoint or n_speakers < 10


@pytest.mark.parametrize("name", ["demo-speakers", "japanese-vowels"])
def test_trials_of_the_bundled_corpora(name):
    corpus = load_corpus(name)
    trials = Trials(corpus)
    assert trials.disjoint
    check_trials(corpus, trials)


@pytest.mark.parametrize(
    ("n_takes", "enrolled", "tested"),
    [(2, [1], [2]), (5, [1, 2], [3, 4, 5]), (12, [1, 2, 3], [6, 7, 8, 9, 10])],
)
def test_early_takes_enrol_and_late_ones_are_tested(n_takes, enrolled, tested):
    trials = Trials(labelled([{"speaker": name, "phrase": "a"} for name in "wxyz" for _ in range(n_takes)]))
    assert np.unique(trials.enrolled % n_takes + 1).tolist() == enrolled
    assert np.unique(trials.tested % n_takes + 1).tolist() == tested


@pytest.mark.parametrize(
    ("n_speakers", "split", "fixed"),
    [(3, "none", True), (9, "none", True), (12, "none", False), (30, "by speaker", True)],
)
def test_trials_say_when_the_number_of_folds_has_no_effect(n_speakers, split, fixed):
    corpus = speaker_corpus(n_speakers, split, seed=0)
    trials = Trials(corpus, n_folds=3)
    assert (trials.folds == Trials(corpus, n_folds=4).folds) == fixed
    assert bool(trials.why_folds_are_fixed) == fixed


@pytest.mark.parametrize("n_test", [2, 5])
def test_a_training_part_is_the_background_of_all_test_speakers(n_test):
    corpus = load_corpus("demo-speakers")
    held = corpus.table["speaker"].isin(corpus.table["speaker"].unique()[:n_test])
    trials = Trials(replace(corpus, table=corpus.table.assign(split=np.where(held, "test", "train"))))
    assert f"{n_test} speakers are evaluated, with {15 - n_test} others" in trials.describe()
