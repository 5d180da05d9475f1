import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from walkfold.engine.changes import Changes
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.stacking import stack
from walkfold.ingest.merge import upsert

CLOSE = np.array([100.12, 101.37, 99.84, 102.55, 103.21, 101.93, 104.48, 105.06])


def prices(close):
    return {"open": close - 0.5, "high": close + 1, "low": close - 1, "close": close}


def cut(columns, rows, ratio=1):
    return {name: values[rows] * ratio for name, values in columns.items()}


def revised(before, merge):
    return np.flatnonzero(Changes.between(before, merge.bars).revised).tolist()


def kinds(merge):
    return {finding.kind for finding in merge.findings} - {"conflict"}


def test_absent_bars_and_columns_stay_and_a_second_ingest_changes_nothing(make_bars):
    stored = make_bars(close=[1, 2, 3], volume=[7, np.nan, 9], symbol="B")
    new = stack([make_bars(1, close=[2, 4, 5], symbol="B"), make_bars(close=[6], symbol="A")])
    merge = upsert(stored, new)
    assert merge.bars.symbols == ("A", "B")
    assert_array_equal(merge.bars.numbers["close"], [6, 1, 2, 4, 5])
    assert_array_equal(merge.bars.numbers["volume"], [np.nan, 7, np.nan, 9, np.nan])
    assert [f.detail for f in merge.findings if f.kind == "revised"] == ["close 3.0 → 4.0"]
    again = upsert(merge.bars, new)
    assert (Changes.between(merge.bars, again.bars).counts, again.findings) == ((0, 0, 0), [])


@pytest.mark.parametrize("overlap", [2, 4])
@pytest.mark.parametrize("ratio", [0.25, 10, 0.995])
def test_older_bars_follow_a_restatement(make_bars, overlap, ratio):
    stored = make_bars(**cut(prices(CLOSE), slice(6)), volume=[1000] * 6)
    recent = cut(prices(CLOSE), slice(6 - overlap, None), ratio)
    new = make_bars(6 - overlap, **recent, volume=[1000 / ratio] * (overlap + 2))
    merge = upsert(stored, new)
    assert_allclose(merge.bars.numbers["high"], (CLOSE + 1) * ratio)
    assert_allclose(merge.bars.numbers["volume"], 1000 / ratio)
    assert revised(stored, merge) == [*range(6)]
    assert "restated" in kinds(merge)
    assert not revised(merge.bars, upsert(merge.bars, new))


@pytest.mark.parametrize("ratio", [0.25, 1.08, 0.995])
def test_one_bar_is_no_evidence_of_a_restatement(make_bars, ratio):
    stored = make_bars(**cut(prices(CLOSE), slice(6)))
    merge = upsert(stored, make_bars(5, **cut(prices(CLOSE), slice(5, None), ratio)))
    assert revised(stored, merge) == [5]


def test_rounded_closes_alone_show_a_split(make_bars):
    merge = upsert(make_bars(close=CLOSE[:6]), make_bars(3, close=(CLOSE[3:] / 7).round(2)))
    assert_allclose(merge.bars.numbers["close"], CLOSE / 7, rtol=1e-3)


@pytest.mark.parametrize("start", [3, 4])
def test_a_dividend_rescales_only_the_adjusted_close(make_bars, start):
    stored = make_bars(close=CLOSE[:6], adj_close=CLOSE[:6])
    adjusted = CLOSE * ([0.99] * 6 + [1, 1])
    merge = upsert(stored, make_bars(start, close=CLOSE[start:], adj_close=adjusted[start:]))
    assert_array_equal(merge.bars.numbers["close"], CLOSE)
    assert_allclose(merge.bars.numbers["adj_close"], adjusted)


@pytest.mark.parametrize(
    ("bad", "names", "start"),
    [
        ("stored", ["close"], 5),
        ("stored", ["close", "adj_close"], 5),
        ("stored", ["adj_close"], 5),
        ("stored", ["open", "high", "low", "close", "adj_close"], 5),
        ("new", ["open", "high", "low", "close", "adj_close"], 3),
        ("new", ["adj_close"], 3),
    ],
)
def test_a_bad_tick_or_its_correction_is_no_restatement(make_bars, bad, names, start):
    sides = {side: cut(prices(CLOSE) | {"adj_close": CLOSE}, ...) for side in ("stored", "new")}
    for name in names:
        sides[bad][name][start] *= 10
    stored = make_bars(**cut(sides["stored"], slice(6)))
    merge = upsert(stored, make_bars(start, **cut(sides["new"], slice(start, None))))
    assert (kinds(merge), revised(stored, merge)) == ({"revised"}, [start])


def test_bars_without_an_adjusted_close_make_no_jump_beside_those_with_one(make_bars):
    plain, adjusted = {"close": CLOSE}, {"close": CLOSE, "adj_close": CLOSE * 0.8}
    for old, new in ((plain, adjusted), (adjusted, plain)):
        recent = make_bars(4, **cut(new, slice(4, None)))
        merge = upsert(make_bars(**cut(old, slice(6))), recent)
        assert_allclose(merge.bars.numbers["adj_close"], CLOSE * 0.8)
        assert not revised(merge.bars, upsert(merge.bars, recent))


@pytest.mark.parametrize(("unit", "name"), [("h", "hourly"), ("W", "weekly")])
def test_another_bar_size_is_refused(make_bars, unit, name):
    new = make_bars(ts=np.datetime64("2024-02-01", unit) + np.arange(8), close=CLOSE)
    with pytest.raises(WalkfoldError, match=f"{name} bars.*daily|daily bars.*{name}"):
        upsert(make_bars(close=CLOSE), new)


def test_two_bars_across_a_weekend_are_still_daily(make_bars):
    assert len(upsert(make_bars(close=CLOSE), make_bars(9, close=[1, 2])).bars) == 10
