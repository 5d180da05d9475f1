import json

import pytest

WITHOUT_SEARCH = "# The published search"
MEANS = """
    SELECT candidate, avg(rmse) AS rmse, avg(r2) AS r2
    FROM (SELECT candidate, sqrt(avg(mse)) AS rmse, avg(r2) AS r2 FROM scores
          WHERE part = 'test' GROUP BY candidate, fold)
    GROUP BY candidate
"""


@pytest.mark.parametrize(
    ("name", "converged", "naive"),
    [
        ("expanding", (60.4803, 0.51462), (48.1741, 0.84621)),
        ("blocked", (41.6965, 0.55655), (33.9791, 0.78002)),
    ],
)
def test_commands_give_the_recomputed_scores(study, name, converged, naive):
    project = study(f"ether/{name}.toml", until=WITHOUT_SEARCH)
    project.cli("run", "experiment.toml", "--direct")
    rows = json.loads(project.cli("sql", MEANS, "--format", "json").stdout)
    found = {row["candidate"]: (round(row["rmse"], 4), round(row["r2"], 5)) for row in rows}
    assert (found["converged"], found["naive"]) == (converged, naive)


@pytest.mark.parametrize(
    ("name", "splits", "first", "last"),
    [
        (
            "blocked",
            12,
            "2016-05-09 2016-07-05 2016-07-06 2016-09-01",
            "2019-11-06 2020-01-02 2020-01-03 2020-02-29",
        ),
        (
            "expanding",
            23,
            "2016-05-09 2016-07-15 2016-07-16 2016-09-11",
            "2016-05-09 2020-01-12 2020-01-13 2020-03-10",
        ),
    ],
)
def test_folds_and_targets_are_the_published_ones(study, name, splits, first, last):
    changed = ("n_splits = 5\nholdout = 0.3", f"n_splits = {splits}")
    results = study(f"ether/{name}.toml", changed, until=WITHOUT_SEARCH).run()
    dates = results.folds[["train_start", "train_end", "test_start", "test_end"]].astype(str)
    assert [" ".join(dates.iloc[i]) for i in (0, -1)] == [first, last]
    assert len(dates) == splits
    targets = results.sql("SELECT target FROM targets WHERE ts = '2016-05-09' ORDER BY horizon")
    assert targets.target.tolist() == [9.68, 10.43, 10.20, 10.69, 10.25, 10.06, 11.37, 12.23]
    assert results.runs.leaky[0]


def test_the_unconverged_fit_stays_in_its_recomputed_range_and_its_winner_varies(study):
    grid = "grid = { alpha = [0.1, 0.3, 0.5, 0.7, 0.9], l1_ratio = [0.1, 0.3, 0.5, 0.7, 0.9] }"
    small = "grid = { alpha = [1, 0.5], l1_ratio = [0.3] }"
    results = study("ether/expanding.toml", (grid, small)).run()
    means = results.sql(MEANS).query("candidate.str.startswith('search(alpha=1,')")
    assert len(means) == 30
    assert means.rmse.between(49.5, 89.8).all()
    assert means.rmse.min() < 56.75 < means.rmse.max()
    assert results.stability.wins.sum() == 30
    assert (results.stability.repeats == 30).all()
