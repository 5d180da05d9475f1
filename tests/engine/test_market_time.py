"""Calendar terms and coming times follow the market's own clock."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import walkfold
from walkfold.engine.bars import UTC_OFFSET, Bars
from walkfold.engine.features.calendar import MarketTime

ZONE = "America/New_York"


def sessions(start, end):
    hours = pd.date_range(start, end, freq="h")
    return hours[(hours.day_of_week < 5) & (hours.hour >= 10) & (hours.hour <= 16)]


def test_a_noon_effect_scores_alike_with_and_without_a_zone():
    times = sessions("2021-01-04", "2022-01-01")
    returns = np.random.default_rng(0).normal(0, 0.001, len(times)) + 0.003 * (times.hour == 12)
    frame = pd.DataFrame({"date": times, "close": 100 * np.cumprod(1 + returns)})
    features = {"seasonal": ["hour"], "fourier": {"day": 1}}
    plain, named, aware = (
        walkfold.backtest(each, "linear", data=data, features=features).leaderboard.skill[0]
        for each, data in (
            (frame, {}),
            (frame, {"timezone": ZONE}),
            (frame.assign(date=times.tz_localize(ZONE)), {}),
        )
    )
    assert plain > 0.4
    assert [named, aware] == pytest.approx([plain, plain])


@pytest.mark.parametrize("by_offsets", [False, True])
@pytest.mark.parametrize("last", ["2023-03-10 16:00", "2023-03-14 16:00", "2023-11-03 16:00"])
@pytest.mark.parametrize("always_open", [False, True])
def test_coming_bars_keep_their_hours_when_the_clocks_change(always_open, last, by_offsets):
    times = sessions("2022-01-03", "2023-12-01").tz_localize(ZONE)
    times = pd.date_range(times[0], times[-1], freq="h") if always_open else times
    utc, local = times.as_unit("us").asi8, times.tz_localize(None).as_unit("us").asi8
    n = int(times.searchsorted(pd.Timestamp(last, tz=ZONE), side="right"))
    bars = Bars(("S",), np.array([0, n]), utc[:n], {})
    offsets = {UTC_OFFSET: (local - utc)[:n] / 3.6e9}
    market = MarketTime(replace(bars, numbers=offsets)) if by_offsets else MarketTime(bars, ZONE)
    assert market.coming(slice(0, n), 60)[0].tolist() == utc[n : n + 60].tolist()
    assert market.target_times(60).tolist() == local[60 : n + 60].tolist()
