"""A table's rows, to bars: each column is parsed whole, then the rows are sorted and checked."""

import csv
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np

from walkfold.engine.arrays import Bools, Floats, Ints, Objects, offsets_of
from walkfold.engine.bars import FIELDS, UTC_OFFSET, Bars, Finding, as_text
from walkfold.engine.changes import differs
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.stacking import sort_order, stack
from walkfold.ingest.arrow import distinct, is_text, matches
from walkfold.ingest.dates import UNKNOWN
from walkfold.ingest.document import Document
from walkfold.ingest.headerless import check_assumed_order
from walkfold.ingest.layout import is_header
from walkfold.ingest.numbers import (
    holds_numbers,
    is_missing,
    parse_numbers,
    reads_as_number,
    settle_decimal,
)
from walkfold.ingest.options import ReadOptions
from walkfold.ingest.partitions import with_partition_labels
from walkfold.ingest.reading import Reading, Unterminated
from walkfold.ingest.roles import Roles, Series, name_columns
from walkfold.ingest.sizes import first_daily_stretch, is_daily
from walkfold.ingest.table import NoRowsError, Table, shorten
from walkfold.ingest.times import Times, hours_ahead, parse_times, settle_times

MAX_FINDINGS = 20
# With fewer rows, threads cost more than they save.
_THREADED_ROWS = 100_000


@dataclass
class _Log:
    """What became of the rows of one table that gave no bar."""

    table: Table
    findings: list[Finding] = field(default_factory=list)
    left_out: int = 0
    # The lines among the rows that repeat the header.
    headings: list[int] = field(default_factory=list)
    cut_column: int | None = None
    unterminated: list[Unterminated] = field(default_factory=list)

    def leave_out(
        self, line: int, why: str, symbol: str | None = None, ts: int | None = None
    ) -> None:
        self.left_out += 1
        if self.left_out <= MAX_FINDINGS:
            self.findings.append(
                Finding(symbol, ts, "left_out", f"{self.table.place(line)}: {why}")
            )

    def close(self, bars: Bars) -> Reading:
        if (more := self.left_out - MAX_FINDINGS) > 0:
            detail = f"{self.table.name}: {more:,} more rows were left out"
            self.findings.append(Finding(None, None, "left_out", detail))
        return Reading(bars, self.findings, self.left_out, unterminated=self.unterminated)


def read_table(
    table: Table, document: Document, options: ReadOptions, date_order: str | None
) -> Reading:
    if not len(table):
        raise NoRowsError(table.name)
    table, roles = name_columns(table, options, document.partitions)
    log = _Log(table, cut_column=_cut_column(table))
    times = parse_times(table, roles.time, roles.clock, options.date_format, date_order)
    timed = times.written != UNKNOWN
    _account_for_untimed(table, roles, timed, log)
    table, times = table.where(timed), times.where(timed)
    values = _parse_values(table, roles, options.decimal)
    parts = [
        _bars(table, roles, series, times, values, document.stem, options, log)
        for series in roles.series
    ]
    parts = [part for part in parts if len(part)]
    if not parts:
        raise WalkfoldError(
            f"{table.name} holds no bars: no row has a close. Check the file, or name the close's "
            "column, as in --columns close=Last."
        )
    bars = with_partition_labels(stack(parts), document.partitions)
    if roles.assumed:
        check_assumed_order(table, roles, bars)
    if "close" not in bars.numbers and not options.columns:
        detail = (
            f"{table.name}: no close among {shorten(', '.join(bars.numbers))}. Name it, as in "
            "--columns close=HEADER, or say close=- if these are no prices"
        )
        log.findings.append(Finding(None, None, "no_close", detail))
    named = options.symbol or roles.symbol is not None or roles.series[0].symbol
    guessed = frozenset(bars.symbols if document.guessed and not named else ())
    return replace(log.close(bars), date_order=times.order, guessed=guessed)


def _cut_column(table: Table) -> int | None:
    """Where the column in which an unterminated file ends has got to, if it is still there."""
    end = table.unterminated
    return next((i for i, column in enumerate(table.columns) if end and column is end[1]), None)


def _account_for_untimed(table: Table, roles: Roles, timed: Bools, log: _Log) -> None:
    """Notes, totals and footers are left out. A bar whose time is unreadable is refused."""
    for line, text in table.notes:
        cells = next(csv.reader([text[:10_000]], delimiter=table.delimiter or ","), [])
        if is_header(cells) and timed[table.lines > line].any() and timed[table.lines < line].any():
            raise _second_table(table, line)
        log.leave_out(line, f"{shorten(text)!r} is not a bar")
    if timed.all():
        return
    filled = np.zeros(len(table), dtype=np.int64)
    for column in table.columns:
        filled += (
            matches(column, r"(?s).*\S.*") if is_text(column) else np.asarray(column.is_valid())
        )
    first, last = np.argmax(timed), len(table) - np.argmax(timed[::-1])
    for row in np.flatnonzero(~timed & (filled > 0)).tolist():
        text = table.cell(row, roles.time)
        inside = first < row < last
        spoilt = text[:1].isdigit() or (inside and any(map(str.isdigit, text)))
        if not timed.any() or (spoilt and filled[row] > 1):
            clock = "" if roles.clock is None else f"with {table.cell(row, roles.clock)!r} "
            raise table.refusal(
                row,
                roles.time,
                f"{clock}is not a date in the file's form. Correct it, or give the form, as in "
                "--date-format '%d/%m/%Y' (`date_format` in [data]).",
            )
        if inside and filled[row] >= min(2, len(table.columns) - 1):
            _check_heading(table, roles, timed, row, log)
        log.leave_out(table.lines[row], f"{shorten(text)!r} is not a date" if text else "no date")
    if not timed.any():
        raise NoRowsError(table.name)


def _check_heading(table: Table, roles: Roles, timed: Bools, row: int, log: _Log) -> None:
    """A header may recur where files were joined, but not change, nor may the kind of dates."""
    cells = [table.cell(row, index) for index in range(len(table.columns))]
    if any(map(reads_as_number, cells)):
        return
    changed = any(h.text != c for h, c in zip(table.headers or [], cells, strict=False))
    before, after = row - np.argmax(timed[row::-1]), row + np.argmax(timed[row:])
    dates = [table.cell(int(index), roles.time) for index in (before, after)]
    # Months as 195102, and then years as 1927.
    coarser = all(map(str.isdigit, dates)) and len(dates[0]) != len(dates[1]) <= 8
    if coarser or (changed and is_header(cells) and not is_missing(cells[roles.time])):
        raise _second_table(table, table.lines[row])
    log.headings.append(table.lines[row])


def _second_table(table: Table, line: int) -> WalkfoldError:
    return WalkfoldError(
        f"{table.place(line)}: a second table starts here, under a header of its own. "
        "Put each table in a file of its own."
    )


def _parse_values(table: Table, roles: Roles, decimal: str | None) -> dict[int, Floats]:
    """The numeric columns by index."""
    fields = sorted({index for series in roles.series for index in series.fields.values()})
    others = [
        i for series in roles.series for i in series.others if holds_numbers(table.columns[i])
    ]
    mark = decimal or settle_decimal(table, fields + others)

    def parse(index: int) -> tuple[Floats, Bools]:
        return parse_numbers(table.columns[index], mark)

    with ThreadPoolExecutor() as pool:
        parsed = list((pool.map if len(table) > _THREADED_ROWS else map)(parse, fields + others))
    values = {}
    for index, (numbers, spoilt) in zip(fields + others, parsed, strict=True):
        if not spoilt.any():
            values[index] = numbers
        elif index in fields or not fields:
            raise table.refusal(
                int(np.argmax(spoilt)),
                index,
                f"is not a number with the decimal mark {mark!r}. Correct or empty the cell, or "
                "check --decimal and --columns.",
            )
    return values


def _bars(
    table: Table,
    roles: Roles,
    series: Series,
    times: Times,
    values: dict[int, Floats],
    stem: str,
    options: ReadOptions,
    log: _Log,
) -> Bars:
    numbers = {name: values[series.fields[name]] for name in FIELDS if name in series.fields}
    labels: dict[str, Objects] = {}
    names = {index: name for name, index in series.fields.items()}
    for index in series.others:
        name = table.title(index)
        if name in FIELDS or name in numbers or name in labels:
            name = f"{name} ({index + 1})"
        names[index] = name
        if index in values:
            numbers[name] = values[index]
        else:
            texts, codes = distinct(table.columns[index])
            labels[name] = np.array([text or None for text in texts], dtype=object)[codes]
    symbols, owner = _symbols(table, roles, series, stem, options.symbol)

    unpriced = empty = np.isnan(numbers.get("close", next(iter(numbers.values()))))
    if unpriced.any():
        empty = np.logical_and.reduce([np.isnan(column) for column in numbers.values()])
        unpriced = unpriced if "close" in numbers else empty
    # In a wide table, a symbol simply has no bar on the days on which it did not trade.
    for row in np.flatnonzero(unpriced & ~empty if len(roles.series) > 1 else unpriced).tolist():
        why = "no close" if "close" in numbers else "no values"
        log.leave_out(table.lines[row], why, symbols[owner[row]], int(times.written[row]))

    order = sort_order(owner, times.written)
    daily = is_daily(owner[order], times.written[order])
    ts = settle_times(table, roles.time, times, daily, options.timezone)
    if not daily and times.offsets is not None:
        order = sort_order(owner, ts)
    if unpriced.any():
        order = np.arange(len(table))[order][~unpriced[order]]
    if not daily and (at := first_daily_stretch(owner[order], times.written[order])) is not None:
        raise table.refusal(
            np.arange(len(table))[order][at],
            roles.time,
            "starts a run of daily bars among shorter ones. Keep one bar size to a file.",
        )
    order = _without_repeats(table, symbols, owner, ts, numbers, order, log)
    if not daily and (hours := hours_ahead(times, ts, options.timezone)) is not None:
        numbers[UTC_OFFSET] = hours
    ends_open = table.unterminated and table.unterminated[0] == table.lines[-1] and not unpriced[-1]
    if ends_open and (cut := log.cut_column) is not None and cut in (*names, roles.symbol):
        place = table.place(table.lines[-1])
        log.unterminated.append(
            Unterminated(symbols[owner[-1]], int(ts[-1]), names.get(cut), place)
        )
    sizes = np.diff(owner[order].searchsorted(np.arange(len(symbols) + 1)))
    titles = {table.title(index).casefold(): name for name, index in series.fields.items()}
    return Bars(
        symbols=tuple(symbol for symbol, size in zip(symbols, sizes, strict=True) if size),
        offsets=offsets_of(sizes[sizes > 0]),
        ts=ts[order],
        numbers={name: column[order] for name, column in numbers.items()},
        labels={name: column[order] for name, column in labels.items()},
        aliases={
            title: name
            for title, name in titles.items()
            if table.headers and title not in FIELDS and title != (series.symbol or "").casefold()
        },
    )


def _symbols(
    table: Table, roles: Roles, series: Series, stem: str, stated: str | None
) -> tuple[list[str], Ints]:
    """The symbols in order, and each row's index into them."""
    symbols, owner = [series.symbol or stem], np.zeros(len(table), dtype=np.int64)
    if roles.symbol is not None and series.symbol is None:
        texts, codes = distinct(table.columns[roles.symbol])
        texts = [unicodedata.normalize("NFC", text).strip("\0") for text in texts]
        symbols = sorted(set(texts) - {""})
        if "" in texts and len(symbols) != 1:
            row = int(np.argmax(codes == texts.index("")))
            raise table.refusal(row, roles.symbol, "is no symbol. Fill it in on every row.")
        ranks = {symbol: rank for rank, symbol in enumerate(symbols)}
        owner = np.array([ranks.get(text, 0) for text in texts])[codes]
    if stated is None:
        return symbols, owner
    if len(symbols) > 1 or len(roles.series) > 1:
        names = symbols if len(symbols) > 1 else [str(each.symbol) for each in roles.series]
        raise WalkfoldError(
            f"{table.name} holds {len(names)} symbols ({shorten(', '.join(names))}), so it cannot "
            f"be read as {stated!r}. Leave out --symbol (`symbol` in [data])."
        )
    return [stated], owner


def _without_repeats(
    table: Table,
    symbols: list[str],
    owner: Ints,
    ts: Ints,
    numbers: dict[str, Floats],
    order: Ints | slice,
    log: _Log,
) -> Ints | slice:
    """`order` with one of each set of equal rows, and with the later of a last bar's two."""
    times, owners = ts[order], owner[order]
    repeats = np.flatnonzero((times[1:] == times[:-1]) & (owners[1:] == owners[:-1])) + 1
    if not len(repeats):
        return order
    rows = np.arange(len(table))[order]
    earlier, later = rows[repeats - 1], rows[repeats]
    conflicts = np.logical_or.reduce([differs(v[earlier], v[later]) for v in numbers.values()])
    # A vendor may append its quote for today to the day's own bar.
    is_last = times[repeats] == times[owners.searchsorted(owners[repeats], side="right") - 1]
    has_history = times[repeats] > times[owners.searchsorted(owners[repeats])]
    values = numbers.get("close", next(iter(numbers.values())))
    is_update = is_last & (has_history | np.isclose(values[earlier], values[later], rtol=0.1))

    def difference(a: int, b: int) -> str:
        name = next(name for name, column in numbers.items() if differs(column[a], column[b]))
        return f"{name} {numbers[name][a]} and {numbers[name][b]}"

    if (refused := conflicts & ~is_update).any():
        a, b = sorted((earlier[refused][0], later[refused][0]))
        for line in log.headings:
            if table.lines[a] < line < table.lines[b]:
                raise _second_table(table, line)
        raise WalkfoldError(
            f"{table.name}, {table.unit}s {table.lines[a]} and {table.lines[b]}: two "
            f"conflicting bars for {symbols[owner[a]]} at {as_text(ts[a])}, with "
            f"{difference(a, b)}. Remove one; or, if a column tells them apart, name "
            "it, as in --columns symbol=Company."
        )
    # In a file that starts with its newest row, the upper of two is the later.
    newest_first = ts[0] > ts[-1] and owner[0] == owner[-1]
    if newest_first:
        earlier, later = later, earlier
    for a, b in zip(earlier[conflicts], later[conflicts], strict=True):
        detail = (
            f"{table.place(table.lines[b])}: replaces {table.unit} {table.lines[a]}, as the last "
            f"bar is given twice, with {difference(a, b)}"
        )
        log.findings.append(Finding(symbols[owner[b]], int(ts[b]), "duplicate", detail))
    if exact := int(np.count_nonzero(~conflicts)):
        a, b = sorted((earlier[~conflicts][0], later[~conflicts][0]))
        detail = (
            f"{table.place(table.lines[b])}: repeats {table.unit} {table.lines[a]}; "
            f"{exact:,} exact duplicate{'s' if exact > 1 else ''} collapsed"
        )
        log.findings.append(Finding(symbols[owner[b]], int(ts[b]), "duplicate", detail))
    return np.delete(rows, repeats if newest_first else repeats - 1)
