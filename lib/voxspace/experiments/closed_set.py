"""Speaker identification on a corpus's own split, from the coefficients of smooth curves."""

from collections.abc import Iterable, Sequence

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_score

from voxspace.corpus import Corpus
from voxspace.functional import BasisSmoother
from voxspace.lazy import take
from voxspace.metrics import Bootstrap, Estimate


def identify_speakers(
    corpus: Corpus, sequences: Sequence[np.ndarray], sizes: Iterable[int], seed: int = 0
) -> tuple[int, Estimate] | None:
    """The basis size that cross-validates best on the training part, and its percentage right on the test part.

    None unless both parts hold the same speakers, with five training items each.
    """
    y, split = (corpus.table[name].to_numpy(str) for name in ("speaker", "split"))
    train, test = split == "train", split == "test"
    if (
        not test.any()
        or set(y[train]) != set(y[test])
        or np.unique(y[train], return_counts=True)[1].min() < 5
    ):
        return None
    lda, training = LinearDiscriminantAnalysis("lsqr", "auto"), take(sequences, np.flatnonzero(train))
    vectors = {n: BasisSmoother(n_basis=n).fit(training).transform(sequences) for n in sizes}
    best = max(vectors, key=lambda n: cross_val_score(lda, vectors[n][train], y[train]).mean())
    right = lda.fit(vectors[best][train], y[train]).predict(vectors[best][test]) == y[test]
    return best, 100 * Bootstrap(y[test], seed=seed).mean(right)
