"""The rows that a learner is given: a fold's training or test rows, of some or all symbols."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from walkfold.engine.arrays import Bools, Floats, Ints, expand, offsets_of
from walkfold.engine.features.design import Formula, compute
from walkfold.engine.problem import Problem
from walkfold.engine.splits.fold import Fold

if TYPE_CHECKING:
    from walkfold.engine.models.moments import Moments
    from walkfold.engine.targets.truth import Training


@dataclass(eq=False)
class Prepared:
    """What a fold's candidates share, made once. Mappings are by design, and whether pooled."""

    training: "Training | None" = None
    chosen: dict[tuple[int, bool], Bools] = field(default_factory=dict)  # symbol × feature
    moments: dict[tuple[int, bool], "Moments"] = field(default_factory=dict)
    test_features: dict[int, Floats] = field(default_factory=dict)  # formula × all test rows


@dataclass(frozen=True, eq=False)
class Rows:
    """By symbol and then time. Their features are computed when they are asked for."""

    problem: Problem
    fold: Fold
    training: bool
    symbols: Ints  # ascending
    prepared: Prepared

    @classmethod
    def pair(
        cls, problem: Problem, fold: Fold, symbols: Ints, pooled: bool, prepared: Prepared
    ) -> tuple[Self, Self]:
        """Training and test rows. A pool also learns from symbols that have none to test."""
        trained = np.flatnonzero(fold.train_sizes) if pooled else symbols
        train = cls(problem, fold, True, trained, prepared)
        return train, replace(train, training=False, symbols=symbols)

    @cached_property
    def bars(self) -> Ints:
        if self.training:
            return self.problem.trainable[expand(self.fold.train[self.symbols])]
        return self.problem.usable[expand(self.fold.test[self.symbols])]

    @cached_property
    def offsets(self) -> Ints:
        """Of each symbol's rows."""
        sizes = self.fold.train_sizes if self.training else self.fold.test_sizes
        return offsets_of(sizes[self.symbols])

    @property
    def ts(self) -> Ints:
        return self.problem.panel.bars.ts[self.bars]

    @property
    def y(self) -> Floats:
        """Horizon × row."""
        assert self.training, "a learner never holds the answers"
        return self.problem.panel.targets[:, self.bars]

    def x(self, formulas: Sequence[Formula]) -> Floats:
        """Row × feature."""
        return compute(formulas, self.problem.panel.bars, self.bars).T

    def flat(self, forecasts: Floats) -> Floats:
        """From horizon × row forecasts of the target, to what `Fitted.predict` gives."""
        change = forecasts - self.problem.panel.naive[self.bars]
        return np.concatenate([own.ravel() for own in np.split(change, self.offsets[1:-1], 1)])
