from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import eigh, subspace_angles
from scipy.spatial.distance import cdist
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils.estimator_checks import check_estimator

from voxspace.errors import InputError
from voxspace.parallel import pmap
from voxspace.scoring import PLDA, LinearSVM, LinearSVMCV
from voxspace.subspace import LDA, LFDA, NDA, TFPC, lfda, nda, scatter
from voxspace.subspace.lfda import _Distances


def sample(sizes, d=5, seed=0):
    rng = np.random.default_rng(seed)
    y = np.repeat(np.arange(len(sizes)), sizes)
    return rng.normal(size=(len(y), d)) + rng.normal(size=(len(sizes), d))[y] + 3, y


def nearest(x, y, i, label, k):
    others = [j for j in range(len(x)) if y[j] == label and j != i]
    return sorted(others, key=lambda j: np.linalg.norm(x[i] - x[j]))[:k]


def literal_lfda(x, y, k):
    n = len(x)
    scale = [np.linalg.norm(x[i] - x[nearest(x, y, i, y[i], k)[-1]]) for i in range(n)]
    within = between = 0
    for i, j in product(range(n), repeat=2):
        gap, size = x[i] - x[j], np.sum(y == y[i])
        affinity = np.exp(-gap @ gap / (scale[i] * scale[j]))
        within += np.outer(gap, gap) / 2 * (affinity / size if y[i] == y[j] else 0)
        between += np.outer(gap, gap) / 2 * (affinity * (1 / n - 1 / size) if y[i] == y[j] else 1 / n)
    return within, between


def literal_nda(x, y, k, alpha):
    between = 0
    for i, label in product(range(len(x)), set(y)):
        if label != y[i]:
            own, other = nearest(x, y, i, y[i], k), nearest(x, y, i, label, k)
            a, b = (np.linalg.norm(x[i] - x[found[-1]]) ** alpha for found in (own, other))
            gap = x[i] - x[other].mean(axis=0)
            between += min(a, b) / (a + b) * np.outer(gap, gap)
    return between


SIZES = st.lists(st.integers(2, 12), min_size=2, max_size=4)


@given(SIZES, st.integers(1, 9))
def test_lfda_scatters_follow_the_equations(sizes, k):
    x, y = sample(sizes)
    fitted = LFDA(n_neighbors=k).fit(x, y)
    np.testing.assert_allclose(
        [fitted.within_scatter_, fitted.between_scatter_], literal_lfda(x, y, k), atol=1e-8
    )


@given(SIZES, st.integers(1, 9), st.sampled_from([0, 0.5, 1, 3]))
def test_nda_scatter_follows_the_equations(sizes, k, alpha):
    x, y = sample(sizes)
    expected = literal_nda(x, y, k, alpha)
    np.testing.assert_allclose(
        NDA(n_neighbors=k, alpha=alpha).fit(x, y).between_scatter_, expected, atol=1e-8
    )


def matrix_lfda(x, y, k):
    """Equations (6) to (10) with whole matrices of weights, for more items than `literal_lfda` can take."""
    x = x - x.mean(axis=0)
    distances, same = cdist(x, x), y[:, None] == y
    scales = np.sort(np.where(same, distances, np.inf), axis=1)[:, k]
    affinities = np.exp(-(distances**2) / np.maximum(np.outer(scales, scales), 1e-200))
    sizes = same.sum(axis=1)
    within = np.where(same, affinities / sizes, 0)
    between = np.where(same, affinities * (1 / len(x) - 1 / sizes), 1 / len(x))
    return [x.T @ (np.diag(weights.sum(axis=1)) - weights) @ x for weights in (within, between)]


def matrix_nda(x, y, k):
    distances, between = cdist(x, x), 0
    own = np.sort(np.where(y[:, None] == y, distances, np.inf), axis=1)[:, k]
    for label in set(y):
        others, members = y != label, y == label
        block = distances[others][:, members]
        far = np.sort(block, axis=1)[:, k - 1]
        gaps = (x[others, None] - x[members][np.argsort(block, axis=1)[:, :k]]).mean(axis=1)
        between += gaps.T * (np.minimum(own[others], far) / (own[others] + far)) @ gaps
    return between


def with_copies(x, y):
    x = x.copy()
    x[:20] = x[0]
    return x


HARD = {
    "plain": lambda x, y: x,
    "offset": lambda x, y: x + 1e6,
    "huge": lambda x, y: x * 1e30,
    "tiny": lambda x, y: x * 1e-30,
    "scales": lambda x, y: x * np.logspace(-4, 4, x.shape[1]),
    "mild scales": lambda x, y: x * np.logspace(-1, 0, x.shape[1]),
    "far classes": lambda x, y: x + 1e4 * (y[:, None] == 0),
    "far clusters": lambda x, y: x + 300 * (np.arange(len(x))[:, None] % 2),
    "outlier": lambda x, y: np.r_[x[:1] * 1e4, x[1:]],
    "copies": with_copies,
    "near ties": lambda x, y: x[np.arange(len(x)) // 12] + 1e-6 * x[::-1],
    "near singular": lambda x, y: np.c_[x[:, 1:], x[:, 1] + 1e-3 * x[:, 0]],
    "singular": lambda x, y: np.c_[x, x[:, 0]],
    "wide": lambda x, y: np.random.default_rng(0).normal(size=(len(x), len(x) + 9)),
}


@pytest.mark.parametrize("change", HARD)
def test_lfda_in_float32_is_near_float64_in_every_direction(change, monkeypatch):
    monkeypatch.setattr(lfda, "QUICK_FROM", 0)
    x, y = sample([270, 60, 60, 30], 20)
    x = HARD[change](x, y)
    fitted = LFDA().fit(x, y)
    within, between = matrix_lfda(x, y, 7)
    sizes = np.sqrt((within + between).diagonal())
    within, between, our_within, our_between = (
        np.array([within, between, fitted.within_scatter_, fitted.between_scatter_]) / sizes / sizes[:, None]
    )
    floor = 1e-9 * np.eye(len(within))  # where the scatter is less, float64 itself is in doubt
    assert np.abs(eigh(our_within - within, within + floor)[0]).max() < 1e-4
    assert np.abs(eigh(our_between - between, within + between + floor)[0]).max() < 1e-4
    if change in ("plain", "offset", "mild scales"):
        assert lfda._quick_scatters(scatter.Classes(x, y), [7])


@pytest.mark.parametrize("change", HARD)
@pytest.mark.parametrize("held", [2**26, 8000])
def test_nda_finds_the_neighbours_of_float64(change, held, monkeypatch):
    monkeypatch.setattr(scatter, "BLOCK_ROWS", 100)
    monkeypatch.setattr(nda, "HELD_NEIGHBOURS", held)
    x, y = sample([150, 60, 70, 55], 20)
    x = HARD[change](x, y)
    expected = matrix_nda(x, y, 7)
    sizes = np.sqrt(expected.diagonal())
    errors = (NDA().fit(x, y).between_scatter_ - expected) / sizes / sizes[:, None]
    assert np.abs(errors).max() < 1e-8


@pytest.mark.parametrize("k", [1, 11, 60])
def test_nda_finds_few_or_many_neighbours_in_large_classes(k):
    x, y = sample([1100, 333, 70], 6)
    fitted = NDA(n_neighbors=k).fit(x, y)
    np.testing.assert_allclose(fitted.between_scatter_, matrix_nda(x, y, k), rtol=1e-8)


@pytest.mark.parametrize("cls", [NDA, LFDA, LinearSVMCV])
def test_threads_do_not_matter(cls):
    x, y = sample([100] * 12, 80)
    threaded = cls().fit(x / 10, y)
    alone = pmap(lambda _: cls().fit(x / 10, y), range(2))[0]  # inside a task, all is serial
    name = "coef_" if cls is LinearSVMCV else "between_scatter_"
    expected = getattr(alone, name)
    np.testing.assert_allclose(getattr(threaded, name), expected, atol=1e-4 * np.abs(expected).max())


def test_local_scales_have_the_known_values():
    np.testing.assert_allclose(_Distances(np.c_[[0.0, 1, 3, 7, 15]]).scales([2]), [[3, 2, 3, 6, 12]])


def test_lda_matches_scikit_learn():
    x, y = sample([30, 40, 50])
    ours, peer = LDA(shrinkage=0).fit(x, y), LinearDiscriminantAnalysis(solver="eigen").fit(x, y)
    assert subspace_angles(ours.components_.T, peer.scalings_[:, :2]).max() < 1e-6
    np.testing.assert_allclose(
        ours.components_ @ ours.within_scatter_ @ ours.components_.T, np.eye(2), atol=1e-9
    )


def test_automatic_shrinkage_is_ledoit_and_wolfs():
    x, y = sample([30, 40], d=20)
    x *= np.arange(1, 21)
    residuals = x - np.array([x[y == c].mean(axis=0) for c in (0, 1)])[y]
    assert LDA().fit(x, y).shrinkage_ == pytest.approx(ledoit_wolf_shrinkage(residuals, assume_centered=True))


@pytest.mark.parametrize("cls", [LDA, NDA, LFDA])
@pytest.mark.parametrize("shrinkage", [0, "auto"])
@pytest.mark.parametrize(
    ("sizes", "d", "copies"), [([20, 2, 9], 4, 1), ([5, 5, 5], 40, 1), ([6, 7, 8], 3, 9)]
)
def test_row_order_and_class_names_do_not_matter(cls, shrinkage, sizes, d, copies):
    x, y = (np.repeat(a, copies, axis=0) for a in sample(sizes, d))
    order = np.random.default_rng(1).permutation(len(y))
    plain = cls(2, shrinkage=shrinkage).fit(x, y).transform(x)
    shuffled = cls(2, shrinkage=shrinkage).fit(x[order], np.array(["z", "a", "m"])[y[order]]).transform(x)
    assert np.abs(plain).max() < 1e4
    np.testing.assert_allclose(plain, shuffled, atol=1e-5)


@pytest.mark.parametrize("cls", [NDA, LFDA])
def test_sweeps_and_blocks_equal_single_fits(cls, monkeypatch):
    x, y = sample([30, 25, 30])
    alone = [cls(n_neighbors=k).fit(x, y).components_ for k in (3, 9)]
    monkeypatch.setattr(scatter, "BLOCK_ROWS", 13)
    monkeypatch.setattr(nda, "HELD_NEIGHBOURS", 2500)
    monkeypatch.setattr(lfda, "HELD_PRODUCTS", 200)
    together = cls.fit_together([cls(n_neighbors=3), cls(n_neighbors=9)], x, y)
    np.testing.assert_allclose([fitted.components_ for fitted in together], alone, atol=1e-8)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("cls", [LDA, NDA, LFDA, PLDA, LinearSVM, LinearSVMCV])
def test_scikit_learn_conventions(cls):
    assert {result["status"] for result in check_estimator(cls())} <= {"passed", "skipped"}


def test_tfpc_follows_the_equations():
    rng, q = np.random.default_rng(0), 2
    sequences = [rng.normal(size=(n, 3)).cumsum(axis=0) for n in (30, 3, 17)]
    m = np.concatenate(sequences).mean(axis=0)
    lagged = [
        sum(np.outer(x[t] - m, x[t - k] - m) for x in sequences for t in range(k, len(x))) / 50
        for k in range(2 * q + 1)
    ]
    matrix = np.block([[lagged[j - i] if j >= i else lagged[i - j].T for j in range(5)] for i in range(5)])
    chosen = [0, 1, 2, 3, 4, 9, 10, 11]
    tfpc = TFPC(q, chosen).fit(sequences)
    np.testing.assert_allclose(tfpc.contextual_covariance_, matrix, atol=1e-10)
    np.testing.assert_allclose(tfpc.eigenvalues_, np.linalg.eigvalsh(matrix)[::-1][chosen])
    np.testing.assert_allclose(
        tfpc.components_ @ matrix, tfpc.eigenvalues_[:, None] * tfpc.components_, atol=1e-9
    )
    expanded = np.concatenate([sequences[0][10 + lag] - m for lag in range(q, -q - 1, -1)])
    np.testing.assert_allclose(tfpc.transform(sequences)[0][10], tfpc.components_ @ expanded)


@pytest.mark.parametrize("components", [0, 10, [0, 0], [9], [-1]])
def test_tfpc_refuses_components_that_it_has_not(components):
    with pytest.raises(InputError, match="components"):
        TFPC(1, components).fit([np.eye(3)])
