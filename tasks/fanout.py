"""Submits each fold's tasks, and stores their cells as they arrive."""

import time
from collections import Counter, deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from queue import Empty, SimpleQueue

import numpy as np

from walkfold.engine.digests import digest_of
from walkfold.engine.outcome import Outcome, Status
from walkfold.engine.threads import WORTH_A_THREAD, at_once
from walkfold.experiment.spec import RunSection
from walkfold.runtime.workers.pool import Workers
from walkfold.storage.cells import Slot, put_cells
from walkfold.storage.record import Record
from walkfold.tasks.evaluate import Job, Preparer, Shared
from walkfold.tasks.plan import FOLD_KINDS, FoldPlan, Planner
from walkfold.tasks.runner import Progress, Runner
from walkfold.tasks.tables.fold_tables import put_losses, put_rows

# A fold that finishes sooner than this is written once, whole.
_CHECKPOINT_SECONDS = 1.0


@dataclass(eq=False)
class _OpenFold:
    plan: FoldPlan
    shared: Shared
    slots: dict[str, Slot]
    waiting: int
    unsaved: list[Slot] = field(default_factory=list)
    unsaved_since: float = 0.0


@dataclass(eq=False)
class FanOut:
    planner: Planner
    record: Record
    checkpoints: Record | None
    runner: Runner
    workers: Workers
    settings: RunSection
    progress: Progress
    # Cells by what became of them, with `selected_failed` for those that failed in this run.
    cells: Counter[str] = field(default_factory=Counter)
    unranked: Counter[str] = field(default_factory=Counter)  # by candidate, the cells it lacks
    parts: dict[int, str] = field(default_factory=dict)  # by fold

    def __post_init__(self) -> None:
        self._problem = self.planner.fold_set.problem
        self._preparer = Preparer(self._problem)
        self._running: dict[Future[list[Outcome]], tuple[_OpenFold, Job]] = {}
        self._arrived: SimpleQueue[Future[list[Outcome]]] = SimpleQueue()
        self._open: list[_OpenFold] = []
        self._writes: deque[Future[None]] = deque()
        self._done = self._total = 0

    def run(self, plans: Sequence[FoldPlan]) -> None:
        self._total += sum(plan.count(plan.todo) for plan in plans)
        capacity = self.runner.capacity(self.workers)
        self._writers = ThreadPoolExecutor(self.workers.count)
        try:
            for plan in plans:
                if plan.linked:
                    self._link(plan)
                    continue
                for opened, job in self._start(plan):
                    self._collect(until=capacity)
                    self._submit(opened, job)
            self._collect(until=0)
            while self._writes:
                self._writes.popleft().result()
        except KeyboardInterrupt:
            with suppress(OSError):
                self._checkpoint(older_than=0)
            raise
        finally:
            self._writers.shutdown()

    def _link(self, plan: FoldPlan) -> None:
        self.planner.finished.link(self.record, *(f"{kind}-{plan.part}" for kind in FOLD_KINDS))
        self.parts[plan.fold.number] = plan.part
        self.cells.update(reused=plan.count(plan.reuse), skipped=plan.count(~plan.reuse))

    def _start(self, plan: FoldPlan) -> list[tuple[_OpenFold, Job]]:
        fold, slots = plan.fold, {}
        shared = self._preparer.prepare(fold, plan.candidates, plan.todo)
        groups: dict[object, list[int]] = {}
        blank = Outcome.empty(fold)  # never filled: a task's own outcome takes its place
        for i, candidate in enumerate(plan.candidates):
            outcome = (
                Outcome.empty(fold) if (plan.failed_before[i] | plan.reuse[i]).any() else blank
            )
            origins = np.full(len(fold.entered), None)
            slot = slots[candidate.id] = Slot(candidate, plan.keys[i], outcome, origins)
            for done, earlier in ((False, plan.failed_before[i]), (True, plan.reuse[i])):
                if earlier.any():
                    symbols = np.flatnonzero(earlier)
                    self.planner.finished.restore(
                        slot, fold, symbols, plan.places[i, symbols], done
                    )
            if plan.todo[i].any():
                groups.setdefault((candidate.shares or i, plan.todo[i].tobytes()), []).append(i)
        opened = _OpenFold(plan, shared, slots, waiting=sum(map(len, groups.values())))
        self._open.append(opened)
        self._finish(opened)
        jobs = []
        for group in groups.values():
            most_trees_first = sorted((plan.candidates[i] for i in group), key=lambda c: -c.trees)
            symbols = np.flatnonzero(plan.todo[group[0]])
            jobs.append(Job(self._problem, shared, tuple(most_trees_first), symbols, self.settings))
        return [(opened, job) for job in jobs]

    def _submit(self, opened: _OpenFold, job: Job) -> None:
        future = self.runner.submit(job, self.workers)
        self._running[future] = opened, job
        future.add_done_callback(self._arrived.put)

    def _collect(self, until: int) -> None:
        """Takes what has arrived, and waits while more than `until` tasks are out."""
        while len(self._running) > until or not self._arrived.empty():
            with suppress(Empty):
                future = self._arrived.get(timeout=_CHECKPOINT_SECONDS / 4)
                self._receive(*self._running.pop(future), future.result())
            self._checkpoint(older_than=_CHECKPOINT_SECONDS)
            while self._writes and self._writes[0].done():  # a full disk stops the run at once
                self._writes.popleft().result()

    def _receive(self, opened: _OpenFold, job: Job, outcomes: list[Outcome]) -> None:
        own, *others = job.candidates
        slot = opened.slots[own.id]
        if slot.outcome.attempts.any():
            slot.outcome.absorb(job.fold, outcomes[0])
        else:
            slot.outcome = outcomes[0]
        slot.computed_in[job.symbols] = self.record.run_id
        opened.unsaved_since = opened.unsaved_since if opened.unsaved else time.monotonic()
        opened.unsaved.append(slot)
        opened.waiting -= 1
        self._done += 1 if own.pooled else len(job.symbols)
        self.progress("evaluate", self._done, self._total)
        if others and (outcomes[0].status == Status.failed.value).any():
            # Fewer trees may succeed where the most did not.
            self._submit(opened, replace(job, candidates=tuple(others)))
        else:
            for candidate, outcome in zip(others, outcomes[1:], strict=True):
                self._submit(opened, replace(job, candidates=(candidate,), ready=outcome))
        self._finish(opened)

    def _checkpoint(self, older_than: float) -> None:
        for opened in self._open:
            due = opened.unsaved and time.monotonic() - opened.unsaved_since >= older_than
            if due and self.checkpoints:
                part = digest_of(self.record.run_id, opened.plan.part, opened.waiting)
                symbols = self._problem.panel.bars.symbols
                put_cells(self.checkpoints, part, opened.plan.fold, symbols, opened.unsaved)
                opened.unsaved = []

    def _write(self, opened: _OpenFold, part: str) -> Future[None]:
        plan, slots = opened.plan, list(opened.slots.values())

        def write() -> None:
            put_rows(self.record, part, self._problem, opened.shared, plan.candidates)
            put_losses(self.record, part, self.planner, opened.shared.truth, slots)
            put_cells(self.record, part, plan.fold, self._problem.panel.bars.symbols, slots)

        # Meanwhile this thread prepares the next folds, or many cores would wait for it.
        large = plan.fold.size * len(slots) >= WORTH_A_THREAD
        return self._writers.submit(write) if large else at_once(write)

    def _finish(self, opened: _OpenFold) -> None:
        if opened.waiting:
            return
        plan, slots = opened.plan, list(opened.slots.values())
        status = np.array([slot.outcome.status for slot in slots])
        done, failed, pending, skipped = (
            status == each.value
            for each in (Status.done, Status.failed, Status.pending, Status.skipped)
        )
        # Only a fold with every cell done has content that its name can promise.
        whole = not (failed | pending).any()
        part = plan.part if whole else f"{plan.part}-{self.record.run_id}"
        self._writes.append(self._write(opened, part))
        while len(self._writes) > self.workers.count:  # each holds a fold's results in memory
            self._writes.popleft().result()
        self._open.remove(opened)
        self.parts[plan.fold.number] = part
        self.cells.update(
            computed=plan.count(done & plan.todo),
            reused=plan.count(plan.reuse),
            failed=plan.count(failed),
            selected_failed=plan.count(failed & plan.todo),
            pending=plan.count(pending),
            skipped=plan.count(skipped),
        )
        if plan.fold.number >= 0 and not whole:
            lacking = ((failed | pending) & plan.counted).sum(axis=1).tolist()
            self.unranked += Counter(dict(zip(opened.slots, lacking, strict=True)))
