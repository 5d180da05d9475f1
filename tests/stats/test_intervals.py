import math

import numpy as np
import pytest

from walkfold.engine.stats.intervals import conformal


@pytest.mark.parametrize(
    ("n", "level", "width"), [(8, 0.9, np.nan), (9, 0.9, 9), (20, 0.9, 19), (99, 0.55, 55)]
)
def test_the_width_is_the_finite_sample_quantile(forecasts_of, n, level, width):
    actual = np.append(np.arange(n, 0, -1) * (-1) ** np.arange(n), np.nan)
    found = conformal(forecasts_of((1,), 0.0, actual[None, None]), level)
    np.testing.assert_equal(found.half_width, [[width]])
    assert found.errors == n


def test_the_replay_uses_only_matured_errors(forecasts_of):
    rng = np.random.default_rng(0)
    horizons, sizes = (0, 1, 25), [150, 0, 5, 129, 70]
    actual = rng.normal(size=(3, 5, 150)).astype(np.float32) * np.arange(1, 151, dtype=np.float32)
    actual[rng.random(actual.shape) < 0.1] = np.nan
    present = np.arange(150) < np.array(sizes)[:, None]
    found = conformal(forecasts_of(horizons, 0.0, actual, present=present), 0.8)
    assert found.symbols.tolist() == [0, 2, 3, 4]

    def width(errors):
        errors = np.sort(errors[np.isfinite(errors)])
        rank = math.ceil((len(errors) + 1) * 4 / 5)
        return errors[rank - 1] if rank <= len(errors) else np.nan

    for column, horizon in enumerate(horizons):
        for i, symbol in enumerate(found.symbols):
            errors, held = np.abs(actual[column, symbol, : sizes[symbol]]), []
            for row in range(20, len(errors)):
                renewed = max(each for each in (20, 30, 45, 67, 100, 150) if each <= row)
                limit = width(errors[np.arange(len(errors)) + max(horizon, 1) <= renewed])
                if np.isfinite(limit + errors[row]):
                    held.append(errors[row] <= limit)
            assert (found.checked[column, i], found.covered[column, i]) == (len(held), sum(held))
            np.testing.assert_equal(found.half_width[column, i], width(errors))


def test_coverage_is_nominal_on_steady_errors_and_falls_when_they_grow(forecasts_of):
    actual = np.random.default_rng(0).standard_t(4, size=(1, 40, 1_000))
    assert conformal(forecasts_of((1,), 0.0, actual)).coverage[0] == pytest.approx(0.9, abs=0.01)
    assert conformal(forecasts_of((1,), 0.0, actual * np.arange(1_000))).coverage[0] < 0.7


@pytest.mark.parametrize("shape", [(1, 0, 0), (1, 2, 20)])
def test_a_short_history_has_no_coverage(forecasts_of, shape):
    assert conformal(forecasts_of((1,), 0.0, np.ones(shape))).coverage == (None,)
