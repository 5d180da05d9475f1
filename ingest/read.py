"""Documents, to one panel of bars: open → find the table → name the columns → parse → check."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from walkfold.engine.bars import Bars, Finding
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.reading import ReadOptions
from walkfold.ingest.containers import tables_of
from walkfold.ingest.document import Document
from walkfold.ingest.merge import upsert
from walkfold.ingest.panel import stack
from walkfold.ingest.rows import Reading, read_table
from walkfold.ingest.sizes import Size
from walkfold.ingest.times import check_timezone

__all__ = ["Reading", "read", "read_frame"]

# Smaller files spend their time in Python, where threads only take turns.
_THREADED_BYTES = 50_000


def read(documents: Sequence[Document], options: ReadOptions) -> Reading:
    """All the documents' bars, or a refusal. Where two have the same bar, the later one wins."""
    if not documents:
        raise WalkfoldError("There is nothing to read. Name at least one source.")
    if options.timezone is not None:
        check_timezone(options.timezone)

    def read_one(document: Document) -> list[tuple[str, Reading]]:
        tables = tables_of(document, options)
        return [(table.name, read_table(table, stem, options)) for stem, table in tables]

    size = sum(len(d.content) for d in documents if isinstance(d.content, bytes)) / len(documents)
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    each = pool.map if size > _THREADED_BYTES and len(documents) > 1 else map
    try:
        named = [pair for pairs in each(read_one, documents) for pair in pairs]
    finally:
        pool.shutdown(cancel_futures=True)
    _check_sizes(named)
    readings = [reading for _, reading in named]
    bars, restated = _combine([reading.bars for reading in readings])
    findings = [finding for reading in readings for finding in reading.findings]
    return Reading(bars, findings + restated, sum(reading.left_out for reading in readings))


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
