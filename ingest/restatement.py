"""Tells a history restated for a split or a dividend from a corrected bar."""

from collections.abc import Mapping

import numpy as np

from walkfold.engine.arrays import Floats
from walkfold.engine.bars import PRICES

Columns = Mapping[str, Floats]

# As log ratios. Sources that compute in single precision jitter below NOISE from night to night.
NOISE = 1e-5
_JUMP = 0.1


def restatement(
    before: Mapping[str, float], old: Columns, new: Columns
) -> tuple[dict[str, float], int]:
    """The ratio by which to rescale each column's older bars, and how many bars bear it out.

    `old` and `new` are one symbol's overlapping bars, and `before` is the stored bar before them.
    """
    with np.errstate(all="ignore"):
        ratio, run = _price_ratio(before, old, new)
        ratios = dict.fromkeys((*PRICES, "adj_close"), ratio) if run else {}
        if run and "volume" in new and (volume := _volume_ratio(old, new, ratio, run)):
            ratios["volume"] = volume
        if "adj_close" in new:
            factor, bars = _adjustment_ratio(before, old, new)
            if bars:
                ratios["adj_close"] = ratio * factor
                run = run or bars
    return {name: value for name, value in ratios.items() if _moved(value)}, run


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


def _price_ratio(before: Mapping[str, float], old: Columns, new: Columns) -> tuple[float, int]:
    names = [name for name in reversed(PRICES) if name in new]
    was, now = (np.column_stack([side[name] for name in names]) for side in (old, new))
    ratios = np.where((was > 0) & (now > 0), now / was, np.nan)
    if not _moved(ratios[0, 0]):
        return 1.0, 0
    run = _run(ratios, _rounding(was) + _rounding(now))
    if not run:
        return 1.0, 0
    ratio = float(np.nanmedian(ratios[:run, 0]))
    large = abs(np.log(ratio)) > _JUMP
    # The stored bars were the odd ones out, and the new ones mend the series.
    if large and 2 * _step(before["close"], now[0, 0]) < _step(before["close"], was[0, 0]):
        return 1.0, 0
    if run < len(ratios) and not _moved(ratios[run, 0]):
        # The event is inside the overlap, if these are not bad ticks: it must remove a jump.
        smoother = _step(now[run - 1, 0], now[run, 0]) < _step(was[run - 1, 0], was[run, 0])
        evident = smoother if large else run > 1
    else:
        # The last stored bar may have been unfinished, and a long overlap may hold two events.
        evident = run >= min(len(ratios) - 1, 5)
    # One ratio alone is only a changed value: it takes different prices that moved alike.
    evident &= len(np.unique(was[:run][np.isfinite(ratios[:run])])) > 1
    return (ratio, run) if evident else (1.0, 0)


def _step(a: float, b: float) -> float:
    return float(abs(np.log(np.float64(b) / a)))


def _adjustment_ratio(before: Mapping[str, float], old: Columns, new: Columns) -> tuple[float, int]:
    """How adj_close / close moved, which a corrected or unfinished bar leaves alone."""
    was, now = (side["adj_close"] / side["close"] for side in (old, new))
    ratios = now / was
    rounding = sum(_rounding(side["adj_close"]) for side in (old, new)) + np.zeros(len(ratios))
    same_close = not _moved(new["close"][0] / old["close"][0])
    if not 0 < ratios[0] < np.inf or not _moved(ratios[0]):
        return 1.0, 0
    if not same_close and _step(1, ratios[0]) < min(rounding[0], 1e-3):
        return 1.0, 0
    # The stored bar was out of line with the one before it, and the new one is in line.
    factor = np.float64(before["adj_close"]) / before["close"]
    if 10 * _step(factor, now[0]) < _step(factor, was[0]):
        return 1.0, 0
    run = _run(ratios[:, None], rounding[:, None])
    if run == 1 < len(ratios):
        # Unless the next bar is the first without the dividend, this one is a bad value.
        plausible = same_close and 1e-4 < -np.log(ratios[0]) < _JUMP
        if not plausible or _moved(ratios[1]):
            return 1.0, 0
    elif run == 1 and not _moved(new["adj_close"][0] / old["adj_close"][0]):
        return 1.0, 0
    return float(np.nanmedian(ratios[:run])), run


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
