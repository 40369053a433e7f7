from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, reject
from hypothesis import strategies as st

from voxspace.corpus import Corpus, load_corpus
from voxspace.errors import InputError
from voxspace.metrics import Bootstrap
from voxspace.protocols.splits import choose_splits, sized_split
from voxspace.protocols.trials import BACKGROUND_SPEAKERS, FOLD_SPEAKERS, Trials, sampled, speaker_folds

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


def even_corpus(n_speakers, phrases="ab", n_takes=4):
    speakers = [f"s{number:02}" for number in range(n_speakers)]
    return labelled([{"speaker": s, "phrase": p} for s in speakers for p in phrases for _ in range(n_takes)])


def test_japanese_vowels_report_each_trial_once():
    sentence = Trials(load_corpus("japanese-vowels")).describe()
    assert "1,110 distinct target trials and 8,880 distinct impostor trials" in sentence
    assert "scored in 8 folds, and counts once" in sentence


@pytest.mark.parametrize(("n_speakers", "seeds"), [(5, [0]), (12, [0, 1, 2])])
def test_a_target_trial_counts_once_with_its_outcome_averaged(n_speakers, seeds):
    trials = Trials(even_corpus(n_speakers), seed=seeds)
    missed = np.random.default_rng(0).random(len(trials.tested)) < 0.3
    table = trials.frame({"missed": missed.astype(float)}).assign(speaker=trials.speakers[trials.tested])
    assert not table.duplicated(["enrolment", "test", "fold"]).any()
    distinct = table[table["target"]].groupby(["speaker", "enrolment", "test"])["missed"].mean()
    assert len(distinct) == n_speakers * 2 * 4 < table["target"].sum()
    expected = Bootstrap(distinct.index.get_level_values("speaker")).mean(distinct.to_numpy())
    np.testing.assert_allclose(trials.errors.mean(missed, trials.errors.target).values, expected.values)


@pytest.mark.parametrize("seeds", [[0, 1], [7, 3, 500]])
def test_repeats_are_the_trials_of_each_seed_in_turn(seeds):
    corpus = even_corpus(11)
    trials = Trials(corpus, seed=seeds)
    singles = [Trials(corpus, seed=seed) for seed in seeds]
    assert trials.folds == [fold for single in singles for fold in single.folds]
    assert trials.enrolled.tolist() == [row for single in singles for row in single.enrolled]
    np.testing.assert_array_equal(trials.bootstrap.weights, singles[0].bootstrap.weights)


def test_fixed_folds_are_not_repeated_and_keep_every_phrase():
    trials = Trials(even_corpus(5), seed=[0, 1, 2], repeat_phrases=1)
    assert trials.n_repeats == 1
    assert len(trials.blocks) == 10 * 2


def test_repeats_take_turns_through_the_phrases():
    corpus = even_corpus(12, "abcdef")
    trials = Trials(corpus, seed=[0, 1], repeat_phrases=3)
    check_trials(corpus, trials)
    first, second = ({b.phrase for b in trials.blocks if trials.repeat_of(b) == n} for n in (0, 1))
    assert len(first) == len(second) == 3
    assert first.isdisjoint(second)
    assert "take turns through the phrases" in trials.describe()


def test_a_sample_says_what_it_keeps():
    corpus = even_corpus(3, "abcde", n_takes=6)
    small = sampled(corpus, n_phrases=2, n_takes=4)
    assert small.table.groupby(["speaker", "phrase"]).size().tolist() == [4] * 6
    assert ", ".join(sorted(set(small.table["phrase"]))) in small.notes[0]
    assert "first 4 takes" in small.notes[1]
    for whole in (sampled(corpus), sampled(corpus, 5, 6)):
        assert (len(whole), whole.notes) == (len(corpus), ())
