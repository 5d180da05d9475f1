"""The real `yfinance.download`, over tickers that answer from memory."""

import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import yfinance
from yfinance.exceptions import YFRateLimitError, YFTzMissingError

from walkfold.commands.starting import write_starter
from walkfold.engine.errors import WalkfoldError
from walkfold.ingest import yahoo
from walkfold.ingest.options import ReadOptions
from walkfold.ingest.read import read
from walkfold.ingest.sources import fetch


@pytest.fixture
def market(monkeypatch):
    """GONE is delisted, and a symbol in `limited` meets the rate limit so many times."""
    state = SimpleNamespace(limited={}, pauses=[])

    class Ticker:
        _price_history = None

        def __init__(self, symbol):
            self.symbol = symbol

        def history(self, **_):
            if self.symbol == "GONE":
                raise YFTzMissingError(self.symbol)
            if state.limited.get(self.symbol):
                state.limited[self.symbol] -= 1
                raise YFRateLimitError
            days = pd.DatetimeIndex(["2024-01-15"], name="Date", tz="Asia/Tokyo")
            names = ["Adj Close", "Close", "High", "Low", "Open", "Volume"]
            return pd.DataFrame([range(1, 7)], days, names)

    monkeypatch.setattr(yfinance.multi, "Ticker", Ticker)
    monkeypatch.setattr(yahoo, "time", SimpleNamespace(sleep=state.pauses.append))
    return state


def reading_of(source):
    return read(fetch(source, Path()), ReadOptions())


def test_a_passing_rate_limit_is_waited_out(market):
    market.limited = {"MSFT": 2, "^GSPC": 1}
    reading = reading_of("yahoo:MSFT, ^GSPC")
    assert (reading.bars.symbols, reading.undelivered) == (("MSFT", "^GSPC"), {})
    assert (reading.bars.numbers["adj_close"].tolist(), reading.guessed) == ([1, 1], set())
    assert market.pauses == [2, 8, 2]


def test_symbols_that_do_not_come_are_named_with_their_cause(market):
    market.limited = {"A": 99, "B": 99}
    reading = reading_of("yahoo:GONE,A,B,MSFT")
    assert (reading.bars.symbols, market.pauses) == (("MSFT",), [2, 8, 30])
    assert "delisted" in reading.undelivered["GONE"]
    assert reading.undelivered["A"] == reading.undelivered["B"]
    assert "rate" in reading.undelivered["A"]
    assert len(reading_of("yahoo:GONE").bars) == 0


def test_init_refuses_a_symbol_that_does_not_come(market, tmp_path):
    with pytest.raises(WalkfoldError, match=r"GONE.*delisted"):
        write_starter(["yahoo:MSFT,GONE"], None, tmp_path / "x.toml", ReadOptions())


def test_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "yfinance", None)
    with pytest.raises(WalkfoldError, match="'yahoo' extra"):
        fetch("yahoo:MSFT", Path())
