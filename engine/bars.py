"""A panel of bars in memory, and what was noticed about it."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from walkfold.engine.arrays import Bools, Floats, Ints, Objects, groups_of, offsets_of

PRICES = ("open", "high", "low", "close")
FIELDS = (*PRICES, "adj_close", "volume")
# A number column of intraday bars that carry a zone: the hours that their market is ahead of UTC.
UTC_OFFSET = "utc_offset"

# Times are int64 microseconds since 1970, which is how DuckDB holds a TIMESTAMP.
SECOND = 1_000_000
DAY = 86_400 * SECOND

# A long hole is more than this time, and more than this many of the usual steps between bars.
_HOLE_TIME, _HOLE_STEPS = 30 * DAY, 5
_FEWEST_STEPS, _RECENT_STEPS = 3, 9
_SLOW_BARS = np.array([1, 2, 3, 6, 12]) * 30.44 * DAY


@dataclass(frozen=True)
class Finding:
    """One row of `data_issues`."""

    symbol: str | None
    ts: int | None
    kind: str
    detail: str


@dataclass(frozen=True, eq=False)
class Bars:
    """Bars sorted by symbol and then time, each (symbol, ts) once. No symbol is empty."""

    symbols: tuple[str, ...]
    offsets: Ints
    ts: Ints
    # Those of FIELDS that the source has, then its other numeric columns under their own headers.
    # NaN is a missing value.
    numbers: dict[str, Floats]
    # Text columns under their own headers, as object arrays of str or None.
    labels: dict[str, Objects] = field(default_factory=dict)
    # The source's own headers for FIELDS, case-folded: {"volume eth": "volume"}.
    aliases: dict[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ts)

    @cached_property
    def owner(self) -> Ints:
        """Each bar's index into `symbols`."""
        return groups_of(self.offsets)

    @cached_property
    def period(self) -> int:
        """The usual time from one bar of a symbol to its next; 0 if no symbol has two."""
        return self._median_step(np.ones(len(self), dtype=bool))

    def period_before(self, ts: int) -> int:
        """As `period`, of the bars before `ts` alone."""
        return self.period if self.ts.max() < ts else self._median_step(self.ts < ts)

    def _median_step(self, counted: Bools) -> int:
        counted[self.offsets[:-1]] = False  # from one symbol to the next
        if not len(steps := np.diff(self.ts)[counted[1:]]):
            return 0
        steps.partition(middle := (len(steps) - 1) // 2)
        return int(steps[middle])

    @cached_property
    def stretches(self) -> Ints:
        """As `offsets`, but a symbol is cut at each long hole. Nothing reaches across a cut."""
        rows = np.flatnonzero(np.diff(self.ts) > _HOLE_TIME)
        long = is_long_hole(self.ts, self.offsets, rows, self.ts[rows + 1])
        return np.union1d(self.offsets, rows[long] + 1)

    def stretch_of(self, rows: Ints) -> Ints:
        return self.stretches.searchsorted(rows, side="right") - 1

    def where(self, keep: Bools) -> "Bars":
        if keep.all():
            return self
        sizes = np.bincount(self.owner[keep], minlength=len(self.symbols))
        return replace(
            self,
            symbols=tuple(symbol for symbol, n in zip(self.symbols, sizes, strict=True) if n),
            offsets=offsets_of(sizes[sizes > 0]),
            ts=self.ts[keep],
            numbers={name: values[keep] for name, values in self.numbers.items()},
            labels={name: values[keep] for name, values in self.labels.items()},
        )

    def unfinished(self, now: int) -> Bools:
        """Marks each symbol's last bar if its period is still running at `now`.

        A bar without a zone may be up to a day ahead of UTC. One further ahead is simulated.
        """
        last = self.offsets[1:] - 1
        marks = np.zeros(len(self), dtype=bool)
        marks[last] = (self.ts[last] + self.period > now) & (self.ts[last] < now + DAY)
        return marks


def is_long_hole(ts: Ints, offsets: Ints, rows: Ints, until: Ints) -> Bools:
    """Whether the time from each of the bars `rows` to its `until` would be a long hole.

    The usual step is the median of the symbol's last few up to that bar, so no later bar changes
    the answer. Until there are enough, only the steps of monthly to yearly bars pass.
    """
    waited = until - ts[rows]
    long: Bools = waited > _HOLE_TIME
    rows = rows[long]
    counts = np.minimum(rows - offsets[offsets.searchsorted(rows, side="right") - 1], _RECENT_STEPS)
    back = np.arange(_RECENT_STEPS + 1)
    steps = -np.diff(ts.take(rows[:, None] - back, mode="clip"))
    steps[back[:-1] >= counts[:, None]] = np.iinfo(np.int64).max
    steps.sort()
    usual = steps[np.arange(len(rows)), (counts - 1) // 2]
    odd = np.abs(waited[long, None] - _SLOW_BARS).min(axis=1) > 5 * DAY
    unusual = np.where(counts < _FEWEST_STEPS, odd, waited[long] / _HOLE_STEPS > usual)
    long[np.flatnonzero(long)] = unusual
    return long


def as_text(ts: int) -> str:
    """A time as users write it: the date alone at midnight."""
    text = str(np.datetime64(int(ts), "us").astype("datetime64[s]"))
    return text.removesuffix("T00:00:00").replace("T", " ")
