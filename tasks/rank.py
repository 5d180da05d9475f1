"""The leaderboard, which also decides what goes to the holdout and what forecasts."""

from collections import Counter
from collections.abc import Sequence

from walkfold.tasks.plan import Plan, StoredFold
from walkfold.tasks.step import task
from walkfold.tasks.tables.leaderboard import put_leaderboard
from walkfold.tasks.tables.run_history import RunHistory
from walkfold.tasks.tables.skill_sums import SkillSums


class Ranked:
    def __init__(self, plan: Plan, folds: Sequence[StoredFold]) -> None:
        self.plan, self.folds, run, fold_set = plan, folds, plan.run, plan.fold_set
        candidates, parts = run.candidate_set.candidates, {f.number: f.part for f in folds}
        fixed_origin = plan.problem.fixed_origin
        self.history = RunHistory(run.record, fold_set, candidates, parts)
        self.sums = SkillSums.read(run.record, parts, fold_set.folds, candidates, fixed_origin)
        lacking = sum((fold.lacking for fold in folds), Counter[str]())
        common = {"experiment": run.spec.name, "root_run_id": run.root_run_id}
        self.ranking = put_leaderboard(
            run.record, self.sums, fold_set.folds, lacking, run.spec.score, common
        )

    @property
    def has_holdout(self) -> bool:
        return bool(self.plan.fold_set.holdout and self.ranking.finalists())


@task("rank")
def rank(plan: Plan, folds: Sequence[StoredFold]) -> Ranked:
    plan.run.progress("aggregate", 0, 0)
    return Ranked(plan, folds)
