"""Which features enter a fold, as learned from its training rows alone."""

import numpy as np

from walkfold.engine.arrays import Bools, Floats
from walkfold.engine.features.design import Design
from walkfold.engine.problem import Problem
from walkfold.engine.splits.fold import Fold


def choose(problem: Problem, fold: Fold, design: Design, pooled: bool) -> Bools:
    """Symbol × feature: lags with enough partial autocorrelation, and categories seen so far."""
    chosen = np.ones((len(fold.entered), len(design.features)), dtype=bool)
    symbols = np.flatnonzero(fold.entered).tolist()
    if categories := [i for i, feature in enumerate(design.features) if feature.category]:
        for symbol in symbols:
            values = problem.matrix[
                np.ix_(design.columns[0, categories], problem.train(fold, symbol))
            ]
            chosen[symbol, categories] = values.any(axis=1)
        if pooled:
            chosen[:] = chosen[symbols].any(axis=0)
    lags = np.array([feature.pacf for feature in design.features])
    if design.pacf_series is not None and lags.any() and len(symbols):
        series = [design.pacf_series[problem.train(fold, symbol)] for symbol in symbols]
        strength = np.array([_pacf(values, lags.max()) for values in series])
        sizes = fold.train_sizes[symbols]
        if pooled:
            strength[:] = np.average(strength, axis=0, weights=sizes)
            sizes = np.full_like(sizes, sizes.sum())
        bound = 1.96 / np.sqrt(sizes[:, None])
        threshold = bound if design.pacf_threshold is None else design.pacf_threshold
        chosen[symbols] &= (np.abs(strength[:, lags]) > threshold) | (lags == 0)
    return chosen


def _pacf(values: Floats, max_lag: int) -> Floats:
    from statsmodels.tsa.stattools import pacf

    values = values[np.isfinite(values)]
    strength = np.zeros(max_lag + 1)
    reach = min(max_lag, len(values) // 2 - 1)
    if reach >= 1 and np.ptp(values) > 0:
        strength[: reach + 1] = pacf(values, nlags=reach, method="ywm")
    return strength
