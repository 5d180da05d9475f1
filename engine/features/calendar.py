"""Terms that the calendar decides, and the time that each forecast is for."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from walkfold.engine.arrays import Floats, Ints
from walkfold.engine.bars import DAY, UTC_OFFSET, Bars
from walkfold.engine.features.feature_section import Cycle, Season
from walkfold.engine.lengths import shift

SEASONS: dict[Season, int] = {"quarter": 4, "month": 12, "weekday": 7, "hour": 24}

_HOUR = DAY // 24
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
        return ts % DAY // _HOUR
    if name == "weekday":
        return (ts - _MONDAY) % _WEEK // DAY
    return _months(ts) % 12 // (3 if name == "quarter" else 1)


@dataclass(frozen=True, eq=False)
class MarketTime:
    """The bars by the market's own clock. Only intraday bars with a zone differ from their `ts`."""

    bars: Bars
    zone: str | None = None

    @cached_property
    def _by_zone(self) -> bool:
        return self.zone is not None and 0 < self.bars.period < 20 * _HOUR

    @cached_property
    def local(self) -> Ints:
        ts, hours = self.bars.ts, self.bars.numbers.get(UTC_OFFSET)
        ahead = self._zone_offsets(ts) if self._by_zone else 0
        if hours is not None:
            ahead = np.where(np.isnan(hours), ahead, (hours * _HOUR).round()).astype(np.int64)
        return ts + ahead

    def target_times(self, horizon: int) -> Ints:
        """The local time of each bar's `horizon`-th successor, projected where it has not come."""
        times = np.empty_like(self.local)
        for own in itertools.starmap(slice, itertools.pairwise(self.bars.stretches)):
            _, later = self.coming(own, horizon)
            times[own] = np.concatenate((self.local[own], later))[horizon:]
        return times

    def coming(self, own: slice, count: int) -> tuple[Ints, Ints]:
        """The `count` times after a symbol's bars `own`: as they will be stored, and local."""
        ts, local, period = self.bars.ts[own], self.local[own], self.bars.period
        if period < DAY and (np.diff(ts[ts > ts[-1] - _WEEK]) == period).all():
            later = coming(ts, period, count)  # a market that never closes skips no hour
            return later, later + self._coming_offsets(ts, local, later)
        later = coming(local, period, count)
        return later - self._coming_offsets(ts, local, later - (local[-1] - ts[-1])), later

    def _coming_offsets(self, ts: Ints, local: Ints, later: Ints) -> Ints:
        """Without the zone's name, the clocks are taken to change as they did 52 weeks before."""
        times = np.append(ts[-1], later)
        if self._by_zone:
            ahead = self._zone_offsets(times)
        else:
            rows = ts.searchsorted(times - 52 * _WEEK).clip(max=len(ts) - 1)
            ahead = (local[rows] - ts[rows]) if rows[0] else np.zeros_like(times)
        offsets: Ints = local[-1] - ts[-1] + ahead[1:] - ahead[0]
        return offsets

    def _zone_offsets(self, ts: Ints) -> Ints:
        import pandas as pd

        utc = pd.DatetimeIndex(ts.astype("datetime64[us]"), tz="UTC")
        offsets: Ints = utc.tz_convert(self.zone).tz_localize(None).to_numpy().astype(np.int64) - ts
        return offsets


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
