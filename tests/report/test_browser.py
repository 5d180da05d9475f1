"""The page in Chromium."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import walkfold
from walkfold.storage.runs import prune
from walkfold.storage.workspace import Workspace

from artefacts import ARTEFACTS
from prices import walks
from project import EXPERIMENT, RIDGE

SCRIPT = "</script><script>alert(1)</script><!--"
FLAKY = """
import numpy as np

class Flaky:
    def __init__(self, tag, random_state=0):
        self.tag, self.seed = tag, random_state

    def fit(self, X, y):
        if self.tag == "bad":
            raise ValueError("<img src=x onerror=alert(2)> </script>")
        return self

    def predict(self, X):
        return np.full(len(X), (self.seed + len(self.tag)) / 1e4)
"""


def traces(page, chart):
    found = page.eval_on_selector(f"#chart-{chart}", "chart => chart.data")
    return {trace.get("name"): trace for trace in found}


def charts(page):
    """Those that have drawn something."""
    drawn = "all => all.filter(c => c.querySelector('.trace path')).map(c => c.id.slice(6))"
    return page.eval_on_selector_all(".chart", drawn)


def column(page, table, index):
    return page.locator(f"#table-{table} td:nth-child({index})").all_text_contents()


def test_a_suspect_run_opens_with_its_failed_check(show):
    results = ARTEFACTS["20 ticks of ×1.3"].backtest(0)
    page, [detail] = show(results), results.checks.query("not passed").detail
    assert page.inner_text("section h2") == "Suspect"
    assert page.inner_text("#explanation").startswith(detail)
    assert page.inner_text("#checks .failed") == f"holds_without_findings failed. {detail}"


def test_every_section_is_drawn_and_the_controls_redraw_it(project, show):
    frame = walks(3, 601, ar=0.3)
    project.define(RIDGE + "[trading]", EXPERIMENT + "holdout = 2017-01-02\n")
    for bars in (600, 601):
        project.write("prices.csv", frame.groupby("symbol").head(bars))
        results = project.run(forecast=True)
    page = show(results)
    assert page.inner_text("section h2") == "Predictive"
    assert page.inner_text("#explanation") == results.explanation
    assert charts(page) == [
        *("folds", "fold-scores", "parameter-0"),
        *("skill-by-horizon", "skill-by-year", "skill-by-symbol"),
        *("closes", "changes", "acf", "pacf", "lagged", "sliding", "equity"),
    ]
    assert list(traces(page, "folds")) == ["train", "purge", "test", "holdout"]
    assert traces(page, "equity")["buy and hold"]["y"] == pytest.approx(
        results.equity.buy_and_hold.tolist()
    )
    assert column(page, "forecasts", 2) == [f"{frame.date.max():%Y-%m-%d}"] * 6
    assert column(page, "matured", 2) == ["3"]

    board = results.leaderboard
    assert column(page, "leaderboard", 2) == board.candidate.tolist()
    page.click("#table-leaderboard th:has-text('RMSE')")
    assert column(page, "leaderboard", 2) == board.sort_values("rmse").candidate.tolist()[::-1]

    page.select_option("#folds [name=candidate]", "ridge(alpha=1000)")
    page.select_option("#folds [name=metric]", "R²")
    scores = results.fold_scores.query("candidate == 'ridge(alpha=1000)'")
    assert traces(page, "fold-scores")["train"]["y"] == pytest.approx(scores.train_r2.tolist())

    page.select_option("#parameters [name=metric]", "MAE")
    expected = board.set_index("candidate").mae[["ridge(alpha=1)", "ridge(alpha=1000)"]]
    assert traces(page, "parameter-0")["best ranked"]["y"] == pytest.approx(expected.tolist())

    page.select_option("#outcomes [name=symbol]", "S1")
    page.select_option("#outcomes [name=horizon]", "3")
    own = frame[frame.symbol == "S1"].set_index("date")
    actual, held = traces(page, "closes")["actual"], own.close["2017-01-05":]
    assert pd.to_datetime(actual["x"]).tolist() == held.index.tolist()
    np.testing.assert_allclose(actual["y"], held, 1e-6)

    page.select_option("#correlation [name=symbol]", "S1")
    page.select_option("#correlation [name=column]", "high")
    page.fill("#correlation [name=lag]", "2")
    page.get_by_role("slider", name="Width").fill("30")
    expected = own.close.pct_change().rolling(30).corr(own.high.pct_change().shift(2))
    sliding = traces(page, "sliding")["correlation"]["y"]
    np.testing.assert_allclose(sliding[33:], expected[33:], atol=1e-4)

    prune(Workspace.at(project.workspace), 0)
    page = show(results)
    assert charts(page)[:3] == ["folds", "fold-scores", "parameter-0"]
    assert column(page, "leaderboard", 2) == board.candidate.tolist()
    assert "dropped by “walkfold gc”" in page.inner_text("#outcomes")


def test_the_krones_lagged_correlation_is_the_published_one(shared, show):
    sheet = pd.read_excel(shared / "reference" / "OilExchange.xlsx", "FinalData", engine="calamine")
    results = walkfold.backtest(
        sheet,
        "linear",
        target={"column": "PerEURO", "kind": "close", "horizons": [0]},
        features={"columns": ["KeyIntRate", "CPI", "ExpNatGas"]},
        split={"scheme": "time_series", "n_splits": 10, "holdout": "2013-01-01"},
    )
    page = show(results)
    page.select_option("#correlation [name=column]", "ExpNatGas")
    for lag, reading in ((0, "-0.000, over 179 bars"), (10, "0.093, over 169 bars")):
        page.fill("#correlation [name=lag]", str(lag))
        assert f"ExpNatGas at lag {lag}: {reading}" in page.inner_text("#correlation-reading")
    closes = traces(page, "closes")
    np.testing.assert_allclose(closes["actual"]["y"], sheet.PerEURO[156:], 1e-6)
    np.testing.assert_allclose(closes["naive"]["y"], sheet.PerEURO[155:-1], 1e-6)


def test_names_and_errors_of_a_partial_run_stay_text(project, show):
    symbols = {"S0": SCRIPT, "S1": "=1+1", "S2": "<b>x</b>&amp;"}
    frame = walks().replace(symbols).assign(**{"<i>c</i>": np.arange(1800) % 7})
    frame.loc[700, "high"] = 0.5
    project.write("prices.csv", frame)
    project.write("mine.py", FLAKY)
    model = """
        [[models]]
        name = "=2+2<b>"
        estimator = "mine.Flaky"
        grid = { tag = ["<b>a</b>", "%{x}", "bad"] }
        repeats = 2
    """
    project.define(model, EXPERIMENT.replace('"test"', '"<u>e</u>$x"'))
    results = project.run()
    page = show(results)
    assert page.inner_text("h1") == "<u>e</u>$x"
    assert "Partial run. 30 of 120 cells failed" in page.inner_text("#verdict")
    assert "<img src=x onerror=alert(2)> </script>" in page.inner_text("#failures summary")
    assert page.locator("main :is(img, script, u, i)").count() == 0
    assert "<i>c</i>" in page.locator("#correlation [name=column] option").all_text_contents()
    ticks = page.locator("#chart-skill-by-symbol .xtick").all_text_contents()
    assert sorted(ticks) == sorted(symbols.values())
    assert page.locator("#chart-parameter-0 .xtick").all_text_contents() == ["%{x}", "<b>a</b>"]
    page.select_option("#folds [name=symbol]", "<b>x</b>&amp;")
    assert "<b>x</b>&amp;" in page.locator("#chart-fold-scores .legendtext").all_text_contents()
    assert column(page, "stability", 2) == results.stability.wins.astype(str).tolist()
    assert column(page, "leaderboard", 1)[-2:] == ["–", "–"]

    def exported(section):
        with page.expect_download() as download:
            page.click(f"#{section} .under button")
        text = Path(download.value.path()).read_text(encoding="utf-8-sig")
        return list(csv.DictReader(text.splitlines()))

    assert "'=1+1" in [row["symbol"] for row in exported("issues")]
    rows, board = exported("leaderboard"), results.leaderboard
    assert [row["candidate"] for row in rows] == board.candidate.str.replace(
        "^=", "'=", regex=True
    ).tolist()
    assert [float(row["skill"]) for row in rows[:6]] == pytest.approx(board.skill[:6].tolist())


def test_a_large_run_says_what_it_samples_and_marks_hindsight(show):
    results = walkfold.backtest(
        walks(45, 120),
        {"estimator": "ridge", "params": {"alpha": 1}},
        target={"horizons": list(range(1, 10))},
        features={"returns": [1]},
        split={"scheme": "combinatorial", "n_splits": 4, "purge": False},
    )
    text = show(results).inner_text("main")
    for said in ("8 of the 45 symbols", "8 of the 9 horizons", "Leaky.", "Trains on later data."):
        assert said in text


def test_a_fixed_origin_is_drawn_as_one_path(show):
    frame = walks(1, 144, start="2000-01-01", freq="MS")[["date", "close"]]
    results = walkfold.backtest(
        frame,
        {"estimator": "seasonal_naive", "params": {"period": 12}},
        target={"kind": "close"},
        split={"scheme": "time_series", "n_splits": 2, "test_size": 12, "origin": "fixed"},
    )
    closes = traces(show(results), "closes")
    np.testing.assert_allclose(closes["actual"]["y"], frame.close[-24:], 1e-6)
    np.testing.assert_allclose(closes["forecast"]["y"], frame.close[-36:-12], 1e-6)


def test_a_run_in_which_no_model_finished_shows_its_baselines_and_the_cause(show):
    results = walkfold.backtest(
        walks(1), {"estimator": "seasonal_naive", "params": {"period": 999}}
    )
    page = show(results)
    assert "No model finished" in page.inner_text("#verdict")
    assert "fewer than the period" in page.inner_text("#failures")
    assert charts(page) == ["folds", "fold-scores", "lagged", "sliding"]
    assert traces(page, "fold-scores")["test"]["y"][0] == pytest.approx(
        results.fold_scores.set_index("candidate").rmse[results.leaderboard.candidate[0]].iloc[0]
    )


def test_a_users_target_is_drawn_on_its_own_scale_and_their_metric_ranks(show):
    class Up(walkfold.Target):
        def value(self, forward, now):
            return forward > now

    wrong = {"sql": "avg(((predicted > 0.5) <> (actual = 1))::INT)", "better": "lower"}
    results = walkfold.backtest(
        walks(1, 400),
        target={"kind": "custom", "custom": Up()},
        score={"rank_by": "wrong", "metrics": {"wrong": wrong}},
    )
    page = show(results)
    assert set(traces(page, "closes")["actual"]["y"]) == {0, 1}
    assert "Ranked by wrong" in page.inner_text("main")
    shown = page.locator("#table-leaderboard td:last-child").all_text_contents()
    assert list(map(float, shown)) == pytest.approx(sorted(results.metrics.value), rel=1e-4)
