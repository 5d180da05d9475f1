import numpy as np
import pytest
from statsmodels.regression.linear_model import OLS

from walkfold.engine.stats.means import overlapping_t


def hac_t(terms, h, kernel):
    n, options = len(terms), {"maxlags": h - 1, "kernel": kernel, "use_correction": False}
    fit = OLS(terms, np.ones(n)).fit(cov_type="HAC", cov_kwds=options)
    return fit.tvalues[0] * np.sqrt((n + 1 - 2 * h + h * (h - 1) / n) / n)


@pytest.mark.parametrize("h", [1, 2, 21])
def test_t_matches_statsmodels(h):
    terms = np.convolve(np.random.default_rng(0).normal(0.1, 1, 500), np.ones(h), "valid")
    assert overlapping_t(terms, h) == pytest.approx(hac_t(terms, h, "uniform"))


def test_a_negative_variance_falls_back_on_bartlett_weights():
    terms = np.tile([2.0, -1.0], 20)
    assert overlapping_t(terms, 2) == pytest.approx(hac_t(terms, 2, "bartlett"))


@pytest.mark.parametrize("terms", [[], [1, 2, 3, 4], [0] * 9, [0.1] * 9, [np.inf, *range(9)]])
def test_t_is_none_where_undefined(terms):
    assert overlapping_t(np.array(terms, dtype=float), 0) is None
