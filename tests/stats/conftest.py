import warnings

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from walkfold.engine.stats.inputs import Forecasts, Losses

PENALTIES = np.array([0.001, 0.01, 0.1, 0.3, 1, 3, 10, 100, 10_000])


@pytest.fixture(autouse=True)
def numpy_stays_quiet():
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        yield


@pytest.fixture
def losses_of():
    """Losses from one array per candidate, each by point or by horizon × point."""

    def build(horizons=(1,), fold=None, bars_per_point=1, **candidates):
        loss = np.array([np.atleast_2d(each) for each in candidates.values()], dtype=float)
        ts = np.arange(loss.shape[2])
        fold = np.zeros_like(ts) if fold is None else np.array(fold)
        return Losses(tuple(candidates), horizons, ts, loss, fold, bars_per_point)

    return build


@pytest.fixture
def forecasts_of():
    """Forecasts from horizon × symbol × time arrays, of which `present` marks the rows."""

    def build(horizons, predicted, actual, present=None):
        arrays = np.broadcast_arrays(predicted, actual)
        present = np.ones(arrays[0].shape[1:], dtype=bool) if present is None else present
        rows = (np.ascontiguousarray(each[:, present], dtype=float) for each in arrays)
        return Forecasts(*np.nonzero(present), horizons, *rows)

    return build


@pytest.fixture
def ridge_backtest():
    """Walks nine ridge penalties through symbol × time closes; gives the losses and the best.

    `planted` adds a feature that moves the first horizon's target alone, by that many percent.
    """

    def run(close, horizons, train, test, planted=0.0, rng=None):
        def change(n):
            return np.pad(
                close[:, n:] / close[:, :-n] - 1, ((0, 0), (n, 0)), constant_values=np.nan
            )

        volatility = sliding_window_view(change(1), 21, axis=1).std(axis=2, ddof=1)[:, 1:]
        features = [*(change(n)[:, 21:] for n in (1, 5, 21)), volatility]
        y = np.stack([np.roll(change(h), -h, axis=1)[:, 21:] for h in horizons], axis=2)
        if planted:
            features.append(rng.normal(size=volatility.shape))
            y[:, :, 0] += planted / 100 * features[-1]
        x = np.stack(features, axis=2)

        errors = []
        for start in range(train, x.shape[1], test):
            past = slice(start - max(horizons) + 1)
            predicted = _ridges(x[:, past], y[:, past], x[:, start : start + test])
            errors.append((predicted - y[:, start : start + test]) ** 2)
        fold = np.repeat(np.arange(len(errors)), [each.shape[2] for each in errors])
        errors = np.concatenate(errors, axis=2)
        mse = np.nanmean(errors, axis=2)
        names = ("naive", "drift", *(f"ridge({each:g})" for each in PENALTIES))
        best = names[2 + (mse / mse[0]).mean(axis=(1, 2))[2:].argmin()]
        loss = errors.mean(axis=1).transpose(0, 2, 1)
        return Losses(names, horizons, np.arange(len(fold)), loss, fold), best

    return run


def _ridges(x, y, x_test):
    """Candidate × symbol × time × horizon: naive, drift, then each penalty."""
    centre, scale = x.mean(axis=1, keepdims=True), x.std(axis=1, keepdims=True)
    z, n = (x - centre) / scale, x.shape[1]
    gram = z.mT @ z / n + PENALTIES[:, None, None, None] * np.eye(x.shape[2])
    moves = (x_test - centre) / scale @ np.linalg.solve(gram, (z.mT @ y / n)[None])
    zero, drift = 0 * moves[:1], y.mean(axis=1, keepdims=True)
    return np.concatenate((zero, zero + drift, moves + drift)).astype(np.float32)
