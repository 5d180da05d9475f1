"""The order of a backtest, written once for the flows, `--direct` and `walkfold.backtest`."""

from collections.abc import Sequence

from walkfold.engine.bars import Bars, Finding
from walkfold.experiment.spec import Experiment
from walkfold.storage.record import Record
from walkfold.tasks.aggregate import aggregate
from walkfold.tasks.evaluate import evaluate
from walkfold.tasks.fold_queue import FoldQueue
from walkfold.tasks.forecast import forecast
from walkfold.tasks.ingest import ingest
from walkfold.tasks.plan import Plan, StoredFold, plan_cells
from walkfold.tasks.plan_holdout import plan_holdout
from walkfold.tasks.prepare import FoldWork, prepare
from walkfold.tasks.rank import rank
from walkfold.tasks.repeat import repeat
from walkfold.tasks.runs.in_memory import MemoryRun
from walkfold.tasks.runs.run import Run, RunEnding
from walkfold.tasks.step import in_session
from walkfold.tasks.store import store
from walkfold.tasks.targets import build_targets


def backtest(run: Run) -> RunEnding:
    bars = ingest(run)
    if run.repeats():
        return repeat(bars)
    targets = build_targets(bars)
    plan = plan_cells(targets)
    ranking = rank(plan, fan_out(plan))
    holdout = fan_out(plan_holdout(ranking)) if ranking.has_holdout else []
    forecasts = forecast(ranking) if run.forecasts else None
    return aggregate(ranking, holdout, forecasts)


def backtest_in_memory(spec: Experiment, bars: Bars, findings: Sequence[Finding] = ()) -> Record:
    with in_session(direct=True), MemoryRun(spec, bars, findings) as run:
        backtest(run)
    return run.record


def fan_out(plan: Plan) -> list[StoredFold]:
    """One task run for each fold × candidate that has cells to compute."""
    cores = plan.run.workers.count
    queue: FoldQueue[FoldWork, StoredFold] = FoldQueue(
        lambda work, cells: store.submit(work, after=cells), plan.run.most_tasks, cores
    )
    with queue:
        for fold in plan.folds:
            if fold.takes_earlier_fits:
                queue.wait()
            work = prepare(plan, fold.name)
            for candidate in work.candidates:
                queue.add(work, evaluate.submit(work, candidate))
            queue.close(work)
    return [*plan.linked, *queue.stored]
