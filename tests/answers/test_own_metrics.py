"""A user's metric, against scikit-learn and pandas."""

import json
import re
from pathlib import Path

import duckdb
import numpy as np
import pytest
from sklearn.metrics import mean_pinball_loss

import walkfold
from walkfold import WalkfoldError
from walkfold.engine.metrics.registry import METRICS, Metric

from prices import walks
from project import EXPERIMENT, cells_of

MANUAL = (Path(__file__).parents[2] / "docs/extending.md").read_text()
PINBALL = re.search(r'sql = "(.*)"', MANUAL)[1]
GRID = {"estimator": "ridge", "grid": {"alpha": [1, 300, 100000]}}
SPLIT = {"train": 200, "test": 60, "holdout": 0.2}


def scored(sql, better="lower", frame=None, **entry):
    score = {"rank_by": "mine", "metrics": {"mine": {"sql": sql, "better": better, **entry}}}
    frame = walks(4, 450, ar=0.2) if frame is None else frame
    return walkfold.backtest(frame, GRID, target={"horizons": [1, 3]}, split=SPLIT, score=score)


def values(results, part="test"):
    return results.metrics[results.metrics.part == part].set_index("candidate").value


def test_a_metric_equals_scikit_learn_on_the_folds_and_on_the_holdout():
    results = scored(PINBALL)
    rows = results.predictions.dropna(subset="actual")
    for part, own in (("test", rows[rows.fold >= 0]), ("holdout", rows[rows.fold < 0])):
        losses = own.groupby(["candidate", "symbol", "horizon"]).apply(
            lambda group: mean_pinball_loss(group.actual, group.predicted, alpha=0.9)
        )
        expected = losses.groupby("candidate").mean().to_dict()
        assert values(results, part).to_dict() == pytest.approx(expected, rel=1e-9)
    assert list(results.leaderboard.candidate) == list(values(results).sort_values().index)
    assert "mine" in repr(results)


def test_a_metric_across_symbols_equals_pandas_and_an_undefined_one_ranks_last():
    results = scored("corr(predicted, actual)", "higher", by=["ts", "horizon"])
    rows = results.predictions.query("fold >= 0 and candidate == 'ridge(alpha=1)'").dropna()
    by_time = rows.groupby(["ts", "horizon"]).apply(lambda g: g.predicted.corr(g.actual))
    assert values(results)["ridge(alpha=1)"] == pytest.approx(by_time.mean())
    assert np.isnan(values(results)["naive"])
    assert results.leaderboard.candidate.iloc[-1] == "naive"


@pytest.mark.parametrize(
    ("factor", "better"), [(1e-20, "lower"), (-1e-20, "higher"), (-1, "lower")]
)
def test_the_ranking_takes_any_size_and_sign(factor, better):
    results = scored(f"{factor} * avg((predicted - actual) ^ 2) -- a remark", better)
    mse = results.leaderboard.set_index("candidate").mse
    assert values(results).to_dict() == pytest.approx((factor * mse).to_dict(), rel=1e-5, abs=0)
    assert list(mse) == sorted(mse, reverse=factor == -1)


def test_the_holdout_takes_no_part_in_the_ranking():
    before = scored(PINBALL, frame=(frame := walks(4, 450, ar=0.2)))
    held = frame.date >= before.folds.query("fold < 0").test_start.iloc[0]
    noise = np.exp(np.random.default_rng(0).normal(0, 0.02, held.sum()))
    frame.loc[held, ["open", "high", "low", "close"]] *= noise[:, None]
    after = scored(PINBALL, frame=frame)
    assert values(after).to_dict() == pytest.approx(values(before).to_dict(), rel=1e-12)
    assert values(after, "holdout")["naive"] > 1.2 * values(before, "holdout")["naive"]


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("abs(predicted - actual)", "GROUP BY"),
        ("avg(forecast)", "forecast"),
        ("max(symbol)", "VARCHAR"),
        ("avg(actual) WHERE actual > 0", "syntax error"),
        ("avg(actual); SELECT 1", "syntax error"),
        ("(SELECT avg(target) FROM targets)", "targets"),
        ("(SELECT avg(actual) FROM predictions)", "predictions"),
        ("avg(symbol::INT)", "convert"),
    ],
)
def test_bad_sql_is_refused_by_the_metrics_name(sql, said):
    with pytest.raises(WalkfoldError, match=rf"metrics\.mine.*{said}"):
        scored(sql)


@pytest.mark.parametrize("name", ["mse", "rank", "skill_std", "<b>"])
def test_a_taken_or_odd_name_is_refused(name):
    with pytest.raises(WalkfoldError, match="cannot name a metric"):
        walkfold.backtest(walks(), score={"metrics": {name: {"sql": PINBALL, "better": "lower"}}})


def test_an_unknown_rank_by_gets_the_nearest_name():
    with pytest.raises(WalkfoldError, match=r"no metric 'hitrate'.*hit_rate"):
        walkfold.backtest(walks(), score={"rank_by": "hitrate"})


def test_a_stored_metric_is_shown_and_an_edit_computes_no_cell(project):
    def define(sql):
        entry = f'[score]\nmetrics.mine = {{ sql = "{sql}", better = "lower" }}\n'
        project.define(head=EXPERIMENT + entry)

    project.write("prices.csv", walks())
    define("avg(symbol::INT)")
    with pytest.raises(WalkfoldError, match="the cells are reused"):
        project.run()
    define("max(abs(predicted - actual))")
    assert cells_of(project.run()) == 0
    define(PINBALL)
    printed = project.cli("run", "experiment.toml", "--direct").stdout
    results = project.run()
    naive = values(results)["naive"]
    assert re.search(rf"hits +mine\n.* naive [^\n]* {naive:.5g}\n", printed, re.DOTALL)
    page = results.report(project.folder / "page.html").read_text()
    data = json.loads(re.search(r'id="data"[^>]*>(.*?)</script>', page, re.DOTALL)[1])
    shown = {row["candidate"]: row["mine"] for row in data["leaderboard"]}
    assert shown == pytest.approx(values(results).to_dict())
    with duckdb.connect(project.workspace / "walkfold.duckdb", read_only=True) as client:
        query = "SELECT value FROM metrics WHERE candidate = 'naive' ORDER BY run_id"
        worst, *later = client.sql(query).df().value
    assert worst > naive and later == [naive, naive]


def test_a_built_in_metric_is_one_entry(monkeypatch):
    monkeypatch.setitem(METRICS, "worst", Metric("Worst", "max(abs(predicted - actual))", "lower"))
    results = walkfold.backtest(walks(1, 300), score={"rank_by": "worst"})
    worst = results.predictions.eval("e = abs(predicted - actual)").groupby("candidate").e.max()
    assert values(results).to_dict() == pytest.approx(worst.to_dict())
    assert results.leaderboard.candidate[0] == worst.idxmin()
