"""Everything that a run's cells read: the panel, its features and its targets."""

from dataclasses import dataclass

import numpy as np

from walkfold.engine.arrays import Floats, Ints, expand
from walkfold.engine.features.design import Design
from walkfold.engine.splits.fold import Fold
from walkfold.engine.targets.non_positive import NonPositive
from walkfold.engine.targets.panel import Panel


@dataclass(frozen=True, eq=False)
class Problem:
    panel: Panel
    matrix: Floats  # column × bar
    designs: tuple[Design, ...]
    # Bars with every feature of every model, so that all candidates are scored on the same rows.
    usable: Ints
    # Bars with every feature and every target.
    trainable: Ints
    fixed_origin: bool
    # By feature: the bars with a target that lack it, its warm-up aside. Only those that cost any.
    lost_rows: dict[str, int]
    non_positive: dict[int, NonPositive]

    def train(self, fold: Fold, symbol: int) -> Ints:
        return self.trainable[expand(fold.train[symbol])]

    def test(self, fold: Fold, symbol: int) -> Ints:
        return self.usable[expand(fold.test[symbol])]

    def features(self, columns: Ints, rows: Ints) -> Floats:
        """Row × feature, as a regressor takes them."""
        if len(rows) and rows[-1] - rows[0] == len(rows) - 1:
            return self.matrix[columns, rows[0] : rows[-1] + 1].T
        return self.matrix[np.ix_(columns, rows)].T
