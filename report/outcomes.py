"""The best candidate's forecasts beside what happened, and the autocorrelation of its errors."""

import numpy as np

from walkfold.engine.arrays import Bools, Floats, Ints
from walkfold.report.autocorrelation import autocorrelations
from walkfold.report.packing import evenly
from walkfold.report.series import PriceSeries
from walkfold.report.source import ReportedRun, Row, query
from walkfold.storage.columns import from_coded, to_numpy

MOST_HORIZONS = 8
MOST_RESIDUALS = 5_000  # of a symbol and horizon
MOST_POINTS, POINTS_IN_ALL = 3_000, 50_000
LAST_FOLDS = 3


def outcomes(source: ReportedRun, series: list[PriceSeries], candidate: str | None) -> Row | None:
    """With a fixed origin all steps make one line, whose horizon is None."""
    folds = source.rows(query("latest_folds"), candidate=candidate, most=MOST_RESIDUALS)
    if not series or not folds:
        return None
    numbers = [row["fold"] for row in folds]
    shown = [-1] if -1 in numbers else numbers[-LAST_FOLDS:]
    every = series[0].horizons
    horizons = (
        every if source.fixed_origin else [every[i] for i in evenly(len(every), MOST_HORIZONS)]
    )
    symbols = [each.symbol for each in series]
    table = source.arrow(
        query("predictions"), candidate=candidate, symbols=symbols, folds=numbers, horizons=horizons
    )
    if not len(table):
        return None
    names, owner = from_coded(table["symbol"])
    fold, ts, step, close, predicted, actual = map(to_numpy, table.drop_columns("symbol").columns)
    # A custom target is drawn on its own scale, as it may have no way back to a close.
    custom = source.setting("target", "custom", None)
    groups: list[int | None] = [None] if source.fixed_origin else [*horizons]
    most = min(MOST_POINTS, POINTS_IN_ALL // (len(series) * len(groups)))
    lines = []
    for each in (each for each in series if each.symbol in names):
        own = np.flatnonzero(owner == names.index(each.symbol))
        for horizon in groups:
            rows = own if horizon is None else own[step[own] == horizon]
            origin = each.ts.searchsorted(ts[rows])
            target = origin + step[rows]
            tested = _newest(target, fold[rows], fold[rows] >= 0)[-MOST_RESIDUALS:]
            drawn = _newest(target, fold[rows], np.isin(fold[rows], shown))
            kept = drawn[-most:]
            naive = each.close[origin[kept] - (horizon == 0)]
            outcome, forecast = each.close[target[kept]], close[rows[kept]]
            if custom:
                naive, outcome, forecast = (
                    np.zeros(len(kept)),
                    actual[rows[kept]],
                    predicted[rows[kept]],
                )
            lines.append(
                {"symbol": each.symbol, "horizon": horizon, "rows": len(drawn)}
                | {"ts": each.ts[target[kept]], "actual": outcome}
                # As a change, which single precision would lose beside the level.
                | {"naive": naive, "change": forecast - naive}
                | _residuals(actual[rows[tested]] - predicted[rows[tested]])
            )
    return {"folds": shown, "horizons": groups, "all_horizons": len(every), "lines": lines}


def _newest(target: Ints, fold: Ints, wanted: Bools) -> Ints:
    """Of the wanted rows, one for each target bar in time order: that of the newest fold."""
    rows = np.flatnonzero(wanted)
    rows = rows[np.lexsort((fold[rows], target[rows]))]
    newest: Ints = rows[np.diff(target[rows], append=-1) != 0]
    return newest


def _residuals(errors: Floats) -> Row:
    acf, pacf = autocorrelations(errors)
    return {"residuals": len(errors), "acf": acf, "pacf": pacf}
