import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

from voxspace.errors import InputError
from voxspace.models import UBM, ErgodicHMM, IVectorExtractor, frames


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
