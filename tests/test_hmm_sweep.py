import pickle
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA

from voxspace.corpus import Corpus
from voxspace.errors import InputError
from voxspace.experiments import hmm_sweep
from voxspace.experiments.hmm_sweep import HMMSweep, as_utterance, remembered, with_less_training
from voxspace.features import Utterance
from voxspace.lazy import Lazy, take
from voxspace.metrics.classification import share_of_tasks
from voxspace.metrics.estimates import Withheld
from voxspace.models import ErgodicHMM, tfpc_hmm
from voxspace.models.tfpc_hmm import HMMSystem, LanguageHMM, WithDeltas
from voxspace.protocols.splits import Split
from voxspace.storage.digest import digest
from voxspace.subspace import TFPC

HMM = ErgodicHMM(2, 1, max_iter=3)
LABELS = np.tile(["a", "b"], 8)
SPLIT = Split(np.arange(8), np.arange(0), np.arange(8, 16))


def clips(seed=0):
    rng = np.random.default_rng(seed)
    scales = {"a": [1, 2, 3], "b": [3, 2, 1]}
    speech = np.arange(60) % 20 < 15
    cepstra = [(rng.normal(size=(60, 3)) * scales[label]).astype(np.float32) for label in LABELS]
    return [Utterance(x, np.zeros(60), speech.copy()) for x in cepstra]


def corpus_of(labels, content="audio"):
    names = [f"item{i}" for i in range(len(labels))]
    table = pd.DataFrame({"id": names, "language": labels, "speaker": names, "duration": np.nan})
    return Corpus("toy", "synthetic", "toy", content, table, [])


def sweep_of(utterances, content="audio"):
    return HMMSweep(corpus_of(LABELS, content), {0: [SPLIT]}, utterances)


def confusable(n_languages, n_items=72):
    """Labels, with unequal numbers of items, and utterances that are often taken for another language's."""
    rng = np.random.default_rng(n_languages)
    numbers = np.minimum(np.arange(n_items) % (n_languages + 1), n_languages - 1)
    scales = rng.uniform(1, 1.3, (n_languages, 3))
    frames = [rng.normal(size=(rng.integers(30, 60), 3)) * scales[number] for number in numbers]
    return np.array(list("abcdefgh"))[numbers], [as_utterance(x) for x in frames]


def split_at(first, last, n_items=72):
    items = np.arange(n_items)
    return Split(np.delete(items, slice(first, last)), items[:0], items[first:last])


def enumerated(scores, own, size):
    """Each item's share of right answers over every task, one task at a time."""
    n_classes = scores.shape[1]
    tasks = list(combinations(range(n_classes), min(size, n_classes)))
    shares = []
    for row, column in zip(scores, own, strict=True):
        entered = [row[list(task)] for task in tasks if column in task]
        shares.append(np.mean([(row[column] == task.max()) / np.sum(task == task.max()) for task in entered]))
    return np.array(shares)


def scores(filter, utterances=None):
    return sweep_of(utterances or clips()).run({0: HMMSystem(filter, HMM)})[0].scores


class Unchanged(TFPC):
    pass


class Forwarding(TFPC):
    def fit(self, *arguments, **options):
        return super().fit(*arguments, **options)


class Doubled(TFPC):
    def transform(self, sequences):
        return [2 * x for x in super().transform(sequences)]


class Scaler(BaseEstimator):
    def fit(self, sequences):
        self.scale_ = np.concatenate(sequences).std(axis=0)

    def transform(self, sequences):
        return [x / self.scale_ for x in sequences]


def test_the_discarded_term_makes_a_density_of_the_whole_frame():
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(500, 4)) @ rng.normal(size=(4, 4))).astype(np.float32)
    expected = multivariate_normal(x.mean(axis=0), np.cov(x.T, bias=True)).logpdf(x).mean()
    model = LanguageHMM.train(HMMSystem(TFPC(0, 2), ErgodicHMM(1, 1), discarded=True), [as_utterance(x)])
    assert model.score([as_utterance(x)])[0] == pytest.approx(expected, rel=1e-3)
    with pytest.raises(InputError, match="needs TFPC"):
        HMMSystem(Doubled(0, 2), discarded=True)


@pytest.mark.parametrize("subclass", [Unchanged, Forwarding])
def test_the_fast_path_for_tfpc_equals_the_general_one(subclass):
    np.testing.assert_allclose(scores(subclass(1, 4)), scores(TFPC(1, 4)), rtol=1e-4)


def test_a_subclass_is_heeded_and_a_class_stands_for_its_defaults():
    np.testing.assert_allclose(scores(Doubled(1, 4)), scores(TFPC(1, 4)) - 4 * np.log(2), rtol=1e-4)
    np.testing.assert_array_equal(scores(TFPC), scores(TFPC()))


def test_each_language_fits_a_copy_and_the_original_is_left_alone():
    fitted = TFPC(1, 4).fit([np.random.default_rng(1).normal(size=(50, 3))])
    before = fitted.components_.copy()
    np.testing.assert_array_equal(scores(fitted), scores(TFPC(1, 4)))
    np.testing.assert_array_equal(fitted.components_, before)
    assert not hasattr(HMM, "means_")


def test_context_is_taken_before_the_vad_drops_frames():
    utterance = clips()[0]
    model = LanguageHMM.train(HMMSystem(lambda x: np.roll(x, 1, axis=0), HMM), [utterance])
    centred = utterance.cepstra - utterance.cepstra[utterance.speech].mean(axis=0)
    np.testing.assert_allclose(model.frames([utterance])[0], centred[np.flatnonzero(utterance.speech) - 1])


def test_a_function_that_writes_to_its_input_is_harmless():
    def in_place(x):
        x *= 3
        return x

    utterances = clips()
    np.testing.assert_array_equal(scores(in_place, utterances), scores(lambda x: 3 * x))
    np.testing.assert_array_equal(utterances[0].cepstra, clips()[0].cepstra)


def test_a_sweep_follows_a_filter_that_has_changed():
    sweep, settings = sweep_of(clips()), {"factor": 1}
    system = HMMSystem(lambda x: settings["factor"] * x, HMM)
    before = sweep.run({0: system})[0].scores
    settings["factor"] = 2
    np.testing.assert_allclose(sweep.run({0: system})[0].scores, before - 3 * np.log(2), rtol=1e-4)


@pytest.mark.parametrize(
    ("filter", "message"),
    [
        (lambda x: x[1:], r"row for each frame.*\(60, d\).*\(59, 3\)"),
        (lambda x: x.T, "row for each frame"),
        (lambda x: x[:, 0], "row for each frame"),
        (lambda x: x[:, :0], "row for each frame"),
        (lambda x: None, "NoneType"),
        (lambda x: [[1], [1, 2]], "unequal lengths"),
        (lambda x: x * np.nan, "NaN"),
        (lambda x: x * 1j, "real numbers"),
        (PCA(2), "PCA could not be fitted to a list"),
        (slice, "needs arguments"),
        ("tfpc", "neither"),
    ],
)
def test_a_wrong_filter_is_refused_with_the_cause(filter, message):
    with pytest.raises(InputError, match=message):
        scores(filter)


@pytest.mark.parametrize("filter", [None, WithDeltas(2), TFPC(1, 4), Unchanged(1, 4), Scaler])
def test_test_items_influence_no_fit(filter, monkeypatch, tmp_path):
    """With all test items but the first replaced, the models are the same and so is that item's score."""
    fit, means = ErgodicHMM.fit, []

    def watched(self, sequences):
        means.append(fit(self, sequences).means_.tobytes())
        return self

    monkeypatch.setattr(ErgodicHMM, "fit", watched)
    results = []
    for run, utterances in enumerate([clips(), clips()[:9] + clips(seed=1)[:7]]):
        monkeypatch.setenv("VOXSPACE_CACHE", str(tmp_path / str(run)))
        results.append(scores(filter, utterances))
    assert len(means) == 4
    assert set(means[:2]) == set(means[2:])
    np.testing.assert_allclose(results[0][0], results[1][0], rtol=1e-6)
    assert not np.allclose(results[0][1:], results[1][1:])


def test_what_a_corpus_rules_out_gets_a_reason():
    plain = HMMSystem(None, HMM, vad=False)
    systems = {"vad": replace(plain, vad=True), "plain": plain, "wide": replace(plain, filter=TFPC(0, 4))}
    outcomes = sweep_of(clips(), "sequences").run(systems)
    assert list(outcomes) == list(systems)
    assert outcomes["plain"].rate.value == 100
    assert "precomputed frames" in outcomes["plain"].gain(outcomes["vad"])
    assert "only 3 components" in outcomes["wide"].rate


@pytest.mark.parametrize("weight", [0, 0.3])
def test_a_redundant_column_favours_no_language(weight):
    """Its component is rounding noise, whose size differs from one language's filter to the next."""
    padded = [u._replace(cepstra=np.column_stack([u.cepstra, weight * u.cepstra[:, 0]])) for u in clips()]
    extra = scores(TFPC(0, 4), padded) - scores(TFPC(0, 3), padded)
    assert np.ptp(extra) < 0.1


def test_frames_too_small_for_single_precision_are_refused():
    with pytest.raises(InputError, match="Scale them up"):
        scores(lambda x: 1e-20 * x)


@pytest.mark.parametrize("n_classes", [2, 3, 4, 5, 9])
@pytest.mark.parametrize("n_values", [1, 3, 1000])
def test_the_share_of_tasks_equals_their_enumeration_with_ties(n_classes, n_values):
    rng = np.random.default_rng(n_classes)
    matrix = rng.integers(n_values, size=(30, n_classes)).astype(float)
    matrix[matrix == 1] = -np.inf
    own = rng.integers(n_classes, size=30)
    for size in (2, 4):
        np.testing.assert_allclose(share_of_tasks(matrix, own, size), enumerated(matrix, own, size))


def test_scores_that_cannot_be_ranked_are_refused():
    with pytest.raises(InputError, match="NaN"):
        share_of_tasks([[1, np.nan]], [0], 4)


@pytest.mark.parametrize("n_languages", [3, 4, 6])
def test_the_rate_is_the_mean_of_separate_experiments_on_four_languages(n_languages):
    labels, utterances = confusable(n_languages)
    system = HMMSystem(TFPC(1, 4), HMM, discarded=True)
    splits = [split_at(0, 36), split_at(36, 72)]
    models = [
        {
            name: LanguageHMM.train(system, take(utterances, split.train[labels[split.train] == name]))
            for name in set(labels)
        }
        for split in splits
    ]
    own_scores = {
        name: np.concatenate([models[k][name].score(take(utterances, splits[k].test)) for k in (0, 1)])
        for name in set(labels)
    }
    rates = []
    for task in combinations(sorted(own_scores), min(4, n_languages)):
        decided = np.array(task)[np.argmax([own_scores[name] for name in task], axis=0)]
        rates.append(np.mean([np.mean(decided[labels == name] == name) for name in task]))
    outcome = HMMSweep(corpus_of(labels), {0: splits}, utterances).run({0: system})[0]
    assert 0.3 < np.mean(rates) < 0.9
    assert outcome.rate.value == pytest.approx(100 * np.mean(rates))


def test_repeats_have_their_own_seeds_and_test_items_and_share_their_resamples():
    labels, utterances = confusable(3)
    corpus = corpus_of(labels)
    system = {0: HMMSystem(None, HMM)}
    repeats = {5: [split_at(0, 24)], 9: [split_at(12, 48)]}
    together = HMMSweep(corpus, repeats, utterances).run(system)[0]
    apart = [HMMSweep(corpus, {seed: repeats[seed]}, utterances).run(system)[0] for seed in repeats]
    assert [rate.value for rate in together.rates] == pytest.approx([each.rate.value for each in apart])
    assert together.rate.value == pytest.approx(np.mean([each.rate.value for each in apart]))
    assert together.rate.n_groups == 48
    np.testing.assert_array_equal(together.scores, apart[0].scores)
    assert not np.allclose(
        HMMSweep(corpus, {6: repeats[5]}, utterances).run(system)[0].scores, apart[0].scores
    )

    plain = {0: HMMSystem(None, ErgodicHMM(1, 1))}  # has nothing random
    halves = [split_at(0, 36), split_at(36, 72)]
    first, second = HMMSweep(corpus, {0: halves, 1: halves[::-1]}, utterances).run(plain)[0].rates
    np.testing.assert_allclose(first.values, second.values)


def test_one_filter_is_fitted_to_all_training_items_and_no_others():
    utterances = clips()
    system = HMMSystem(TFPC(1, 4), HMM)
    training = utterances[:8]
    fitted = TFPC(1, 4).fit([system.cepstra(u) for u in training], masks=[u.speech for u in training])
    shared = sweep_of(utterances).run({0: system}, one_filter=True)[0].scores
    np.testing.assert_allclose(shared, scores(lambda x: fitted.filter(x)), rtol=1e-4)
    assert not np.allclose(shared, scores(TFPC(1, 4)), rtol=1e-2)


def test_less_training_is_nested_and_keeps_every_language_and_the_test_items():
    labels, _ = confusable(6)
    split = split_at(0, 9)
    least, quarter, half = (with_less_training(split, corpus_of(labels), s, 3) for s in (0.001, 0.25, 0.5))
    assert set(least.train) < set(quarter.train) < set(half.train) < set(split.train)
    assert sorted(labels[least.train]) == list("abcdef")
    for name in "abcdef":
        assert np.sum(labels[half.train] == name) == np.ceil(np.sum(labels[split.train] == name) / 2)
    np.testing.assert_array_equal(half.test, split.test)


def test_a_fit_on_too_few_frames_is_withheld():
    """Each language trains on 180 frames of speech."""
    systems = {
        "enough": HMMSystem(TFPC(1, 6), ErgodicHMM(15, 2, max_iter=1)),
        "too wide": HMMSystem(TFPC(1, 7), ErgodicHMM(15, 2, max_iter=1)),
        "cannot start": HMMSystem(None, ErgodicHMM(200)),
    }
    outcomes = sweep_of(clips()).run(systems)
    assert not isinstance(outcomes["enough"].rate, str)
    for name in ("too wide", "cannot start"):
        gain = outcomes["enough"].gain(outcomes[name])
        assert isinstance(gain, Withheld)
        assert "only 180 frames" in gain


@pytest.mark.parametrize("filter", [None, TFPC(1, 4), Scaler])
def test_scores_do_not_depend_on_how_much_is_held_in_memory(filter, monkeypatch):
    held = scores(filter)
    monkeypatch.setattr(tfpc_hmm, "_BATCH_FRAMES", 100)
    monkeypatch.setattr(tfpc_hmm, "_HELD_BYTES", 100)
    np.testing.assert_allclose(scores(filter), held, rtol=1e-5)


def test_remembered_utterances_are_read_once_as_far_as_they_fit(monkeypatch):
    utterances = clips()
    reads = []
    monkeypatch.setattr(hmm_sweep, "_REMEMBERED_BYTES", 2 * sum(array.nbytes for array in utterances[0]))
    lazy = remembered(Lazy(lambda i: reads.append(i) or utterances[i], range(3)))
    assert all(got is utterances[i % 3] for i, got in enumerate([*lazy, *lazy]))
    assert reads == [0, 1, 2, 2]


def test_what_is_remembered_enters_neither_a_key_nor_a_task():
    lazy = remembered(Lazy(abs, [-1]))
    before = digest(lazy), pickle.dumps(lazy)
    lazy.func._held[-1] = clips()[0]
    assert (digest(lazy), pickle.dumps(lazy)) == before
    assert digest(remembered(Lazy(len, [-1]))) != before[0]
