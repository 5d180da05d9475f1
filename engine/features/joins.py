"""Another symbol's or dataset's series, as it was known at each bar."""

import itertools

import numpy as np

from walkfold.engine.arrays import Floats, Ints
from walkfold.engine.bars import DAY, Bars, is_long_hole
from walkfold.engine.errors import WalkfoldError, suggest
from walkfold.engine.features.feature_section import Join
from walkfold.engine.lengths import shift


def joined(
    bars: Bars, other: Bars, values: Floats, join: Join, place: str, ranked_until: int
) -> Floats:
    """The newest of `values` (one per bar of `other`) that each of `bars` could have seen."""
    if join.symbol is not None and join.symbol not in other.symbols:
        raise WalkfoldError(
            f"`{place}.symbol`: the dataset has no symbol {join.symbol!r}. "
            + suggest(join.symbol, other.symbols)
        )
    period = other.period_before(ranked_until)
    # A bar may be stamped with its start, and its close is known only at its end.
    waits = join.delay is None or period >= 1.5 * bars.period_before(ranked_until)
    wait = _length(period) if waits else 0
    spans = dict(zip(other.symbols, itertools.pairwise(other.offsets), strict=True))

    def seen(symbol: str, ts: Ints) -> Floats:
        own = slice(*spans[symbol])
        stamps, known = other.ts[own], ~np.isnan(values[own])
        ended = stamps + wait
        ended[:-1] = np.minimum(ended[:-1], stamps[1:])
        if not known.any():
            return np.full(len(ts), np.nan)
        stamps, ended = (_delayed(times[known], join.delay) for times in (stamps, ended))
        newest = ended.searchsorted(ts, side="right") - 1
        absent = (newest < 0) | is_long_hole(stamps, np.zeros(1, np.int64), newest.clip(0), ts)
        return np.where(absent, np.nan, values[own][known][newest])

    if named := join.symbol or (other.symbols[0] if len(other.symbols) == 1 else None):
        return seen(named, bars.ts)
    result = np.full(len(bars), np.nan)
    for symbol, (start, end) in zip(bars.symbols, itertools.pairwise(bars.offsets), strict=True):
        if symbol in spans:
            result[start:end] = seen(symbol, bars.ts[start:end])
    return result


def _length(period: int) -> int:
    """The longest that a bar of this size lasts."""
    return max(period, 1) if period < 27 * DAY else round(period / (30.44 * DAY)) * 31 * DAY


def _delayed(ts: Ints, delay: str | int | None) -> Ints:
    if not isinstance(delay, str):
        return ts
    if not delay.endswith(("mo", "y")):
        return ts + shift(0, delay)
    return np.array([shift(time, delay) for time in ts], np.int64)
