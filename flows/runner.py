"""Carries out a run's steps as Prefect task runs."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from typing import Any, Generic

import numpy as np
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture
from prefect.runtime import flow_run
from prefect.task_runners import ThreadPoolTaskRunner

from walkfold.engine.outcome import Outcome, Status
from walkfold.tasks.evaluate import Job, evaluate
from walkfold.tasks.runner import T
from walkfold.tasks.workers import Workers


class Parcel(Generic[T]):
    """Hides a large value from Prefect, which would walk it and keep it for the whole flow."""

    def __init__(self, value: T) -> None:
        self._held = [value]

    def take(self) -> T:
        return self._held.pop()


class CellsFailed(Exception):
    """Fails the task run, and still carries the cells that succeeded."""

    def __init__(self, message: str, outcomes: Parcel[list[Outcome]] | None = None) -> None:
        super().__init__(message)
        self.outcomes = outcomes


@task(cache_policy=NO_CACHE, persist_result=False, retries=0)
def _step(work: Callable[[], Any]) -> Parcel[Any]:
    return Parcel(work())


@task(
    name="evaluate", task_run_name="{name}", cache_policy=NO_CACHE, persist_result=False, retries=0
)
def _evaluate(name: str, work: Parcel[tuple[Job, Workers]]) -> Parcel[list[Outcome]]:
    job, workers = work.take()
    return reported(job, evaluate(job, workers))


def reported(job: Job, outcomes: list[Outcome]) -> Parcel[list[Outcome]]:
    """Inside a task run: raises if any of its own cells failed."""
    if len(failed := np.flatnonzero(outcomes[0].status == Status.failed.value)):
        note, symbols = outcomes[0].notes[failed[0]], job.study.panel.bars.symbols
        error = CellsFailed(
            f"{len(failed)} of {len(job.symbols)} failed. {symbols[failed[0]]}: {note.error}",
            Parcel(outcomes),
        )
        error.add_note(note.traceback or "")
        raise error
    return Parcel(outcomes)


class PrefectRunner:
    """Lives inside one flow run."""

    def __init__(self) -> None:
        self.flow_run_id: str | None = flow_run.id
        self.task_runs = 0
        self._stack = ExitStack()
        self._threads: ThreadPoolTaskRunner[Any] | None = None

    def step(self, name: str, work: Callable[[], T]) -> T:
        self.task_runs += 1
        parcel: Parcel[T] = _step.with_options(name=name, task_run_name=name)(work)
        return parcel.take()

    def capacity(self, workers: Workers) -> int:
        return 16 * workers.count

    def submit(self, job: Job, workers: Workers) -> Future[list[Outcome]]:
        self.task_runs += 1
        self._threads = self._threads or self._stack.enter_context(
            ThreadPoolTaskRunner(max_workers=workers.count)
        )
        parameters = {"name": job.name, "work": Parcel((job, workers))}
        result: Future[list[Outcome]] = Future()

        def deliver(done: PrefectFuture[Any]) -> None:
            try:
                value = done.wrapped_future.result().data  # type: ignore[attr-defined]
                value = getattr(value, "result", value)
                parcel = value.outcomes if isinstance(value, CellsFailed) else value
                if not isinstance(parcel, Parcel):
                    raise value
                result.set_result(parcel.take())
            except BaseException as error:
                result.set_exception(error)

        self._threads.submit(_evaluate, parameters).add_done_callback(deliver)
        return result

    def close(self) -> None:
        self._stack.close()
