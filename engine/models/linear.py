"""The fast linear solver: linear, ridge, lasso and elastic net for every symbol at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from walkfold.engine.arrays import Bools, Floats, Ints, Keys, Singles
from walkfold.engine.features.design import Design
from walkfold.engine.gather import CHUNK
from walkfold.engine.jit import inlined, kernel
from walkfold.engine.models.learner import Carriers, Fitted, Learner
from walkfold.engine.models.moments import MomentCarrier, Moments
from walkfold.engine.models.penalty import Penalty
from walkfold.engine.models.solver import solve
from walkfold.engine.rows import Rows

# scikit-learn's cut-off for singular values, here always applied to standardised columns.
_RANK_CUTOFF = 1e-6


@dataclass(eq=False)
class LinearFit(Fitted):
    """forecast = level + slopes · (x - centre). A model that failed has NaN slopes."""

    design: int
    centre: Floats  # model × list of formulas × feature
    level: Floats  # model × horizon
    slopes: Floats  # model × horizon × feature
    train_sse: Floats
    weights: Singles
    weight_kind = "coefficient"

    def predict(self, rows: Rows) -> Floats:
        design, offsets = rows.problem.designs[self.design], rows.fold.test_offsets
        if (x := rows.prepared.test_features.get(self.design)) is None:
            x, starts = rows.x(design.distinct).T, rows.offsets[:-1]
        else:
            starts = offsets[rows.symbols]
        models = np.arange(len(rows.symbols)) % len(self.level)
        change = np.empty(rows.offsets[-1] * self.level.shape[1])
        naive = rows.problem.panel.naive[rows.bars]
        arrays = self.centre, self.level, self.slopes
        _predict(x, design.places, starts, rows.offsets, naive, models, *arrays, change)
        return change

    def dump(self) -> list[bytes]:
        parts = self.centre, self.level, self.slopes, self.weights, self.train_sse
        table = np.hstack([part.reshape(len(self.level), -1) for part in parts])
        return [row.tobytes() for row in table]


@dataclass(frozen=True, eq=False, kw_only=True)
class Linear(Learner):
    design: int
    penalty: Penalty
    scale: bool

    def prepare(self, train: Rows, test: Rows, carriers: Carriers) -> None:
        problem, prepared = train.problem, train.prepared
        design = problem.designs[self.design]
        if len(train.symbols):
            if self.design not in carriers:
                carriers[self.design] = MomentCarrier(problem, design)
            moments = carriers[self.design].moments(train.fold, train.symbols)
            prepared.moments[self.design, self.pooled] = moments
        if self.design not in prepared.test_features:
            every = replace(test, symbols=np.arange(len(test.fold.entered)))
            prepared.test_features[self.design] = every.x(design.distinct).T

    def fit(self, rows: Rows) -> Fitted:
        design, symbols = rows.problem.designs[self.design], rows.symbols
        f, h = len(design.features), len(rows.fold.horizons)
        own = rows.prepared.moments[self.design, self.pooled]
        chosen = rows.prepared.chosen[self.design, self.pooled]
        moments, unit_of, units = own, symbols, symbols
        if self.pooled:
            moments, chosen, unit_of = own.pooled, chosen[symbols[:1]], np.zeros_like(symbols)
            units = unit_of[:1]
        count, mean, scatter, scale = moments.count, moments.mean, moments.scatter, self.scale
        l1, l2 = _strengths(self.penalty, moments, chosen, scale, h)
        slopes, solved = np.zeros((len(count), h, f)), np.ones(len(count), dtype=bool)
        solve(count, mean, scatter, chosen, units, l1, l2, scale, slopes, solved)
        for unit in (~solved).nonzero()[0]:
            slopes[unit] = np.nan
            if not l1[unit].any() and np.isfinite(scatter[unit]).all():
                part = replace(rows, symbols=symbols[unit_of == unit])
                slopes[unit] = _by_svd(part, design, chosen[unit], l2[unit, 0], scale)
        train_sse, weights = np.empty((len(symbols), h)), np.empty((len(units), h, f), np.float32)
        _train_errors(own.count, own.mean, own.scatter, symbols, unit_of, mean, slopes, train_sse)
        _weights(slopes, moments.std, chosen, units, scale, weights)
        centre, level = mean[units, :, :f], mean[units, :, f:].reshape(len(units), h)
        return LinearFit(self.design, centre, level, slopes[units], train_sse, weights)

    def load(self, models: Sequence[bytes], rows: Rows) -> Fitted:
        design, m, h = rows.problem.designs[self.design], len(models), len(rows.fold.horizons)
        table, f = np.frombuffer(b"".join(models)).reshape(m, -1), len(design.features)
        ends = np.cumsum([len(design.formulas) * f, h, h * f, h * f])
        centre, level, slopes, weights, sse = (
            part.copy() for part in np.split(table, ends, axis=1)
        )
        return LinearFit(
            self.design,
            centre.reshape(m, -1, f),
            level,
            slopes.reshape(m, h, f),
            sse.reshape(-1, h),
            weights.reshape(m, h, f).astype(np.float32),
        )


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


def _by_svd(rows: Rows, design: Design, chosen: Bools, l2: float, scale: bool) -> Floats:
    """Ridge, or the least-squares solution of least norm, from the rows themselves."""
    slopes = np.zeros((len(rows.fold.horizons), len(chosen)))
    for place, formulas in enumerate(design.formulas):
        horizons = slice(None) if len(design.formulas) == 1 else slice(place, place + 1)
        x, y = rows.x(formulas), rows.y[horizons].T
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
        stacked = np.vstack((triangle.T, np.sqrt(l2 * len(x)) * np.eye(k)))
        norms = np.linalg.norm(stacked, axis=0)
        z = np.linalg.lstsq(stacked / norms, np.vstack((b, 0 * b)), rcond=0)[0] / norms[:, None]
        w = (basis @ z)[np.argsort(order)].T
        slopes[horizons, kept] = w / std if scale else w
    return slopes


@kernel
def _predict(
    features: Floats,
    places: Ints,
    starts: Ints,
    offsets: Ints,
    naive: Floats,
    models: Ints,
    centre: Floats,
    level: Floats,
    slopes: Floats,
    change: Floats,
) -> None:
    """change[h, i] = level[h] - naive[i] + Σ slopes[h, j]·(features[j, i] - centre[j])"""
    (lists, f), horizons = places.shape, slopes.shape[1]
    x, total, active = np.zeros((f, CHUNK)), np.zeros(CHUNK), np.zeros(f + 1, np.uint64)
    for k, m in enumerate(models):
        n = offsets[k + 1] - offsets[k]
        for done in range(0, n, CHUNK):
            rows, base = min(CHUNK, n - done), naive[offsets[k] + done :]
            for h in range(horizons):
                b = h if lists > 1 else 0
                for j in range(f if b == h else 0):
                    if _is_used(slopes[m], j):
                        _centred(
                            features[places[b, j]], starts[k] + done, rows, centre[m, b, j], x[j]
                        )
                _combine(x, slopes[m, h], rows, active, total)
                first, mean = np.uint64(offsets[k] * horizons + h * n + done), level[m, h]
                for i in range(rows):
                    change[first + np.uint64(i)] = mean - base[i] + total[i]


@inlined
def _centred(values: Floats, start: int, rows: int, centre: float, out: Floats) -> None:
    for i in range(rows):
        out[i] = values[np.uint64(start + i)] - centre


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
