"""Terms that the calendar decides, and the time that each forecast is for."""

import numpy as np

from walkfold.engine.arrays import Floats, Ints
from walkfold.engine.bars import DAY, Bars
from walkfold.engine.features.spec import Cycle, Season
from walkfold.engine.lengths import shift

SEASONS: dict[Season, int] = {"quarter": 4, "month": 12, "weekday": 7, "hour": 24}

_WEEK = 7 * DAY
_MONDAY = -3 * DAY  # 1970 began on a Thursday


def _months(ts: Ints) -> Ints:
    return ts.astype("datetime64[us]").astype("datetime64[M]").astype(np.int64)


def _month_starts(months: Ints) -> Ints:
    return months.astype("datetime64[M]").astype("datetime64[us]").astype(np.int64)


def phase(ts: Ints, cycle: Cycle) -> Floats:
    """The share of the calendar cycle that has passed at each time."""
    if cycle in ("day", "week"):
        length = DAY if cycle == "day" else _WEEK
        return (ts - _MONDAY) % length / length
    months = {"year": 12, "quarter": 3, "month": 1}[cycle]
    first = _months(ts) // months * months
    start = _month_starts(first)
    return (ts - start) / (_month_starts(first + months) - start)


def season(ts: Ints, name: Season) -> Ints:
    """Counts from 0: January, Monday, midnight."""
    if name == "hour":
        return ts % DAY // (DAY // 24)
    if name == "weekday":
        return (ts - _MONDAY) % _WEEK // DAY
    return _months(ts) % 12 // (3 if name == "quarter" else 1)


def target_times(bars: Bars, horizon: int) -> Ints:
    """The time of each bar's `horizon`-th successor, projected where it has not come yet."""
    times = np.empty_like(bars.ts)
    for start, end in zip(bars.offsets[:-1], bars.offsets[1:], strict=True):
        own = bars.ts[start:end]
        times[start:end] = np.concatenate((own, coming(own, bars.period, horizon)))[horizon:]
    return times


def coming(ts: Ints, period: int, count: int) -> Ints:
    """The next `count` times, if the series keeps its weekly timetable. Holidays are unknown."""
    last, steps = int(ts[-1]), np.arange(1, count + 1)
    if period >= 27 * DAY:
        months = f"{round(period / (30.44 * DAY))}mo"
        # Month ends are counted from the next day, or the 28th would follow February.
        ahead = DAY if _months(ts[-1:] + DAY) != _months(ts[-1:]) else 0
        return np.array([shift(last + ahead, months, int(k)) - ahead for k in steps], np.int64)
    if period > 4 * DAY or last - ts[0] < _WEEK - period:
        return last + period * steps
    slots = np.unique((ts[ts > last - 3 * _WEEK] - last - 1) % _WEEK + 1)
    weeks, slot = np.divmod(steps - 1, len(slots))
    times: Ints = last + weeks * _WEEK + slots[slot]
    return times
