"""Cross-sectional rank IC: does the forecast order the symbols as the outcome does?

IC[t] = corr(rank predicted[t, ·], rank actual[t, ·]), with tied values sharing their mean rank
"""

from dataclasses import dataclass

import numpy as np

from walkfold.engine.arrays import Bools, Floats, Ints, Singles
from walkfold.engine.stats.inputs import Forecasts
from walkfold.engine.stats.means import overlapping_t

# Two symbols always correlate by ±1.
FEWEST_SYMBOLS = 3


@dataclass(frozen=True)
class RankIC:
    horizon: int
    # Those with enough symbols, where neither side is all one value.
    timestamps: int
    mean: float | None
    t: float | None


def rank_ic(forecasts: Forecasts) -> tuple[RankIC, ...]:
    if len(forecasts.offsets) - 1 < FEWEST_SYMBOLS:
        return tuple(RankIC(horizon, 0, None, None) for horizon in forecasts.horizons)
    rows, present = _cross_sections(forecasts.point)
    found = []
    for column, horizon in enumerate(forecasts.horizons):
        with np.errstate(over="ignore"):
            predicted = forecasts.predicted[column].astype(np.float32).take(rows)
            actual = forecasts.actual[column].astype(np.float32).take(rows)
        ic = _spearman(predicted, actual, present & np.isfinite(predicted) & np.isfinite(actual))
        mean = float(ic.mean()) if len(ic) else None
        found.append(RankIC(horizon, len(ic), mean, overlapping_t(ic, horizon)))
    return tuple(found)


def _cross_sections(point: Ints) -> tuple[Ints, Bools]:
    """Timestamp × slot: the rows of each timestamp, and which slots hold one."""
    counts = np.bincount(point)
    starts, wide = np.cumsum(counts) - counts, counts >= FEWEST_SYMBOLS
    slots = np.arange(counts.max())
    rows = np.argsort(point, kind="stable").take(starts[wide, None] + slots, mode="clip")
    return rows, slots < counts[wide, None]


def _spearman(x: Singles, y: Singles, known: Bools) -> Floats:
    """One correlation for each row that has one."""
    a, b = _centred_ranks(x, known), _centred_ranks(y, known)
    spread = np.vecdot(a, a) * np.vecdot(b, b)
    defined = (known.sum(axis=1) >= FEWEST_SYMBOLS) & (spread > 0)
    ic: Floats = np.vecdot(a, b)[defined] / np.sqrt(spread[defined])
    return ic


def _centred_ranks(values: Singles, known: Bools) -> Floats:
    """Within each row, and 0 where unknown.

    On 6,000 symbols SciPy's `rankdata` takes over twice as long, beside 0.4 s to import.
    """
    values = np.where(known, values, np.inf)
    order = values.argsort(axis=1)
    ordered = np.take_along_axis(values, order, axis=1)
    starts_tie = np.ones_like(known)
    starts_tie[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(starts_tie)
    sizes = np.diff(starts, append=values.size)
    mean_ranks = starts % values.shape[1] + (sizes - 1) / 2
    ranks = np.empty(values.shape)
    np.put_along_axis(ranks, order, np.repeat(mean_ranks, sizes).reshape(values.shape), axis=1)
    return np.where(known, ranks - (known.sum(axis=1, keepdims=True) - 1) / 2, 0)
