"""Documents, to one panel of bars: open → find the table → name the columns → parse → check."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from walkfold.engine.bars import Bars, Finding
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.reading import ReadOptions
from walkfold.ingest.containers import tables_of
from walkfold.ingest.document import Document
from walkfold.ingest.merge import upsert
from walkfold.ingest.panel import stack
from walkfold.ingest.reading import Reading
from walkfold.ingest.rows import read_table
from walkfold.ingest.sizes import Size
from walkfold.ingest.times import AmbiguousDatesError, check_timezone

__all__ = ["Reading", "read", "read_frame"]

# Smaller files spend their time in Python, where threads only take turns.
_THREADED_BYTES = 50_000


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
    documents = [each for each in documents if not each.failure]
    if not documents:
        nothing = Bars((), np.zeros(1, np.int64), np.empty(0, np.int64), {})
        return Reading(nothing, [], undelivered=undelivered)

    def read_one(document: Document) -> list[tuple[str, Reading | Callable[..., Reading]]]:
        found: list[tuple[str, Reading | Callable[..., Reading]]] = []
        for stem, table in tables_of(document, options):
            try:
                found.append((table.name, read_table(table, stem, options, None)))
            except AmbiguousDatesError:
                found.append((table.name, partial(read_table, table, stem, options)))
        return found

    size = sum(len(d.content) for d in documents if isinstance(d.content, bytes)) / len(documents)
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    each = pool.map if size > _THREADED_BYTES and len(documents) > 1 else map
    try:
        tried = [pair for pairs in each(read_one, documents) for pair in pairs]
    finally:
        pool.shutdown(cancel_futures=True)
    orders = {r.date_order for _, r in tried if isinstance(r, Reading) and r.date_order}
    shown = next(iter(orders)) if len(orders) == 1 else None
    order = shown if orders else date_order
    named = [(name, r if isinstance(r, Reading) else r(order)) for name, r in tried]
    _check_sizes(named)
    readings = [reading for _, reading in named]
    bars, restated = _combine([reading.bars for reading in readings])
    return Reading(
        bars,
        [finding for reading in readings for finding in reading.findings] + restated,
        sum(reading.left_out for reading in readings),
        date_order=shown,
        undelivered=undelivered,
        guessed=frozenset().union(*(reading.guessed for reading in readings))
        - {document.stem for document in documents if not document.guessed},
        unterminated=[end for reading in readings for end in reading.unterminated],
    )


def read_frame(frame: Any, options: ReadOptions) -> Reading:
    """The bars of a pandas frame or series. If nothing names its symbol, that is "series"."""
    return read([Document("the frame", "series", frame)], options)


def _check_sizes(named: list[tuple[str, Reading]]) -> None:
    if len(named) == 1:
        return
    sizes = [(name, Size.of(reading.bars)) for name, reading in named]
    surest, usual = max(sizes, key=lambda pair: pair[1].steps)
    for name, size in sizes:
        if not size.fits(usual):
            raise WalkfoldError(
                f"{name} has {size} bars, but {surest} has {usual} bars. "
                "Put each bar size in a dataset of its own, with --dataset."
            )


def _combine(parts: list[Bars]) -> tuple[Bars, list[Finding]]:
    """As if each part were ingested in turn, but with a merge only where parts overlap."""
    layers: list[list[Bars]] = []
    seen: dict[str, tuple[int, int, int]] = {}
    for part in parts:
        firsts, lasts = part.ts[part.offsets[:-1]].tolist(), part.ts[part.offsets[1:] - 1].tolist()
        spans = list(zip(part.symbols, firsts, lasts, strict=True))
        layer = 0
        for symbol, first, last in spans:
            if symbol in seen:
                top, start, end = seen[symbol]
                layer = max(layer, top + (first <= end and start <= last))
        for symbol, first, last in spans:
            _, start, end = seen.get(symbol, (0, first, last))
            seen[symbol] = layer, min(start, first), max(end, last)
        if layer == len(layers):
            layers.append([])
        layers[layer].append(part)
    bars, findings = stack(layers[0]), []
    for later in layers[1:]:
        merge = upsert(bars, stack(later))
        bars = merge.bars
        findings += [finding for finding in merge.findings if finding.kind == "restated"]
    return bars, findings
