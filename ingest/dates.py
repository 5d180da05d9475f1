"""One date or one time of day as people write it, and the order of a file's day and month."""

import re
import unicodedata
from datetime import date, datetime
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from walkfold.engine.arrays import Ints
from walkfold.engine.bars import SECOND

# Stands for a date, time or offset that is absent or unreadable.
UNKNOWN = int(np.iinfo(np.int64).min)

# Read by both Python's `re` and Arrow's RE2.
DATE_AND_CLOCK = (
    r"(?s)^\s*(?P<date>.*?)"
    r"(?:[T_\s,]+(?P<clock>(?:[0-9]{1,2}(?::[0-9]|[\s-]?[AaPp]\.?[Mm]\b)|[0-9]{6}).*))?$"
)
_CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?::?(?P<minute>\d\d)(?::?(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?)?"
    r"[\s-]*(?:(?P<half>[ap])\.?m\.?)?\s*"
    r"(?P<zone>[a-z]+)?\s*(?:(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?)?",
    re.IGNORECASE,
)
# Only abbreviations with one meaning: CST and IST have three each.
_ZONES = {
    "z": 0,
    "utc": 0,
    "gmt": 0,
    "est": -5,
    "edt": -4,
    "pdt": -7,
    "cet": 1,
    "cest": 2,
    "jst": 9,
}

_MONTH_NAMES = (
    "january januar janvier enero janeiro gennaio januari января styczeń",
    "february februar février febrero fevereiro febbraio februari февраля luty",
    "march märz mrz mars marzo março maart mrt марта marzec",
    "april avril abril aprile апреля kwiecień",
    "may mai mayo maio maggio mei maj мая май",
    "june juni juin junio junho giugno июня czerwiec",
    "july juli juillet julio julho luglio июля lipiec",
    "august août agosto augustus августа sierpień",
    "september septembre septiembre setembro settembre сентября wrzesień",
    "october oktober octobre octubre outubro ottobre октября październik",
    "november novembre noviembre novembro ноября listopad",
    "december dezember décembre diciembre dezembro dicembre декабря grudzień",
)
_FILLER = re.compile(
    r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?"
    r"|st|nd|rd|th|of|at|de|m|[年月日년월일]"
)
_EPOCH = date(1970, 1, 1).toordinal()


class Days(NamedTuple):
    """A date's days since 1970 under each order of its parts."""

    day_first: int
    month_first: int
    year_first: int


NO_DATE = Days(UNKNOWN, UNKNOWN, UNKNOWN)


def _plain(text: str) -> str:
    parts = unicodedata.normalize("NFKD", text.casefold())
    return unicodedata.normalize("NFC", "".join(c for c in parts if not unicodedata.combining(c)))


_MONTHS = [_plain(names).split() for names in _MONTH_NAMES]


def _month(word: str) -> str | None:
    found = [n for n, names in enumerate(_MONTHS, 1) if any(x.startswith(word) for x in names)]
    return str(found[0]) if len(found) == 1 and len(word) >= 3 else None


def _day(year: str, month: str, day: str) -> int:
    if len(year) not in (2, 4) or len(month) > 2 or len(day) > 2:
        return UNKNOWN
    number = int(year)
    if len(year) == 2:
        # Bars are history, so 62 is 1962.
        number += 2000 if 2000 + number <= date.today().year + 1 else 1900
    try:
        days = date(number, int(month), int(day)).toordinal() - _EPOCH
    except ValueError:
        return UNKNOWN
    return days if 1600 <= number < 2200 else UNKNOWN


def _certain(year: str, month: str = "1", day: str = "1") -> Days:
    return Days(*[_day(year, month, day)] * 3)


@lru_cache(maxsize=1 << 16)
def parse_date(text: str) -> Days:
    tokens = re.findall(r"[0-9]+|[^\W\d_]+", _plain(text)) if len(text) < 50 else []
    digits = [token for token in tokens if token.isascii() and token.isdigit()]
    words = [token for token in tokens if token not in digits and not _FILLER.fullmatch(token)]
    match words, digits:
        case [], [a, b, c] if len(a) == 4:
            return _certain(a, b, c)
        case [], [a, b, c]:
            return Days(_day(c, b, a), _day(c, a, b), _day(a, b, c))
        case [], [a, b] if {len(a), len(b)} == {2, 4} or (len(a), len(b)) == (1, 4):
            return _certain(a, b) if len(a) == 4 else _certain(b, a)
        case [], [a] if len(a) == 8 and text.isdigit():
            year_first = _day(a[:4], a[4:6], a[6:])
            if year_first != UNKNOWN:
                return _certain(a[:4], a[4:6], a[6:])
            return Days(_day(a[4:], a[2:4], a[:2]), _day(a[4:], a[:2], a[2:4]), UNKNOWN)
        case [], [a] if len(a) in (4, 6) and text.isdigit():
            return _certain(a[:4], a[4:] or "1")
        case ["q"], [a, b] if {len(a), len(b)} == {1, 4}:
            year, quarter = (a, b) if len(a) == 4 else (b, a)
            return _certain(year, str(3 * int(quarter) - 2))
        case [word], [a, b] if month := _month(word):
            return _certain(a, month, b) if len(a) == 4 else _certain(b, month, a)
        case [word], [a] if len(a) == 4 and (month := _month(word)):
            return _certain(a, month)
    return NO_DATE


@lru_cache(maxsize=1 << 12)
def parse_clock(text: str) -> tuple[int, int]:
    """Microseconds since midnight, and the offset from UTC."""
    if text.isascii() and text.isdigit() and len(text) in (3, 5):
        text = f"0{text}"
    found = _CLOCK.fullmatch(text or "0")
    if not found:
        return UNKNOWN, UNKNOWN
    hour, minute, second = (int(found[part] or 0) for part in ("hour", "minute", "second"))
    zone = (found["zone"] or "").lower()
    if (
        hour > (12 if found["half"] else 23)
        or max(minute, second) > 59
        or zone not in {"", *_ZONES}
    ):
        return UNKNOWN, UNKNOWN
    if found["half"]:
        hour = hour % 12 + (12 if found["half"] in "pP" else 0)
    clock = (hour * 3600 + minute * 60 + second) * SECOND
    clock += int((found["fraction"] or "").ljust(6, "0")[:6])
    if found["sign"]:
        minutes = int(found["hours"]) * 60 + int(found["minutes"] or 0)
        return clock, int(f"{found['sign']}{minutes}") * 60 * SECOND
    return clock, _ZONES[zone] * 3600 * SECOND if zone else UNKNOWN


def parse_formatted(text: str, date_format: str) -> tuple[int, int]:
    """The time as written, in microseconds since 1970, and its offset from UTC."""
    try:
        moment = datetime.strptime(text, date_format)
    except (ValueError, re.error):
        return UNKNOWN, UNKNOWN
    offset = moment.utcoffset()
    written = int(np.datetime64(moment.replace(tzinfo=None), "us").astype(np.int64))
    return written, UNKNOWN if offset is None else int(offset.total_seconds()) * SECOND


def reads_as_date(text: str, date_format: str | None = None) -> bool:
    """Whether a cell could be a bar's time. A bare number could, if it is of a fitting size."""
    if date_format and parse_formatted(text, date_format)[0] != UNKNOWN:
        return True
    if re.fullmatch(r"-?[0-9]{9,19}(?:\.[0-9]*)?|[0-9]\.[0-9]+[eE]\+?(?:09|1[0-8])", text):
        return True
    if re.fullmatch(r"[0-9]+\.[0-9]+", text) and not re.fullmatch(r"\d{4}\.\d\d|\d\d\.\d{4}", text):
        return False
    if re.fullmatch(r"\d\d?:\d\d:\d\d", text):  # 09:30:00 is not 30 September 2000
        return False
    parts = re.match(DATE_AND_CLOCK, text)
    day = parts["date"] if parts else text
    return parse_date(day) != NO_DATE or bool(
        date_format and parse_formatted(day, date_format)[0] != UNKNOWN
    )


def likely_orders(days: Ints) -> list[int]:
    """The orders that the evidence leaves: one, unless the file is ambiguous.

    `days` has a column for each order, and a row for each date as they first appear in the file.
    """
    readable = (days != UNKNOWN).sum(axis=0)
    orders: list[int] = []
    for order in np.flatnonzero(readable == readable.max()).tolist():
        if not any(np.array_equal(days[:, order], days[:, other]) for other in orders):
            orders.append(order)
    days = days[(days[:, orders] != UNKNOWN).all(axis=1)]
    if len(orders) == 1 or len(days) < 4:
        return orders

    def is_sorted(order: int) -> bool:
        steps = np.diff(days[:, order])
        return bool((steps >= 0).all() or (steps <= 0).all())

    def unevenness(order: int) -> float:
        steps = np.diff(np.unique(days[:, order]))
        return float(steps.max() / steps.min()) if len(steps) else 1.0

    year_first = Days._fields.index("year_first")
    if year_first in orders and not is_sorted(year_first) and any(map(is_sorted, orders)):
        orders.remove(year_first)
    # The firsts of the months, read the wrong way, are twelve days in January and a year's leap.
    even = [order for order in orders if unevenness(order) <= 25]
    return even if len(even) == 1 and unevenness(even[0]) <= 7 else orders
