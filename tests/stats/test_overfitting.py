from itertools import combinations

import numpy as np
import pytest
from scipy.stats import rankdata

from walkfold.engine.stats.overfitting import below_median_share, overfitting


def test_a_ranking_that_always_flips_gives_one_and_a_steady_one_zero():
    a = np.array([3, 1, -1.5, -2.5])
    assert below_median_share(np.array([a, -a])) == 1
    assert below_median_share(np.array([[2.0] * 4, [1.0] * 4])) == 0


def test_it_matches_the_logits_of_every_half(losses_of):
    loss = np.random.default_rng(0).random((7, 2, 120)) * [[1], [1_000]]
    losses = losses_of((1, 2), naive=loss[0], **dict(zip("abcdef", loss[1:], strict=True)))
    blocks = (loss[1:] / loss[0].mean(axis=1, keepdims=True)).reshape(6, 2, 12, 10).mean((1, 3))
    logits = []
    for half in combinations(range(12), 6):
        winner = blocks[:, half].mean(axis=1).argmin()
        rank = rankdata(-np.delete(blocks, half, axis=1).mean(axis=1))[winner] / 7
        logits.append(np.log(rank / (1 - rank)))
    assert overfitting(losses, "naive", ()) == pytest.approx(np.mean(np.array(logits) < 0))


def test_it_needs_two_different_candidates_and_four_blocks(losses_of):
    x, y, z = np.random.default_rng(0).random((3, 100))
    for losses in (
        losses_of(naive=x),
        losses_of(naive=x, a=y, b=y * np.inf),
        losses_of(naive=x, a=y, b=y * (1 + 1e-8)),
        losses_of(naive=0 * x, a=y, b=z),
        losses_of((9,), naive=x, a=y, b=z),
    ):
        assert overfitting(losses, "naive", ()) is None
