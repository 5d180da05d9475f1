"""What a run's models learn from: the panel with its targets, and the features' formulas."""

from dataclasses import dataclass

from walkfold.engine.arrays import Ints
from walkfold.engine.features.design import Design
from walkfold.engine.targets.non_positive import NonPositive
from walkfold.engine.targets.panel import Panel


@dataclass(frozen=True, eq=False)
class Problem:
    panel: Panel
    designs: tuple[Design, ...]
    # Bars with every feature of every model, so that all candidates are scored on the same rows.
    usable: Ints
    # Bars with every feature and every target.
    trainable: Ints
    fixed_origin: bool
    # By feature: the bars with a target that lack it, its warm-up aside. Only those that cost any.
    lost_rows: dict[str, int]
    non_positive: dict[int, NonPositive]
