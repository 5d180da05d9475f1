"""Makes a function a named Prefect task, which `--direct` calls as a plain function."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property, update_wrapper, wraps
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, Protocol, TypeVar

if TYPE_CHECKING:
    from prefect import Task

P = ParamSpec("P")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)
# Is told the step, and for the fan-out how many cells of how many are done.
Progress = Callable[[str, int, int], None]
# The most task runs that are under way at a time. Most wait for a core, a worker or Dask.
MOST_THREADS = 256


class TaskFuture(Protocol[R_co]):
    """Prefect's, or the standard library's."""

    def result(self) -> R_co: ...

    def add_done_callback(self, fn: Callable[[Any], None], /) -> None: ...


class TaskFailure(Exception):
    """Ends a task run as Failed, and lets the flow go on. Its notes go to the task run's log."""


@dataclass
class Session:
    """What a command shares with the flow that it starts, which no flow parameter can carry."""

    progress: Progress = lambda step, done, total: None
    # With these, the steps run without Prefect.
    threads: ThreadPoolExecutor | None = None
    flow_run_id: str | None = None
    task_runs: int = 0


_SESSION: ContextVar[Session] = ContextVar("session")


def session() -> Session:
    return _SESSION.get(Session())


@contextmanager
def in_session(progress: Progress | None = None, direct: bool = False) -> Iterator[Session]:
    own = Session(
        progress or Session.progress, ThreadPoolExecutor(MOST_THREADS) if direct else None
    )
    token = _SESSION.set(own)
    try:
        yield own
    finally:
        _SESSION.reset(token)
        if own.threads:
            own.threads.shutdown(cancel_futures=True)


class Step(Generic[P, R]):
    """Prefect is imported only when a flow calls it, as that also sets up the process's logging.

    Prefect walks through the dataclasses and collections that a task is given, so large values
    are passed as plain objects. It draws an edge wherever one task is given another's result.
    """

    def __init__(self, fn: Callable[P, R], name: str, run_name: str) -> None:
        self.fn, self._name, self._run_name = fn, name, run_name
        update_wrapper(self, fn)

    @cached_property
    def task(self) -> "Task[..., Any]":
        from prefect import get_run_logger, task
        from prefect.cache_policies import NO_CACHE
        from prefect.states import Failed

        @wraps(self.fn)
        def body(*arguments: Any, **named: Any) -> Any:
            try:
                return self.fn(*arguments, **named)
            except TaskFailure as failure:
                for note in getattr(failure, "__notes__", ()):
                    get_run_logger().error("%s", note)
                return Failed(message=str(failure))

        options: dict[str, Any] = {"cache_policy": NO_CACHE, "persist_result": False, "retries": 0}
        made: Task[..., Any] = task(name=self._name, task_run_name=self._run_name, **options)(body)
        return made

    def __call__(self, *arguments: P.args, **named: P.kwargs) -> R:
        if (now := session()).threads:
            return self.fn(*arguments, **named)
        now.task_runs += 1
        result: R = self.task(*arguments, **named)
        return result

    def submit(self, *arguments: Any, after: Sequence[TaskFuture[Any]] = ()) -> TaskFuture[R]:
        """`after` are task runs that have ended, well or not, and whose work this one takes up."""
        fn: Callable[..., R] = self.fn
        if (now := session()).threads:
            return now.threads.submit(fn, *arguments)
        from prefect import allow_failure

        now.task_runs += 1
        upstream: list[Any] = [allow_failure(future) for future in after]
        future: TaskFuture[R] = self.task.submit(*arguments, wait_for=upstream)
        return future


def task(name: str, run_name: str | None = None) -> Callable[[Callable[P, R]], Step[P, R]]:
    """`run_name` may name the function's parameters, as Prefect's `task_run_name` does."""
    return lambda fn: Step(fn, name, run_name or name)
