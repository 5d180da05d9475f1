"""Fits one estimator to a matrix: scaled, in its own unit, and horizon by horizon if it must."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from walkfold.engine.arrays import Floats, Ints
from walkfold.engine.models import boosters
from walkfold.engine.models.estimators import new_estimator
from walkfold.engine.models.inner_split import purge_inner_splits
from walkfold.engine.models.parts import fits_horizons_together, needs_target_columns
from walkfold.engine.models.recipe import Stage
from walkfold.engine.models.units import Unit, unit_for


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    scale: bool = True
    train_scores: bool = True


@dataclass(frozen=True, eq=False)
class TrainingSet:
    x: Floats
    y: Floats  # horizon × row
    ts: Ints  # of all bars
    bars: Ints  # of the rows
    horizons: Sequence[int]

    def spans(self) -> Ints:
        """Row × (the time of its bar, the time of its furthest target)."""
        return np.column_stack((self.ts[self.bars], self.ts[self.bars + max(self.horizons)]))


@dataclass(frozen=True, eq=False)
class _Estimate:
    """One estimator, of one horizon or of all."""

    predict: Callable[[Floats], Any]
    horizons: int
    unit: Unit
    weights: Floats | None = None  # horizon × feature
    weight_kind: str | None = None

    def in_target_unit(self, predicted: Any, rows: int) -> Floats:
        values = np.asarray(predicted, dtype=np.float64)
        if values.shape[:1] != (rows,) or values.size != self.horizons * rows:
            raise ValueError(f"predict returned shape {values.shape} for {rows} rows")
        return values.reshape(rows, -1).T * self.unit.size + self.unit.origin


@dataclass(frozen=True, eq=False)
class Regression:
    mean: Floats | float
    std: Floats | float
    estimates: Sequence[_Estimate]

    def predict(self, x: Floats) -> Floats:
        """Horizon × row. Each estimator gets its own copy, as it may write into it."""
        return np.vstack(
            [
                e.in_target_unit(e.predict((x - self.mean) / self.std), len(x))
                for e in self.estimates
            ]
        )

    @property
    def weights(self) -> Floats | None:
        known = [each.weights for each in self.estimates if each.weights is not None]
        return np.vstack(known) if len(known) == len(self.estimates) else None

    @property
    def weight_kind(self) -> str | None:
        return self.estimates[0].weight_kind


def regress(
    stage: Stage, settings: Settings, data: TrainingSet, trees: Sequence[int] = (0,)
) -> list[tuple[Regression, Floats]]:
    """For each tree count, the model and its forecasts of the training rows."""
    x, y = data.x, data.y
    if not x.shape[1]:
        level = y.mean(axis=1, keepdims=True)
        constant = _Estimate(
            lambda x: np.zeros((len(x), len(level))), len(y), Unit(level), y[:, :0]
        )
        return [(Regression(0.0, 1.0, [constant]), level + 0 * y)] * len(trees)
    x, mean, std = _standardised(x) if settings.scale else (x, 0.0, 1.0)
    parts = [replace(data, x=x)]
    if len(y) > 1 and not fits_horizons_together(new_estimator(stage, settings.seed)):
        parts = [replace(parts[0], y=y[[h]], horizons=[data.horizons[h]]) for h in range(len(y))]
    by_horizon = [_fit(stage, settings, part, trees) for part in parts]
    return [
        (Regression(mean, std, [each for each, _ in pairs]), np.vstack([y for _, y in pairs]))
        for pairs in zip(*by_horizon, strict=True)
    ]


def _fit(
    stage: Stage, settings: Settings, data: TrainingSet, trees: Sequence[int]
) -> list[tuple[_Estimate, Floats]]:
    """Forecasts and coefficients come back in the target's own unit."""
    x, y, estimator = data.x, data.y, new_estimator(stage, settings.seed)
    unit = unit_for(estimator, stage.params, y)
    target = ((y - unit.origin) / unit.size).T.copy()
    target = target if len(y) > 1 or needs_target_columns(estimator) else target[:, 0]
    if boosters.is_additive(estimator):
        stages = boosters.fit_staged(estimator, x, target, trees)
    else:
        order = purge_inner_splits(estimator, data.spans)
        # Copies, as an estimator may write into what it is given.
        estimator.fit(x[order].copy("K"), target[order])
        train = estimator.predict(x.copy("K")) if settings.train_scores else target * np.nan
        stages = [(train, estimator.predict, None)]
    results = []
    for train, predict, importances in stages:
        weights, kind = _weights(estimator, importances, (len(y), x.shape[1]))
        if weights is not None and kind == "coefficient":
            weights = weights * unit.size
        estimate = _Estimate(predict, len(y), unit, weights, kind)
        results.append((estimate, estimate.in_target_unit(train, len(x))))
    return results


def _standardised(x: Floats) -> tuple[Floats, Floats, Floats]:
    """As StandardScaler does, without its cost per call."""
    mean = x.mean(axis=0)
    centred = x - mean
    std = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(x))
    constant = std <= len(x) * np.finfo(np.float64).eps * np.abs(mean)
    std[constant], centred[:, constant] = 1, 0
    return np.divide(centred, std, out=centred), mean, std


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
