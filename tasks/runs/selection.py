"""Which cells a run computes. Arrays are candidate × symbol."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from walkfold.engine.arrays import Bools
from walkfold.engine.errors import WalkfoldError, suggest
from walkfold.experiment.candidates import Candidate


@dataclass(frozen=True, eq=False)
class Cells:
    reuse: Bools
    failed: Bools  # in an earlier run
    todo: Bools

    @classmethod
    def subtract(
        cls, wanted: Bools, found: Bools, done: Bools, selected: Bools | None, holdout: bool
    ) -> Self:
        """What is wanted, less what is done. A retry narrows that to the `selected` cells."""
        failed, todo = wanted & found & ~done, wanted & ~done
        if selected is not None:
            # A repaired ranking may send a new candidate to the holdout; that cell is no choice.
            todo &= selected | (~failed & holdout)
        return cls(wanted & done, failed, todo)


@dataclass(frozen=True)
class Selection:
    """Which of a run's failed or unfinished cells a retry computes."""

    fold: int | None = None
    candidate: str | None = None  # an id, or a model's name
    symbol: str | None = None

    def check(
        self, folds: Collection[int], candidates: Collection[str], symbols: Collection[str]
    ) -> None:
        if self.fold is not None and self.fold not in folds:
            raise WalkfoldError(
                f"There is no fold {self.fold}: the run has {min(folds)} to {max(folds)}."
            )
        for kind, name, known in (
            ("candidate", self.candidate, candidates),
            ("symbol", self.symbol, symbols),
        ):
            if name is not None and name not in known:
                raise WalkfoldError(f"The run has no {kind} {name!r}. {suggest(name, known)}")

    def covers(self, fold: int, candidates: Sequence[Candidate], symbols: Sequence[str]) -> Bools:
        named = np.array([self.candidate in (None, each.id, each.model) for each in candidates])
        pooled = np.array([each.pooled for each in candidates])
        own = np.array([self.symbol in (None, symbol) for symbol in symbols])
        covered: Bools = named[:, None] & (own | pooled[:, None])
        return covered & (self.fold in (None, fold))
