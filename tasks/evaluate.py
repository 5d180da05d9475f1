"""One task: a candidate on a fold, for every symbol whose cell is still to do."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from walkfold.engine.arrays import Bools, Ints
from walkfold.engine.features.choice import choose
from walkfold.engine.metrics.scoring import score
from walkfold.engine.models.fit import Fit
from walkfold.engine.models.forecasters import fit_forecaster
from walkfold.engine.models.linear import fit_linear
from walkfold.engine.models.moments import MomentCarrier, Moments
from walkfold.engine.models.regressors import fit_regressors
from walkfold.engine.outcome import Note, Outcome, Status
from walkfold.engine.problem import Problem
from walkfold.engine.splits.fold import FORECAST, HOLDOUT, Fold
from walkfold.engine.targets.truth import Truth
from walkfold.experiment.candidates import Candidate
from walkfold.experiment.spec import RunSection
from walkfold.runtime.workers.pool import Workers
from walkfold.runtime.workers.worker_process import Reply

_NOT_FINITE = Note("ValueError: the forecasts hold NaN, infinity or a value beyond 3e38")


@dataclass(frozen=True, eq=False)
class Shared:
    """The work that a fold's candidates share. Mappings are by design, and whether pooled."""

    truth: Truth
    chosen: Mapping[tuple[int, bool], Bools]
    moments: Mapping[tuple[int, bool], Moments]


class Preparer:
    """Takes the folds in order, as each carries moments on to the next."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._carriers: dict[int, MomentCarrier] = {}

    def prepare(self, fold: Fold, candidates: Sequence[Candidate], todo: Bools) -> Shared:
        problem = self._problem
        uses = {(c.design, c.pooled) for c in candidates if c.design is not None}
        chosen = {use: choose(problem, fold, problem.designs[use[0]], use[1]) for use in uses}
        moments = {}
        for index, design in enumerate(problem.designs):
            tuned = [c.method == "tuned" and c.design == index for c in candidates]
            if len(symbols := np.flatnonzero(todo[tuned].any(axis=0))):
                if index not in self._carriers:
                    self._carriers[index] = MomentCarrier(problem, design)
                moments[index, False] = self._carriers[index].moments(fold, symbols)
                if (index, True) in uses:
                    moments[index, True] = moments[index, False].pooled()
        return Shared(Truth.of(problem, fold), chosen, moments)


@dataclass(frozen=True, eq=False)
class Job:
    problem: Problem
    shared: Shared
    # The first is the task's own. Any others have fewer trees, and come from the same fit.
    candidates: tuple[Candidate, ...]
    symbols: Ints
    settings: RunSection
    ready: Outcome | None = None  # from such a fit

    @property
    def fold(self) -> Fold:
        return self.shared.truth.fold

    @property
    def name(self) -> str:
        fold = {HOLDOUT: "holdout", FORECAST: "forecast"}.get(self.fold.number)
        return f"{fold or f'fold {self.fold.number}'} · {self.candidates[0].id}"

    @property
    def key(self) -> str:
        return f"{self.candidates[0].key:x}"

    def failed(self, error: str) -> list[Outcome]:
        """For a task that was lost as a whole."""
        outcome = Outcome.empty(self.fold)
        outcome.attempts[self.symbols] = 1
        outcome.fail(self.symbols, Note(error))
        return [outcome]


def evaluate(job: Job, workers: Workers) -> list[Outcome]:
    """An outcome for each of the job's candidates. A failure stays within its cell."""
    if job.ready:
        return [job.ready]
    outcomes = [Outcome.empty(job.fold) for _ in job.candidates]
    own, symbols = outcomes[0], job.symbols
    if job.candidates[0].stage is None:
        started = time.perf_counter()
        _take(job, own, symbols, _fit_here(job))
        own.attempts[symbols] = 1
        own.seconds[symbols] = (time.perf_counter() - started) / _cells(job, symbols)
        return outcomes
    for attempt in range(job.settings.retries + 1):
        if attempt:
            workers.pause(job.settings.retry_delay * 2 ** (attempt - 1))
        cells = [symbols] if job.candidates[0].pooled else list(symbols[:, None])
        replies = workers.spread(partial(_fit_in_worker, job, workers), cells)
        for cell, (reply, seconds) in zip(cells, replies, strict=True):
            _take_reply(job, outcomes, cell, reply, seconds)
        if not len(symbols := np.flatnonzero(own.status == Status.failed.value)):
            break
    return outcomes


def _cells(job: Job, symbols: Ints) -> int:
    return 1 if job.candidates[0].pooled else len(symbols)


def _fit_here(job: Job) -> Fit:
    candidate, shared = job.candidates[0], job.shared
    if candidate.penalty is None or (design := candidate.design) is None:
        return shared.truth.baseline(candidate, job.symbols)
    return fit_linear(
        job.problem,
        job.fold,
        job.problem.designs[design],
        shared.chosen[design, candidate.pooled],
        shared.moments[design, False],
        shared.moments[design, True] if candidate.pooled else None,
        candidate.penalty,
        candidate.scale,
        job.symbols,
    )


def _fit_in_worker(job: Job, workers: Workers, cell: Ints) -> tuple[Reply, float]:
    lead = job.candidates[0]
    chosen = None if lead.design is None else job.shared.chosen[lead.design, lead.pooled][cell[0]]
    return workers.call(
        fit_forecaster if chosen is None else fit_regressors,
        *map(workers.share, (job.problem, job.fold)),
        *((lead, cell) if chosen is None else (job.candidates, chosen, cell)),
        recipes=[stage.recipe for stage in (lead.stage, lead.residual) if stage],
        timeout=job.settings.timeout,
        seed=lead.seed,
        key=job.key,
    )


def _take_reply(
    job: Job, outcomes: list[Outcome], cell: Ints, reply: Reply, seconds: float
) -> None:
    fits = [reply.value] if job.candidates[0].design is None else reply.value
    for index, outcome in enumerate(outcomes):
        outcome.attempts[cell] += 1
        outcome.seconds[cell] = seconds / len(outcomes)
        if reply.error:
            outcome.fail(cell, Note(reply.error, reply.traceback))
        else:
            outcome.notes |= dict.fromkeys(cell.tolist(), Note(warning=reply.warning))
            _take(job, outcome, cell, fits[index])


def _take(job: Job, outcome: Outcome, symbols: Ints, fit: Fit) -> None:
    finite = score(job.shared.truth, symbols, fit, outcome)
    if not finite.all():
        outcome.fail(symbols if job.candidates[0].pooled else symbols[~finite], _NOT_FINITE)
