"""Exported models, against the forecasts that their runs issued."""

import json
import pickle
import shutil
import subprocess
import sys
from importlib import metadata

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import walkfold

from prices import walks
from project import EXPERIMENT, Project

RIDGE = '[[models]]\nestimator = "ridge"\nparams = { alpha = 50 }\n'
SEASONS = '[[models]]\nestimator = "seasonal_naive"\nparams = { period = 5 }\n'
POOLED = "pooled = true\n"
OWN = """
import threading
from pathlib import Path
import numpy as np
import walkfold

class Points(walkfold.Target):
    def value(self, forward, now):
        return forward - now
    def to_close(self, change, now):
        return now + change

class Mean:
    def fit(self, x, y):
        with Path(__file__).with_name("fits.log").open("a") as log:
            log.write("x")
        self.mean = y.mean(axis=0)
    def predict(self, x):
        return self.mean + 0.1 * x[:, 0]

class Locked(Mean):
    def __init__(self):
        self.lock = threading.Lock()

def gap(bars):
    return (bars.close / bars.close.expanding().mean()).rename("gap")
"""


def head(features="returns = [1, 5]", kind="return", data=""):
    text = EXPERIMENT.replace("returns = [1, 5]", features).replace("[target]", f"{data}\n[target]")
    return text.replace("[target]", f'[target]\nkind = "{kind}"')


def market(bars=430, adjusted=False):
    frame = walks(bars=bars, ar=0.2)
    frame["sector"] = frame.symbol.map({"S0": "oil", "S1": "banks", "S2": "tech"})
    if adjusted:
        frame["adj_close"] = frame.close
        before = frame.date < "2016-01-01"
        frame.loc[before, ["open", "high", "low", "close"]] *= 2
    return frame


def export(project, frame, models=RIDGE, experiment=EXPERIMENT):
    project.write("prices.csv", frame)
    project.write("own.py", OWN)
    project.define(models, experiment)
    project.run(forecast=True)
    walkfold.export(project.folder / "model.json", workspace=project.workspace)
    issued = project.sql("FROM forecasts ORDER BY symbol, horizon")
    return walkfold.load(project.folder / "model.json"), issued


def assert_same(given, issued):
    assert len(given)
    pd.testing.assert_frame_equal(
        given.drop(columns="issued_at"),
        issued.drop(columns="issued_at").reset_index(drop=True),
        check_dtype=False,
        rtol=1e-9,
    )


@pytest.fixture(scope="module")
def ridge(tmp_path_factory):
    """Fitted on the first 430 of 450 bars."""
    project, frame = Project(tmp_path_factory.mktemp("ridge")), market(450)
    return project, frame, *export(project, frame.groupby("symbol").head(430))


def baseline(name):
    return f'{RIDGE}{POOLED}[forecast]\ncandidate = "{name}"\n'


CASES = {
    "categories": (RIDGE + POOLED, head('returns = [1]\ncolumns = ["sector"]')),
    "lasso": (
        '[[models]]\nestimator = "lasso"\nparams = { alpha = 1e-6 }\nscale = false\n',
        head("pacf = { max_lag = 3 }\nrelative_volume = [5]", "log_return"),
    ),
    "calendar": (RIDGE, head('trend = 2\nseasonal = ["weekday"]\nlags = { close = [0] }', "close")),
    "rebased": (RIDGE, head("lags = { close = [0, 1], volume = [0] }")),
    "naive": (baseline("naive"), head(kind="close")),
    "drift": (baseline("drift"), head(kind="close")),
    "pooled drift": (baseline("drift(pooled=true)"), head()),
    "mean": (baseline("mean"), head(kind="close")),
    "booster with a second design": (
        f'{RIDGE}[[models]]\nestimator = "lightgbm"\ngrid = {{ n_estimators = [2, 4] }}\n{POOLED}'
        'features = { columns = ["sector"], returns = [2] }\n[forecast]\ncandidate = "lightgbm"\n',
        head(),
    ),
    "hybrid": (
        RIDGE + 'residual = { estimator = "ridge" }\n',
        head("trend = 1\nlags = { close = [0, 1] }", "close"),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_it_gives_the_issued_rows_for_a_subset_of_symbols_in_another_order(project, case):
    frame = market(adjusted=True)
    model, issued = export(project, frame, *CASES[case])
    given = model.predict(frame.iloc[::-1].query("symbol != 'S0'"))
    assert_same(given, issued.query("symbol != 'S0'"))


def test_own_code_travels_with_its_stored_fit_unless_it_has_changed(project, tmp_path_factory):
    project.write("prices.csv", market())
    project.write("own.py", OWN)
    own = head('custom = "own:gap"', 'custom"\ncustom = "own:Points')
    project.define('[[models]]\nestimator = "own.Mean"\n', own)
    project.run(forecast=True)
    issued = project.sql("FROM forecasts ORDER BY symbol, horizon")
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    fits = (project.folder / "fits.log").read_text()
    project.cli("export", "test", "--output", elsewhere / "model.json")
    assert (project.folder / "fits.log").read_text() == fits
    project.write("own.py", OWN.replace("0.1", "0.2"))
    with pytest.raises(walkfold.WalkfoldError, match="of Mean have changed"):
        walkfold.export(elsewhere / "other.json", workspace=project.workspace)
    shutil.move(project.folder / "prices.csv", elsewhere)
    shutil.rmtree(project.folder)
    code = "import walkfold; walkfold.load('model.json').predict('prices.csv').to_parquet('out')"
    subprocess.run([sys.executable, "-c", code], cwd=elsewhere, check=True)
    assert_same(pd.read_parquet(elsewhere / "out"), issued)
    assert {path.name for path in elsewhere.iterdir()} == {"model.json", "prices.csv", "out"}


def test_a_linear_forecast_can_be_computed_by_hand(ridge):
    project, frame, _, issued = ridge
    file = json.loads((project.folder / "model.json").read_text())
    assert file["feature_names"] == ["return", "return_5"]
    for row in issued.itertuples():
        close = frame[frame.symbol == row.symbol].close.head(430)
        x = np.column_stack([close.pct_change(1), close.pct_change(5)])
        symbol, h = file["symbols"][row.symbol], file["horizons"].index(row.horizon)
        own = {part: values[h] for part, values in file["models"][symbol["model"]].items()}
        change = own["intercept"] + (x[-1] - own["mean"]) / own["scale"] @ own["coefficients"]
        assert row.last_close * (1 + change) == pytest.approx(row.predicted_close, 1e-8)
        upper = row.last_close * (1 + change + symbol["half_widths"][h])
        assert upper == pytest.approx(row.upper, 1e-8)
        np.testing.assert_allclose(own["scale"], x[5:-3].std(axis=0), 1e-6)


def test_newer_bars_are_forecast_by_the_same_fit_with_no_unpickling(ridge, monkeypatch):
    project, frame, *_ = ridge
    expected = []
    for _, close in frame.groupby("symbol").close:
        x = np.column_stack([close.pct_change(1), close.pct_change(5)])
        y = np.column_stack([close.shift(-h) / close - 1 for h in (1, 3)])
        fit = make_pipeline(StandardScaler(), Ridge(50)).fit(x[5:427], y[5:427])
        expected += list(close.iloc[-1] * (1 + fit.predict(x[-1:])[0]))
    ridge[2].predict(frame)  # numba's own cache is a pickle
    for module in (pickle, cloudpickle):
        monkeypatch.setattr(module, "loads", None)
    monkeypatch.setattr(subprocess, "Popen", None)
    given = walkfold.load(project.folder / "model.json").predict(frame.groupby("symbol").tail(6))
    np.testing.assert_allclose(given.predicted_close, expected, 1e-8)
    assert set(given.ts) == {frame.date.max()}


@pytest.fixture(scope="module")
def forecaster(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("forecaster"))
    fixed = head(kind="close").replace("horizons = [1, 3]", "") + 'origin = "fixed"\n'
    return project, *export(project, market(440).groupby("symbol").head(430), SEASONS, fixed)


def test_a_forecaster_follows_newer_bars_and_stays_as_it_was(forecaster):
    (_, model, issued), frame = forecaster, market(440).groupby("symbol")
    given = model.predict(frame.head(438)).query("horizon <= 5")
    np.testing.assert_allclose(given.predicted_close, frame.close.nth(slice(433, 438)), 1e-6)
    assert_same(model.predict(frame.head(430)), issued)


def test_a_symbol_that_cannot_be_forecast_is_named_and_the_others_are_given(ridge, caplog):
    _, frame, model, _ = ridge
    short = frame[(frame.symbol != "S1") | (frame.date >= frame.date.iloc[-5])]
    given = model.predict(short.replace({"symbol": {"S0": "NEW"}}))
    assert set(given.symbol) == {"S2"}
    assert "NEW: the model issued none" in caplog.text
    assert "S1: the last bar lacks" in caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.groupby("symbol").tail(5), "longest spans 6 bars"),
        (lambda frame: frame.groupby("symbol").head(429), "fitted on later bars"),
        (lambda frame: frame.assign(symbol=frame.symbol + "X"), "no fit"),
        (lambda frame: frame.iloc[::5], "7 days, 0:00:00 apart"),
    ],
)
def test_bars_that_give_no_forecast_are_refused(ridge, change, message):
    _, frame, model, _ = ridge
    with pytest.raises(walkfold.WalkfoldError, match=message):
        model.predict(change(frame))


def test_a_frame_without_symbols_can_be_named(ridge):
    _, frame, model, issued = ridge
    series = frame.query("symbol == 'S1'").head(430).set_index("date").close
    assert_same(model.predict(series, symbol="S1"), issued.query("symbol == 'S1'"))


@pytest.mark.parametrize("case", ["calendar", "rebased"])
def test_features_that_count_from_the_first_bar_need_the_whole_history(project, case):
    frame = market(adjusted=case == "rebased")
    model, _ = export(project, frame, *CASES[case])
    for part in (frame.groupby("symbol").tail(400), frame[frame.date != "2015-06-01"]):
        with pytest.raises(walkfold.WalkfoldError, match="430 bars from 2015-01-01"):
            model.predict(part)


def test_a_restated_history_is_right_where_rebased_and_refused_where_not(project):
    frame = market(adjusted=True)
    model, issued = export(project, frame, *CASES["rebased"])
    split = frame.assign(close=frame.close / 4, adj_close=frame.adj_close / 4)
    split = split.assign(volume=frame.volume * 4).drop(columns=["open", "high", "low"])
    np.testing.assert_allclose(model.predict(split).predicted_close, issued.predicted_close / 4)
    with pytest.raises(walkfold.WalkfoldError, match="adjusted closes"):
        model.predict(frame.drop(columns="adj_close"))
    model, _ = export(project, frame, *CASES["mean"])
    with pytest.raises(walkfold.WalkfoldError, match="on the scale of the fit"):
        model.predict(split)


def test_a_category_that_the_fit_never_saw_counts_as_none(project):
    frame = market()
    model, issued = export(project, frame, *CASES["categories"])
    given = model.predict(frame.replace({"sector": {"oil": "airlines"}}))
    assert_same(given.tail(4).reset_index(drop=True), issued.tail(4))
    assert (given.predicted_close != issued.predicted_close).head(2).all()


def test_joins_take_other_symbols_and_datasets(project, caplog):
    frame, rates = market(adjusted=True), walks(1, 430, seed=5).assign(symbol="RATE")
    project.write("rates.csv", rates)
    project.cli("ingest", "rates.csv", "--dataset", "rates")
    joins = 'joins.index = { symbol = "S0", column = "close" }\njoins.rate = { dataset = "rates" }'
    model, issued = export(project, frame, RIDGE, head(joins, data='symbols = ["S1", "S2"]'))
    assert_same(model.predict(frame, {"rates": rates}), issued)
    assert_same(model.predict(frame.query("symbol != 'S2'"), {"rates": rates}), issued.head(2))
    assert "No forecast" not in caplog.text
    for bars, datasets, message in [
        (frame, None, "Give `datasets={'rates': bars}`"),
        (frame.query("symbol != 'S0'"), {"rates": rates}, "no symbol 'S0'"),
        (frame.iloc[1:], {"rates": rates}, "bars of S0 from 2015-01-01"),
    ]:
        with pytest.raises(walkfold.WalkfoldError, match=message):
            model.predict(bars, datasets)


def test_an_older_run_is_exported_as_it_was_though_it_issued_nothing(project, ridge):
    _, frame, _, issued = ridge
    old, path = frame.groupby("symbol").head(430), project.folder / "old.json"
    project.write("prices.csv", old)
    project.define(RIDGE)
    first = project.run().run_id
    export(project, frame, RIDGE.replace("50", "5"))
    walkfold.export(path, first, project.workspace)
    assert_same(walkfold.load(path).predict(old), issued.assign(run_id=first))
    assert len(project.sql("FROM runs")) == 2
    project.cli("gc", "--keep", 1)
    with pytest.raises(walkfold.WalkfoldError, match="`gc` has dropped"):
        walkfold.export(path, first, project.workspace)


def test_a_model_that_cannot_be_pickled_is_refused(project):
    with pytest.raises(walkfold.WalkfoldError, match="Locked cannot be pickled"):
        export(project, market(), '[[models]]\nestimator = "own.Locked"\n')
    assert not (project.folder / "model.json").exists()


def test_pickles_of_other_library_versions_are_refused_and_numbers_are_not(
    forecaster, ridge, monkeypatch
):
    version = metadata.version
    monkeypatch.setattr(metadata, "version", lambda n: "0.1" if n == "scikit-learn" else version(n))
    with pytest.raises(walkfold.WalkfoldError, match=r"here scikit-learn is 0\.1"):
        walkfold.load(forecaster[0].folder / "model.json")
    assert walkfold.load(ridge[0].folder / "model.json").candidate == "ridge"


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:-40],
        lambda text: text.replace(b'"bars": 430', b'"bars": 431'),
        lambda text: text.replace(b"export 1", b"export 2"),
        lambda text: b"[1]",
        lambda text: b"",
        lambda text: pickle.dumps({"a": 1}),
    ],
)
def test_a_damaged_or_foreign_file_is_refused(ridge, tmp_path, damage):
    (tmp_path / "file").write_bytes(damage((ridge[0].folder / "model.json").read_bytes()))
    with pytest.raises(walkfold.WalkfoldError, match="damaged"):
        walkfold.load(tmp_path / "file")


@pytest.mark.parametrize("name", ["absent.json", "."])
def test_a_path_that_is_no_file_is_refused(tmp_path, name):
    with pytest.raises(walkfold.WalkfoldError, match="is missing"):
        walkfold.load(tmp_path / name)
