"""Symbols and columns that come from paths, and files that would overwrite each other."""

import shutil

import duckdb
import numpy as np
import pandas as pd
import pytest

from walkfold.engine.errors import WalkfoldError
from walkfold.ingest.options import ReadOptions
from walkfold.ingest.read import read
from walkfold.ingest.sources import fetch


def prices(seed, start="2023-12-01", size=30):
    closes = np.round(100 * np.exp(np.random.default_rng(seed).normal(0, 0.1, size).cumsum()), 2)
    return pd.DataFrame({"date": pd.bdate_range(start, periods=size), "close": closes})


@pytest.fixture
def write(tmp_path):
    def write(path, frame):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        frame.to_csv(tmp_path / path, index=False)

    return write


@pytest.fixture
def reading_of(tmp_path):
    return lambda source, **options: read(fetch(source, tmp_path), ReadOptions(**options))


@pytest.mark.parametrize("form", ["parquet", "csv"])
@pytest.mark.parametrize(
    "keys", ["symbol", "year, symbol", "symbol, date", "date", "sector, symbol, year, month, day"]
)
def test_duckdbs_partitions_read_as_the_table_that_was_written(tmp_path, reading_of, form, keys):
    symbols = ("000001", "BTC/USD", "GC=F", "^GSPC")
    frame = pd.concat(prices(n, "2023-12-28", 4).assign(symbol=s) for n, s in enumerate(symbols))
    parts = [f"{key}(date) AS {key}" for key in ("year", "month", "day") if key in keys]
    dated = [] if "day" in keys else ["date::DATE AS date"]
    columns = ", ".join([*dated, "symbol", "close", "'A b' AS sector", *parts])
    with duckdb.connect() as db:
        db.register("frame", frame)
        db.execute(
            f"COPY (SELECT {columns} FROM frame) TO '{tmp_path}/out' "
            f"(FORMAT {form}, PARTITION_BY ({keys}))"
        )
    shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "out")
    for source in ("out", f"out/**/*.{form}", "packed.zip"):
        reading = reading_of(source)
        bars = reading.bars
        assert (bars.symbols, reading.findings, reading.guessed) == (symbols, [], set())
        assert bars.ts.tolist() == frame["date"].dt.as_unit("us").astype(int).tolist()
        assert {k: v.tolist() for k, v in bars.numbers.items()} == {"close": list(frame["close"])}
        assert set(bars.labels["sector"]) == {"A b"}


@pytest.mark.parametrize(
    ("path", "source", "symbol"),
    [
        ("AAA/daily.csv", "AAA/daily.csv", "AAA"),
        ("AAA/daily.csv", "AAA", "AAA"),
        ("p/AAA/1d/2023/part-0.csv", "p", "AAA"),
        ("p/btcusdt/1h.csv", "p/*/1h.csv", "btcusdt"),
        ("p/7203/prices_2023.csv", "p", "7203"),
        ("p/permno=10001/data_0.csv", "p", "10001"),
        ("p/GC=F/daily.csv", "p", "GC=F"),
        ("p/symbol=AAA/anything.csv", "p/symbol=AAA/anything.csv", "AAA"),
        ("study/prices.csv", "study/prices.csv", "prices"),
        ("data/prices.csv", "data", "prices"),
        ("NYSE/aapl.csv", "NYSE", "aapl"),
        ("NYSE/DATA.csv", "NYSE", "DATA"),
    ],
)
def test_a_folder_names_the_symbol_where_the_file_does_not(write, reading_of, path, source, symbol):
    write(path, prices(0))
    assert reading_of(source).bars.symbols == (symbol,)


def test_a_symbol_keeps_its_name_however_it_is_listed(tmp_path, write, reading_of):
    write("p/AAA/daily.csv", prices(0))
    assert reading_of("p").bars.symbols == ("AAA",)
    write("p/BBB/daily.csv", prices(1))
    shutil.make_archive(tmp_path / "all", "zip", tmp_path / "p")
    shutil.make_archive(tmp_path / "BBB", "zip", tmp_path / "p" / "BBB")
    for source in ("p", "p/*/daily.csv", str(tmp_path / "p"), "all.zip"):
        reading = reading_of(source)
        assert (reading.bars.symbols, reading.guessed) == (("AAA", "BBB"), {"AAA", "BBB"})
        assert reading.bars.numbers["close"].tolist() == [*prices(0).close, *prices(1).close]
    assert reading_of("p/BBB/daily.csv").bars.symbols == ("BBB",)
    assert reading_of("BBB.zip").bars.symbols == ("BBB",)


def test_a_common_word_among_symbols_is_a_symbol(write, reading_of):
    for seed, name in enumerate(("2020", "7203", "data")):
        write(f"TSE/{name}.csv", prices(seed))
    assert reading_of("TSE").bars.symbols == ("2020", "7203", "data")


@pytest.mark.parametrize(
    "paths",
    [
        ("LSE/AAA.csv", "NYSE/AAA.csv"),
        ("AAA/mine.csv", "BBB/mine.csv"),
        ("1925/daily.csv", "2020/daily.csv"),
        ("US/1.csv", "US/2.csv"),
        ("venue=L/symbol=A/x.csv", "venue=N/symbol=A/x.csv"),
    ],
)
def test_two_series_under_one_name_are_refused(write, reading_of, paths):
    for seed, path in enumerate(paths):
        write(f"p/{path}", prices(seed))
    with pytest.raises(WalkfoldError, match=f"{paths[0]} and p/{paths[1]} both read as"):
        reading_of("p")


@pytest.mark.parametrize(
    "paths",
    [
        ("2023/AAA.csv", "2024/AAA.csv"),
        ("AAA/2023.csv", "AAA/2024.csv"),
        ("15-01-2024/AAA.csv", "16-01-2024/AAA.csv"),
        ("history/AAA.csv", "recent/AAA.csv"),
        ("year=2023/symbol=AAA/data_0.csv", "year=2024/symbol=AAA/data_0.csv"),
    ],
)
def test_a_later_file_of_one_symbol_corrects_an_earlier_with_a_finding(write, reading_of, paths):
    whole = prices(0)
    write(f"p/{paths[0]}", whole[:21].replace(whole.close[20], whole.close[20] * 1.01))
    write(f"p/{paths[1]}", whole[20:])
    reading = reading_of("p")
    assert reading.bars.symbols == ("AAA",)
    assert reading.bars.numbers["close"].tolist() == whole.close.tolist()
    ts = reading.bars.ts
    assert reading.spans == {"AAA": [(ts[0], ts[20]), (ts[20], ts[-1])]}
    assert [(each.kind, paths[1] in each.detail) for each in reading.findings] == [
        ("overlap", True)
    ]


def test_a_fingerprint_follows_the_folder(tmp_path, write):
    for folder in ("AAA", "BBB", "symbol=AAA", "sector=x/AAA"):
        write(f"{folder}/daily.csv", prices(0))
    assert len({each.fingerprint for each in fetch(".", tmp_path)}) == 4
