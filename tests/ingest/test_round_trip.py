"""Seeded: bars written in any mix of forms come back exactly, and damage never crashes."""

import csv
import gzip
import io
import random
import zipfile
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from walkfold.engine.errors import WalkfoldError
from walkfold.ingest.quality import inspect

HEADERS = [
    ("Date", "Symbol", "Close", "Volume"),
    (" DATE ", " TICKER ", " CLOSE ", " VOL "),
    ("Fecha", "Símbolo", "Último", "Vol."),
    ("日期", "代码", "收盘", "成交量"),
]
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%b %d, %Y", "%d-%b-%y", "%Y%m%d", "epoch"]
CLOCKS = [" %H:%M", " %H:%M:%S", " %I:%M %p", " %H:%M:%S+00:00"]


def random_file(rng):
    """A file's bytes, and its rows as (symbol, microseconds, close, volume)."""
    hourly = rng.random() < 0.5
    start = datetime(rng.randint(1995, 2024), rng.randint(1, 12), 13, tzinfo=UTC)
    moments = [start + timedelta(hours=n if hourly else 24 * n) for n in range(rng.randint(3, 40))]
    symbols = rng.sample(["000001", "NA", "BTC/USD", "^GSPC", "null"], rng.randint(1, 3))
    bars = [
        (symbol, moment, rng.randint(1, 10**7) / 100, rng.randint(0, 10**7))
        for symbol in sorted(symbols)
        for moment in moments
    ]
    date, clock = rng.choice(DATES), rng.choice(CLOCKS) * hourly
    marks = str.maketrans(",.", rng.choice([",.", ".,", " ,", "'."]))
    group, money = rng.choice([",", ""]), rng.choice(["{}", "${}", "{} €"])

    def stamp(moment):
        if date == "epoch":
            return int(moment.timestamp()) * rng.choice([1, 10**3, 10**6])
        return moment.strftime(date + clock)

    rows = [
        (
            stamp(moment),
            symbol,
            money.format(f"{close:{group}.2f}".translate(marks)),
            f"{volume:{group}}".translate(marks),
        )
        for symbol, moment, close, volume in bars
    ]
    rng.choice([rng.shuffle, list.reverse, len])(rows)
    order = rng.sample(range(4), 4)
    text = io.StringIO()
    writer = csv.writer(
        text,
        delimiter=rng.choice(",;\t|"),
        quoting=rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
        lineterminator=rng.choice(["\n", "\r\n"]),
    )
    writer.writerows(rng.choice([[], [["Prices of 2024"], []]]))
    writer.writerows([row[i] for i in order] for row in [rng.choice(HEADERS), *rows])
    writer.writerows(rng.choice([[], [[], ["Source: a test"]], [[""] * 4]]))
    content = text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
    expected = [(symbol, int(at.timestamp()) * 10**6, *rest) for symbol, at, *rest in bars]
    return rng.choice([bytes, bytes, lambda data: gzip.compress(data, mtime=0)])(content), expected


def damaged(rng, content):
    data = bytearray(content)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(data) + 1)
        scrap = rng.choice(
            [b"", rng.randbytes(2), bytes([rng.choice(b'",;\n.-:e0 {[')]), b"9" * 20]
        )
        data[at : at + rng.choice([0, 1, 1, 8, len(data)])] = scrap
    return bytes(data)


def test_every_mix_of_forms_reads_back_exactly(read_files):
    for seed in range(200):
        content, expected = random_file(random.Random(seed))
        bars = read_files(content).bars
        symbols = [bars.symbols[owner] for owner in bars.owner]
        assert list(zip(symbols, bars.ts, *bars.numbers.values(), strict=True)) == expected, seed


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("count", [500, pytest.param(10_000, marks=pytest.mark.slow)])
def test_a_damaged_file_gives_bars_or_a_refusal(read_files, count):
    frame = pd.DataFrame({"close": [1.5, 2.5, 2], "ticker": "A"}, pd.date_range("2024", periods=3))
    zipped = io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.writestr(zipfile.ZipInfo("a.csv"), frame.to_csv())
    others = [
        frame.to_parquet(),
        zipped.getvalue(),
        frame.to_json(orient="split", date_format="iso").encode(),
        frame.to_json(date_format="iso").encode(),
        frame.to_csv(header=False).encode(),
        pd.concat({"A": frame[["close"]], "B": frame[["close"]]}, axis=1).to_csv().encode(),
    ]
    for seed in range(count):
        rng = random.Random(seed)
        content = rng.choice(others) if seed % 3 == 0 else random_file(rng)[0]
        with suppress(WalkfoldError):
            bars = read_files(damaged(rng, content)).bars
            assert ((np.diff(bars.ts) > 0) | (np.diff(bars.owner) > 0)).all(), seed
            inspect(bars, now=0)
