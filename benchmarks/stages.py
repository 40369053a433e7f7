"""The stages. Each function prepares one side's work at `scale` times the paper's size.

Imports are local, since each side runs in a process of its own, and metric-learn in an environment of its own.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

COSTS = [0.01, 0.1, 1, 10]
STEPS = 20  # of EM on our side, whose time includes the initialisation


class Work(NamedTuple):
    """`run` is timed and multiplied by `factor`. `answer` turns what it returns into numbers to compare."""

    run: Callable[[], Any]
    answer: Callable[[Any], Any] | None = np.asarray
    factor: float = 1
    flops: float = 0


def sequences(n: int, lengths: tuple[int, int], d: int, dtype: type = np.float32) -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(40, d))
    paths = [
        np.repeat(rng.integers(40, size=t), 6)[:t] for t in rng.integers(*lengths, size=n, endpoint=True)
    ]
    return [(centres[path] + rng.normal(size=(len(path), d))).astype(dtype) for path in paths]


def _vectors(scale: float) -> tuple[np.ndarray, np.ndarray]:
    from voxspace.corpus.simulated import simulate_ivectors

    x, y, _ = simulate_ivectors(n_items=round(200 * scale))
    x -= x.mean(axis=0)
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    return x, np.unique(y, return_inverse=True)[1]


def hmm_training(side: str, scale: float) -> Work:
    from voxspace.models import ErgodicHMM

    data = sequences(round(80 * scale), (1500, 1500), 24)
    flops = 1500 * len(data) * (4 * 48 * 49 + 6 * 24 * 24)
    if side == "ours":
        return Work(
            lambda: ErgodicHMM(24, 2, STEPS, tol=0).fit(data), lambda m: m.history_[1], 1 / STEPS, flops
        )
    peer = ErgodicHMM(24, 2, 1).fit(data).to_hmmlearn().set_params(n_iter=1, implementation="scaling")
    peer._init = lambda *_: None  # it runs k-means even when it is given a start
    x = np.concatenate(data, dtype=float)
    return Work(lambda: peer.fit(x, [1500] * len(data)), lambda m: m.monitor_.history[0] / len(x))


def hmm_scoring(side: str, scale: float) -> Work:
    from voxspace.models import ErgodicHMM

    data = sequences(round(80 * scale), (1500, 1500), 24)
    model = ErgodicHMM(24, 2, 3).fit(data[:8])
    if side == "ours":
        return Work(partial(model.score_samples, data), flops=1500 * len(data) * (2 * 48 * 49 + 2 * 24 * 24))
    peer = model.to_hmmlearn().set_params(implementation="scaling")
    return Work(lambda: [peer.score(x) for x in data])


def svm(side: str, scale: float) -> Work:
    from sklearn.svm import LinearSVC

    from voxspace.scoring import LinearSVM

    x, y = _vectors(scale)
    model = LinearSVM() if side == "ours" else LinearSVC(dual=side == "dual")
    return Work(lambda: model.fit(x, y), lambda m: m.coef_)


def svm_cv(side: str, scale: float) -> Work:
    from sklearn.model_selection import GridSearchCV, PredefinedSplit
    from sklearn.svm import LinearSVC

    from voxspace.scoring import LinearSVMCV
    from voxspace.scoring.folds import grouped_folds

    x, y = _vectors(scale)
    if side == "ours":
        return Work(lambda: LinearSVMCV(COSTS).fit(x, y), lambda m: 1 - m.errors_)
    folds = list(PredefinedSplit(grouped_folds(y, np.arange(len(y)))).split())[: 1 if scale > 1 else 5]
    peer = GridSearchCV(LinearSVC(dual=side == "dual"), {"C": COSTS}, cv=folds, n_jobs=-1, refit=scale <= 1)
    answer = None if scale > 1 else lambda m: m.cv_results_["mean_test_score"]
    return Work(lambda: peer.fit(x, y), answer, 5 / len(folds))


def dtw(side: str, scale: float) -> Work:
    data = sequences(round(150 * scale**0.5), (50, 90), 32, np.float32 if side == "ours" else np.float64)
    if side == "ours":
        from librosa.sequence import dtw as oracle
        from scipy.spatial.distance import cdist

        from voxspace.dtw import dtw_distances

        def check(found: np.ndarray) -> None:
            """dtaidistance has no symmetric steps, so the result is held to librosa's instead."""
            cost = cdist(data[0], data[1])
            total = oracle(C=cost, weights_mul=np.array([2, 1, 1]), backtrack=False)[-1, -1] + cost[0, 0]
            np.testing.assert_allclose(found[0, 1], total / sum(cost.shape), rtol=1e-5)

        return Work(partial(dtw_distances, data), check, flops=34 * sum(map(len, data)) ** 2)
    from dtaidistance import dtw_ndim

    return Work(partial(dtw_ndim.distance_matrix_fast, data, parallel=True), None)


def smoothing(side: str, scale: float) -> Work:
    """The peer smooths each utterance on its own grid, so it is timed on six and its FPCA is left out."""
    from skfda import FDataGrid
    from skfda.misc.operators import LinearDifferentialOperator
    from skfda.misc.regularization import L2Regularization
    from skfda.preprocessing import smoothing as peer

    from voxspace.functional import BasisSmoother, FunctionalPCA
    from voxspace.functional.bases import make_basis

    data, grid = sequences(round(6000 * scale), (50, 90), 32), np.logspace(-10, 2, 25)
    if side == "ours":
        fixed = BasisSmoother(penalty=grid[12]).fit([])
        return Work(lambda: FunctionalPCA(5).fit_transform(data), lambda _: fixed.transform(data[:1]).ravel())
    penalty = L2Regularization(LinearDifferentialOperator(2))
    smoother = peer.BasisSmoother(make_basis("bspline", 15), regularization=penalty)
    grids = [FDataGrid(x.T, np.linspace(0, 1, len(x))) for x in data[:6]]

    def answer(_: object) -> np.ndarray:
        smoother.set_params(smoothing_parameter=grid[12], return_basis=True)
        return smoother.fit_transform(grids[0]).coefficients.ravel()

    search = peer.validation.SmoothingParameterSearch(smoother, grid)
    return Work(lambda: [search.fit(x).transform(x) for x in grids], answer, len(data) / 6)


def ubm(side: str, scale: float) -> Work:
    from sklearn.mixture import GaussianMixture

    from voxspace.models import UBM

    data = sequences(round(120 * scale), (1000, 1000), 56)
    if side == "ours":
        flops = 1000 * len(data) * 4 * 128 * 113
        return Work(lambda: UBM(128, STEPS, tol=0).fit(data), lambda m: m.history_[5], 1 / STEPS, flops)
    start, x = UBM(128, 1).fit(data), np.concatenate(data)
    given = {"means_init": start.means_, "precisions_init": 1 / start.variances_}
    given = {name: values.astype(np.float32) for name, values in given.items()} | {
        "weights_init": start.weights_
    }
    peer = GaussianMixture(128, covariance_type="diag", max_iter=5, tol=0, **given)
    return Work(lambda: peer.fit(x), lambda m: m.lower_bound_, 1 / 6)  # it ends with a sixth E-step


def lfda(side: str, scale: float) -> Work:
    """metric-learn takes its local scales from the wrong axis, so the two cannot agree; the tests hold ours."""
    x, y = _vectors(scale)
    if side == "ours":
        from voxspace.subspace import LFDA

        flops = 2 * len(x) * 400 * (3 * len(x) / 50 + 2.25 * 400)  # counted double, being float64
        return Work(lambda: LFDA(200, 7, shrinkage=0).fit(x, y), None, flops=flops)
    import metric_learn

    return Work(lambda: metric_learn.LFDA(n_components=None if side == "dense" else 200, k=7).fit(x, y), None)


def nda(side: str, scale: float) -> Work:
    from scipy.linalg import eigh
    from sklearn.neighbors import NearestNeighbors

    from voxspace.subspace import NDA

    x, y = _vectors(scale)
    if side == "ours":
        return Work(
            lambda: NDA(200, 11, 1, 0).fit(x, y), lambda m: m.between_scatter_, flops=800 * len(x) ** 2
        )

    def fit(labels: range) -> np.ndarray:
        own, between, centred = np.ones(len(x)), np.zeros((400, 400)), x.copy()
        searches = [NearestNeighbors(n_neighbors=11, algorithm="brute").fit(x[y == c]) for c in labels]
        for c, search in zip(labels, searches, strict=True):
            own[y == c] = search.kneighbors()[0][:, -1]
            centred[y == c] -= x[y == c].mean(axis=0)
        for c, search in zip(labels, searches, strict=True):
            graph = search.kneighbors_graph(x[y != c], mode="distance")
            far, graph.data = graph.data[10::11], np.full(graph.nnz, 1 / 11)
            weights = np.minimum(own[y != c], far) / (own[y != c] + far)
            gaps = (x[y != c] - graph @ x[y == c]) * np.sqrt(weights)[:, None]
            between += gaps.T @ gaps
        eigh(between, centred.T @ centred)
        return between

    return Work(partial(fit, range(5)), None, 10) if scale > 1 else Work(partial(fit, range(50)))


def mfcc(side: str, scale: float) -> Work:
    clips = np.random.default_rng(0).standard_normal((round(120 * scale), 80_000), np.float32) / 10
    if side == "ours":
        from voxspace import features
        from voxspace.parallel import pmap

        task = partial(features.mfcc, rate=8000, window=0.032)
        return Work(partial(pmap, task, clips, local=True), lambda found: found[0][1:])
    import librosa
    from joblib import Parallel, delayed

    def one(samples: np.ndarray) -> np.ndarray:
        found = librosa.feature.mfcc(
            y=librosa.effects.preemphasis(samples), sr=8000, n_mfcc=14, n_fft=256, hop_length=80,
            window=np.hamming(256), center=False, n_mels=32, htk=True, mel_norm=None,
        )  # fmt: skip
        return found[1:].T * np.log(10) / 10

    threads = Parallel(-1 if side == "threads" else 1, backend="threading")
    return Work(lambda: threads(map(delayed(one), clips)), lambda found: found[0][1:])


#: Each stage's title, its peer, the peer's settings to choose the fastest from, and the relative tolerance.
STAGES = {
    "hmm_training": ("HMM training, an iteration", "hmmlearn", ["scaling"], 1e-4),
    "hmm_scoring": ("HMM scoring", "hmmlearn", ["scaling"], 1e-4),
    "svm": ("Linear SVM, one fit", "LinearSVC", ["primal", "dual"], 1e-2),
    "svm_cv": ("Linear SVM, cross-validated", "GridSearchCV", ["primal", "dual"], 2e-2),
    "dtw": ("DTW, all pairs", "dtaidistance", ["parallel"], 0),
    "smoothing": ("Smoothing, GCV and FPCA", "scikit-fda", ["search"], 1e-4),
    "ubm": ("UBM training, an iteration", "GaussianMixture", ["float32"], 1e-3),
    "lfda": ("LFDA fit", "metric-learn", ["dense", "arpack"], 0),
    "nda": ("NDA fit", "NearestNeighbors", ["brute"], 1e-4),
    "mfcc": ("MFCC over a corpus", "librosa", ["serial", "threads"], 1e-3),
}
