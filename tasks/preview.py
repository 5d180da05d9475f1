"""What a run would compute, and why."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from walkfold.tasks.ingest import Snapshot
from walkfold.tasks.manifest import Manifest
from walkfold.tasks.plan import FoldPlan
from walkfold.tasks.ranking import Row, fold_rows

if TYPE_CHECKING:
    from walkfold.tasks.backtest import Backtest


@dataclass(frozen=True)
class Preview:
    snapshot: Snapshot
    folds: list[Row]
    candidates: int
    reasons: Counter[str]
    holdout_cells: int


def preview_of(backtest: "Backtest", snapshot: Snapshot, before: Manifest | None) -> Preview:
    plans, candidates = backtest.plan(), backtest.lineup.candidates
    folds, holdout = fold_rows(backtest.splitting), backtest.splitting.holdout
    for row, plan in zip(folds, plans, strict=False):
        row |= {"compute": plan.count(plan.todo), "reuse": plan.count(plan.reuse)}
    finalists = {c.id if c.baseline else c.model: c.pooled for c in candidates}
    entered = int(holdout.entered.sum()) if holdout else 0
    held = sum(min(entered, 1) if pooled else entered for pooled in finalists.values())
    why = _reasons(plans, backtest.lineup.keys, before)
    return Preview(snapshot, folds, len(candidates), why, held)


def _reasons(
    plans: Sequence[FoldPlan], keys: dict[str, str], before: Manifest | None
) -> Counter[str]:
    def cause(candidate: str, fold: int) -> str:
        if before is None:
            return "no earlier run has them"
        if keys[candidate] not in before.keys.values():  # by key, as a model may be renamed
            changed = "the model's code, settings or libraries changed"
            return changed if candidate in before.keys else "new candidates"
        return "new folds" if fold >= before.folds else "their rows are new or changed"

    why: Counter[str] = Counter()
    for plan in plans:
        todo = plan.todo & plan.counted
        for candidate, cells, failed in zip(plan.candidates, todo, plan.failed_before, strict=True):
            why["they failed before"] += int((cells & failed).sum())
            why[cause(candidate.id, plan.fold.number)] += int((cells & ~failed).sum())
    return +why
