"""mlforecast's direct cross-validation. It fits as many models of as many features, but forecasts
one-bar returns from one origin a fold, so its errors cannot be compared."""

import warnings

import pandas as pd
from joblib import Parallel, delayed
from mlforecast import MLForecast
from mlforecast.lag_transforms import RollingMean, RollingStd
from mlforecast.target_transforms import LocalStandardScaler
from problem import answer, load, name
from sklearn.linear_model import ElasticNet
from sklearn.model_selection import ParameterGrid


def validate(work, symbols, grid):
    frame = pd.concat(
        pd.DataFrame({"unique_id": i, "ds": range(len(bars)), "y": bars.close.pct_change()})[1:]
        for i, bars in enumerate(symbols)
    )
    windows = [kind(n) for kind in (RollingMean, RollingStd) for n in work.windows]
    forecaster = MLForecast(
        {name(params): ElasticNet(precompute=True, **params) for params in grid},
        freq=1,
        lags=range(1, work.lags + 1),
        lag_transforms={1: windows},
        target_transforms=[LocalStandardScaler()],
    )
    steps = {"h": work.horizons, "max_horizon": work.horizons, "step_size": work.test_size}
    with warnings.catch_warnings(action="ignore"):
        forecaster.cross_validation(frame, work.folds, as_numpy=True, **steps)


def main(work, symbols):
    grid = list(ParameterGrid(work.grid))
    halves = [(symbols, grid[::2]), (symbols, grid[1::2])]
    jobs = halves if work.pooled else [([bars], grid) for bars in symbols]
    Parallel(-1, backend="multiprocessing")(delayed(validate)(work, *job) for job in jobs)
    return {}


if __name__ == "__main__":
    loaded = load()
    answer(lambda: main(*loaded))
