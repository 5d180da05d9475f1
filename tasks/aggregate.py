"""The last step: the verdict and the trading view, and then the commit with its DuckDB tables."""

from collections import Counter
from collections.abc import Sequence

from walkfold.tasks.forecast import Issued
from walkfold.tasks.plan import StoredFold
from walkfold.tasks.rank import Ranked
from walkfold.tasks.runs.run import RunEnding
from walkfold.tasks.step import task
from walkfold.tasks.tables.leaderboard import put_holdout
from walkfold.tasks.tables.skill_sums import SkillSums
from walkfold.tasks.tables.trading_tables import put_trading
from walkfold.tasks.tables.verdict_tables import put_verdict

_KINDS = ("computed", "reused", "failed", "skipped", "pending")


@task("aggregate")
def aggregate(ranked: Ranked, holdout: Sequence[StoredFold], issued: Issued | None) -> RunEnding:
    plan, ranking = ranked.plan, ranked.ranking
    run, fold_set = plan.run, plan.fold_set
    run.progress("aggregate", 0, 0)
    put_verdict(run.spec, ranked.history, ranking, ranked.sums, run.workers.count)
    if run.spec.trading:
        put_trading(run.spec.trading, ranked.history, ranking)
    if holdout and fold_set.holdout:
        parts, fixed = {fold.number: fold.part for fold in holdout}, plan.problem.fixed_origin
        sums = SkillSums.read(run.record, parts, [fold_set.holdout], ranking.finalists(), fixed)
        put_holdout(run.record, sums, run.spec.score)

    cells = sum((fold.counts for fold in (*ranked.folds, *holdout)), Counter[str]())
    status = "partial" if cells["failed"] or cells["pending"] else "complete"
    ending = {f"cells_{kind}": cells[kind] for kind in _KINDS}
    row = {"status": status, "data_end": int(fold_set.clock.times[-1]), **ending}
    rows, faults = (issued.rows, issued.faults) if issued else ([], [])
    run.workers.files.refuse_changes()
    run.commit(row | {"cells_total": sum(ending.values())}, rows, plan.open_fits)
    succeeded = not cells["selected_failed"] and not faults
    return RunEnding(
        run.record.run_id, run.spec.name, status, cells["failed"], succeeded, tuple(faults)
    )
