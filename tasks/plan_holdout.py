"""The holdout's plan, which waits for the ranking: only the finalists are scored there."""

from walkfold.tasks.plan import Plan
from walkfold.tasks.rank import Ranked
from walkfold.tasks.step import task


@task("plan holdout")
def plan_holdout(ranked: Ranked) -> Plan:
    holdout = ranked.plan.fold_set.holdout
    assert holdout
    plan = ranked.plan.of_other([holdout], ranked.ranking.finalists())
    plan.link_unchanged()
    return plan
