"""Which features enter a fold, as learned from its training rows alone."""

import numpy as np

from walkfold.engine.arrays import Bools, Floats
from walkfold.engine.features.design import Design
from walkfold.engine.rows import Rows


def choose(rows: Rows, design: Design, pooled: bool) -> Bools:
    """Symbol × feature: lags with enough partial autocorrelation, and categories seen so far."""
    chosen, symbols = np.ones((len(rows.fold.entered), len(design.features)), bool), rows.symbols
    for place, feature in enumerate(design.features if len(symbols) else ()):
        if feature.category:
            values = rows.x([design.formulas[0][place]])[:, 0]
            seen = np.logical_or.reduceat(values, rows.offsets[:-1])
            chosen[symbols, place] = seen.any() if pooled else seen
    lags = np.array([feature.pacf for feature in design.features])
    if design.pacf_series is not None and lags.any() and len(symbols):
        series = np.split(design.pacf_series[rows.bars], rows.offsets[1:-1])
        strength = np.array([_pacf(values, lags.max()) for values in series])
        sizes = np.diff(rows.offsets)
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
