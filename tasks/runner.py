"""What carries out a run's steps: plain threads here, or Prefect in `walkfold.flows`."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, Protocol, TypeVar

from walkfold.engine.outcome import Outcome
from walkfold.engine.threads import at_once
from walkfold.runtime.workers.pool import Workers

if TYPE_CHECKING:
    from walkfold.tasks.evaluate import Job

T = TypeVar("T")
# Is told the step, and for the fan-out how many cells of how many are done.
Progress = Callable[[str, int, int], None]


class Runner(Protocol):
    @property
    def flow_run_id(self) -> str | None: ...

    def step(self, name: str, work: Callable[[], T]) -> T: ...

    def capacity(self, workers: Workers) -> int:
        """How many tasks to keep submitted."""

    def submit(self, job: "Job", workers: Workers) -> "Future[list[Outcome]]": ...

    def close(self) -> None: ...


class DirectRunner:
    flow_run_id = None
    # Handing a smaller job to a thread takes longer than doing it.
    _WORTH_A_THREAD = 10_000

    def __init__(self) -> None:
        self._threads: ThreadPoolExecutor | None = None

    def step(self, name: str, work: Callable[[], T]) -> T:
        return work()

    def capacity(self, workers: Workers) -> int:
        return 16 * workers.count

    def submit(self, job: "Job", workers: Workers) -> "Future[list[Outcome]]":
        from walkfold.tasks.evaluate import evaluate

        work = job.fold.size + len(job.symbols) * len(job.problem.matrix) ** 2
        if job.candidates[0].stage is None and work < self._WORTH_A_THREAD:
            return at_once(partial(evaluate, job, workers))
        self._threads = self._threads or ThreadPoolExecutor(workers.count)
        return self._threads.submit(evaluate, job, workers)

    def close(self) -> None:
        if self._threads:
            self._threads.shutdown(cancel_futures=True)
