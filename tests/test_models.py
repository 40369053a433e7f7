from itertools import product

import numpy as np
import pytest
from hmmlearn.hmm import GMMHMM, CategoricalHMM, GaussianHMM
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import norm
from sklearn.base import clone
from sklearn.mixture import GaussianMixture

from voxspace.errors import InputError
from voxspace.models import UBM, ErgodicHMM, IVectorExtractor, frames, gaussians, products
from voxspace.parallel import pmap
from voxspace.storage.code import code_digest


def speech_like(n_sequences=6, d=4, seed=0):
    rng = np.random.default_rng(seed)
    centres = 10 + 3 * np.random.default_rng(0).normal(size=(5, d))
    states = [np.repeat(rng.integers(5, size=20 + i), 5) for i in range(n_sequences)]
    return [centres[path] + rng.normal(size=(len(path), d)) for path in states]


def test_hmm_likelihoods_match_hmmlearn_even_on_outliers():
    model, tests = ErgodicHMM(5, 2).fit(speech_like()), speech_like(seed=1)
    tests[0][7] += 300
    tests.append(tests[1][:1])
    peer = model.to_hmmlearn()
    np.testing.assert_allclose(model.score_samples(tests), [peer.score(x) for x in tests], rtol=1e-5)


@pytest.mark.parametrize("covariance", ["diag", "spherical"])
@pytest.mark.parametrize("kind", [GaussianHMM, GMMHMM])
@pytest.mark.parametrize("smoothed", [False, True])
def test_a_model_from_hmmlearn_scores_as_it_did(kind, covariance, smoothed):
    data, tests = speech_like(), speech_like(seed=1)
    options = {"n_mix": 2} if kind is GMMHMM else {}
    peer = kind(3, covariance_type=covariance, n_iter=3, random_state=0, **options)
    peer.fit(np.concatenate(data), [len(x) for x in data])
    if smoothed:
        peer.startprob_ = 0.97 * peer.startprob_ + 0.01
        peer.transmat_ = 0.97 * peer.transmat_ + 0.01
    tests[0][7] += 300
    expected = [peer.score(x) for x in tests]
    model = ErgodicHMM.from_hmmlearn(peer)
    peer.means_ += 1  # the copy shares nothing
    np.testing.assert_allclose(model.score_samples(tests), expected, rtol=1e-5)
    assert model._suits_fast_recursion() or not smoothed


@given(st.integers(1, 9), st.integers(1, 3), st.sampled_from([0.02, 1.0]), st.integers(0, 999))
def test_random_hmmlearn_models_score_alike(n_states, n_mixtures, evenness, seed):
    rng = np.random.default_rng(seed)
    peer = GMMHMM(n_states, n_mixtures)
    peer.startprob_ = rng.dirichlet(np.full(n_states, evenness))
    peer.transmat_ = rng.dirichlet(np.full(n_states, evenness), n_states)
    peer.weights_ = rng.dirichlet(np.ones(n_mixtures), n_states)
    peer.means_ = rng.normal(100, 5, (n_states, n_mixtures, 3))
    peer.covars_ = rng.uniform(0.3, 2, peer.means_.shape)
    x = rng.normal(100, 5, (30, 3))
    assert ErgodicHMM.from_hmmlearn(peer).score_samples([x])[0] == pytest.approx(peer.score(x), rel=1e-5)


def three_states(start, transitions, means, variance):
    peer = GaussianHMM(3)
    peer.startprob_, peer.transmat_ = np.array(start), np.array(transitions)
    peer.means_, peer.covars_ = np.c_[means], np.full((3, 1), variance)
    return peer


@pytest.mark.parametrize("leak", [0, 1e-60, 1e-30, 1e-7])
def test_forbidden_transitions_stay_forbidden(leak):
    start = np.array([1 - 2 * leak, leak, leak])
    transitions = np.array([[0.5, 0.5 - leak, leak], [leak, 0.5, 0.5 - leak], [leak, leak, 1 - 2 * leak]])
    means = np.array([0.0, 15, 30])
    x = np.array([30.0, 30, 15, 0, 0])  # the wrong way through a left-to-right model
    paths = np.array(list(product(range(3), repeat=len(x))))
    with np.errstate(divide="ignore"):
        priors = np.log(start[paths[:, 0]]) + np.log(transitions[paths[:, :-1], paths[:, 1:]]).sum(axis=1)
    expected = logsumexp(priors + norm.logpdf(x, means[paths]).sum(axis=1))
    model = ErgodicHMM.from_hmmlearn(three_states(start, transitions, means, 1.0))
    assert model.score_samples([x[:, None]])[0] == pytest.approx(expected, rel=1e-5)
    for bad in (np.full((3, 1), np.nan), np.ones((3, 2))):
        with pytest.raises(InputError):
            model.score_samples([bad])


def test_narrow_gaussians_far_apart_keep_their_digits():
    peer = three_states(np.ones(3) / 3, np.ones((3, 3)) / 3, [-1000.0, 0, 1000], 0.01)
    x = np.c_[[1000.1, -999.9, 1000.05]]
    assert ErgodicHMM.from_hmmlearn(peer).score_samples([x])[0] == pytest.approx(peer.score(x))


@pytest.mark.parametrize(
    ("peer", "message"),
    [
        (GaussianHMM(2, "full"), "not full"),
        (GMMHMM(2, covariance_type="tied"), "not tied"),
        (CategoricalHMM(2), "not from a CategoricalHMM"),
        (GaussianHMM(2), "not fitted"),
        (GMMHMM(2), "not fitted"),
        (three_states(np.ones(3), np.eye(3), [0.0, 1, 2], 1.0), "must sum to 1"),
        (three_states(np.ones(3) / 3, np.eye(3), [0.0, 1, np.nan], 1.0), "finite means"),
    ],
)
def test_other_hmmlearn_models_are_refused(peer, message):
    with pytest.raises(InputError, match=message):
        ErgodicHMM.from_hmmlearn(peer)


def test_one_baum_welch_step_matches_hmmlearn():
    data = speech_like()
    before, after = (ErgodicHMM(4, 2, n, tol=0).fit(data) for n in (2, 3))
    peer = before.to_hmmlearn().set_params(n_iter=1).fit(np.concatenate(data), [len(x) for x in data])
    for name in ("startprob_", "transmat_", "weights_", "means_"):
        np.testing.assert_allclose(getattr(after, name), getattr(peer, name), atol=1e-3)
    about_new_means = peer.covars_ - (peer.means_ - before.means_) ** 2  # hmmlearn centres on the old ones
    np.testing.assert_allclose(after.variances_, about_new_means, rtol=2e-3)


def test_variance_after_one_step_is_about_the_new_mean():
    assert ErgodicHMM(1, 1, 1).fit([np.c_[[4.0, 6.0]]]).variances_.item() == pytest.approx(1)


@pytest.mark.parametrize("model", [ErgodicHMM(6, 2, 15, tol=0), UBM(6, 15, tol=0)])
def test_em_never_falls_and_repeats(model):
    first = model.fit(speech_like()).means_.copy()
    assert np.diff(model.history_).min() > -1e-5
    assert (model.n_iter_, model.converged_) == (15, False)
    np.testing.assert_array_equal(model.fit(speech_like()).means_, first)


@pytest.mark.parametrize("case", ["30 frames", "200 frames", "constant", "zeros", "last frame"])
def test_hmm_stays_finite_on_awkward_data(case):
    x = np.random.default_rng(0).normal(size=(30 if case == "30 frames" else 200, 3))
    if case == "constant":
        x[:, 1] = 7
    if case == "zeros":
        x[50:150] = 0
    if case == "last frame":
        x[-1] = 100
    model = ErgodicHMM(24, 2).fit([x])
    assert np.isfinite(model.score_samples([x])).all()
    assert (model.variances_ >= 0.999e-3 * x.var(axis=0)).all()
    np.testing.assert_allclose([model.transmat_.sum(axis=1), model.weights_.sum(axis=1)], 1)


@pytest.mark.parametrize("data", [[], [np.zeros((5, 2))], [np.full((99, 2), np.nan)], [np.ones(99)]])
def test_hmm_refuses_unusable_data(data):
    with pytest.raises(InputError):
        ErgodicHMM().fit(data)


def test_one_ubm_step_matches_scikit_learn():
    data = speech_like()
    before, after = (UBM(4, n, tol=0).fit(data) for n in (1, 2))
    start = {
        "weights_init": before.weights_,
        "means_init": before.means_,
        "precisions_init": 1 / before.variances_,
    }
    with pytest.warns(match="converge"):
        peer = GaussianMixture(4, covariance_type="diag", max_iter=1, **start).fit(np.concatenate(data))
    np.testing.assert_allclose([after.means_, after.variances_], [peer.means_, peer.covariances_], rtol=1e-3)


def test_streaming_gives_the_same_model(monkeypatch):
    held = ErgodicHMM(4).fit(speech_like()).means_
    monkeypatch.setattr(frames, "HELD_BYTES", 0)
    np.testing.assert_allclose(ErgodicHMM(4).fit(speech_like()).means_, held, atol=1e-4)


def test_ivector_is_the_posterior_mean():
    data = [x + shift for x, shift in zip(speech_like(30), np.linspace(-1, 1, 30), strict=True)]
    extractor = IVectorExtractor(3, 5, n_iter=8).fit(data)
    ubm, x, t = extractor.ubm_, data[0], extractor.components_
    z = (x[:, None] - ubm.means_) / np.sqrt(ubm.variances_)
    joint = ubm.weights_ * np.exp(-(z**2).sum(axis=2) / 2) / np.sqrt(ubm.variances_.prod(axis=1))
    gamma = joint / joint.sum(axis=1, keepdims=True)
    precision = np.eye(3) + sum(gamma[:, k].sum() * t[k].T @ t[k] for k in range(5))
    expected = np.linalg.solve(precision, sum(t[k].T @ (gamma[:, k] @ z[:, k]) for k in range(5)))
    np.testing.assert_allclose(extractor.transform([x])[0], expected, atol=1e-3)
    assert np.diff(extractor.history_).min() > -1e-3


@given(
    st.integers(1, 20), st.sampled_from([0, 1, 7, 128, 129, 300]), st.integers(1, 40), st.sampled_from("CF")
)
def test_products_match_numpy(n_rows, depth, n_columns, order):
    rng = np.random.default_rng(0)
    a = rng.normal(size=(n_rows, depth)).astype(np.float32, order=order)
    b = rng.normal(size=(depth, n_columns))
    out = products.empty(n_rows, n_columns)
    products.multiply(a, products.padded(b), out)
    np.testing.assert_allclose(out[:, :n_columns], a @ b, atol=1e-4)


@pytest.mark.parametrize("has_avx512", [False, True])
@pytest.mark.parametrize("n_columns", [None, 3])
def test_weighted_sums_match_numpy_on_either_kind_of_processor(has_avx512, n_columns, monkeypatch):
    rng = np.random.default_rng(0)
    a = rng.normal(size=(300, 11)).astype(np.float32)
    b = rng.normal(size=(300, 20))
    monkeypatch.setattr(products, "_HAS_AVX512", has_avx512)
    found = products.weighted_sums(a, products.padded(b), n_columns)
    np.testing.assert_allclose(found[:, :20], a[:, :n_columns].T @ b, atol=1e-4)


def test_densities_keep_six_digits_down_to_their_floor():
    logs = np.linspace(0, -60, 100_000, dtype=np.float32)
    found, _ = gaussians.densities(products.padded(np.eye(1, 2)), logs[:, None])
    expected = np.exp(np.maximum(logs.astype(float), gaussians.MIN_LOG_RATIO))
    np.testing.assert_allclose(found[:-1, 0], expected, rtol=1e-6)


def literal_step(model, sequences):
    """Baum-Welch in float64: the log-likelihoods, then the new start, transitions, weights and means."""
    a = model.transmat_
    scores, first, pairs, posteriors = [], 0, 0, []
    for x in sequences:
        logs = norm.logpdf(x[:, None, None], model.means_, np.sqrt(model.variances_)).sum(axis=3)
        logs += np.log(model.weights_)
        log_b = logsumexp(logs, axis=2)
        b = np.exp(log_b - log_b.max(axis=1, keepdims=True))
        alpha, beta, c = np.empty_like(b), np.ones_like(b), np.empty(len(x))
        for t in range(len(x)):
            joint = b[t] * (alpha[t - 1] @ a if t else model.startprob_)
            c[t] = joint.sum()
            alpha[t] = joint / c[t]
        for t in range(len(x) - 1, 0, -1):
            beta[t - 1] = a @ (b[t] * beta[t]) / c[t]
        scores.append(np.log(c).sum() + log_b.max(axis=1).sum())
        first += alpha[0] * beta[0] / len(sequences)
        pairs += a * (alpha[:-1].T @ (b * beta / c[:, None])[1:])
        posteriors.append((alpha * beta)[..., None] * np.exp(logs - log_b[..., None]))
    posteriors = np.concatenate(posteriors)
    counts = posteriors.sum(axis=0)
    means = np.tensordot(posteriors, np.concatenate(sequences), (0, 0)) / counts[..., None]
    return scores, first, pairs / pairs.sum(axis=1)[:, None], counts / counts.sum(axis=1)[:, None], means


@pytest.mark.parametrize(
    ("n_states", "n_mixtures", "d", "longest"),
    [
        (1, 1, 1, 9),
        (3, 8, 5, 50),
        (4, 2, 3, 30_000),
        (16, 1, 7, 50),
        (17, 3, 60, 50),
        (24, 2, 12, 50),
        (64, 2, 5, 9),
    ],
)
def test_a_step_matches_float64_on_any_shape_and_length(n_states, n_mixtures, d, longest):
    data = speech_like(8, d)
    data += [data[0][:1], np.resize(np.concatenate(data), (longest, d)), data[1][:2], data[2][:1]]
    before, after = (ErgodicHMM(n_states, n_mixtures, n, tol=0).fit(data) for n in (1, 2))
    scores, *expected = literal_step(before, data)
    np.testing.assert_allclose(before.score_samples(data), scores, rtol=1e-5, atol=1e-4)
    for name, values in zip(("startprob_", "transmat_", "weights_", "means_"), expected, strict=True):
        np.testing.assert_allclose(getattr(after, name), values, atol=3e-4)


def test_a_score_does_not_depend_on_its_neighbours_or_its_layout():
    model = ErgodicHMM(5, 3).fit(speech_like())
    x = speech_like(seed=1)[0].round()
    alike = [x, np.asfortranarray(x), x.astype(np.float32), x.astype(int)]
    scores = model.score_samples([x[:3] * 1e6, *alike, x[:1] * 1e15])
    assert np.isfinite(scores).all()
    assert set(scores[1:-1]) == set(model.score_samples([x]))


def test_a_model_whose_parts_disagree_is_refused():
    model = ErgodicHMM(3, 1, 1).fit(speech_like())
    model.transmat_ = np.full((40, 40), 1 / 40)
    with pytest.raises(InputError, match="3 states"):
        model.score_samples(speech_like())


@pytest.mark.parametrize(
    ("model", "name"),
    [(ErgodicHMM(5, 2, 3), "means_"), (UBM(5, 3), "means_"), (IVectorExtractor(3, 5, 2, 2), "components_")],
)
def test_threads_change_nothing_and_results_can_be_cached(model, name):
    data = speech_like(10) * 30
    (on_one_thread, _) = pmap(lambda copy: copy.fit(data), [clone(model), clone(model)], local=True)
    np.testing.assert_array_equal(getattr(model.fit(data), name), getattr(on_one_thread, name))
    assert code_digest(type(model))


@pytest.mark.parametrize("rank", [1, 16, 21, 50])
def test_a_step_of_the_ivector_extractor_matches_float64(rank):
    rng = np.random.default_rng(0)
    data = [x + rng.normal(size=12) for x in speech_like(20, 12)]
    data += [data[0][:1], np.tile(data[1], (200, 1))]
    before, after = (IVectorExtractor(rank, 6, n).fit(data) for n in (2, 3))
    ubm, t = before.ubm_, before.components_.astype(float)
    counts, sums = map(np.array, zip(*map(ubm.statistics, data), strict=True))
    centred = (sums - counts[..., None] * ubm.means_) / np.sqrt(ubm.variances_)
    covariances = np.linalg.inv(np.eye(rank) + np.tensordot(counts, t.swapaxes(1, 2) @ t, 1))
    linear = np.tensordot(centred, t, 2)
    means = np.einsum("uij,uj->ui", covariances, linear)
    np.testing.assert_allclose(before.transform(data), means, atol=2e-3)
    log_likelihood = (np.sum(means * linear) + np.linalg.slogdet(covariances)[1].sum()) / 2
    assert after.history_[-1] == pytest.approx(log_likelihood / len(data), rel=1e-5)
    moments = covariances + means[:, None] * means[..., None]
    solved = np.tensordot(centred, means, (0, 0)) @ np.linalg.inv(np.tensordot(counts.T, moments, 1))
    np.testing.assert_allclose(
        after.components_, solved @ np.linalg.cholesky(moments.mean(axis=0)), atol=2e-3
    )
