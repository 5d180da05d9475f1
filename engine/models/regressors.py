"""Fits any scikit-learn-style regressor, or a hybrid of two, on a cell. Runs in a worker."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from walkfold.engine.arrays import Bools, Floats, Ints, offsets_of
from walkfold.engine.models import boosters
from walkfold.engine.models.estimators import new_estimator
from walkfold.engine.models.fit import Fit
from walkfold.engine.models.inner_split import purge_inner_splits
from walkfold.engine.models.parts import fits_horizons_together, needs_target_columns
from walkfold.engine.models.recipe import Stage
from walkfold.engine.models.units import unit_for
from walkfold.engine.problem import Problem
from walkfold.engine.splits.fold import Fold
from walkfold.experiment.candidates import Candidate

DEFAULT_RESIDUAL_LAGS = (0, 1, 2, 3, 4)


@dataclass(frozen=True, eq=False)
class _Learned:
    """Forecasts are horizon × row."""

    train: Floats
    test: Floats
    weights: Floats | None  # horizon × feature
    weight_kind: str | None


@dataclass(frozen=True, eq=False)
class _Rows:
    """What one estimator is given."""

    problem: Problem
    bars: Ints  # of the training rows
    x: Floats
    y: Floats  # horizon × row
    horizons: Sequence[int]
    x_test: Floats

    def of_horizon(self, index: int) -> "_Rows":
        own = slice(index, index + 1)
        return replace(self, y=self.y[own], horizons=self.horizons[own])

    def spans(self) -> Ints:
        """Row × (the time of its bar, the time of its furthest target)."""
        ts = self.problem.panel.bars.ts
        return np.column_stack((ts[self.bars], ts[self.bars + max(self.horizons)]))


def fit_regressors(
    problem: Problem, fold: Fold, candidates: Sequence[Candidate], chosen: Bools, symbols: Ints
) -> list[Fit]:
    """One model over the symbols' rows. Several candidates differ only in their tree count."""
    lead = candidates[0]
    assert lead.design is not None and lead.stage
    design, panel = problem.designs[lead.design], problem.panel
    trains, tests = ([part(fold, s) for s in symbols] for part in (problem.train, problem.test))
    train, test = np.concatenate(trains), np.concatenate(tests)
    y = panel.targets[:, train]
    if lead.residual:
        blocks = [[_hybrid(problem, lead, chosen, h, trains, tests)] for h in range(len(y))]
    else:
        trees = [candidate.trees for candidate in candidates]
        shares = np.split(np.arange(len(y)), len(design.columns))
        blocks = []
        for kept, own in zip(design.columns[:, chosen], shares, strict=True):
            x, x_test = problem.features(kept, train), problem.features(kept, test)
            rows = _Rows(problem, train, x, y[own], [panel.horizons[h] for h in own], x_test)
            blocks.append(_learn(lead.stage, lead, trees, rows))
    fits = []
    for parts in zip(*blocks, strict=True):
        learned = _stacked(parts)
        change = np.split(learned.test - panel.naive[test], offsets_of([*map(len, tests)])[1:-1], 1)
        starts = offsets_of([*map(len, trains)])[:-1]
        sse = np.add.reduceat((learned.train - y) ** 2, starts, axis=1).T
        weights = None
        if learned.weights is not None:
            weights = np.full((len(symbols), len(y), len(chosen)), np.nan)
            weights[..., chosen] = learned.weights
        flat = np.concatenate([block.ravel() for block in change])
        fits.append(Fit(flat, sse, weights, learned.weight_kind))
    return fits


def _stacked(parts: Sequence[_Learned]) -> _Learned:
    weights = [part.weights for part in parts if part.weights is not None]
    every = len(weights) == len(parts)
    return _Learned(
        np.vstack([part.train for part in parts]),
        np.vstack([part.test for part in parts]),
        np.vstack(weights) if every else None,
        parts[0].weight_kind if every else None,
    )


def _learn(stage: Stage, candidate: Candidate, trees: Sequence[int], rows: _Rows) -> list[_Learned]:
    """One result for each tree count."""
    x, y, x_test = rows.x, rows.y, rows.x_test
    if not x.shape[1]:
        mean = y.mean(axis=1, keepdims=True)
        return [
            _Learned(mean + 0 * y, mean.repeat(len(x_test), 1), x.T[:, : len(y)].T, None)
        ] * len(trees)
    if candidate.scale:
        x, x_test = _standardised(x, x_test)
        rows = replace(rows, x=x, x_test=x_test)
    estimator = new_estimator(stage, candidate.seed)
    if len(y) == 1 or fits_horizons_together(estimator):
        return _fit(estimator, stage, candidate, trees, rows)
    results = []
    for index in range(len(y)):
        estimator = new_estimator(stage, candidate.seed) if index else estimator
        results.append(_fit(estimator, stage, candidate, trees, rows.of_horizon(index)))
    return [_stacked(parts) for parts in zip(*results, strict=True)]


def _fit(
    estimator: Any, stage: Stage, candidate: Candidate, trees: Sequence[int], rows: _Rows
) -> list[_Learned]:
    """Forecasts and coefficients come back in the target's own unit."""
    x, y, x_test = rows.x, rows.y, rows.x_test
    unit = unit_for(estimator, stage.params, y)
    target = ((y - unit.origin) / unit.size).T.copy()
    target = target if len(y) > 1 or needs_target_columns(estimator) else target[:, 0]
    if boosters.is_additive(estimator):
        stages = boosters.fit_staged(estimator, x, target, x_test, trees)
    else:
        order = purge_inner_splits(estimator, rows.spans)
        # Copies, as an estimator may write into what it is given.
        estimator.fit(x[order].copy("K"), target[order])
        train = estimator.predict(x.copy("K")) if candidate.train_scores else target * np.nan
        stages = [(train, estimator.predict(x_test.copy("K")), None)]
    learned = []
    for train, test, importances in stages:
        weights, kind = _weights(estimator, importances, (len(y), x.shape[1]))
        if weights is not None and kind == "coefficient":
            weights = weights * unit.size
        train = _shaped(train, y.shape) * unit.size + unit.origin
        test = _shaped(test, (len(y), len(x_test))) * unit.size + unit.origin
        learned.append(_Learned(train, test, weights, kind))
    return learned


def _standardised(x: Floats, x_test: Floats) -> tuple[Floats, Floats]:
    """As StandardScaler does, without its cost per call."""
    mean = x.mean(axis=0)
    centred = x - mean
    std = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(x))
    constant = std <= len(x) * np.finfo(np.float64).eps * np.abs(mean)
    std[constant], centred[:, constant] = 1, 0
    return np.divide(centred, std, out=centred), (x_test - mean) / std


def _shaped(predicted: Any, shape: tuple[int, ...]) -> Floats:
    values = np.asarray(predicted, dtype=np.float64)
    if values.shape[:1] != shape[1:] or values.size != shape[0] * shape[1]:
        raise ValueError(f"predict returned shape {values.shape} for {shape[1]} rows")
    return values.reshape(shape[::-1]).T


def _weights(
    estimator: Any, importances: Floats | None, shape: tuple[int, int]
) -> tuple[Floats | None, str | None]:
    kind, values = "importance", importances
    if values is None and (values := getattr(estimator, "coef_", None)) is not None:
        kind = "coefficient"
    if values is None:
        values = getattr(estimator, "feature_importances_", None)
    if values is None or np.size(values) not in (shape[1], shape[0] * shape[1]):
        return None, None
    return np.broadcast_to(np.reshape(values, (-1, shape[1])), shape), kind


def _hybrid(
    problem: Problem,
    candidate: Candidate,
    chosen: Bools,
    h: int,
    trains: list[Ints],
    tests: list[Ints],
) -> _Learned:
    """The first model takes trend and season; the second forecasts what is left, from its lags."""
    assert candidate.design is not None and candidate.stage and candidate.residual
    design, targets = problem.designs[candidate.design], problem.panel.targets[h]
    columns = design.columns[h % len(design.columns)]
    timed = np.array([feature.timed for feature in design.features])
    own_lag = np.array([feature.target_lag is not None for feature in design.features])
    first = chosen & timed if timed.any() else chosen
    second = chosen & ~timed & ~own_lag if timed.any() else chosen
    horizon = problem.panel.horizons[h]
    lags = candidate.residual_lags
    if lags is None:
        asked = [f.target_lag for f, kept in zip(design.features, chosen, strict=True) if kept]
        given = tuple(lag for lag in asked if lag is not None)
        lags = given if own_lag.any() else tuple(k + (horizon == 0) for k in DEFAULT_RESIDUAL_LAGS)

    # Every bar from a symbol's first row to its last, so that lags can reach across the purge.
    bounds = [(min(a[0], b[0]), max(a[-1], b[-1]) + 1) for a, b in zip(trains, tests, strict=True)]
    bars = np.concatenate([np.arange(*bound) for bound in bounds])
    starts = np.repeat([low for low, _ in bounds], [high - low for low, high in bounds])
    # No lag reaches across a long hole.
    starts = np.maximum(starts, problem.panel.bars.stretches[problem.panel.bars.stretch_of(bars)])
    train, test = (bars.searchsorted(np.concatenate(rows)) for rows in (trains, tests))
    x = problem.features(columns[first], bars)
    known = np.isfinite(x).all(axis=1)
    y = targets[bars[train]][None]
    inputs = _Rows(problem, bars[train], x[train], y, [horizon], x[known])
    [trend] = _learn(candidate.stage, candidate, [0], inputs)
    fitted = np.full(len(bars), np.nan)
    fitted[known] = trend.test[0]
    left = np.nan_to_num(targets[bars] - fitted)

    # Row t's residual is known only at t + horizon. An unknown one counts as its mean, 0.
    back = horizon + np.array(lags, dtype=np.int64)
    earlier = left.take(np.arange(len(bars))[:, None] - back, mode="clip")
    earlier[(bars - starts)[:, None] < back] = 0
    x = np.hstack((earlier, problem.features(columns[second], bars)))
    inputs = replace(inputs, x=x[train], y=left[train][None], x_test=x[test])
    [rest] = _learn(candidate.residual, candidate, [0], inputs)
    weights = None
    if trend.weights is not None:
        weights = np.full((1, len(chosen)), np.nan)
        weights[:, first] = trend.weights
        weights = weights[:, chosen]
    return replace(
        trend, train=trend.train + rest.train, test=fitted[test] + rest.test, weights=weights
    )
