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
# The end of a double's mantissa that a single does not use, and a double above every single.
SPARE_BITS = 2**29 - 1
LAST = 2.0**200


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
    n = known.sum(axis=1, keepdims=True)
    slots = np.arange(known.shape[1])
    filled = slots < n
    untied = (slots - (n - 1) / 2) * filled
    (by_x, a), (by_y, b) = (_ranked(each, known, filled, untied) for each in (x, y))
    b_in_place = np.empty(b.size)
    b_in_place[by_y.ravel()] = b.ravel()
    spread = np.vecdot(a, a) * np.vecdot(b, b)
    defined = (n[:, 0] >= FEWEST_SYMBOLS) & (spread > 0)
    ic: Floats = np.vecdot(a, b_in_place.take(by_x))[defined] / np.sqrt(spread[defined])
    return ic


def _ranked(values: Singles, known: Bools, filled: Bools, untied: Floats) -> tuple[Ints, Floats]:
    """The flat indices that sort each row, unknowns last, and in that order the centred ranks."""
    # A single widened to a double leaves spare bits to carry its slot through a plain sort, which
    # is four times as fast as argsort.
    keys = values.astype(np.float64)
    keys[~known] = LAST
    bits = keys.view(np.int64)
    bits |= np.arange(values.shape[1])
    keys.sort(axis=1)
    order = bits & SPARE_BITS
    bits -= order
    order += np.arange(len(values))[:, None] * values.shape[1]

    repeats = np.zeros_like(known)
    repeats[:, 1:] = (keys[:, 1:] == keys[:, :-1]) & filled[:, 1:]
    if not len(tied := np.flatnonzero(repeats.any(axis=1))):
        return order, untied
    run = np.cumsum(~repeats[tied]) - 1
    means = np.bincount(run, untied[tied].ravel()) / np.bincount(run)
    ranks = untied.copy()
    ranks[tied] = means[run].reshape(len(tied), -1)
    return order, ranks
