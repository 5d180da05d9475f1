"""A column of times, to each bar's `ts`."""

import re
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from walkfold.engine.arrays import Bools, Floats, Ints
from walkfold.engine.bars import DAY, SECOND
from walkfold.engine.errors import WalkfoldError, suggest
from walkfold.ingest import dates
from walkfold.ingest.arrow import Column, distinct, is_number, is_text, matches
from walkfold.ingest.dates import UNKNOWN
from walkfold.ingest.numbers import sample_of
from walkfold.ingest.table import Table

HOUR = 3600 * SECOND
_EARLIEST, _LATEST = (int(np.datetime64(year, "us").astype(np.int64)) for year in ("1600", "2200"))
_BARE_NUMBER = r"\s*-?[0-9]+(?:\.[0-9]*)?(?:[eE][+-]?[0-9]+)?\s*"
# Spreadsheets count days from 1899-12-30.
_SERIAL_OF_1970 = 25_569


@dataclass(frozen=True)
class Times:
    # As the clock on the wall showed them; UNKNOWN where the cell holds no time.
    written: Ints
    # From UTC, UNKNOWN where a cell has no zone. None if none has.
    offsets: Ints | None = None
    # Of day, month and year, if the dates could have several and showed which.
    order: str | None = None

    def where(self, keep: Bools) -> "Times":
        if keep.all():
            return self
        offsets = None if self.offsets is None else self.offsets[keep]
        return Times(self.written[keep], offsets, self.order)


class AmbiguousDatesError(WalkfoldError):
    """The dates read in several orders. Other files of the source may show which."""


def check_timezone(name: str) -> None:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        known = suggest(name, sorted(available_timezones()))
        raise WalkfoldError(f"{name!r} is not a time zone. {known}") from None


def parse_times(
    table: Table, index: int, clock: int | None, date_format: str | None, order: str | None
) -> Times:
    """Reads the column `index`, with the time of day from the column `clock` if there is one.

    `order` serves only dates that do not show their own.
    """
    column = table.columns[index]
    if pa.types.is_temporal(column.type) and not pa.types.is_time(column.type):
        times = _typed(column)
    elif date_format:
        times = _spelt(table, index, date_format, order)
    else:
        times = _iso(column) or _counted(column) or _spelt(table, index, None, order)
    if clock is not None:
        clocked = _at_clock(times.written // DAY, times.written == UNKNOWN, table.columns[clock])
        times = replace(clocked, order=times.order)
    times.written[(times.written < _EARLIEST) | (times.written >= _LATEST)] = UNKNOWN
    return times


def _micros(column: Column, zone: str | None = None) -> Ints:
    counts = column.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64())
    micros: Ints = np.require(counts.fill_null(UNKNOWN), requirements=["WRITEABLE"])
    return micros


def _typed(column: Column) -> Times:
    zone = getattr(column.type, "tz", None)
    if zone is None:
        return Times(_micros(column))
    written = _micros(pc.local_timestamp(column))
    return Times(written, written - _micros(column, zone))


def _iso(column: Column) -> Times | None:
    if not is_text(column):
        return None
    for zone in (None, "UTC"):
        try:
            # A cast that fails is slow, so the first rows go ahead.
            _micros(column.slice(0, 8), zone)
            instants = _micros(column, zone)
            if zone is None:
                return Times(instants)
            offsets = _micros(pc.utf8_slice_codeunits(column, 0, 19)) - instants // SECOND * SECOND
        except pa.ArrowInvalid:
            continue
        return Times(np.where(instants == UNKNOWN, UNKNOWN, instants + offsets), offsets)
    return None


def _counted(column: Column) -> Times | None:
    """Reads epochs, spreadsheets' day numbers and digits such as 202401021530."""
    if is_number(column):
        values = np.asarray(column.cast(pa.float64(), safe=False))
    else:
        column = column.cast(pa.string())
        if not any(text.lstrip("-")[:1].isdigit() for text in sample_of(column)):
            return None
        bare = matches(column, _BARE_NUMBER)
        if 2 * bare.sum() < len(column) - column.null_count:
            return None
        texts = pc.utf8_trim_whitespace(column.filter(bare))
        values = np.full(len(column), np.nan)
        values[bare] = np.asarray(texts.cast(pa.float64()))
    known = np.isfinite(values)
    counts = values[known]
    if not len(counts):
        return None
    written = np.full(len(column), UNKNOWN)
    if counts.min() > 10_000 and 30_000 < counts.max() < 80_000:
        written[known] = np.rint((counts - _SERIAL_OF_1970) * 86_400).astype(np.int64) * SECOND
    elif np.median(np.abs(counts)) < 1e8:
        return None
    elif (packed := _packed(counts)) is not None:
        written[known] = packed
    else:
        written[known] = _epochs(counts)
        return Times(written, np.zeros(len(column), np.int64))
    return Times(written)


def _packed(counts: Floats) -> Ints | None:
    """Reads YYYYMMDDhh[mm[ss]], if every value is one."""
    length = len(f"{counts.max():.0f}")
    if length not in (10, 12, 14) or not 19 <= counts.min() // 10 ** (length - 2) <= 20:
        return None
    stamps, clocks = np.divmod(counts.astype(np.int64) * 10 ** (14 - length), 10**6)
    stamps, codes = np.unique(stamps, return_inverse=True)
    days = np.array([dates.parse_date(str(stamp)).year_first for stamp in stamps])
    hours, minutes, seconds = clocks // 10_000, clocks // 100 % 100, clocks % 100
    if (days == UNKNOWN).any() or hours.max() > 23 or max(minutes.max(), seconds.max()) > 59:
        return None
    return np.asarray(days[codes] * DAY + (hours * 3600 + minutes * 60 + seconds) * SECOND)


def _epochs(counts: Floats) -> Ints:
    def micros_per_unit(sizes: Floats) -> Floats:
        return np.array([1e6, 1e3, 1.0, 1e-3])[np.searchsorted([1e10, 1e13, 1e16], sizes)]

    sizes = np.abs(counts)
    scale = micros_per_unit(sizes)
    # Size tells a value's unit only well away from 1970. A history that reaches back has one unit.
    if (counts * scale)[counts != 0].min() < 10 * 365 * DAY:
        scale = micros_per_unit(sizes.max(keepdims=True))
    micros = np.rint(np.clip(counts * scale, _EARLIEST - DAY, _LATEST)).astype(np.int64)
    # A lone zero stands for a missing time.
    if counts[counts != 0].min() > 1e8:
        micros[counts == 0] = UNKNOWN
    return micros


def _spelt(table: Table, index: int, date_format: str | None, order: str | None) -> Times:
    """Reads any other text. Each different date and time of day is parsed once."""
    column = table.columns[index].cast(pa.string())
    if date_format and any(f"%{code}" in date_format for code in "HIXcT"):
        texts, codes = distinct(column)
        pairs = np.array([dates.parse_formatted(text, date_format) for text in texts])
        if (pairs[:, 0] != UNKNOWN).any():
            return Times(pairs[codes, 0], pairs[codes, 1])
    parts = pc.extract_regex(column, dates.DATE_AND_CLOCK)
    texts, codes = distinct(pc.struct_field(parts, "date"))
    readings = np.array([dates.parse_date(text) for text in texts])
    shown = None
    if date_format:
        stated = np.array([dates.parse_formatted(text, date_format)[0] for text in texts])
        # The option covers every source, and those whose dates have one meaning do not need it.
        certain = np.where((readings == readings[:, :1]).all(axis=1), readings[:, 0], UNKNOWN)
        days = np.where(stated == UNKNOWN, certain, stated // DAY)
    else:
        if len({text[:4] for text in texts}) == 1 and re.fullmatch(
            r"\d\d(0[1-9]|1[0-2])\d\d", texts[0]
        ):
            raise table.refusal(
                0, index, "is ambiguous. Give --date-format '%Y%m' or --date-format '%y%m%d'."
            )
        orders = dates.likely_orders(readings)
        days = readings[:, orders[0]]
        if len(orders) > 1:
            given = readings[:, dates.Days._fields.index(order)] if order else None
            if given is None or not (given == readings[:, orders].T).all(axis=1).any():
                row = int(np.argmax((days != readings[:, orders[1]])[codes]))
                refusal = table.refusal(row, index, _ambiguity(texts[codes[row]], orders))
                raise AmbiguousDatesError(*refusal.args)
            days = given
        elif (days == readings.T).all(axis=1).sum() == 1:  # 03/03/2026 shows no order
            shown = dates.Days._fields[orders[0]]
    times = _at_clock(days[codes], days[codes] == UNKNOWN, pc.struct_field(parts, "clock"))
    return replace(times, order=shown)


def _ambiguity(text: str, orders: list[int]) -> str:
    mark = next((char for char in text if not char.isdigit()), "")
    year = "%Y" if text[-4:].isdigit() else "%y"
    formats = [("%d", "%m", year), ("%m", "%d", year), (year, "%m", "%d")]
    meanings = " or ".join(dates.Days._fields[order].replace("_", "-") for order in orders)
    cures = " or ".join(f"--date-format {mark.join(formats[order])!r}" for order in orders)
    return (
        f"is ambiguous: it may be {meanings}, and nothing in the file says which. "
        f"Give {cures} (`date_format` in [data])."
    )


def _at_clock(days: Ints, unknown: Bools, column: Column) -> Times:
    texts, codes = distinct(column)
    # As numbers, times lose their leading zeros: 00:05:00 is 500 beside 93000.
    width = max((len(text) for text in texts if text.isdigit()), default=0)
    texts = [text.zfill(width + width % 2) if text.isdigit() else text for text in texts]
    clocks, offsets = np.array([dates.parse_clock(text) for text in texts]).T
    written = np.where(unknown | (clocks == UNKNOWN)[codes], UNKNOWN, days * DAY + clocks[codes])
    return Times(written, offsets[codes] if (offsets != UNKNOWN).any() else None)


def settle_times(table: Table, index: int, times: Times, daily: bool, zone: str | None) -> Ints:
    """A daily bar's own date; otherwise UTC where the zone is known, else the time as written."""
    written, offsets = times.written, times.offsets
    zoned = np.zeros(len(table), dtype=bool) if offsets is None else offsets != UNKNOWN
    instants = written if offsets is None else np.where(zoned, written - offsets, written)
    if daily:
        # Midnight is a bar's own date whatever the zone.
        if zone and (moved := zoned & (written % DAY != 0)).any():
            written = np.where(moved, _on_the_clock(instants, zone), written)
        elif offsets is not None and not offsets.any():
            _check_dates(table, index, written)
        return written // DAY * DAY
    if zone and not zoned.all():
        walls = pa.array(written, pa.timestamp("us"))
        early, late = (
            _micros(pc.assume_timezone(walls, zone, ambiguous=side, nonexistent=side), zone)
            for side in ("earliest", "latest")
        )
        if (unclear := (early != late) & ~zoned).any():
            raise table.refusal(
                int(np.argmax(unclear)),
                index,
                f"is skipped or repeated when the clocks change in {zone}. "
                "Check --timezone, or export the times in UTC or with their offsets.",
            )
        return np.where(zoned, instants, early)
    if zoned.any() and not zoned.all():
        raise table.refusal(
            int(np.argmin(zoned)),
            index,
            "has no zone, though other times have. Give it with --timezone (`timezone` in [data]).",
        )
    return instants


def hours_ahead(times: Times, ts: Ints, zone: str | None) -> Floats | None:
    """How far the market's clock is ahead of UTC at each intraday bar. None if never."""
    offsets = _on_the_clock(ts, zone) - ts if zone else times.offsets
    return offsets / HOUR if offsets is not None and offsets.any() else None


def _on_the_clock(instants: Ints, zone: str) -> Ints:
    return _micros(pc.local_timestamp(pa.array(instants, pa.timestamp("us", zone))))


def _check_dates(table: Table, index: int, utc: Ints) -> None:
    """Midnight in Tokyo is the day before in UTC, and so its week seems to start on Sunday."""
    weekdays = (utc // DAY + 3) % 7
    sundays = (weekdays == 6) & (utc % DAY >= 10 * HOUR)
    if (
        sundays.any()
        and (weekdays < 4).any()
        and not np.isin(weekdays, (4, 5)).any()
        and len(utc) > 4
    ):
        raise table.refusal(
            int(np.argmax(sundays)),
            index,
            "is late on a Sunday in UTC and no bar is on a Friday, so the bars' own dates are "
            "unclear. Give the market's zone, as in --timezone Asia/Tokyo (`timezone` in [data]).",
        )
