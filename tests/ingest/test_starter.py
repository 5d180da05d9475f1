import tomllib

import numpy as np
import pandas as pd
import pytest

from walkfold.engine.errors import WalkfoldError
from walkfold.ingest.options import ReadOptions
from walkfold.ingest.starter import starter

UNITS = {"y": "years", "mo": "months", "w": "weeks", "d": "days", "h": "hours", "min": "minutes"}


def spec_of(bars):
    return tomllib.loads(starter("x", ["x.csv"], ReadOptions(), bars))


@pytest.mark.parametrize("freq", ["min", "bh", "B", "W", "MS"])
@pytest.mark.parametrize("size", [20, 33, 100, 400, 3000])
def test_the_first_fold_has_rows_to_train_and_to_test(make_bars, freq, size):
    times = pd.date_range("1900-01-01", periods=size, freq=freq)
    spec = spec_of(make_bars(ts=times, close=np.ones(size)))
    rows = spec["split"]["train"]
    if isinstance(rows, str):
        unit = rows.lstrip("0123456789")
        end = times[0] + pd.DateOffset(**{UNITS[unit]: int(rows.removesuffix(unit))})
        rows = times.searchsorted(end)
    horizon = max(spec["target"]["horizons"])
    assert rows - max(spec["features"]["returns"]) - horizon >= 8
    assert size - rows - horizon >= 5


def test_years_of_daily_bars_get_calendar_windows(make_bars):
    spec = spec_of(make_bars(close=np.ones(2500)))
    assert spec["split"] == {"scheme": "walk_forward", "train": "3y", "test": "3mo"}
    assert spec["target"] == {"kind": "return", "horizons": [1, 5, 21]}


def test_awkward_text_survives(make_bars):
    odd = 'a "b"\\\n\x7f📈'
    options = ReadOptions(sheet=odd, columns={"time": odd})
    spec = tomllib.loads(starter(odd, [odd], options, make_bars(close=np.ones(50))))
    assert spec["data"] == {"sources": [odd], "sheet": odd, "columns": {"time": odd}}
    assert spec["name"] == odd


def test_a_target_is_never_guessed(make_bars):
    with pytest.raises(WalkfoldError, match=r"among: GDP, CPI\. .*--columns close="):
        spec_of(make_bars(GDP=np.ones(50), CPI=np.ones(50), utc_offset=np.ones(50)))


def test_a_close_that_crosses_zero_is_forecast_as_a_level(make_bars):
    spec = spec_of(make_bars(close=np.sin(np.arange(50))))
    assert (spec["target"]["kind"], *spec["features"]["lags"]) == ("close", "close")


def test_too_short_a_history_is_refused(make_bars):
    with pytest.raises(WalkfoldError, match="at least 20 bars"):
        spec_of(make_bars(close=np.ones(19)))
