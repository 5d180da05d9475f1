"""One task's work: a candidate on a fold, for every symbol whose cell is still to do."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from walkfold.engine.arrays import Ints
from walkfold.engine.metrics.scoring import score
from walkfold.engine.models.learner import Fitted, Learner
from walkfold.engine.outcome import Note, Outcome, Prediction, Status
from walkfold.engine.problem import Problem
from walkfold.engine.rows import Prepared, Rows
from walkfold.engine.splits.fold import Fold
from walkfold.engine.targets.truth import Truth
from walkfold.experiment.candidates import Candidate
from walkfold.experiment.spec import RunSection
from walkfold.runtime.workers.pool import Workers
from walkfold.runtime.workers.worker_process import Reply

_NOT_FINITE = Note("ValueError: the forecasts hold NaN, infinity or a value beyond 3e38")
# For each learner: its prediction, and its fit as `Fitted.dump` gives it, if that is to be kept.
_Answers = list[tuple[Prediction, Sequence[bytes]]]


@dataclass(frozen=True, eq=False)
class Shared:
    """The work that a fold's candidates share."""

    truth: Truth
    prepared: Prepared

    @cached_property
    def for_workers(self) -> Prepared:
        return Prepared(chosen=self.prepared.chosen)


@dataclass(frozen=True, eq=False)
class Job:
    problem: Problem
    shared: Shared
    # The first is the task's own. Any others are smaller, and come from the same fit.
    candidates: tuple[Candidate, ...]
    symbols: Ints
    settings: RunSection
    # The first candidate's stored fits, by symbol, and whether new ones are to be kept.
    stored: Mapping[int, bytes] = field(default_factory=dict)
    keep: bool = False

    @property
    def fold(self) -> Fold:
        return self.shared.truth.fold

    @property
    def learner(self) -> Learner:
        return self.candidates[0].learner

    @property
    def key(self) -> str:
        return f"{self.candidates[0].key:x}"

    def failed(self, error: str) -> list[Outcome]:
        """For a task that was lost as a whole."""
        outcome = Outcome.empty(self.fold)
        outcome.attempts[self.symbols] = 1
        outcome.fail(self.symbols, Note(error))
        return [outcome]


def run_job(job: Job, workers: Workers) -> list[Outcome]:
    """An outcome for each of the job's candidates. A failure stays within its cell."""
    outcomes, symbols = [Outcome.empty(job.fold) for _ in job.candidates], job.symbols
    for attempt in range(job.settings.retries + 1 if job.learner.recipes else 1):
        if attempt:
            workers.pause(job.settings.retry_delay * 2 ** (attempt - 1))
        batches, call = _batches(job, symbols), partial(_call, job, workers)
        replies = workers.spread(call, batches) if job.learner.recipes else map(call, batches)
        for batch, (reply, seconds) in zip(batches, replies, strict=True):
            _take(job, outcomes, batch, reply, seconds)
        if not len(symbols := np.flatnonzero(outcomes[0].status == Status.failed.value)):
            break
    return outcomes


def _batches(job: Job, symbols: Ints) -> list[Ints]:
    """The symbols that are fitted, or loaded, in one call."""
    if job.learner.pooled:
        return [symbols]
    if job.learner.recipes:
        return list(symbols[:, None])
    stored = np.isin(symbols, list(job.stored))
    return [batch for batch in (symbols[stored], symbols[~stored]) if len(batch)]


def _call(job: Job, workers: Workers, symbols: Ints) -> tuple[Reply, float]:
    models = symbols[:1] if job.learner.pooled else symbols
    stored = [job.stored[symbol] for symbol in models.tolist() if symbol in job.stored]
    own = [each.learner for each in job.candidates], symbols, stored, job.keep
    if not job.learner.recipes:
        started = time.perf_counter()
        answers = _fit_and_predict(job.problem, job.fold, job.shared.prepared, *own)
        return Reply(answers), (time.perf_counter() - started) / len(models)
    return workers.call(
        _fit_and_predict,
        *map(workers.share, (job.problem, job.fold, job.shared.for_workers)),
        *own,
        recipes=job.learner.recipes,
        timeout=job.settings.timeout,
        seed=job.candidates[0].seed,
        key=job.key,
    )


def _fit_and_predict(
    problem: Problem,
    fold: Fold,
    prepared: Prepared,
    learners: Sequence[Learner],
    symbols: Ints,
    stored: Sequence[bytes],
    keep: bool,
) -> _Answers:
    learner, *smaller = learners
    train, test = Rows.pair(problem, fold, symbols, learner.pooled, prepared)
    if stored:
        with suppress(Exception):  # a user's model may not survive its own pickle
            return [(_predict(learner.load(stored, train), train, test), ())]
    answers: _Answers = []
    for fitted in learner.fit_with(train, smaller):
        models: Sequence[bytes] = ()
        if keep and learner.is_stored:
            with suppress(Exception):  # first, as a forecaster changes while it predicts
                models = fitted.dump()
        answers.append((_predict(fitted, train, test), models))
    return answers


def _predict(fitted: Fitted, train: Rows, test: Rows) -> Prediction:
    shape = len(train.symbols), len(test.fold.horizons)
    sse = np.broadcast_to(fitted.train_sse, shape)[train.symbols.searchsorted(test.symbols)]
    if (weights := fitted.weights) is not None and len(weights) < len(test.symbols):
        weights = weights.repeat(len(test.symbols), axis=0)
    return Prediction(fitted.predict(test), sse, weights, fitted.weight_kind)


def _take(job: Job, outcomes: list[Outcome], symbols: Ints, reply: Reply, seconds: float) -> None:
    for index, outcome in enumerate(outcomes):
        outcome.attempts[symbols] += 1
        outcome.seconds[symbols] = seconds / len(outcomes)
        if reply.error:
            outcome.fail(symbols, Note(reply.error, reply.traceback))
            continue
        if reply.warning or outcome.notes:
            outcome.notes |= dict.fromkeys(symbols.tolist(), Note(warning=reply.warning))
        prediction, models = reply.value[index]
        finite = score(job.shared.truth, symbols, prediction, outcome)
        if not finite.all():
            outcome.fail(symbols if job.learner.pooled else symbols[~finite], _NOT_FINITE)
        for symbol, model in zip(symbols.tolist(), models, strict=False):
            if outcome.status[symbol] == Status.done.value:
                outcome.models[symbol] = model
