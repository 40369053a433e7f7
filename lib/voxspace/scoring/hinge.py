"""Minimise ``|w|^2 / 2 + C sum_i max(0, 1 - y_i w'x_i)^2`` for many columns of labels at once.

Each column runs its own L-BFGS with exact line searches, and all share two matrix products a step. The
data are rotated to their principal axes, where a diagonal preconditioner does the work of whitening.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from voxspace.parallel import pmap
from voxspace.storage.jit import njit

MEMORY = 12
MAX_STEPS = 2000
_FAST = {"nnan", "ninf", "nsz", "reassoc", "contract", "arcp"}


class Problem:
    """Vectors with a constant feature appended, ready for any labels and costs."""

    def __init__(self, x: np.ndarray) -> None:
        x = np.column_stack([x, np.ones(len(x))])
        spectrum, self.axes = np.linalg.eigh(x.T @ x)
        self.spectrum = np.maximum(spectrum, 0)
        self.x = (x @ self.axes).astype(np.float32)

    def path(
        self, signs: np.ndarray, costs: Sequence[float], tol: float, start: np.ndarray | None = None
    ) -> Iterator[tuple[np.ndarray, int]]:
        """Yield rotated weights, a row for each row of `signs`, and the steps taken, cost by cost.

        `signs` holds 1, -1, or 0 for an item left out. Each solution starts the next.
        """
        w = np.zeros((len(signs), self.x.shape[1])) if start is None else start.copy()
        size = max(1, min(-(-len(signs) // 2), 2**23 // len(self.x))) if self.x.size > 2**16 else len(signs)
        parts = [slice(first, first + size) for first in range(0, len(signs), size)]
        for cost in costs:
            task = partial(self._solve, signs, w, cost, tol)
            steps = max(pmap(task, parts, local=True))
            yield w.copy(), steps

    def _solve(self, signs: np.ndarray, w: np.ndarray, cost: float, tol: float, part: slice) -> int:
        return int(_minimise(self.x, self.spectrum, signs[part], w[part], cost, tol))


@njit(nogil=True, cache=True, fastmath=_FAST)
def _minimise(
    x: np.ndarray, spectrum: np.ndarray, signs: np.ndarray, w: np.ndarray, cost: float, tol: float
) -> int:
    """Improve `w` in place, until no step promises to lower an objective by `tol` of its value."""
    m, d = w.shape
    slack = np.dot(w.astype(np.float32), x.T)  # becomes 1 - y w'x, and stays 0 for items left out
    work, shares, losses = np.empty_like(slack), np.empty(m), np.empty(m)
    for c in range(m):
        slack[c] = signs[c] * (signs[c] - slack[c])
    moves, changes = np.zeros((m, MEMORY, d)), np.zeros((m, MEMORY, d))
    gradients, directions = np.zeros((m, d)), np.empty((m, d), np.float32)
    live: Any = np.arange(m)
    for step in range(MAX_STEPS):
        for i, c in enumerate(live):
            shares[c], losses[c] = _residuals(slack[c], signs[c], work[i])
        pulls, n_live = np.dot(work[: len(live)], x), 0
        for i, c in enumerate(live.copy()):
            gradient = w[c] - 2 * cost * pulls[i]
            if step:
                changes[c, (step - 1) % MEMORY] = gradient - gradients[c]
            gradients[c] = gradient
            scale = 1 / (1 + 2 * cost * shares[c] * spectrum)
            direction = _direction(gradient, scale, moves[c], changes[c], step)
            if -_dot(direction, gradient) > tol * (_dot(w[c], w[c]) / 2 + cost * losses[c]):
                live[n_live], directions[n_live] = c, direction
                n_live += 1
        live = live[:n_live]
        if not n_live:
            return step
        np.dot(directions[:n_live], x.T, work[:n_live])
        for i, c in enumerate(live):
            p = directions[i].astype(np.float64)
            move = p * _line_search(slack[c], signs[c], work[i], _dot(w[c], p), _dot(p, p), cost)
            moves[c, step % MEMORY] = move
            w[c] += move
    return MAX_STEPS


@njit(inline="always", fastmath=_FAST)
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@njit(nogil=True, cache=True, fastmath=_FAST)
def _residuals(slack: np.ndarray, signs: np.ndarray, out: np.ndarray) -> tuple[float, float]:
    """Write ``y max(0, slack)``; return the share of items inside the margin, and their loss."""
    inside = loss = zero = np.float32(0)
    for i in range(len(slack)):
        violation = max(slack[i], zero)
        out[i] = violation * signs[i]
        inside += np.float32(violation > zero)
        loss += violation * violation
    return float(inside) / len(slack), float(loss)


@njit(nogil=True, cache=True, fastmath=_FAST)
def _direction(
    gradient: np.ndarray, scale: np.ndarray, moves: np.ndarray, changes: np.ndarray, step: int
) -> np.ndarray:
    """The two loops of L-BFGS, from the diagonal inverse Hessian `scale`."""
    q, first, curvature = -gradient, np.zeros(MEMORY), np.zeros(MEMORY)
    oldest = max(0, step - MEMORY)
    for age in range(step - 1, oldest - 1, -1):
        k = age % MEMORY
        curvature[k] = _dot(moves[k], changes[k])
        if curvature[k] > 0:
            first[k] = _dot(moves[k], q) / curvature[k]
            for j in range(len(q)):
                q[j] -= first[k] * changes[k, j]
    q *= scale
    for age in range(oldest, step):
        k = age % MEMORY
        if curvature[k] > 0:
            weight = first[k] - _dot(changes[k], q) / curvature[k]
            for j in range(len(q)):
                q[j] += weight * moves[k, j]
    return q


@njit(nogil=True, cache=True, fastmath=_FAST)
def _line_search(
    slack: np.ndarray, signs: np.ndarray, rates: np.ndarray, wp: float, pp: float, cost: float
) -> float:
    """Find the best step along a direction p by Newton's method, and take it in `slack`."""
    zero, t, low, high = np.float32(0), 1.0, 0.0, 1e30
    for i in range(len(slack)):
        rates[i] *= signs[i]
    for _ in range(30):
        pull = bend = zero
        length = np.float32(t)
        for i in range(len(slack)):
            violation = slack[i] - length * rates[i]
            rate = rates[i] if violation > zero else zero
            pull += violation * rate
            bend += rate * rate
        slope = wp + t * pp - 2 * cost * pull
        low, high = (low, t) if slope > 0 else (t, high)
        before, t = t, float(t - slope / (pp + 2 * cost * bend))
        if not low <= t <= high:
            t = (low + high) / 2
        elif abs(t - before) < 0.05 * t:
            break
    length = np.float32(t)
    for i in range(len(slack)):
        slack[i] -= length * rates[i]
    return float(length)
