from functools import partial

import librosa
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_curve

from voxspace.corpus import load_corpus
from voxspace.errors import InputError
from voxspace.experiments import trajectories as sweep
from voxspace.functional import BasisSmoother, FunctionalPCA
from voxspace.protocols.trials import Trials
from voxspace.scoring import cosine_scores, minkowski_scores


@pytest.fixture(scope="module")
def vowels():
    """Four speakers: six folds."""
    corpus = load_corpus("japanese-vowels")
    speakers = corpus.table["speaker"]
    corpus = corpus.select(speakers.isin(speakers.unique()[:4]).to_numpy())
    return Trials(corpus), list(corpus.sequences)


def scores_of(vowels, scorers, nharm=(3,)):
    trials, sequences = vowels
    return sweep.functional_scores(
        trials, sweep.standardised(trials, sequences), FunctionalPCA(), nharm, scorers
    )


def test_the_sweep_is_the_method_on_each_block(vowels):
    trials, sequences = vowels
    unscaled = {block.fold: sequences for block in trials.blocks}
    method = FunctionalPCA(smoother=BasisSmoother("fourier", 7))
    found = sweep.functional_scores(trials, unscaled, method, [2, 4, 8], {"Euclidean": minkowski_scores})
    assert list(found) == [(None, "Euclidean"), (2, "Euclidean"), (4, "Euclidean")]
    expected = {None: [], 2: []}
    for block in trials.blocks:
        background, enrolments, tests = sweep.block_items(block, sequences)
        fpca = FunctionalPCA(2, BasisSmoother("fourier", 7)).fit(background)
        for size, step in [(None, fpca.smoother_), (2, fpca)]:
            expected[size].extend(-cdist(step.transform(enrolments), step.transform(tests)).ravel())
    for size, scores in expected.items():
        np.testing.assert_allclose(found[size, "Euclidean"], scores)


def test_a_replaced_scorer_gives_its_own_scores_and_leaves_none_behind(vowels):
    def backwards(enrolled, tested):
        return -cosine_scores(enrolled, tested)

    original = scores_of(vowels, {"Cosine": cosine_scores})[3, "Cosine"]
    np.testing.assert_allclose(scores_of(vowels, {"Cosine": backwards})[3, "Cosine"], -original)
    np.testing.assert_allclose(scores_of(vowels, {"Cosine": backwards}, [3, 4])[3, "Cosine"], -original)
    np.testing.assert_allclose(scores_of(vowels, {"Cosine": cosine_scores}, [3, 4])[3, "Cosine"], original)


def test_a_scorer_that_changes_its_input_harms_no_other(vowels):
    def vandal(enrolled, tested):
        enrolled[:] = tested[:] = 1
        return enrolled @ tested.T

    alone = scores_of(vowels, {"Cosine": cosine_scores}, [1, 3])
    after = scores_of(vowels, {"vandal": vandal, "Cosine": cosine_scores}, [1, 3])
    for key, scores in alone.items():
        np.testing.assert_array_equal(after[key], scores)


@pytest.mark.parametrize(
    ("scorer", "cause"),
    [
        (lambda a, b: b @ a.T, "returned the shape"),
        (lambda a, b: (a @ b.T).ravel(), "returned the shape"),
        (lambda a, b: a @ b.T * np.nan, "returned NaN"),
        (lambda a, b: None, "did not return real numbers"),
        (FunctionalPCA, "is not a function"),
    ],
)
def test_a_faulty_scorer_is_named(vowels, scorer, cause):
    with pytest.raises(InputError, match=f"'mine' {cause}"):
        scores_of(vowels, {"mine": scorer})


def test_test_items_influence_no_fit_and_no_other_trial(vowels):
    trials, sequences = vowels
    rng = np.random.default_rng(0)
    kept = {block.tests[0] for block in trials.blocks}
    changed = list(sequences)
    for row in set(trials.tested) - kept:
        changed[row] = rng.normal(50, 100, (33, 12))
    untouched = np.isin(trials.tested, list(kept))

    def outcome(sequences):
        folded = sweep.standardised(trials, sequences)
        smoothers = sweep.fold_smoothers(trials, folded, BasisSmoother())
        scores = sweep.functional_scores(trials, folded, FunctionalPCA(), [3], {"Cosine": cosine_scores})
        scores["moments"] = sweep.moment_scores(trials, sequences, cosine_scores)
        scores["dtw"] = sweep.dtw_scores(trials, folded)
        deviations = [sequences[0][0] / scaled[0][0] for scaled in folded.values()]
        return deviations, [smoother.gcv_ for smoother in smoothers.values()], np.array(list(scores.values()))

    deviations, gcv, scores = outcome(sequences)
    new_deviations, new_gcv, new_scores = outcome(changed)
    np.testing.assert_array_equal(new_deviations, deviations)
    np.testing.assert_array_equal(new_gcv, gcv)
    np.testing.assert_allclose(new_scores[:-1, untouched], scores[:-1, untouched], atol=1e-9)
    # DTW works in float32 on large jobs, so its rounding depends on the other sequences.
    np.testing.assert_allclose(new_scores[-1, untouched], scores[-1, untouched], rtol=1e-5)
    assert (new_scores[:, ~untouched] != scores[:, ~untouched]).all()


def test_registration_undoes_a_change_of_pace():
    turn = np.linspace(0, 3, 60)
    even = np.column_stack([np.cos(turn), np.sin(turn)])
    hurried = np.concatenate([even[:30:2], np.repeat(even[30:], 2, axis=0)])
    block = sweep._registered(sweep.BlockItems([even, even], [even], [hurried]))
    np.testing.assert_allclose(block.enrolments[0], even)
    np.testing.assert_allclose(block.tests[0], even, atol=0.06)


def test_each_trimming_and_each_corpus_has_its_own_scores():
    whole = load_corpus("demo-speakers")
    speakers = whole.table["speaker"]
    one_phrase = whole.table["phrase"] == "open-the-door"
    for pair, margin in [(slice(0, 2), 5), (slice(0, 2), 0), (slice(2, 4), 0)]:
        corpus = whole.select((speakers.isin(speakers.unique()[pair]) & one_phrase).to_numpy())
        _, sequences, _ = sweep.trajectories(corpus, margin=margin)
        trials = Trials(corpus)
        expected = librosa_score(sequences[trials.enrolled[0]], sequences[trials.tested[0]], 1)
        assert sweep.both_dtws(trials, sequences)[sweep.PLAIN_DTW][0] == pytest.approx(expected, rel=1e-4)


def librosa_score(x, y, deviation):
    cost = cdist(x / deviation, y / deviation)
    total = librosa.sequence.dtw(C=cost, weights_mul=np.array([2, 1, 1]), backtrack=False)
    return -(total[-1, -1] + cost[0, 0]) / (len(x) + len(y))  # its first cell counts once


@pytest.mark.slow
@pytest.mark.parametrize(("standardise", "known"), [(True, 14.84), (False, 8.36)])
def test_the_dtw_baseline_on_fsdd_is_librosas(shared, standardise, known):
    corpus, sequences, _ = sweep.trajectories(load_corpus(shared / "corpora/fsdd"))
    trials, frames = Trials(corpus), list(sequences)
    expected = []
    for blocks in trials.by_fold():
        background = np.concatenate([frames[row] for block in blocks for row in block.background])
        score = partial(librosa_score, deviation=background.std(axis=0) if standardise else 1)
        expected += [score(frames[i], frames[j]) for b in blocks for i in b.enrolments for j in b.tests]
    false_accepts, hits, _ = roc_curve(trials.errors.target, expected, drop_intermediate=False)
    peer = 100 * false_accepts[np.argmin(abs(1 - hits - false_accepts))]
    folded = sweep.standardised(trials, frames) if standardise else {b.fold: frames for b in trials.blocks}
    ours = 100 * trials.errors.eer(sweep.dtw_scores(trials, folded)).value
    assert ours == pytest.approx(peer, abs=0.2)  # we take the deviations from a sample
    assert peer == pytest.approx(known, abs=0.3)
