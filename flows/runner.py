"""Carries out a run's steps as Prefect task runs."""

from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any, Generic

import numpy as np
from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.runtime import flow_run
from prefect.states import Failed
from prefect.task_runners import ThreadPoolTaskRunner

from walkfold.engine.errors import missing_extra
from walkfold.engine.outcome import Outcome, Status
from walkfold.tasks.evaluate import Job, evaluate
from walkfold.tasks.runner import T
from walkfold.tasks.workers import Workers

if TYPE_CHECKING:
    from walkfold.flows.cluster import Cluster


class Parcel(Generic[T]):
    """Hides a large value from Prefect, which would walk it and keep it for the whole flow."""

    def __init__(self, value: T) -> None:
        self._held = [value]

    def take(self) -> T:
        return self._held.pop()


_Work = tuple[Job, Callable[[Job], list[Outcome]], Future[list[Outcome]]]


@task(cache_policy=NO_CACHE, persist_result=False, retries=0)
def _step(work: Callable[[], Any]) -> Parcel[Any]:
    return Parcel(work())


@task(
    name="evaluate", task_run_name="{name}", cache_policy=NO_CACHE, persist_result=False, retries=0
)
def _evaluate(name: str, work: Parcel[_Work]) -> State[None] | None:
    """The cells go back by their own future, as a failed task run has some that succeeded."""
    job, compute, result = work.take()
    try:
        outcomes = compute(job)
    except BaseException as error:
        result.set_exception(error)
        raise
    state = _failure(job, outcomes[0])
    result.set_result(outcomes)
    return state


def _failure(job: Job, outcome: Outcome) -> State[None] | None:
    if not len(failed := np.flatnonzero(outcome.status == Status.failed.value)):
        return None
    note, symbol = outcome.notes[failed[0]], job.study.panel.bars.symbols[failed[0]]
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
        self._threads: ThreadPoolTaskRunner[Any] | None = None
        self._cluster: Cluster | None = None

    def step(self, name: str, work: Callable[[], T]) -> T:
        self.task_runs += 1
        parcel: Parcel[T] = _step.with_options(name=name, task_run_name=name)(work)
        return parcel.take()

    def capacity(self, workers: Workers) -> int:
        return 16 * self._width(workers)

    def submit(self, job: Job, workers: Workers) -> Future[list[Outcome]]:
        if not self._threads:
            # On a cluster, each of its threads has a second task on the way.
            count = self._width(workers) * (2 if self._dask else 1)
            self._threads = self._stack.enter_context(ThreadPoolTaskRunner(max_workers=count))
        remote = None if job.ready else self._cluster
        compute = remote.evaluate if remote else partial(evaluate, workers=workers)
        result: Future[list[Outcome]] = Future()

        def ended(_: object) -> None:
            if not result.done():  # Prefect never called the task's function
                result.set_exception(CancelledError(f"Prefect did not start {name}"))

        name, self.task_runs = job.name, self.task_runs + 1
        parameters = {"name": name, "work": Parcel((job, compute, result))}
        self._threads.submit(_evaluate, parameters).add_done_callback(ended)
        return result

    def close(self) -> None:
        with self._stack:
            if self._cluster:  # first, as the threads may be waiting for it
                self._cluster.close()

    def _width(self, workers: Workers) -> int:
        if not self._dask:
            return workers.count
        if not self._cluster:
            try:
                from walkfold.flows.cluster import Cluster
            except ImportError:
                raise missing_extra("`run.dask`", "dask") from None
            self._cluster = Cluster(self._dask)
        return self._cluster.threads
