"""Joins the bars of a delivery's files, so that none overwrites another unseen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np

from walkfold.engine.bars import Bars, Finding, as_text
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.stacking import rows_of, stack
from walkfold.ingest.merge import check_sizes, upsert


@dataclass(frozen=True)
class Part:
    """The bars of one table."""

    name: str
    bars: Bars
    # Parts of one lineage may correct each other. Those of two must agree to be one symbol.
    lineage: tuple[str, ...]


def combine(parts: Sequence[Part]) -> tuple[Bars, list[Finding]]:
    """As if each part were ingested in turn, but with a merge only where parts overlap."""
    check_sizes([(part.name, part.bars) for part in parts])
    first, *later = _layers(parts)
    if later:
        _check_namesakes(parts)
    bars = stack([part.bars for part in first])
    restated, overlaps = [], {}
    for layer in later:
        merge = upsert(bars, stack([part.bars for part in layer]))
        bars = merge.bars
        names = {symbol: part.name for part in layer for symbol in part.bars.symbols}
        for finding in merge.findings:
            if finding.kind == "restated":
                restated.append(finding)
            elif finding.kind == "revised" and finding.symbol:
                detail = f"{names[finding.symbol]} overrules an earlier file: {finding.detail}"
                overlaps[finding.symbol] = replace(finding, kind="overlap", detail=detail)
    return bars, [*restated, *overlaps.values()]


def spans_of(parts: Sequence[Part]) -> dict[str, list[tuple[int, int]]]:
    """The first and last time in each part, of the symbols that are in several."""
    spans: dict[str, list[tuple[int, int]]] = {}
    for part in parts:
        for symbol, first, last in _spans(part.bars):
            spans.setdefault(symbol, []).append((first, last))
    return {symbol: each for symbol, each in spans.items() if len(each) > 1}


def _spans(bars: Bars) -> list[tuple[str, int, int]]:
    firsts, lasts = bars.ts[bars.offsets[:-1]].tolist(), bars.ts[bars.offsets[1:] - 1].tolist()
    return list(zip(bars.symbols, firsts, lasts, strict=True))


def _layers(parts: Sequence[Part]) -> list[list[Part]]:
    """The parts in groups that do not overlap, each after those that it overrules."""
    layers: list[list[Part]] = []
    seen: dict[str, tuple[int, int, int]] = {}
    for part in parts:
        spans = _spans(part.bars)
        layer = 0
        for symbol, first, last in spans:
            if symbol in seen:
                top, start, end = seen[symbol]
                overlaps = first <= end and start <= last
                layer = max(layer, top + 1 if overlaps else top)
        for symbol, first, last in spans:
            _, start, end = seen.get(symbol, (0, first, last))
            seen[symbol] = layer, min(start, first), max(end, last)
        if layer == len(layers):
            layers.append([])
        layers[layer].append(part)
    return layers


def _check_namesakes(parts: Sequence[Part]) -> None:
    by_symbol: dict[str, dict[tuple[str, ...], list[Part]]] = {}
    for part in parts:
        for symbol in part.bars.symbols:
            by_symbol.setdefault(symbol, {}).setdefault(part.lineage, []).append(part)
    for symbol, lineages in by_symbol.items():
        for ours, theirs in combinations(lineages.values(), 2):
            for one, other in product(ours, theirs):
                if (ts := _disagreement(symbol, one.bars, other.bars)) is not None:
                    raise WalkfoldError(
                        f"{one.name} and {other.name} both read as the symbol {symbol!r}, and "
                        f"their bars conflict from {as_text(ts)}. Name each file after its symbol, "
                        "put it in a folder such as symbol=AAA, or give it a symbol column. If "
                        "one corrects the other, put both in one folder."
                    )


def _disagreement(symbol: str, one: Bars, other: Bars) -> int | None:
    """The first shared time, if the two differ by more than some corrected bars."""
    ours, theirs = rows_of(one, symbol), rows_of(other, symbol)
    name = next((n for n in ("close", *one.numbers) if n in one.numbers and n in other.numbers), "")
    shared, i, j = np.intersect1d(one.ts[ours], other.ts[theirs], True, return_indices=True)
    if not (name and len(shared)):
        return None
    # Where files only touch, the earlier may end in a bar that was not final.
    touch = len(shared) < min(5, len(one.ts[ours]), len(other.ts[theirs]))
    values = one.numbers[name][ours][i], other.numbers[name][theirs][j]
    agree = np.isclose(*values, rtol=0.05 if touch else 1e-6, atol=0, equal_nan=True)
    return int(shared[np.argmin(agree)]) if agree.mean() < 0.5 else None
