import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit
from statsmodels.tsa.holtwinters import ExponentialSmoothing


def test_the_grid_equals_statsmodels_run_directly(study, shared):
    grid = ("[0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0]", "[0.0, 0.7, 0.8]")
    results = study("airline/holt_winters.toml", grid).run()
    y = pd.read_csv(shared / "reference/AirPassengers.csv")["#Passengers"].to_numpy(float)
    board = results.leaderboard.set_index("candidate")
    for gamma in (0.0, 0.7, 0.8):
        errors = []
        for train, test in TimeSeriesSplit(4).split(y):
            model = ExponentialSmoothing(y[train], "mul", seasonal="mul", seasonal_periods=12)
            with warnings.catch_warnings(action="ignore"):
                forecast = model.fit(smoothing_seasonal=gamma).forecast(len(test))
            errors.append(np.abs(forecast / y[test] - 1))
        found = board.mape[f"holt_winters(smoothing_seasonal={gamma})"]
        assert found == pytest.approx(np.mean(errors), rel=1e-6)
    assert results.folds.test_start.astype(str).tolist()[::3] == ["1951-09-01", "1958-09-01"]
    assert results.folds.train_end.astype(str)[0] == "1951-08-01"
