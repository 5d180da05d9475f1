"""A model's features, and the formulas that give their values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from walkfold.engine.arrays import Floats, Ints
from walkfold.engine.bars import Bars
from walkfold.engine.blocks import Block


@dataclass(frozen=True)
class Feature:
    name: str
    window: int = 1  # bars of history that it spans, the current one included
    timed: bool = False  # evaluated at the target's time, so it differs by horizon
    category: bool = False
    target_lag: int | None = None
    pacf: int = 0  # the autocorrelation lag that lets it into a fold; 0 if it is always in


class Input(NamedTuple):
    """A series with a value for each bar, of which a formula reads these lags and all between."""

    series: NDArray[Any]
    nearest: int = 0
    furthest: int = 0


@dataclass(frozen=True, eq=False)
class Formula:
    """Its value is known wherever all that it reads is, so a plan need not compute it."""

    # Takes a block's part of each input's series, and then the block's offsets.
    function: Callable[..., Floats]
    inputs: tuple[Input, ...]

    @property
    def back(self) -> int:
        return max(each.furthest for each in self.inputs)


@dataclass(frozen=True, eq=False)
class Design:
    features: tuple[Feature, ...]
    # One list serves all horizons, unless a feature is timed; then each horizon has its own.
    formulas: tuple[tuple[Formula, ...], ...]
    pacf_series: Floats | None = None
    pacf_threshold: float | None = None

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @cached_property
    def distinct(self) -> list[Formula]:
        return list(dict.fromkeys(formula for each in self.formulas for formula in each))

    @cached_property
    def places(self) -> Ints:
        """List × feature: each formula's place among the `distinct` ones."""
        place = {formula: i for i, formula in enumerate(self.distinct)}
        return np.array([[place[formula] for formula in each] for each in self.formulas])


def compute(formulas: Sequence[Formula], bars: Bars, rows: Ints) -> Floats:
    """Formula × row, for ascending `rows`. It reads only the block of bars that they need."""
    block = Block.covering(bars, rows, max((formula.back for formula in formulas), default=0))
    places, values = block.bars.searchsorted(rows), np.empty((len(formulas), len(rows)))
    series = {id(each.series): each.series for formula in formulas for each in formula.inputs}
    parts = {key: whole[block.bars] for key, whole in series.items()}
    for formula, out in zip(formulas, values, strict=True) if len(rows) else ():
        inputs = (parts[id(each.series)] for each in formula.inputs)
        formula.function(*inputs, block.offsets).take(places, out=out, mode="clip")
    return values
