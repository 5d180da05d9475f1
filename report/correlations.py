"""The data's other columns beside the target, for the page to correlate as its controls move."""

import numpy as np

from walkfold.engine.lengths import to_datetime
from walkfold.report.series import PriceSeries
from walkfold.report.source import ReportedRun, Row, query
from walkfold.storage.columns import from_lists

MOST_BARS, VALUES_IN_ALL, MOST_COLUMNS = 5_000, 200_000, 60


def beside_target(source: ReportedRun, series: list[PriceSeries]) -> Row:
    """The latest bars and never a sample of them, as a lag needs consecutive ones."""
    if not series:
        return {"names": [], "all_names": 0, "symbols": []}
    table = source.arrow(
        query("columns"),
        symbols=[each.symbol for each in series],
        since=to_datetime(min(int(each.ts[-MOST_BARS:][0]) for each in series)),
        adjust=source.setting("data", "adjust", True),
    )
    keys = list(zip(table["symbol"].to_pylist(), table["name"].to_pylist(), strict=True))
    every = list(dict.fromkeys(name for _, name in keys if name.casefold() != source.target))
    names = every[:MOST_COLUMNS]
    most = min(MOST_BARS, VALUES_IN_ALL // (len(series) * (len(names) + 3)))
    (ts, offsets), (values, _) = from_lists(table["ts"]), from_lists(table["value"])
    spans = {key: slice(*offsets[i : i + 2]) for i, key in enumerate(keys)}
    symbols = []
    for each in series:
        times = each.ts[-most:]
        aligned = np.full((len(names), len(times)), np.nan)
        for out, name in zip(aligned, names, strict=True):
            span = spans.get((each.symbol, name), slice(0))
            _, here, there = np.intersect1d(times, ts[span], True, return_indices=True)
            out[here] = values[span][there]
        symbols.append(
            {"symbol": each.symbol, "bars": len(each.ts), "ts": times}
            | {"target": each.close[-most:], "columns": list(aligned)}
        )
    return {"names": names, "all_names": len(every), "symbols": symbols}
