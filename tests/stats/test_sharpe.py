import math

import pytest

from walkfold.engine.stats.sharpe import deflate


@pytest.mark.parametrize(
    ("trials", "skew", "kurtosis", "expected"),
    [(100, -3, 10, 0.9004), (46, -3, 10, 0.9505), (88, 0, 3, 0.9505)],
)
def test_deflation_gives_the_published_figures(trials, skew, kurtosis, expected):
    found = deflate(2.5 / math.sqrt(250), 1_250, skew, kurtosis, trials, 0.5 / 250)
    assert found == pytest.approx(expected, abs=5e-5)
