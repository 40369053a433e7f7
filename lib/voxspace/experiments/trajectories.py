"""Scores of trials by DTW, by basis coefficients and by functional principal components."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from voxspace.corpus import Corpus
from voxspace.dtw import dtw_distances
from voxspace.features import FrontEnd
from voxspace.features.phrases import Trimmed, moments, phrase_rate, quietest
from voxspace.functional import BasisSmoother, FunctionalPCA
from voxspace.lazy import Lazy, take
from voxspace.parallel import pmap
from voxspace.protocols.extraction import extract
from voxspace.protocols.trials import TrialBlock, Trials
from voxspace.scoring import cosine_scores, minkowski_scores
from voxspace.storage.cache import cached

Scorer = Callable[[np.ndarray, np.ndarray], np.ndarray]
Folded = dict[int, Sequence[np.ndarray]]  # every item's trajectory, as each fold sees it
DISTANCES: dict[str, Scorer] = {
    "Manhattan": partial(minkowski_scores, p=1),
    "Euclidean": minkowski_scores,
    "Chebyshev": partial(minkowski_scores, p=np.inf),
    "Cosine": cosine_scores,
}


def trajectories(
    corpus: Corpus, n_ceps: int = 16, *, skip_bad: bool = False
) -> tuple[Corpus, Sequence[np.ndarray], Sequence[np.ndarray] | None]:
    """The corpus, each item's trajectory, and its quietest frames' cepstrum if there is audio.

    Audio is analysed at 16 kHz, or at 8 kHz if any of it has a lower rate than 16.
    """
    if corpus.content == "sequences":
        return corpus, corpus.sequences, None
    corpus, utterances = extract(corpus, FrontEnd(phrase_rate(corpus), n_ceps), skip_bad=skip_bad)
    return corpus, utterances.map(Trimmed()), utterances.map(quietest)


def standardised(trials: Trials, sequences: Sequence[np.ndarray]) -> Folded:
    """For each fold, the trajectories with each feature in units of its deviation on that fold's background."""
    samples = _backgrounds(trials, 500)
    deviations = {fold: _deviation(take(sequences, rows)) for fold, rows in samples.items()}
    return {fold: Lazy(partial(_divided, deviation), sequences) for fold, deviation in deviations.items()}


def dtw_scores(trials: Trials, sequences: Folded) -> np.ndarray:
    """The negated DTW distance of every trial."""
    cells = [_parts(block, sequences[block.fold])[1:] for block in trials.blocks]
    return np.concatenate(pmap(_dtw, cells, label="DTW"))


def vector_scores(trials: Trials, vectors: Sequence[np.ndarray], distance: str) -> np.ndarray:
    """Scores of fixed vectors, standardised on each block's background."""
    return np.concatenate(pmap(_standardised, [(distance, *_parts(b, vectors)) for b in trials.blocks]))


def moment_scores(trials: Trials, sequences: Sequence[np.ndarray], distance: str) -> np.ndarray:
    """`vector_scores` of each trajectory's means and deviations."""
    return vector_scores(trials, Lazy(moments, sequences), distance)


def fold_smoothers(trials: Trials, sequences: Folded, smoother: BasisSmoother) -> dict[int, BasisSmoother]:
    """For each fold, the smoother with one penalty, chosen on up to 2,000 of its background items."""
    samples = _backgrounds(trials, 2000)
    return {fold: _fitted(smoother, take(sequences[fold], rows)) for fold, rows in samples.items()}


def functional_scores(
    trials: Trials, sequences: Folded, smoothers: dict[int, BasisSmoother], nharm: Iterable[int]
) -> dict[tuple[int | None, str], np.ndarray]:
    """Scores by number of harmonics (None for the raw coefficients) and distance.

    One FPCA on each block's background serves every number.
    """
    sizes = [None, *sorted({n for n in nharm if n <= next(iter(smoothers.values())).n_basis})]
    cells = [(smoothers[block.fold], sizes, *_parts(block, sequences[block.fold])) for block in trials.blocks]
    scores = np.concatenate(pmap(_functional, cells, label="FPCA"), axis=1)
    return dict(zip(((n, name) for n in sizes for name in DISTANCES), scores, strict=True))


def _backgrounds(trials: Trials, most: int) -> dict[int, list[int]]:
    folds = {blocks[0].fold: [row for b in blocks for row in b.background] for blocks in trials.by_fold()}
    return {fold: rows[:: 1 + len(rows) // most] for fold, rows in folds.items()}


def _divided(deviation: np.ndarray, x: np.ndarray) -> np.ndarray:
    return x / deviation


@cached
def _deviation(sequences: Sequence[np.ndarray]) -> np.ndarray:
    return np.maximum(np.concatenate(list(sequences)).std(axis=0), 1e-9)


def _parts(block: TrialBlock, items: Sequence[np.ndarray]) -> list[Sequence[np.ndarray]]:
    return [take(items, rows) for rows in (block.background, block.enrolments, block.tests)]


@cached
def _dtw(parts: list[Sequence[np.ndarray]]) -> np.ndarray:
    return -dtw_distances(*parts).ravel()


@cached
def _standardised(cell: tuple) -> np.ndarray:
    background, *sides = (np.array(list(part)) for part in cell[1:])
    mean, deviation = background.mean(axis=0), np.maximum(background.std(axis=0), 1e-9)
    return DISTANCES[cell[0]](*((side - mean) / deviation for side in sides)).ravel()


@cached
def _fitted(smoother: BasisSmoother, sequences: Sequence[np.ndarray]) -> BasisSmoother:
    return BasisSmoother(**smoother.get_params()).fit(sequences)


@cached
def _functional(cell: tuple) -> np.ndarray:
    smoother, sizes, background, *sides = cell
    sides = [list(side) for side in sides]
    fixed = BasisSmoother(smoother.basis, smoother.n_basis, smoother.penalty_)
    fpca = FunctionalPCA(smoother.n_basis, fixed).fit(background)
    raw, scores = [smoother.transform(side) for side in sides], [fpca.transform(side) for side in sides]
    vectors = [raw if n is None else [side[:, : n * len(fpca.mean_)] for side in scores] for n in sizes]
    return np.array([scorer(*pair).ravel() for pair in vectors for scorer in DISTANCES.values()])
