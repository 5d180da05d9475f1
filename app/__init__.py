"""Nightly walk-forward backtests of forecasting models. Names load when they are first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from walkfold.api import backtest, connect, export, retry, run
    from walkfold.engine.errors import WalkfoldError
    from walkfold.engine.models.forecasters import Forecaster
    from walkfold.engine.splits.cross_validators import (
        Blocked,
        Combinatorial,
        PurgedKFold,
        TimeSeries,
        WalkForward,
    )
    from walkfold.engine.targets.kinds import Target
    from walkfold.exported import ExportedModel, load
    from walkfold.flows.backtest import ingest_flow, retry_flow, run_flow
    from walkfold.results import Results
    from walkfold.tasks.runs.run import PartialRun

__all__ = [
    "Blocked",
    "Combinatorial",
    "ExportedModel",
    "Forecaster",
    "PartialRun",
    "PurgedKFold",
    "Results",
    "Target",
    "TimeSeries",
    "WalkForward",
    "WalkfoldError",
    "backtest",
    "connect",
    "export",
    "ingest_flow",
    "load",
    "retry",
    "retry_flow",
    "run",
    "run_flow",
]

_HOMES = {
    "api": ("backtest", "connect", "export", "retry", "run"),
    "exported": ("ExportedModel", "load"),
    "engine.errors": ("WalkfoldError",),
    "engine.models.forecasters": ("Forecaster",),
    "engine.splits.cross_validators": (
        "Blocked",
        "Combinatorial",
        "PurgedKFold",
        "TimeSeries",
        "WalkForward",
    ),
    "engine.targets.kinds": ("Target",),
    "tasks.runs.run": ("PartialRun",),
    "flows.backtest": ("ingest_flow", "retry_flow", "run_flow"),
    "results": ("Results",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"walkfold.{module}"), name)
    raise AttributeError(f"module 'walkfold' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
