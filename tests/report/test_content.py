"""What the page holds, without a browser."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.stattools import acf, pacf

import walkfold
from walkfold.engine.errors import WalkfoldError
from walkfold.report.autocorrelation import autocorrelations

from prices import walks

RIDGE = {"estimator": "ridge", "params": {"alpha": 1}}
DAY = 86_400_000


def test_autocorrelations_are_those_of_statsmodels():
    values = np.convolve(np.random.default_rng(0).normal(size=300), [1, 0.8, 0.3]) + 5
    plain, partial = autocorrelations(values)
    np.testing.assert_allclose(plain, acf(values, nlags=40)[1:])
    np.testing.assert_allclose(partial, pacf(values, nlags=40, method="ywm")[1:])


@pytest.mark.parametrize("values", [[], [1.0, 2.0, 3.0], [0.1] * 50])
def test_too_few_or_constant_values_have_no_autocorrelation(values):
    assert [len(each) for each in autocorrelations(np.array(values))] == [0, 0]


@pytest.mark.parametrize(
    ("split", "fold", "expected"),
    [
        # Rows 1 to 24 have the feature and the 2-bar target.
        ({"scheme": "time_series", "n_splits": 2}, 0, " TTTTTTT-########"),
        ({"scheme": "time_series", "n_splits": 2, "gap": 3}, 0, " TTTTT---########"),
        ({"scheme": "time_series", "n_splits": 2, "purge": False}, 0, " TTTTTTTT########"),
        ({"train": 10, "test": 5, "holdout": "1970-01-21"}, -1, " TTTTTTTTTTTTTTTTTT-HHHHHH"),
        ({"scheme": "kfold", "n_splits": 3, "embargo": 1}, 1, " TTTTTT--########---TTTTT"),
        ({"scheme": "combinatorial", "n_splits": 4}, 1, " ######--TT--######--TTTT"),
    ],
)
def test_the_fold_diagram_marks_each_bar(data_of, split, fold, expected):
    results = walkfold.backtest(
        walks(1, 27, start="1970-01-01", freq="D"),
        RIDGE,
        target={"horizons": [2]},
        features={"returns": [1]},
        split=split | {"min_train": 2},
    )
    drawn, letters = [" "] * 26, {"train": "T", "purge": "-", "test": "#", "holdout": "H"}
    for span in data_of(results)["fold_spans"]:
        if span["fold"] == fold:
            for day in range(span["start"] // DAY, min(span["end"] // DAY + 1, 26)):
                assert drawn[day] == " "
                drawn[day] = letters[span["part"]]
    assert "".join(drawn).rstrip() == expected
    trained = results.scores.query("part == 'train' and candidate == 'ridge' and fold == @fold")
    assert trained.n.tolist() == [expected.count("T")]


def test_outcomes_are_the_holdouts_and_errors_are_the_newest_fits(data_of):
    frame, split = walks(2), {"train": 300, "test": 60, "step": 30, "holdout": 0.1}
    results = walkfold.backtest(frame, RIDGE, target={"horizons": [1, 3]}, split=split)
    data = data_of(results)
    [line] = [n for n in data["outcomes"]["lines"] if (n["symbol"], n["horizon"]) == ("S1", 3)]
    rows = results.predictions.merge(results.targets).dropna().sort_values(["ts", "fold"])
    rows = rows.query("candidate == 'ridge' and symbol == 'S1' and horizon == 3")
    held, tested = rows[rows.fold < 0], rows[rows.fold >= 0].drop_duplicates("ts", keep="last")
    assert pd.to_datetime(line["ts"], unit="ms").tolist() == held.target_ts.tolist()
    np.testing.assert_allclose(line["naive"] + line["change"], held.predicted_close, 1e-6)
    np.testing.assert_allclose(line["actual"], held.forward_close, 1e-6)
    np.testing.assert_allclose(line["actual"] / line["naive"] - 1, held.actual, atol=1e-6)
    errors = tested.actual - tested.predicted
    np.testing.assert_allclose(line["acf"], acf(errors, nlags=40)[1:], atol=1e-6)
    by_horizon = [row["skill"] for row in data["horizon_verdicts"]]
    assert np.mean(by_horizon) == pytest.approx(
        results.leaderboard.set_index("candidate").skill["ridge"]
    )


def test_an_old_run_shows_its_own_data_and_no_later_forecast(project, data_of):
    frame = walks(1, 601)
    project.write("prices.csv", frame[:600])
    project.define()
    old = project.run()
    project.write("prices.csv", frame.assign(volume=7.0))
    new = project.run(forecast=True)
    project.write("other.csv", frame.assign(high=1.0))
    project.experiment.write_text(
        project.experiment.read_text().replace('"test"', '"other"').replace("prices", "other")
    )
    assert len(project.run(forecast=True).data_issues.query("dataset == 'other'"))

    before, after = data_of(old), data_of(new)
    assert before["correlation"]["names"] == ["volume", "open", "high", "low"]
    volumes = [data["correlation"]["symbols"][0]["columns"][0] for data in (before, after)]
    np.testing.assert_allclose(volumes[0], frame.volume[:600], 1e-6)
    assert volumes[1].tolist() == [7] * 601
    assert (len(before["forecasts"]), len(after["forecasts"]), before["issues"]) == (0, 2, [])


def test_a_run_past_every_limit_stays_under_ten_megabytes(written):
    frame = walks(9, 5_200, freq="h")
    extra = np.random.default_rng(0).normal(size=(len(frame), 64))
    frame = frame.join(pd.DataFrame(extra).add_prefix("x"))
    results = walkfold.backtest(
        frame,
        RIDGE,
        target={"horizons": list(range(1, 11))},
        split={"train": 300, "test": 2_500},
        trading={},
    )
    # The rest is room for the leaderboard and the other tables at their limits.
    assert written(results).stat().st_size < 8_500_000


def test_a_report_that_cannot_be_written_says_so_and_leaves_nothing(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(WalkfoldError, match=r"Cannot write .*taken: Is a directory"):
        walkfold.backtest(walks(1), RIDGE).report(tmp_path / "taken")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]
