"""Another symbol's or dataset's series, as it was known at each bar."""

import numpy as np

from walkfold.engine.arrays import Floats
from walkfold.engine.bars import DAY, Bars
from walkfold.engine.errors import WalkfoldError, suggest
from walkfold.engine.features.spec import Join
from walkfold.engine.lengths import shift


def joined(bars: Bars, other: Bars, values: Floats, join: Join, place: str) -> Floats:
    """The newest of `values` (one per bar of `other`) that each of `bars` could have seen."""
    if join.symbol is not None and join.symbol not in other.symbols:
        raise WalkfoldError(
            f"`{place}.symbol`: the dataset has no symbol {join.symbol!r}. "
            + suggest(join.symbol, other.symbols)
        )
    named = join.symbol or (other.symbols[0] if len(other.symbols) == 1 else None)
    known_from = other.ts + _wait(bars.period, other.period)
    if join.delay:
        times, where = np.unique(known_from, return_inverse=True)
        known_from = np.array([shift(ts, join.delay) for ts in times], np.int64)[where]
    result = np.full(len(bars), np.nan)
    for symbol, start, end in zip(bars.symbols, bars.offsets[:-1], bars.offsets[1:], strict=True):
        if (source := named or symbol) in other.symbols:
            at = other.symbols.index(source)
            rows = np.arange(other.offsets[at], other.offsets[at + 1])
            rows = rows[~np.isnan(values[rows])]
            seen = np.searchsorted(known_from[rows], bars.ts[start:end], side="right")
            result[start:end] = np.concatenate(([np.nan], values[rows]))[seen]
    return result


def _wait(own: int, other: int) -> int:
    """A longer bar is stamped with its start, but its close is known only at its end."""
    if other < 1.5 * own:
        return 0
    months = round(other / (30.44 * DAY))
    return other if other < 27 * DAY else months * 31 * DAY
