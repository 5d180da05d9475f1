"""Sorting and joining the arrays of a panel."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

import numpy as np

from walkfold.engine.arrays import Ints, offsets_of
from walkfold.engine.bars import FIELDS, Bars


def sort_order(owner: Ints, ts: Ints) -> Ints | slice:
    """What sorts rows by symbol and then time, stably. Most files are nearly there."""

    def in_time(order: Ints | slice) -> bool:
        times, owners = ts[order], owner[order]
        return bool(((times[1:] >= times[:-1]) | (owners[1:] != owners[:-1])).all())

    order: Ints | slice = slice(None)
    if (owner[1:] < owner[:-1]).any():
        # NumPy sorts short integers in linear time.
        order = np.argsort(owner.astype(np.min_scalar_type(owner.max())), kind="stable")
    return order if in_time(order) else np.lexsort((ts, owner))


def rows_of(bars: Bars, symbol: str) -> slice:
    """Empty if the bars lack the symbol."""
    first, end = bisect_left(bars.symbols, symbol), bisect_right(bars.symbols, symbol)
    return slice(int(bars.offsets[first]), int(bars.offsets[end]))


def fields_first(names: Iterable[str]) -> list[str]:
    unique = dict.fromkeys(names)
    return [*(name for name in FIELDS if name in unique), *(n for n in unique if n not in FIELDS)]


def stack(parts: Sequence[Bars]) -> Bars:
    """One panel. A later part replaces the bars that it shares, or with no column deletes them."""
    if len(parts) == 1:
        return parts[0]
    symbols = sorted({symbol for part in parts for symbol in part.symbols})
    ranks = {symbol: rank for rank, symbol in enumerate(symbols)}
    owner = np.repeat(
        np.array([ranks[symbol] for part in parts for symbol in part.symbols], dtype=np.int64),
        np.concatenate([np.diff(part.offsets) for part in parts]),
    )
    ts = np.concatenate([part.ts for part in parts])
    order = sort_order(owner, ts)
    deletes = [not (part.numbers or part.labels) for part in parts]
    dropped = np.repeat(deletes, [len(part) for part in parts])[order]
    dropped[:-1] |= (np.diff(ts[order]) == 0) & (np.diff(owner[order]) == 0)
    if dropped.any():
        order = np.arange(len(ts))[order][~dropped]
    sizes = np.bincount(owner[order], minlength=len(symbols))

    def join(tables: list[dict[str, Any]], blank: float | None) -> dict[str, Any]:
        return {
            name: np.concatenate(
                [
                    table.get(name, np.broadcast_to(np.array(blank), len(part)))
                    for table, part in zip(tables, parts, strict=True)
                ]
            )[order]
            for name in fields_first(name for table in tables for name in table)
        }

    return Bars(
        symbols=tuple(compress(symbols, sizes)),
        offsets=offsets_of(sizes[sizes > 0]),
        ts=ts[order],
        numbers=join([part.numbers for part in parts], np.nan),
        labels=join([part.labels for part in parts], None),
        aliases={alias: name for part in parts for alias, name in part.aliases.items()},
    )
