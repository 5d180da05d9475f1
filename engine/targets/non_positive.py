"""Prices at or below zero, which give no return, for the messages about missing rows."""

from dataclasses import dataclass

import numpy as np

from walkfold.engine.arrays import Bools, Ints
from walkfold.engine.bars import Bars, as_text
from walkfold.engine.targets.panel import Panel


@dataclass(frozen=True, eq=False)
class NonPositive:
    """The bars of one symbol that such values cost."""

    symbol: str
    column: str
    ts: Ints
    adjusted: bool  # the quoted closes are positive

    def describe(self, until: int) -> str:
        ts = self.ts[self.ts < until]
        day = np.datetime64(int(ts[-1]), "us").astype("datetime64[D]")
        other = "`data.adjust = false`" if self.adjusted else '`kind = "close"` without returns'
        return (
            f"{self.column!r} of {self.symbol!r} is zero or negative on {len(ts):,} bars from "
            f"{as_text(ts[0])} to {as_text(ts[-1])}, which give no return. Correct those values, "
            f"set `data.start` after {day}, or use {other}"
        )


def find_non_positive(panel: Panel, quoted: Bars, usable: Bools) -> dict[int, NonPositive]:
    """By symbol. `quoted` has the panel's bars before any adjustment."""
    bars, found = panel.bars, {}
    for column in sorted({"close", panel.column} & bars.numbers.keys(), key=panel.column.__eq__):
        rows = np.flatnonzero((bars.numbers[column] <= 0) & ~usable)
        edges = rows.searchsorted(bars.offsets)
        for symbol in np.flatnonzero(np.diff(edges)).tolist():
            own = rows[edges[symbol] : edges[symbol + 1]]
            adjusted = bool((quoted.numbers[column][own] > 0).any())
            name = "adj_close" if adjusted else column
            found[symbol] = NonPositive(bars.symbols[symbol], name, bars.ts[own], adjusted)
    return found


def explain(found: dict[int, NonPositive], until: int) -> str:
    """A sentence on the symbol that loses most bars before `until`, or nothing."""
    if not (early := [each for each in found.values() if each.ts[0] < until]):
        return ""
    worst = max(early, key=lambda each: int(each.ts.searchsorted(until)))
    others = f" {len(early) - 1:,} more symbols have such values." if len(early) > 1 else ""
    return f"{worst.describe(until)}.{others}"
