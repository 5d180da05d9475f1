import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit

import walkfold
from walkfold import Blocked, Combinatorial, PurgedKFold, TimeSeries, WalkfoldError, WalkForward

from prices import walks


def indices(splitter, rows, **more):
    return [(a.tolist(), b.tolist()) for a, b in splitter.split(np.zeros(rows), **more)]


def test_time_series_without_purge_equals_scikit_learns():
    rng = np.random.default_rng(0)
    for _ in range(200):
        n, keys = int(rng.integers(60, 300)), {"n_splits": int(rng.integers(2, 8))}
        keys["gap"] = int(rng.integers(0, 5))
        for name, high in (("test_size", 7), ("max_train_size", 50)):
            keys |= {name: int(rng.integers(1, high))} if rng.random() < 0.5 else {}
        ours = TimeSeries(purge=False, horizon=int(rng.integers(9)), **keys)
        assert indices(ours, n) == indices(TimeSeriesSplit(**keys), n)


@pytest.mark.parametrize("seed", range(5))
def test_a_runs_time_series_folds_without_purge_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    keys = {"n_splits": int(rng.integers(2, 7)), "gap": int(rng.integers(4))}
    keys |= {"max_train_size": 40} if seed % 2 else {}
    frame = walks(1, int(rng.integers(150, 300)))
    folds = walkfold.backtest(
        frame,
        target={"horizons": [1, 6]},
        features={"returns": [3]},
        split={"scheme": "time_series", "purge": False, **keys},
    ).folds
    dates = frame.date.to_numpy()[3:-6]
    expected = [dates[[a[0], a[-1], b[0], b[-1]]] for a, b in TimeSeriesSplit(**keys).split(dates)]
    assert (folds[["train_start", "train_end", "test_start", "test_end"]].values == expected).all()


def test_walk_forward_purges_by_the_horizon_or_the_gap_whichever_is_larger():
    assert indices(WalkForward(train=4, test=2, horizon=2), 9) == [
        ([0, 1, 2], [4, 5]),
        ([0, 1, 2, 3, 4], [6, 7]),
        ([0, 1, 2, 3, 4, 5, 6], [8]),
    ]
    assert indices(WalkForward(train=6, test=9, horizon=2, gap=3), 8) == [([0, 1, 2], [6, 7])]
    assert indices(WalkForward(train=6, test=9, horizon=5, gap=3), 8) == [([0, 1], [6, 7])]


def test_a_shorter_step_makes_sliding_test_windows_overlap():
    assert indices(WalkForward(train=3, test=3, step=2, window="sliding"), 8) == [
        ([0, 1, 2], [3, 4, 5]),
        ([2, 3, 4], [5, 6, 7]),
        ([4, 5, 6], [7]),
    ]


def test_blocks_are_equal_and_disjoint():
    assert indices(Blocked(n_splits=2), 9) == [([0, 1], [2, 3]), ([4, 5], [6, 7])]
    assert indices(Blocked(n_splits=2, gap=1, block_gap=1), 12) == [
        ([0, 1], [3, 4]),
        ([6, 7], [9, 10]),
    ]


def test_kfold_is_purged_on_both_sides_and_then_embargoed():
    assert indices(PurgedKFold(n_splits=3), 9)[1] == ([0, 1, 7, 8], [3, 4, 5])
    assert indices(PurgedKFold(n_splits=3, embargo=2), 12)[1] == ([0, 1, 2, 11], [4, 5, 6, 7])
    assert indices(PurgedKFold(n_splits=4, purge=False), 14) == indices(KFold(4), 14)


def test_rows_between_two_test_blocks_still_train():
    folds = indices(Combinatorial(n_splits=12, n_test=2), 12)
    assert ([0, 4, 5, 6, 7, 11], [2, 9]) in folds


@pytest.mark.parametrize(("groups", "folds", "paths"), [(6, 15, 5), (5, 10, 4), (4, 6, 3)])
def test_each_combinatorial_path_tests_every_group_once(groups, folds, paths):
    assert Combinatorial(n_splits=groups).get_n_splits() == folds
    split = {"scheme": "combinatorial", "n_splits": groups}
    results = walkfold.backtest(walks(1, 300), split=split)
    assert len(results.folds) == folds
    starts = results.paths.groupby("path").test_start.apply(tuple)
    assert (len(starts), starts.nunique(), len(set(starts[0]))) == (paths, 1, groups)


def test_an_exploding_request_is_refused_by_its_size():
    with pytest.raises(WalkfoldError, match=r"n_splits` = 40 with `n_test` = 20.*137,846,528,820"):
        indices(Combinatorial(n_splits=40, n_test=20), 1000)


def test_rows_of_one_time_stay_together_and_calendar_windows_do_not_decay():
    times = pd.date_range("2019-12-31", "2020-04-15").repeat(2)
    folds = list(WalkForward(train="1mo", test="1mo").split(pd.DataFrame(index=times)))
    assert [str(times[test[0]].date()) for _, test in folds] == [
        "2020-01-31",
        "2020-02-29",
        "2020-03-31",
    ]
    assert all(times[train].max() < times[test].min() for train, test in folds)


@pytest.mark.parametrize(
    "cv", [WalkForward(train=50, test=25), TimeSeries(), Blocked(), PurgedKFold(), Combinatorial()]
)
def test_splitters_work_in_a_grid_search(cv):
    x = np.random.default_rng(0).normal(size=(150, 2))
    search = GridSearchCV(Ridge(), {"alpha": [0.01, 1e4]}, cv=cv).fit(x, x @ [1, 2])
    assert search.best_params_ == {"alpha": 0.01}
    assert search.n_splits_ == cv.get_n_splits(x)
