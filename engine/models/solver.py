"""An exact active-set solver for the elastic net, on standardised moments:

    minimise  ½ wᵀQw - cᵀw + Σ l1[j]·|w[j]|,   Q = correlations + diag(l2)

The tableau is Q swept on the active set A: it holds -Q_AA⁻¹, the regressions of the other
features on A, and their residual covariances. Letting a feature in or out is one rank-one update.
`goal` is the optimum for the current signs: weights on A, and the pull c - Qw elsewhere.
Each horizon starts from the solution of the one before, whose signs are mostly right.
"""

import numpy as np

from walkfold.engine.arrays import Bools, Floats, Ints
from walkfold.engine.jit import inlined, kernel

_EPS = float(np.finfo(np.float64).eps)
# Below this share of unexplained variance, a feature is a combination of the active ones.
_DEPENDENT = 1e-11
# Rows are padded to whole vector registers.
_LANES = 16
# A sweep updates the same columns for this many rows.
_BAND = 2 * _LANES


@kernel
def solve(
    count: Ints,
    mean: Floats,
    scatter: Floats,
    chosen: Bools,
    units: Ints,
    l1: Floats,
    l2: Floats,
    scale: bool,
    slopes: Floats,
    solved: Bools,
) -> None:
    """Fills `slopes` (unit × horizon × feature, in the features' own units) and `solved`.

    `l1` and `l2` are unit × horizon, in scikit-learn's scaling. Without an `l1`, a unit whose
    normal equations would lose too many digits is left unsolved.
    """
    f, blocks = slopes.shape[2], mean.shape[1]
    p = (f + _LANES - 1) // _LANES * _LANES
    q, tableau = np.zeros((p, p)), np.zeros((p, p))
    inverse_std, c, penalty, w, sign = (
        np.zeros(p),
        np.zeros(p),
        np.zeros(p),
        np.zeros(p),
        np.zeros(p),
    )
    goal, work = np.zeros(p), np.zeros(p)
    for u in units:
        n = count[u]
        solved[u] = True
        for h in range(slopes.shape[1]):
            b, y = (h, f) if blocks > 1 else (0, f + h)
            fresh = h == 0 or blocks > 1 or l2[u, h] != l2[u, h - 1]
            fresh = fresh or (l1[u, h] > 0) != (l1[u, h - 1] > 0)
            if fresh:
                for j in range(f):
                    variance = scatter[u, b, j, j] / n
                    varies = chosen[u, j] and variance > (n * _EPS * mean[u, b, j]) ** 2
                    inverse_std[j] = variance**-0.5 if varies else 0.0
                for i in range(f):
                    for j in range(f):
                        q[i, j] = scatter[u, b, i, j] * (inverse_std[i] / n) * inverse_std[j]
                    q[i, i] = 1.0 + l2[u, h] * (1.0 if scale else inverse_std[i] ** 2)
            for j in range(f):
                c[j] = scatter[u, b, y, j] / n * inverse_std[j]
                penalty[j] = l1[u, h] * (1.0 if scale else inverse_std[j])
            if l1[u, h] > 0:
                done = _descend(q, tableau, f, c, penalty, w, sign, goal, work, fresh)
                # Rounding gathers in a tableau that is carried on, so a failure starts anew.
                done = done or _descend(q, tableau, f, c, penalty, w, sign, goal, work, True)
            else:
                # With few rows, test rows stray into the weak directions, where rounding lies.
                done = not fresh or _invert(
                    q, tableau, f, 1e10 if n > 10 * f else 1e7, w, sign, work
                )
                w[:] = 0.0
                for _ in range(2):
                    _pull(q, f, c, w, work)
                    for j in range(f):
                        _subtract_row(w, work[j], tableau, f, j)
            solved[u] &= done
            for j in range(f):
                slopes[u, h, j] = w[j] * inverse_std[j]


@inlined
def _reset(q: Floats, tableau: Floats, w: Floats, sign: Floats) -> None:
    for i in range(len(q)):
        w[i] = sign[i] = 0.0
        for j in range(len(q)):
            tableau[i, j] = q[i, j]


@inlined
def _subtract(out: Floats, factor: float, matrix: Floats, row: int) -> None:
    for j in range(len(out)):
        out[j] -= factor * matrix[row, j]


@inlined
def _kept(tableau: Floats, row: int) -> int:
    """How much of a row is kept up to date: of a large tableau, little beyond the diagonal."""
    return min(len(tableau), (row // _BAND + 1) * _BAND)


@inlined
def _mirror(tableau: Floats, f: int, k: int) -> None:
    """Brings the rest of row k up to date, from its column."""
    for j in range(_kept(tableau, k), f):
        tableau[k, j] = tableau[j, k]


@inlined
def _subtract_row(out: Floats, factor: float, tableau: Floats, f: int, k: int) -> None:
    _mirror(tableau, f, k)
    _subtract(out, factor, tableau, k)


@inlined
def _sweep(tableau: Floats, f: int, k: int, direction: float, work: Floats) -> None:
    """Lets feature k in (direction 1) or out (-1)."""
    _mirror(tableau, f, k)
    inverse = 1.0 / tableau[k, k]
    for j in range(len(work)):
        work[j] = tableau[k, j]
    for first in range(0, f, _BAND):
        kept = _kept(tableau, first)
        for i in range(first, min(first + _BAND, f)):
            factor = work[i] * inverse
            for j in range(kept):
                tableau[np.uint64(i), j] -= factor * work[j]
    for j in range(f):
        tableau[k, j] = tableau[j, k] = direction * work[j] * inverse
    tableau[k, k] = -inverse


@inlined
def _pull(q: Floats, f: int, c: Floats, w: Floats, out: Floats) -> None:
    for j in range(len(out)):
        out[j] = c[j]
    for j in range(f):
        if w[j] != 0:
            _subtract(out, w[j], q, j)


@inlined
def _invert(
    q: Floats, tableau: Floats, f: int, limit: float, w: Floats, sign: Floats, work: Floats
) -> bool:
    """False if some feature's variance inflation is above `limit`."""
    _reset(q, tableau, w, sign)
    for k in range(f):
        if tableau[k, k] * limit < 1:
            return False
        _sweep(tableau, f, k, 1.0, work)
    inflation = 0.0
    for k in range(f):
        inflation = max(inflation, -tableau[k, k])
    return inflation <= limit


@inlined
def _descend(
    q: Floats,
    tableau: Floats,
    f: int,
    c: Floats,
    l1: Floats,
    w: Floats,
    sign: Floats,
    goal: Floats,
    work: Floats,
    fresh: bool,
) -> bool:
    """Pivots until the optimality conditions hold on Q itself, to rounding."""
    if fresh:
        _reset(q, tableau, w, sign)
    worst = size = 0.0
    for _ in range(8):
        _pull(q, f, c, w, goal)
        worst = size = 0.0
        for j in range(f):
            work[j] = goal[j] - l1[j] * sign[j]
            worst = max(worst, abs(work[j]) if sign[j] else abs(goal[j]) - l1[j])
            size += abs(w[j]) + abs(c[j])
            goal[j] = w[j] if sign[j] else goal[j]
        if worst <= 64 * _EPS * size:
            return True
        for j in range(f):
            if sign[j]:
                _subtract_row(goal, work[j], tableau, f, j)
        for _ in range(20 * f + 50):
            if not _advance(tableau, f, l1, w, sign, goal, work):
                continue
            if not _admit(tableau, f, l1, w, sign, goal, work, 32 * _EPS * size):
                break
    return worst <= 1e-10 * size


@inlined
def _advance(
    tableau: Floats, f: int, l1: Floats, w: Floats, sign: Floats, goal: Floats, work: Floats
) -> bool:
    """Moves towards the goal until a weight reaches 0. True if the goal is reached."""
    step, k = 1.0, -1
    for j in range(f):
        if goal[j] * sign[j] < 0:
            share = w[j] / (w[j] - goal[j])
            if share <= step:
                step, k = share, j
    for j in range(len(w)):
        w[j] += step * (goal[j] - w[j]) * abs(sign[j])
    if k < 0:
        return True
    w[k] = 0.0
    flip = 2 * l1[k] * sign[k]
    if (goal[k] - flip * tableau[k, k]) * sign[k] < 0:
        # It would come straight back with the other sign, so the tableau can stay.
        _subtract_row(goal, flip, tableau, f, k)
        sign[k] = -sign[k]
    else:
        _drop(tableau, f, k, l1, sign, goal, work)
    return False


@inlined
def _drop(
    tableau: Floats, f: int, k: int, l1: Floats, sign: Floats, goal: Floats, work: Floats
) -> None:
    shift = goal[k] / tableau[k, k]
    _subtract_row(goal, shift, tableau, f, k)
    goal[k] = l1[k] * sign[k] - shift
    sign[k] = 0.0
    _sweep(tableau, f, k, -1.0, work)


@inlined
def _admit(
    tableau: Floats,
    f: int,
    l1: Floats,
    w: Floats,
    sign: Floats,
    goal: Floats,
    work: Floats,
    tolerance: float,
) -> bool:
    """Lets in the feature whose pull most exceeds its penalty. False if there is none."""
    excess, k = tolerance, -1
    for j in range(f):
        if sign[j] == 0 and abs(goal[j]) - l1[j] > excess:
            excess, k = abs(goal[j]) - l1[j], j
    if k < 0:
        return False
    side = 1.0 if goal[k] > 0 else -1.0
    if tableau[k, k] < _DEPENDENT:
        # It can stand in for active features at no cost in fit: trade until one of them is 0.
        _mirror(tableau, f, k)
        step, out = np.inf, -1
        for j in range(f):
            rate = side * tableau[k, j]
            if rate * sign[j] > 1e-7 and w[j] / rate < step:
                step, out = w[j] / rate, j
        if out < 0:
            return False
        for j in range(f):
            w[j] -= step * side * tableau[k, j] * abs(sign[j])
        w[k], w[out] = step * side, 0.0
        _drop(tableau, f, out, l1, sign, goal, work)
    weight = (goal[k] - l1[k] * side) / tableau[k, k]
    _subtract_row(goal, weight, tableau, f, k)
    goal[k], sign[k] = weight, side
    _sweep(tableau, f, k, 1.0, work)
    return True
