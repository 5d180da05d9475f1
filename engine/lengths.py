"""Lengths of time as the experiment file gives them: a count of bars, or calendar time."""

import re
from calendar import monthrange
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated

from pydantic import PlainValidator

from walkfold.engine.bars import DAY, SECOND

_MONTHS = {"y": 12, "mo": 1}
_FIXED = {"w": 7 * DAY, "d": DAY, "h": 3600 * SECOND, "min": 60 * SECOND, "s": SECOND}
_PATTERN = re.compile(r"([1-9]\d{0,5}) ?(y|mo|w|d|h|min|s)")
_EPOCH = datetime(1970, 1, 1)
_TICK = timedelta(microseconds=1)
_UNITS = 'a whole number and one of y, mo, w, d, h, min or s, such as "3mo"'


def _duration(value: object) -> str:
    if isinstance(value, str) and _PATTERN.fullmatch(value):
        return value
    raise ValueError(f"must be calendar time: {_UNITS}")


def _delay(value: object) -> int | str:
    if (type(value) is int and value == 0) or (
        isinstance(value, str) and _PATTERN.fullmatch(value)
    ):
        return value
    raise ValueError(f"must be 0, or calendar time: {_UNITS}")


def _gap(value: object) -> int | str:
    if type(value) is int and value >= 0:
        return value
    if isinstance(value, str) and _PATTERN.fullmatch(value):
        return value
    raise ValueError(f"must be a count of bars, without quotes, or calendar time: {_UNITS}")


def _length(value: object) -> int | str:
    if value == 0:
        raise ValueError("must be at least 1 bar")
    return _gap(value)


def _moment(value: object) -> date:
    if isinstance(value, date):
        return value
    try:
        text = str(value)
        return date.fromisoformat(text) if len(text) <= 10 else datetime.fromisoformat(text)
    except ValueError:
        raise ValueError("must be a date such as 2020-03-18, with or without a time") from None


def _share_or_moment(value: object) -> float | date:
    if not isinstance(value, int | float):
        return _moment(value)
    if not 0 < value < 1:
        raise ValueError("must be a share between 0 and 1, or a date such as 2020-03-18")
    return value


Duration = Annotated[str, PlainValidator(_duration)]
Delay = Annotated[int | str, PlainValidator(_delay)]
Length = Annotated[int | str, PlainValidator(_length)]
Gap = Annotated[int | str, PlainValidator(_gap)]
Moment = Annotated[datetime | date, PlainValidator(_moment)]
ShareOrMoment = Annotated[float | datetime | date, PlainValidator(_share_or_moment)]


def to_ts(moment: date) -> int:
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    if moment.tzinfo:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return (moment - _EPOCH) // _TICK


def to_datetime(ts: int) -> datetime:
    return _EPOCH + int(ts) * _TICK


def just_after(moment: date) -> int:
    """The exclusive bound that makes `moment` inclusive; a date includes its whole day."""
    return to_ts(moment) + (1 if isinstance(moment, datetime) else DAY)


def shift(ts: int, duration: str, times: int = 1) -> int:
    """`ts` moved by `times` durations. A month after 31 January is February's last day."""
    match = _PATTERN.fullmatch(duration)
    assert match, duration
    count, unit = int(match[1]) * times, match[2]
    if unit in _FIXED:
        return int(ts) + count * _FIXED[unit]
    start = to_datetime(ts)
    year, month = divmod(start.year * 12 + start.month - 1 + count * _MONTHS[unit], 12)
    year = min(max(year, 1), 9999)
    day = min(start.day, monthrange(year, month + 1)[1])
    return to_ts(start.replace(year=year, month=month + 1, day=day))
