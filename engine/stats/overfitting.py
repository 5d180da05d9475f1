"""The probability of backtest overfitting, by combinatorially symmetric cross-validation.

PBO = P(the best candidate on one half of the blocks is below the median on the other half)

It measures how stable the ranking is. A stable ranking of useless candidates scores 0.
"""

from functools import cache
from itertools import combinations

import numpy as np

from walkfold.engine.arrays import Floats
from walkfold.engine.stats.inputs import Losses
from walkfold.engine.stats.skill import skill

# 924 ways to halve them.
MOST_BLOCKS = 12
FEWEST_BLOCKS = 4
OVERLAPS_PER_BLOCK = 3
# Skills this close are one forecast, rounded twice.
SAME = 1e-7


def overfitting(losses: Losses, naive: str, drifts: tuple[str, ...]) -> float | None:
    """Ranks the candidates that are not baselines by skill, over the horizons with enough data.

    None without two candidates that differ.
    """
    trials = [i for i, name in enumerate(losses.candidates) if name not in (naive, *drifts)]
    known = losses.known(naive)
    room = {
        column: blocks
        for column, horizon in enumerate(losses.horizons)
        if (blocks := int(known[column].sum()) // (OVERLAPS_PER_BLOCK * losses.overlap(horizon)))
        >= FEWEST_BLOCKS
    }
    blocks = min([MOST_BLOCKS, *room.values()]) // 2 * 2
    tables = [losses.block_sums(column, known[column], blocks) for column in room]
    if not tables:
        return None
    sums = np.stack(tables, axis=-1)
    # Over the naive loss of an average block, so that the blocks' mean is the skill of them all.
    baseline = sums[losses.candidates.index(naive)].mean(axis=0)
    return below_median_share(skill(sums[trials], baseline, losses.fixed_origin), SAME)


def below_median_share(scores: Floats, tolerance: float = 0.0) -> float | None:
    """PBO from candidate × block scores, higher being better. Landing on the median counts half."""
    scores = scores[np.isfinite(scores).all(axis=1)]
    if len(scores) < 2 or np.ptp(scores, axis=0).max() <= tolerance:
        return None
    inside = _halves(scores.shape[1]) @ scores.T
    # In lexicographic order, the complement of the i-th half is the i-th from the end.
    outside = inside[::-1]
    winner = np.take_along_axis(outside, inside.argmax(axis=1)[:, None], axis=1)
    above = (outside > winner + tolerance).sum(axis=1)
    below = (outside < winner - tolerance).sum(axis=1)
    return float((1 + np.sign(above - below).mean()) / 2)


@cache
def _halves(blocks: int) -> Floats:
    """Half × block: 1 where the block belongs."""
    members = np.array(list(combinations(range(blocks), blocks // 2)))
    halves: Floats = np.eye(blocks)[members].sum(axis=1)
    return halves
