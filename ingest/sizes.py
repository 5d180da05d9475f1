"""Tells the size of bars, so that two sizes never share a series."""

from dataclasses import dataclass

import numpy as np

from walkfold.engine.arrays import Ints
from walkfold.engine.bars import DAY, SECOND, Bars

_STRETCH = 20
# With fewer steps, all may be weekends or nights.
_ENOUGH_STEPS = 4


def is_daily(owner: Ints, written: Ints) -> bool:
    """Whether sorted bars are daily or slower, whatever time of day they are stamped with."""
    # The median step shows as well in a sample.
    every = max(1, len(written) // 100_000) | 1
    steps = written[1::every] - written[:-1:every]
    steps = steps[(steps > 0) & (owner[1::every] == owner[:-1:every])]
    if not len(steps):
        return not (written % DAY).any()
    # A day may be an hour short, and stamps at the close may come early before a holiday.
    return 2 * int(np.count_nonzero(steps >= 20 * 3600 * SECOND)) > len(steps)


def first_daily_stretch(owner: Ints, written: Ints) -> int | None:
    """Where sorted intraday bars go on for weeks with one bar a day, always at the same time."""
    steps = np.diff(written)
    long = np.flatnonzero(steps >= DAY)
    whole = long[(steps[long] % DAY == 0) & (owner[long] == owner[long + 1])]
    starts = whole[:-_STRETCH][whole[_STRETCH:] - whole[:-_STRETCH] == _STRETCH]
    return int(starts[0]) if len(starts) else None


@dataclass(frozen=True)
class Size:
    # A short step from bar to bar, and so not one over a gap; 0 if no symbol has two bars.
    step: int
    steps: int
    all_at_midnight: bool
    any_at_midnight: bool

    @classmethod
    def of(cls, bars: Bars) -> "Size":
        # A last row may be a quote for today, so it has no say where other steps show the size.
        lasts = bars.offsets[1:][np.diff(bars.offsets) > 3] - 2
        steps = np.delete(np.diff(bars.ts), np.concatenate([bars.offsets[1:-1] - 1, lasts]))
        tenth = len(steps) // 10
        step = int(np.partition(steps, tenth)[tenth]) if len(steps) else 0
        midnight = bars.ts // DAY * DAY == bars.ts
        longest = int(np.diff(bars.offsets).max()) - 1
        return cls(step, longest, bool(midnight.all()), bool(midnight.any()))

    def fits(self, other: "Size") -> bool:
        """False only on evidence: a bar or two say little of their size."""
        if self.all_at_midnight != other.all_at_midnight:
            dated, timed = (self, other) if self.all_at_midnight else (other, self)
            return not dated.steps and (timed.any_at_midnight or not timed.steps)
        fine, coarse = sorted((self, other), key=lambda size: size.step)
        if not fine.steps or coarse.steps < _ENOUGH_STEPS:
            return True
        return coarse.step < (1.9 if fine.steps >= _ENOUGH_STEPS else 4) * fine.step

    def __str__(self) -> str:
        if not self.steps:
            return "daily" if self.all_at_midnight else "intraday"
        if 28 * DAY <= self.step <= 31 * DAY:
            return "monthly"
        names = {7 * DAY: "weekly", DAY: "daily", 3600 * SECOND: "hourly"}
        units = (("day", DAY), ("hour", 3600 * SECOND), ("minute", 60 * SECOND), ("second", SECOND))
        unit, length = next((pair for pair in units if self.step >= pair[1]), units[-1])
        return names.get(self.step, f"{self.step / length:g}-{unit}")
