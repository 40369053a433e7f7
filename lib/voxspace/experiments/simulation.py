"""Where LFDA gains on LDA, on simulated vectors."""

from functools import partial

import numpy as np

from voxspace.corpus.simulated import simulate_ivectors
from voxspace.experiments.projections import centred_units
from voxspace.metrics import Bootstrap, Estimate
from voxspace.parallel import pmap
from voxspace.scoring import LinearSVM
from voxspace.storage.cache import cached
from voxspace.subspace import LDA, LFDA


@cached
def lfda_gain(n_items: int, mode_spread: float, seed: int = 0, n_draws: int = 10) -> Estimate:
    """LDA's error less LFDA's, in points, without shrinkage: 10 classes of 3 clusters in 40 dimensions.

    The interval is over `n_draws` simulated sets, each with 100 test items a class.
    """
    seeds = range(seed * n_draws, (seed + 1) * n_draws)
    return Bootstrap(seeds, seed=seed).mean(pmap(partial(_gain, n_items, mode_spread), seeds, local=True))


def _gain(n_items: int, mode_spread: float, seed: int) -> float:
    separation = 3 / np.hypot(1, mode_spread / 2)  # keeps the errors comparable
    x, y, _ = simulate_ivectors(
        10, n_items + 100, 40, mode_spread=mode_spread, separation=separation, seed=seed
    )
    train = np.arange(len(y)) % (n_items + 100) < n_items
    x, y, errors = centred_units(x, train), np.unique(y, return_inverse=True)[1], []
    for projection in (LDA(shrinkage=0), LFDA(20, shrinkage=0)):
        z = centred_units(projection.fit(x[train], y[train]).transform(x), train)
        errors.append(np.mean(LinearSVM().fit(z[train], y[train]).predict(z[~train]) != y[~train]))
    return float(100 * (errors[0] - errors[1]))
