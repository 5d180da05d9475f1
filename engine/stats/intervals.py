"""Conformal intervals from past out-of-sample errors, and their coverage replayed through history.

half width = the ⌈(n + 1) × level⌉-th smallest of a symbol and horizon's n absolute errors
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from walkfold.engine.arrays import Bools, Floats, Ints, Singles
from walkfold.engine.stats.inputs import Forecasts

# The replay renews a symbol's intervals at its 20th row, and whenever its history has grown by
# half. That costs about three sorts in all, and new bars move no old checkpoint.
FIRST_CHECKPOINT = 20
GROWTH = 1.5


@dataclass(frozen=True, eq=False)
class Intervals:
    """The interval is the predicted change ± `half_width`. Arrays are horizon × symbol."""

    level: float
    horizons: tuple[int, ...]
    # The distinct values of `Forecasts.symbol`, in order.
    symbols: Ints
    # NaN with fewer than level / (1 − level) errors.
    half_width: Floats
    errors: Ints
    # Of the replayed intervals whose outcome is known: how many there were, and how many held it.
    checked: Ints
    covered: Ints

    @property
    def coverage(self) -> tuple[float | None, ...]:
        """For each horizon, the share of all symbols' replayed intervals that held."""
        totals = zip(self.covered.sum(axis=1), self.checked.sum(axis=1), strict=True)
        return tuple(float(held / n) if n else None for held, n in totals)


def conformal(forecasts: Forecasts, level: float = 0.9) -> Intervals:
    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, not {level}")
    symbols = forecasts.symbol[forecasts.offsets[:-1]]
    shape = (len(forecasts.horizons), len(symbols))
    half_width = np.empty(shape)
    counts, checked, covered = np.zeros((3, *shape), dtype=np.int64)
    for members, errors in _error_tables(forecasts):
        checked[:, members], covered[:, members] = _replay(errors, forecasts.horizons, level)
        half_width[:, members], counts[:, members] = _quantile(errors, level)
    return Intervals(level, forecasts.horizons, symbols, half_width, counts, checked, covered)


def _error_tables(forecasts: Forecasts) -> Iterator[tuple[Ints, Singles]]:
    """Absolute errors as horizon × symbol × row, infinite where unknown.

    Symbols of similar length go together, so that padding at most doubles the work. Single
    precision halves the time to sort.
    """
    offsets, sizes = forecasts.offsets, np.diff(forecasts.offsets)
    scale = np.frexp(sizes)[1]
    for each in set(scale.tolist()):
        members = np.flatnonzero(scale == each)
        shape = (len(forecasts.horizons), len(members), sizes[members].max())
        errors = np.full(shape, np.inf, dtype=np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            for i, member in enumerate(members):
                rows = slice(offsets[member], offsets[member + 1])
                out = errors[:, i, : sizes[member]]
                np.subtract(forecasts.actual[:, rows], forecasts.predicted[:, rows], out=out)
        errors[np.isnan(errors)] = np.inf
        yield members, np.abs(errors, out=errors)


def _quantile(errors: Singles, level: float) -> tuple[Singles, Ints]:
    """The half widths and counts along the last axis, which is sorted in place."""
    errors.sort(axis=-1)
    n = _count(errors < np.inf)
    # Rounding must not lift a product that is whole, such as 100 × 0.55, to the next rank.
    rank = np.ceil((n + 1) * level - 1e-9).astype(np.int64)
    at = np.minimum(rank, errors.shape[-1])[..., None] - 1
    return np.where(rank <= n, np.take_along_axis(errors, at, axis=-1)[..., 0], np.nan), n


def _replay(errors: Singles, horizons: tuple[int, ...], level: float) -> tuple[Ints, Ints]:
    checkpoints = [FIRST_CHECKPOINT]
    while checkpoints[-1] < errors.shape[-1]:
        checkpoints.append(int(checkpoints[-1] * GROWTH))
    checked, covered = np.zeros((2, *errors.shape[:2]), dtype=np.int64)
    for start, stop in pairwise(checkpoints):
        past = errors[..., :start].copy()
        for column, horizon in enumerate(horizons):
            # Rows are at least a bar apart, so the error of row i is known by row i + horizon.
            past[column, :, max(start - horizon + 1, 0) :] = np.inf
        width, _ = _quantile(past, level)
        coming = errors[..., start:stop]
        checked += _count(coming < np.inf) * np.isfinite(width)
        covered += _count(coming <= width[..., None])
    return checked, covered


def _count(marks: Bools) -> Ints:
    """Along the last axis, eight at a time."""
    counts: Ints = np.bitwise_count(np.packbits(marks, axis=-1)).sum(axis=-1, dtype=np.int64)
    return counts
