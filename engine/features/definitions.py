"""Turns a `[features]` table into named columns, each with the recipe for its values."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from walkfold.engine.arrays import Floats, Ints, ratio
from walkfold.engine.bars import Bars
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.features import calendar, rolling
from walkfold.engine.features.design import Feature
from walkfold.engine.features.feature_section import Cycle, Features, Join, Season
from walkfold.engine.features.joins import joined
from walkfold.engine.splits.schemes import END
from walkfold.engine.targets.adjustment import rebased
from walkfold.engine.targets.panel import Panel, column_name, lagged

MAX_CATEGORIES = 200


@dataclass(frozen=True)
class Column:
    feature: Feature
    # Takes the horizon if the feature is timed.
    compute: Callable[..., Floats]
    key: str  # where the experiment asks for it
    reads: tuple[str, ...] = ()  # the columns whose current value it uses
    sources: Mapping[str, int] = field(default_factory=dict)  # the newest lag used of each column


@dataclass
class Inputs:
    """What features can be made from."""

    panel: Panel
    # Whole datasets for joins; "" is the experiment's own, before symbols were chosen.
    datasets: Mapping[str, Bars]
    # The values of each `custom` function, by column.
    custom: Mapping[str, Mapping[str, Floats]]
    zone: str | None = None
    rebase: bool = False  # whether levels are counted from a first price of 1
    ranked_until: int = END  # nothing is learned from the bars after it
    derived: dict[str, Floats] = field(default_factory=dict)
    # The bars that pass before a derived column has its first value.
    warm_ups: dict[str, int] = field(default_factory=lambda: {"return": 1})

    @property
    def price(self) -> str:
        return "close" if "close" in self.panel.bars.numbers else self.panel.column

    def name(self, column: str, place: str) -> str:
        return column_name(self.panel.bars, column, place, also=("return", *self.derived))

    def values(self, name: str) -> Floats:
        bars = self.panel.bars
        if name in bars.labels:
            raise WalkfoldError(f"[features] {name!r} holds text, so it can only be in `columns`.")
        if name not in self.derived:
            is_return = name == "return"
            self.derived[name] = (
                _returns(bars, self.price, 1) if is_return else self.level(bars, name)
            )
        return self.derived[name]

    def level(self, bars: Bars, name: str) -> Floats:
        return rebased(bars, name) if self.rebase else bars.numbers[name]

    def reads(self, name: str) -> tuple[str, ...]:
        if name == "return":
            return (self.price,)
        return ("close", "adj_close") if name in ("close", "adj_close") else (name,)


def columns_of(spec: Features, inputs: Inputs) -> list[Column]:
    """In the order that a model's X has them. A feature asked for twice comes once."""
    joins = list(_joins(spec, inputs))  # first, as other features may name them
    asked = [
        *_as_they_stand(spec, inputs),
        *_lags(spec, inputs),
        *_prices(spec, inputs),
        *_windows(spec, inputs),
        *joins,
        *_pacf(spec, inputs),
        *_timed(spec, inputs),
    ]
    for name, values in inputs.custom.get(spec.custom or "", {}).items():
        if any(column.feature.name == name for column in asked):
            raise WalkfoldError(
                f"`features.custom`: the name {name!r} is taken; rename the column."
            )
        asked.append(Column(Feature(name), partial(np.asarray, values), "custom"))
    first = {column.feature.name: column for column in reversed(asked)}
    return [column for column in asked if first[column.feature.name] is column]


def _returns(bars: Bars, column: str, n: int) -> Floats:
    return ratio(bars.numbers[column], lagged(bars.numbers[column], bars.stretches, n)) - 1


def _lag(inputs: Inputs, name: str, lag: int, key: str, pacf: int = 0) -> Column:
    feature = Feature(
        f"{name}_lag_{lag}" if lag else name,
        window=lag + 1 + inputs.warm_ups.get(name, 0),
        target_lag=lag if name == inputs.panel.column else None,
        pacf=pacf,
    )
    compute = partial(lagged, inputs.values(name), inputs.panel.bars.stretches, lag)
    return Column(feature, compute, key, () if lag else inputs.reads(name), {name: lag})


def _as_they_stand(spec: Features, inputs: Inputs) -> Iterator[Column]:
    for column in spec.columns:
        name = inputs.name(column, "features.columns")
        if (labels := inputs.panel.bars.labels.get(name)) is None:
            yield _lag(inputs, name, 0, "columns")
            continue
        categories = sorted(set(labels) - {None})
        if len(categories) > MAX_CATEGORIES:
            raise WalkfoldError(
                f"`features.columns`: {name!r} has {len(categories):,} different texts, and the "
                f"limit is {MAX_CATEGORIES}. Group them, or leave the column out."
            )
        for text in categories:
            feature = Feature(f"{name}={text}", category=True)
            yield Column(feature, partial(np.equal, labels, text), "columns")


def _lags(spec: Features, inputs: Inputs) -> Iterator[Column]:
    for column, lags in spec.lags.items():
        name = inputs.name(column, "features.lags")
        yield from (_lag(inputs, name, lag, "lags") for lag in lags)


def _pacf(spec: Features, inputs: Inputs) -> Iterator[Column]:
    if spec.pacf:
        name = pacf_column(spec, inputs)
        # Autocorrelation counts from the target, and the current bar is already one before it.
        nearest = 1 if inputs.panel.horizons == (0,) else 0
        for k in range(spec.pacf.max_lag):
            yield _lag(inputs, name, k + nearest, "pacf", pacf=k + 1)


def pacf_column(spec: Features, inputs: Inputs) -> str:
    default = inputs.panel.column if inputs.panel.kind == "close" else "return"
    return inputs.name((spec.pacf and spec.pacf.column) or default, "features.pacf.column")


def _prices(spec: Features, inputs: Inputs) -> Iterator[Column]:
    bars, price = inputs.panel.bars, inputs.price
    for n in spec.returns:
        feature = Feature(f"return_{n}" if n > 1 else "return", window=n + 1)
        yield Column(feature, partial(_returns, bars, price, n), "returns", (price,))
    for n in spec.volatility:
        compute = partial(rolling.std, inputs.values("return"), bars.stretches, n)
        yield Column(Feature(f"volatility_{n}", window=n + 1), compute, "volatility", (price,))
    for n in spec.ranges:
        names = tuple(inputs.name(name, "features.ranges") for name in ("high", "low", "close"))
        high, low, close = (bars.numbers[name] for name in names)
        compute = partial(rolling.mean, ratio(high, close) - ratio(low, close), bars.stretches, n)
        yield Column(Feature(f"range_{n}", window=n), compute, "ranges", names)
    for n in spec.relative_volume:
        volume = inputs.values(inputs.name("volume", "features.relative_volume"))
        compute = partial(rolling.quotient, volume, rolling.mean(volume, bars.stretches, n))
        feature = Feature(f"relative_volume_{n}", window=n)
        yield Column(feature, compute, "relative_volume", ("volume",))


def _windows(spec: Features, inputs: Inputs) -> Iterator[Column]:
    offsets = inputs.panel.bars.stretches
    for roll in spec.rolling:
        name = inputs.name(roll.column, "features.rolling")
        for n in roll.windows:
            for stat in roll.stats:
                compute = partial(rolling.STATISTICS[stat], inputs.values(name), offsets, n)
                feature = Feature(f"{name}_{stat}_{n}", window=n + inputs.warm_ups.get(name, 0))
                yield Column(feature, compute, "rolling", inputs.reads(name), {name: 0})
    for pair in spec.correlations:
        name, other = (inputs.name(c, "features.correlations") for c in (pair.column, pair.other))
        earlier = lagged(inputs.values(other), offsets, pair.lag)
        warm_up = max(inputs.warm_ups.get(name, 0), pair.lag + inputs.warm_ups.get(other, 0))
        yield Column(
            Feature(f"corr_{name}_{other}_lag_{pair.lag}_{pair.window}", pair.window + warm_up),
            partial(rolling.correlation, inputs.values(name), earlier, offsets, pair.window),
            "correlations",
            inputs.reads(name) + (() if pair.lag else inputs.reads(other)),
            {other: pair.lag, name: 0},
        )


def _joins(spec: Features, inputs: Inputs) -> Iterator[Column]:
    bars = inputs.panel.bars
    for name, join in spec.joins.items():
        place = f"features.joins.{name}"
        if name == "return" or name in bars.numbers or name in bars.labels:
            raise WalkfoldError(f"`{place}`: the data has a column {name!r}; rename the join.")
        other = inputs.datasets[join.dataset or ""]
        source = column_name(other, join.column, f"{place}.column", also=("return",))
        stored = column_name(other, "close", f"{place}.column") if source == "return" else source
        if stored not in other.numbers:
            raise WalkfoldError(f"`{place}.column`: {stored!r} holds text; choose a numeric one.")
        values = _returns(other, stored, 1) if source == "return" else inputs.level(other, stored)
        if join.delay is None and inputs.panel.horizons == (0,):
            join = join.model_copy(update={"delay": 0})
        inputs.derived[name] = joined(bars, other, values, join, place, inputs.ranked_until)
        inputs.warm_ups[name] = (source == "return") + (join.delay is None)
        reads = (stored,) if _may_be_own_row(join, bars) else ()
        feature = Feature(name, window=1 + inputs.warm_ups[name])
        yield Column(feature, partial(np.asarray, inputs.derived[name]), "joins", reads, {name: 0})


def _may_be_own_row(join: Join, bars: Bars) -> bool:
    return not join.dataset and join.delay == 0 and join.symbol in (None, *bars.symbols)


def _timed(spec: Features, inputs: Inputs) -> Iterator[Column]:
    bars = inputs.panel.bars
    market = calendar.MarketTime(bars, inputs.zone)
    times: dict[int, Ints] = {}

    def at(horizon: int) -> Ints:
        if horizon not in times:
            times[horizon] = market.target_times(horizon)
        return times[horizon]

    def trend(power: int, horizon: int) -> Floats:
        number: Floats = np.arange(1.0, len(bars) + 1) - bars.offsets[bars.owner]
        return (number + horizon) ** power

    def wave(function: np.ufunc, order: int, cycle: Cycle, horizon: int) -> Floats:
        values = function(2 * np.pi * order * calendar.phase(at(horizon), cycle))
        # A sine that is 0 but for rounding would otherwise be standardised into noise.
        return np.where(np.abs(values) < 1e-12, 0.0, values)

    def dummy(name: Season, value: int, horizon: int) -> Floats:
        return np.asarray(calendar.season(at(horizon), name) == value, dtype=np.float64)

    for power in range(1, spec.trend + 1):
        name = f"trend_{power}" if power > 1 else "trend"
        yield Column(Feature(name, timed=True), partial(trend, power), "trend")
    for cycle, orders in spec.fourier.items():
        for order in range(1, orders + 1):
            for function in (np.sin, np.cos):
                feature = Feature(f"{function.__name__}_{order}_{cycle}", timed=True)
                yield Column(feature, partial(wave, function, order, cycle), "fourier")
    for season in spec.seasonal:
        # The intercept stands for the first season.
        for value in range(1, calendar.SEASONS[season]):
            feature = Feature(f"{season}={value + (season != 'hour')}", timed=True)
            yield Column(feature, partial(dummy, season, value), "seasonal")
