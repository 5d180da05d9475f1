"""Features against pandas and statsmodels."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.deterministic import CalendarFourier, DeterministicProcess
from statsmodels.tsa.stattools import pacf

import walkfold
from walkfold import WalkfoldError
from walkfold.engine.bars import DAY
from walkfold.engine.features.assembly import assemble
from walkfold.engine.features.calendar import coming
from walkfold.engine.features.definitions import Inputs
from walkfold.engine.features.design import compute
from walkfold.engine.features.feature_section import Features
from walkfold.engine.targets.kinds import Return
from walkfold.engine.targets.panel import Panel
from walkfold.experiment.experiment_file import ExperimentFile
from walkfold.experiment.models import expand_models
from walkfold.experiment.spec import Experiment
from walkfold.ingest.options import ReadOptions
from walkfold.ingest.read import read_frame
from walkfold.runtime.workers.pool import Workers
from walkfold.tasks.targets import build_problem

from prices import walks
from project import EXPERIMENT


def features(frame, horizon=1, other=None, **spec):
    bars, others = (
        read_frame(f, ReadOptions()).bars for f in (frame, frame if other is None else other)
    )
    inputs = Inputs(Panel.of(bars, Return(), (horizon,), "close"), {"": bars, "other": others}, {})
    [design], *_ = assemble([Features(**spec)], inputs, bars)
    values = compute(design.formulas[0], bars, np.arange(len(bars)))
    return pd.DataFrame(values.T, columns=design.names)


def test_trailing_features_equal_pandas_within_each_symbol():
    frame = walks(3, 700).drop(range(705, 1400)).reset_index(drop=True)
    stats = ["mean", "std", "min", "max", "zscore"]
    found = features(
        frame,
        columns=["Volume"],
        lags={"return": [0, 2], "CLOSE": [9]},
        returns=[7],
        volatility=[10],
        rolling=[{"column": "close", "windows": [8], "stats": stats}],
        ranges=[1, 3],
        relative_volume=[4],
        correlations=[{"column": "return", "other": "volume", "lag": 2, "window": 12}],
    )

    def twin(bars):
        change, window = bars.close.pct_change(), bars.close.rolling(8)
        span = (bars.high - bars.low) / bars.close
        return pd.DataFrame(
            {
                "volume": bars.volume,
                "return": change,
                "return_lag_2": change.shift(2),
                "close_lag_9": bars.close.shift(9),
                "return_7": bars.close.pct_change(7),
                "volatility_10": change.rolling(10).std(),
                "range_1": span,
                "range_3": span.rolling(3).mean(),
                "relative_volume_4": bars.volume / bars.volume.rolling(4).mean(),
                **{f"close_{stat}_8": getattr(window, stat)() for stat in stats[:4]},
                "close_zscore_8": (bars.close - window.mean()) / window.std(),
                "corr_return_volume_lag_2_12": change.rolling(12).corr(bars.volume.shift(2)),
            }
        )

    expected = pd.concat(twin(bars) for _, bars in frame.groupby("symbol"))
    pd.testing.assert_frame_equal(found, expected, rtol=1e-7)


@pytest.mark.parametrize("horizon", [1, 5])
def test_calendar_terms_are_statsmodels_at_the_targets_time(horizon):
    frame = walks(1, 500, freq="D", start="2019-01-07")
    terms = [CalendarFourier("YE", 2), CalendarFourier("ME", 1), CalendarFourier("W", 1)]
    index = pd.DatetimeIndex(frame.date, freq="D")
    process = DeterministicProcess(
        index, constant=True, order=2, seasonal=True, additional_terms=terms
    )
    expected = pd.concat([process.in_sample(), process.out_of_sample(horizon)])[horizon:]
    fourier = {"year": 2, "month": 1, "week": 1}
    found = features(frame, horizon, trend=2, fourier=fourier, seasonal=["weekday"])
    ordered = (
        expected.filter(like="trend"),
        expected.filter(like="freq="),
        expected.filter(regex=r"^s\("),
    )
    np.testing.assert_allclose(found, pd.concat(ordered, axis=1), atol=1e-9)


def test_on_a_trading_calendar_the_targets_day_skips_weekends_and_holidays():
    frame = walks(1, 30, start="2024-06-24")
    frame = frame[frame.date != "2024-07-04"].reset_index(drop=True)
    found = features(frame, seasonal=["weekday"]).set_index(frame.date)
    assert found.loc["2024-07-03", "weekday=5"] == 1
    assert found.loc["2024-07-05"].sum() == found.iloc[-1].sum() == 0


@pytest.mark.parametrize("freq", ["B", "D", "W-FRI", "MS", "ME", "QE", "bh", "15min"])
def test_coming_times_keep_the_timetable(freq):
    times = pd.date_range(
        "2021-01-04", periods=1500 if "m" in freq or "h" in freq else 80, freq=freq
    )
    ts = times.as_unit("us").asi8
    period = int(np.quantile(np.diff(ts), 0.5, method="lower"))
    assert coming(ts[:-30], period, 30).tolist() == ts[-30:].tolist()


def test_a_join_takes_the_newest_value_that_the_bar_could_have_seen():
    frame = walks(2, 60).drop([70, 71]).reset_index(drop=True)
    found = features(frame, joins={"m": {"symbol": "S1", "delay": 0}}, lags={"m": [1]})
    market = frame.query("symbol == 'S1'")
    expected = pd.merge_asof(frame[:60], market.assign(m=market.close.pct_change()), on="date").m
    np.testing.assert_allclose(found.m[:60], expected)
    np.testing.assert_allclose(found.m_lag_1[:60], expected.shift())


def test_a_join_without_a_delay_takes_the_bar_before():
    frame = walks(2, 60).drop([20, 70, 71]).reset_index(drop=True)
    found = features(frame, joins={"m": {"symbol": "S1", "column": "close"}})
    own, market = (frame[frame.symbol == symbol] for symbol in ("S0", "S1"))
    expected = pd.merge_asof(own, market, on="date", allow_exact_matches=False).close_y
    np.testing.assert_array_equal(found.m[:59], expected)


@pytest.mark.parametrize("freq", ["15min", "W-FRI", "MS", "ME", "BME", "QS"])
def test_the_bar_before_is_that_for_every_bar_size(freq):
    frame = walks(2, 40, freq=freq, start="2000-01-01")
    found = features(frame, joins={"m": {"symbol": "S1", "column": "close"}})
    np.testing.assert_array_equal(found.m[:40], frame.close[40:].shift())


@pytest.mark.parametrize("minutes", [5, 15, 20, 60])
def test_a_bar_stamped_at_its_start_is_joined_only_once_it_has_ended(minutes):
    own, other = walks(1, 40, freq="15min"), walks(1, 130, seed=1, freq=f"{minutes}min")
    found = features(own, other=other, joins={"m": {"dataset": "other", "column": "close"}})
    ended = other.assign(date=other.date + pd.Timedelta(minutes=minutes))
    np.testing.assert_array_equal(found.m, pd.merge_asof(own, ended, on="date").close_y)


def test_at_horizon_zero_a_join_takes_the_same_bar():
    frame = walks(2, 200)
    frame["twin"] = np.tile(frame.close[200:], 2)
    sections = {"data": {"symbols": ["S0"]}, "target": {"kind": "close", "horizons": [0]}}
    joined, beside = (
        walkfold.backtest(frame, "linear", features=spec, **sections).leaderboard.mse
        for spec in ({"joins": {"m": {"symbol": "S1", "column": "close"}}}, {"columns": ["twin"]})
    )
    np.testing.assert_allclose(joined, beside)


def study_of(frame, **sections):
    values = {"name": "t", "data": {"sources": []}, "models": [{"estimator": "linear"}]}
    spec, bars = Experiment(**values | sections), read_frame(frame, ReadOptions()).bars
    with Workers(1) as workers:
        candidate_set = expand_models(ExperimentFile(spec, Path.cwd(), "t"), workers)
        return build_problem(spec, candidate_set, {"t": bars}, 2**61, workers)


def test_each_feature_is_charged_the_rows_that_it_lacks_beyond_its_warm_up():
    frame = walks(2, 300).drop(range(100, 150))
    frame["patchy"] = frame.volume.mask(frame.index.isin([0, 1, 50, 99, 299, 300, 400]))
    spec = {
        "columns": ["patchy"],
        "returns": [21],
        "rolling": [{"column": "return", "windows": [5]}],
        "lags": {"patchy": [2], "own": [3]},
        "joins": {"own": {}},
    }
    # Rows 99 and 299 end a stretch, and so have no target to lose.
    assert study_of(frame, features=spec).lost_rows == {"patchy": 5, "patchy_lag_2": 5}


def test_a_daily_close_is_not_joined_to_the_hours_of_its_own_day():
    hours, days = walks(1, 96, freq="h"), walks(1, 4, freq="D", seed=1)
    join = {"dataset": "other", "column": "close"}
    found = features(hours, other=days, joins={"a": join, "b": join | {"delay": "2h"}})
    np.testing.assert_array_equal(found.a, days.close.shift().repeat(24))
    np.testing.assert_array_equal(found.b, found.a.shift(2))
    assert np.diff(days.date)[0] == np.timedelta64(DAY, "us")


def test_a_category_enters_only_the_folds_that_have_trained_on_it():
    frame = walks(1, 300).assign(mood=["calm", "wild"] * 110 + ["new"] * 80)
    results = walkfold.backtest(
        frame, "linear", features={"columns": ["mood"]}, split={"train": 200, "test": 50}
    )
    assert results.coefficients.groupby("fold").feature.apply(sorted).tolist() == [
        ["mood=calm", "mood=wild"],
        ["mood=calm", "mood=new", "mood=wild"],
    ]


def test_each_fold_chooses_its_lags_by_its_own_partial_autocorrelation():
    frame = walks(1, 400, ar=0.4)
    results = walkfold.backtest(
        frame,
        "linear",
        features={"pacf": {"max_lag": 8, "threshold": 0.06}},
        split={"train": 150, "test": 50, "window": "sliding"},
    )
    change = frame.set_index("date").close.pct_change()
    for fold in results.folds.itertuples():
        strength = pacf(change[fold.train_start : fold.train_end], 8, "ywm")
        chosen = results.selected_lags.query("fold == @fold.fold")
        assert chosen.lag.tolist() == [k for k in range(1, 9) if abs(strength[k]) > 0.06]
        assert set(results.coefficients.query("fold == @fold.fold").feature) == set(chosen.feature)
    assert results.selected_lags.groupby("fold").lag.apply(tuple).nunique() > 1


@pytest.mark.parametrize(
    "spec",
    [
        {"columns": ["Close"]},
        {"lags": {"close": [0]}},
        {"lags": {"return": [0]}},
        {"returns": [5]},
        {"volatility": [5]},
        {"ranges": [1]},
        {"rolling": [{"column": "close", "windows": [3]}]},
        {"joins": {"own": {"symbol": "S0"}}},
    ],
)
def test_at_horizon_zero_the_targets_current_value_is_refused(spec):
    with pytest.raises(WalkfoldError, match="uses the current value of 'close'"):
        walkfold.backtest(walks(1, 99), target={"kind": "close", "horizons": [0]}, features=spec)


def custom(project, expression, head=EXPERIMENT):
    frame = walks(2, 400)
    frame.loc[333, "volume"] = np.nan
    project.write("prices.csv", frame)
    body = f"{{'fine': bars.close.shift(2), 'mine': {expression}}}"
    project.write("own.py", f"def make(bars):\n    return {body}\n")
    project.define(head=head.replace("returns = [1, 5]", 'custom = "own:make"'))
    return project


@pytest.mark.parametrize(
    "expression",
    [
        "bars.close.rolling(5, center=True).mean()",
        "bars.volume.bfill()",
        "bars.close.rolling(20).mean().bfill()",
        "bars.close.shift(-1)",
        "(bars.close - bars.close.mean()) / bars.close.std()",
    ],
)
def test_a_custom_feature_that_looks_ahead_is_refused_by_name(project, expression):
    with pytest.raises(WalkfoldError, match="column 'mine' looks ahead"):
        custom(project, expression).run()
    assert project.sql("FROM cells").empty


def test_a_custom_feature_cannot_hand_over_the_answer_at_horizon_zero(project):
    head = EXPERIMENT.replace("horizons = [1, 3]", 'horizons = [0]\nkind = "close"')
    with pytest.raises(WalkfoldError, match="column 'mine' looks ahead"):
        custom(project, "bars.close * 2", head).run()


def test_a_trailing_custom_feature_gives_what_the_built_in_one_does(project):
    own = custom(project, "bars.close.pct_change(5)").run().leaderboard
    project.define(head=EXPERIMENT.replace("[1, 5]", "[5]\nlags = { close = [2] }"))
    np.testing.assert_allclose(own.mse, project.run().leaderboard.mse)
