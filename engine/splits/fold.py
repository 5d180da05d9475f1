"""The rows that each symbol gives to a fold, after the purge."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from walkfold.engine.arrays import Bools, Ints, expand, offsets_of
from walkfold.engine.bars import Bars
from walkfold.engine.splits.schemes import Window
from walkfold.engine.splits.split_section import Split

HOLDOUT = -1
FORECAST = -2


@dataclass(frozen=True, eq=False)
class Fold:
    number: int
    window: Window
    # Symbol × span × (start, stop): positions in the problem's `trainable` and `usable` rows.
    # A skipped symbol has no test rows. It has training rows if they are enough for a pool.
    train: Ints
    test: Ints
    # The bar after the last one whose close a test row may be scored on, by symbol.
    known_until: Ints
    horizons: tuple[int, ...]
    skipped: dict[int, str]

    @cached_property
    def train_sizes(self) -> Ints:
        return sizes_of(self.train)

    @cached_property
    def test_sizes(self) -> Ints:
        return sizes_of(self.test)

    @cached_property
    def test_offsets(self) -> Ints:
        return offsets_of(self.test_sizes)

    @cached_property
    def entered(self) -> Bools:
        return self.test_sizes > 0

    def places(self, symbols: Ints) -> Ints:
        """Where these symbols lie in a flat array that has a horizon × row block for each."""
        edges = self.test_offsets * len(self.horizons)
        return expand(np.stack((edges[symbols], edges[symbols + 1]), axis=-1))

    @cached_property
    def size(self) -> int:
        return int(self.test_offsets[-1]) * len(self.horizons)


def sizes_of(spans: Ints) -> Ints:
    sizes: Ints = (spans[..., 1] - spans[..., 0]).sum(axis=-1)
    return sizes


class Clock:
    """Finds a moment among every symbol's bars at once."""

    def __init__(self, bars: Bars) -> None:
        self.bars = bars
        own = [bars.ts[a:b] for a, b in zip(bars.offsets[:-1], bars.offsets[1:], strict=True)]
        # Most symbols of a panel share a calendar, and sorting each copy would be the slow part.
        distinct = list({ts.tobytes(): ts for ts in own}.values())
        self.times: Ints = np.unique(np.concatenate(distinct)) if len(distinct) > 1 else own[0]
        self._origins = np.arange(len(own)) * (len(self.times) + 1)
        self.tick: Ints = np.concatenate([self._ticks(ts) for ts in own])
        self._order = self.tick + self._origins[bars.owner]

    def _ticks(self, ts: Ints) -> Ints:
        return np.arange(len(ts)) if len(ts) == len(self.times) else self.times.searchsorted(ts)

    def rows(self, ts: int, later: int = 0) -> Ints:
        """Each symbol's first bar at or after `ts`, moved on by `later` panel timestamps."""
        tick = min(int(self.times.searchsorted(ts)) + later, len(self.times))
        return self._order.searchsorted(self._origins + tick)


def purged(clock: Clock, window: Window, split: Split, reach: int) -> tuple[Ints, Ints]:
    """Training and test spans as bar numbers, symbol × span × (start, stop).

    A row's target lies `reach` bars after it. Where training may come later than the test,
    no training row's span from bar to target may touch a test row's.
    """
    train, test = (
        np.array([[clock.rows(ts) for ts in span] for span in spans]).transpose(2, 0, 1).copy()
        for spans in (window.train, window.test)
    )
    two_sided = len(window.train) > len(window.test)
    for i, (start, until) in enumerate(window.test):
        if split.purge:
            known = clock.rows(start, later=0 if two_sided else 1)
            train[:, i, 1] = np.minimum(train[:, i, 1], known - reach)
        if two_sided:
            clear = clock.rows(until) + (reach if split.purge else 0) + split.embargo
            has_test = test[:, i, 1] > test[:, i, 0]
            train[:, i + 1, 0] = np.where(has_test, clear, clock.rows(until, reach + split.embargo))
    first, last = clock.bars.offsets[:-1, None], clock.bars.offsets[1:, None]
    train[..., 0] = np.clip(train[..., 0], first, last)
    train[..., 1] = np.clip(train[..., 1], train[..., 0], last)
    return train, test
