import pickle
import subprocess
import sys

import numpy as np
import pytest
from skfda import FDataBasis, FDataGrid
from skfda.misc.operators import LinearDifferentialOperator
from skfda.misc.regularization import L2Regularization
from skfda.preprocessing import smoothing
from skfda.preprocessing.dim_reduction import FPCA
from skfda.representation import FDataIrregular
from skfda.representation.basis import BSplineBasis, FourierBasis, MonomialBasis, VectorValuedBasis

from voxspace.errors import InputError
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


def uneven_grid(domain, n_features=2):
    rng = np.random.default_rng(0)
    times = np.sort(rng.uniform(*domain, 40))
    return FDataGrid(rng.normal(size=(20, 40, n_features)).cumsum(axis=1), times, domain_range=domain)


def assert_as_scikit_fda(fpca, given, coordinates):
    """Compare with scikit-fda's FPCA of each coordinate, up to the harmonics' signs."""
    scores = fpca.transform(given)
    rebuilt = fpca.inverse_transform(scores)
    t = np.linspace(*given.domain_range[0], 23)
    assert rebuilt.dim_codomain == fpca.harmonics().dim_codomain == len(coordinates)
    for feature, functions in enumerate(coordinates):
        peer = FPCA(fpca.n_components).fit(functions)
        expected = peer.transform(functions)
        ours = scores[:, feature :: len(coordinates)]
        signs = np.sign(ours[0] * expected[0])
        np.testing.assert_allclose(ours * signs, expected, atol=1e-5)
        np.testing.assert_allclose(fpca.eigenvalues_[feature], peer.explained_variance_, rtol=1e-5)
        harmonics = fpca.harmonics()(t)[..., feature] * signs[:, None]
        np.testing.assert_allclose(harmonics, peer.components_(t)[..., 0], atol=1e-5)
        np.testing.assert_allclose(fpca.mean_curve()(t)[..., feature], functions.mean()(t)[..., 0], atol=1e-5)
        np.testing.assert_allclose(
            rebuilt(t)[..., feature], peer.inverse_transform(expected)(t)[..., 0], atol=1e-5
        )


@pytest.mark.parametrize(
    ("basis", "domain", "n_features"),
    [("bspline", (0, 1), 1), ("bspline", (-2, 5), 3), ("fourier", (1, 3.5), 2)],
)
def test_uneven_grids_on_any_domain_match_scikit_fda(basis, domain, n_features):
    grid = uneven_grid(domain, n_features)
    peer = smoothing.BasisSmoother(
        make_basis(basis, 7, domain),
        smoothing_parameter=1e-4 * np.ptp(domain) ** 3,
        regularization=L2Regularization(LinearDifferentialOperator(2)),
        return_basis=True,
    )
    fpca = FunctionalPCA(3, BasisSmoother(basis, 7, 1e-4)).fit(grid)
    assert_as_scikit_fda(fpca, grid, [peer.fit_transform(feature) for feature in grid.coordinates])


def test_functions_are_analysed_in_their_own_bases():
    bases = [
        BSplineBasis(knots=[1, 1.2, 2.5, 3]),
        FourierBasis((1, 3), 5),
        MonomialBasis(domain_range=(1, 3), n_basis=3),
    ]
    functions = FDataBasis(VectorValuedBasis(bases), np.random.default_rng(0).normal(size=(20, 14)))
    fpca = FunctionalPCA(3).fit(functions)
    assert_as_scikit_fda(fpca, functions, list(functions.coordinates))
    assert fpca.harmonics().basis == functions.basis
    sampled = functions.to_grid(np.linspace(1, 3, 300))
    np.testing.assert_allclose(fpca.transform(sampled), fpca.transform(functions), atol=0.02)


def test_arrays_grids_and_functions_agree_and_all_harmonics_lose_nothing():
    arrays = curves([30] * 25)
    grid = FDataGrid(np.array(arrays), np.linspace(0, 1, 30))
    fpca = FunctionalPCA(15).fit(arrays)
    scores = fpca.transform(arrays)
    rebuilt = fpca.inverse_transform(scores)
    np.testing.assert_allclose(rebuilt.coefficients, fpca.smoother_.transform(arrays), atol=1e-9)
    np.testing.assert_allclose(fpca.transform(rebuilt), scores, atol=1e-9)
    np.testing.assert_allclose(fpca.transform(grid), scores, atol=1e-9)
    np.testing.assert_allclose(FunctionalPCA(3).fit_transform(grid), scores[:, :6], atol=1e-9)
    fewer = FunctionalPCA(3).fit(arrays).inverse_transform(scores[:, :6])
    np.testing.assert_allclose(fpca.inverse_transform(scores[:, :6]).coefficients, fewer.coefficients)


def test_a_refit_on_arrays_forgets_the_domain():
    arrays = curves(range(30, 40))
    refitted = FunctionalPCA(2).fit(uneven_grid((0, 9))).fit(arrays)
    np.testing.assert_array_equal(refitted.transform(arrays), FunctionalPCA(2).fit_transform(arrays))
    assert refitted.harmonics().domain_range == ((0, 1),)


def test_irregular_samples_keep_their_own_times():
    rng = np.random.default_rng(0)
    times = [np.sort(rng.uniform(2, 6, n)) for n in (12, 30, 1)]
    values = [rng.normal(size=(len(t), 2)) for t in times]
    irregular = FDataIrregular(
        [0, 12, 42], np.concatenate(times), np.concatenate(values), domain_range=(2, 6)
    )
    smoother = BasisSmoother(penalty=1e-4)
    rows = smoother.fit_transform(irregular)
    for t, y, row in zip(times[:2], values, rows, strict=False):
        phi = make_basis("bspline", 15, (2, 6))(t)[..., 0].T
        expected = np.linalg.solve(phi.T @ phi + 1e-4 * smoother.roughness_, phi.T @ y)
        np.testing.assert_allclose(row, expected.T.ravel(), atol=1e-6)
    np.testing.assert_allclose(rows[2], np.repeat(values[2], 15), atol=1e-6)
    assert FunctionalPCA(2).fit_transform(irregular).shape == (3, 4)


def test_functions_that_do_not_fit_are_refused():
    fpca = FunctionalPCA(2).fit(uneven_grid((0, 2)))
    refused = {
        "domain_range": uneven_grid((0, 3)),
        "2 features": uneven_grid((0, 2), 3),
        "NaN": uneven_grid((0, 2)) * np.nan,
        "time alone": FDataGrid(np.ones((3, 4, 4)), [range(4), range(4)]),
    }
    for cause, functions in refused.items():
        with pytest.raises(InputError, match=cause):
            fpca.transform(functions)
    with pytest.raises(InputError, match="2 columns for each"):
        fpca.inverse_transform(np.ones((4, 3)))


@pytest.mark.slow
def test_a_fitted_model_is_applied_without_scikit_fda():
    program = (
        "import pickle, sys; fpca, data = pickle.load(sys.stdin.buffer); "
        "fpca.transform(data); assert 'skfda' not in sys.modules"
    )
    data = curves([30, 40, 50])
    subprocess.run(
        [sys.executable, "-c", program], input=pickle.dumps((FunctionalPCA(2).fit(data), data)), check=True
    )
