"""The stages. Each function prepares one side's work on a problem of some shape. Both sides get the same arrays.

Imports are local, since each side runs in a process of its own, and some peers in an environment of their own.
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


def _vectors(items: int, width: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    from voxspace.corpus.simulated import simulate_ivectors

    x, y, _ = simulate_ivectors(classes, items // classes, width)
    x -= x.mean(axis=0)
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    return x, np.unique(y, return_inverse=True)[1]


def _emission_flops(gaussians: int, width: int) -> int:
    return 2 * gaussians * (2 * width + 1)


def hmm_training(side: str, states: int, mixtures: int, width: int, utterances: int, frames: int) -> Work:
    from voxspace.models import ErgodicHMM

    data = sequences(utterances, (frames, frames), width, np.float64)
    if side == "ours":
        model = ErgodicHMM(states, mixtures, STEPS, tol=0)
        flops = frames * utterances * (2 * _emission_flops(states * mixtures, width) + 6 * states**2)
        return Work(lambda: model.fit(data), lambda m: m.history_[1], 1 / STEPS, flops)
    peer = ErgodicHMM(states, mixtures, 1).fit(data).to_hmmlearn().set_params(n_iter=1, implementation=side)
    peer._init = lambda *_: None  # it runs k-means even when it is given a start
    x = np.concatenate(data)
    return Work(lambda: peer.fit(x, [frames] * utterances), lambda m: m.monitor_.history[0] / len(x))


def hmm_scoring(side: str, states: int, mixtures: int, width: int, utterances: int, frames: int) -> Work:
    from voxspace.models import ErgodicHMM

    data = sequences(utterances, (frames, frames), width, np.float64)
    model = ErgodicHMM(states, mixtures, 3).fit(data)
    if side == "ours":
        flops = frames * utterances * (_emission_flops(states * mixtures, width) + 2 * states**2)
        return Work(partial(model.score_samples, data), flops=flops)
    peer = model.to_hmmlearn().set_params(implementation=side)
    return Work(lambda: [peer.score(x) for x in data])


def svm(side: str, **shape: int) -> Work:
    from sklearn.svm import LinearSVC

    from voxspace.scoring import LinearSVM

    x, y = _vectors(**shape)
    model = LinearSVM() if side == "ours" else LinearSVC(dual=side == "dual")
    return Work(lambda: model.fit(x, y), lambda m: m.coef_)


def svm_cv(side: str, **shape: int) -> Work:
    from sklearn.model_selection import GridSearchCV, PredefinedSplit
    from sklearn.svm import LinearSVC

    from voxspace.scoring import LinearSVMCV
    from voxspace.scoring.folds import grouped_folds

    x, y = _vectors(**shape)
    if side == "ours":
        return Work(lambda: LinearSVMCV(COSTS).fit(x, y), lambda m: 1 - m.errors_)
    folds = PredefinedSplit(grouped_folds(y, np.arange(len(y))))
    peer = GridSearchCV(LinearSVC(dual=side == "dual"), {"C": COSTS}, cv=folds, n_jobs=-1)
    return Work(lambda: peer.fit(x, y), lambda m: m.cv_results_["mean_test_score"])


def dtw(side: str, takes: int, shortest: int, stretch: int, width: int) -> Work:
    data = sequences(takes, (shortest, shortest * stretch), width, np.float64)
    if side != "ours":
        from dtaidistance import dtw_ndim

        return Work(partial(dtw_ndim.distance_matrix_fast, data, parallel=True), None)
    from librosa.sequence import dtw as oracle
    from scipy.spatial.distance import cdist

    from voxspace.dtw import dtw_distances

    def check(found: np.ndarray) -> None:
        """dtaidistance has no symmetric steps, so the result is held to librosa's instead."""
        cost = cdist(data[0], data[1])
        total = oracle(C=cost, weights_mul=np.array([2, 1, 1]), backtrack=False)[-1, -1] + cost[0, 0]
        np.testing.assert_allclose(found[0, 1], total / sum(cost.shape), rtol=1e-5)

    return Work(partial(dtw_distances, data), check)


def ubm(side: str, gaussians: int, width: int, frames: int) -> Work:
    from sklearn.mixture import GaussianMixture

    from voxspace.models import UBM

    data = sequences(frames // 1000, (1000, 1000), width)
    if side == "ours":
        flops = 1000 * len(data) * 2 * _emission_flops(gaussians, width)
        return Work(lambda: UBM(gaussians, STEPS, tol=0).fit(data), lambda m: m.history_[5], 1 / STEPS, flops)
    start = UBM(gaussians, 1).fit(data)
    peer = GaussianMixture(
        gaussians,
        covariance_type="diag",
        max_iter=5,
        tol=0,
        weights_init=start.weights_,
        means_init=start.means_.astype(np.float32),
        precisions_init=(1 / start.variances_).astype(np.float32),
    )
    x = np.concatenate(data)
    return Work(lambda: peer.fit(x), lambda m: m.lower_bound_, 1 / 6)  # it ends with a sixth E-step


def lfda(side: str, items: int, width: int, classes: int) -> Work:
    """metric-learn takes its local scales from the wrong axis, so the two cannot agree; the tests hold ours."""
    x, y = _vectors(items, width, classes)
    if side == "ours":
        from voxspace.subspace import LFDA

        return Work(lambda: LFDA(width // 2, 7, shrinkage=0).fit(x, y), None)
    import metric_learn

    n_components = None if side == "dense" else width // 2
    return Work(lambda: metric_learn.LFDA(n_components=n_components, k=7).fit(x, y), None)


def nda(side: str, items: int, width: int, classes: int) -> Work:
    """Past 20,000 items the peer is timed on five of the classes, and scaled."""
    from scipy.linalg import eigh
    from sklearn.neighbors import NearestNeighbors

    from voxspace.subspace import NDA

    x, y = _vectors(items, width, classes)
    if side == "ours":
        return Work(lambda: NDA(width // 2, 11, 1, 0).fit(x, y), lambda m: m.between_scatter_)

    def fit(labels: range) -> np.ndarray:
        own = np.ones(len(x))
        between = np.zeros((width, width))
        centred = x.copy()
        searches = [NearestNeighbors(n_neighbors=11, algorithm=side).fit(x[y == c]) for c in labels]
        for c, search in zip(labels, searches, strict=True):
            own[y == c] = search.kneighbors()[0][:, -1]
            centred[y == c] -= x[y == c].mean(axis=0)
        for c, search in zip(labels, searches, strict=True):
            graph = search.kneighbors_graph(x[y != c], mode="distance")
            far = graph.data[10::11]
            graph.data = np.full(graph.nnz, 1 / 11)
            weights = np.minimum(own[y != c], far) / (own[y != c] + far)
            gaps = (x[y != c] - graph @ x[y == c]) * np.sqrt(weights)[:, None]
            between += gaps.T @ gaps
        eigh(between, centred.T @ centred)
        return between

    if items > 20_000:
        return Work(partial(fit, range(5)), None, classes / 5)
    return Work(partial(fit, range(classes)))


def mfcc(side: str, khz: int, seconds: int, minutes: int) -> Work:
    """Each side pads 25 ms to a power of two. Kaldi's windows and filters differ, so only librosa is compared."""
    from joblib import Parallel, delayed

    rate = 1000 * khz
    clips = (
        np.random.default_rng(0).standard_normal((60 * minutes // seconds, rate * seconds), np.float32) / 10
    )
    if side == "ours":
        from voxspace import features
        from voxspace.parallel import pmap

        task = partial(features.mfcc, rate=rate)
        return Work(partial(pmap, task, clips, local=True), lambda found: found[0][1:90])
    library, _, way = side.partition(" ")
    threads = Parallel(-1 if way == "threads" else 1, backend="threading")
    if library == "kaldi":
        return Work(lambda: threads(delayed(_kaldi_mfcc)(clip, rate) for clip in clips), None)
    return Work(
        lambda: threads(delayed(_librosa_mfcc)(clip, rate) for clip in clips), lambda found: found[0][1:90]
    )


def _librosa_mfcc(samples: np.ndarray, rate: int) -> np.ndarray:
    import librosa

    width = rate // 40
    n_fft = 2 ** (width - 1).bit_length()
    found = librosa.feature.mfcc(
        y=librosa.effects.preemphasis(samples), sr=rate, n_mfcc=14, n_fft=n_fft, hop_length=rate // 100,
        window=np.pad(np.hamming(width), (0, n_fft - width)), center=False, n_mels=32, htk=True, mel_norm=None,
    )  # fmt: skip
    return found[1:].T * np.log(10) / 10


def _kaldi_mfcc(samples: np.ndarray, rate: int) -> np.ndarray:
    import kaldi_native_fbank as kaldi

    options = kaldi.MfccOptions()
    options.frame_opts.samp_freq = rate
    options.frame_opts.dither = 0
    options.frame_opts.remove_dc_offset = False
    options.mel_opts.num_bins = 32
    computer = kaldi.OnlineMfcc(options)
    computer.accept_waveform(rate, samples.tolist())  # quicker than giving it the array
    computer.input_finished()
    return np.array([computer.get_frame(frame) for frame in range(computer.num_frames_ready)])
