"""Runs and retries, through Prefect or directly, for the CLI and the Python API alike."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from walkfold.engine.errors import WalkfoldError
from walkfold.experiment.experiment_file import load_experiment
from walkfold.runtime.api.launch import launch
from walkfold.storage.workspace import Workspace

if TYPE_CHECKING:
    from walkfold.tasks.pipeline import RunEnding
    from walkfold.tasks.plan import Selection
    from walkfold.tasks.runner import Progress


def run_experiment(
    path: str | os.PathLike[str],
    workspace: Workspace,
    direct: bool,
    workers: int | None,
    progress: "Progress",
    forecast: bool = False,
    fresh: bool = False,
) -> "RunEnding":
    experiment = load_experiment(path)  # a mistake in the file need not wait for a server
    if forecast and experiment.spec.target.horizons == (0,):
        raise WalkfoldError(f"{path}: horizon 0 has nothing ahead to forecast. Use `walkfold run`.")
    if not direct:
        file = str(Path(path).expanduser().resolve())
        options = {"workers": workers, "forecast": forecast, "fresh": fresh}
        return launch("run_flow", workspace, progress, experiment=file, **options)
    from walkfold.tasks.pipeline import Pipeline

    return Pipeline(workspace, progress=progress, workers=workers).run(experiment, forecast, fresh)


def retry_run(
    run: str | None,
    selection: "Selection",
    workspace: Workspace,
    direct: bool,
    workers: int | None,
    progress: "Progress",
) -> "RunEnding":
    from walkfold.storage.runs import recover
    from walkfold.tasks.pipeline import Pipeline

    pipeline = Pipeline(recover(workspace), progress=progress, workers=workers)
    if direct:
        return pipeline.retry(run, selection)
    pipeline.to_retry(run)
    return launch("retry_flow", workspace, progress, run=run, workers=workers, **vars(selection))
