"""skforecast's direct forecaster. It fits as many models of as many features, but forecasts
one-bar returns from one origin a fold, so its errors cannot be compared."""

import warnings

from joblib import Parallel, delayed
from problem import answer, load
from skforecast.direct import ForecasterDirect
from skforecast.model_selection import TimeSeriesFold, grid_search_forecaster
from skforecast.preprocessing import RollingFeatures
from sklearn.linear_model import ElasticNet
from sklearn.preprocessing import StandardScaler


def search(work, bars):
    y = bars.close.pct_change().dropna().reset_index(drop=True)
    stats = ["mean"] * len(work.windows) + ["std"] * len(work.windows)
    forecaster = ForecasterDirect(
        ElasticNet(precompute=True),
        steps=work.horizons,
        lags=work.lags,
        window_features=RollingFeatures(stats, work.windows * 2),
        transformer_y=StandardScaler(),
        n_jobs=1,
    )
    first = len(y) - work.folds * work.test_size
    cv = TimeSeriesFold(
        work.horizons, first, fold_stride=work.test_size, refit=True, fixed_train_size=False
    )
    quiet = {"return_best": False, "n_jobs": 1, "show_progress": False}
    with warnings.catch_warnings(action="ignore"):
        grid_search_forecaster(forecaster, y, cv, work.grid, "mean_squared_error", **quiet)


def main(work, symbols):
    Parallel(-1, backend="multiprocessing")(delayed(search)(work, bars) for bars in symbols)
    return {}


if __name__ == "__main__":
    loaded = load()
    answer(lambda: main(*loaded))
