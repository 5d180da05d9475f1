"""What the steps of one run share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from threading import Semaphore
from typing import TYPE_CHECKING, Any, Self

from walkfold.engine.bars import Bars
from walkfold.engine.digests import as_json
from walkfold.engine.errors import missing_extra
from walkfold.engine.outcome import Outcome
from walkfold.engine.splits.schemes import Layout
from walkfold.experiment.experiment_file import ExperimentFile, stored_form
from walkfold.experiment.models import CandidateSet, expand_models
from walkfold.experiment.spec import Experiment
from walkfold.runtime.jobs import Job, run_job
from walkfold.runtime.workers.pool import Workers
from walkfold.storage.fits import Fits
from walkfold.storage.record import Record
from walkfold.storage.reusable import ReusableCells
from walkfold.tasks.runs.selection import Selection
from walkfold.tasks.step import MOST_THREADS, session

if TYPE_CHECKING:
    from walkfold.runtime.dask.cluster import Cluster

Row = dict[str, Any]


@dataclass(frozen=True)
class RunEnding:
    run_id: str
    experiment: str
    status: str
    cells_failed: int = 0
    # Whether all that was asked for succeeded. A retry may succeed and leave the run partial.
    succeeded: bool = True
    notes: tuple[str, ...] = ()

    def or_raise(self) -> Self:
        """Prefect would call a flow run that returns Completed, whatever became of its tasks."""
        if self.status == "complete" and self.succeeded:
            return self
        said = [f"Run {self.run_id} is {self.status}.", *self.notes]
        if n := self.cells_failed:
            cells = "1 cell" if n == 1 else f"{n:,} cells"
            said.append(f"{cells} failed; `walkfold status {self.run_id}` gives the causes.")
        raise PartialRun(" ".join(said), self)


class PartialRun(Exception):
    """The run is stored, but some of its cells are not done."""

    def __init__(self, message: str, ending: RunEnding | None = None) -> None:
        super().__init__(message)
        self.ending = ending


class RunBars:
    """The bars of the experiment's own dataset and of those that it joins, loaded when needed."""

    def __init__(self, run: "Run") -> None:
        self.run = run

    @cached_property
    def datasets(self) -> Mapping[str, Bars]:
        return self.run.datasets()


class Run(ABC):
    """A context that holds the workers and, for a run in a workspace, its lock and its draft."""

    experiment: ExperimentFile
    candidate_set: CandidateSet
    workers: Workers
    fits: Fits
    now: int
    layout: Layout | None = None  # of the folds, if an earlier run has laid them
    selection: Selection | None = None
    forecasts = False

    def __init__(self, workers: int | None) -> None:
        self._asked_workers, self._stack, self._session = workers, ExitStack(), session()
        self.progress = self._session.progress
        self.reusable = ReusableCells()
        if not self._session.threads:
            from prefect.runtime import flow_run

            self._session.flow_run_id = flow_run.id

    def __enter__(self) -> Self:
        with self._stack:
            self._open()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        self.workers.close()  # first, as task runs may be waiting for them
        self._stack.__exit__(*error)

    @property
    def spec(self) -> Experiment:
        return self.experiment.spec

    @property
    @abstractmethod
    def record(self) -> Record:
        """Where its tables go."""

    @property
    def checkpoints(self) -> Record | None:
        return None

    @property
    def root_run_id(self) -> str:
        return self.record.run_id

    @abstractmethod
    def _open(self) -> None: ...

    def read_sources(self) -> None:  # noqa: B027 - only a new run has any to read
        pass

    @abstractmethod
    def datasets(self) -> Mapping[str, Bars]: ...

    def repeats(self) -> bool:
        """Whether every table would be the last run's."""
        return False

    def note_plan(self, folds: int, layout: Layout | None) -> None:  # noqa: B027
        """Before any cell is stored, so that a run that stops can be retried."""

    @abstractmethod
    def commit(self, ending: Row, forecasts: Sequence[Row], open_fits: Sequence[int]) -> None:
        """`ending` has the last columns of `runs`. `open_fits` are the keys of those to keep."""

    @property
    def most_tasks(self) -> int:
        """How many to keep submitted."""
        width = self._cluster.threads if self._cluster else self.workers.count
        # Prefect shows a task run that waits for a core as Running, and many slow each other.
        depth = 16 if self._session.threads else 2
        return min(depth * width, MOST_THREADS - self.workers.count - 1)

    def compute(self, job: Job) -> list[Outcome]:
        """Blocks, and is called from many threads."""
        if self._cluster:
            return self._cluster.evaluate(self.workers.files, job)
        if job.learner.recipes:
            return self._queue.submit(run_job, job, self.workers).result()
        with self._cores:
            return run_job(job, self.workers)

    def _start_workers(self) -> None:
        self.workers = self._stack.enter_context(
            Workers(self._asked_workers or self.spec.run.workers)
        )
        self._cores = Semaphore(self.workers.count)
        # Slow fits are served in order, so that early folds are finished and stored first.
        self._queue = ThreadPoolExecutor(self.workers.count)
        self._stack.callback(self._queue.shutdown, cancel_futures=True)

    def _expand_models(self) -> CandidateSet:
        return expand_models(self.experiment, self.workers)

    def _opening(self) -> Row:
        """The columns of `runs` that are known at the start."""
        return {
            "experiment": self.spec.name,
            "dataset": self.spec.dataset,
            "spec": as_json(stored_form(self.spec)),
            "leaky": not self.spec.split.purge,
            "trains_on_later_data": self.spec.split.trains_on_later_data,
            "prefect_flow_run_id": self._session.flow_run_id,
        }

    @cached_property
    def _cluster(self) -> "Cluster | None":
        if self._session.threads or not self.spec.run.dask:
            return None
        try:
            from walkfold.runtime.dask.cluster import Cluster
        except ImportError:
            raise missing_extra("`run.dask`", "dask") from None
        return self._stack.enter_context(closing(Cluster(self.spec.run.dask)))
