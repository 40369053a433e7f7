"""Where a recording changes language, from the probabilities of short windows of its speech."""

import itertools

import numpy as np

from voxspace.features.stretches import Span

_WINDOW = 3.0  # seconds
_FLOOR = 0.01  # added to a window's probabilities, so that no window alone can pay for a switch
_SWITCH = 5.0  # its cost, in nats


def windows(stretches: list[Span]) -> list[Span]:
    """Each stretch in equal parts of about `_WINDOW` seconds."""
    found: list[Span] = []
    for start, end in stretches:
        n_parts = max(1, round((end - start) / _WINDOW))
        found += itertools.pairwise(np.linspace(start, end, n_parts + 1).tolist())
    return found


def runs(spans: list[Span], probabilities: np.ndarray) -> list[Span]:
    """The start and end of each run of windows in one language, on the likeliest path (Viterbi).

    A window whose row is NaN says nothing, and one that is short says less.

    Examples
    --------
    >>> spans = windows([(0, 24)])
    >>> runs(spans, np.eye(2)[[0, 0, 1, 0, 0, 1, 1, 1]])
    [(0.0, 15.0), (15.0, 24.0)]
    """
    weights = np.minimum(np.diff(spans, axis=1) / _WINDOW, 1)
    gains = weights * np.log(np.nan_to_num(probabilities) + _FLOOR)
    totals = np.zeros(gains.shape[1])
    came_from = []
    for gain in gains:
        switched = totals.max() - _SWITCH
        came_from.append(np.where(totals >= switched, np.arange(len(totals)), totals.argmax()))
        totals = np.maximum(totals, switched) + gain

    language = totals.argmax()
    firsts = [len(spans)]
    for window in range(len(spans) - 1, 0, -1):
        if came_from[window][language] != language:
            firsts.append(window)
        language = came_from[window][language]
    bounds = [0, *reversed(firsts)]
    return [(spans[first][0], spans[after - 1][1]) for first, after in itertools.pairwise(bounds)]
