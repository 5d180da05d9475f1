"""Finds the table in a file's first rows: past the titles, with a header of up to three rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from walkfold.ingest.dates import reads_as_date
from walkfold.ingest.numbers import is_missing, reads_as_number
from walkfold.ingest.synonyms import is_ticker, qualified, role_of
from walkfold.ingest.table import Header

HEAD_ROWS = 100
_CLOSES = ("close", "adj_close")

Row = Sequence[str]


@dataclass(frozen=True)
class TableLayout:
    headers: list[Header] | None
    # The first row below the header, and the first that is surely a bar.
    start: int
    first_bar: int
    # A column in which that bar has a time.
    anchor: int


def find_layout(rows: Sequence[Row], date_format: str | None) -> TableLayout | None:
    """`rows` hold trimmed text. None if no table of bars is among them."""
    found = _first_bar(rows, date_format) or _below_time_header(rows)
    if found is None:
        return None
    first_bar, anchor = found
    # The time's column often has no header.
    needed = max(1, _filled(rows[first_bar]) - 1)
    candidates = [
        index
        for index, row in enumerate(rows[:first_bar])
        if (_filled(row) >= needed or _known(row) > 1) and _could_head(row, anchor, date_format)
    ]
    if not candidates:
        start = first_bar
        while start and len(rows[start - 1]) == len(rows[first_bar]) and any(rows[start - 1]):
            start -= 1
        return TableLayout(None, start, first_bar, anchor)
    main = max(candidates, key=lambda index: (_known(rows[index]), index))
    headers, start = _headers(rows[:first_bar], main)
    return TableLayout(headers, start, first_bar, anchor)


def first_row_layout(rows: Sequence[Row]) -> TableLayout | None:
    """For a table without dates, where nothing else shows the first bar."""
    if len(rows) < 2 or not _known(rows[0]) or len(rows[0]) != len(rows[1]):
        return None
    return TableLayout(list(map(Header, rows[0])), 1, 1, 0)


def is_only_header(rows: Sequence[Row]) -> bool:
    """Whether the rows are a header, with perhaps titles above it or symbols below."""
    for index, row in enumerate(rows):
        if any(map(reads_as_number, row)):
            return False
        if _filled(row) > 1 and _known(row):
            return not any(re.search(r"\d", cell) for below in rows[index + 1 :] for cell in below)
    return False


def is_header(row: Row) -> bool:
    return _known(row) > 1


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _known(row: Row) -> int:
    """How many roles a row names. Tickers such as C and V would pass for abbreviations."""
    roles = {role_of(cell) or (qualified(cell) or (None,))[0] for cell in row if len(cell) > 1}
    return len(roles - {None})


def _could_head(row: Row, anchor: int, date_format: str | None) -> bool:
    return len(row) > 1 and (
        len(row) <= anchor
        or not (reads_as_date(row[anchor], date_format) or row[anchor][:1].isdigit())
    )


def _first_bar(rows: Sequence[Row], date_format: str | None) -> tuple[int, int] | None:
    """The first row with a time and a number, above another row with a time in the same place."""
    filled = [(index, row) for index, row in enumerate(rows) if any(row)]
    lone = None
    for position, (index, row) in enumerate(filled):
        if len(row) < 2 or (role_of(row[0]) == "time" and not is_ticker(row[0])):
            continue
        timed = [column for column, cell in enumerate(row[:20]) if reads_as_date(cell, date_format)]
        if not timed:
            continue
        anchor = min(timed, key=lambda column: reads_as_number(row[column]))
        if not any(reads_as_number(cell) for cell in (*row[:anchor], *row[anchor + 1 :])):
            continue
        below = [later for _, later in filled[position + 1 : position + 2] if len(later) > anchor]
        if below and reads_as_date(below[0][anchor], date_format):
            return _with_earlier_bars(rows, index, anchor, date_format), anchor
        if position and is_header(filled[position - 1][1]) and not is_header(row):
            return index, anchor
        lone = lone or (_with_earlier_bars(rows, index, anchor, date_format), anchor)
    return lone


def _with_earlier_bars(
    rows: Sequence[Row], index: int, anchor: int, date_format: str | None
) -> int:
    """Steps back over bars that have a time and no values."""
    while index and len(row := rows[index - 1]) == len(rows[index]):
        if not (reads_as_date(row[anchor], date_format) and any(map(is_missing, row))):
            break
        index -= 1
    return index


def _below_time_header(rows: Sequence[Row]) -> tuple[int, int] | None:
    """With times in no known form the header still shows the table, so a refusal can name one."""
    for index, row in enumerate(rows[:-1]):
        roles = [role_of(cell) for cell in row]
        if "time" in roles and _filled(row) > 1 and len(rows[index + 1]) >= _filled(row):
            return index + 1, roles.index("time")
    return None


def _headers(rows: Sequence[Row], main: int) -> tuple[list[Header], int]:
    names = list(rows[main])
    symbols: list[str | None] = [None] * len(names)
    end = main + 1
    for other in (main + 1, main - 1):
        if 0 <= other < len(rows) and (paired := _pair(rows[main], rows[other], other > main)):
            names, symbols = paired
            end = max(main, other) + 1
            break
    # pandas writes the name of the index on a row of its own.
    if end < len(rows) and _filled(rows[end]) == 1 and role_of(rows[end][0]) == "time":
        names[0] = rows[end][0]
        end += 1
    return [Header(name, symbol) for name, symbol in zip(names, symbols, strict=True)], end


def _pair(fields: Row, other: Row, below: bool) -> tuple[list[str], list[str | None]] | None:
    """The names and symbols, if `other` is a row of symbols and not one of titles or units."""
    if len(other) != len(fields) or not any(other[1:]):
        return None
    # A spreadsheet merges the upper row's equal cells, and so leaves all but the first empty.
    upper = list((fields if below else other)[1:])
    for index in range(1, len(upper)):
        upper[index] = upper[index] or upper[index - 1]
    names, symbols = (upper, list(other[1:])) if below else (list(fields[1:]), upper)
    roles = list(map(role_of, names))
    priced = {s for s, role in zip(symbols, roles, strict=True) if role in _CLOSES}
    tickers = [s for s, role in zip(symbols, roles, strict=True) if s or role != "time"]
    if not all(tickers) or priced != set(tickers):
        return None
    labelled = role_of(other[0]) == "symbol" and (below or all(other) or fields[0] == "Price")
    # Below the fields may stand their unit, but no currency is the unit of a volume as well.
    no_unit = "volume" in roles or not any(len(s) == 3 or reads_as_number(f"1 {s}") for s in priced)
    unlabelled = (
        not other[0] and (not fields[0] or (below and no_unit)) and all(map(is_ticker, tickers))
    )
    if not (labelled or unlabelled or len(priced) > 1):
        return None
    first = next((cell for cell in (fields[0], other[0]) if role_of(cell) == "time"), "")
    return [first, *names], [None, *(symbol or None for symbol in symbols)]
