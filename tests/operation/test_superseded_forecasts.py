"""A forecast from a bar that is corrected afterwards."""

import numpy as np
import pytest
from operation.vendor import split

from prices import walks

TRUE = walks(1, 604)[["symbol", "date", "close", "volume"]]
WRONG = TRUE[:600].assign(close=TRUE.close.mask(TRUE.index == 599, TRUE.close * 0.8))


def night(project, frame):
    project.write("prices.csv", frame)
    project.run(forecast=True)
    return project.sql(
        "FROM forecasts WHERE horizon = 1 AND ts = ? ORDER BY run_id", TRUE.date[599]
    )


def test_it_is_superseded_and_both_are_kept(project):
    night(project, WRONG)
    night(project, TRUE[:600])
    both = night(project, TRUE[:601])
    assert both.superseded.tolist() == [True, False]
    assert both.last_close.tolist() == [WRONG.close[599], TRUE.close[599]]
    np.testing.assert_allclose(both.actual_close, [np.nan, TRUE.close[600]])


def test_if_its_outcome_is_known_by_then_it_is_scored_on_the_true_close(project):
    night(project, WRONG)
    for frame in (TRUE[:601], split(TRUE, 4)[595:602]):
        [row] = night(project, frame).itertuples()
        assert (row.superseded, row.actual_close) == (False, pytest.approx(TRUE.close[600]))
