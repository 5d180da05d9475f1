"""The `[features]` table."""

from typing import Annotated, Literal

from pydantic import Field

from walkfold.engine.lengths import Delay
from walkfold.engine.sections import Section

Lag = Annotated[int, Field(ge=0, le=10**7, strict=True)]
Bars1 = Annotated[int, Field(ge=1, le=10**7, strict=True)]
Bars2 = Annotated[int, Field(ge=2, le=10**7, strict=True)]
Cycle = Literal["year", "quarter", "month", "week", "day"]
Season = Literal["quarter", "month", "weekday", "hour"]
Statistic = Literal["mean", "std", "min", "max", "zscore"]


class Rolling(Section):
    column: str
    windows: tuple[Bars2, ...] = Field(min_length=1)
    stats: tuple[Statistic, ...] = ("mean",)


class Correlation(Section):
    column: str
    other: str
    window: Annotated[int, Field(ge=3, le=10**7, strict=True)]
    lag: Lag = 0


class Join(Section):
    symbol: str | None = None
    dataset: str | None = None
    column: str = "return"
    delay: Delay | None = None


class Pacf(Section):
    max_lag: Annotated[int, Field(ge=1, le=500, strict=True)]
    threshold: Annotated[float, Field(ge=0, lt=1)] | None = None
    column: str | None = None


class Features(Section):
    columns: tuple[str, ...] = ()
    lags: dict[str, tuple[Lag, ...]] = {}
    returns: tuple[Bars1, ...] = ()
    volatility: tuple[Bars2, ...] = ()
    rolling: tuple[Rolling, ...] = ()
    ranges: tuple[Bars1, ...] = ()
    relative_volume: tuple[Bars2, ...] = ()
    correlations: tuple[Correlation, ...] = ()
    joins: dict[str, Join] = {}
    pacf: Pacf | None = None
    trend: Annotated[int, Field(ge=0, le=5, strict=True)] = 0
    fourier: dict[Cycle, Annotated[int, Field(ge=1, le=50, strict=True)]] = {}
    seasonal: tuple[Season, ...] = ()
    custom: Annotated[str, Field(pattern=r"^[\w.]+:\w+$")] | None = None
