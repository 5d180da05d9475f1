"""Any scikit-learn-style regressor, and a hybrid of two. These run in a worker."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from walkfold.engine.arrays import Bools, Floats, Ints, expand, groups_of
from walkfold.engine.features.design import Formula, compute
from walkfold.engine.models.learner import Fitted, Learner
from walkfold.engine.models.recipe import Recipe, Stage
from walkfold.engine.models.regression import Regression, Settings, TrainingSet, regress
from walkfold.engine.rows import Rows

DEFAULT_RESIDUAL_LAGS = (0, 1, 2, 3, 4)


def _formulas(rows: Rows, design: int | None, h: int, kept: Bools) -> list[Formula]:
    assert design is not None
    lists = rows.problem.designs[design].formulas
    return list(compress(lists[h % len(lists)], kept))


def _train_sse(rows: Rows, fitted: Floats) -> Floats:
    return np.add.reduceat((fitted - rows.y) ** 2, rows.offsets[:-1], axis=1).T


def _weights(parts: Sequence[Regression], kept: Bools) -> tuple[Floats | None, str | None]:
    known = [part.weights for part in parts if part.weights is not None]
    if len(known) < len(parts):
        return None, None
    weights = np.full((1, sum(map(len, known)), len(kept)), np.nan)
    weights[..., kept] = np.vstack(known)
    return weights, parts[0].weight_kind


@dataclass(eq=False)
class RegressorFit(Fitted):
    design: int | None
    chosen: Bools
    parts: Sequence[Regression]  # one for each list of the design's formulas
    train_sse: Floats
    weights: Floats | None
    weight_kind: str | None

    def predict(self, rows: Rows) -> Floats:
        x = (rows.x(_formulas(rows, self.design, h, self.chosen)) for h in range(len(self.parts)))
        return rows.flat(np.vstack([p.predict(own) for p, own in zip(self.parts, x, strict=True)]))


@dataclass(frozen=True, eq=False, kw_only=True)
class Regressor(Learner):
    stage: Stage
    settings: Settings
    trees: int = 0  # of a boosted model whose fit can be shared

    @property
    def recipes(self) -> tuple[Recipe, ...]:
        return (self.stage.recipe,)

    @property
    def size(self) -> int:
        return self.trees

    def fit(self, rows: Rows) -> Fitted:
        return self.fit_with(rows, ())[0]

    def fit_with(self, rows: Rows, smaller: Sequence[Self]) -> list[Fitted]:
        assert self.design is not None
        panel, chosen = rows.problem.panel, self._chosen(rows)
        lists, y = len(rows.problem.designs[self.design].formulas), rows.y
        trees, by_list = [each.trees for each in (self, *smaller)], []
        for h, own in enumerate(np.split(np.arange(len(y)), lists)):
            x = rows.x(_formulas(rows, self.design, h, chosen))
            data = TrainingSet(
                x, y[own], panel.bars.ts, rows.bars, [panel.horizons[i] for i in own]
            )
            by_list.append(regress(self.stage, self.settings, data, trees))
        fits: list[Fitted] = []
        for pairs in zip(*by_list, strict=True):
            parts, fitted = zip(*pairs, strict=True)
            sse = _train_sse(rows, np.vstack(fitted))
            fits.append(RegressorFit(self.design, chosen, parts, sse, *_weights(parts, chosen)))
        return fits

    def _chosen(self, rows: Rows) -> Bools:
        assert self.design is not None
        chosen: Bools = rows.prepared.chosen[self.design, self.pooled][rows.symbols[0]]
        return chosen


@dataclass(frozen=True, eq=False)
class _Stages:
    """A hybrid's two models for one horizon."""

    design: int | None
    first: Bools
    second: Bools
    lags: Ints
    trend: Regression

    def inputs(self, rows: Rows, h: int) -> tuple[Floats, Floats]:
        """The first model's forecasts, and the second model's features."""
        panel = rows.problem.panel
        # Row t's residual is known only at t + horizon.
        back = panel.horizons[h] + self.lags
        # No lag reaches before a symbol's training rows, or across a long hole.
        floor = panel.bars.stretches[panel.bars.stretch_of(rows.bars)]
        floor = np.maximum(floor, _first_bars(rows)[groups_of(rows.offsets)])
        starts = np.maximum(rows.bars - back.max(initial=0), floor)
        starts[1:] = np.maximum(starts[1:], rows.bars[:-1] + 1)
        bars = expand(np.stack((starts, rows.bars + 1), axis=-1))
        x = compute(_formulas(rows, self.design, h, self.first), panel.bars, bars).T
        known, fitted = np.isfinite(x).all(axis=1), np.full(len(bars), np.nan)
        fitted[known] = self.trend.predict(x[known])[0]
        # An unknown residual counts as its mean, 0.
        left, places = np.nan_to_num(panel.targets[h, bars] - fitted), bars.searchsorted(rows.bars)
        earlier = left.take(places[:, None] - back, mode="clip")
        earlier[(rows.bars - floor)[:, None] < back] = 0
        others = rows.x(_formulas(rows, self.design, h, self.second))
        return fitted[places], np.hstack((earlier, others))


def _first_bars(rows: Rows) -> Ints:
    """Of each symbol's training and test rows in the fold."""
    problem, fold, firsts = rows.problem, rows.fold, []
    for index, spans in ((problem.trainable, fold.train), (problem.usable, fold.test)):
        starts, stops = np.moveaxis(spans[rows.symbols], -1, 0)
        bars = np.where(stops > starts, index.take(starts, mode="clip"), len(problem.panel.bars))
        firsts.append(bars.min(axis=1))
    first: Ints = np.minimum(*firsts)
    return first


@dataclass(eq=False)
class HybridFit(Fitted):
    by_horizon: Sequence[tuple[_Stages, Regression]]
    train_sse: Floats
    weights: Floats | None
    weight_kind: str | None

    def predict(self, rows: Rows) -> Floats:
        forecasts = []
        for h, (stages, rest) in enumerate(self.by_horizon):
            trend, x = stages.inputs(rows, h)
            forecasts.append(trend + rest.predict(x)[0])
        return rows.flat(np.array(forecasts))


@dataclass(frozen=True, eq=False, kw_only=True)
class Hybrid(Regressor):
    """The first model takes trend and season; the second forecasts what is left, from its lags."""

    residual: Stage
    lags: tuple[int, ...] | None

    @property
    def recipes(self) -> tuple[Recipe, ...]:
        return self.stage.recipe, self.residual.recipe

    @property
    def follows(self) -> bool:
        return True

    def fit_with(self, rows: Rows, smaller: Sequence[Self]) -> list[Fitted]:
        assert self.design is not None and not smaller
        panel, chosen, y = rows.problem.panel, self._chosen(rows), rows.y
        features = rows.problem.designs[self.design].features
        timed = np.array([feature.timed for feature in features])
        own_lag = np.array([feature.target_lag is not None for feature in features])
        first = chosen & timed if timed.any() else chosen
        second = chosen & ~timed & ~own_lag if timed.any() else chosen
        asked = [feature.target_lag for feature in compress(features, chosen & own_lag)]
        default = [lag + (panel.horizons == (0,)) for lag in DEFAULT_RESIDUAL_LAGS]
        lags = self.lags if self.lags is not None else asked if own_lag.any() else default
        by_horizon, fitted = [], []
        for h, horizon in enumerate(panel.horizons):
            x = rows.x(_formulas(rows, self.design, h, first))
            data = TrainingSet(x, y[h : h + 1], panel.bars.ts, rows.bars, [horizon])
            [(trend, on_train)] = regress(self.stage, self.settings, data)
            stages = _Stages(self.design, first, second, np.array(lags, np.int64), trend)
            explained, x = stages.inputs(rows, h)
            data = replace(data, x=x, y=data.y - explained)
            [(rest, on_rest)] = regress(self.residual, self.settings, data)
            by_horizon.append((stages, rest))
            fitted.append(on_train + on_rest)
        weights = _weights([stages.trend for stages, _ in by_horizon], first)
        return [HybridFit(by_horizon, _train_sse(rows, np.vstack(fitted)), *weights)]
