"""The flows. They can be scheduled, or called from a flow of the user's own."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from prefect import flow
from prefect.runtime import flow_run

from walkfold.experiment.experiment_file import load_experiment
from walkfold.flows.runner import PrefectRunner
from walkfold.ingest.options import ReadOptions
from walkfold.runtime import webhook
from walkfold.storage.runs import find_run, recover
from walkfold.storage.workspace import Workspace
from walkfold.tasks.artifacts import publish_leaderboard, publish_report, report_path
from walkfold.tasks.data.update import ingest_into
from walkfold.tasks.pipeline import Pipeline, RunEnding, no_progress
from walkfold.tasks.plan import Selection
from walkfold.tasks.runner import Progress


@dataclass
class Observer:
    """What the command that launched a flow shares with it, which no flow parameter can carry."""

    progress: Progress = no_progress
    runner: PrefectRunner | None = None


OBSERVER: ContextVar[Observer] = ContextVar("observer")


class PartialRun(Exception):
    """The run is stored, but some of its cells are not done."""

    def __init__(self, message: str, finish: RunEnding | None = None) -> None:
        super().__init__(message)
        self.finish = finish


def _named_by_file() -> str:
    return Path(flow_run.parameters["experiment"]).stem


def _named_by_selection() -> str:
    given = {name: value for name, value in flow_run.parameters.items() if value not in (None, "")}
    parts = [f"retry {given.get('run', 'latest')}", given.get("candidate"), given.get("symbol")]
    parts.insert(1, f"fold {given['fold']}" if "fold" in given else None)
    return " · ".join(filter(None, parts))


@flow(name="walkfold", flow_run_name=_named_by_file, persist_result=False)
def run_flow(
    experiment: str,
    workspace: str | None = None,
    workers: int | None = None,
    forecast: bool = False,
    fresh: bool = False,
) -> RunEnding:
    """Ingests, builds targets, evaluates each fold × candidate, and aggregates."""
    return _judged(_run(experiment, Workspace.at(workspace), workers, forecast, fresh))


@flow(
    name="walkfold-nightly",
    flow_run_name=_named_by_file,
    persist_result=False,
    on_failure=[webhook.on_failure],
    on_crashed=[webhook.on_failure],
)
def nightly_flow(
    experiment: str, workspace: str | None = None, workers: int | None = None
) -> RunEnding:
    """Brings the backtest up to date, issues the forecasts and writes the report.

    Args:
        experiment: The experiment file. It is read again at each run.
        workspace: The folder that holds the bars and runs.
        workers: At most, and by default, the cores.
    """
    place = Workspace.at(workspace)
    return _judged(_reported(place, _run(experiment, place, workers, forecast=True)))


@flow(name="walkfold-retry", flow_run_name=_named_by_selection, persist_result=False)
def retry_flow(
    run: str | None = None,
    fold: int | None = None,
    candidate: str | None = None,
    symbol: str | None = None,
    workspace: str | None = None,
    workers: int | None = None,
) -> RunEnding:
    """Computes the failed or unfinished cells that match.

    Args:
        run: A run's id or an experiment's name. By default, the latest run.
        fold: Only this fold. Folds count from 0, and the holdout is -1.
        candidate: Only this candidate, or this model's.
        symbol: Only this symbol.
        workspace: The folder that holds the bars and runs.
        workers: At most, and by default, the cores.
    """
    place, run = Workspace.at(workspace), run or None
    selection = Selection(fold, candidate or None, symbol or None)
    _, manifest = Pipeline(recover(place)).to_retry(run)
    dask = manifest.experiment(place).spec.run.dask
    finish = _conduct(place, workers, dask, lambda pipeline: pipeline.retry(run, selection))
    # A night's report would go on showing the failure that this has repaired.
    latest = find_run(place, finish.experiment).run_id == finish.run_id
    if latest and report_path(place, finish.experiment).exists():
        finish = _reported(place, finish)
    return _judged(finish)


@flow(name="walkfold-ingest", persist_result=False)
def ingest_flow(
    sources: list[str], dataset: str, workspace: str | None = None, symbol: str | None = None
) -> int:
    """Loads bars, and gives the dataset's version."""
    work = partial(
        ingest_into, Workspace.at(workspace), dataset, sources, ReadOptions(symbol=symbol)
    )
    return PrefectRunner().step("ingest", work).version


def _run(
    path: str, workspace: Workspace, workers: int | None, forecast: bool, fresh: bool = False
) -> RunEnding:
    experiment = load_experiment(path)
    dask = experiment.spec.run.dask
    return _conduct(
        workspace, workers, dask, lambda pipeline: pipeline.run(experiment, forecast, fresh)
    )


def _conduct(
    workspace: Workspace,
    workers: int | None,
    dask: str | None,
    action: Callable[[Pipeline], RunEnding],
) -> RunEnding:
    observer = OBSERVER.get(Observer())
    observer.runner = PrefectRunner(dask)
    finish = action(Pipeline(workspace, observer.runner, observer.progress, workers))
    publish_leaderboard(workspace, finish.run_id, finish.experiment)
    return finish


def _reported(workspace: Workspace, finish: RunEnding) -> RunEnding:
    """The run is stored by now, so a report that fails is one more fault and hides no other."""
    runner = OBSERVER.get(Observer()).runner or PrefectRunner()
    try:
        runner.step("report", partial(publish_report, workspace, finish.run_id, finish.experiment))
    except Exception as error:
        note = f"The report was not written: {type(error).__name__}: {error}."
        return replace(finish, succeeded=False, notes=(*finish.notes, note))
    return finish


def _judged(finish: RunEnding) -> RunEnding:
    """Prefect would call a flow run that returns Completed, whatever became of its tasks."""
    if finish.status == "complete" and finish.succeeded:
        return finish
    said = [f"Run {finish.run_id} is {finish.status}.", *finish.notes]
    if n := finish.cells_failed:
        cells = "1 cell" if n == 1 else f"{n:,} cells"
        said.append(f"{cells} failed; `walkfold status {finish.run_id}` gives the causes.")
    raise PartialRun(" ".join(said), finish)
