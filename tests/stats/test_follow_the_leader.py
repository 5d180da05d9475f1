import numpy as np
import pytest

from walkfold.engine.stats.follow_the_leader import Choice, SelectionRecord, follow_the_leader


def test_each_fold_takes_the_leader_so_far(losses_of):
    losses = losses_of(
        fold=[0, 0, 1, 1, 2, 2],
        naive=[4] * 6,
        drift=[2] * 6,
        a=[1, 1, 6, 6, 0, 0],
        b=[2, 2, 2, 2, 1, 1],
    )
    assert follow_the_leader(losses, "naive", ("drift",)) == SelectionRecord(
        skill=1 - 14 / 16,
        skill_vs_drift=1 - 14 / 8,
        choices=(Choice(1, "a", -0.5), Choice(2, "b", 0.75)),
    )


@pytest.mark.parametrize(
    ("horizon", "bars_per_point", "chosen"), [(0, 1, "b"), (1, 1, "b"), (2, 1, "a"), (2, 9, "a")]
)
def test_a_loss_counts_only_once_its_target_is_known(losses_of, horizon, bars_per_point, chosen):
    candidates = {"naive": [4] * 4, "a": [1, 1, 99, 1], "b": [2] * 4}
    losses = losses_of((horizon,), [0, 0, 0, 1], bars_per_point, **candidates)
    assert follow_the_leader(losses, "naive", ()).choices[0].candidate == chosen


def test_horizons_weigh_equally_whatever_their_scale(losses_of):
    scale = np.array([[1, 1, 1, 1], [100, 100, 100, np.nan]])
    a, b = scale * [[1.0], [0.8]], scale * [[0.5], [1.1]]
    losses = losses_of((1, 2), [0, 0, 1, 1], naive=scale, exploded=scale * np.inf, a=a, b=b)
    found = follow_the_leader(losses, "naive", ())
    assert (found.choices[0].candidate, found.skill) == ("b", pytest.approx(0.2))


@pytest.mark.parametrize(("horizon", "fold"), [(1, [0, 0, 0]), (5, [0, 0, 1])])
def test_without_a_known_past_there_is_no_choice(losses_of, horizon, fold):
    losses = losses_of((horizon,), fold, naive=[1] * 3, drift=[1] * 3, a=[1] * 3)
    assert follow_the_leader(losses, "naive", ("drift",)) == SelectionRecord(None, None, ())
