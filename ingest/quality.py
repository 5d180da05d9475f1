"""What looks wrong in a panel of bars. Nothing is changed: the user decides."""

import unicodedata
from collections.abc import Callable

import numpy as np

from walkfold.engine.arrays import Bools, Floats, Ints
from walkfold.engine.bars import DAY, PRICES, Bars, Finding, as_text

# Of each kind, for each symbol.
MAX_FINDINGS = 10
# What `inspect` finds, as opposed to what happens while reading or merging.
KINDS = ("similar_symbol", "non_positive", "high_below_low", "gap", "spike", "split", "unfinished")
# The lunar new year closes some exchanges for this many weekdays.
_LONGEST_HOLIDAY = 6


def inspect(bars: Bars, now: int) -> list[Finding]:
    if not len(bars):
        return []
    unfinished = np.flatnonzero(bars.unfinished(now))
    return [
        *_lookalikes(bars),
        *_impossible(bars),
        *_gaps(bars),
        *_jumps(bars),
        *_report(
            bars, "unfinished", unfinished, lambda _: "its period has not ended: no target yet"
        ),
    ]


def _report(bars: Bars, kind: str, rows: Ints, describe: Callable[[int], str]) -> list[Finding]:
    findings = []
    edges = rows.searchsorted(bars.offsets)
    for owner in np.flatnonzero(np.diff(edges)):
        own = rows[edges[owner] : edges[owner + 1]].tolist()
        # The latest, so that last night's trouble is never among those passed over.
        details = [describe(row) for row in own[-MAX_FINDINGS:]]
        if len(own) > MAX_FINDINGS:
            details[0] += f" (and {len(own) - MAX_FINDINGS:,} earlier)"
        findings += [
            Finding(bars.symbols[owner], int(bars.ts[row]), kind, detail)
            for row, detail in zip(own[-MAX_FINDINGS:], details, strict=True)
        ]
    return findings


def _lookalikes(bars: Bars) -> list[Finding]:
    """Symbols stay as written, so a slip such as "aapl" splits a series in two."""
    first: dict[str, str] = {}
    findings = []
    for symbol in bars.symbols:
        key = "".join(unicodedata.normalize("NFKC", symbol).casefold().split()).rstrip(".")
        if (other := first.setdefault(key, symbol)) != symbol:
            detail = f"looks like {other!r}, but is kept as a symbol of its own"
            findings.append(Finding(symbol, None, "similar_symbol", detail))
    return findings


def _impossible(bars: Bars) -> list[Finding]:
    prices = {name: bars.numbers[name] for name in (*PRICES, "adj_close") if name in bars.numbers}
    if not prices:
        return []
    findings = _report(
        bars,
        "non_positive",
        np.flatnonzero(np.logical_or.reduce([values <= 0 for values in prices.values()])),
        lambda row: ", ".join(f"{n} is {v[row]:g}" for n, v in prices.items() if v[row] <= 0),
    )
    if "high" in prices and "low" in prices:
        high, low = prices["high"], prices["low"]
        findings += _report(
            bars,
            "high_below_low",
            np.flatnonzero(high < low),
            lambda row: f"high {high[row]:g} is below low {low[row]:g}",
        )
    return findings


def _gaps(bars: Bars) -> list[Finding]:
    period = bars.period
    if not period:
        return []
    # A holiday can take a weekly bar with it, and a quiet market a few short ones.
    slack = 3.5 if period < DAY else 2.5 if 2 * DAY < period < 28 * DAY else 1.6
    long = np.diff(bars.ts) > slack * period
    long[bars.offsets[1:-1] - 1] = False
    rows = np.flatnonzero(long) + 1
    if period <= 2 * DAY and len(rows):
        rows = rows[~_is_closure(bars, rows)]
    return _report(bars, "gap", rows, lambda row: f"no bars since {as_text(bars.ts[row - 1])}")


def _is_closure(bars: Bars, rows: Ints) -> Bools:
    """Whether the break before each row is a night, a lunch, a weekend or a holiday."""
    start, end, owner = bars.ts[rows - 1], bars.ts[rows], bars.owner[rows]
    first, last = ((ts // DAY).astype("datetime64[D]") for ts in (start, end))
    # A market that is open all week has a seventh of its bars on Saturdays, which is day 2.
    saturdays = np.add.reduceat(bars.ts // DAY % 7 == 2, bars.offsets[:-1], dtype=np.int64)
    closes = (saturdays < 0.1 * np.diff(bars.offsets))[owner]
    missed = np.busday_count(first + np.timedelta64(1, "D"), last)
    closure = closes & (last > first) & (missed <= _LONGEST_HOLIDAY)
    if bars.period < DAY:
        # A session ends at the same time on many days.
        _, clock, counts = np.unique(
            owner * DAY + start % DAY, return_inverse=True, return_counts=True
        )
        days = (bars.ts[bars.offsets[1:] - 1] - bars.ts[bars.offsets[:-1]]) // DAY
        closure |= (end - start < DAY) & (counts[clock] >= np.maximum(2, days[owner] // 10))
    return np.asarray(closure)


def _jumps(bars: Bars) -> list[Finding]:
    if (close := bars.numbers.get("close")) is None:
        return []
    adjusted = bars.numbers.get("adj_close")
    price = close if adjusted is None else np.where(np.isnan(adjusted), close, adjusted)
    moves = _log_moves(bars, price)
    sizes = np.abs(moves)
    rows = np.flatnonzero(sizes > (0.05 if bars.period < DAY else 0.15))
    if not len(rows):
        return []
    # Capped, so that a jump in a short series does not excuse itself.
    usual = np.add.reduceat(np.minimum(sizes[:-1], 0.1), bars.offsets[:-1]) / np.diff(bars.offsets)
    rows = rows[sizes[rows] > 10 * usual[bars.offsets.searchsorted(rows, side="right") - 1]]
    spikes = rows[np.abs(moves[rows] + moves[rows + 1]) < 0.2 * sizes[rows]]
    rows = np.setdiff1d(rows, np.concatenate((spikes, spikes + 1)))
    ratios = np.exp(sizes[rows])
    rows = rows[(ratios > 1.85) | (np.abs(ratios / 1.5 - 1) < 0.03)]
    if (opens := bars.numbers.get("open")) is not None:
        # A split happens between bars, and a crash mostly within one.
        with np.errstate(all="ignore"):
            within = np.abs(np.log(close[rows] / opens[rows]))
        rows = rows[~(within > 0.5 * sizes[rows])]

    def move(row: int) -> str:
        return f"from {price[row - 1]:g} to {price[row]:g}"

    return [
        *_report(bars, "spike", spikes, lambda row: f"{move(row)} and back to {price[row + 1]:g}"),
        *_report(bars, "split", rows, lambda row: f"a jump {move(row)}, like an unadjusted split"),
    ]


def _log_moves(bars: Bars, price: Floats) -> Floats:
    """Each bar's log return, and one more after the last. Zero where it is unknown."""
    moves = np.zeros(len(bars) + 1)
    with np.errstate(all="ignore"):
        np.log(np.divide(price[1:], price[:-1], out=moves[1:-1]), out=moves[1:-1])
    moves[bars.offsets] = 0
    moves[~np.isfinite(moves)] = 0
    return moves
