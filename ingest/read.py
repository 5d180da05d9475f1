"""Documents, to one panel of bars: open → find the table → name the columns → parse → check."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from walkfold.engine.bars import UTC_OFFSET, Finding
from walkfold.engine.contents import NO_BARS
from walkfold.engine.errors import WalkfoldError
from walkfold.ingest.document import Document
from walkfold.ingest.formats.containers import tables_of
from walkfold.ingest.options import ReadOptions
from walkfold.ingest.overlaps import Part, combine, spans_of
from walkfold.ingest.reading import Reading
from walkfold.ingest.table import NoRowsError, Table
from walkfold.ingest.table_reader import read_table
from walkfold.ingest.times import AmbiguousDatesError, check_timezone

__all__ = ["Reading", "read", "read_frame"]

# Smaller files spend their time in Python, where threads only take turns.
_THREADED_BYTES = 50_000


@dataclass(frozen=True)
class _Attempt:
    document: Document
    # The table itself while its dates wait for an order, and the error if it has no rows.
    result: Reading | Table | NoRowsError


def read(
    documents: Sequence[Document], options: ReadOptions, date_order: str | None = None
) -> Reading:
    """All the documents' bars, or a refusal. Where two have the same bar, the later one wins.

    `date_order` is what the source's earlier deliveries showed.
    """
    if not documents:
        raise WalkfoldError("There is nothing to read. Name at least one source.")
    if options.timezone is not None:
        check_timezone(options.timezone)
    undelivered = {each.stem: each.failure for each in documents if each.failure}
    if not (documents := [each for each in documents if not each.failure]):
        return Reading(NO_BARS, [], undelivered=undelivered)

    outcomes = _read_all(documents, options)
    orders = {o.result.date_order for o in outcomes if isinstance(o.result, Reading)} - {None}
    shown = next(iter(orders)) if len(orders) == 1 else None
    readings, empty = [], []
    for outcome in outcomes:
        document, result = outcome.document, outcome.result
        if isinstance(result, Table):
            result = read_table(result, document, options, shown if orders else date_order)
        if isinstance(result, NoRowsError):
            empty.append(outcome)
        else:
            readings.append((document, result))
    if not readings:
        raise WalkfoldError(str(empty[0].result))
    _check_pages(readings)
    whole = _joined(readings, options)
    findings = whole.findings + _empty_files([outcome.document.name for outcome in empty])
    return replace(whole, findings=findings, date_order=shown, undelivered=undelivered)


def read_frame(frame: Any, options: ReadOptions) -> Reading:
    """The bars of a pandas frame or series. If nothing names its symbol, that is "series"."""
    return read([Document("the frame", "series", frame)], options)


def _read_all(documents: Sequence[Document], options: ReadOptions) -> list[_Attempt]:
    def outcome(document: Document, table: Table) -> _Attempt:
        try:
            return _Attempt(document, read_table(table, document, options, None))
        except AmbiguousDatesError:
            return _Attempt(document, table)
        except NoRowsError as error:
            return _Attempt(document, error)

    def read_one(document: Document) -> list[_Attempt]:
        return [outcome(*pair) for pair in tables_of(document, options)]

    size = sum(len(d.content) for d in documents if isinstance(d.content, bytes)) / len(documents)
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    each = pool.map if size > _THREADED_BYTES and len(documents) > 1 else map
    try:
        return [outcome for outcomes in each(read_one, documents) for outcome in outcomes]
    finally:
        pool.shutdown(cancel_futures=True)


def _check_pages(readings: list[tuple[Document, Reading]]) -> None:
    """Refuses a page that announces another, unless a last page of its symbols is here too."""
    ended = {s for document, each in readings if not document.more for s in each.bars.symbols}
    for document, reading in readings:
        if document.more and not document.followed and ended.isdisjoint(reading.bars.symbols):
            raise WalkfoldError(
                f"{document.name} is one page of several, as its {document.more!r} shows. Ask for "
                "all bars in one page, save every page in one folder, or fetch the pages in a "
                "python:module:function source."
            )


def _joined(readings: list[tuple[Document, Reading]], options: ReadOptions) -> Reading:
    def part(document: Document, reading: Reading) -> Part:
        # Where a file names its own symbols, only a partition can tell two namesakes apart.
        by_path = reading.guessed or options.symbol
        lineage = tuple(name for name in document.lineage if by_path or "=" in name)
        return Part(document.name, reading.bars, lineage)

    parts = [part(*pair) for pair in readings]
    bars, overlaps = combine(parts)
    if UTC_OFFSET in bars.numbers and len(readings) > 1:
        # A file that is on UTC throughout, as London's are in winter, has no such column.
        hours = np.nan_to_num(bars.numbers[UTC_OFFSET])
        bars = replace(bars, numbers=bars.numbers | {UTC_OFFSET: hours})
    each = [reading for _, reading in readings]
    named = {symbol for one in each if not one.guessed for symbol in one.bars.symbols}
    return Reading(
        bars,
        [finding for one in each for finding in one.findings] + overlaps,
        sum(one.left_out for one in each),
        guessed=frozenset(bars.symbols) - named,
        spans=spans_of(parts),
        unterminated=[end for one in each for end in one.unterminated],
    )


def _empty_files(names: list[str]) -> list[Finding]:
    if not names:
        return []
    count = f"{len(names):,} files hold" if len(names) > 1 else "1 file holds"
    listed = ", ".join(names[:10]) + (", …" if len(names) > 10 else "")
    return [Finding(None, None, "empty_file", f"{count} no rows: {listed}")]
