"""Odd but real deliveries: their dates, clocks, headers and code pages."""

import json

import pandas as pd
import pytest

from walkfold.engine.bars import UTC_OFFSET, as_text
from walkfold.engine.errors import WalkfoldError
from walkfold.ingest.document import Document
from walkfold.ingest.options import ReadOptions
from walkfold.ingest.quality import inspect
from walkfold.ingest.read import read


def table(*stamps):
    return "Date,Close\n" + "".join(f"{stamp},{n}\n" for n, stamp in enumerate(stamps, 1))


def kinds(reading):
    return [finding.kind for finding in reading.findings]


@pytest.mark.parametrize(
    ("files", "stored", "last", "shown"),
    [
        (["03/04/2026"], "day_first", "2026-04-03", None),
        (["03/04/2026"], "month_first", "2026-03-04", None),
        (["03/03/26"], "month_first", "2026-03-03", None),
        (["03/03/2026"], None, "2026-03-03", None),
        (["2026-03-04"], "day_first", "2026-03-04", None),
        (["13/04/2026"], "month_first", "2026-04-13", "day_first"),
        (["03/04/2026", "13/01/2026"], "month_first", "2026-04-03", "day_first"),
    ],
)
def test_dates_take_their_order_from_the_delivery_or_else_from_earlier_ones(
    files, stored, last, shown
):
    documents = [Document(day, "A", table(day).encode()) for day in files]
    reading = read(documents, ReadOptions(), stored)
    assert (as_text(reading.bars.ts[-1]), reading.date_order) == (last, shown)


def test_files_that_disagree_settle_no_order(read_files):
    with pytest.raises(WalkfoldError, match=r"c\.csv.*ambiguous"):
        read_files(table("13/01/2026"), table("01/14/2026"), table("03/04/2026"))


SPRING = pd.date_range("2024-03-10 05:00", periods=4, freq="h", tz="UTC")


@pytest.mark.parametrize(
    ("stamps", "zone", "hours"),
    [
        (SPRING.tz_convert("America/New_York"), None, [-5, -5, -4, -4]),
        (SPRING.tz_convert("America/New_York").tz_localize(None), "US/Eastern", [-5, -5, -4, -4]),
        (SPRING.as_unit("s").astype(int), "America/New_York", [-5, -5, -4, -4]),
        (SPRING.tz_convert("Asia/Tokyo"), "Asia/Kolkata", [5.5] * 4),
        (SPRING.tz_convert("Asia/Tokyo"), "UTC", []),
        (SPRING, None, []),
        (pd.date_range("2024-03-11", periods=4, tz="Asia/Tokyo"), "Asia/Tokyo", []),
    ],
)
def test_intraday_bars_know_their_markets_offset(read_files, stamps, zone, hours):
    bars = read_files(table(*stamps), timezone=zone).bars
    assert list(bars.numbers.get(UTC_OFFSET, [])) == hours


def test_a_file_on_utc_among_others_has_an_offset_of_zero(read_files):
    files = (table(*SPRING), table(*SPRING + pd.Timedelta(days=90)))
    bars = read_files(*files, timezone="Europe/London", symbol="A").bars
    assert bars.numbers[UTC_OFFSET].tolist() == [0] * 4 + [1] * 4


def test_a_time_of_day_is_not_taken_for_the_date(read_files):
    rows = "".join(f"2024-01-15,09:{minute}:00,1\n" for minute in range(30, 35))
    assert as_text(read_files(f"Date,Time,Close\n{rows}").bars.ts[0]) == "2024-01-15 09:30:00"


@pytest.mark.parametrize("step", [1, -1])
def test_of_a_last_bar_given_twice_the_later_wins(read_files, step):
    rows = ["2024-01-15,1,10\n", "2024-01-16,2,5\n", "2024-01-16,2.1,20\n"][::step]
    reading = read_files("Date,Close,Volume\n" + "".join(rows))
    assert (reading.bars.numbers["volume"].tolist(), kinds(reading)) == ([10, 20], ["duplicate"])


def test_files_without_rows_are_a_finding_beside_others(read_files):
    parquet = pd.DataFrame({"date": [], "close": []}).to_parquet()
    two_rows = "Price,Close\nTicker,X\nDate,\n"
    reading = read_files(",Open,Close\n", table("2024-01-15"), parquet, two_rows, "[]")
    assert (reading.bars.symbols, kinds(reading)) == (("b",), ["empty_file"])
    assert reading.findings[0].detail == "4 files hold no rows: a.csv, c.csv, d.csv, e.csv"


def test_saved_pages_are_read_only_with_their_last(read_files):
    first, last = (
        json.dumps({"ticker": "A", "results": [{"t": day, "o": 1, "c": 2}], "next_url": url})
        for day, url in (("2024-01-15", "/more?cursor=1"), ("2024-01-16", None))
    )
    with pytest.raises(WalkfoldError, match=r"one page of several.*next_url"):
        read_files(first)
    assert len(read_files(first, last).bars) == 2


@pytest.mark.parametrize(
    ("head", "symbols"),
    [
        ("Date,EUR=,.SPX", (".SPX", "EUR=")),
        ("Date,CLc1,IBM US Equity", ("CLc1", "IBM US Equity")),
        ("Date,Close,Volume\n,IBM,IBM", ("IBM",)),
        ("Date,Close,Open\n,AAPL,AAPL", ("AAPL",)),
        ("Price,Close,Volume\nTicker,IBM,IBM", ("IBM",)),
        ("Date,Close,Open\n,ZAR,ZAR", ("a",)),
    ],
)
def test_headers_name_symbols(read_files, head, symbols):
    assert read_files(f"{head}\n2024-01-15,1,2\n2024-01-16,3,4\n").bars.symbols == symbols


def test_a_two_row_header_may_follow_row_numbers(read_files):
    bars = read_files(",Date,Close,Volume\n,,IBM,IBM\n0,2024-01-15,1,2\n1,2024-01-16,3,4\n").bars
    assert (bars.symbols, bars.numbers["close"].tolist()) == (("IBM",), [1, 3])


def test_a_missing_close_is_never_passed_over(read_files):
    def reading(head, **options):
        return read_files(f"Date,{head}\n2024-01-15,1,2,3\n", **options)

    assert reading("midOpen,PrevClose,midClose").bars.aliases == {
        "midopen": "open",
        "midclose": "close",
    }
    for head in ("BidOpen,BidHigh,Fin", "Bid,Ask,Volume", "Open,High,Fin"):
        with pytest.raises(WalkfoldError, match="prices but no close"):
            reading(head)
    assert kinds(reading("Anfang,Ende,Volume")) == ["no_close"]
    assert kinds(reading("Anfang,Ende,Volume", columns={"close": "-"})) == []


def test_a_repeated_header_is_blamed_only_where_the_rows_below_it_conflict(read_files):
    first = ",Lo,Hi\n2024-01-15,1,2\n2024-01-16,3,4\n"
    assert len(read_files(f"{first},Lo,Hi\n2024-01-17,5,6\n").bars) == 3
    with pytest.raises(WalkfoldError, match="line 4: a second table"):
        read_files(f"{first},Lo,Hi\n2024-01-15,5,6\n")


def test_a_file_that_ends_in_part_of_a_date_is_refused(read_files):
    with pytest.raises(WalkfoldError, match=r"line 3.*truncated"):
        read_files("Close,Date\n1,2024-01-15\n2,2024-01-1")


@pytest.mark.parametrize("size", [2, 1000])
@pytest.mark.parametrize(
    ("encoding", "head", "cells", "symbol"),
    [
        ("cp1251", "Date,Тикер,Close", "SBER,{}", "SBER"),
        ("cp1251", "Дата,Тикер,Закрытие", "Газпром,{}", "Газпром"),
        ("koi8_r", "Дата,Тикер,Закрытие", "SBER,{}", "SBER"),
        ("cp1252", "Date,Symbol,Close", "Nestlé,{}", "Nestlé"),
        ("cp1252", "Date,Symbol,Close", "BP,£{}", "BP"),
        ("cp1252", "Date,Symbole,Clôture", "AIR,{} €", "AIR"),
        ("cp1252", "Fecha,Símbolo,Último", "SAN,{}", "SAN"),
        ("cp1250", "Data,Ticker,Zamknięcie", "Żywiec,{}", "Żywiec"),
        ("gbk", "日期,股票代码,收盘", "000001,{}", "000001"),
        ("cp932", "日付,銘柄コード,終値", "7203,{}", "7203"),
        ("cp949", "날짜,종목코드,종가", "005930,{}", "005930"),
        ("utf-16", "日期,股票代码,收盘", "平安,{}", "平安"),
        ("utf-16-le", "Date,Symbol,Close", "Été,{}", "Été"),
        ("utf-8", "Дата,Тикер,Закрытие", "Газпром,{}", "Газпром"),
    ],
)
def test_code_pages_are_told_apart_among_digits(read_files, size, encoding, head, cells, symbol):
    days = pd.date_range("2020", periods=size)
    rows = "".join(f"{day.date()},{cells.format(n + 0.5)}\n" for n, day in enumerate(days))
    bars = read_files(f"{head}\n{rows}".encode(encoding)).bars
    assert (bars.symbols, bars.numbers["close"][-1]) == ((symbol,), size - 0.5)
    assert list(bars.aliases) in ([], [head.split(",")[2].casefold()])


def test_symbols_that_look_alike_stay_apart_with_a_finding(read_files):
    rows = "".join(f"2024-01-15,{symbol},1\n" for symbol in ("BP", "BP.", "bp", "BP.L"))
    reading = read_files(f"Date,Symbol,Close\n{rows}")
    assert len(reading.bars.symbols) == 4
    assert [(f.symbol, f.kind) for f in inspect(reading.bars, 2**62)] == [
        ("BP.", "similar_symbol"),
        ("bp", "similar_symbol"),
    ]


def test_rows_that_start_with_letters_are_rows(read_files):
    reading = read_files("Date,Close\nJan 15 2024,USD 1.5\n", "OPEN,2024-01-15,2.5\n")
    assert reading.bars.numbers["close"].tolist() == [2.5, 1.5]
