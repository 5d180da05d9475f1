"""Carries out a run's steps as Prefect task runs."""

from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import copy_context
from functools import partial
from threading import Semaphore
from typing import TYPE_CHECKING, Any, Generic
from uuid import UUID

import numpy as np
from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State, TaskRun
from prefect.context import TagsContext
from prefect.results import ResultRecord, ResultRecordMetadata  # type: ignore[attr-defined]
from prefect.runtime import flow_run
from prefect.states import Completed, Failed, Pending
from prefect.task_engine import run_task_sync

from walkfold.engine.errors import missing_extra
from walkfold.engine.outcome import Outcome, Status
from walkfold.runtime.workers.pool import Workers
from walkfold.tasks.evaluate import Job, evaluate
from walkfold.tasks.runner import T

if TYPE_CHECKING:
    from walkfold.runtime.dask.cluster import Cluster


class Parcel(Generic[T]):
    """Hides a large value from Prefect, which would walk it and keep it for the whole flow."""

    def __init__(self, value: T) -> None:
        self._held = [value]

    def take(self) -> T:
        return self._held.pop()


_Work = tuple[Job, Callable[[Job], list[Outcome]], Future[list[Outcome]]]
# Given none, Prefect makes a record for each task run, and resolves a path for it on the disk.
_NO_RESULT = ResultRecord(result=None, metadata=ResultRecordMetadata())


@task(cache_policy=NO_CACHE, persist_result=False, retries=0)
def _step(work: Callable[[], Any]) -> Parcel[Any]:
    return Parcel(work())


@task(name="evaluate", cache_policy=NO_CACHE, persist_result=False, retries=0)
def _evaluate(work: Parcel[_Work]) -> State[Any]:
    """The cells go back by their own future, as a failed task run has some that succeeded."""
    job, compute, result = work.take()
    try:
        outcomes = compute(job)
    except BaseException as error:
        result.set_exception(error)
        raise
    state = _failure(job, outcomes[0]) or Completed(data=_NO_RESULT)
    result.set_result(outcomes)
    return state


def _failure(job: Job, outcome: Outcome) -> State[None] | None:
    if not len(failed := np.flatnonzero(outcome.status == Status.failed.value)):
        return None
    note, symbol = outcome.notes[failed[0]], job.problem.panel.bars.symbols[failed[0]]
    if note.traceback:
        get_run_logger().error("%s: %s\n\n%s", symbol, note.error, note.traceback)
    return Failed(
        message=f"{len(failed)} of {len(job.symbols)} symbols failed. {symbol}: {note.error}"
    )


class PrefectRunner:
    """Lives inside one flow run. With a Dask scheduler's address, the fits happen there."""

    def __init__(self, dask: str | None = None) -> None:
        self.flow_run_id: str | None = flow_run.id
        self.task_runs = 0
        self._dask = dask
        self._stack = ExitStack()
        self._threads: ThreadPoolExecutor | None = None
        self._cluster: Cluster | None = None

    def step(self, name: str, work: Callable[[], T]) -> T:
        self.task_runs += 1
        parcel: Parcel[T] = _step.with_options(name=name, task_run_name=name)(work)
        return parcel.take()

    def capacity(self, workers: Workers) -> int:
        return 16 * self._width(workers)

    def submit(self, job: Job, workers: Workers) -> Future[list[Outcome]]:
        if not self._threads:
            # For each core, one task computes while the next is in Prefect's or Dask's hands.
            self._threads = ThreadPoolExecutor(2 * self._width(workers))
            self._cores = Semaphore(workers.count)
            self._stack.callback(self._threads.shutdown, cancel_futures=True)
        remote = None if job.ready else self._cluster
        compute: Callable[[Job], list[Outcome]] = (
            partial(remote.evaluate, workers.files)
            if remote
            else partial(self._evaluate_here, workers)
        )
        result: Future[list[Outcome]] = Future()

        def ended(_: object) -> None:
            if not result.done():  # Prefect never called the task's function
                result.set_exception(CancelledError(f"Prefect did not start {name}"))

        name, self.task_runs = job.name, self.task_runs + 1
        work = Parcel((job, compute, result))
        self._threads.submit(copy_context().run, self._run, name, work).add_done_callback(ended)
        return result

    def close(self) -> None:
        with self._stack:
            if self._cluster:  # first, as the threads may be waiting for it
                self._cluster.close()

    def _evaluate_here(self, workers: Workers, job: Job) -> list[Outcome]:
        with self._cores:
            return evaluate(job, workers)

    def _run(self, name: str, work: Parcel[_Work]) -> None:
        """Prefect reports no Pending state for a task run that it is handed. That state lasts a
        moment, and would be a third of a fan-out's events, which cost more than tuned fits do."""
        pending: Any = Pending()
        task_run = TaskRun(
            name=name,
            flow_run_id=UUID(self.flow_run_id),
            task_key=_evaluate.task_key,
            dynamic_key=pending.id.hex,
            tags=list(TagsContext.get().current_tags),
            state=pending,
            expected_start_time=pending.timestamp,
        )
        run_task_sync(_evaluate, task_run=task_run, parameters={"work": work}, return_type="state")

    def _width(self, workers: Workers) -> int:
        if not self._dask:
            return workers.count
        if not self._cluster:
            try:
                from walkfold.runtime.dask.cluster import Cluster
            except ImportError:
                raise missing_extra("`run.dask`", "dask") from None
            self._cluster = Cluster(self._dask)
        return self._cluster.threads
