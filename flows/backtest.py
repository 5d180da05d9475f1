"""The flows. They can be scheduled, or called from a flow of the user's own."""

from pathlib import Path

from prefect import flow
from prefect.runtime import flow_run
from prefect.task_runners import ThreadPoolTaskRunner

from walkfold.experiment.experiment_file import load_experiment
from walkfold.flows.steps import backtest
from walkfold.ingest.options import ReadOptions
from walkfold.runtime import webhook
from walkfold.storage.runs import recover
from walkfold.storage.workspace import Workspace
from walkfold.tasks.artifacts import has_stale_report, publish_leaderboard, report
from walkfold.tasks.ingest import ingest_sources
from walkfold.tasks.runs.new_run import NewRun
from walkfold.tasks.runs.retry import Retry
from walkfold.tasks.runs.run import RunEnding
from walkfold.tasks.runs.selection import Selection
from walkfold.tasks.step import MOST_THREADS

_THREADS: ThreadPoolTaskRunner[object] = ThreadPoolTaskRunner(max_workers=MOST_THREADS)


def _named_by_file() -> str:
    return Path(flow_run.parameters["experiment"]).stem


def _named_by_selection() -> str:
    given = {name: value for name, value in flow_run.parameters.items() if value not in (None, "")}
    parts = [f"retry {given.get('run', 'latest')}", given.get("candidate"), given.get("symbol")]
    parts.insert(1, f"fold {given['fold']}" if "fold" in given else None)
    return " · ".join(filter(None, parts))


@flow(name="walkfold", flow_run_name=_named_by_file, task_runner=_THREADS, persist_result=False)
def run_flow(
    experiment: str,
    workspace: str | None = None,
    workers: int | None = None,
    forecast: bool = False,
    fresh: bool = False,
) -> RunEnding:
    """Ingests, builds targets, evaluates each fold × candidate, and aggregates."""
    place = Workspace.at(workspace)
    with NewRun(load_experiment(experiment), place, workers, forecast, fresh) as run:
        ending = backtest(run)
    publish_leaderboard(place, ending)
    return ending.or_raise()


@flow(
    name="walkfold-nightly",
    flow_run_name=_named_by_file,
    task_runner=_THREADS,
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
    with NewRun(load_experiment(experiment), place, workers, forecast=True) as run:
        ending = backtest(run)
    publish_leaderboard(place, ending)
    return report(place, ending).or_raise()


@flow(
    name="walkfold-retry",
    flow_run_name=_named_by_selection,
    task_runner=_THREADS,
    persist_result=False,
)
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
    place = recover(Workspace.at(workspace))
    selection = Selection(fold, candidate or None, symbol or None)
    with Retry(place, run or None, selection, workers) as retry:
        ending = retry.needless() or backtest(retry)
    publish_leaderboard(place, ending)
    if has_stale_report(place, ending):
        ending = report(place, ending)
    return ending.or_raise()


@flow(name="walkfold-ingest", persist_result=False)
def ingest_flow(
    sources: list[str], dataset: str, workspace: str | None = None, symbol: str | None = None
) -> int:
    """Loads bars, and gives the dataset's version."""
    return ingest_sources(Workspace.at(workspace), dataset, sources, ReadOptions(symbol=symbol))
