"""The plan: the cells that are wanted, less those that are finished."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from walkfold.engine.arrays import Bools, Ints, Keys
from walkfold.engine.digests import digest_of
from walkfold.engine.errors import WalkfoldError, suggest
from walkfold.engine.keys import Keyer
from walkfold.engine.splits.fold import Fold
from walkfold.engine.splits.fold_set import FoldSet
from walkfold.experiment.candidates import Candidate
from walkfold.storage.reusable import ReusableCells

MAX_TASKS = 200_000
FOLD_KINDS = ("rows", "skill_weights", "losses", "predictions", "cells")
# The verdict needs a loss for each timestamp. On minute bars, neighbours are added up.
_MAX_POINTS = 2_048


@dataclass(frozen=True)
class Selection:
    """Which of a run's failed or unfinished cells a retry computes."""

    fold: int | None = None
    candidate: str | None = None  # an id, or a model's name
    symbol: str | None = None

    def check(self, fold_set: FoldSet, candidates: Sequence[Candidate]) -> None:
        first, last = -(fold_set.holdout is not None), len(fold_set.folds) - 1
        if self.fold is not None and not first <= self.fold <= last:
            raise WalkfoldError(f"There is no fold {self.fold}: the run has {first} to {last}.")
        names = [name for candidate in candidates for name in (candidate.id, candidate.model)]
        symbols = fold_set.problem.panel.bars.symbols
        for kind, name, known in (
            ("candidate", self.candidate, names),
            ("symbol", self.symbol, symbols),
        ):
            if name is not None and name not in known:
                raise WalkfoldError(f"The run has no {kind} {name!r}. {suggest(name, known)}")

    def covers(self, fold: Fold, candidates: Sequence[Candidate], symbols: Sequence[str]) -> Bools:
        named = np.array([self.candidate in (None, each.id, each.model) for each in candidates])
        pooled = np.array([each.pooled for each in candidates])
        own = np.array([self.symbol in (None, symbol) for symbol in symbols])
        covered: Bools = named[:, None] & (own | pooled[:, None])
        return covered & (self.fold in (None, fold.number))


@dataclass(frozen=True, eq=False)
class FoldPlan:
    """Arrays are candidate × symbol."""

    fold: Fold
    candidates: Sequence[Candidate]
    keys: Keys
    part: str  # names the fold's files by their content
    linked: bool  # an earlier run has those very files
    places: Ints  # of the earlier cells
    reuse: Bools
    failed_before: Bools
    todo: Bools

    @cached_property
    def counted(self) -> Bools:
        """A pooled cell spans all symbols, and counts once."""
        entered = self.fold.entered
        first = entered & (np.cumsum(entered) == 1)
        pooled = np.array([candidate.pooled for candidate in self.candidates])
        return np.where(pooled[:, None], first | ~entered, True)

    def count(self, cells: Bools) -> int:
        return int((cells & self.counted).sum())


class Planner:
    def __init__(
        self, fold_set: FoldSet, finished: ReusableCells, selection: Selection | None = None
    ) -> None:
        self.fold_set, self.finished, self._selection = fold_set, finished, selection
        self._keyer = Keyer(fold_set.problem)
        times = fold_set.clock.times
        longest = max(np.diff(times.searchsorted(f.window.test)).sum() for f in fold_set.folds)
        self.bars_per_point = 1 << int((longest - 1) // _MAX_POINTS).bit_length()

    def plan_folds(self, candidates: Sequence[Candidate]) -> list[FoldPlan]:
        folds = self.fold_set.folds
        if len(folds) * len(candidates) > MAX_TASKS:
            raise WalkfoldError(
                f"{len(folds):,} folds × {len(candidates):,} candidates are more than the limit of "
                f"{MAX_TASKS:,} tasks. Use longer test windows, or thin the grids."
            )
        if self._selection:
            self._selection.check(self.fold_set, candidates)
        return [self.plan(fold, candidates) for fold in folds]

    def plan(self, fold: Fold, candidates: Sequence[Candidate]) -> FoldPlan:
        symbols = self.fold_set.problem.panel.bars.symbols
        keys = self._keyer.keys(fold, candidates)
        tick = int(self.fold_set.clock.times.searchsorted(fold.window.test[0][0]))
        digest = digest_of(
            FOLD_KINDS,
            symbols,
            [each.id for each in candidates],
            keys,
            sorted(fold.skipped.items()),
            self.bars_per_point,
            tick % self.bars_per_point,
        )
        part = f"{'holdout' if fold.number < 0 else format(fold.number, '04')}-{digest}"
        wanted = np.broadcast_to(fold.entered, keys.shape)
        if self.finished.has(*(f"{kind}-{part}" for kind in FOLD_KINDS)):
            none = np.zeros(keys.shape, dtype=bool)
            return FoldPlan(fold, candidates, keys, part, True, none - 1, wanted, none, none)
        places, done = self.finished.find(keys)
        failed, todo = wanted & (places >= 0) & ~done, wanted & ~done
        if self._selection:
            # A repaired ranking may send a new candidate to the holdout; that cell is no choice.
            untried = ~failed & (fold.number < 0)
            todo &= self._selection.covers(fold, candidates, symbols) | untried
        return FoldPlan(fold, candidates, keys, part, False, places, wanted & done, failed, todo)
