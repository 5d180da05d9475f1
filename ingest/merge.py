"""Upserts new bars into stored ones."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from walkfold.engine.arrays import Bools, Floats, Ints, offsets_of
from walkfold.engine.bars import FIELDS, Bars, Finding, as_text
from walkfold.engine.errors import WalkfoldError
from walkfold.ingest.panel import differs, fields_first
from walkfold.ingest.restatement import restatement
from walkfold.ingest.sizes import Size

# A symbol with more revised bars than this gets one finding for them all.
MAX_FINDINGS = 10


@dataclass(frozen=True, eq=False)
class Merge:
    bars: Bars
    added: Bools
    revised: Bools
    findings: list[Finding]


def upsert(stored: Bars | None, new: Bars) -> Merge:
    """Bars and columns that `new` lacks stay. Older bars follow a restatement of recent ones."""
    if stored is None or not len(stored):
        return Merge(_bridged(new), np.ones(len(new), bool), np.zeros(len(new), bool), [])
    if len(new) and not (size := Size.of(new)).fits(usual := Size.of(stored)):
        raise WalkfoldError(
            f"The new bars are {size}, but the dataset holds {usual} bars. "
            "Put each bar size in a dataset of its own, with --dataset."
        )
    old, places, added = _make_room(stored, new)
    numbers = {name: values.copy() for name, values in old.numbers.items()}
    labels = {name: values.copy() for name, values in old.labels.items()}
    for target, source in ((numbers, new.numbers), (labels, new.labels)):
        for name, values in source.items():
            given = _given(new, name, values)
            target[name][places[given]] = values[given]
    bars = replace(old, numbers=numbers, labels=labels)
    if "close" in new.numbers:
        _follow_close(old, bars, new, places)
    changed = _changed(old, bars, places[~added[places]])
    findings = _revisions(old, bars, changed)
    revised = np.zeros(len(bars), dtype=bool)
    revised[changed] = True
    if "close" in new.numbers:
        findings += _restate(old, bars, new, places, added, revised)
    bridged = _bridged(bars)
    if bridged is not bars:
        revised |= differs(bridged.numbers["adj_close"], numbers["adj_close"]) & ~added
    return Merge(bridged, added, revised, findings)


def _make_room(stored: Bars, new: Bars) -> tuple[Bars, Ints, Bools]:
    """The stored bars with blanks for what is new, each new bar's place, and the blank rows."""
    symbols = sorted({*stored.symbols, *new.symbols})
    ranks = {symbol: rank for rank, symbol in enumerate(symbols)}
    sizes = np.zeros(len(symbols), dtype=np.int64)
    sizes[[ranks[symbol] for symbol in stored.symbols]] = np.diff(stored.offsets)
    starts = offsets_of(sizes)
    before, fresh = np.empty(len(new), dtype=np.int64), np.ones(len(new), dtype=bool)
    for index, symbol in enumerate(new.symbols):
        rank, rows = ranks[symbol], slice(*new.offsets[index : index + 2])
        known = stored.ts[starts[rank] : starts[rank + 1]]
        at = np.searchsorted(known, new.ts[rows])
        before[rows] = starts[rank] + at
        if len(known):
            fresh[rows] = known.take(at, mode="clip") != new.ts[rows]
        sizes[rank] += np.count_nonzero(fresh[rows])
    places = before + np.cumsum(fresh) - fresh
    added = np.zeros(sizes.sum(), dtype=bool)
    added[places[fresh]] = True
    kept = ~added

    def spread(values: NDArray[Any] | None, blank: float | None) -> NDArray[Any]:
        wider = np.full(len(added), blank)
        if values is not None:
            wider[kept] = values
        return wider

    ts = spread(stored.ts, 0)
    ts[places] = new.ts
    names = fields_first([*stored.numbers, *new.numbers])
    numbers = {name: spread(stored.numbers.get(name), np.nan) for name in names}
    labels = {name: spread(stored.labels.get(name), None) for name in stored.labels | new.labels}
    aliases = stored.aliases | new.aliases
    return Bars(tuple(symbols), offsets_of(sizes), ts, numbers, labels, aliases), places, added


def _given(new: Bars, name: str, values: NDArray[Any]) -> Bools | slice:
    """The rows that have a say. A symbol with no value came from a file without the column."""
    known = np.not_equal(values, np.array(None)) if values.dtype == object else ~np.isnan(values)
    if known.all():
        return slice(None)
    if name == "adj_close":
        return np.asarray(known)
    return np.asarray(np.logical_or.reduceat(known, new.offsets[:-1])[new.owner])


def _follow_close(old: Bars, bars: Bars, new: Bars, places: Ints) -> None:
    """A close corrected without its adj_close takes that along, or it would have no effect."""
    if "adj_close" not in bars.numbers:
        return
    rows = places[np.isnan(new.numbers["adj_close"])] if "adj_close" in new.numbers else places
    was, now = old.numbers["close"][rows], bars.numbers["close"][rows]
    moved = (was > 0) & (now > 0) & (was != now)
    bars.numbers["adj_close"][rows[moved]] *= now[moved] / was[moved]


def _changed(old: Bars, bars: Bars, overlap: Ints) -> Ints:
    changed = np.zeros(len(overlap), dtype=bool)
    for was, now in ((old.numbers, bars.numbers), (old.labels, bars.labels)):
        for name in now:
            changed |= differs(was[name][overlap], now[name][overlap])
    return overlap[changed]


def _revisions(old: Bars, bars: Bars, rows: Ints) -> list[Finding]:
    was, now = old.numbers | old.labels, bars.numbers | bars.labels

    def changes(row: int) -> str:
        names = [name for name in now if differs(was[name][row], now[name][row])]
        return ", ".join(f"{name} {was[name][row]} → {now[name][row]}" for name in names[:6])

    findings = []
    for symbol, own in zip(
        bars.symbols, np.split(rows, rows.searchsorted(bars.offsets[1:-1])), strict=True
    ):
        if len(own) > MAX_FINDINGS:
            last = as_text(bars.ts[own[-1]])
            detail = f"{len(own):,} bars up to {last} changed; this one: {changes(own[0])}"
            findings.append(Finding(symbol, int(bars.ts[own[0]]), "revised", detail))
        else:
            findings += [Finding(symbol, int(bars.ts[row]), "revised", changes(row)) for row in own]
    return findings


def _restate(
    old: Bars, bars: Bars, new: Bars, places: Ints, added: Bools, revised: Bools
) -> list[Finding]:
    """Rescales, in `bars`, the stored bars that a restating source no longer holds."""
    names = [name for name in FIELDS if name in new.numbers]
    findings = []
    for index, symbol in enumerate(new.symbols):
        own = places[new.offsets[index] : new.offsets[index + 1]]
        overlap = own[~added[own]]
        if not len(overlap) or not revised[overlap[0]]:
            continue
        start = bars.offsets[bars.offsets.searchsorted(own[0], side="right") - 1]
        if own[0] == start:
            continue
        ratios, run = restatement(
            {name: old.numbers[name][own[0] - 1] for name in names},
            {name: old.numbers[name][overlap] for name in names},
            {name: bars.numbers[name][overlap] for name in names},
        )
        ratios = {name: ratio for name, ratio in ratios.items() if name in bars.numbers}
        if not ratios:
            continue
        older = np.setdiff1d(np.arange(start, overlap[run - 1]), own, assume_unique=True)
        for name, ratio in ratios.items():
            bars.numbers[name][older] *= ratio
        revised[older] = True
        shown = [name for name in ("close", "adj_close", "volume") if name in ratios]
        detail = (
            f"the source restated its recent bars, as after a split or dividend, so {len(older):,} "
            f"older bars were rescaled: {', '.join(f'{n} × {ratios[n]:.6g}' for n in shown)}"
        )
        findings.append(Finding(symbol, int(bars.ts[overlap[0]]), "restated", detail))
    return findings


def _bridged(bars: Bars) -> Bars:
    """Fills the holes in a symbol's adj_close, where falling back on the close would be a jump.

    A hole takes the adjustment of the bar before it, or at the start that of the first to have one.
    """
    adjusted, close = bars.numbers.get("adj_close"), bars.numbers.get("close")
    if adjusted is None or close is None or not (holes := np.isnan(adjusted)).any():
        return bars
    filled: Floats = adjusted.copy()
    for owner in np.flatnonzero(np.logical_or.reduceat(holes, bars.offsets[:-1])):
        start, end = bars.offsets[owner : owner + 2]
        known = start + np.flatnonzero((adjusted[start:end] > 0) & (close[start:end] > 0))
        if len(known):
            rows = start + np.flatnonzero(holes[start:end])
            nearest = known[np.maximum(known.searchsorted(rows) - 1, 0)]
            filled[rows] = close[rows] * (adjusted[nearest] / close[nearest])
    return replace(bars, numbers=bars.numbers | {"adj_close": filled})
