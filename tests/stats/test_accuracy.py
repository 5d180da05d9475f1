import numpy as np
import pytest
from scipy import stats

from walkfold.engine.stats.accuracy import compare
from walkfold.engine.stats.means import overlapping_t


def compared(forecasts, drifts=(0.0,)):
    ones = np.ones_like(forecasts.actual)
    return compare(forecasts, [drift * ones for drift in drifts], ones)


def test_diebold_mariano_matches_r(forecasts_of, shared):
    first, second = np.loadtxt(shared / "reference" / "dm_errors.csv", delimiter=",", skiprows=1).T
    found = compared(forecasts_of((1,), (first - second)[None, None], first[None, None]))[0]
    assert found.dm == pytest.approx(-0.14392, abs=5e-6)
    assert found.dm_p == pytest.approx(0.8871, abs=5e-5)


@pytest.mark.parametrize("symbols", [1, 4])
def test_weighted_losses_are_added_at_each_timestamp_first(forecasts_of, symbols):
    rng = np.random.default_rng(0)
    predicted, drift, actual = rng.normal(size=(3, 2, symbols, 200)) * 0.3
    actual += predicted / 3
    actual[1, :, -5:] = np.nan
    present = rng.random((symbols, 200)) < 0.7
    weights = rng.random(actual.shape)
    forecasts = forecasts_of((1, 5), predicted, actual, present)
    found = compare(forecasts, [drift[:, present]], weights[:, present])

    assert [(each.horizon, each.baseline) for each in found] == [
        (1, "naive"),
        (1, "drift"),
        (5, "naive"),
        (5, "drift"),
    ]
    for each, column in zip(found, (0, 0, 1, 1), strict=True):
        y, f = np.where(present, actual[column], np.nan), predicted[column]
        b = drift[column] * (each.baseline == "drift")
        saved, used = (y - b) ** 2 - (y - f) ** 2, np.isfinite(y).any(axis=0)
        dm, cw = (
            overlapping_t(np.nansum((weights[column] * terms)[:, used], axis=0), each.horizon)
            for terms in (saved, saved + (f - b) ** 2)
        )
        student = stats.t(used.sum() - 1)
        expected = (used.sum(), dm, 2 * student.sf(abs(dm)), cw, student.sf(cw))
        assert (each.timestamps, each.dm, each.dm_p, each.cw, each.cw_p) == pytest.approx(expected)


def test_a_forecast_that_is_drift_rounded_has_no_statistic_against_it(forecasts_of):
    actual = np.random.default_rng(0).normal(size=(1, 2, 100))
    naive, drift = compared(forecasts_of((1,), float(np.float32(0.1)), actual), [5, 0.1])
    assert naive.dm is not None
    assert (drift.dm, drift.dm_p, drift.cw, drift.cw_p) == (None, None, None, None)


@pytest.mark.parametrize("shape", [(1, 0, 0), (1, 1, 9), (1, 3, 9)])
def test_no_known_target_gives_no_statistic(forecasts_of, shape):
    found = compared(forecasts_of((1,), 1.0, np.full(shape, np.nan)))
    assert [(each.timestamps, each.dm, each.cw) for each in found] == [(0, None, None)] * 2
