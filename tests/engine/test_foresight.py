"""A column that holds the future is refused by name, and an honest one is not."""

import numpy as np
import pytest

import walkfold
from walkfold import WalkfoldError

from nulls import NULLS
from prices import walks
from project import EXPERIMENT


def ahead(close, bars):
    return close.shift(-bars) / close - 1


def with_hint(make, bars=500):
    frame = walks(2, bars, drift=1e-3)
    return frame.assign(hint=frame.groupby("symbol").close.transform(make))


LEAKS = {
    "return": lambda c: ahead(c, 1).fillna(0),
    "log return in percent": lambda c: (100 * np.log1p(ahead(c, 1))).round(2),
    "coarsely rounded": lambda c: ahead(c, 1).round(2),
    "negated": lambda c: -ahead(c, 1),
    "direction": lambda c: np.sign(ahead(c, 1)),
    "price change": lambda c: c.shift(-1) - c,
    "another horizon": lambda c: ahead(c, 63).round(4),
    "a later span": lambda c: ahead(c, 5).shift(-1),
    "a centred span": lambda c: ahead(c, 10).shift(5),
    "on some days": lambda c: ahead(c, 1).where(c.index % 5 == 0),
    "close": lambda c: c.shift(-1).round(2),
    "close in whole units": lambda c: c.shift(-1).round(),
    "log close": lambda c: np.log(c.shift(-17)),
    "scaled close": lambda c: 3 * c.shift(-2) - 1_000,
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_later_return_or_close_is_refused_by_name(name):
    with pytest.raises(WalkfoldError, match=r"`features\.columns`: 'hint' looks ahead"):
        walkfold.backtest(with_hint(LEAKS[name]), features={"columns": ["hint"]})


def test_the_next_quoted_close_is_refused_though_prices_are_adjusted():
    frame = walks(1).eval("adj_close = close")
    frame["close"] *= np.where(frame.index < 300, 4, 1) * (1.1 - frame.index // 63 / 100)
    with pytest.raises(WalkfoldError, match="'hint' looks ahead"):
        walkfold.backtest(frame.assign(hint=frame.close.shift(-1)), features={"columns": ["hint"]})


@pytest.mark.parametrize(
    ("features", "name"),
    [
        ({"lags": {"hint": [2, 3]}}, "hint_lag_2"),
        ({"rolling": [{"column": "hint", "windows": [9], "stats": ["max"]}]}, "hint_max_9"),
        ({"joins": {"other": {"symbol": "S1", "column": "hint"}}}, "other"),
    ],
)
def test_the_future_is_refused_through_other_features(features, name):
    with pytest.raises(WalkfoldError, match=f"'{name}' looks ahead"):
        walkfold.backtest(with_hint(lambda c: ahead(c, 3)), features=features)


def test_the_future_is_refused_through_a_custom_feature(project):
    project.write("prices.csv", with_hint(LEAKS["return"]))
    project.write("own.py", "def make(bars):\n    return {'mine': 2 * bars.hint}\n")
    project.define(head=EXPERIMENT.replace("returns = [1, 5]", 'custom = "own:make"'))
    with pytest.raises(WalkfoldError, match="'mine' looks ahead"):
        project.run()
    assert project.sql("FROM cells").empty


def test_honest_columns_pass():
    frame = with_hint(lambda c: ahead(c, 3), 2_000)
    close, noise = frame.groupby("symbol").close, np.random.default_rng(0).normal(size=len(frame))
    honest = {
        "level": frame.close.round(2),
        "past": close.pct_change(),
        "smooth": close.transform(lambda c: c.ewm(span=3).mean()),
        "count": frame.index * 1.0,
        "rare": (frame.hint == frame.hint.max()) * 1.0,
        "noisy": frame.hint + 0.002 * noise,
    }
    features = {"columns": list(honest), "lags": {"hint": [3]}}
    assert walkfold.backtest(frame.assign(**honest), features=features).status == "complete"


def logistic_map(n):
    values = [0.3]
    while len(values) < n:
        values.append(3.9 * values[-1] * (1 - values[-1]))
    return np.array(values)


T = np.arange(600)


@pytest.mark.parametrize(
    "close",
    [
        10.0 + T,
        1.001**T,
        10 + np.sin(T / 7.3),
        10 + T / 9 + np.resize([3, 1, 4, 1, 5, 9, 2], 600),
        logistic_map(600),
    ],
    ids=["line", "growth", "wave", "season", "chaos"],
)
def test_the_past_of_a_deterministic_series_passes(close):
    frame = walks(1)[["date"]].assign(close=close, copy=close, count=T)
    frame = frame.assign(earlier=frame.close.shift(3), change=frame.close.pct_change())
    features = {"columns": ["copy", "count", "earlier", "change"]}
    assert walkfold.backtest(frame, features=features).status == "complete"


@pytest.mark.parametrize("target", ["open", "close"])
def test_the_next_open_of_a_market_that_never_closes_passes(target):
    frame = walks(1, freq="D")[["date", "close"]]
    frame = frame.assign(open=frame.close.shift(), coming=frame.close)
    sections = {"target": {"column": target}, "features": {"columns": ["close", "coming"]}}
    assert walkfold.backtest(frame, **sections).status == "complete"


@pytest.mark.parametrize("name", NULLS)
def test_no_trap_passes_for_a_signal(name):
    outcomes = {NULLS[name].outcome(seed) for seed in range(2)}
    if "next" in name or "peeks" in name:
        assert outcomes == {"refused"}
    else:
        assert outcomes <= {"no evidence", "drift only"}
