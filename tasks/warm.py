"""Loads the compiled kernels, for a caller that has time to spare before a run."""

import numpy as np

from walkfold.engine.bars import DAY, Bars
from walkfold.engine.spec import Experiment
from walkfold.tasks.in_memory import backtest_bars


def warm_up() -> None:
    n = 100
    close = np.exp(np.sin(np.arange(n) ** 2.0) / 100)
    bars = Bars(("warm",), np.array([0, n]), np.arange(n) * DAY, {"close": close})
    values = {"name": "warm", "data": {"sources": []}, "split": {"train": 80, "test": 20}}
    model = {"estimator": "lasso", "params": {"alpha": 1e-4}}
    backtest_bars(Experiment.model_validate(values | {"models": [model]}), bars)
