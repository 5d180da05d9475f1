"""Files as vendors wrote them."""

import csv
import tarfile
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest

from walkfold.engine.bars import as_text
from walkfold.engine.errors import WalkfoldError
from walkfold.ingest.options import ReadOptions
from walkfold.ingest.quality import inspect
from walkfold.ingest.read import read
from walkfold.ingest.screening import screen
from walkfold.ingest.sources import fetch


def bars_of(path, **options):
    return screen(read(fetch(str(path), Path()), ReadOptions(**options)), None, now=2**62).bars


def test_every_vendor_file_gives_its_expected_bars(shared):
    with (shared / "vendors" / "EXPECTED.tsv").open() as file:
        expectations = list(csv.DictReader(file, delimiter="\t"))
    for expected in expectations:
        bars = bars_of(shared / "vendors" / expected["file"])
        if expected["symbol"]:
            bars = bars.where(bars.owner == bars.symbols.index(expected["symbol"]))
        close = bars.numbers["close"]
        assert len(bars.symbols) == 1
        assert (len(bars), as_text(bars.ts[0]), close[0], as_text(bars.ts[-1]), close[-1]) == (
            int(expected["valid_bars"]),
            expected["earliest"].removesuffix(" 00:00:00"),
            float(expected["close_at_earliest"]),
            expected["latest"].removesuffix(" 00:00:00"),
            float(expected["close_at_latest"]),
        ), expected["file"]
        assert bars.numbers["volume"][-1] == float(expected["volume_at_latest"]), expected["file"]


def test_the_first_of_two_volumes_is_the_volume(shared):
    bars = bars_of(shared / "reference" / "Gemini_ETHUSD_d.csv")
    assert (bars.symbols, len(bars), bars.aliases) == (("ETHUSD",), 1458, {"volume eth": "volume"})
    assert (bars.numbers["volume"][0], bars.numbers["Volume USD"][0]) == (1317.9, 12885.06)


def test_a_table_of_indicators_keeps_its_headers(shared):
    path = shared / "reference" / "OilExchange.xlsx"
    bars = bars_of(path, sheet="FinalData")
    assert (bars.symbols, len(bars), len(bars.numbers)) == (("OilExchange",), 179, 24)
    assert "close" not in bars.numbers
    assert bars.numbers["PerEURO"][0] == 8.1215
    assert [values[0] for values in bars.labels.values()] == ["Increase", "True", "winter"]
    with pytest.raises(WalkfoldError, match=r"FinalData.*--sheet"):
        bars_of(path)


def test_a_lone_numeric_column_is_the_close(shared):
    bars = bars_of(shared / "reference" / "AirPassengers.csv")
    assert (len(bars), bars.aliases) == (144, {"#passengers": "close"})
    assert (as_text(bars.ts[-1]), bars.numbers["close"][-1]) == ("1960-12-01", 432)


@pytest.mark.parametrize(
    ("name", "symbols"),
    [("big_tech_stock_prices", 14), ("djia_2017_panel", 31), ("gemini_BTCUSD_1hr", 1)],
)
def test_panels_and_hourly_bars_read(shared, name, symbols):
    bars = bars_of(shared / "reference" / f"{name}.csv")
    assert len(bars.symbols) == symbols
    assert np.isfinite(bars.numbers["close"]).all()


@pytest.mark.parametrize(
    "name", ["dax_export.xlsx", "tushare.csv", "mt5_tab.csv", "akshare_weekly.csv", "dukascopy.csv"]
)
def test_weekends_and_holidays_raise_no_alarm(shared, name):
    assert inspect(bars_of(shared / "vendors" / name), now=2**62) == []


def test_the_bundled_sample_reads():
    bars = bars_of(files("walkfold") / "sample" / "stocks.csv.gz")
    assert bars.symbols[0] == "AAPL"
    assert bars.numbers["adj_close"][0] == 4.186662803811


def test_a_market_with_files_that_hold_only_a_header(shared, tmp_path):
    with tarfile.open(shared / "reference" / "us_sample.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    reading = screen(read(fetch(".", tmp_path), ReadOptions()), None, now=2**62)
    assert (len(reading.bars), len(reading.bars.symbols)) == (1_340_434, 394)
    (empty,) = (finding for finding in reading.findings if finding.kind == "empty_file")
    assert empty.detail.startswith("140 files")


def test_a_second_table_is_named_as_the_cause(shared):
    with pytest.raises(WalkfoldError, match="line 303: a second table"):
        bars_of(shared / "vendors" / "ken_french.csv")


def test_the_columns_that_a_refusal_offers_are_right(shared):
    path = shared / "vendors" / "coinbase_candles.json"
    with pytest.raises(WalkfoldError, match="--columns date,low,high,open,close,volume "):
        bars_of(path)
    path = shared / "vendors" / "fxcm_bid_ask.csv"
    with pytest.raises(WalkfoldError, match=r"'BidClose'.*'AskClose'.*--columns close=5"):
        bars_of(path)
    bars = bars_of(path, columns={"close": "5"})
    assert bars.aliases == {f"bid{name}": name for name in ("open", "high", "low", "close")}
    assert bars.numbers["close"][0] == 1.3185
