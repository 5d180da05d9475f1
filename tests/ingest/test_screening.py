import numpy as np
import pandas as pd
import pytest

from walkfold.engine.bars import as_text
from walkfold.ingest.reading import Reading
from walkfold.ingest.screening import screen

NOW = pd.Timestamp("2024-06-12 18:00").value // 1000  # a Wednesday


def days(end="2024-06-12", size=40, freq="B"):
    return list(pd.date_range(end=end, periods=size, freq=freq).strftime("%Y-%m-%d"))


def history(columns, size=40):
    noise = np.random.default_rng(0).normal(size=size)
    frame = pd.DataFrame({"date": days(size=size), "close": np.round(58 + noise / 20, 2)})
    frame = frame.assign(volume=(1e6 * np.exp(noise / 3)).astype(int), symbol="AAPL", venue="NYSE")
    frame.loc[size - 1, "close"] = 57.91
    return frame[columns.split(",")].to_csv(index=False).rstrip()


def kinds(reading):
    return [finding.kind for finding in reading.findings]


@pytest.mark.parametrize(
    ("columns", "lost"),
    [
        ("date,close", 4),
        ("date,close", 3),
        ("date,close", 2),
        ("date,close,volume", 1),
        ("date,close,volume", 4),
        ("date,close,symbol", 2),
        ("date,close,venue", 1),
    ],
)
def test_a_last_row_that_is_cut_is_held_back(read_files, columns, lost):
    text = history(columns)
    whole = screen(read_files(text), None, NOW)
    assert (len(whole.bars), whole.findings, whole.provisional) == (40, [], False)
    cut = screen(read_files(text[:-lost]), None, NOW)
    assert cut.bars.numbers["close"].tolist() == whole.bars.numbers["close"][:-1].tolist()
    assert (kinds(cut), cut.left_out, cut.provisional) == (["held_back"], 1, True)
    assert [as_text(ts) for _, ts in cut.withheld] == ["2024-06-12"]
    assert "a.csv, line 41" in cut.findings[0].detail
    assert len(screen(read_files(text[:-lost] + "\n"), None, NOW).bars) == 40


def test_a_lone_row_is_judged_by_the_stored_bars(read_files):
    stored = read_files(history("date,close")).bars
    for close, size in (("57.95", 1), ("41.25", 1), ("5", 0)):
        assert len(screen(read_files(f"date,close\n2024-06-13,{close}"), stored, NOW).bars) == size


def test_a_crash_that_the_rows_own_low_bears_out_is_kept(read_files):
    text = "date,low,close\n2024-06-10,57,58\n2024-06-11,57,58\n2024-06-12,{},5"
    assert [len(screen(read_files(text.format(n)), None, NOW).bars) for n in (4, 57)] == [3, 2]


def test_a_file_that_starts_with_its_newest_row_is_judged_by_the_rows_above(read_files):
    reading = read_files("date,close\n2024-06-12,57.5\n2024-06-11,57.9\n2024-06-10,5")
    assert screen(reading, None, NOW).bars.numbers["close"].tolist() == [57.9, 57.5]


@pytest.mark.parametrize(
    ("stored", "kept", "left_out"),
    [
        ([], days(), ["2032-06-12"]),
        ([], days("2024-06-13"), ["2024-06-14", "2024-06-17"]),
        ([], days(), days("2032-06-12", 25)),
        (days(), [], ["2032-06-12"]),
        ([], [], ["2032-06-12"]),
        ([], days("2030-01-01", 5), []),
        ([], days("2024-09-01", 900), []),
        ([], days("2030-01-01"), ["2032-06-12"]),
        (days("2030-01-01"), ["2030-01-02"], []),
        ([], days(freq="W-MON"), ["2024-06-12"]),
        ([], days(freq="W-MON"), ["2024-06-11"]),
        ([], days("2020-01-06", freq="W-MON"), ["2020-01-12"]),
        ([], days(freq="W-FRI"), ["2024-06-12"]),
        ([], [*days("2024-03-22", freq="W-FRI"), "2024-03-28"], []),
        ([], [*days("2024-05-20", freq="W-MON"), "2024-05-28", "2024-06-03"], []),
        (days("2024-06-03", freq="W-MON"), ["2024-06-10"], ["2024-06-12"]),
        ([], days(freq="MS"), ["2024-06-12"]),
        ([], days(freq="BME"), ["2024-06-12"]),
        ([], days(freq="QS"), ["2024-06-12"]),
    ],
)
def test_future_bars_and_extra_rows_leave_but_simulations_stay(make_bars, stored, kept, left_out):
    def bars(times):
        return make_bars(ts=times, close=np.ones(len(times))) if times else None

    reading = screen(Reading(bars(kept + left_out), []), bars(stored), NOW)
    assert [as_text(ts) for ts in reading.bars.ts] == kept
    assert [as_text(ts) for _, ts in reading.withheld] == left_out
    assert len(reading.findings) == reading.provisional == bool(left_out)


@pytest.mark.parametrize("freq", ["B", "D", "W-MON", "W-FRI", "W-SUN", "MS", "BMS", "BME", "QE"])
def test_regular_bars_are_never_held_back(make_bars, freq):
    times = days(size=70, freq=freq)
    for end in range(1, len(times)):
        assert not screen(
            Reading(make_bars(ts=times[:end], close=[1] * end), []), None, NOW
        ).withheld


def test_a_short_weekly_file_with_an_extra_row_fits_its_folder(read_files):
    long, short = (
        "date,close\n"
        + "".join(f"{day},1\n" for day in [*days(size=n, freq="W-MON"), "2024-06-11"])
        for n in (40, 6)
    )
    reading = screen(read_files(long, short), None, NOW)
    assert (len(reading.bars), kinds(reading)) == (46, ["extra_row"] * 2)
