"""What the statistics read: every candidate's losses, and one candidate's forecasts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from walkfold.engine.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Losses:
    """Weighted squared errors on the test folds, added over symbols at each timestamp."""

    candidates: tuple[str, ...]
    horizons: tuple[int, ...]
    # One per point, sorted.
    ts: Ints
    # Candidate × horizon × point. NaN where no target is known, for all candidates alike.
    loss: Floats
    fold: Ints
    # On very long histories a point is the sum of this many consecutive timestamps.
    bars_per_point: int = 1
    fixed_origin: bool = False

    @cached_property
    def totals(self) -> Floats:
        """Candidate × horizon."""
        with np.errstate(over="ignore"):
            totals: Floats = np.nansum(self.loss, axis=2, dtype=np.float64)
        return totals

    def overlap(self, horizon: int) -> int:
        """How many consecutive points can share a bar of their targets."""
        return 1 + -(-max(horizon - 1, 0) // self.bars_per_point)

    def known(self, naive: str) -> Bools:
        """Horizon × point: where a target is known."""
        return np.isfinite(self.loss[self.candidates.index(naive), :, :])

    def rows(self, names: tuple[str, ...]) -> list[int]:
        row = {name: i for i, name in enumerate(self.candidates)}
        return [row[name] for name in names]

    def block_sums(self, column: int, known: Bools, blocks: int) -> Floats:
        """Candidate × block: one horizon's known points, summed in runs of near-equal length."""
        points = np.flatnonzero(known)
        loss = self.loss[:, column]
        # Unknown targets usually sit at the end, where a slice drops them without a copy.
        unbroken = points[-1] - points[0] == len(points) - 1
        loss = loss[:, points[0] : points[-1] + 1] if unbroken else loss[:, points]
        starts = np.arange(blocks) * len(points) // blocks
        with np.errstate(over="ignore"):
            return np.add.reduceat(loss, starts, axis=1, dtype=np.float64)


@dataclass(frozen=True, eq=False)
class Forecasts:
    """One candidate's test rows, sorted by symbol and then time, each (symbol, ts) once."""

    symbol: Ints
    ts: Ints
    horizons: tuple[int, ...]
    # Horizon × row, as changes over the naive forecast. `actual` is NaN where it is unknown.
    predicted: Floats
    actual: Floats

    @cached_property
    def point(self) -> Ints:
        """Each row's index into the sorted distinct timestamps."""
        return np.unique(self.ts, return_inverse=True)[1].astype(np.int64, copy=False)

    @cached_property
    def offsets(self) -> Ints:
        """The rows of each symbol that has any, as a ragged layout."""
        if not len(self.symbol):
            return np.zeros(1, dtype=np.int64)
        changes = np.flatnonzero(np.diff(self.symbol)) + 1
        return np.concatenate(([0], changes, [len(self.symbol)])).astype(np.int64)
