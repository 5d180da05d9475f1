import numpy as np
import pandas as pd
import pytest

from walkfold.engine.bars import DAY
from walkfold.engine.stacking import stack
from walkfold.ingest.quality import doubtful_bars, inspect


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


@pytest.mark.parametrize("length", [1, 2, 5])
def test_bad_ticks_in_a_row_are_one_spike(make_bars, close, length):
    close[20 : 20 + length] *= 1.3
    bars = make_bars(close=close)
    assert found(bars) == [("spike", 20)]
    assert np.flatnonzero(doubtful_bars(bars)).tolist() == list(range(20, 20 + length))


def test_every_spike_is_doubtful_though_only_the_latest_are_listed(make_bars, close):
    close = np.r_[close, close[::-1]].repeat(5)
    close[10::50] /= 100
    bars = make_bars(close=close)
    assert (len(found(bars)), doubtful_bars(bars).sum()) == (10, 20)


@pytest.mark.parametrize(("volume", "bars_in_doubt"), [(0, 60), (np.nan, 60), (500, 0)])
def test_sixty_flat_bars_are_one_finding_unless_they_trade(make_bars, close, volume, bars_in_doubt):
    close[30:90] = close[29]
    volumes = np.r_[[9.0] * 30, [volume] * 60, [9.0] * 10]
    bars = make_bars(close=close, volume=volumes)
    assert [each for each in found(bars) if each[0] == "flat"] == [("flat", 30)][:bars_in_doubt]
    assert doubtful_bars(bars).sum() == bars_in_doubt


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
