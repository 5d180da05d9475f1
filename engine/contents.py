"""What a dataset holds at one version: its bars, where each came from, and their restatements."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from walkfold.engine.bars import PRICES, Bars

# The number column with the id of each bar's source. No file can have this header.
SOURCE = "\0source"
# Stands among a source's users for `walkfold ingest`. No experiment has an empty name.
BY_HAND = ""
NO_BARS = Bars((), np.zeros(1, np.int64), np.empty(0, np.int64), {})


@dataclass(frozen=True)
class Source:
    """A file, folder, URL or function, and how it is read."""

    id: int
    name: str  # unique within the dataset
    address: str  # as the user wrote it, without secrets
    key: str  # tells apart URLs that differ only in their query
    options: dict[str, Any]
    users: tuple[str, ...]  # the experiments that name it. With none, it is kept as it is
    # Whether the dataset has bars of it that its last delivery lacked.
    has_history: bool = False
    date_order: str | None = None
    numbers: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    aliases: dict[str, str] = field(default_factory=dict)
    # Format 1 did not record sources, so its bars have one that stands for all these addresses.
    stands_for: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Restatement:
    """A symbol's bars up to `through`, inclusive, were multiplied by these factors."""

    symbol: str
    through: int
    source: int
    price: float = 1.0
    adj_close: float = 1.0
    volume: float = 1.0

    @property
    def factors(self) -> Mapping[str, float]:
        every = dict.fromkeys(PRICES, self.price) | {
            "adj_close": self.adj_close,
            "volume": self.volume,
        }
        return {name: factor for name, factor in every.items() if factor != 1}


@dataclass(frozen=True, eq=False)
class Contents:
    # With the column SOURCE. The first layer is the dataset. Where a bar is not just one source's
    # row, as two sources have it, the other layers hold each source's own.
    layers: tuple[Bars, ...] = (NO_BARS,)
    # Where two have the same bar, the later one wins.
    sources: tuple[Source, ...] = ()
    restatements: tuple[Restatement, ...] = ()

    @cached_property
    def bars(self) -> Bars:
        return without_source(self.layers[0])


def address_of(source: str) -> str:
    """A source as it may be shown and stored."""
    return without_secrets(source) if re.match(r"\w\w+:", source) else os.path.normpath(source)


def without_secrets(source: str) -> str:
    if not re.match(r"(?i)https?://", source):
        return source
    return re.sub(r"(?<=://)[^/]*@", "", re.split("[?#]", source)[0])


def without_source(bars: Bars) -> Bars:
    return replace(bars, numbers={n: v for n, v in bars.numbers.items() if n != SOURCE})


def restated(bars: Bars, restatements: Iterable[Restatement]) -> Bars:
    places, numbers = {symbol: i for i, symbol in enumerate(bars.symbols)}, dict(bars.numbers)
    for each in restatements:
        if (index := places.get(each.symbol)) is None:
            continue
        start, end = bars.offsets[index : index + 2]
        end = start + bars.ts[start:end].searchsorted(each.through, "right")
        for name in each.factors.keys() & numbers.keys():
            if numbers[name] is bars.numbers[name]:
                numbers[name] = numbers[name].copy()
            numbers[name][start:end] *= each.factors[name]
    return replace(bars, numbers=numbers)
