"""Tells a history restated for a split or a dividend from a corrected bar."""

from collections.abc import Mapping, Sequence

import numpy as np

from walkfold.engine.arrays import Floats
from walkfold.engine.bars import PRICES
from walkfold.engine.changes import places_in
from walkfold.engine.contents import Restatement
from walkfold.ingest.history import History

Columns = Mapping[str, Floats]

# As log ratios. Sources that compute in single precision jitter below NOISE from night to night.
NOISE = 1e-5
_JUMP = 0.1
# One bar that changed is a corrected bar, however its prices moved.
_FEWEST_BARS = 2
# How many bars show the usual size of a move.
_RECENT_BARS = 60
_CLOSES = {"close", "adj_close"}


def restatement(symbol: str, source: int, stored: History, new: History) -> Restatement | None:
    """How the `stored` bars must be rescaled to continue into the `new` ones, which overlap."""
    places = places_in(stored.ts, new.ts)
    overlap, places = new[places >= 0], places[places >= 0]
    if len(overlap) < _FEWEST_BARS or "close" not in stored.columns:
        return None
    old, now = stored[places].columns, overlap.columns
    before = stored[max(places[0] - _RECENT_BARS, 0) : places[0]].columns
    with np.errstate(all="ignore"):
        price, run = _price_ratio(before["close"], old, now)
        volume = (run and "volume" in now and _volume_ratio(old, now, price, run)) or 1.0
        adjustment, bars = _adjustment_ratio(before, old, now, new[-1:].columns)
    factors = [each if _moved(each) else 1.0 for each in (price, price * adjustment, volume)]
    if not (run := run or bars):
        return None
    return Restatement(symbol, int(overlap.ts[run - 1]), source, *factors)


def caught_up(stored: History, new: History, recorded: Sequence[Restatement]) -> History:
    """The `new` bars with those of the latest restatements that they have missed.

    A file of old history stays as it was when a file of recent days is restated.
    """
    places = places_in(stored.ts, new.ts)
    if not recorded or (places < 0).all():
        return new
    known = stored[places[places >= 0]].columns

    def distance(rows: History) -> float:
        columns = rows[places >= 0].columns
        with np.errstate(all="ignore"):
            steps = [np.abs(np.log(columns[n] / known[n])) for n in columns.keys() & _CLOSES]
        return sum(float(np.median(step[step >= 0])) for step in steps if (step >= 0).any())

    best, least = new, distance(new)
    if least <= NOISE:
        return new
    for start in reversed(range(len(recorded))):
        trial = new
        for each in recorded[start:]:
            trial = trial.restated(each)
        if (apart := distance(trial)) < least / 10:
            best, least = trial, apart
    return best


def _moved(ratio: float) -> bool:
    return bool(abs(np.log(ratio)) > NOISE)


def _rounding(values: Floats) -> Floats:
    """The relative error that each value may have from being rounded as all of them are."""
    known = values[np.isfinite(values)]
    digits = next((n for n in range(8) if np.array_equal(known.round(n), known)), 8)
    return 10.0**-digits / np.abs(values)


def _run(ratios: Floats, rounding: Floats) -> int:
    """How many leading bars (rows) have all their ratios equal to the first, but for rounding."""
    tolerance = np.minimum(rounding + rounding[0, 0] + NOISE, 0.1 * abs(np.log(ratios[0, 0])))
    alike = ~(np.abs(np.log(ratios / ratios[0, 0])) > tolerance).any(axis=1)
    return int(np.argmin(np.append(alike, False)))


def _price_ratio(before: Floats, old: Columns, new: Columns) -> tuple[float, int]:
    """The ratio, and how many bars bear it out. `before` are the closes before the overlap."""
    if not _moved(new["close"][0] / old["close"][0]):
        return 1.0, 0
    names = [name for name in reversed(PRICES) if name in new]
    was, now = (np.column_stack([side[name] for name in names]) for side in (old, new))
    ratios = np.where((was > 0) & (now > 0), now / was, np.nan)
    if not _moved(ratios[0, 0]):
        return 1.0, 0
    if (run := _run(ratios, _rounding(was) + _rounding(now))) < _FEWEST_BARS:
        return 1.0, 0
    ratio = float(np.nanmedian(ratios[:run, 0]))
    moves = np.abs(np.diff(np.log(before[before > 0])))
    large = abs(np.log(ratio)) > (min(_JUMP, 6 * np.median(moves)) if len(moves) > 5 else _JUMP)
    # The stored bars were the odd ones out, and the new ones mend the series.
    if large and len(before) and 2 * _step(before[-1], now[0, 0]) < _step(before[-1], was[0, 0]):
        return 1.0, 0
    if run < len(ratios) and not _moved(ratios[run, 0]):
        # The event is inside the overlap, if these are not bad ticks: it must remove a jump.
        smoother = _step(now[run - 1, 0], now[run, 0]) < _step(was[run - 1, 0], was[run, 0])
        evident = smoother or not large
    else:
        # The last stored bar may have been unfinished, and a long overlap may hold two events.
        evident = run >= min(len(ratios) - 1, 5)
    # One ratio alone is only a changed value: it takes different prices that moved alike.
    evident &= len(np.unique(was[:run][np.isfinite(ratios[:run])])) > 1
    return (ratio, run) if evident else (1.0, 0)


def _step(a: float, b: float) -> float:
    return float(abs(np.log(np.float64(b) / a)))


def _adjustment_ratio(
    before: Columns, old: Columns, new: Columns, last: Columns
) -> tuple[float, int]:
    """How adj_close / close moved, which a corrected or unfinished bar leaves alone."""
    if "adj_close" not in new:
        return 1.0, 0
    was, now = (side["adj_close"] / side["close"] for side in (old, new))
    ratios = now / was
    if not 0 < ratios[0] < np.inf or not _moved(ratios[0]):
        return 1.0, 0
    rounding = sum(_rounding(side["adj_close"]) for side in (old, new)) + np.zeros(len(ratios))
    same_close = not _moved(new["close"][0] / old["close"][0])
    if not same_close and _step(1, ratios[0]) < min(rounding[0], 1e-3):
        return 1.0, 0
    # The stored bars were out of line with those on both sides, and the new ones are in line.
    sides = [f for side in (before, last) for f in side["adj_close"][-1:] / side["close"][-1:]]
    if all(10 * _step(factor, now[0]) < _step(factor, was[0]) for factor in sides):
        return 1.0, 0
    run = _run(ratios[:, None], rounding[:, None])
    return (float(np.nanmedian(ratios[:run])), run) if run >= _FEWEST_BARS else (1.0, 0)


def _volume_ratio(old: Columns, new: Columns, price_ratio: float, run: int) -> float | None:
    was, now = old["volume"][:run], new["volume"][:run]
    traded = (was > 0) & (now > 0)
    ratios = now[traded] / was[traded]
    if not len(ratios):
        return None
    ratio = float(np.median(ratios))
    alike = np.abs(ratios / ratio - 1) < 0.01
    # A lone volume may just have been completed, unless it mirrors the prices.
    constant = alike.sum() > max(1, len(ratios) / 2) or abs(ratio * price_ratio - 1) < 0.01
    return ratio if constant else None
