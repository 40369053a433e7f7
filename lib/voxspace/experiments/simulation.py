"""The errors of projections on simulated vectors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from voxspace.corpus.simulated import simulate_ivectors
from voxspace.parallel import pmap
from voxspace.scoring import LinearSVM, lfda_backend
from voxspace.storage.cache import cached


@cached
def simulated_errors(projections: Sequence[Any], n_items: int, seeds: range, **shape: Any) -> np.ndarray:
    """The error in percent of `lfda_backend`, at C = 1, with a row for each projection and a column a seed.

    Each seed draws `n_items` training and 100 test items of every class. `shape` goes to `simulate_ivectors`.
    """

    def errors(seed: int) -> list[float]:
        x, names, _ = simulate_ivectors(n_items=n_items + 100, seed=seed, **shape)
        y = np.unique(names, return_inverse=True)[1]
        train = np.arange(len(y)) % (n_items + 100) < n_items
        backends = [lfda_backend(clone(projection)).set_params(svm=LinearSVM()) for projection in projections]
        decided = [backend.fit(x[train], y[train]).predict(x[~train]) for backend in backends]
        return [100 * np.mean(each != y[~train]) for each in decided]

    return np.transpose(pmap(errors, seeds, local=True))
