"""The series that the run forecast, for the few symbols that the page charts one by one."""

from dataclasses import dataclass

import numpy as np

from walkfold.engine.arrays import Floats, Ints
from walkfold.report.packing import evenly
from walkfold.report.source import ReportedRun, query
from walkfold.storage.columns import from_lists

MOST_SYMBOLS = 8


@dataclass(frozen=True, eq=False)
class PriceSeries:
    symbol: str
    horizons: list[int]
    ts: Ints
    close: Floats


def chosen_series(source: ReportedRun) -> tuple[list[PriceSeries], int]:
    """Spread from the best skill to the worst, and the number of symbols that there are."""
    symbols = source.rows(query("symbols"))
    # Those with no skill come last, and fill only the places that the others leave.
    among = symbols[: max(sum(row["scored"] for row in symbols), MOST_SYMBOLS)]
    chosen = {among[i]["symbol"]: among[i] for i in evenly(len(among), MOST_SYMBOLS)}
    if not chosen:
        return [], 0
    parts = source.arrow(query("series"), symbols=list(chosen))
    (ts, offsets), (close, _) = from_lists(parts["ts"]), from_lists(parts["close"])
    spans: dict[str, list[slice]] = {symbol: [] for symbol in chosen}
    names = parts["symbol"].to_pylist()
    for i in np.argsort(ts[offsets[:-1]]):
        spans[names[i]].append(slice(offsets[i], offsets[i + 1]))
    series = [
        PriceSeries(
            symbol,
            chosen[symbol]["horizons"],
            np.concatenate([ts[span] for span in own]),
            np.concatenate([close[span] for span in own]),
        )
        for symbol, own in spans.items()
    ]
    return series, len(symbols)
