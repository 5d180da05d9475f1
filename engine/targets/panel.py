"""The bars that an experiment sees, and their forward-close targets."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np

from walkfold.engine.arrays import Floats, Ints
from walkfold.engine.bars import Bars, as_text
from walkfold.engine.errors import WalkfoldError, suggest
from walkfold.engine.lengths import just_after, to_ts
from walkfold.engine.targets.kinds import Target


def select(bars: Bars, symbols: Sequence[str] | None, start: date | None, end: date | None) -> Bars:
    """The bars of the chosen symbols and dates."""
    if not len(bars):
        raise WalkfoldError("The data has no bar whose period has ended. Add history.")
    keep = np.ones(len(bars), dtype=bool)
    if symbols is not None:
        for symbol in sorted(set(symbols) - set(bars.symbols)):
            raise WalkfoldError(
                f"`data.symbols`: the data has no symbol {symbol!r}. "
                + suggest(symbol, bars.symbols)
            )
        keep &= np.isin(bars.symbols, symbols)[bars.owner]
    if start is not None:
        keep &= bars.ts >= to_ts(start)
    if end is not None:
        keep &= bars.ts < just_after(end)
    if not keep.any():
        raise WalkfoldError(
            f"`data.start`, `data.end` and `data.symbols` leave none of the {len(bars):,} bars, "
            f"which run from {as_text(bars.ts.min())} to {as_text(bars.ts.max())}. Widen them."
        )
    return bars.where(keep)


def column_name(bars: Bars, name: str, place: str, also: tuple[str, ...] = ()) -> str:
    """The stored name of a column that the user may call by its file's header, in any case."""
    names = (*also, *bars.numbers, *bars.labels)
    if name in names:
        return name
    known = bars.aliases | {known.casefold(): known for known in reversed(names)}
    if (found := known.get(name.strip().casefold())) in names:
        return str(found)
    raise WalkfoldError(f"`{place}`: the data has no column {name!r}. {suggest(name, names)}")


def lagged(values: Floats, offsets: Ints, lag: int, out: Floats | None = None) -> Floats:
    """Each bar's value `lag` bars earlier in its own group; a negative lag looks ahead."""
    n = len(values)
    out = np.empty(n) if out is None else out
    reach = min(abs(lag), n)
    starts, ends = offsets[:-1, None], offsets[1:, None]
    steps = np.arange(min(reach, np.diff(offsets).max()))
    if lag >= 0:
        out[reach:] = values[: n - reach]
        out[np.minimum(starts + steps, ends - 1)] = np.nan
    else:
        out[: n - reach] = values[reach:]
        out[np.maximum(ends - 1 - steps, starts)] = np.nan
    return out


@dataclass(frozen=True, eq=False)
class Panel:
    bars: Bars
    target: Target
    horizons: tuple[int, ...]
    column: str

    @classmethod
    def of(cls, bars: Bars, target: Target, horizons: tuple[int, ...], column: str) -> "Panel":
        column = column_name(bars, column, "target.column")
        if column not in bars.numbers:
            raise WalkfoldError(f"`target.column`: {column!r} holds text; choose a numeric column.")
        return cls(bars, target, horizons, column)

    @property
    def series(self) -> Floats:
        return self.bars.numbers[self.column]

    @cached_property
    def base(self) -> Floats:
        """The naive forecast of the close: the last one known."""
        return lagged(self.series, self.bars.stretches, 1) if self.horizons == (0,) else self.series

    @cached_property
    def naive(self) -> Floats:
        """The naive forecast of the target."""
        return self.base if self.target.is_level else np.zeros(len(self.bars))

    @cached_property
    def targets(self) -> Floats:
        """Horizon × bar; NaN where unknown."""
        targets = np.empty((len(self.horizons), len(self.bars)))
        for row, horizon in zip(targets, self.horizons, strict=True):
            forward = lagged(self.series, self.bars.stretches, -horizon, row)
            row[:] = self.target.value(forward, self.series)
        return targets
