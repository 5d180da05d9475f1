"""Turns a `[features]` table into named columns, each with the formula for its values."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np

from walkfold.engine.arrays import Floats, ratio
from walkfold.engine.bars import Bars
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.features import calendar, formulas, rolling
from walkfold.engine.features.design import Feature, Formula, Input
from walkfold.engine.features.feature_section import Features, Join
from walkfold.engine.features.joins import joined
from walkfold.engine.splits.schemes import END
from walkfold.engine.targets.adjustment import rebased
from walkfold.engine.targets.panel import Panel, column_name, lagged

MAX_CATEGORIES = 200


@dataclass(frozen=True)
class Column:
    feature: Feature
    # Or, for a timed feature, what gives the formula for a horizon.
    formula: Formula | Callable[[int], Formula]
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
    positives: dict[str, Floats] = field(default_factory=dict)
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

    def positive(self, name: str) -> Floats:
        """A price, unknown where it gives no return."""
        if name not in self.positives:
            values = self.panel.bars.numbers[name]
            self.positives[name] = np.where(values > 0, values, np.nan)
        return self.positives[name]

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
        asked.append(Column(Feature(name), _as_it_is(values), "custom"))
    first = {column.feature.name: column for column in reversed(asked)}
    return [column for column in asked if first[column.feature.name] is column]


def _returns(bars: Bars, column: str, n: int) -> Floats:
    return ratio(bars.numbers[column], lagged(bars.numbers[column], bars.stretches, n)) - 1


def _as_it_is(values: Floats) -> Formula:
    return Formula(partial(lagged, lag=0), (Input(values),))


def _rolled(statistic: Callable[..., Floats], values: Floats, n: int) -> Formula:
    return Formula(partial(statistic, window=n), (Input(values, 0, n - 1),))


def _lag(inputs: Inputs, name: str, lag: int, key: str, pacf: int = 0) -> Column:
    feature = Feature(
        f"{name}_lag_{lag}" if lag else name,
        window=lag + 1 + inputs.warm_ups.get(name, 0),
        target_lag=lag if name == inputs.panel.column else None,
        pacf=pacf,
    )
    formula = Formula(partial(lagged, lag=lag), (Input(inputs.values(name), lag, lag),))
    return Column(feature, formula, key, () if lag else inputs.reads(name), {name: lag})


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
        code_of = {text: code for code, text in enumerate(categories)}
        codes = Input(np.array([code_of.get(text, -1) for text in labels]))
        for text, code in code_of.items():
            feature = Feature(f"{name}={text}", category=True)
            yield Column(feature, Formula(partial(formulas.equals, code), (codes,)), "columns")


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
    default = inputs.panel.column if inputs.panel.target.is_level else "return"
    return inputs.name((spec.pacf and spec.pacf.column) or default, "features.pacf.column")


def _prices(spec: Features, inputs: Inputs) -> Iterator[Column]:
    price = inputs.price
    for n in spec.returns:
        feature = Feature(f"return_{n}" if n > 1 else "return", window=n + 1)
        ends = Input(inputs.positive(price)), Input(inputs.positive(price), n, n)
        yield Column(feature, Formula(partial(formulas.change, n), ends), "returns", (price,))
    for n in spec.volatility:
        formula = _rolled(rolling.std, inputs.values("return"), n)
        yield Column(Feature(f"volatility_{n}", window=n + 1), formula, "volatility", (price,))
    for n in spec.ranges:
        names = tuple(inputs.name(name, "features.ranges") for name in ("high", "low", "close"))
        prices = tuple(Input(inputs.positive(name), 0, n - 1) for name in names)
        formula = Formula(partial(formulas.mean_range, n), prices)
        yield Column(Feature(f"range_{n}", window=n), formula, "ranges", names)
    for n in spec.relative_volume:
        volume = inputs.values(inputs.name("volume", "features.relative_volume"))
        feature = Feature(f"relative_volume_{n}", window=n)
        yield Column(feature, _rolled(formulas.relative, volume, n), "relative_volume", ("volume",))


def _windows(spec: Features, inputs: Inputs) -> Iterator[Column]:
    for roll in spec.rolling:
        name = inputs.name(roll.column, "features.rolling")
        for n in roll.windows:
            for stat in roll.stats:
                formula = _rolled(rolling.STATISTICS[stat], inputs.values(name), n)
                feature = Feature(f"{name}_{stat}_{n}", window=n + inputs.warm_ups.get(name, 0))
                yield Column(feature, formula, "rolling", inputs.reads(name), {name: 0})
    for pair in spec.correlations:
        name, other = (inputs.name(c, "features.correlations") for c in (pair.column, pair.other))
        n, lag = pair.window, pair.lag
        both = Input(inputs.values(name), 0, n - 1), Input(inputs.values(other), lag, lag + n - 1)
        warm_up = max(inputs.warm_ups.get(name, 0), lag + inputs.warm_ups.get(other, 0))
        yield Column(
            Feature(f"corr_{name}_{other}_lag_{lag}_{n}", n + warm_up),
            Formula(partial(formulas.lagged_correlation, n, lag), both),
            "correlations",
            inputs.reads(name) + (() if lag else inputs.reads(other)),
            {other: lag, name: 0},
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
        yield Column(feature, _as_it_is(inputs.derived[name]), "joins", reads, {name: 0})


def _may_be_own_row(join: Join, bars: Bars) -> bool:
    return not join.dataset and join.delay == 0 and join.symbol in (None, *bars.symbols)


def _timed(spec: Features, inputs: Inputs) -> Iterator[Column]:
    bars = inputs.panel.bars
    at = cache(calendar.MarketTime(bars, inputs.zone).target_times)
    numbers = np.arange(1.0, len(bars) + 1) - bars.offsets[bars.owner] if spec.trend else bars.ts

    def trend(power: int, horizon: int) -> Formula:
        return Formula(partial(formulas.trend, power, horizon), (Input(numbers),))

    def term(function: Callable[..., Floats], *settings: object) -> Callable[[int], Formula]:
        return lambda horizon: Formula(partial(function, *settings), (Input(at(horizon)),))

    for power in range(1, spec.trend + 1):
        name = f"trend_{power}" if power > 1 else "trend"
        yield Column(Feature(name, timed=True), partial(trend, power), "trend")
    for cycle, orders in spec.fourier.items():
        for order in range(1, orders + 1):
            for function in (np.sin, np.cos):
                feature = Feature(f"{function.__name__}_{order}_{cycle}", timed=True)
                yield Column(feature, term(formulas.wave, function, order, cycle), "fourier")
    for season in spec.seasonal:
        # The intercept stands for the first season.
        for value in range(1, calendar.SEASONS[season]):
            feature = Feature(f"{season}={value + (season != 'hour')}", timed=True)
            yield Column(feature, term(formulas.in_season, season, value), "seasonal")
