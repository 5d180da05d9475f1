"""The experiment: what to forecast, from what, with which models, on which folds."""

import re
from typing import Annotated, Any, Literal, Self
from unicodedata import normalize
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    field_serializer,
    field_validator,
    model_validator,
)

from walkfold.engine.errors import suggest
from walkfold.engine.features.feature_section import Bars1, Features, Lag
from walkfold.engine.lengths import Duration, Moment
from walkfold.engine.metrics.registry import METRICS, Metric, with_own
from walkfold.engine.sections import Section
from walkfold.engine.splits.split_section import Split
from walkfold.engine.stats.trading import Trading
from walkfold.engine.targets.kinds import Target
from walkfold.ingest.options import ReadOptions

# An accent may be typed as one character or as two, and symbols are stored with one.
Name = Annotated[
    str, Field(min_length=1, max_length=200), AfterValidator(lambda s: normalize("NFC", s))
]
_ONE_OR_MORE = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


class Data(ReadOptions):
    sources: Annotated[tuple[str, ...], _ONE_OR_MORE]
    dataset: Name | None = None
    symbols: Annotated[tuple[Name, ...], _ONE_OR_MORE] | None = None
    start: Moment | None = None
    end: Moment | None = None
    adjust: bool = True
    max_stale: Duration | None = None

    @property
    def options(self) -> ReadOptions:
        return ReadOptions(**{key: getattr(self, key) for key in ReadOptions.model_fields})


class TargetSection(Section):
    kind: Literal["return", "log_return", "close", "custom"] = "return"
    custom: Any = None  # an import path in a file; the Python API may also give an object
    horizons: tuple[Lag, ...] = Field(default=(1,), min_length=1, max_length=500)
    column: str = "close"

    @field_validator("custom")
    @classmethod
    def _path_or_object(cls, custom: Any) -> Any:
        if not isinstance(custom, Target) and not re.fullmatch(r"[\w.]+[.:]\w+", str(custom)):
            raise ValueError(
                'must be "module:Class", or in Python an object of a `walkfold.Target`'
            )
        return custom

    @field_serializer("custom")
    def _as_text(self, custom: Any) -> Any:
        return type(custom).__name__ if isinstance(custom, Target) else custom

    @field_validator("horizons")
    @classmethod
    def _ascending(cls, horizons: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted(set(horizons)))

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if 0 in self.horizons and (self.horizons != (0,) or self.kind != "close"):
            raise ValueError('horizon 0 needs `horizons = [0]` alone, and `kind = "close"`')
        if (self.kind == "custom") != (self.custom is not None):
            raise ValueError('`kind = "custom"` and `custom = "module:Class"` need each other')
        return self


class Range(Section):
    """Bounds to draw from, inclusive. Two integers draw integers."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("`low` must be below `high`, and above 0 with `log = true`")
        return self


class Estimated(Section):
    # A name in a file; the Python API may also give an estimator object.
    estimator: Any
    params: dict[str, Any] = {}

    @field_validator("estimator")
    @classmethod
    def _name_or_object(cls, estimator: Any) -> Any:
        if isinstance(estimator, type):
            raise ValueError("must be an object, not a class: add ()")
        if not isinstance(estimator, str) and not hasattr(estimator, "fit"):
            raise ValueError('must be a name such as "ridge", or an import path')
        return estimator

    @field_serializer("estimator")
    def _as_text(self, estimator: Any) -> str:
        return str(estimator)


class Residual(Estimated):
    lags: tuple[Lag, ...] | None = None


class Model(Estimated):
    name: Name | None = None
    grid: dict[str, Annotated[tuple[Any, ...], Field(min_length=1)]] = {}
    search: dict[str, Range] = {}
    samples: Bars1 = 10
    scale: bool = True
    pooled: bool = False
    features: Features | None = None
    repeats: Bars1 = 1
    train_scores: bool = True
    residual: Residual | None = None

    @property
    def label(self) -> str:
        path = self.estimator if isinstance(self.estimator, str) else type(self.estimator).__name__
        return self.name or path.replace(":", ".").rpartition(".")[2]

    @model_validator(mode="after")
    def _each_parameter_once(self) -> Self:
        names = [*self.params, *self.grid, *self.search]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"{twice[0]!r} is in two of `params`, `grid` and `search`; keep one")
        return self


class MetricEntry(Section):
    sql: str
    better: Literal["higher", "lower"]
    by: tuple[Literal["symbol", "horizon", "ts", "fold"], ...] = ("symbol", "horizon")


class ScoreSection(Section):
    rank_by: str = "skill"
    metrics: dict[str, MetricEntry] = {}

    @property
    def every_metric(self) -> dict[str, Metric]:
        return with_own(self.model_dump()["metrics"])

    @model_validator(mode="after")
    def _metrics_work(self) -> Self:
        for name in self.metrics:
            from walkfold.storage import metric_sql, schema

            taken = (*METRICS, *schema.SUMMARY["leaderboard"].names, "run_id", "baseline", "total")
            if name in taken or not re.fullmatch("[a-z][a-z0-9_]{0,39}", name):
                raise ValueError(
                    f"{name!r} cannot name a metric: use up to 40 small letters, digits and "
                    "underscores, and no built-in metric or column of the leaderboard"
                )
            if fault := metric_sql.fault_of(self.every_metric[name]):
                raise ValueError(
                    f"`metrics.{name}.sql` must be one numeric SQL aggregate over `predicted` and "
                    f'`actual`, such as "median(abs(predicted - actual))". {fault}'
                )
        if self.rank_by not in self.every_metric:
            cure = suggest(self.rank_by, self.every_metric).rstrip(".")
            raise ValueError(f"`rank_by`: there is no metric {self.rank_by!r}. {cure}")
        return self


class ForecastSection(Section):
    level: Annotated[float, Field(gt=0, lt=1)] = 0.9
    candidate: str | None = None


class RunSection(Section):
    workers: Bars1 | None = None
    retries: Annotated[int, Field(ge=0, le=10, strict=True)] = 0
    retry_delay: Annotated[float, Field(ge=0)] = 1.0
    timeout: Annotated[float, Field(gt=0, le=10**6)] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**31, strict=True)] = 0
    keep: Bars1 | None = None
    dask: Annotated[str, Field(pattern=r"^(tcp|tls)://.+")] | None = None


class Schedule(Section):
    cron: str
    timezone: str = "UTC"
    webhook: Annotated[str, Field(pattern=r"^(https?://|\$).+")] | None = None

    @field_validator("cron")
    @classmethod
    def _five_fields(cls, cron: str) -> str:
        from datetime import datetime

        from cronsim import CronSim, CronSimError

        try:
            if len(cron.split()) != 5:  # Prefect and cronsim put the seconds at opposite ends
                raise CronSimError("Wrong number of fields")
            CronSim(cron, datetime(2000, 1, 1))
        except CronSimError as error:
            raise ValueError(f'{error}: write five cron fields, such as "0 2 * * *"') from None
        return cron

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError('must be an IANA time zone, such as "Europe/Oslo"') from None
        return name


class Experiment(Section):
    name: Name
    data: Data
    target: TargetSection = Field(default_factory=TargetSection)
    features: Features | None = None
    split: Split = Field(default_factory=Split)
    models: tuple[Model, ...] = Field(min_length=1)
    score: ScoreSection = Field(default_factory=ScoreSection)
    trading: Trading | None = None
    forecast: ForecastSection = Field(default_factory=ForecastSection)
    run: RunSection = Field(default_factory=RunSection)
    schedule: Schedule | None = None

    @property
    def dataset(self) -> str:
        return self.data.dataset or self.name

    def features_of(self, model: Model) -> Features:
        if (features := model.features or self.features) is not None:
            return features
        if self.target.horizons == (0,):
            return Features(lags={self.target.column: (1,)})
        return Features(returns=(1, 5, 21), volatility=(21,))

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        labels = ["naive", "drift", *(model.label for model in self.models)]
        if twice := [label for label in labels if labels.count(label) > 1]:
            raise ValueError(
                f"the model name {twice[0]!r} is taken; give each model its own `name` "
                "(the baselines naive and drift are in every run already)"
            )
        if self.schedule and isinstance(self.split.holdout, float):
            raise ValueError(
                f"`split.holdout = {self.split.holdout}` would slide every night; "
                "with a [schedule], give the holdout's first day, such as 2024-01-01"
            )
        if self.target.custom and self.split.origin == "fixed":
            raise ValueError('a custom target has no drift for `origin = "fixed"`; remove that key')
        if self.target.custom and self.score.rank_by == "mape":
            raise ValueError("a custom target has no MAPE; choose another `score.rank_by`")
        if self.split.origin == "fixed" and self.target.horizons != (1,):
            raise ValueError(
                'with `origin = "fixed"` the horizons are the steps of each test window; '
                "remove `target.horizons`"
            )
        return self
