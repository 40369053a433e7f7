from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import orth
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler
from sklearn.random_projection import GaussianRandomProjection
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from voxspace.corpus import load_corpus
from voxspace.corpus.simulated import simulate_ivectors
from voxspace.errors import InputError
from voxspace.experiments.candidates import Candidate
from voxspace.experiments.embedding import embed
from voxspace.experiments.projections import ProjectionSweep, RepeatedSweep
from voxspace.experiments.simulation import simulated_errors
from voxspace.metrics import mean_class_error
from voxspace.metrics.estimates import Withheld
from voxspace.protocols.halves import halved_splits
from voxspace.protocols.splits import Split, choose_splits
from voxspace.scoring import CentredUnits, LinearSVMCV, lfda_backend
from voxspace.subspace import LDA, LFDA, NDA
from voxspace.systems.language.encoders import IVectors

COSTS = [0.1, 10]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    x, y, durations = simulate_ivectors(4, 90, 12, separation=2)
    path = tmp_path_factory.mktemp("vectors") / "vectors.csv"
    pd.DataFrame(x).assign(language=y, speaker=np.arange(len(y)) // 3, duration=durations).to_csv(path)
    return load_corpus(path)


@pytest.fixture(scope="module")
def splits(corpus):
    return choose_splits(corpus, 3, 0, dev=True)[0]


@pytest.fixture
def sweep(corpus, splits):
    return ProjectionSweep(corpus, splits, [corpus.vectors] * 3, COSTS)


def by_hand(sweep, projection, fold=0, shortest=0):
    """The back end from scikit-learn's own parts."""
    train, dev, test = sweep.splits[fold]
    train = train[sweep.durations[train] >= shortest]
    steps = [StandardScaler(with_std=False), Normalizer()]
    if projection is not None:
        steps += [clone(projection), StandardScaler(with_std=False), Normalizer()]
    model = make_pipeline(*steps, LinearSVMCV(COSTS))
    x = sweep.vectors[fold]
    names, codes = np.unique(sweep.labels, return_inverse=True)
    model.fit(x[train], codes[train], linearsvmcv__groups=sweep.groups[train])
    return names[model.predict(x[dev])].tolist(), names[model.predict(x[test])].tolist()


def swept(sweep, candidate, fold=0):
    return tuple(part.tolist() for part in sweep.decisions(fold, candidate))


class FitsOnHalf(LFDA):
    def fit(self, X, y):
        return super().fit(X[::2], y[::2])


class DropsTheBest(LFDA):
    def transform(self, X):
        return super().transform(X)[:, 2:]


class Bare:
    """No base class, a fit that returns nothing, and a transform that overwrites its input."""

    def fit(self, X, y):
        self.scale = X.std(axis=0)

    def transform(self, X):
        X /= self.scale
        return X


@pytest.mark.parametrize(
    "projection",
    [
        None,
        LDA(),
        NDA(5, alpha=2, weighted=True),
        LFDA(4, shrinkage=0),
        PCA(5),
        FitsOnHalf(4),
        DropsTheBest(4),
        LinearDiscriminantAnalysis(),
        NeighborhoodComponentsAnalysis(3, max_iter=5),
        make_pipeline(PCA(8), LFDA(3)),
        FunctionTransformer(lambda x: x[:, :4] ** 3),
        PCA(3).set_output(transform="pandas"),
    ],
    ids=lambda projection: type(projection).__name__,
)
@pytest.mark.parametrize("shortest", [0, 15])
def test_a_cell_equals_a_pipeline_made_by_hand(sweep, projection, shortest):
    sweep.run((1, Candidate(each, shortest)) for each in [LFDA(4), LFDA(7, 3), NDA(2, 3), projection])
    assert swept(sweep, Candidate(projection, shortest), 1) == by_hand(sweep, projection, 1, shortest)


def test_the_public_pipeline_equals_one_made_by_hand(sweep):
    train, dev, _ = sweep.splits[0]
    x = sweep.vectors[0]
    model = lfda_backend(LFDA(5), COSTS).fit(x[train], sweep.labels[train], svm__groups=sweep.groups[train])
    assert model.predict(x[dev]).tolist() == by_hand(sweep, LFDA(5))[0]


@pytest.mark.parametrize("together", [False, True])
def test_centred_units_is_a_scikit_learn_transformer(together):
    check_estimator(CentredUnits(together), on_skip=None)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("line", [[1], [1, 0], [3, -4, 12]])
def test_vectors_on_one_line_keep_their_places(line, dtype):
    places = np.random.default_rng(0).normal(5, 3, size=200)
    scaled = CentredUnits().fit_transform(np.outer(places, line).astype(dtype))
    standard = (places - places.mean()) / places.std()
    np.testing.assert_allclose(scaled, np.outer(standard, line) / np.linalg.norm(line), atol=1e-5)


def test_one_direction_can_put_its_boundary_away_from_the_mean():
    labels = np.repeat([0, 1], [360, 40])
    x = np.random.default_rng(0).normal(size=(400, 30))
    x[:, 0] += 8 * labels
    assert lfda_backend(LDA()).fit(x[::2], labels[::2]).score(x[1::2], labels[1::2]) > 0.97


@given(st.sampled_from([LDA, NDA, LFDA]), st.integers(1, 3), st.booleans())
def test_the_leading_components_are_those_of_a_smaller_fit(method, n, weighted):
    x, y, _ = simulate_ivectors(4, 12, 6)
    fewer = method(weighted=weighted).fit(x, y).leading(n)
    np.testing.assert_array_equal(fewer.transform(x), method(n, weighted=weighted).fit(x, y).transform(x))


def test_classes_functions_and_bare_objects_are_taken(sweep):
    before = sweep.vectors[0].copy()
    assert swept(sweep, Candidate(PCA)) == by_hand(sweep, PCA())
    assert swept(sweep, Candidate(np.sign)) == by_hand(sweep, FunctionTransformer(np.sign))
    assert swept(sweep, Candidate(lambda x: csr_array(x))) == by_hand(sweep, FunctionTransformer())
    assert swept(sweep, Candidate(Bare)) == by_hand(sweep, StandardScaler(with_mean=False))
    np.testing.assert_array_equal(sweep.vectors[0], before)


def test_a_redefined_class_and_a_changed_instance_are_computed_again(sweep):
    for columns in (2, 9):

        class Mine(TransformerMixin, BaseEstimator):
            keep = columns

            def fit(self, X, y):
                return self

            def transform(self, X):
                return X[:, : self.keep]

        assert swept(sweep, Candidate(Mine)) == by_hand(sweep, Mine())
    for projection in (PCA(), LFDA()):
        for n in (2, 9):
            assert swept(sweep, Candidate(projection.set_params(n_components=n))) == by_hand(
                sweep, projection
            )
        assert not hasattr(projection, "components_")


def test_an_earlier_fit_on_all_items_is_forgotten(sweep):
    codes = np.unique(sweep.labels, return_inverse=True)[1]
    fitted = NeighborhoodComponentsAnalysis(2, warm_start=True, max_iter=3).fit(sweep.vectors[0], codes)
    assert swept(sweep, Candidate(fitted)) == by_hand(sweep, fitted)


def test_random_transformers_take_the_sweeps_seed(sweep):
    seeded = GaussianRandomProjection(3, random_state=0)
    assert swept(sweep, Candidate(make_pipeline(GaussianRandomProjection(3)))) == by_hand(sweep, seeded)


@pytest.mark.parametrize(
    ("projection", "message"),
    [
        (PCA(99), "mine failed in training on .* 12 dimensions. ValueError: n_components=99"),
        (lambda x: np.where(x > 0, x, np.nan), "mine gave NaN or infinity"),
        (lambda x: x[:, 0], "mine must give a row for each"),
        (lambda x: x[1:], "mine must give a row for each"),
        (lambda x: x[:, :0], "one column or more"),
        (lambda x: None, "real numbers"),
        (np.fft.fft, "real numbers"),
        (LinearSVMCV(), "mine is not a transformer"),
        (make_pipeline(PCA(), LinearSVMCV()), "mine is not a transformer"),
        (type(make_pipeline(PCA())), "without arguments"),
        (LDA(4), "at most 3 components"),
        (LFDA(0), "whole number"),
    ],
)
def test_a_projection_that_cannot_work_says_why(sweep, projection, message):
    with pytest.raises(InputError, match=message):
        sweep.dev_error(Candidate(projection, name="mine"))


def test_best_is_the_first_of_the_lowest_on_development_items(sweep):
    truth = sweep.labels[sweep.splits[2].dev]
    errors = {n: mean_class_error(truth, by_hand(sweep, PCA(n), 2)[0]) for n in (1, 10, 2)}
    candidates = [Candidate(LFDA(13)), *(Candidate(PCA(n)) for n in [*errors, *errors])]
    assert sweep.best(2, candidates) is candidates[1 + np.argmin(list(errors.values()))]
    assert sweep.best(2, candidates[:1]) is None
    assert "12 dimensions" in sweep.dev_error(candidates[0])
    assert "too few long" in sweep.test_decisions(Candidate(LDA, 1e6))


def test_test_items_reach_no_fit_and_no_choice(corpus, splits):
    seen = []

    def outcome(corpus):
        sweep = ProjectionSweep(corpus, splits[:1], [corpus.vectors], COSTS)
        threshold, _ = sweep.long_threshold(1000)
        projections = [None, LDA(), NDA(3), LFDA(3), LFDA(8), PCA(4), Spy()]
        candidates = [Candidate(each, shortest) for each in projections for shortest in (0, threshold)]
        best = candidates.index(sweep.best(0, candidates))
        cells = [swept(sweep, candidate) for candidate in candidates]
        return (threshold, best, [dev for dev, _ in cells]), [test for _, test in cells]

    class Spy(PCA):
        def fit_transform(self, X, y):
            seen.append((X.tobytes(), tuple(y)))
            return super().fit_transform(X, y)

    changed = splits[0].test[::2]
    vectors = corpus.vectors.copy()
    vectors[changed] = 50 + 9 * vectors[changed[::-1]]
    table = corpus.table.copy()
    table.loc[changed, "language"] = table["language"][changed[::-1]].to_numpy()
    table.loc[changed, "duration"] = 900.0
    choices, tests = outcome(corpus)
    other_choices, other_tests = outcome(replace(corpus, items=vectors, table=table))
    assert choices == other_choices
    assert len(seen) == 4 and len(set(seen)) == 2
    for first, second in zip(tests, other_tests, strict=True):
        assert first[1::2] == second[1::2]  # nor does one test item reach another
        assert first[::2] != second[::2]


def test_held_out_audio_does_not_reach_the_ivector_extractor():
    whole = load_corpus("demo-languages")
    corpus = whole.select(np.arange(0, len(whole), len(whole) // 12)[:12])
    split = Split(np.arange(6), np.arange(6, 8), np.arange(8, 12))

    def vectors_with(position):
        clips = list(corpus.clips)
        if position is not None:
            clips[position] = whole.clips[1]
        changed = replace(corpus, items=clips)
        return embed(changed, changed, IVectors(3, 2))[1]([split], 0)[0]

    before = vectors_with(None)
    for held_out in (7, 11):
        moved = ~np.isclose(vectors_with(held_out), before, rtol=1e-6, atol=0).all(axis=1)
        assert np.flatnonzero(moved).tolist() == [held_out]
    assert not np.allclose(vectors_with(2)[8:], before[8:])
    assert not np.allclose(embed(corpus, corpus, IVectors(3, 2))[1]([split], 1)[0], before)


def test_simulated_errors_are_those_on_each_classs_last_hundred_items():
    x, y, _ = simulate_ivectors(3, 120, 8, seed=5)
    train = np.tile(np.arange(120) < 20, 3)
    centring = [StandardScaler(with_std=False), Normalizer()]
    peer = make_pipeline(*centring, PCA(4), *clone(centring), LinearSVC()).fit(x[train], y[train])
    errors = simulated_errors([LDA(), PCA(4)], 20, range(3, 6), n_classes=3, n_features=8)
    assert errors[1, 2] == pytest.approx(100 * (1 - peer.score(x[~train], y[~train])), abs=0.4)


def test_built_in_projections_are_kept_in_the_cache_and_a_subclass_is_not(sweep, tmp_path, monkeypatch):
    monkeypatch.setenv("VOXSPACE_CACHE", str(tmp_path))
    sweep.decisions(0, Candidate(FitsOnHalf(6)))
    assert not list(tmp_path.glob("results/*/*"))
    sweep.run((0, Candidate(projection)) for projection in [None, LDA(), NDA(6), LFDA(6)])
    simulated_errors([LDA(), LFDA(2)], 10, range(1), n_classes=2, n_features=4)
    assert len(list(tmp_path.glob("results/*/*"))) == 4 + 3 + 1  # cells, each split's ranks, the simulation


@given(st.integers(0, 100), st.integers(3, 6))
def test_halved_splits_test_each_item_once_and_divide_no_speaker(corpus, seed, n_folds):
    splits, _ = halved_splits(corpus, n_folds, seed)
    speakers = corpus.table["speaker"].to_numpy(str)
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(len(corpus)))
    for split in splits:
        assert sum(len(set(speakers[part])) for part in split) == len(set(speakers))
        assert len(split.train) == pytest.approx(len(corpus) * (1 - 1 / n_folds), rel=0.05)
        assert len(split.dev) == pytest.approx(len(split.test), abs=6)


def test_a_fold_of_one_speaker_is_not_halved(corpus):
    six = corpus.select(np.r_[:9, 90:99])
    splits, _ = halved_splits(six, 5, 0)
    assert len(splits) == 5
    assert all(len(part) for split in splits for part in split)


def test_the_halves_of_a_fold_share_one_fit(corpus):
    fits = []

    class Counted(PCA):
        def fit_transform(self, X, y):
            fits.append(len(X))
            return super().fit_transform(X, y)

    sweep = ProjectionSweep(corpus, halved_splits(corpus, 3, 0)[0], [corpus.vectors] * 6, COSTS)
    candidate = Candidate(Counted(4))
    for fold in range(6):
        assert swept(sweep, candidate, fold) == by_hand(sweep, PCA(4), fold)
    assert len(fits) == 3


@pytest.mark.parametrize(
    ("n_each", "projection", "reason"),
    [
        (3, LDA(shrinkage=0), "singular"),
        (4, LDA(shrinkage=0), ""),  # 16 items less 4 means leave 12 dimensions
        (3, LDA(), ""),
        (3, None, ""),
        (3, LFDA(11), ""),
        (3, LFDA(12), "arbitrary"),
        (9, NDA(12), "only whitens"),
        (9, NDA(12, weighted=True), ""),
        (9, NDA(11), ""),
        (9, LFDA(12), ""),
    ],
)
def test_degenerate_fits_are_withheld_and_never_picked(corpus, n_each, projection, reason):
    turn = np.arange(len(corpus)) % 90
    split = Split(*map(np.flatnonzero, [turn < n_each, turn // 30 == 1, turn // 30 == 2]))
    sweep = ProjectionSweep(corpus, [split], [corpus.vectors], COSTS)
    candidate = Candidate(projection)
    for result in (sweep.dev_error(candidate), RepeatedSweep([sweep]).error([candidate])):
        assert isinstance(result, Withheld) == bool(reason)
        assert reason in str(result)
    assert (sweep.best(0, [candidate]) is None) == bool(reason)


def test_a_constant_column_withholds_nothing(corpus, splits):
    padded = np.pad(corpus.vectors, ((0, 0), (0, 1)))
    assert not ProjectionSweep(corpus, splits, [padded] * 3, COSTS).flaw(Candidate(LFDA(6, shrinkage=0)))


@pytest.mark.parametrize("step", [{"before": False}, {"after": False}, {"orthonormal": True}])
def test_each_other_reading_equals_one_made_by_hand(sweep, step):
    train, dev, _ = sweep.splits[0]
    labels = sweep.labels[train]

    def scaled(x, each):
        x = x - x[train].mean(axis=0)
        lengths = np.linalg.norm(x, axis=1, keepdims=True)
        return x / (lengths if each else np.sqrt(np.mean(lengths[train] ** 2)))

    x = scaled(sweep.vectors[0], step.get("before", True))
    directions = LFDA(5).fit(x[train], labels).components_.T
    z = scaled(x @ (orth(directions) if "orthonormal" in step else directions), step.get("after", True))
    expected = LinearSVMCV(COSTS).fit(z[train], labels, sweep.groups[train]).predict(z[dev]).tolist()
    usual = swept(sweep, Candidate(LFDA(5)))[0]
    assert swept(sweep.variant(**step), Candidate(LFDA(5)))[0] == expected != usual


def test_a_share_thins_each_language_and_only_in_training(sweep):
    thinned = sweep.variant(0.25)
    for before, after in zip(sweep.splits, thinned.splits, strict=True):
        assert set(after.train) < set(before.train)
        counts = [np.unique(sweep.labels[each.train], return_counts=True)[1] for each in (before, after)]
        assert counts[1].tolist() == (counts[0] // 4).tolist()
        assert after.test.tolist() == before.test.tolist()
    assert swept(thinned, Candidate(LDA())) == by_hand(thinned, LDA())


@pytest.mark.parametrize("n_splits", [1, 3], ids=["other test items", "the same test items"])
def test_repeats_average_each_items_outcome(corpus, n_splits):
    sweeps, outcomes = [], []
    for seed in (1, 2):
        splits = choose_splits(corpus, 3, seed, dev=True)[0][:n_splits]
        sweep = ProjectionSweep(corpus, splits, [corpus.vectors] * n_splits, COSTS)
        sweeps.append(sweep)
        for fold, (_, dev, test) in enumerate(splits):
            both = [by_hand(sweep, LFDA(d), fold) for d in (2, 3)]
            _, decided = min(both, key=lambda each: mean_class_error(sweep.labels[dev], each[0]))
            outcomes.append(pd.Series(decided != sweep.labels[test], test))
    by_item = pd.concat(outcomes).groupby(level=0).mean()
    expected = 100 * by_item.groupby(sweep.labels[by_item.index]).mean().mean()
    assert RepeatedSweep(sweeps).error([Candidate(LFDA(d)) for d in (2, 3)]).value == pytest.approx(expected)
