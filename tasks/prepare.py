"""Before a fold's fan-out: what its candidates share, and the cells and fits that they have."""

import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace

import numpy as np

from walkfold.engine.arrays import Bools, Ints
from walkfold.engine.digests import digest_of
from walkfold.engine.features.choice import choose
from walkfold.engine.models.learner import Learner
from walkfold.engine.outcome import Outcome
from walkfold.engine.rows import Prepared, Rows
from walkfold.engine.targets.truth import Truth
from walkfold.runtime.jobs import Job, Shared
from walkfold.storage.cells import Slot, put_cells
from walkfold.tasks.plan import FoldPlan, Plan
from walkfold.tasks.step import task


class FoldWork:
    """A fold while its tasks run. They fill in its slots, from many threads."""

    def __init__(self, plan: Plan, fold: FoldPlan) -> None:
        self.plan, self.fold, self.name = plan, fold, fold.name
        self.places = {candidate.id: i for i, candidate in enumerate(fold.candidates)}
        self.slots = _restored(plan, fold)
        stored = [_stored_fits(plan, fold, i) for i in range(len(fold.candidates))]
        self.shared = _shared(plan, fold, stored)
        self.jobs = _jobs(plan, fold, self.shared, stored)
        # The smaller candidates of a job come last, as their tasks only wait for its fit.
        smaller = [each for job in self.jobs.values() for each in job.candidates[1:]]
        self.candidates = [*self.jobs, *(each.id for each in smaller)]
        self.handed: dict[str, Future[Outcome | Job]] = {each.id: Future() for each in smaller}
        self.error: BaseException | None = None
        self._unsaved: list[tuple[float, Slot]] = []
        self._guard = threading.Lock()

    def finish(self, slot: Slot) -> None:
        with self._guard:
            self._unsaved.append((time.monotonic(), slot))

    def checkpoint(self, finished_before: float) -> None:
        record = self.plan.run.checkpoints
        with self._guard:
            if not (record and self._unsaved and self._unsaved[0][0] <= finished_before):
                return
            slots, self._unsaved = [slot for _, slot in self._unsaved], []
        part = digest_of(record.run_id, self.fold.part, slots[0].candidate_id)
        put_cells(record, part, self.fold.fold, self.plan.problem.panel.bars.symbols, slots)

    def release(self) -> None:
        """Prefect keeps a task run's parameters until the flow ends."""
        del self.slots, self.shared, self.jobs, self.handed, self._unsaved

    def raise_error(self) -> None:
        if self.error:
            raise self.error


@task("prepare", "{fold} · prepare")
def prepare(plan: Plan, fold: str) -> FoldWork:
    """Folds come in order, as each carries its moments on to the next."""
    return FoldWork(plan, plan.by_name[fold])


def _restored(plan: Plan, fold: FoldPlan) -> list[Slot]:
    slots, blank = [], Outcome.empty(fold.fold)  # never filled: a task's outcome takes its place
    for i, candidate in enumerate(fold.candidates):
        earlier = {False: fold.cells.failed[i], True: fold.cells.reuse[i]}
        outcome = Outcome.empty(fold.fold) if (earlier[False] | earlier[True]).any() else blank
        origins = np.full(len(fold.fold.entered), None)
        slots.append(Slot(candidate.id, candidate.pooled, fold.keys[i], outcome, origins))
        for done, marks in earlier.items():
            if len(symbols := np.flatnonzero(marks)):
                places = fold.places[i, symbols]
                plan.run.reusable.restore(slots[-1], fold.fold, symbols, places, done)
    return slots


def _stored_fits(plan: Plan, fold: FoldPlan, i: int) -> dict[int, bytes]:
    """By symbol."""
    symbols = np.flatnonzero(fold.cells.todo[i])
    keys = fold.fit_keys[i, symbols].tolist()
    found = plan.run.fits.get(keys)
    pairs = zip(symbols.tolist(), keys, strict=True) if found else ()
    return {symbol: found[key] for symbol, key in pairs if key in found}


def _shared(plan: Plan, fold: FoldPlan, stored: Sequence[dict[int, bytes]]) -> Shared:
    problem, truth = plan.problem, Truth.of(plan.problem, fold.fold)
    prepared = Prepared(truth.training)

    def rows(symbols: Ints, pooled: bool) -> tuple[Rows, Rows]:
        return Rows.pair(problem, fold.fold, symbols, pooled and bool(len(symbols)), prepared)

    learners: dict[object, Learner] = {}
    to_fit: dict[object, Bools] = defaultdict(lambda: np.zeros_like(fold.fold.entered))
    for candidate, todo, fits in zip(fold.candidates, fold.cells.todo, stored, strict=True):
        learner = candidate.learner
        design, pooled = learner.design, learner.pooled
        if design is not None and (design, pooled) not in prepared.chosen:
            train, _ = rows(np.flatnonzero(fold.fold.entered), pooled)
            prepared.chosen[design, pooled] = choose(train, problem.designs[design], pooled)
        if todo.any():
            learners[kind := (type(learner), design, pooled)] = learner
            to_fit[kind] |= todo & ~np.isin(np.arange(len(todo)), list(fits))
    for each, learner in learners.items():
        learner.prepare(*rows(np.flatnonzero(to_fit[each]), learner.pooled), plan.carriers)
    return Shared(truth, prepared)


def _jobs(
    plan: Plan, fold: FoldPlan, shared: Shared, stored: Sequence[dict[int, bytes]]
) -> dict[str, Job]:
    """By the candidate that makes the fit."""
    groups: dict[object, list[int]] = {}
    for i, (candidate, todo) in enumerate(zip(fold.candidates, fold.cells.todo, strict=True)):
        if todo.any():
            alone = candidate.shares is None or stored[i]
            groups.setdefault(i if alone else (candidate.shares, todo.tobytes()), []).append(i)
    jobs = {}
    for first, *rest in groups.values():
        members = sorted(
            (fold.candidates[i] for i in (first, *rest)), key=lambda c: -c.learner.size
        )
        symbols, settings = np.flatnonzero(fold.cells.todo[first]), plan.run.spec.run
        job = Job(plan.problem, shared, tuple(members), symbols, settings)
        jobs[members[0].id] = replace(job, stored=stored[first], keep=fold.keeps_fits)
    return jobs
