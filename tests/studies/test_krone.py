import tomllib

import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def r2(results, part, folds):
    rows = results.scores.query("candidate == 'linear' and part == @part").set_index("fold")
    return rows.r2[folds].tolist()


def test_expanding_windows_give_the_published_r2(study):
    results = study("krone/expanding.toml").run()
    folds = [0, 6, 7, 8, 9]
    test = [-2581.2032, -1.6210488, -0.0282911, -3.4228795, -13.3079128]
    assert r2(results, "test", folds) == pytest.approx(test, rel=1e-7, abs=1e-7)
    train = [1.0, 0.69881999, 0.68809706, 0.65576638, 0.64771763]
    assert r2(results, "train", folds) == pytest.approx(train, abs=1e-8)
    assert r2(results, "holdout", [-1]) == pytest.approx([-0.9790095], abs=1e-7)
    assert r2(results, "test", [5]) == pytest.approx([-19.13], abs=0.005)


def test_sliding_windows_give_the_published_r2(study):
    results = study("krone/sliding.toml").run()
    published = [-2690.4831, 0.5200153, -2.7871193]
    assert r2(results, "test", [0, 6, 7]) == pytest.approx(published, rel=1e-7, abs=1e-7)


def test_unpurged_kfold_flatters_the_regression_and_is_marked(study):
    honest, flattered = (study(f"krone/{name}.toml").run() for name in ("expanding", "kfold"))
    scores = [r.leaderboard.set_index("candidate").r2["linear"] for r in (honest, flattered)]
    assert scores[0] < scores[1] - 1
    assert flattered.status == "complete"
    assert flattered.runs.trains_on_later_data[0]
    assert not honest.runs.trains_on_later_data[0]


def test_kfold_is_scikit_learns_on_the_months_before_the_holdout(study):
    project = study("krone/kfold.toml")
    found = project.run().predictions.query("candidate == 'linear' and fold >= 0").sort_values("ts")
    columns = tomllib.loads(project.experiment.read_text())["features"]["columns"]
    rows = pd.json_normalize(project.sql("FROM bars WHERE ts < '2013-01-01' ORDER BY ts").extra)
    model = make_pipeline(StandardScaler(), LinearRegression())
    expected = cross_val_predict(model, rows[columns], rows.PerEURO, cv=KFold(10))
    assert found.predicted.tolist() == pytest.approx(expected[1:], rel=1e-6)
