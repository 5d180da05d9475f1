"""Bad input ends before any fit, with the place, the numbers and the cure."""

import pytest

from walkfold import WalkfoldError

from prices import walks
from project import EXPERIMENT, RIDGE

SPLIT = "train = 300\ntest = 60"


def model(estimator, more=""):
    return (
        'estimator = "ridge"\ngrid = { alpha = [1, 1000] }',
        f'estimator = "{estimator}"\n{more}',
    )


CASES = {
    "missing file": (("prices.csv", "prizes.csv"), "prizes.csv"),
    "unknown key": (
        ("horizons", "horizon"),
        "experiment.toml: unknown key `target.horizon`. Did you mean 'horizons'",
    ),
    "key in the wrong table": (("horizons", "returns"), r"It belongs under \[features\]"),
    "missing key": (('name = "test"', ""), "`name` is required"),
    "not TOML": (('"test"', "test"), "not valid TOML.*line 2"),
    "bad length": (("train = 300", 'train = "3m"'), "`split.train` = '3m'.*y, mo, w, d, h, min"),
    "bad horizon": (("[1, 3]", "[-1]"), r"`target.horizons\[0\]` = -1"),
    "horizon 0 of returns": (("[1, 3]", "[0]"), 'kind = "close"'),
    "another scheme's key": (
        ("test = 60", "n_splits = 3"),
        "`n_splits` belongs to scheme time_series",
    ),
    "unknown column": (
        ("returns = [1, 5]", 'columns = ["volum"]'),
        "`features.columns`.*Did you mean 'volume'",
    ),
    "unknown symbol": (("[target]", 'symbols = ["S9"]\n[target]'), "no symbol 'S9'"),
    "no dates left": (("[target]", "start = 2030-01-01\n[target]"), "leave none of the 1,200 bars"),
    "unknown estimator": (model("rigde"), r"models\[0\].*Did you mean 'ridge'"),
    "unknown module": (model("nowhere.Model"), "no module 'nowhere'"),
    "unknown class": (model("sklearn.svm.SVRR"), "Did you mean 'SVR'"),
    "unknown parameter": (model("ridge", "grid = { alpah = [1] }"), "Did you mean 'alpha'"),
    "bad tuned value": (
        model("elastic_net", "grid = { l1_ratio = [0.5, 2] }"),
        "`l1_ratio` = 2 must be a number from 0 to 1",
    ),
    "bad value": (
        model("sklearn.svm.SVR", "grid = { C = [1, -1] }"),
        "'C' parameter of SVR.*Got -1",
    ),
    "bad booster value": (model("xgboost", "params = { max_depth = -3 }"), "max_depth"),
    "unknown booster parameter": (
        model("lightgbm", "params = { max_dept = 3 }"),
        "Did you mean 'max_depth'",
    ),
    "classifier": (model("sklearn.svm.SVC"), "is a classifier"),
    "shuffled early stopping": (
        model("hist_gradient_boosting", "params = { early_stopping = true }"),
        "shuffled",
    ),
    "too many folds": (
        (SPLIT, 'scheme = "time_series"\nn_splits = 900'),
        "needs at least 901 rows.*only 592",
    ),
    "folds purged away": (
        (SPLIT, 'scheme = "blocked"\nn_splits = 100'),
        "training window has 2|Lower `n_splits`",
    ),
    "train too long": (("train = 300", 'train = "5y"'), "leaves nothing to test.*600 timestamps"),
    "window too long": (
        ("[1, 5]", "[1, 400]"),
        "'return_400' spans 401 bars, but the training window has 300",
    ),
    "window beyond the data": (("[1, 5]", "[700]"), "'return_700' needs 701 bars.*has 600"),
    "min_train too high": (("test = 60", "test = 60\nmin_train = 999"), "min_train is 999"),
    "holdout outside": (
        ("test = 60", "test = 60\nholdout = 2030-01-01"),
        "must leave rows on both sides",
    ),
    "sliding holdout": (
        ("test = 60", 'holdout = 0.2\n[schedule]\ncron = "0 2 * * *"'),
        "would slide",
    ),
    "bad cron": (("test = 60", '[schedule]\ncron = "nightly"'), "`schedule.cron`"),
    "huge grid": (model("pls", "repeats = 20000"), "20,000 candidates"),
    "regressor from a fixed origin": (
        ("horizons = [1, 3]\n[features]\nreturns = [1, 5]\n[split]", '[split]\norigin = "fixed"'),
        r"\(ridge\) is a regressor.*fixed",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_bad_input_is_refused_before_any_fit(project, case):
    (old, new), message = CASES[case]
    project.write("prices.csv", walks(2))
    assert old in EXPERIMENT + RIDGE
    project.write("experiment.toml", (EXPERIMENT + RIDGE).replace(old, new))
    with pytest.raises(WalkfoldError, match=message):
        project.run()
    assert not list(project.workspace.glob("**/cells-0*"))


def test_a_forecaster_cannot_train_on_later_data(project):
    project.write("prices.csv", walks(1))
    project.define(
        "[[models]]\nestimator = 'holt_winters'", EXPERIMENT.replace(SPLIT, 'scheme = "kfold"')
    )
    with pytest.raises(WalkfoldError, match=r"\(holt_winters\) is a forecaster.*kfold"):
        project.run()


def test_a_missing_extra_gives_the_install_command(project, monkeypatch):
    project.write("prices.csv", walks(1))
    project.write("absent/lightgbm.py", "raise ModuleNotFoundError(name='lightgbm')")
    monkeypatch.syspath_prepend(project.folder / "absent")
    project.define("[[models]]\nestimator = 'lightgbm'")
    with pytest.raises(WalkfoldError, match=r"pip install '\.\[lightgbm\]'"):
        project.run()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", "missing.toml"], "missing.toml: No such file"),
        (["ingest", "missing.csv"], "missing.csv"),
        (["status"], "There is no workspace"),
        (["run", "x.toml", "--workers", "0"], "--workers"),
    ],
)
def test_commands_exit_2_with_the_cause_on_standard_error(project, words, message):
    done = project.cli(*words, code=2)
    assert message in done.stderr
    assert done.stdout == ""
