import numpy as np
import pandas as pd
import pytest

from walkfold.engine.bars import DAY
from walkfold.ingest.panel import stack
from walkfold.ingest.quality import inspect


@pytest.fixture
def close():
    return 100 * np.exp(np.random.default_rng(0).normal(0, 0.01, 100).cumsum())


def found(bars, now=2**62):
    return [(f.kind, int(bars.ts.searchsorted(f.ts))) for f in inspect(bars, now)]


def test_each_fault_is_found_once_at_its_bar(make_bars, close):
    close[20] *= 3
    close[40:] /= 2
    close[50] = 0
    low = close * 0.99
    low[10] *= 2
    days = np.busday_offset("2024-01-01", np.r_[:70, 80:110])
    bars = make_bars(ts=days, high=close * 1.01, low=low, close=close)
    assert dict(found(bars, now=bars.ts[-1] + DAY // 2)) == {
        "high_below_low": 10,
        "spike": 20,
        "split": 40,
        "non_positive": 50,
        "gap": 70,
        "unfinished": 99,
    }


def test_a_split_that_the_adjusted_close_covers_is_no_finding(make_bars, close):
    assert found(make_bars(close=close * np.repeat([2, 1], 50), adj_close=close)) == []


def test_symbols_that_differ_only_in_case_are_pointed_out(make_bars):
    bars = stack([make_bars(close=[1], symbol=symbol) for symbol in ("AAPL", "aapl", "IBM")])
    assert [(f.symbol, f.kind) for f in inspect(bars, 2**62)] == [("aapl", "similar_symbol")]


def test_nights_are_no_gaps_but_missing_hours_are(make_bars, close):
    hours = pd.date_range("2024-01-01 09:00", periods=105, freq="bh").delete(range(42, 47))
    assert found(make_bars(ts=hours, close=close)) == [("gap", 42)]


def test_a_market_without_weekends_misses_a_single_day(make_bars, close):
    days = pd.date_range("2024-01-01", periods=101).delete(30)
    assert found(make_bars(ts=days, close=close)) == [("gap", 30)]
