import gzip
import io
import json
import subprocess
import sys
import zipfile

import pandas as pd
import pytest

from walkfold.engine.bars import as_text
from walkfold.engine.errors import WalkfoldError
from walkfold.ingest import document
from walkfold.ingest.formats import delimited
from walkfold.ingest.options import ReadOptions
from walkfold.ingest.read import read_frame

PLAIN = "Date,Close\n2024-01-15,1.5\n2024-01-16,2.5\n"
DAYS = ["2024-01-15", "2024-01-16"]
FRAME = pd.DataFrame({"Close": [1.5, 2.5], "Volume": [7, 8]}, pd.to_datetime(DAYS).rename("Date"))
PANEL = pd.concat({"000001": FRAME, "NA": FRAME * 2}, names=["Ticker", "Price"], axis=1)


def times(bars):
    return [as_text(ts) for ts in bars.ts]


def table(stamps=DAYS, closes=None):
    closes = closes or range(1, len(stamps) + 1)
    return "Date;Close\n" + "".join(f"{a};{b}\n" for a, b in zip(stamps, closes, strict=True))


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def workbook(rows):
    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        return f"<c><v>{value}</v></c>"

    data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = '<Relationships><Relationship Id="r" Type="{}/{}" Target="{}"/></Relationships>'
    return zipped({
        "[Content_Types].xml": "<Types/>",
        "_rels/.rels": link.format(kind, "officeDocument", "xl/workbook.xml"),
        "xl/workbook.xml": f'<workbook xmlns:r="{kind}"><sheets><sheet name="S" r:id="r"/></sheets>'
        "</workbook>",
        "xl/_rels/workbook.xml.rels": link.format(kind, "worksheet", "worksheets/s.xml"),
        "xl/worksheets/s.xml": f"<worksheet><sheetData>{data}</sheetData></worksheet>",
    })  # fmt: skip


SHAPES = {
    "gzip": gzip.compress(PLAIN.encode()),
    "zip": zipped({"x.csv": PLAIN, "__MACOSX/._x.csv": "?", "README.txt": "Hello"}),
    "parquet": FRAME.to_parquet(),
    "feather": written(FRAME.reset_index().to_feather),
    "xlsx": workbook([["Prices"], ["Date", "Close"], [45306, 1.5], [45307, "2,5"]]),
    **{
        f"json {orient}": FRAME.to_json(orient=orient, date_format="iso")
        for orient in ("columns", "index", "split", "table")
    },
    "json lines": FRAME.reset_index().to_json(orient="records", lines=True, date_format="iso"),
    "json lists": json.dumps({"status": "ok", "date": DAYS, "close": [1.5, 2.5]}),
    "json envelope": json.dumps({"meta": {"a": 1}, "bars": [[DAYS[0], 1.5], [DAYS[1], 2.5]]}),
    "utf-8 with a mark": PLAIN.encode("utf-8-sig"),
    "utf-16": PLAIN.encode("utf-16"),
    "cp1252": "Date;Clôture;Volume\n15/01/2024;1,5 €;3\n16/01/2024;2,5 €;4\n".encode("cp1252"),
    "cp1252 pounds": "Date,Close\n15/01/2024,£1.5\n16/01/2024,£2.5\n".encode("cp1252"),
    "gbk": "日期,收盘,成交量\n2024年1月15日,1.5,3\n2024年1月16日,2.5,4\n".encode("gbk"),
    "titles and footers": f"Prices\nFrom,2024-01-15\n\n{PLAIN},\n\nTotal,4\nSource: us\n",
    "units": "Date,Open,Close\n,USD,USD\n2024-01-15,1,1.5\n2024-01-16,1,2.5\n",
    "no header": PLAIN.partition("\n")[2],
    "carriage returns": PLAIN.replace("\n", "\r"),
    "aligned": "Date        Close\n2024-01-15    1.5\n2024-01-16    2.5\n",
    "padded, newest first": " DATE | CLOSE \n 2024-01-16 | 2.5 \n 2024-01-15 | 1.5 ",
    "trailing delimiters": "Date,Close\n2024-01-15,1.5,\n2024-01-16,2.5,\n",
    "row names": '"X.Open" "X.Close"\n2024-01-15 1 1.5\n2024-01-16 1 2.5\n',
    "date in parts": "Year,Month,Day,Close\n2024,1,15,1.5\n2024,1,16,2.5\n",
    "json texts": json.dumps({DAYS[0]: {"4. close": "1.500"}, DAYS[1]: {"4. close": "2.500"}}),
    "previous close": "Date,Prev Close,Close Price\n2024-01-15,9,1.5\n2024-01-16,9,2.5\n",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_containers_and_shapes_give_the_same_bars(read_files, shape):
    bars = read_files(SHAPES[shape]).bars
    assert (times(bars), bars.numbers["close"].tolist()) == (DAYS, [1.5, 2.5])


@pytest.mark.parametrize(
    "content",
    [
        PANEL.to_csv(),
        PANEL.swaplevel(axis=1).to_csv(),
        PANEL.rename_axis(columns=[None, None], index=None).to_csv(),
        PANEL.to_parquet(),
        PANEL.stack(level=0).to_csv(),
        PANEL.xs("Close", axis=1, level=1).to_csv(),
        "Date,000001_Close,NA_Close\n2024-01-15,1.5,3\n2024-01-16,2.5,5\n",
    ],
    ids=range(7),
)
def test_panels_keep_their_symbols_as_written(read_files, content):
    bars = read_files(content).bars
    assert (bars.symbols, bars.numbers["close"].tolist()) == (("000001", "NA"), [1.5, 2.5, 3, 5])
    with pytest.raises(WalkfoldError, match="--symbol"):
        read_files(content, symbol="X")


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.reset_index(),
        FRAME["Close"].rename(None),
        FRAME.tz_localize("Asia/Tokyo"),
        FRAME.to_period("D"),
        FRAME.set_axis(DAYS),
        PANEL[["000001"]].swaplevel(axis=1),
        pd.concat({"X": FRAME}),
    ],
)
def test_frames(frame):
    bars = read_frame(frame, ReadOptions(symbol="S")).bars
    assert (bars.symbols, times(bars), bars.numbers["close"].tolist()) == (("S",), DAYS, [1.5, 2.5])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.200", "1.234,5"], [1200, 1234.5]),
        (["1.200", "0.999"], [1.2, 0.999]),
        (["1,200", "1,234,567"], [1200, 1234567]),
        (["$1,234.50", "(US$ 2.10)"], [1234.5, -2.1]),
        (["1 234,5 €", "−3,25"], [1234.5, -3.25]),
        (["1'234.5", "12,34,567.5"], [1234.5, 1234567.5]),
        (["8.11K", "4.35B"], [8110, 4350000000]),
        (["1,5e-3", "2,5 Mio."], [0.0015, 2500000]),
        (["0.30000000000000004", "9007199254740993"], [0.1 + 0.2, 9007199254740992]),
    ],
)
def test_numbers(read_files, cells, values):
    assert read_files(table(closes=cells)).bars.numbers["close"].tolist() == values


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1705276800", "1705363200000"], DAYS),
        (["1705276800000000", "1705363200000000000"], DAYS),
        (["-86400000", "1705363200000"], ["1969-12-31", DAYS[1]]),
        (["20240115", "20240116"], DAYS),
        (["Mon, Jan 15th, 2024", "16-janv.-24"], DAYS),
        (["12/01/2024", "13/01/2024"], ["2024-01-12", "2024-01-13"]),
        (["2024-01-15 00:00+09:00", "2024-01-16 00:00+09:00"], DAYS),
        (["2024-01-15T16:00:00-08:00", "2024-01-16T16:00:00-08:00"], DAYS),
        (["202401150930", "202401150931"], ["2024-01-15 09:30:00", "2024-01-15 09:31:00"]),
        (["1/15/24 12:30 AM", "1/15/24 12:30 PM"], ["2024-01-15 00:30:00", "2024-01-15 12:30:00"]),
        (
            ["2024-10-27 02:00:00+02:00", "2024-10-27 02:00:00+01:00"],
            ["2024-10-27", "2024-10-27 01:00:00"],
        ),
        (
            [f"01/{month:02}/{year}" for year in (2022, 2023) for month in range(1, 13)],
            [f"{year}-{month:02}-01" for year in (2022, 2023) for month in range(1, 13)],
        ),
    ],
)
def test_times(read_files, cells, expected):
    assert times(read_files(table(cells)).bars) == expected


def test_options_settle_what_the_file_leaves_open(read_files):
    text = table(["01/02/2024", "02/02/2024"], ["1.200", "1.300"])
    with pytest.raises(WalkfoldError, match=r"line 2: '01/02/2024'.*--date-format '%d/%m/%Y'"):
        read_files(text)
    with pytest.raises(WalkfoldError, match=r"line 2: '1.200'.*--decimal"):
        read_files(text, date_format="%d/%m/%Y")
    bars = read_files(text, date_format="%d/%m/%Y", decimal=",").bars
    assert (times(bars)[0], bars.numbers["close"][0]) == ("2024-02-01", 1200)


def test_an_encoding_can_be_stated(read_files):
    content = "Дата;Цена;Объём\n15.01.2024;1,5;3\n".encode("cp1251")
    assert read_files(content, encoding="cp1251").bars.aliases == {
        "цена": "close",
        "объём": "volume",
    }


def test_an_accent_far_into_a_file_is_read_as_utf8(read_files):
    rows = "".join(f"2024-01-15,S{n},1.5\n" for n in range(20_000))
    bars = read_files(f"Date,Symbol,Close\n{rows}2024-01-15,Été,2.5\n").bars
    assert bars.symbols[-1] == "Été"


def test_a_timezone_places_intraday_bars_and_dates_daily_ones(read_files):
    hourly = table(["2024-07-01 09:00", "2024-07-01 10:00"])
    assert times(read_files(hourly, timezone="Europe/Oslo").bars)[0] == "2024-07-01 07:00:00"
    tokyo = table([day.value // 10**9 for day in pd.bdate_range(DAYS[0], periods=9, tz="Japan")])
    with pytest.raises(WalkfoldError, match="--timezone"):
        read_files(tokyo)
    assert times(read_files(tokyo, timezone="Asia/Tokyo").bars)[:2] == DAYS


def test_columns_settle_whether_a_table_is_wide(read_files):
    names, codes = (f"Date,{head}\n2024-01-15,1,2\n2024-01-16,3,4\n" for head in ("Ab,Cd", "C,V"))
    assert list(read_files(names).bars.numbers) == ["Ab", "Cd"]
    assert read_files(names, columns={"close": "*"}).bars.symbols == ("Ab", "Cd")
    assert read_files(names, columns={"close": "cd"}).bars.numbers["close"].tolist() == [2, 4]
    assert read_files(names, columns=("date", "-", "close")).bars.numbers.keys() == {"close"}
    assert read_files(codes).bars.symbols == ("C", "V")
    assert list(read_files(codes, columns={"close": "-"}).bars.numbers) == ["C", "V"]


def test_tickers_that_are_also_words_stay_tickers(read_files):
    bars = read_files("Date,T,OPEN,SYM,LOW,IBM\n2024-01-15,17,1.5,2.5,3.5,4.5\n").bars
    assert bars.symbols == ("IBM", "LOW", "OPEN", "SYM", "T")


def test_rows_left_out_are_named_and_duplicates_collapse(read_files):
    reading = read_files(f"Title\n{PLAIN}\nA note\n2024-01-17,null\n2024-01-16,2.5\n")
    assert (times(reading.bars), reading.left_out) == (DAYS, 2)
    assert [finding.detail for finding in reading.findings] == [
        "a.csv, line 6: 'A note' is not a bar",
        "a.csv, line 7: no close",
        "a.csv, line 8: repeats line 4; 1 exact duplicate collapsed",
    ]


HOURS = [f"2024-03-01 {hour:02}:00" for hour in range(24)]
WEEKS = [str(day.date()) for day in pd.date_range("2024-01-01", periods=22)]
SWAPPED = "".join(f"{day},{n + 1},{n + 2},{n - 1},{n}\n" for n, day in enumerate(WEEKS, 5))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("Date,Close\n", "no bars"),
        ("<!DOCTYPE html><html>Too many requests</html>", "HTML"),
        ('{"error": "limit reached"}', "limit reached"),
        ('[{"date": "2024-01-15", "clo', "truncated"),
        (gzip.compress(PLAIN.encode())[:-9], "truncated"),
        (FRAME.to_parquet()[:-9], "truncated"),
        (PLAIN + "2024-01-1", "line 4.*truncated"),
        (PLAIN + '2024-01-17,"3', "line 4.*truncated"),
        (PLAIN + "2024-01-17,", "line 4.*truncated"),
        (PLAIN + "2024-01-17,1,234\n", "line 4.*3 fields"),
        (PLAIN + "2024-01-17,1x\n", "line 4: '1x'"),
        (PLAIN + "2024-02-30,1\n", "line 4: '2024-02-30'"),
        (PLAIN + "2024-01-15,9\n", "lines 2 and 4.*conflicting"),
        (PLAIN + "Date,Volume\n2024-01-17,9\n", "line 4.*second table"),
        (table(closes=["1.5", "1,5"]), "line 3: '1,5'"),
        (table(["13/02/24", "14/02/24"]), "ambiguous"),
        (table(["200102", "200103"]), "ambiguous"),
        (table(WEEKS + HOURS), "daily bars among shorter"),
        ("Date,Bid Close,Ask Close\n2024-01-15,1,2\n", "--columns close=2"),
        (SWAPPED, "--columns"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_refusals_name_the_file_and_the_cause(read_files, content, message):
    with pytest.raises(WalkfoldError, match=rf"^a\.csv.*{message}"):
        read_files(content)


def test_unpacking_stops_at_the_limit(read_files, monkeypatch):
    monkeypatch.setattr(document, "MAX_UNPACKED_BYTES", 10)
    for shape in ("gzip", "zip"):
        with pytest.raises(WalkfoldError, match="limit"):
            read_files(SHAPES[shape])


@pytest.mark.parametrize("last", ["99.5", "null"])
def test_a_file_of_many_blocks_keeps_its_rows_and_quoted_line_breaks(read_files, monkeypatch, last):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 200)
    closes = [*range(99), last]
    days = pd.date_range("2024", periods=100)
    rows = (f'{day.date()},{close},"a\nb"\n' for day, close in zip(days, closes, strict=True))
    bars = read_files("Date,Close,Note\n" + "".join(rows)).bars
    assert bars.numbers["close"].tolist() == [float(c) for c in closes if c != "null"]
    assert set(bars.labels["Note"]) == {"a\nb"}


def test_the_later_file_wins(read_files):
    bars = read_files(PLAIN, table(["2024-01-16", "2024-01-17"], [8, 9]), symbol="S").bars
    assert bars.numbers["close"].tolist() == [1.5, 8, 9]


def test_files_of_two_bar_sizes_are_refused(read_files):
    with pytest.raises(WalkfoldError, match=r"a.csv has daily bars, but b.csv has hourly"):
        read_files(PLAIN, table(HOURS))


def test_fetching_plain_files_needs_no_arrow(tmp_path):
    (tmp_path / "a.csv").write_text(PLAIN)
    FRAME.to_parquet(tmp_path / "b.parquet")
    script = """
import sys, pathlib
from walkfold.ingest.sources import fetch
documents = fetch(".", pathlib.Path())
assert "pyarrow" not in sys.modules
from walkfold.ingest.read import ReadOptions, read
assert len(read(documents, ReadOptions()).bars) == 4
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
