"""What looks wrong in a panel of bars. Nothing is changed: the user decides."""

import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from walkfold.engine.arrays import Bools, Floats, Ints, expand
from walkfold.engine.bars import DAY, PRICES, Bars, Finding, as_text

# Of each kind, for each symbol.
MAX_FINDINGS = 10
# What `inspect` finds, as opposed to what happens while reading or merging.
KINDS = (
    "similar_symbol",
    "non_positive",
    "high_below_low",
    "gap",
    "spike",
    "split",
    "flat",
    "unfinished",
)
# The lunar new year closes some exchanges for this many weekdays.
_LONGEST_HOLIDAY = 6
# The most bars in a row that one bad tick can take, and the fewest that make a flat stretch.
_LONGEST_SPIKE = 5
_SHORTEST_FLAT = 20


@dataclass(frozen=True, eq=False)
class _Faults:
    """Of one kind. Each is reported at its row, and spans `bars` from there."""

    kind: str
    rows: Ints
    describe: Callable[[int], str]
    bars: Ints | int = 1


def inspect(bars: Bars, now: int) -> list[Finding]:
    if not len(bars):
        return []
    rows = np.flatnonzero(bars.unfinished(now))
    unfinished = _Faults("unfinished", rows, lambda _: "its period has not ended: no target yet")
    return _lookalikes(bars) + [
        finding for faults in (*_faults(bars), unfinished) for finding in _report(bars, faults)
    ]


def doubtful_bars(bars: Bars) -> Bools:
    """Marks every bar of every fault in the prices, however many `inspect` passes over."""
    marks = np.zeros(len(bars), dtype=bool)
    for faults in _faults(bars):
        marks[expand(np.stack((faults.rows, faults.rows + faults.bars), axis=-1))] = True
    return marks


def _faults(bars: Bars) -> list[_Faults]:
    return [*_impossible(bars), *_gaps(bars), *_jumps(bars), *_flats(bars)]


def _report(bars: Bars, faults: _Faults) -> list[Finding]:
    findings = []
    edges = faults.rows.searchsorted(bars.offsets)
    for owner in np.flatnonzero(np.diff(edges)):
        own = faults.rows[edges[owner] : edges[owner + 1]].tolist()
        # The latest, so that last night's trouble is never among those passed over.
        details = [faults.describe(row) for row in own[-MAX_FINDINGS:]]
        if len(own) > MAX_FINDINGS:
            details[0] += f" (and {len(own) - MAX_FINDINGS:,} earlier)"
        findings += [
            Finding(bars.symbols[owner], int(bars.ts[row]), faults.kind, detail)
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


def _impossible(bars: Bars) -> Iterator[_Faults]:
    prices = {name: bars.numbers[name] for name in (*PRICES, "adj_close") if name in bars.numbers}
    if not prices:
        return
    yield _Faults(
        "non_positive",
        np.flatnonzero(np.logical_or.reduce([values <= 0 for values in prices.values()])),
        lambda row: ", ".join(f"{n} is {v[row]:g}" for n, v in prices.items() if v[row] <= 0),
    )
    if "high" in prices and "low" in prices:
        high, low = prices["high"], prices["low"]
        yield _Faults(
            "high_below_low",
            np.flatnonzero(high < low),
            lambda row: f"high {high[row]:g} is below low {low[row]:g}",
        )


def _gaps(bars: Bars) -> Iterator[_Faults]:
    period = bars.period
    if not period:
        return
    # A holiday can take a weekly bar with it, and a quiet market a few short ones.
    slack = 3.5 if period < DAY else 2.5 if 2 * DAY < period < 28 * DAY else 1.6
    long = np.diff(bars.ts) > slack * period
    long[bars.offsets[1:-1] - 1] = False
    rows = np.flatnonzero(long) + 1
    if period <= 2 * DAY and len(rows):
        rows = rows[~_is_closure(bars, rows)]
    yield _Faults("gap", rows, lambda row: f"no bars since {as_text(bars.ts[row - 1])}")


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


def _jumps(bars: Bars) -> Iterator[_Faults]:
    if (close := bars.numbers.get("close")) is None:
        return
    adjusted = bars.numbers.get("adj_close")
    price = close if adjusted is None else np.where(np.isnan(adjusted), close, adjusted)
    moves = _log_moves(bars, price)
    sizes = np.abs(moves)
    # Capped, so that a jump in a short series does not excuse itself.
    usual = np.add.reduceat(np.minimum(sizes[:-1], 0.1), bars.offsets[:-1]) / np.diff(bars.offsets)
    # A market can swing by the fixed size, unless it is a very calm one.
    least = np.clip(0.03 if bars.period < DAY else 0.08, 7 * usual, 15 * usual).clip(min=0.005)
    rows = np.flatnonzero(sizes[:-1] > least[bars.owner])
    spikes, lengths = _spikes(bars, moves, rows)
    rows = np.setdiff1d(rows, np.concatenate((spikes, spikes + lengths)))
    rows = rows[sizes[rows] > 10 * usual[bars.owner[rows]]]
    ratios = np.exp(sizes[rows])
    rows = rows[(ratios > 1.85) | (np.abs(ratios / 1.5 - 1) < 0.03)]
    if (opens := bars.numbers.get("open")) is not None:
        # A split happens between bars, and a crash mostly within one.
        with np.errstate(all="ignore"):
            within = np.abs(np.log(close[rows] / opens[rows]))
        rows = rows[~(within > 0.5 * sizes[rows])]

    def move(row: int) -> str:
        return f"from {price[row - 1]:g} to {price[row]:g}"

    def spike(row: int) -> str:
        return f"{move(row)} and back to {price[row + lengths[spikes.searchsorted(row)]]:g}"

    yield _Faults("spike", spikes, spike, lengths)
    yield _Faults("split", rows, lambda row: f"a jump {move(row)}, like an unadjusted split")


def _spikes(bars: Bars, moves: Floats, jumps: Ints) -> tuple[Ints, Ints]:
    """The jumps that another jump soon undoes, and the bars until it does."""
    later = jumps[:, None] + np.arange(1, _LONGEST_SPIKE + 1)
    own = later < bars.offsets[bars.owner[jumps] + 1, None]
    back = np.where(own, moves[later.clip(max=len(bars))], 0) / -moves[jumps, None]
    undone = (back > 0.6) & (np.abs(1 - back.cumsum(axis=1)) < 0.4)
    found = undone.any(axis=1)
    return jumps[found], undone.argmax(axis=1)[found] + 1


def _flats(bars: Bars) -> Iterator[_Faults]:
    """A vendor fills a halt, or the time before a listing, with copies of one close."""
    if (close := bars.numbers.get("close")) is None:
        return
    still = np.zeros(len(bars) + 1, dtype=bool)
    np.equal(close[1:], close[:-1], out=still[1:-1])
    if (volume := bars.numbers.get("volume")) is not None:
        still[:-1] &= ~(volume > 0)
    still[bars.offsets] = False
    starts, stops = (np.flatnonzero(still[1:] != still[:-1]) + 1).reshape(-1, 2).T
    long = stops - starts >= _SHORTEST_FLAT
    starts, lengths = starts[long], (stops - starts)[long]
    # With no length in the text, a stretch that grows stays one finding from night to night.
    text = f"for {_SHORTEST_FLAT} bars or more, with no volume"
    yield _Faults("flat", starts, lambda row: f"the close stays at {close[row]:g} {text}", lengths)


def _log_moves(bars: Bars, price: Floats) -> Floats:
    """Each bar's log return, and one more after the last. Zero where it is unknown."""
    moves = np.zeros(len(bars) + 1)
    with np.errstate(all="ignore"):
        np.log(np.divide(price[1:], price[:-1], out=moves[1:-1]), out=moves[1:-1])
    moves[bars.offsets] = 0
    moves[~np.isfinite(moves)] = 0
    return moves
