"""The plan: the cells that are wanted, less those that are finished. It computes no feature."""

import threading
from collections import Counter
from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from walkfold.engine.arrays import Bools, Ints, Keys
from walkfold.engine.digests import digest_of
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.keys import Keyer, mixed
from walkfold.engine.models.learner import Carriers
from walkfold.engine.splits.fold import FORECAST, HOLDOUT, Fold
from walkfold.engine.splits.fold_set import FoldSet
from walkfold.experiment.candidates import Candidate
from walkfold.tasks.runs.selection import Cells
from walkfold.tasks.step import task
from walkfold.tasks.tables.leaderboard import put_descriptions
from walkfold.tasks.tables.series_table import put_series
from walkfold.tasks.targets import Targets

MAX_TASKS = 200_000
FOLD_KINDS = ("rows", "skill_weights", "losses", "predictions", "cells")


@dataclass(frozen=True, eq=False)
class FoldPlan:
    """Arrays are candidate × symbol."""

    fold: Fold
    candidates: Sequence[Candidate]
    keys: Keys  # of the forecasts
    fit_keys: Keys
    part: str  # names the fold's files by their content
    linked: bool  # an earlier run has those very files
    places: Ints  # of the earlier cells
    cells: Cells
    keeps_fits: bool
    takes_earlier_fits: bool  # from the fold before it, under `refit`

    @property
    def name(self) -> str:
        number = self.fold.number
        return {HOLDOUT: "holdout", FORECAST: "forecast"}.get(number, f"fold {number}")

    @cached_property
    def counted(self) -> Bools:
        """A pooled cell spans all symbols, and counts once."""
        entered = self.fold.entered
        first = entered & (np.cumsum(entered) == 1)
        pooled = np.array([candidate.pooled for candidate in self.candidates])
        return np.where(pooled[:, None], first | ~entered, True)

    def count(self, cells: Bools) -> int:
        return int((cells & self.counted).sum())


@dataclass(frozen=True)
class StoredFold:
    number: int
    part: str
    # Cells by what became of them, with `selected_failed` for those that failed in this run.
    counts: Counter[str]
    lacking: Counter[str]  # by candidate, the cells that are not done


class Plan:
    def __init__(self, targets: Targets) -> None:
        self.run, self.problem, self.quoted = targets.run, targets.problem, targets.quoted
        self.fold_set = FoldSet(self.problem, self.run.spec.split, self.run.layout)
        folds, candidates = self.fold_set.folds, self.run.candidate_set.candidates
        if len(folds) * len(candidates) > MAX_TASKS:
            raise WalkfoldError(
                f"{len(folds):,} folds × {len(candidates):,} candidates are more than the limit of "
                f"{MAX_TASKS:,} tasks. Use longer test windows, or thin the grids."
            )
        if self.run.selection:
            numbers = [fold.number for fold in (*folds, self.fold_set.holdout) if fold]
            names = self.run.candidate_set.names
            self.run.selection.check(numbers, names, self.problem.panel.bars.symbols)
        self.carriers: Carriers = {}
        # The keys of the fits that another bar would not change, and that are needed again then.
        self.open_fits: list[int] = []
        self._keyer, self._guard = Keyer(self.problem), threading.Lock()
        self._lay(folds, candidates)

    def of_other(self, folds: Sequence[Fold], candidates: Sequence[Candidate]) -> Self:
        other = copy(self)
        other._lay(folds, candidates)
        return other

    @property
    def folds(self) -> list[FoldPlan]:
        """Those that have work to do."""
        return [fold for fold in self.by_name.values() if not fold.linked]

    def link_unchanged(self) -> None:
        for fold in self.by_name.values():
            if fold.linked:
                self.run.reusable.link(self.run.record, *_files(fold.part))
                reuse = fold.cells.reuse
                counts = Counter(reused=fold.count(reuse), skipped=fold.count(~reuse))
                self.linked.append(StoredFold(fold.fold.number, fold.part, counts, Counter()))

    def count_done(self, cells: int) -> None:
        with self._guard:
            self._done += cells
            self.run.progress("evaluate", self._done, self._total)

    def _lay(self, folds: Sequence[Fold], candidates: Sequence[Candidate]) -> None:
        plans = [self._plan(fold, candidates) for fold in folds]
        self.by_name = {fold.name: fold for fold in plans}
        self.linked: list[StoredFold] = []
        self._done, self._total = 0, sum(fold.count(fold.cells.todo) for fold in plans)

    def _plan(self, fold: Fold, candidates: Sequence[Candidate]) -> FoldPlan:
        run, fold_set, symbols = self.run, self.fold_set, self.problem.panel.bars.symbols
        fit_keys, keys = self._keys(fold, candidates)
        tick = int(fold_set.clock.times.searchsorted(fold.window.test[0][0]))
        points = fold_set.bars_per_point, tick % fold_set.bars_per_point
        ids, skipped = [each.id for each in candidates], sorted(fold.skipped.items())
        digest = digest_of(FOLD_KINDS, symbols, ids, keys, skipped, points)
        part = f"{'holdout' if fold.number < 0 else format(fold.number, '04')}-{digest}"
        wanted = np.broadcast_to(fold.entered, keys.shape)
        # The issued forecasts are no cells: they are never stored, nor linked.
        linked = fold.number != FORECAST and run.reusable.has(*_files(part))
        places, done = np.full(keys.shape, -1), wanted & linked
        if not linked and fold.number != FORECAST:
            places, done = run.reusable.find(keys)
        selected = run.selection.covers(fold.number, candidates, symbols) if run.selection else None
        cells = Cells.subtract(wanted, places >= 0, done, selected, fold.number < 0)
        if is_open := run.fits.lasts and fold_set.is_open(fold):
            self.open_fits += fit_keys[wanted].tolist()
        refit = run.spec.split.refit if fold.number >= 0 else 1
        kept = is_open or (fold.number + 1) % refit > 0
        return FoldPlan(
            fold,
            candidates,
            keys,
            fit_keys,
            part,
            linked,
            places,
            cells,
            kept,
            fold.number % refit > 0,
        )

    def _keys(self, fold: Fold, candidates: Sequence[Candidate]) -> tuple[Keys, Keys]:
        kinds = [(c.learner.design, c.learner.follows, c.pooled) for c in candidates]
        by_kind = {kind: self._keyer.keys(fold, *kind) for kind in set(kinds)}
        own = np.array([candidate.key for candidate in candidates], dtype=np.uint64)[:, None]
        fits, forecasts = (np.array([by_kind[kind][i] for kind in kinds]) for i in range(2))
        return mixed(own, fits), mixed(own, forecasts)


def _files(part: str) -> Collection[str]:
    return [f"{kind}-{part}" for kind in FOLD_KINDS]


@task("plan")
def plan_cells(targets: Targets) -> Plan:
    """Also stores what needs no fit: the run's description, and the folds that are unchanged."""
    targets.run.progress("plan", 0, 0)
    plan, run = Plan(targets), targets.run
    run.note_plan(len(plan.fold_set.folds), plan.fold_set.layout)
    put_series(run.record, plan.fold_set, run.reusable)
    put_descriptions(run.record, plan.fold_set, run.candidate_set.candidates)
    plan.link_unchanged()
    return plan
