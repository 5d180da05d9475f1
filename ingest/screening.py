"""Holds back rows that read well and yet are no bars, going by the clock and the bars before."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from walkfold.engine.arrays import Floats, Ints
from walkfold.engine.bars import DAY, PRICES, Bars, Finding, as_text
from walkfold.engine.stacking import rows_of
from walkfold.ingest.reading import Reading, Unterminated

# So many bars in a row beyond today are a simulation, and no slip.
_SIMULATED_BARS = 20
# How many bars before a row show what is usual.
_RECENT_BARS = 60

# Rows of one symbol, and the kind and detail of their finding.
_Held = tuple[Ints, str, str]


def screen(reading: Reading, stored: Bars | None, now: int) -> Reading:
    """The reading without future bars, cut last rows, and slow bars' extra rows for today."""
    for check in (_cut, _future, _extra):
        if len(reading.bars):
            reading = _without(reading, list(check(reading, stored, now)))
    return reading


def _without(reading: Reading, held: list[_Held]) -> Reading:
    if not held:
        return reading
    bars = reading.bars
    keep = np.ones(len(bars), dtype=bool)
    findings, withheld = [], []
    for rows, kind, detail in held:
        keep[rows] = False
        symbol = bars.symbols[bars.offsets.searchsorted(rows[0], side="right") - 1]
        findings.append(Finding(symbol, int(bars.ts[rows[0]]), kind, detail))
        withheld += [(symbol, ts) for ts in bars.ts[rows].tolist()]
    return replace(
        reading,
        bars=bars.where(keep),
        findings=reading.findings + findings,
        left_out=reading.left_out + len(withheld),
        withheld=reading.withheld + withheld,
        provisional=True,
    )


def _times(bars: Bars, stored: Bars | None, symbol: str) -> Ints:
    own = bars.ts[rows_of(bars, symbol)]
    return own if stored is None else np.union1d(own, stored.ts[rows_of(stored, symbol)])


def _future(reading: Reading, stored: Bars | None, now: int) -> Iterator[_Held]:
    # A bar without a zone may be up to a day ahead of UTC.
    bars, latest = reading.bars, now + DAY
    for index in np.flatnonzero(bars.ts[bars.offsets[1:] - 1] > latest):
        rows = np.arange(*bars.offsets[index : index + 2])
        end = _end_of_series(_times(bars, stored, bars.symbols[index]), latest)
        if len(rows := rows[bars.ts[rows] > end]):
            count = f"{len(rows):,} bars from here on are" if len(rows) > 1 else "this bar is"
            yield rows, "future", f"{count} dated in the future, and so left out"


def _end_of_series(times: Ints, latest: int) -> int:
    """`latest`, unless the series is simulated: it runs on far past that, or is mostly past it."""
    steps = np.diff(times)
    leap = max(31 * DAY, 10 * np.median(steps)) if len(steps) else 0
    runs = np.split(times, np.flatnonzero(steps > leap) + 1)
    first, *later = (run for run in runs if run[-1] > latest)
    ahead = np.count_nonzero(first > latest)
    runs_on = first[0] <= latest and ahead >= _SIMULATED_BARS
    mostly_ahead = ahead > 1 and 2 * np.count_nonzero(times > latest) > len(times)
    if not (runs_on or mostly_ahead):
        return latest
    return int(
        max(run[-1] for run in [first, *later] if run is first or len(run) >= _SIMULATED_BARS)
    )


def _extra(reading: Reading, stored: Bars | None, now: int) -> Iterator[_Held]:
    bars = reading.bars
    lasts = bars.offsets[1:] - 1
    # Only a short delivery needs the stored bars to show the size of its own.
    is_short = stored is not None and np.diff(bars.offsets).max() < 5
    if (stored if stored and is_short else bars).period < 6 * DAY:
        return
    for symbol, row in zip(bars.symbols, lasts, strict=True):
        times = _times(bars, stored, symbol)
        days = times[times <= bars.ts[row]][-_RECENT_BARS:] // DAY
        if len(days) > 2 and (period := _unfinished_period(days, now // DAY)):
            detail = (
                f"the last row is a quote from within a {period}, after the bar of "
                f"{as_text(days[-2] * DAY)}, and so left out"
            )
            yield np.array([row]), "extra_row", detail


def _unfinished_period(days: Ints, today: int) -> str | None:
    """The period of evenly spaced bars, if the last comes too soon to be the next of them."""
    steps, step = np.diff(days[:-1]), days[-1] - days[-2]
    if np.mean(np.abs(steps - 7) <= 1) >= 0.75:
        weeks, weekdays = np.divmod(days + 3, 7)
        # A holiday moves a bar by a day, which shows only once the week is over.
        early = step < 6 or (step == 6 and today <= days[-2] + 7)
        unusual = weekdays[-1] != np.bincount(weekdays[:-1]).argmax()
        return "week" if weeks[-1] == weeks[-2] or (early and unusual) else None
    for period, months in (("month", 1), ("quarter", 3)):
        if np.mean(np.abs(steps - 30.5 * months) <= 4) >= 0.75:
            before, last = days[-2:].astype("datetime64[D]").astype("datetime64[M]").astype(int)
            return period if last - before < months or step < 30.5 * months - 6 else None
    return None


def _cut(reading: Reading, stored: Bars | None, now: int) -> Iterator[_Held]:
    bars = reading.bars
    for end in dict.fromkeys(reading.unterminated):
        rows = rows_of(bars, end.symbol)
        row = rows.start + int(bars.ts[rows].searchsorted(end.ts))
        if cell := _implausible_cell(bars, stored, end, row):
            detail = (
                f"{end.place}: the file ends without a line break in {cell}, which looks cut, so "
                "the row is held back. If it is right, end the line"
            )
            yield np.array([row]), "held_back", detail


def _implausible_cell(bars: Bars, stored: Bars | None, end: Unterminated, row: int) -> str | None:
    if end.column is None:
        known = bars.symbols + (stored.symbols if stored else ())
        is_cut = len(_times(bars, stored, end.symbol)) == 1 and _starts_another(end.symbol, known)
        return f"the symbol {end.symbol!r}" if is_cut else None
    value = (bars.numbers | bars.labels)[end.column][row]
    usual = _neighbours(bars, stored, end, end.column)
    if end.column in bars.labels:
        is_cut = bool(value) and value not in usual and _starts_another(value, usual)
        return f"the {end.column} {value!r}" if is_cut else None
    usual = usual[~np.isnan(usual)]
    if np.isnan(value) or not len(usual):
        return None
    if end.column in (*PRICES, "adj_close") and (usual > 0).all():
        low = bars.numbers["low"][row] if end.column in PRICES and "low" in bars.numbers else np.nan
        is_cut = _is_cut_price(float(value), usual, low)
    else:
        # A lost digit leaves a tenth. A few bars show too little of how low a volume may fall.
        least = np.abs(usual[usual != 0]).min(initial=np.inf)
        is_cut = 0 < abs(value) < least / (2 if len(usual) >= 10 else 5) < np.inf
    return f"the {end.column} {value:.10g}" if is_cut else None


def _starts_another(text: str, others: Iterable[str | None]) -> bool:
    return any(other and other != text and other.startswith(text) for other in others)


def _neighbours(bars: Bars, stored: Bars | None, end: Unterminated, column: str) -> NDArray[Any]:
    """The column's values in the bars around the row, the nearest last."""
    for panel in (bars, stored):
        if panel is None or (values := (panel.numbers | panel.labels).get(column)) is None:
            continue
        rows = rows_of(panel, end.symbol)
        times, values = panel.ts[rows], values[rows]
        # A file that has the newest row first ends in its oldest.
        for side in (values[times < end.ts], values[times > end.ts][::-1]):
            if len(side):
                return side[-_RECENT_BARS:]
    return np.empty(0)


def _is_cut_price(price: float, usual: Floats, low: float) -> bool:
    """Whether it is far off, or too low by what further decimals would make up.

    The bar's own `low` may be NaN.
    """
    if price >= low:
        return False
    if not 1 / 3 < price / usual[-1] < 3:
        return True
    moves = np.abs(np.diff(np.log(usual)))
    floor = np.fmax(usual[-1] * np.exp(-2 * moves.max()) if len(moves) >= 10 else 0, low)
    decimals = max(0, -int(Decimal(str(price)).normalize().as_tuple().exponent))
    return bool(price < floor < price + 10.0**-decimals)
