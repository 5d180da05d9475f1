import numpy as np
import pytest
from scipy.stats import spearmanr

from walkfold.engine.stats.means import overlapping_t
from walkfold.engine.stats.rank_ic import RankIC, rank_ic


@pytest.mark.parametrize("decimals", [0, 5])
def test_a_ragged_panel_with_ties_matches_scipy(forecasts_of, decimals):
    rng = np.random.default_rng(0)
    predicted, actual = (rng.normal(size=(1, 7, 120)) + rng.normal(size=(2, 1, 7, 120))).round(
        decimals
    )
    actual[rng.random(actual.shape) < 0.2] = np.nan
    present = rng.random((7, 120)) < 0.7

    expected = []
    for x, y, keep in zip(predicted[0].T, actual[0].T, present.T, strict=True):
        keep = keep & np.isfinite(y)
        if keep.sum() >= 3 and np.ptp(x[keep]) and np.ptp(y[keep]):
            expected.append(spearmanr(x[keep], y[keep]).statistic)
    (found,) = rank_ic(forecasts_of((5,), predicted, actual, present=present))
    assert found.timestamps == len(expected)
    assert found.mean == pytest.approx(np.mean(expected))
    assert found.t == pytest.approx(overlapping_t(np.array(expected), 5))


def test_nothing_to_rank_gives_no_ic(forecasts_of):
    x = np.random.default_rng(0).normal(size=(1, 4, 4))
    for forecasts in (
        forecasts_of((1,), x[:, :2], x[:, :2]),
        forecasts_of((1,), 0.5, x),
        forecasts_of((1,), x, np.nan),
        forecasts_of((1,), x, x, present=np.eye(4, dtype=bool)),
    ):
        assert rank_ic(forecasts) == (RankIC(1, 0, None, None),)
