"""Cross-validation folds that keep each speaker together."""

import numpy as np
from numpy.typing import ArrayLike


def grouped_folds(
    labels: ArrayLike, groups: ArrayLike, n_folds: int = 5, seed: int = 0, *, varied: bool = False
) -> np.ndarray:
    """Give each item a fold, so that no group is divided and each class is spread evenly.

    Groups are placed largest first, each in the fold that has least of its classes. scikit-learn's
    ``StratifiedGroupKFold`` has the same aim, but takes seconds on thousands of groups. With fewer groups
    than `n_folds` there are fewer folds.

    The seed only breaks ties in size, unless the folds are to be `varied`, as an experiment's repeats need. Each size
    is then first multiplied by a random number.

    Examples
    --------
    >>> sorted(grouped_folds(list("aabb"), [1, 2, 3, 4], 2)[:2].tolist())
    [0, 1]
    """
    classes, members = (np.unique(np.asarray(x), return_inverse=True)[1] for x in (labels, groups))
    shares = np.zeros((members.max() + 1, classes.max() + 1))
    np.add.at(shares, (members, classes), 1 / np.bincount(classes)[classes])
    sizes: np.ndarray = np.bincount(members)
    rng = np.random.default_rng(seed)
    shuffled = rng.permutation(len(sizes))
    if varied:
        sizes = sizes * rng.random(len(sizes))
    held = np.zeros((min(n_folds, len(sizes)), shares.shape[1]))
    folds = np.empty(len(sizes), int)
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        share = shares[group]
        folds[group] = fold = held.dot(share + 1e-9).argmin()  # ties go to the emptiest fold
        held[fold] += share
    return folds[members]
