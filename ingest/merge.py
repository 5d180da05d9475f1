"""Merges deliveries into a dataset, symbol by symbol."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from walkfold.engine.arrays import Bools, Ints
from walkfold.engine.bars import Bars, Finding
from walkfold.engine.changes import rows_by_symbol
from walkfold.engine.contents import SOURCE, Contents, Restatement, Source
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.stacking import stack
from walkfold.ingest import merge_findings
from walkfold.ingest.history import Headers, History, headers_of, joined, panel_of
from walkfold.ingest.reading import Reading
from walkfold.ingest.revision import Delivered, Revision
from walkfold.ingest.sizes import Size


@dataclass(frozen=True, eq=False)
class Merge:
    contents: Contents
    # The restatements that rescaled stored bars.
    applied: list[Restatement]
    findings: list[Finding]

    @property
    def bars(self) -> Bars:
        return self.contents.bars


def merge(
    before: Contents,
    sources: Sequence[Source],
    readings: Mapping[int, Reading],
    drop: Callable[[str, History], Bools] | None = None,
) -> Merge:
    """The dataset with only these `sources`, and with their `readings`, by id.

    `drop` marks the rows of a symbol that leave.
    """
    by_id = {each.id: _with_headers(each, readings.get(each.id)) for each in sources}
    headers = headers_of(list(by_id.values()))
    asked = set(readings)
    readings = {i: reading for i, reading in readings.items() if len(reading.bars)}
    _check_sizes(before, by_id, readings)
    if not len(before.bars) and (alone := _side_by_side(readings, headers)):
        return Merge(Contents((alone,), tuple(by_id.values())), [], [])

    precedence = np.zeros(max(by_id, default=0) + 1, dtype=np.int64)
    precedence[list(by_id)] = np.arange(len(by_id))
    recorded = defaultdict(list)
    for each in (kept := [each for each in before.restatements if each.source in by_id]):
        recorded[each.symbol].append(each)
    layers: dict[int, dict[str, History]] = defaultdict(dict)
    applied, findings, present, with_history = [], [], set(), set()
    for symbol, parts, deliveries in _by_symbol(before, by_id, readings, headers):
        stored = joined([part[np.isin(part.source, list(by_id))] for part in parts], precedence)
        stored = stored[~drop(symbol, stored)] if drop else stored
        revision = Revision(symbol, stored, by_id, precedence, recorded[symbol])
        if deliveries:
            revision.receive(deliveries)
            guessed = [d.source.id for d in deliveries if symbol in readings[d.source.id].guessed]
            findings += merge_findings.of_revision(stored, revision, guessed)
            kept += revision.found
            applied += revision.applied
        counts = np.bincount(revision.history.source.astype(np.int64), minlength=len(precedence))
        present.update(np.flatnonzero(counts).tolist())
        for delivery in deliveries:
            counts[delivery.source.id] -= len(delivery.rows)
        with_history.update(np.flatnonzero(counts > 0).tolist())
        for depth, layer in enumerate(_layers(revision.history)):
            layers[depth][symbol] = layer
    after = tuple(
        replace(each, has_history=i in with_history) if i in asked else each
        for i, each in by_id.items()
        if i in present or i in asked
    )
    panels = [panel_of(layers.pop(depth, {}), headers) for depth in range(max(len(layers), 1))]
    return Merge(Contents(tuple(panels), after, tuple(kept)), applied, findings)


def upsert(stored: Bars, new: Bars) -> Merge:
    """Of two panels with no dataset behind them, such as two files of a folder."""
    sources = [Source(i, name, name, name, {}, ()) for i, name in enumerate(("earlier", "later"))]
    first = merge(Contents(), sources[:1], {0: Reading(stored, [])}).contents
    return merge(first, [*first.sources, sources[1]], {1: Reading(new, [])})


def _with_headers(source: Source, reading: Reading | None) -> Source:
    if reading is None:
        return source
    return replace(
        source,
        numbers=tuple(dict.fromkeys((*source.numbers, *reading.bars.numbers))),
        labels=tuple(dict.fromkeys((*source.labels, *reading.bars.labels))),
        aliases=source.aliases | reading.bars.aliases,
        date_order=reading.date_order or source.date_order,
    )


def _check_sizes(
    before: Contents, sources: Mapping[int, Source], readings: Mapping[int, Reading]
) -> None:
    panels = [(sources[i].name, reading.bars) for i, reading in readings.items()]
    if panels and len(stored := before.layers[0]):
        staying = replace(stored, numbers={}, labels={})
        if len(staying := staying.where(np.isin(stored.numbers[SOURCE], list(sources)))):
            panels.append(("the dataset", staying))
    check_sizes(panels)


def check_sizes(panels: Sequence[tuple[str, Bars]]) -> None:
    if len(panels) < 2:
        return
    sizes = [(name, Size.of(bars)) for name, bars in panels]
    surest, usual = max(sizes, key=lambda pair: pair[1].steps)
    for name, size in sizes:
        if not size.fits(usual):
            raise WalkfoldError(
                f"{name} has {size} bars, but {surest} has {usual} bars. "
                "Put each bar size in a dataset of its own, with --dataset."
            )


def _sourced(bars: Bars, source: int) -> Bars:
    ids = np.broadcast_to(np.float64(source), len(bars))
    return replace(bars, numbers=bars.numbers | {SOURCE: ids})


def _side_by_side(readings: Mapping[int, Reading], headers: Headers) -> Bars | None:
    """The usual first delivery, which has nothing to merge, and so needs no copy of each symbol."""
    panels = [_sourced(reading.bars, i) for i, reading in readings.items()]
    symbols = [symbol for panel in panels for symbol in panel.symbols]
    holes = (np.isnan(panel.numbers.get("adj_close", 0.0)).any() for panel in panels)
    if not panels or len(set(symbols)) < len(symbols) or any(holes):
        return None
    bars = stack(panels)
    if bars.numbers.keys() != {*headers.numbers} or bars.labels.keys() != {*headers.labels}:
        return None
    return replace(bars, numbers={name: bars.numbers[name] for name in headers.numbers})


def _by_symbol(
    before: Contents,
    sources: Mapping[int, Source],
    readings: Mapping[int, Reading],
    headers: Headers,
) -> Iterator[tuple[str, list[History], list[Delivered]]]:
    """Each symbol's stored rows as its sources gave them, and its deliveries."""
    stored = [(layer, rows_by_symbol(layer)) for layer in before.layers]
    delivered: dict[str, list[tuple[int, Bars, slice]]] = defaultdict(list)
    withheld: dict[tuple[int, str], list[int]] = defaultdict(list)
    for i, reading in readings.items():
        bars = _sourced(reading.bars, i)
        for symbol, rows in rows_by_symbol(bars).items():
            delivered[symbol].append((i, bars, rows))
        for symbol, ts in reading.withheld:
            withheld[i, symbol].append(ts)
    for symbol in sorted({*before.bars.symbols, *delivered}):
        visible, *hidden = (
            History.of(layer, places.get(symbol, slice(0)), headers) for layer, places in stored
        )
        if hidden:  # the first of these has a row for every time that any has
            visible = visible[~np.isin(visible.ts, hidden[0].ts)]
        deliveries = [
            Delivered(
                sources[i],
                History.of(bars, rows, headers),
                _spans(readings[i], symbol, bars.ts[rows]),
                withheld.get((i, symbol), ()),
            )
            for i, bars, rows in delivered[symbol]
        ]
        yield symbol, [visible, *hidden], deliveries


def _spans(reading: Reading, symbol: str, ts: Ints) -> Ints:
    """A file whose last row was held back has no known end, and so deletes nothing."""
    spans = np.array(reading.spans.get(symbol, [(ts[0], ts[-1])])).clip(ts[0], None)
    return np.where(spans[:, 1:] > ts[-1], spans[:, :1], spans)


def _layers(history: History) -> Iterator[History]:
    """The symbol's bars; then, where those are not plainly one source's rows, each source's."""
    yield (bars := (resolved := history.resolved()).bridged())
    if bars is history:
        return
    place = bars.ts.searchsorted(history.ts)
    plain = (np.bincount(place) == 1) & ~bars.changed_from(resolved)
    hidden = history[~plain[place]]
    depth = np.arange(len(hidden)) - hidden.ts.searchsorted(hidden.ts)
    yield from (hidden[depth == each] for each in range(depth.max(initial=-1) + 1))
