import numpy as np
import pytest
from skfda import FDataGrid
from skfda.misc.operators import LinearDifferentialOperator
from skfda.misc.regularization import L2Regularization
from skfda.preprocessing import smoothing
from skfda.preprocessing.dim_reduction import FPCA

from voxspace.functional import BasisSmoother, FunctionalPCA
from voxspace.functional.bases import make_basis


def curves(lengths):
    rng = np.random.default_rng(0)
    waves = [np.sin(np.linspace(0, rng.uniform(3, 9), n))[:, None] for n in lengths]
    return [wave * rng.normal(size=2) + rng.normal(0, 0.2, (len(wave), 2)) for wave in waves]


@pytest.mark.parametrize("basis", ["bspline", "fourier"])
def test_smoothing_matches_scikit_fda(basis):
    data, penalty = curves([37, 112, 6]), L2Regularization(LinearDifferentialOperator(2))
    ours = BasisSmoother(basis, 9, 1e-4).fit_transform(data)
    for x, row in zip(data, ours, strict=True):
        peer = smoothing.BasisSmoother(
            make_basis(basis, 9), smoothing_parameter=1e-4, regularization=penalty, return_basis=True
        )
        expected = peer.fit_transform(FDataGrid(x.T, np.linspace(0, 1, len(x)))).coefficients
        np.testing.assert_allclose(row, expected.ravel(), atol=1e-6)


def test_gcv_is_the_textbook_one():
    data = curves([37, 50, 9])
    smoother = BasisSmoother(candidates=[1e-6, 1e-3, 1]).fit(data)
    for penalty, found in zip(smoother.candidates_, smoother.gcv_, strict=True):
        scores = []
        for x in data:
            phi = make_basis("bspline", 15)(np.linspace(0, 1, len(x)))[..., 0].T
            hat = phi @ np.linalg.solve(phi.T @ phi + penalty * smoother.roughness_, phi.T)
            scores += list(len(x) * ((x - hat @ x) ** 2).sum(axis=0) / (len(x) - np.trace(hat)) ** 2)
        assert found == pytest.approx(np.mean(scores), rel=1e-5)


def test_a_larger_penalty_is_smoother():
    fits = [BasisSmoother(penalty=penalty).fit([]) for penalty in (1e-8, 1e-4, 1)]
    rows = [fit.transform([curves([60])[0][:, :1]])[0] for fit in fits]
    assert (np.diff([row @ fits[0].roughness_ @ row for row in rows]) < 0).all()


def test_sequences_of_one_or_two_frames_give_finite_vectors():
    vectors = BasisSmoother().fit_transform(curves([1, 2, 40]))
    assert vectors.shape == (3, 30)
    assert np.isfinite(vectors).all()


def test_fpca_matches_scikit_fda():
    data = curves(range(30, 60))
    fpca = FunctionalPCA(3).fit(data)
    second = fpca.smoother_.to_fdatabasis(fpca.smoother_.transform(data)[:, 15:])
    peer = FPCA(3).fit(second)
    np.testing.assert_allclose(abs(fpca.transform(data)[:, 1::2]), abs(peer.transform(second)), atol=1e-5)
    np.testing.assert_allclose(fpca.eigenvalues_[1], peer.explained_variance_, rtol=1e-5)
