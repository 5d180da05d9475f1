"""The Python interface."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from walkfold.commands.console import progress
from walkfold.engine.lengths import to_ts
from walkfold.engine.validation import parse
from walkfold.experiment.spec import Experiment
from walkfold.results import Results
from walkfold.running import retry_run, run_experiment
from walkfold.storage.catalog import Catalog
from walkfold.storage.record import FolderRecord
from walkfold.storage.runs import now, recover
from walkfold.storage.workspace import Workspace
from walkfold.tasks.runs.selection import Selection

if TYPE_CHECKING:
    import pandas as pd
    from duckdb import DuckDBPyConnection

PathLike = str | os.PathLike[str]


def backtest(
    frame: "pd.DataFrame | pd.Series",
    models: Any = "ridge",
    *,
    name: str = "backtest",
    **sections: Mapping[str, Any],
) -> Results:
    """Backtests a frame of bars, with no server and no workspace.

    `models` is one model, a list, or a dict by name. Each is a short name, an import path, an
    estimator object, or a dict of the keys of `[[models]]`. The other arguments are the experiment
    file's tables as dicts: `data`, `target`, `features`, `split`, `score`, `trading` and `run`.

    >>> backtest(prices, {"estimator": Ridge(), "grid": {"alpha": [1, 100]}},
    ...          target={"horizons": [1, 5]}).leaderboard
    """
    from walkfold.flows.steps import backtest_in_memory
    from walkfold.ingest.read import read_frame
    from walkfold.ingest.screening import screen

    data = {**sections.get("data", {}), "sources": []}
    values = {**sections, "name": name, "data": data, "models": _listed(models)}
    spec = parse(Experiment, values, "backtest")
    reading = screen(read_frame(frame, spec.data.options), None, to_ts(now()))
    return Results(backtest_in_memory(spec, reading.bars, reading.findings))


def _listed(models: Any) -> list[dict[str, Any]]:
    def table(model: Any) -> dict[str, Any]:
        return dict(model) if isinstance(model, Mapping) else {"estimator": model}

    if isinstance(models, Mapping) and "estimator" not in models:
        return [table(model) | {"name": name} for name, model in models.items()]
    several = isinstance(models, Sequence) and not isinstance(models, str)
    return [table(model) for model in (models if several else [models])]


def run(
    experiment: PathLike,
    workspace: PathLike | None = None,
    *,
    direct: bool = False,
    workers: int | None = None,
    forecast: bool = False,
    fresh: bool = False,
) -> Results:
    """As `walkfold run`. Failed cells raise nothing: see the result's `status` and `failures`."""
    place = Workspace.at(workspace)
    with progress() as update:
        ending = run_experiment(experiment, place, direct, workers, update, forecast, fresh)
    return Results(FolderRecord(place.run(ending.run_id)))


def retry(
    run: str | None = None,
    workspace: PathLike | None = None,
    *,
    fold: int | None = None,
    candidate: str | None = None,
    symbol: str | None = None,
    direct: bool = False,
    workers: int | None = None,
) -> Results:
    """As `walkfold retry`."""
    place, selection = Workspace.at(workspace), Selection(fold, candidate, symbol)
    with progress() as update:
        ending = retry_run(run, selection, place, direct, workers, update)
    return Results(FolderRecord(place.run(ending.run_id)))


def export(output: PathLike, run: str | None = None, workspace: PathLike | None = None) -> None:
    """As `walkfold export`."""
    from walkfold.tasks.runs.export import export_run

    export_run(Workspace.at(workspace), run, Path(output))


def connect(workspace: PathLike | None = None) -> "DuckDBPyConnection":
    """A DuckDB connection with every table. It blocks nothing, and sees later runs."""
    return Catalog.for_user(recover(Workspace.at(workspace))).define_all().connection
