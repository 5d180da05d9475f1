"""The flows. They can be scheduled, or called from a flow of the user's own."""

import re
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from prefect import flow
from prefect.artifacts import create_table_artifact
from prefect.runtime import flow_run

from walkfold.engine.keys import digest_of
from walkfold.engine.reading import ReadOptions
from walkfold.flows.runner import PrefectRunner
from walkfold.storage.record import FolderRecord
from walkfold.storage.workspace import Workspace
from walkfold.tasks.experiment import load_experiment
from walkfold.tasks.ingest import ingest_into
from walkfold.tasks.pipeline import Finish, Pipeline, no_progress
from walkfold.tasks.plan import Selection
from walkfold.tasks.runner import Progress

_ARTIFACT_ROWS = 200
_ARTIFACT_COLUMNS = ["rank", "candidate", "skill", "skill_vs_drift", "rmse", "ic", "hit_rate"]


@dataclass
class Observer:
    """What the command that launched a flow shares with it, which no flow parameter can carry."""

    progress: Progress = no_progress
    runner: PrefectRunner | None = None


OBSERVER: ContextVar[Observer] = ContextVar("observer")


class PartialRun(Exception):
    """The run is stored, but some of its cells are not done."""

    def __init__(self, message: str, finish: Finish | None = None) -> None:
        super().__init__(message)
        self.finish = finish


def _named_by_file() -> str:
    return Path(flow_run.parameters["experiment"]).stem


@flow(name="walkfold", flow_run_name=_named_by_file, persist_result=False)
def run_flow(
    experiment: str,
    workspace: str | None = None,
    workers: int | None = None,
    forecast: bool = False,
) -> Finish:
    """Ingests, builds targets, evaluates each fold × candidate, and aggregates."""
    return _conduct(workspace, workers, lambda p: p.run(load_experiment(experiment), forecast))


@flow(name="walkfold-retry", persist_result=False)
def retry_flow(
    run: str | None = None,
    fold: int | None = None,
    candidate: str | None = None,
    symbol: str | None = None,
    workspace: str | None = None,
    workers: int | None = None,
) -> Finish:
    """Computes the failed or unfinished cells that match. `run` is an id or an experiment."""
    selection = Selection(fold, candidate or None, symbol or None)
    return _conduct(workspace, workers, lambda pipeline: pipeline.retry(run or None, selection))


@flow(name="walkfold-ingest", persist_result=False)
def ingest_flow(
    sources: list[str], dataset: str, workspace: str | None = None, symbol: str | None = None
) -> int:
    """Loads bars, and gives the dataset's version."""
    work = partial(
        ingest_into, Workspace.at(workspace), dataset, sources, ReadOptions(symbol=symbol)
    )
    return PrefectRunner().step("ingest", work).version


def _conduct(path: str | None, workers: int | None, action: Callable[[Pipeline], Finish]) -> Finish:
    observer, workspace = OBSERVER.get(Observer()), Workspace.at(path)
    observer.runner = PrefectRunner()
    finish = action(Pipeline(workspace, observer.runner, observer.progress, workers))
    _publish(workspace, finish)
    if finish.status != "complete" or not finish.succeeded:
        cause = " ".join(finish.notes) or f"{finish.cells_failed:,} cells failed."
        cure = f"`walkfold status {finish.run_id}` gives the causes."
        raise PartialRun(f"Run {finish.run_id} is {finish.status}. {cause} {cure}", finish)
    return finish


def _publish(workspace: Workspace, finish: Finish) -> None:
    record = FolderRecord(workspace.run(finish.run_id))
    [verdict] = record.get("verdicts").to_pylist()
    # A key takes only a-z, 0-9 and dashes.
    slug = re.sub("[^a-z0-9]+", "-", finish.experiment.lower()).strip("-")
    suffix = "" if slug == finish.experiment else f"-{digest_of(finish.experiment)[:6]}"
    create_table_artifact(
        record.get("leaderboard", _ARTIFACT_COLUMNS).slice(0, _ARTIFACT_ROWS).to_pylist(),
        key=f"{slug}{suffix}-leaderboard".strip("-"),
        description=f"Run {finish.run_id}: **{verdict['verdict']}**. "
        f"`walkfold report {finish.run_id}` writes its report.",
    )
