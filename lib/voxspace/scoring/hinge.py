"""Minimise ``|w|^2 / 2 + C sum_i max(0, 1 - y_i w'x_i)^2`` for many columns of labels at once.

Each column runs its own L-BFGS with exact line searches, and all share two matrix products a step. Once
most items lie well outside the margin, those products leave them out, and they are checked again at the end.
Data that need it are rotated to their principal axes, where a diagonal preconditioner does the work of
whitening.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from voxspace.parallel import pmap, single_threaded
from voxspace.storage.jit import njit
from voxspace.subspace.rows import FAST, add_rows, aligned_zeros, dot_rows, lesser

MEMORY = 12
MAX_STEPS = 2000
_ASIDE = np.float32(-1e30)  # the slack of an item that is left out, or set aside for a while
_PATIENCE = 100  # steps after which, as after two failed checks, a column keeps all its items
_TILE = 256  # items that stay in the processor's cache while every column visits them
_STEPS_SAVED = 12  # by a rotation, while the Hessian's condition number is below the following
_WELL_CONDITIONED = 200


class Problem:
    """Vectors with a constant feature appended, ready for about `n_solutions` at costs up to `cost`."""

    def __init__(self, x: np.ndarray, cost: float, n_solutions: int) -> None:
        n, d = x.shape
        squares = np.append(np.einsum("ij,ij->j", x, x), n)
        # The Hessian lies between I and I + 2C x'x, so rounding in x'x matters only as it nears 1 / 2C.
        precise = 2 * cost * squares.sum() > 1e7 or squares.sum() > 1e30
        self.x = _padded_zeros(n, d + 1, np.float64 if precise else np.float32)
        self.x[:, :d] = x
        self.x[:, d] = 1
        self._width = d + 1
        self._axes: np.ndarray | None = None
        self.spectrum = np.zeros(self.x.shape[1])
        self.spectrum[: d + 1] = squares
        price = min(n, d) * (1.5 + 3000 / max(n, d)) / n_solutions  # of a rotation, in steps of the solver
        bearable = _WELL_CONDITIONED * min(max(price / _STEPS_SAVED, 1), 3)
        if precise or price < _STEPS_SAVED or 2 * cost * _largest_eigenvalue(self.x[:, :d]) > bearable:
            self._rotate()

    def _rotate(self) -> None:
        x = self.x[:, : self._width]
        wide = len(x) < self._width
        scatter = (x @ x.T if wide else x.T @ x).astype(np.float64)
        with single_threaded():
            spectrum, axes = np.linalg.eigh(scatter)
            if wide:  # the weights lie in the span of the items
                axes = np.linalg.qr(x.T @ axes[:, ::-1])[0][:, ::-1]
        self._axes = axes
        self.x = _padded_zeros(len(x), len(spectrum), np.float32)
        np.matmul(x, axes.astype(x.dtype), out=self.x[:, : len(spectrum)])
        self.spectrum = np.zeros(self.x.shape[1])
        self.spectrum[: len(spectrum)] = np.maximum(spectrum, 0)

    def original(self, w: np.ndarray) -> np.ndarray:
        """Turn weights of `x` into weights of the given features and, last, of the constant."""
        if self._axes is None:
            return w[:, : self._width]
        return w[:, : self._axes.shape[1]] @ self._axes.T

    def path(
        self, signs: np.ndarray, costs: Sequence[float], tol: float, start: np.ndarray | None = None
    ) -> tuple[np.ndarray, int]:
        """Weights of `x` for each cost and each row of `signs`, and the most steps that a cost took.

        `signs` holds 1, -1, or 0 for an item left out. Each solution starts the next.
        """
        w = np.zeros((len(signs), self.x.shape[1])) if start is None else start.copy()
        size = len(signs)
        if size * self.x.size > 2**20:
            size = max(1, min(-(-size // 2), 2**23 // len(self.x)))

        def solve(first: int) -> tuple[np.ndarray, int]:
            part = slice(first, first + size)
            return _minimise(self.x, self.spectrum, signs[part], w[part], np.array(costs, float), float(tol))

        weights, steps = zip(*pmap(solve, range(0, len(signs), size), local=True), strict=True)
        return np.concatenate(weights, axis=1), max(steps)


def _padded_zeros(n: int, d: int, dtype: type) -> np.ndarray:
    """Zeros, with columns added so that each row fills whole lines of the processor's cache."""
    return aligned_zeros(n, -(-d // 16) * 16, dtype)


def _largest_eigenvalue(x: np.ndarray) -> float:
    """That of ``x'x``, roughly: a few steps of the power method on a sample, from its longest row."""
    sample = x[:: len(x) // 500 or 1]
    vector = sample[np.einsum("ij,ij->i", sample, sample).argmax()]
    for _ in range(3):
        vector = sample @ (vector / (np.abs(vector).max() or 1)) @ sample
    length = np.linalg.norm(vector.astype(np.float64)) or 1.0
    return float(np.sum((x @ (vector / length).astype(x.dtype)) ** 2))


@njit(nogil=True, cache=True, fastmath=FAST)
def _minimise(
    x: np.ndarray, spectrum: np.ndarray, signs: np.ndarray, w: np.ndarray, costs: np.ndarray, tol: float
) -> tuple[np.ndarray, int]:
    """For each cost in turn, improve `w` until every step promises only a `_negligible` fall."""
    m, d = w.shape
    path = np.empty((len(costs), m, d))
    slack = np.empty(signs.shape, np.float32)  # 1 - y w'x
    work = np.empty(signs.shape, np.float32)
    vectors = np.empty((m, d), np.float32)  # one for each live column, to or from a product with x
    pulls = np.empty((m, d), np.float32)  # the loss's gradient over -2
    shares, losses = np.empty(m), np.empty(m)
    moves, changes = np.empty((m, MEMORY, d), np.float32), np.empty((m, MEMORY, d), np.float32)
    curvatures = np.empty((m, MEMORY), np.float32)  # each move times its change of the gradient
    gradient, scale = np.empty(d, np.float32), np.empty(d)
    unchecked = np.zeros(m, np.bool_)  # whether a column has items set aside
    counts, balances = np.zeros(m), np.zeros(m)
    for c in range(m):
        counts[c] = _single_dot(signs[c], signs[c])
        balances[c] = signs[c].sum()
    live: Any = np.arange(m)
    _measure(x, signs, w, live, vectors, work, slack)
    _pull(x, signs, slack, live, work, pulls, shares, losses)
    most = 0
    for k, cost in enumerate(costs):
        live = np.arange(m)
        taken = np.zeros(m, np.int64)
        reach = np.full(m, np.inf)  # how far outside the margin an item may yet come back from
        checks = np.zeros(m, np.int64)
        for step in range(MAX_STEPS + 1):
            most = max(most, step)
            n_moving = 0
            for c in live:
                for j in range(d):
                    gradient[j] = w[c, j] - 2 * cost * pulls[c, j]
                    scale[j] = 1 / (1 + 2 * cost * shares[c] * spectrum[j])
                direction = vectors[n_moving]
                promise = _direction(
                    gradient, scale, moves[c], changes[c], curvatures[c], taken[c], direction
                )
                objective = _dot(w[c], w[c]) / 2 + cost * losses[c]
                if promise > _negligible(objective, tol, cost, counts[c], balances[c]):
                    live[n_moving] = c
                    n_moving += 1
            moving = n_moving > 0 and step != _PATIENCE
            if moving:
                live = live[:n_moving]
                _rates(x, vectors, slack, live, reach, unchecked, work)
                for i, c in enumerate(live):
                    p = vectors[i]
                    length, shift = _line_search(slack[c], signs[c], work[i], _dot(w[c], p), _dot(p, p), cost)
                    typical_slack = np.sqrt(losses[c] / max(shares[c] * len(x), 1))
                    trusted = checks[c] < 2 and step < _PATIENCE
                    reach[c] = 4 ** checks[c] * (2 * shift + 0.3 * typical_slack) if trusted else np.inf
                    for j in range(d):
                        moves[c, taken[c] % MEMORY, j] = length * p[j]
                        w[c, j] += length * p[j]
            else:
                for c in live[:n_moving]:
                    unchecked[c] = True
                live = np.nonzero(unchecked)[0]
                if not len(live):
                    break
                _measure(x, signs, w, live, vectors, work, slack)
            _pull(x, signs, slack, live, work, vectors, shares, losses)
            for i, c in enumerate(live):
                if moving:
                    age = taken[c] % MEMORY
                    for j in range(d):
                        changes[c, age, j] = moves[c, age, j] - 2 * cost * (vectors[i, j] - pulls[c, j])
                    curvatures[c, age] = _single_dot(moves[c, age], changes[c, age])
                    taken[c] += 1
                else:
                    unchecked[c] = False
                    reach[c] = np.inf
                    checks[c] += 1
                _copy(vectors[i], pulls[c])
        for c in range(m):
            _copy(w[c], path[k, c])
    return path, most


@njit(nogil=True, cache=True, fastmath=FAST)
def _negligible(objective: float, tol: float, cost: float, count: float, balance: float) -> float:
    """The fall in an objective that is not worth a step, for `count` items whose signs sum to `balance`.

    That is `tol` of the objective, or less at a small cost. There an intercept alone does nearly as well,
    and the decisions hang on the little that the features gain over it.
    """
    intercept_alone = cost * count - 2 * (cost * balance) ** 2 / (1 + 2 * cost * count)
    gain = intercept_alone - objective
    rounding = 1e-11 * objective
    return min(tol * objective, max(10 * tol * gain, rounding))


@njit(nogil=True, cache=True, fastmath=FAST)
def _copy(source: np.ndarray, out: np.ndarray) -> None:
    """``out[:] = source``, which numba takes seconds to compile."""
    for j in range(len(out)):
        out[j] = source[j]


@njit(nogil=True, cache=True, fastmath=FAST)
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for j in range(len(a)):
        total += np.float64(a[j]) * b[j]
    return total


@njit(nogil=True, cache=True, fastmath=FAST)
def _single_dot(a: np.ndarray, b: np.ndarray) -> np.float32:
    total = np.float32(0)
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@njit(nogil=True, cache=True, fastmath=FAST)
def _sparse_pays(share: float, m: int, d: int) -> bool:
    """Whether visiting `share` of the items for each of `m` columns beats a whole matrix product."""
    return share * (1.6 * d + 200) + 0.15 * d + 30 < d * (1 + 12 / m)  # fitted to timings


@njit(nogil=True, cache=True, fastmath=FAST)
def _measure(
    x: np.ndarray,
    signs: np.ndarray,
    w: np.ndarray,
    live: np.ndarray,
    vectors: np.ndarray,
    work: np.ndarray,
    slack: np.ndarray,
) -> None:
    """Compute the live columns' `slack` afresh, for all their items."""
    for i, c in enumerate(live):
        _copy(w[c], vectors[i])
    if not np.count_nonzero(w):
        work[:] = 0
    elif _sparse_pays(1.0, len(live), x.shape[1]):
        rows = np.arange(_TILE).astype(np.uint32)
        for first in range(0, len(x), _TILE):
            tile = x[first : first + _TILE]
            for i in range(len(live)):
                dot_rows(tile, rows[: len(tile)], vectors[i], work[i, first : first + _TILE])
    else:
        np.dot(vectors[: len(live)], x.T, work[: len(live)])
    for i, c in enumerate(live):
        for item in range(len(x)):
            slack[c, item] = 1 - signs[c, item] * work[i, item] if signs[c, item] else _ASIDE


@njit(nogil=True, cache=True, fastmath=FAST)
def _pull(
    x: np.ndarray,
    signs: np.ndarray,
    slack: np.ndarray,
    live: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
    shares: np.ndarray,
    losses: np.ndarray,
) -> None:
    """Write ``sum y max(0, slack) x``, the share of items inside the margin, and their loss."""
    n, d = x.shape
    zero, share = np.float32(0), 0.0
    for i, c in enumerate(live):
        inside = loss = zero
        for item in range(n):
            violation = max(slack[c, item], zero)
            work[i, item] = violation * signs[c, item]
            inside += np.float32(violation > zero)
            loss += violation * violation
        shares[c] = inside / n
        losses[c] = loss
        share += shares[c] / len(live)
    if not _sparse_pays(share, len(live), d):
        np.dot(work[: len(live)], x, out[: len(live)])
        return
    out[: len(live)] = 0
    rows, weights = np.empty(_TILE, np.uint32), np.empty(_TILE, np.float32)
    for first in range(0, n, _TILE):
        tile = x[first : first + _TILE]
        for i, c in enumerate(live):
            count = _above(slack[c, first : first + _TILE], zero, rows)
            residuals = work[i, first : first + _TILE]
            for at in range(count):
                weights[at] = residuals[rows[at]]
            add_rows(tile, rows[:count], weights, out[i])


@njit(nogil=True, cache=True, fastmath=FAST)
def _rates(
    x: np.ndarray,
    directions: np.ndarray,
    slack: np.ndarray,
    live: np.ndarray,
    reach: np.ndarray,
    unchecked: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write each item's product with each direction. If that pays, set aside the items out of `reach`."""
    n, d = x.shape
    near = 0
    for c in live:
        floor = np.float32(-min(reach[c], 1e20))
        for item in range(n):
            near += slack[c, item] > floor
    if not _sparse_pays(near / n / len(live), len(live), d):
        np.dot(directions[: len(live)], x.T, out[: len(live)])
        return
    for i, c in enumerate(live):
        floor = np.float32(-min(reach[c], 1e20))
        unchecked[c] |= reach[c] < np.inf
        for item in range(n):
            ceiling = -_ASIDE if slack[c, item] > floor else _ASIDE
            slack[c, item] = lesser(slack[c, item], ceiling)
            out[i, item] = 0
    rows = np.empty(_TILE, np.uint32)
    for first in range(0, n, _TILE):
        tile = x[first : first + _TILE]
        for i, c in enumerate(live):
            count = _above(slack[c, first : first + _TILE], _ASIDE, rows)
            dot_rows(tile, rows[:count], directions[i], out[i, first : first + _TILE])


@njit(nogil=True, cache=True, fastmath=FAST)
def _above(values: np.ndarray, floor: float, places: np.ndarray) -> int:
    """Write the places of the values above `floor`, and count them, with no branch to mispredict."""
    count = np.uint64(0)
    for i in range(len(values)):
        places[count] = i
        count += np.uint64(values[i] > floor)
    return int(np.int64(count))


@njit(nogil=True, cache=True, fastmath=FAST)
def _direction(
    gradient: np.ndarray,
    scale: np.ndarray,
    moves: np.ndarray,
    changes: np.ndarray,
    curvatures: np.ndarray,
    step: int,
    q: np.ndarray,
) -> float:
    """The two loops of L-BFGS, from the diagonal inverse Hessian `scale`. The result is left in `q`.

    Returns how far the step promises to lower the objective. The diagonal is shrunk to fit the last move,
    which saves steps but says nothing of flatter directions, so the promise is not shrunk with it.
    """
    first = np.empty(MEMORY, np.float32)
    for j in range(len(q)):
        q[j] = -gradient[j]
    oldest = max(0, step - MEMORY)
    for age in range(step - 1, oldest - 1, -1):
        k = age % MEMORY
        if curvatures[k] > 0:
            first[k] = weight = _single_dot(moves[k], q) / curvatures[k]
            for j in range(len(q)):
                q[j] -= weight * changes[k, j]
    shrink = 1.0
    if step:
        last = (step - 1) % MEMORY
        expected = 0.0
        for j in range(len(q)):
            expected += changes[last, j] * scale[j] * changes[last, j]
        if 0 < curvatures[last] < expected:
            shrink = curvatures[last] / expected
    for j in range(len(q)):
        q[j] *= shrink * scale[j]
    for age in range(oldest, step):
        k = age % MEMORY
        if curvatures[k] > 0:
            weight = first[k] - _single_dot(changes[k], q) / curvatures[k]
            for j in range(len(q)):
                q[j] += weight * moves[k, j]
    return float(-_dot(q, gradient) / shrink)


@njit(nogil=True, cache=True, fastmath=FAST)
def _line_search(
    slack: np.ndarray, signs: np.ndarray, rates: np.ndarray, wp: float, pp: float, cost: float
) -> tuple[float, float]:
    """Find the best step along a direction p by Newton's method, and take it in `slack`.

    Returns its length, and how far it typically moved the items inside the margin.
    """
    zero, t, low, high = np.float32(0), 1.0, 0.0, 1e30
    for i in range(len(slack)):
        rates[i] *= signs[i]
    for _ in range(30):
        pull = bend = inside = zero
        length = np.float32(t)
        for i in range(len(slack)):
            violation = slack[i] - length * rates[i]
            rate = rates[i] if violation > zero else zero
            pull += violation * rate
            bend += rate * rate
            inside += np.float32(violation > zero)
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
    return float(length), t * np.sqrt(bend / max(float(inside), 1.0))
