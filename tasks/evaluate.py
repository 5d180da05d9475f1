"""The fan-out's task: one candidate on one fold, for every symbol whose cell is to do."""

from dataclasses import replace

import numpy as np

from walkfold.engine.outcome import Outcome, Status
from walkfold.runtime.jobs import Job
from walkfold.tasks.prepare import FoldWork
from walkfold.tasks.step import TaskFailure, task


@task("evaluate", "{work.name} · {candidate}")
def evaluate(work: FoldWork, candidate: str) -> None:
    """Its cells go into the fold's slot, as a task run that fails has some that succeeded."""
    outcome = fill_slot(work, candidate)
    if len(failed := np.flatnonzero(outcome.status == Status.failed.value)):
        note, symbol = outcome.notes[failed[0]], work.plan.problem.panel.bars.symbols[failed[0]]
        tried = np.count_nonzero(outcome.attempts)
        failure = TaskFailure(f"{len(failed)} of {tried} symbols failed. {symbol}: {note.error}")
        if note.traceback:
            failure.add_note(f"{symbol}: {note.error}\n\n{note.traceback}")
        raise failure


def fill_slot(work: FoldWork, candidate: str) -> Outcome:
    try:
        given = work.jobs[candidate] if candidate in work.jobs else work.handed[candidate].result()
        outcome = _compute(work, given) if isinstance(given, Job) else given
    except BaseException as error:
        work.error = work.error or error
        raise
    run, place = work.plan.run, work.places[candidate]
    slot, keys = work.slots[place], work.fold.fit_keys[place]
    if outcome.models:
        run.fits.put({int(keys[symbol]): model for symbol, model in outcome.models.items()})
        outcome.models = {}
    if slot.outcome.attempts.any():
        slot.outcome.absorb(work.fold.fold, outcome)
    else:
        slot.outcome = outcome
    slot.computed_in[outcome.attempts > 0] = run.record.run_id
    work.finish(slot)
    work.plan.count_done(1 if slot.pooled else int(np.count_nonzero(outcome.attempts)))
    return outcome


def _compute(work: FoldWork, job: Job) -> Outcome:
    """Hands each smaller candidate its part of the fit, or else the job of making its own."""
    _, *smaller = job.candidates
    try:
        own, *shares = work.plan.run.compute(job)
    except BaseException as error:
        for each in smaller:
            work.handed[each.id].set_exception(error)
        raise
    if smaller and (own.status == Status.failed.value).any():
        # Fewer trees may succeed where the most did not.
        work.handed[smaller[0].id].set_result(replace(job, candidates=tuple(smaller)))
    else:
        for each, share in zip(smaller, shares, strict=True):
            work.handed[each.id].set_result(share)
    return own
