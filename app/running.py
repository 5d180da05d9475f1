"""Runs and retries, through Prefect or directly, for the CLI and the Python API alike."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from walkfold.engine.errors import WalkfoldError
from walkfold.experiment.experiment_file import load_experiment
from walkfold.runtime.api.launch import launch
from walkfold.storage.workspace import Workspace
from walkfold.tasks.step import Progress, in_session

if TYPE_CHECKING:
    from walkfold.tasks.runs.run import RunEnding
    from walkfold.tasks.runs.selection import Selection


def run_experiment(
    path: str | os.PathLike[str],
    workspace: Workspace,
    direct: bool,
    workers: int | None,
    progress: Progress,
    forecast: bool = False,
    fresh: bool = False,
) -> "RunEnding":
    experiment = load_experiment(path)  # a mistake in the file need not wait for a server
    if forecast and experiment.spec.target.horizons == (0,):
        raise WalkfoldError(f"{path}: horizon 0 has nothing ahead to forecast. Use `walkfold run`.")
    if forecast and experiment.spec.target.custom:
        from walkfold.experiment.models import target_of
        from walkfold.runtime.workers.pool import Workers

        with Workers(1) as pool:
            target_of(experiment, pool).require_close("A forecast")
    if not direct:
        file = str(Path(path).expanduser().resolve())
        options = {"workers": workers, "forecast": forecast, "fresh": fresh}
        return launch("run_flow", workspace, progress, experiment=file, **options)
    # Only here, so that a server starts before these slow imports.
    from walkfold.flows.steps import backtest
    from walkfold.tasks.runs.new_run import NewRun

    with (
        in_session(progress, direct=True),
        NewRun(experiment, workspace, workers, forecast, fresh) as run,
    ):
        return backtest(run)


def retry_run(
    run: str | None,
    selection: "Selection",
    workspace: Workspace,
    direct: bool,
    workers: int | None,
    progress: Progress,
) -> "RunEnding":
    from walkfold.flows.steps import backtest
    from walkfold.storage.runs import recover
    from walkfold.tasks.runs.retry import Parent, Retry

    Parent.find(recover(workspace), run)  # a run that cannot be retried need not wait for a server
    if not direct:
        return launch(
            "retry_flow", workspace, progress, run=run, workers=workers, **vars(selection)
        )
    with in_session(progress, direct=True), Retry(workspace, run, selection, workers) as retry:
        return retry.needless() or backtest(retry)
