"""Scores of trials by DTW, by basis coefficients and by functional principal components.

Every function here gives one score a trial, in the order of `Trials`; higher means the same speaker.
Vectors are cached, but scores by a caller's scorer never are.
"""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from functools import cached_property, partial
from itertools import product
from typing import NamedTuple, cast

import numpy as np
from sklearn.base import clone

from voxspace.corpus import Corpus
from voxspace.dtw import dtw_distances, register
from voxspace.errors import InputError
from voxspace.features import FrontEnd
from voxspace.features.phrases import Trimmed, moments, phrase_rate, quietest
from voxspace.functional import BasisSmoother, FunctionalPCA
from voxspace.lazy import Lazy, take
from voxspace.metrics import Estimate
from voxspace.parallel import imap, pmap
from voxspace.protocols.extraction import extract
from voxspace.protocols.trials import TrialBlock, Trials
from voxspace.sampling import spread
from voxspace.storage.cache import cached
from voxspace.storage.digest import digest
from voxspace.storage.kept import Kept
from voxspace.systems.speaker.scorers import unit_rows

Scorer = Callable[[np.ndarray, np.ndarray], np.ndarray]  # (n, d) enrolments, (m, d) tests -> (n, m)
Folded = Mapping[int, Sequence[np.ndarray]]  # every item's trajectory, as each fold sees it
Vectors = tuple[np.ndarray, np.ndarray]  # of one block's enrolments, and of its tests

STANDARDISED_DTW = "DTW, features standardised"
PLAIN_DTW = "DTW, features not standardised"
DEVIATION_ITEMS = 500  # of a fold's background, at most, that give the features' deviations
PENALTY_ITEMS = 2000  # likewise, that choose the smoother's penalty
TEMPLATE_ITEMS = 20  # of a block's background, at most, that make its template


class BlockItems(NamedTuple):
    """The trajectories or vectors of one block of trials."""

    background: Sequence[np.ndarray]
    enrolments: Sequence[np.ndarray]
    tests: Sequence[np.ndarray]


class _Rows:
    """Item `row` of a lazy sequence, computed once. Every fold and every method reads it again."""

    def __init__(self, items: Lazy[np.ndarray]) -> None:
        self._items = items
        self._kept = Kept(items.__getitem__)

    def __call__(self, row: int) -> np.ndarray:
        return self._kept(row)

    @cached_property
    def digest(self) -> str:
        return digest(self._items)


def trajectories(
    corpus: Corpus, n_ceps: int = 16, *, margin: int = Trimmed.margin, skip_bad: bool = False
) -> tuple[Corpus, Sequence[np.ndarray], Sequence[np.ndarray] | None]:
    """The corpus, each item's trajectory, and its quietest frames' cepstrum if there is audio.

    Audio is analysed at 16 kHz, or at 8 kHz if any of it has a lower rate than 16. `margin` frames are
    kept on either side of the speech.
    """
    if corpus.content == "sequences":
        return corpus, corpus.sequences, None
    corpus, utterances = extract(corpus, FrontEnd(phrase_rate(corpus), n_ceps), skip_bad=skip_bad)
    rows = list(range(len(corpus)))
    trimmed = _Rows(utterances.map(Trimmed(margin)))
    quiet = _Rows(utterances.map(quietest))
    return corpus, Lazy(trimmed, rows), Lazy(quiet, rows)


def unscaled(trials: Trials, sequences: Sequence[np.ndarray]) -> Folded:
    """For each fold, the trajectories as they are."""
    return {block.fold: sequences for block in trials.blocks}


def standardised(trials: Trials, sequences: Sequence[np.ndarray]) -> Folded:
    """For each fold, the trajectories with each feature in units of its deviation on that fold's background."""
    folded = {}
    for fold, rows in background_samples(trials, DEVIATION_ITEMS).items():
        deviation = _deviation(take(sequences, rows))
        folded[fold] = Lazy(partial(_divided, deviation), sequences)
    return folded


def block_items(block: TrialBlock, items: Sequence[np.ndarray]) -> BlockItems:
    """One block's share of a sequence that has an entry for each item of the corpus."""
    return BlockItems(take(items, block.background), take(items, block.enrolments), take(items, block.tests))


def dtw_scores(trials: Trials, sequences: Folded) -> np.ndarray:
    """The negated DTW distance of every trial."""
    blocks = [block_items(block, sequences[block.fold]) for block in trials.blocks]
    return np.concatenate(pmap(_dtw_scores, blocks, label="DTW"))


def both_dtws(trials: Trials, sequences: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """`dtw_scores` with and without standardising, by name. Either may be the better baseline."""
    return {
        STANDARDISED_DTW: dtw_scores(trials, standardised(trials, sequences)),
        PLAIN_DTW: dtw_scores(trials, unscaled(trials, sequences)),
    }


def percent_eers[K](trials: Trials, scores: Mapping[K, np.ndarray]) -> dict[K, Estimate]:
    """Each system's equal error rate in percent, with one threshold for all trials."""
    rates = pmap(trials.errors.eer, scores.values(), label="Intervals", local=True)
    return {key: 100 * rate for key, rate in zip(scores, rates, strict=True)}


def vector_scores(trials: Trials, vectors: Sequence[np.ndarray], scorer: Scorer) -> np.ndarray:
    """Scores of one vector an item, standardised on each block's background."""
    blocks = [block_items(block, vectors) for block in trials.blocks]
    pairs = imap(_standardised_vectors, blocks, label="Vectors")
    return np.concatenate([_checked_scores("given", scorer, *pair) for pair in pairs])


def moment_scores(trials: Trials, sequences: Sequence[np.ndarray], scorer: Scorer) -> np.ndarray:
    """`vector_scores` of each trajectory's means and deviations."""
    return vector_scores(trials, Lazy(moments, sequences), scorer)


def fold_smoothers(trials: Trials, sequences: Folded, smoother: BasisSmoother) -> dict[int, BasisSmoother]:
    """For each fold, a copy of the smoother that is fitted on a sample of that fold's background."""
    samples = background_samples(trials)
    tasks = [(clone(smoother), take(sequences[fold], rows)) for fold, rows in samples.items()]
    return dict(zip(samples, pmap(_fitted_smoother, tasks, label="Smoothing"), strict=True))


def functional_scores(
    trials: Trials,
    sequences: Folded,
    fpca: FunctionalPCA,
    nharm: Iterable[int],
    scorers: Mapping[str, Scorer],
    *,
    registered: bool = False,
) -> dict[tuple[int | None, str], np.ndarray]:
    """Scores by number of harmonics (None for the raw coefficients) and by scorer.

    Parameters
    ----------
    fpca
        Copied for each block and fitted on its background, with the penalty that `fold_smoothers` chooses.
    nharm
        Takes the place of ``fpca.n_components``. Numbers above that of the basis functions are left out.
    scorers
        Functions from ``(n, d)`` enrolment and ``(m, d)`` test vectors to ``(n, m)`` scores, by name.
    registered
        First warp every trajectory onto a template: the mean of some of its block's background.
    """
    smoother = BasisSmoother() if fpca.smoother is None else fpca.smoother
    sizes = sorted({n for n in nharm if n <= smoother.n_basis})
    most = max(sizes, default=1)  # the scores on fewer harmonics are the first columns of these
    analyses = {}
    for fold, fitted in fold_smoothers(trials, sequences, smoother).items():
        fixed = clone(fitted).set_params(penalty=fitted.penalty_)
        analyses[fold] = clone(fpca).set_params(n_components=most, smoother=fixed)
    tasks = [(analyses[block.fold], block_items(block, sequences[block.fold])) for block in trials.blocks]

    scores: dict[tuple[int | None, str], list[np.ndarray]] = {}
    blocks = cast(Generator, imap(partial(_functional_vectors, registered), tasks, label="FPCA"))
    with closing(blocks):  # a scorer that fails stops the work on later blocks
        for raw, (enrolled, tested) in blocks:
            n_features = enrolled.shape[1] // most
            vectors: dict[int | None, Vectors] = {None: raw}
            for n in sizes:
                vectors[n] = enrolled[:, : n * n_features], tested[:, : n * n_features]
            for size, name in product(vectors, scorers):
                found = _checked_scores(repr(name), scorers[name], *vectors[size])
                scores.setdefault((size, name), []).append(found)
    return {key: np.concatenate(parts) for key, parts in scores.items()}


def _checked_scores(name: str, scorer: Scorer, enrolled: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """A scorer's flattened scores. It gets copies, so that it cannot change what the next one sees."""
    shape = (len(enrolled), len(tested))
    contract = "A scorer is a function from (n, d) enrolment and (m, d) test vectors to (n, m) scores."
    if not callable(scorer) or isinstance(scorer, type):
        raise InputError(f"The scorer {name} is not a function. {contract}")
    scores = np.asarray(scorer(enrolled.copy(), tested.copy()))
    if scores.dtype.kind not in "biuf":
        raise InputError(f"The scorer {name} did not return real numbers. {contract}")
    if scores.shape != shape:
        raise InputError(f"The scorer {name} returned the shape {scores.shape}, not {shape}. {contract}")
    if not np.isfinite(scores).all():
        raise InputError(f"The scorer {name} returned NaN or infinity.")
    return scores.astype(float).ravel()


def background_samples(trials: Trials, most: int = PENALTY_ITEMS) -> dict[int, np.ndarray]:
    """For each fold, evenly spaced rows of its background over all phrases."""
    samples = {}
    for blocks in trials.by_fold():
        rows = np.concatenate([block.background for block in blocks])
        step = 1 + len(rows) // most
        samples[blocks[0].fold] = rows[::step]
    return samples


def _divided(deviation: np.ndarray, x: np.ndarray) -> np.ndarray:
    return x / deviation


@cached
def _deviation(sequences: Sequence[np.ndarray]) -> np.ndarray:
    return np.maximum(np.concatenate(list(sequences)).std(axis=0), 1e-9)


@cached
def _dtw_scores(block: BlockItems) -> np.ndarray:
    return -dtw_distances(block.enrolments, block.tests).ravel()


@cached
def _standardised_vectors(block: BlockItems) -> Vectors:
    background, enrolled, tested = (np.array(list(part)) for part in block)
    mean = background.mean(axis=0)
    deviation = np.maximum(background.std(axis=0), 1e-9)
    return (enrolled - mean) / deviation, (tested - mean) / deviation


@cached
def _fitted_smoother(task: tuple[BasisSmoother, Sequence[np.ndarray]]) -> BasisSmoother:
    smoother, sequences = task
    return smoother.fit(sequences)


def _registered(block: BlockItems) -> BlockItems:
    """Frames are aligned at length 1. Otherwise the path gathers on the template's smallest frames."""
    sample = take(block.background, spread(len(block.background), TEMPLATE_ITEMS))
    units = [unit_rows(x) for x in sample]
    typical = units[dtw_distances(units).sum(axis=1).argmin()]
    template = unit_rows(np.mean([register(x, typical) for x in units], axis=0))
    return BlockItems(*([register(unit_rows(x), template, values=x) for x in part] for part in block))


@cached
def _functional_vectors(registered: bool, task: tuple[FunctionalPCA, BlockItems]) -> tuple[Vectors, Vectors]:
    """One block's raw coefficients, and its FPCA scores."""
    unfitted, block = task
    if registered:
        block = _registered(block)
    fpca = clone(unfitted).fit(block.background)
    enrolments, tests = list(block.enrolments), list(block.tests)
    raw = fpca.smoother_.transform(enrolments), fpca.smoother_.transform(tests)
    return raw, (fpca.transform(enrolments), fpca.transform(tests))
