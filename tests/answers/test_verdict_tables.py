"""The verdict's tables, against the same figures worked out from `predictions`."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.tsa.stattools import acovf

import walkfold

from prices import walks

RIDGE = {"estimator": "ridge", "grid": {"alpha": [1, 300, 10_000]}}
SECTIONS = {
    "target": {"horizons": [1, 3]},
    "features": {"returns": [1, 5]},
    "split": {"train": 300, "test": 100},
}


def backtest(frame, models=RIDGE, **changes):
    return walkfold.backtest(frame, models, **SECTIONS | changes)


def ragged(**options):
    """S3 starts late and S2 ends early."""
    frame = walks(4, 900, **options)
    late = (frame.symbol == "S3") & (frame.date < "2015-09-01")
    return frame[~late & ~((frame.symbol == "S2") & (frame.date > "2017-10-01"))]


def errors_of(results):
    """The known test targets, their weights, and the forecasts of the best and the baselines."""
    rows = results.predictions.query("fold >= 0").dropna(subset="actual")
    keys = ["fold", "symbol", "ts", "horizon", "actual", "weight"]
    wide = rows.merge(results.skill_weights).pivot(
        index=keys, columns="candidate", values="predicted"
    )
    baselines = results.candidates.query("baseline").candidate
    return wide[baselines].assign(best=wide[results.verdicts.candidate[0]]).reset_index()


def drifts_of(results):
    return results.candidates.query("baseline and candidate != 'naive'").candidate.tolist()


def t_statistic(series, horizon):
    """With autocovariances to lag h − 1, and Harvey, Leybourne and Newbold's correction."""
    n, covariances = len(series), acovf(series.to_numpy(), nlag=horizon)[:horizon]
    variance = (2 * covariances.sum() - covariances[0]) / n
    correction = (n + 1 - 2 * horizon + horizon * (horizon - 1) / n) / n
    return series.mean() * np.sqrt(correction / variance)


CASES = {
    "ragged with a holdout": {"split": {"train": 300, "test": 100, "holdout": 0.1}},
    "overlapping windows": {"split": {"train": 300, "test": 100, "step": 40}},
    "pooled": {"models": RIDGE | {"pooled": True}},
    "closes": {"target": {"horizons": [1, 3], "kind": "close"}, "features": {"columns": ["close"]}},
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    frame = ragged(ar=0.1, drift=0.0005)
    frame.loc[frame.symbol == "S1", ["open", "high", "low", "close"]] *= 1000
    results = backtest(frame, **CASES[request.param])
    errors = errors_of(results)
    newest = errors.drop_duplicates(["symbol", "ts", "horizon"], keep="last")
    return results, errors, newest, request.param == "closes"


@pytest.mark.parametrize("key", ["symbol", "year"])
def test_skill_by_symbol_and_year_is_the_leaderboards_on_those_rows(case, key):
    results, errors, newest, _ = case
    names, drifts = ["best", "naive", *drifts_of(results)], drifts_of(results)
    squares = errors[names].sub(errors.actual, axis=0) ** 2
    weighted = squares.mul(errors.weight, axis=0)
    hardest = weighted.groupby(errors.horizon)[drifts].sum().idxmin(axis=1)
    groups = errors.assign(year=errors.ts.dt.year)[key]
    sums = (squares if key == "symbol" else weighted).groupby([groups, errors.horizon]).sum()
    sums["hardest"] = [row[hardest[horizon]] for (_, horizon), row in sums.iterrows()]
    table = getattr(results, f"skill_by_{key}").set_index(key).sort_index()
    assert table.n.to_dict() == groups[newest.index].value_counts().to_dict()
    for column, baseline in (("skill", "naive"), ("skill_vs_drift", "hardest")):
        expected = (1 - sums.best / sums[baseline]).groupby(key).mean()
        np.testing.assert_allclose(table[column], expected, atol=1e-6)


def test_the_verdicts_horizons_average_to_the_leaderboards_skill(case):
    results = case[0]
    board = results.leaderboard.set_index("candidate").loc[results.verdicts.candidate[0]]
    for column in ("skill", "skill_vs_drift"):
        assert results.horizon_verdicts[column].mean() == pytest.approx(board[column], abs=1e-7)
    assert f"its skills are {board.skill:+.2%} and " in results.explanation


@pytest.mark.parametrize("baseline", ["naive", "drift"])
def test_diebold_mariano_and_clark_west_add_over_symbols_and_take_the_hardest_drift(case, baseline):
    results, _, newest, _ = case
    for row in results.horizon_verdicts.to_dict("records"):
        own, tests = newest[newest.horizon == row["horizon"]], []
        for name in drifts_of(results) if baseline == "drift" else ["naive"]:
            saved = (own.actual - own[name]) ** 2 - (own.actual - own.best) ** 2
            terms = (saved, saved + (own.best - own[name]) ** 2)
            sums = ((d * own.weight).groupby(own.ts).sum() for d in terms)
            tests.append([t_statistic(each, row["horizon"]) for each in sums])
        dm, cw = np.min(tests, axis=0)
        tail = stats.t(own.ts.nunique() - 1).sf
        found = [row[f"{name}_vs_{baseline}"] for name in ("dm", "dm_p", "cw", "cw_p")]
        assert found == pytest.approx([dm, 2 * tail(abs(dm)), cw, tail(cw)], abs=1e-4)


def test_rank_ic_is_the_mean_of_spearmans_correlation_across_symbols(case):
    results, _, scaled, closes = case
    if closes:  # symbols are compared on their relative changes
        scaled = scaled.assign(best=scaled.best / scaled.naive, actual=scaled.actual / scaled.naive)
    for row in results.horizon_verdicts.itertuples():
        own = scaled[scaled.horizon == row.horizon]
        best, actual = (
            own.pivot(index="ts", columns="symbol", values=c) for c in ("best", "actual")
        )
        ic = best.rank(axis=1).corrwith(actual.rank(axis=1), axis=1)[best.count(axis=1) >= 3]
        assert row.rank_ic == pytest.approx(ic.mean(), abs=1e-5)
        assert row.rank_ic_t == pytest.approx(t_statistic(ic, row.horizon), abs=1e-3)


def test_each_fold_selects_the_best_on_the_targets_known_at_its_first_bar():
    results = backtest(walks(3, 1_200, seed=4, ar=0.06))
    rows = results.predictions.merge(results.targets[["symbol", "ts", "horizon", "target_ts"]])
    rows = rows.dropna(subset="actual").merge(results.skill_weights)
    rows = rows.eval("loss = weight * (predicted - actual) ** 2")

    def skills(own):
        sums = own.pivot_table("loss", "horizon", "candidate", aggfunc="sum")
        return (1 - sums.div(sums.naive, axis=0)).mean().drop(["naive", "drift"], errors="ignore")

    starts = results.folds.set_index("fold").test_start[1:]
    chosen = {
        fold: skills(rows[rows.target_ts <= start]).idxmax() for fold, start in starts.items()
    }
    selections = results.selections.set_index("fold")
    assert selections.candidate.to_dict() == chosen
    assert len(set(chosen.values())) > 1
    for fold, name in chosen.items():
        assert selections.skill[fold] == pytest.approx(skills(rows[rows.fold == fold])[name])
    had = rows[rows.candidate == rows.fold.map(chosen)].assign(candidate="had")
    expected = skills(pd.concat([had, rows.query("candidate == 'naive' and fold > 0")]))["had"]
    assert results.verdicts.selection_skill[0] == pytest.approx(expected)


def test_overlapping_windows_do_not_count_a_bar_twice():
    """Five fits of each bar would shrink a p-value as five times the data would."""
    frame = walks(2, 900, seed=2, ar=0.05)
    plain, overlapping = (
        backtest(frame, split={"train": 300, "test": 100, "step": step}).verdicts.p_vs_naive[0]
        for step in (100, 20)
    )
    assert plain > 0.1
    assert overlapping == pytest.approx(plain, abs=0.15)


def test_a_pooled_model_that_only_knows_the_panels_drift_is_not_predictive():
    pooled = {"estimator": "ridge", "params": {"alpha": 1e9}, "pooled": True}
    results = backtest(
        walks(40, 500, drift=0.002), pooled, split={"train": 60, "test": 60, "window": "sliding"}
    )
    board = results.leaderboard.set_index("candidate")
    assert set(board.index) == {"naive", "drift", "drift(pooled=true)", "ridge"}
    assert board.skill["ridge"] > board.skill["drift"] + 0.01
    assert board.skill_vs_drift["ridge"] == pytest.approx(0, abs=1e-6)
    assert not (results.horizon_verdicts.cw_p_vs_drift <= 0.05).any()
    assert results.verdict == "drift only"
    assert results.verdicts.trials[0] == 1


@pytest.mark.parametrize("shift", [0, -150])
def test_the_unit_of_one_symbols_values_changes_no_statistic(shift):
    frame = walks(3, 700, ar=0.2)[["symbol", "date", "close"]].eval(f"level = close + {shift}")
    dearer = frame.assign(level=frame.level * np.where(frame.symbol == "S1", 1000, 1))
    target = {"horizons": [1, 3], "kind": "close", "column": "level"}
    one, other = (
        backtest(each, target=target).horizon_verdicts.select_dtypes("number")
        for each in (frame, dearer)
    )
    assert one.notna().all(axis=None)
    pd.testing.assert_frame_equal(one, other, atol=1e-4)


def test_with_too_little_data_the_statistics_are_null_and_the_verdict_says_why():
    results = backtest(walks(1, 305), split={"train": 300, "test": 100})
    [row] = results.verdicts.to_dict("records")
    assert row["verdict"] == "no evidence"
    assert pd.isna(
        [row[key] for key in ("p_vs_naive", "p_vs_drift", "pbo", "selection_skill")]
    ).all()
    assert "too little data" in row["explanation"]
    assert "needs 24 test timestamps with a known target, and has 4" in row["explanation"]
    empty = ["p_vs_naive", "dm_vs_naive", "cw_vs_drift", "rank_ic", "interval_coverage"]
    assert results.horizon_verdicts[empty].isna().all(axis=None)


def test_a_horizon_with_too_little_data_does_not_stop_the_others():
    results = backtest(walks(ar=0.4), target={"horizons": [1, 21]})
    assert results.verdict == "predictive"
    assert results.horizon_verdicts.p_vs_naive.isna().tolist() == [False, True]
    assert "too little data to test horizon 21" in results.explanation


@pytest.mark.parametrize(
    ("ar", "model", "edge", "no_slope"),
    [
        (0.0, {"estimator": "ridge", "grid": {"alpha": [1, 10, 100]}}, "alpha", False),
        (0.2, {"estimator": "ridge", "grid": {"alpha": [1e-3, 50, 1e6]}}, None, False),
        (0.0, {"estimator": "lasso", "grid": {"alpha": [1, 2]}}, None, True),
    ],
)
def test_flags_mark_a_winner_at_the_grids_edge_or_with_no_slope(ar, model, edge, no_slope):
    [row] = backtest(walks(ar=ar), model).sql("FROM verdicts").replace({np.nan: None}).itertuples()
    assert (row.grid_edge, row.no_slope) == (edge, no_slope)


@pytest.mark.parametrize(
    ("split", "why"),
    [
        ({"scheme": "kfold"}, "trains on later data"),
        ({"scheme": "combinatorial", "n_splits": 4}, "trains on later data"),
        ({"train": 300, "test": 100, "purge": False}, "is leaky"),
    ],
)
def test_a_run_with_hindsight_is_never_called_predictive(split, why):
    results = backtest(walks(ar=0.4), split=split)
    assert {results.verdict, *results.horizon_verdicts.verdict} == {"no evidence"}
    assert why in results.explanation.split(". ")[0]
    assert results.checks.query("not passed").name.tolist() == ["no_hindsight"]
    assert "not called `predictive`" in results.explanation
    assert results.verdicts.p_vs_drift[0] < 0.01
    assert results.verdicts.selection_skill.isna().all()


def test_one_bar_targets_need_no_purge_to_be_predictive():
    split = {"train": 300, "test": 100, "purge": False}
    assert backtest(walks(ar=0.4), split=split, target={"horizons": [1]}).verdict == "predictive"
