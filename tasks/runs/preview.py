"""What a run would compute, and why."""

from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass

from walkfold.engine.splits.fold import HOLDOUT
from walkfold.experiment.candidates import Candidate
from walkfold.experiment.experiment_file import ExperimentFile
from walkfold.storage import runs
from walkfold.storage.fits import Fits
from walkfold.storage.workspace import Workspace
from walkfold.tasks.data.snapshots import Snapshot
from walkfold.tasks.plan import FoldPlan, Plan
from walkfold.tasks.runs.manifest import Manifest
from walkfold.tasks.runs.new_run import NewRun
from walkfold.tasks.runs.run import RunBars
from walkfold.tasks.step import in_session
from walkfold.tasks.tables.leaderboard import Row, fold_rows
from walkfold.tasks.targets import Targets


@dataclass(frozen=True)
class Preview:
    snapshot: Snapshot
    folds: list[Row]
    candidates: int
    reasons: Counter[str]
    holdout_cells: int


class _DryRun(NewRun):
    """Stores nothing, and waits for no lock."""

    def _open(self) -> None:
        self._start_workers()
        if any(runs.migrated(self.workspace).root.glob("staging/*")):
            runs.recover(self.workspace)  # a killed run decides what the next one may reuse
        self._look_back()
        self.fits = self._stack.enter_context(closing(Fits(None, self.spec.name)))
        self._read(store=False)


def preview(experiment: ExperimentFile, workspace: Workspace) -> Preview:
    with in_session(direct=True), _DryRun(experiment, workspace) as run:
        plan, candidates = Plan(Targets(RunBars(run))), run.candidate_set.candidates
    plans, folds = plan.by_name.values(), fold_rows(plan.fold_set)
    for row, own in zip(folds, plans, strict=False):
        row |= {"compute": own.count(own.cells.todo), "reuse": own.count(own.cells.reuse)}
    finalists = {c.id if c.baseline else c.model: c for c in candidates}.values()
    held = sum(_cells(finalists, row["symbols"]) for row in folds if row["fold"] == HOLDOUT)
    why = _reasons(plans, run.candidate_set.keys, run.before)
    return Preview(run.snapshots[run.spec.dataset], folds, len(candidates), why, held)


def _cells(candidates: Iterable[Candidate], symbols: int) -> int:
    return sum(min(symbols, 1) if candidate.pooled else symbols for candidate in candidates)


def _reasons(
    plans: Iterable[FoldPlan], keys: dict[str, str], before: Manifest | None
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
        todo = plan.cells.todo & plan.counted
        for candidate, cells, failed in zip(plan.candidates, todo, plan.cells.failed, strict=True):
            why["they failed before"] += int((cells & failed).sum())
            why[cause(candidate.id, plan.fold.number)] += int((cells & ~failed).sum())
    return +why
