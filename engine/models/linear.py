"""The tuned path: linear, ridge, lasso and elastic net for every symbol, from shared moments."""

import numpy as np

from walkfold.engine.arrays import Bools, Floats, Ints, Keys, Singles
from walkfold.engine.features.design import Design
from walkfold.engine.gather import CHUNK, gather
from walkfold.engine.jit import inlined, kernel
from walkfold.engine.models.fit import Fit
from walkfold.engine.models.moments import Moments
from walkfold.engine.models.penalty import Penalty
from walkfold.engine.models.solver import solve
from walkfold.engine.problem import Problem
from walkfold.engine.splits.fold import Fold

# scikit-learn's cut-off for singular values, here always applied to standardised columns.
_RANK_CUTOFF = 1e-6


def fit_linear(
    problem: Problem,
    fold: Fold,
    design: Design,
    chosen: Bools,
    own: Moments,
    pool: Moments | None,
    penalty: Penalty,
    scale: bool,
    symbols: Ints,
) -> Fit:
    """One model a symbol, or with `pool` one for all. A unit that fails has NaN slopes."""
    moments, f, h = pool or own, len(design.features), len(fold.horizons)
    unit_of = np.zeros_like(symbols) if pool else symbols
    units = unit_of[:1] if pool else symbols
    chosen = chosen[symbols[:1]] if pool else chosen
    l1, l2 = _strengths(penalty, moments, chosen, scale, h)
    slopes, solved = np.zeros((len(moments.count), h, f)), np.ones(len(moments.count), dtype=bool)
    solve(
        moments.count, moments.mean, moments.scatter, chosen, units, l1, l2, scale, slopes, solved
    )
    for unit in (~solved).nonzero()[0]:
        rows = np.concatenate([problem.train(fold, s) for s in symbols[unit_of == unit]])
        usable = not l1[unit].any() and np.isfinite(moments.scatter[unit]).all()
        slopes[unit] = (
            _by_svd(problem, design, rows, chosen[unit], l2[unit, 0], scale) if usable else np.nan
        )
    change = np.empty(fold.test_sizes[symbols].sum() * h)
    train_sse = np.empty((len(symbols), h))
    _predict(
        problem.matrix,
        design.columns,
        problem.panel.naive,
        problem.usable,
        fold.test,
        symbols,
        unit_of,
        moments.mean,
        slopes,
        change,
    )
    _train_errors(
        own.count, own.mean, own.scatter, symbols, unit_of, moments.mean, slopes, train_sse
    )
    weights = np.empty((len(symbols), h, f), np.float32)
    _weights(slopes, moments.std, chosen, unit_of, scale, weights)
    return Fit(change, train_sse, weights, "coefficient")


def _strengths(
    penalty: Penalty, moments: Moments, chosen: Bools, scale: bool, horizons: int
) -> tuple[Floats, Floats]:
    """The weights of |w| and ½w² beside half the mean squared error, unit × horizon."""
    n, f, std = np.maximum(moments.count, 1)[:, None], chosen.shape[1], moments.std
    alpha, share = np.full((len(n), horizons), penalty.alpha), penalty.l1_ratio
    if not penalty.relative:
        return alpha * share, alpha / n if penalty.ridge else alpha * (1 - share)
    varies = (std[..., :f] > 0) & chosen[:, None]
    if penalty.ridge:
        variance = (std[..., :f] ** 2 * varies).sum(-1) / varies.sum(-1).clip(1)
        return 0 * alpha, alpha if scale else alpha * variance.mean(-1, keepdims=True)
    weight = np.divide(1, std[..., :f], out=0.0 * varies, where=varies) if scale else varies
    pull = np.abs(moments.scatter[..., f:, :f] * weight[:, :, None]).max(-1).reshape(alpha.shape)
    l1, spread = alpha * pull / n, std[..., f:].reshape(alpha.shape)
    # As if the target were standardised too, or its units would set the balance of l1 and l2.
    return l1, np.divide(l1 * (1 - share) / share, spread, out=0 * l1, where=spread > 0)


def _by_svd(
    problem: Problem, design: Design, rows: Ints, chosen: Bools, l2: float, scale: bool
) -> Floats:
    """Ridge, or the least-squares solution of least norm, from the rows themselves."""
    slopes = np.zeros((len(problem.panel.horizons), len(chosen)))
    for block, columns in enumerate(design.columns):
        horizons = slice(None) if len(design.columns) == 1 else slice(block, block + 1)
        x, y = problem.features(columns, rows), problem.panel.targets[horizons, rows].T
        kept = chosen & (np.ptp(x, axis=0) > 0)
        x, y = x[:, kept] - x[0, kept], y - y.mean(axis=0)
        x -= x.mean(axis=0)
        std = x.std(axis=0)
        u, singular, vt = np.linalg.svd(x / std, full_matrices=False)
        rank = singular > singular.max(initial=0) * (1e-13 if l2 else _RANK_CUTOFF)
        # The system is now A w = b with A of full row rank, in the units that are penalised.
        a, b = singular[rank, None] * vt[rank] * (1 if scale else std), u[:, rank].T @ y
        order = np.argsort(-std)  # Householder steps are stable with the largest rows first
        basis, triangle = np.linalg.qr(a.T[order])
        k = len(triangle)
        stacked = np.vstack((triangle.T, np.sqrt(l2 * len(rows)) * np.eye(k)))
        norms = np.linalg.norm(stacked, axis=0)
        z = np.linalg.lstsq(stacked / norms, np.vstack((b, 0 * b)), rcond=0)[0] / norms[:, None]
        w = (basis @ z)[np.argsort(order)].T
        slopes[horizons, kept] = w / std if scale else w
    return slopes


@kernel
def _predict(
    matrix: Floats,
    columns: Ints,
    naive: Floats,
    usable: Ints,
    spans: Ints,
    symbols: Ints,
    unit_of: Ints,
    mean: Floats,
    slopes: Floats,
    change: Floats,
) -> None:
    """change[h, i] = ȳ[h] - naive[i] + Σ slopes[h, j]·(x[j, i] - x̄[j])"""
    (blocks, f), horizons = columns.shape, slopes.shape[1]
    x, base, total = np.zeros((f, CHUNK)), np.zeros(CHUNK), np.zeros(CHUNK)
    active = np.zeros(f + 1, np.uint64)
    at = 0
    for k, s in enumerate(symbols):
        u, n, done = unit_of[k], 0, 0
        for g in range(spans.shape[1]):
            n += spans[s, g, 1] - spans[s, g, 0]
        for g in range(spans.shape[1]):
            for start in range(spans[s, g, 0], spans[s, g, 1], CHUNK):
                rows = usable[start : min(start + CHUNK, spans[s, g, 1])]
                gather(naive, rows, 0.0, base)
                for h in range(horizons):
                    b, y = (h, f) if blocks > 1 else (0, f + h)
                    for j in range(f if b == h else 0):
                        if _is_used(slopes[u], j):
                            gather(matrix[columns[b, j]], rows, mean[u, b, j], x[j])
                    _combine(x, slopes[u, h], len(rows), active, total)
                    first, level = np.uint64(at + h * n + done), mean[u, b, y]
                    for i in range(len(rows)):
                        change[first + np.uint64(i)] = level - base[i] + total[i]
                done += len(rows)
        at += horizons * n


@inlined
def _is_used(slopes: Floats, j: int) -> bool:
    used = False
    for h in range(len(slopes)):
        used |= slopes[h, j] != 0
    return used


@inlined
def _combine(x: Floats, slopes: Floats, rows: int, active: Keys, total: Floats) -> None:
    """total = slopes · x, four features a pass and in whole vector registers."""
    count, padded = 0, (rows + 15) // 16 * 16
    for j in range(len(slopes)):
        active[count] = j
        count += slopes[j] != 0
    for i in range(padded):
        total[i] = 0.0
    for k in range(0, count - 3, 4):
        a, b, c, d = active[k], active[k + 1], active[k + 2], active[k + 3]
        sa, sb, sc, sd = slopes[a], slopes[b], slopes[c], slopes[d]
        for i in range(padded):
            total[i] += sa * x[a, i] + sb * x[b, i] + sc * x[c, i] + sd * x[d, i]
    for k in range(count // 4 * 4, count):
        a, sa = active[k], slopes[active[k]]
        for i in range(padded):
            total[i] += sa * x[a, i]


@kernel
def _train_errors(
    count: Ints,
    own_mean: Floats,
    scatter: Floats,
    symbols: Ints,
    unit_of: Ints,
    mean: Floats,
    slopes: Floats,
    sse: Floats,
) -> None:
    """sse = Syy - 2·βᵀSxy + βᵀSxx·β + n·(the mean residual)²"""
    blocks, f = mean.shape[1], slopes.shape[2]
    for k, s in enumerate(symbols):
        u = unit_of[k]
        for h in range(slopes.shape[1]):
            b, y = (h, f) if blocks > 1 else (0, f + h)
            total, bias = scatter[s, b, y, y], own_mean[s, b, y] - mean[u, b, y]
            for i in range(f):
                slope = slopes[u, h, i]
                if slope != 0:
                    row = -2 * scatter[s, b, y, i]
                    for j in range(f):
                        row += scatter[s, b, i, j] * slopes[u, h, j]
                    total += slope * row
                    bias -= slope * (own_mean[s, b, i] - mean[u, b, i])
            sse[k, h] = max(total, 0.0) + count[s] * bias * bias


@kernel
def _weights(
    slopes: Floats, std: Floats, chosen: Bools, unit_of: Ints, scale: bool, out: Singles
) -> None:
    """The slopes as the estimator would report them: with `scale`, for one standard deviation."""
    for k, u in enumerate(unit_of):
        for h in range(slopes.shape[1]):
            b = h if std.shape[1] > 1 else 0
            for j in range(slopes.shape[2]):
                weight = slopes[u, h, j] * (std[u, b, j] if scale else 1.0)
                out[k, h, j] = weight if chosen[u, j] else np.nan
