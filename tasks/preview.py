"""What a run would compute, and why."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from walkfold.engine.lengths import to_ts
from walkfold.engine.splits.fold import HOLDOUT
from walkfold.experiment.candidates import Candidate
from walkfold.storage.record import Record
from walkfold.tasks.data.snapshots import Snapshot
from walkfold.tasks.manifest import Manifest
from walkfold.tasks.plan import FoldPlan
from walkfold.tasks.tables.leaderboard import Row, fold_rows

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
    plans, folds = backtest.plan(), fold_rows(backtest.fold_set)
    for row, plan in zip(folds, plans, strict=False):
        row |= {"compute": plan.count(plan.todo), "reuse": plan.count(plan.reuse)}
    why = _reasons(plans, backtest.candidate_set.keys, before)
    return _preview(snapshot, folds, backtest.candidate_set.candidates, why)


def preview_of_repeat(last: Record, snapshot: Snapshot, candidates: Sequence[Candidate]) -> Preview:
    """Nothing has changed since the run `last`, so no feature need be built to say so."""
    folds = [
        {k: to_ts(v) if isinstance(v, datetime) else v for k, v in row.items() if v is not None}
        for row in last.get("folds").to_pylist()
    ]
    for row in folds:
        if row["fold"] != HOLDOUT:
            row |= {"compute": 0, "reuse": _cells(candidates, row["symbols"])}
    return _preview(snapshot, folds, candidates, Counter())


def _preview(
    snapshot: Snapshot, folds: list[Row], candidates: Sequence[Candidate], why: Counter[str]
) -> Preview:
    finalists = {c.id if c.baseline else c.model: c for c in candidates}.values()
    held = sum(_cells(finalists, row["symbols"]) for row in folds if row["fold"] == HOLDOUT)
    return Preview(snapshot, folds, len(candidates), why, held)


def _cells(candidates: Iterable[Candidate], symbols: int) -> int:
    return sum(min(symbols, 1) if candidate.pooled else symbols for candidate in candidates)


def _reasons(
    plans: Sequence[FoldPlan], keys: dict[str, str], before: Manifest | None
) -> Counter[str]:
    def cause(candidate: str, fold: int) -> str:
        if before is None:
            return "no earlier run has them"
        if keys[candidate] not in before.keys.values():  # by key, as a model may be renamed
            changed = "the model's code, files, settings or libraries changed"
            return changed if candidate in before.keys else "new candidates"
        return "new folds" if fold >= before.folds else "their rows are new or changed"

    why: Counter[str] = Counter()
    for plan in plans:
        todo = plan.todo & plan.counted
        for candidate, cells, failed in zip(plan.candidates, todo, plan.failed_before, strict=True):
            why["they failed before"] += int((cells & failed).sum())
            why[cause(candidate.id, plan.fold.number)] += int((cells & ~failed).sum())
    return +why
