"""Prices across splits and dividends, such that no value depends on a later one."""

from dataclasses import replace

import numpy as np

from walkfold.engine.arrays import Bools, Floats, Ints, ratio
from walkfold.engine.bars import PRICES, Bars


def adjusted(bars: Bars, every_price: bool) -> Bars:
    """The adjusted close scaled to equal the close at the start of each stretch.

    With `every_price`, the other prices are put on its scale.
    """
    if not {"close", "adj_close"} <= bars.numbers.keys():
        return bars
    close, given = bars.numbers["close"], bars.numbers["adj_close"]
    factor = ratio(given, close)
    first, anchor = _first_known(bars, factor, np.isfinite(factor))
    prices = {"adj_close": given / anchor}
    if every_price:
        # Once there are adjusted closes, a missing one stays so: the close would be a false jump.
        quoted = np.isnan(given) & (np.arange(len(bars)) < first.repeat(np.diff(bars.stretches)))
        factor = np.where(quoted, 1.0, factor / anchor)
        prices |= {name: bars.numbers[name] * factor for name in PRICES if name in bars.numbers}
        prices["close"] = np.where(quoted, close, prices["adj_close"])
    return replace(bars, numbers=bars.numbers | prices)


def rebased(bars: Bars, name: str) -> Floats:
    """A column as if a share had cost 1 at the start of each stretch.

    A vendor that adjusts prices may also restate closes and volumes in today's shares, and
    the file does not say so. A low first price would then foretell the splits to come.
    """
    values = bars.numbers[name]
    if not {"close", "adj_close"} <= bars.numbers.keys():
        return values
    if name not in (*PRICES, "adj_close", "volume"):
        return values
    close = bars.numbers["close"]
    _, price = _first_known(bars, close, close > 0)
    return values * price if name == "volume" else values / price


def _first_known(bars: Bars, values: Floats, known: Bools) -> tuple[Ints, Floats]:
    """Each stretch's first known bar, or its end; and for every bar that one's value, or 1."""
    starts, ends = bars.stretches[:-1], bars.stretches[1:]
    rows = np.append(np.flatnonzero(known), len(bars))
    first = np.minimum(rows[rows.searchsorted(starts)], ends)
    found = np.where(first < ends, values.take(first, mode="clip"), 1.0)
    return first, found.repeat(ends - starts)
