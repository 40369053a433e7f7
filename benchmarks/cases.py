"""What is compared: each stage's peer, and the shapes of its problems."""

from typing import NamedTuple

import numpy as np

Shape = dict[str, int]


class Case(NamedTuple):
    """A stage against the fastest of a peer's `settings`.

    Attributes
    ----------
    sizes
        For each argument of the stage: its value at the paper's size, then the least and the most of those drawn.
    tolerance
        The largest relative difference between the two sides' results.
    """

    title: str
    stage: str
    peer: str
    settings: list[str]
    sizes: dict[str, tuple[int, int, int]]
    n_draws: int
    tolerance: float = 0

    def drawn(self, seed: int) -> list[Shape]:
        """Shapes at random, evenly on a logarithmic scale."""
        rng = np.random.default_rng(seed)
        ranges = {name: np.log([least, most]) for name, (_, least, most) in self.sizes.items()}
        return [
            {name: round(np.exp(rng.uniform(*ends))) for name, ends in ranges.items()}
            for _ in range(self.n_draws)
        ]

    @property
    def paper(self) -> Shape:
        return {name: usual for name, (usual, _, _) in self.sizes.items()}

    @property
    def smallest(self) -> Shape:
        return {name: least for name, (_, least, _) in self.sizes.items()}


_HMM = {
    "states": (24, 8, 48),
    "mixtures": (2, 1, 4),
    "width": (24, 12, 60),
    "utterances": (80, 20, 200),
    "frames": (1500, 200, 1500),
}
_SVM = {"items": (10_000, 300, 10_000), "width": (400, 50, 500), "classes": (50, 3, 50)}
_SVM_CV = _SVM | {"items": (10_000, 300, 4000)}
_DTW = {"takes": (150, 20, 200), "shortest": (30, 10, 100), "stretch": (4, 1, 5), "width": (26, 4, 64)}
_UBM = {"gaussians": (128, 32, 512), "width": (56, 20, 60), "frames": (120_000, 20_000, 120_000)}
_VECTORS = {"items": (10_000, 7000, 14_000), "width": (400, 300, 500), "classes": (50, 30, 70)}
_TEN_TIMES = _VECTORS | {"items": (100_000, 70_000, 110_000)}
_AUDIO = {"khz": (8, 8, 48), "seconds": (10, 1, 60), "minutes": (20, 2, 10)}
_MFCC_PEERS = ["librosa serial", "librosa threads", "kaldi serial", "kaldi threads"]

CASES = {
    "hmm_training": Case(
        "HMM training, an iteration", "hmm_training", "hmmlearn", ["scaling"], _HMM, 7, 1e-4
    ),
    "hmm_scoring": Case("HMM scoring", "hmm_scoring", "hmmlearn", ["scaling"], _HMM, 7, 1e-4),
    "ubm": Case("UBM training, an iteration", "ubm", "GaussianMixture", ["float32"], _UBM, 5, 1e-3),
    "svm": Case("Linear SVM, one fit", "svm", "LinearSVC", ["primal", "dual"], _SVM, 9, 1e-2),
    "svm_cv": Case(
        "Linear SVM, cross-validated", "svm_cv", "GridSearchCV", ["primal", "dual"], _SVM_CV, 5, 2e-2
    ),
    "dtw": Case("DTW, all pairs", "dtw", "dtaidistance", ["parallel"], _DTW, 9),
    "lfda": Case("LFDA", "lfda", "metric-learn", ["dense", "arpack"], _VECTORS, 5),
    "lfda_large": Case("LFDA, ten times the items", "lfda", "metric-learn", ["dense"], _TEN_TIMES, 2),
    "nda": Case("NDA", "nda", "NearestNeighbors", ["brute"], _VECTORS, 3, 1e-4),
    "nda_large": Case("NDA, ten times the items", "nda", "NearestNeighbors", ["brute"], _TEN_TIMES, 1),
    "mfcc": Case("MFCC over a corpus", "mfcc", "librosa or kaldi-native-fbank", _MFCC_PEERS, _AUDIO, 7, 1e-3),
}
