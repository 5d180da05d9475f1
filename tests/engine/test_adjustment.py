"""Adjusted prices, and prices that are not positive."""

import numpy as np
import pytest

import walkfold
from walkfold import WalkfoldError

from nulls import splitting_walks
from prices import walks

SPLIT = {"train": 200, "test": 100}


@pytest.mark.parametrize(
    ("column", "data"),
    [("close", {}), ("adj_close", {"adjust": False}), ("close", {"start": "2016-01-04"})],
)
def test_adjusted_prices_start_at_the_first_quoted_close(column, data):
    frame = splitting_walks(0, symbols=6, days=1_500)
    results = walkfold.backtest(frame, data=data, target={"column": column}, split=SPLIT)
    frame = frame[frame.date >= data.get("start", "2000")]
    first = frame.groupby("symbol")[["close", "adj_close"]].transform("first")
    assert (first.close > first.adj_close).any()
    anchored = frame.adj_close / first.adj_close * first.close
    found = results.targets.sort_values(["symbol", "ts"]).forward_close
    np.testing.assert_allclose(found, anchored.groupby(frame.symbol).shift(-1))


def negative_at_first(bars, symbols=1):
    frame = walks(symbols).eval("adj_close = close")
    frame.loc[: bars - 1, "adj_close"] *= -1
    return frame


@pytest.mark.parametrize(
    ("bars", "split"),
    [
        (250, SPLIT),
        (600, SPLIT),
        (590, SPLIT),
        (500, SPLIT | {"min_train": 150}),
        (560, {"scheme": "kfold", "n_splits": 30}),
        (400, {"scheme": "time_series", "holdout": "2016-03-01"}),
    ],
)
def test_negative_adjusted_closes_are_named_as_why_rows_are_lacking(bars, split):
    named = r"'adj_close' of 'S0' is zero or negative on \d+ bars from 2015-01-01 to .*data.start"
    with pytest.raises(WalkfoldError, match=named) as refusal:
        walkfold.backtest(negative_at_first(bars), split=split)
    assert "Lengthen" not in str(refusal.value)


def test_a_symbol_skipped_for_negative_closes_says_so():
    cells = walkfold.backtest(negative_at_first(250, symbols=2), split=SPLIT).cells
    [reason] = set(cells.query("status == 'skipped' and fold == 0").error)
    assert "'adj_close' of 'S0' is zero or negative on 250 bars" in reason
