"""Models of the series itself, which are fitted once a fold and then follow it bar by bar."""

from collections import deque
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from walkfold.engine.arrays import Floats, Ints
from walkfold.engine.models.estimators import new_estimator
from walkfold.engine.models.learner import Fitted, Learner
from walkfold.engine.models.recipe import Recipe, Stage
from walkfold.engine.rows import Rows


class Forecaster(Protocol):
    """It is handed each close only when that close is known, so it cannot look ahead."""

    def fit(self, y: Floats) -> object:
        """Learn from the training closes, oldest first."""

    def update(self, value: float) -> object:
        """Take in the next close, without refitting."""

    def forecast(self, steps: int) -> Floats:
        """The next `steps` closes."""


@dataclass(eq=False)
class SeriesFit(Fitted):
    """It follows the stretch in which training ends. After a long hole, its forecast is naive."""

    model: Forecaster | None
    seen: int  # the time of the last close that it knows
    last: float  # that close
    train_sse = np.full((1, 1), np.nan)

    def predict(self, rows: Rows) -> Floats:
        panel, horizons = rows.problem.panel, rows.fold.horizons
        change = np.zeros((len(horizons), len(rows.bars)))
        start, stop = panel.bars.offsets[rows.symbols[0] :][:2]
        seen = start + int(panel.bars.ts[start:stop].searchsorted(self.seen))
        followed = rows.bars[
            panel.bars.stretch_of(rows.bars) == panel.bars.stretch_of(np.array([seen]))
        ]
        if self.model is not None and len(followed):
            closes = _carried_forward(
                np.append(self.last, panel.series[seen + 1 : followed[-1] + 1])
            )
            ahead = _follow(self.model, closes, followed - seen, horizons)
            target = panel.target.of_forecast(ahead, closes[followed - seen])
            change[:, : len(followed)] = target - panel.naive[followed]
        return change.ravel()


@dataclass(frozen=True, eq=False, kw_only=True)
class SeriesModel(Learner):
    stage: Stage
    seed: int

    @property
    def recipes(self) -> tuple[Recipe, ...]:
        return (self.stage.recipe,)

    @property
    def follows(self) -> bool:
        return True

    def fit(self, rows: Rows) -> Fitted:
        panel, origin = rows.problem.panel, replace(rows, training=False).bars[:1]
        history = rows.bars[panel.bars.stretch_of(rows.bars) == panel.bars.stretch_of(origin)]
        seen = origin[0] if rows.problem.fixed_origin or not len(history) else history[-1]
        if not len(history):
            return SeriesFit(None, int(panel.bars.ts[seen]), np.nan)
        closes = _carried_forward(panel.series[history[0] : seen + 1])
        model = new_estimator(self.stage, self.seed)
        try:
            model.fit(closes.copy())
        except Exception:
            if len(history) == len(rows.bars):  # else the bars since a hole are too few for it
                raise
            model = None
        return SeriesFit(model, int(panel.bars.ts[seen]), closes[-1])


def _follow(model: Forecaster, closes: Floats, rows: Ints, horizons: tuple[int, ...]) -> Floats:
    """Horizon × row: the forecast closes of a model that knows the first of `closes`."""
    # At horizon 0 the current close is the answer, so the forecast is made a bar earlier.
    early = int(horizons == (0,))
    steps = np.array(horizons) + early
    forecasts, seen = np.empty((len(steps), len(rows))), 0
    for i, row in enumerate(rows - early):
        for value in closes[seen + 1 : row + 1]:
            model.update(float(value))
        seen = row
        path = np.asarray(model.forecast(int(steps[-1])), dtype=np.float64).ravel()
        if len(path) != steps[-1]:
            raise ValueError(f"forecast({steps[-1]}) returned {len(path)} values")
        forecasts[:, i] = path[steps - 1]
    return forecasts


def _carried_forward(values: Floats) -> Floats:
    return values[np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))]


def _check_period(name: str, period: object, least: int) -> None:
    if type(period) is not int or period < least:
        raise ValueError(f"`{name}` must be a whole number of bars, at least {least}")


class SeasonalNaive:
    """Each close will be the one a season before it."""

    def __init__(self, period: int) -> None:
        _check_period("period", period, 1)
        self._season: deque[float] = deque(maxlen=period)

    def fit(self, y: Floats) -> None:
        self._season.extend(y)
        if len(self._season) != self._season.maxlen:
            raise ValueError(f"{len(y)} training bars are fewer than the period")

    def update(self, value: float) -> None:
        self._season.append(value)

    def forecast(self, steps: int) -> Floats:
        return np.resize(np.array(self._season), steps)


class HoltWinters:
    """statsmodels' ExponentialSmoothing. Smoothing parameters that are not given are estimated."""

    def __init__(
        self,
        trend: str | None = None,
        seasonal: str | None = None,
        seasonal_periods: int | None = None,
        damped_trend: bool = False,
        initialization_method: str = "estimated",
        smoothing_level: float | None = None,
        smoothing_trend: float | None = None,
        smoothing_seasonal: float | None = None,
        damping_trend: float | None = None,
    ) -> None:
        forms = {None: None, "none": None, "add": "add", "mul": "mul"}
        forms |= {"additive": "add", "multiplicative": "mul"}
        if trend not in forms or seasonal not in forms:
            raise ValueError('`trend` and `seasonal` must be "add", "mul" or "none"')
        self._trend, self._seasonal = forms[trend], forms[seasonal]
        if self._seasonal:
            _check_period("seasonal_periods", seasonal_periods, 2)
        if damped_trend and not self._trend:
            raise ValueError("`damped_trend` needs a `trend`")
        if initialization_method not in ("estimated", "heuristic", "legacy-heuristic"):
            raise ValueError(
                "`initialization_method` must be estimated, heuristic or legacy-heuristic"
            )
        self._form: dict[str, Any] = {
            "seasonal_periods": seasonal_periods if self._seasonal else None,
            "damped_trend": damped_trend,
            "initialization_method": initialization_method,
        }
        self._given = {
            "smoothing_level": smoothing_level,
            "smoothing_trend": smoothing_trend,
            "smoothing_seasonal": smoothing_seasonal,
            "damping_trend": damping_trend,
        }
        for name, value in self._given.items():
            if value is not None and not (isinstance(value, int | float) and 0 <= value <= 1):
                raise ValueError(f"`{name}` must be a number from 0 to 1")

    def fit(self, y: Floats) -> None:
        from statsmodels.tsa.holtwinters import ExponentialSmoothing

        # Its optimiser stops short on very small or large values, so those are fitted near 100.
        size = float(np.abs(y).mean())
        unit = 1.0 if 1 <= size < 1_000 or not size else size / 100
        form = {"trend": self._trend, "seasonal": self._seasonal, **self._form}
        model = ExponentialSmoothing(y / unit, **form)
        result = model.fit(**self._given)
        self._alpha, self._beta, self._gamma, phi = (result.params[name] for name in self._given)
        self._phi = phi if self._form["damped_trend"] else 1.0
        self._level = result.level[-1] * unit
        self._slope = result.trend[-1] if self._trend else 0.0
        self._slope *= unit if self._trend == "add" else 1
        self._seasons: deque[float] = deque([0.0, 0.0], maxlen=2)
        if self._seasonal:
            every = np.concatenate((result.params["initial_seasons"], result.season))
            every *= unit if self._seasonal == "add" else 1
            self._seasons = deque(every, maxlen=self._form["seasonal_periods"] + 1)

    def _trended(self, reach: Any) -> Any:
        grows = self._trend == "mul"
        return self._level * self._slope**reach if grows else self._level + self._slope * reach

    def update(self, value: float) -> None:
        expected, season = self._trended(self._phi), self._seasons[1]
        plain = value / season if self._seasonal == "mul" else value - season
        level = self._alpha * plain + (1 - self._alpha) * expected
        if self._trend == "mul":
            self._slope = (
                self._beta * level / self._level + (1 - self._beta) * self._slope**self._phi
            )
        elif self._trend:
            self._slope = (
                self._beta * (level - self._level) + (1 - self._beta) * self._slope * self._phi
            )
        if self._seasonal:
            seen = value / expected if self._seasonal == "mul" else value - expected
            self._seasons.append(self._gamma * seen + (1 - self._gamma) * season)
        self._level = level

    def forecast(self, steps: int) -> Floats:
        ahead = np.arange(1, steps + 1)
        trend: Floats = self._trended(np.cumsum(self._phi**ahead))
        # As in statsmodels, a whole season ahead takes the factor from before the last update.
        season: Floats = np.array(self._seasons)[ahead % (len(self._seasons) - 1)]
        return trend * season if self._seasonal == "mul" else trend + season
