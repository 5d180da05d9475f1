"""The file of one version of a dataset: what changed from the version before."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from walkfold.engine.arrays import Bools, Floats, offsets_of
from walkfold.engine.bars import FIELDS, Bars
from walkfold.engine.changes import Changes, differs
from walkfold.engine.contents import NO_BARS, SOURCE, Contents, Restatement, Source, restated
from walkfold.engine.stacking import stack
from walkfold.storage import columns
from walkfold.storage.data_schema import VERSIONS
from walkfold.storage.files import write_parquet

_GROUP_ROWS = 1 << 20


@dataclass(frozen=True)
class Version:
    """A line of a dataset's log."""

    dataset: str
    number: int
    stored_at: int
    action: str
    added: int = 0
    revised: int = 0
    deleted: int = 0
    restated: int = 0  # symbols
    # The version whose contents this one brought back.
    restores: int | None = None
    # The version that its file builds on, and that one's checksum.
    parent: int = 0
    parent_checksum: str = ""

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(**_header(path)["version"])


def write_version(
    path: Path, version: Version, before: Contents, after: Contents, applied: Sequence[Restatement]
) -> str:
    """`applied` rescale the bars of `before`, which are then not stored again. Gives a checksum."""
    same = [a == b for a, b in zip(before.restatements, after.restatements, strict=False)]
    known = [*same, False].index(False)
    sections = list(_sections(before, after, applied))
    header = {
        "version": asdict(version),
        "sources": None if after.sources == before.sources else [*map(asdict, after.sources)],
        "restatements": [known, [*map(asdict, after.restatements[known:])]],
        "applied": [*map(asdict, applied)],
        "columns": [[*after.layers[0].numbers], [*after.bars.labels], after.bars.aliases],
        "sections": [
            (s.change, s.layer, s.bars.symbols, s.bars.offsets.tolist()) for s in sections
        ],
    }
    tables = [each.table(version, after) for each in (*sections, _factors(applied))]
    ends = offsets_of([len(table) for table in tables]).tolist()
    groups = sorted({*ends, *range(0, ends[-1], _GROUP_ROWS)})
    table = pa.concat_tables(tables).replace_schema_metadata({"walkfold": json.dumps(header)})
    return write_parquet(path, table, groups)


def read_versions(paths: Sequence[Path]) -> Contents:
    """Of files that each build on the one before, the first on nothing."""
    layers: dict[int, list[Bars]] = {0: []}
    sources: tuple[Source, ...] = ()
    restatements: list[Restatement] = []
    for path in paths:
        header = _header(path)
        if header["sources"] is not None:
            sources = tuple(_source(values) for values in header["sources"])
        known, more = header["restatements"]
        restatements[known:] = [Restatement(**values) for values in more]
        if applied := [Restatement(**values) for values in header["applied"]]:
            layers[0] = [restated(part, applied) for part in layers[0]]
        for layer, bars in _read_sections(path, header):
            layers.setdefault(layer, []).append(bars)
    panels = [overlaid(layers[layer], *header["columns"]) for layer in sorted(layers)]
    return Contents((panels[0], *filter(len, panels[1:])), sources, tuple(restatements))


def bars_table(dataset: str, bars: Bars) -> pa.Table:
    """As the first version of a dataset that is not stored."""
    return _Change("bar", 0, bars).table(Version(dataset, 1, 0, ""), Contents((bars,)))


@dataclass(frozen=True, eq=False)
class _Change:
    change: str
    layer: int
    bars: Bars
    replaces: Bools | bool = False
    correction: Floats | None = None

    def table(self, version: Version, contents: Contents) -> pa.Table:
        bars, n = self.bars, len(self.bars)
        zeros = np.zeros(n, np.int32)
        ids = bars.numbers[SOURCE].astype(np.int32) if SOURCE in bars.numbers else zeros - 1
        names = {each.id: each.name for each in contents.sources}
        extra = {k: v for k, v in bars.numbers.items() if k not in (*FIELDS, SOURCE)}
        values = np.column_stack(list(extra.values())).ravel() if extra else np.empty(0)
        labels = (
            np.column_stack([*bars.labels.values()]).ravel() if bars.labels else np.empty(0, object)
        )
        unknown = pa.nulls(n, pa.float64())
        return columns.table(
            VERSIONS,
            {name: bars.numbers.get(name, unknown) for name in FIELDS}
            | {
                "dataset": columns.coded([version.dataset], zeros),
                "symbol": columns.coded(bars.symbols, bars.owner),
                "change": columns.coded([self.change], zeros),
                "source": columns.coded(
                    [names.get(i, "") for i in range(ids.max(initial=0) + 1)], ids
                ),
                "ts": bars.ts,
                "stored_at": np.full(n, version.stored_at),
                "correction": unknown if self.correction is None else self.correction,
                "source_id": ids,
                "layer": zeros + self.layer,
                "version": zeros + version.number,
                "replaces": pa.array(
                    zeros + version.number, mask=~np.broadcast_to(self.replaces, n)
                ),
                "extra": _map(list(extra), columns.column(values, pa.float64()), n),
                "labels": _map(list(bars.labels), columns.texts(labels.tolist()), n),
            },
        )


def _sections(
    before: Contents, after: Contents, applied: Sequence[Restatement]
) -> Iterator[_Change]:
    olds = (restated(before.layers[0], applied), *before.layers[1:])
    for layer, (old, new) in enumerate(zip_longest(olds, after.layers, fillvalue=NO_BARS)):
        changes = Changes.between(old, new)
        if (rows := changes.added | changes.revised).any():
            correction = _corrections(old, new, changes)
            correction = None if correction is None else correction[rows]
            yield _Change("bar", layer, new.where(rows), changes.revised[rows], correction)
        if changes.deleted.any():
            gone = replace(old, numbers={}, labels={}).where(changes.deleted)
            yield _Change("deleted", layer, gone, replaces=True)


def _corrections(old: Bars, new: Bars, changes: Changes) -> Floats | None:
    """The ratio of each corrected close to the stored one. A whole history is only rescaled."""
    if not changes.revised.any() or "close" not in old.numbers.keys() & new.numbers.keys():
        return None
    was, now = old.numbers["close"][changes.places], new.numbers["close"]
    moved = changes.revised & differs(was, now) & (was > 0) & (now > 0)
    moved &= ~moved[new.offsets[:-1]][new.owner]
    return np.asarray(np.divide(now, was, out=np.full(len(now), np.nan), where=moved))


def _factors(applied: Sequence[Restatement]) -> _Change:
    """For the views. Each is a symbol of one bar, with the factors for its values."""
    numbers = {name: np.array([e.factors.get(name, 1.0) for e in applied]) for name in FIELDS}
    through = np.array([each.through for each in applied], dtype=np.int64)
    symbols = tuple(each.symbol for each in applied)
    return _Change("restated", 0, Bars(symbols, np.arange(len(applied) + 1), through, numbers))


def _map(keys: list[str], values: pa.Array, n: int) -> pa.Array:
    kind = pa.map_(pa.string(), values.type)
    if not keys:
        return pa.nulls(n, kind)
    names = columns.texts(keys).take(np.tile(np.arange(len(keys), dtype=np.int32), n))
    return pa.MapArray.from_arrays(np.arange(n + 1) * len(keys), names, values)


def _header(path: Path) -> dict[str, Any]:
    return dict(json.loads(pq.read_metadata(path).metadata[b"walkfold"]))


def _source(values: dict[str, Any]) -> Source:
    values |= {name: tuple(value) for name, value in values.items() if isinstance(value, list)}
    return Source(**values)


def _read_sections(path: Path, header: dict[str, Any]) -> Iterator[tuple[int, Bars]]:
    numbers, labels, _ = header["columns"]
    maps = {"extra": {*numbers} - {*FIELDS, SOURCE}, "labels": labels}
    wanted = ["ts", "source_id", *({*FIELDS} & {*numbers}), *(k for k, v in maps.items() if v)]
    with pq.ParquetFile(path) as file:
        table, start = file.read(wanted), 0
    for change, layer, symbols, offsets in header["sections"]:
        rows, start = table.slice(start, offsets[-1]), start + offsets[-1]
        if change == "bar":
            yield layer, bars_of_table(rows, symbols, offsets, numbers, labels)
        else:
            yield layer, bars_of_table(rows, symbols, offsets, [], [])


def bars_of_table(
    table: pa.Table, symbols: list[str], offsets: list[int], numbers: list[str], labels: list[str]
) -> Bars:
    def unmapped(column: str, names: list[str]) -> dict[str, Any]:
        if not names:
            return {}
        entries = table[column].combine_chunks()
        values = np.asarray(entries.items[entries.offsets[0].as_py() : entries.offsets[-1].as_py()])
        return dict(zip(names, values.reshape(len(table), -1).T, strict=True))

    stored = unmapped("extra", [name for name in numbers if name not in (*FIELDS, SOURCE)])
    for name in {*numbers} - stored.keys():
        stored[name] = table["source_id" if name == SOURCE else name]
    return Bars(
        tuple(symbols),
        np.array(offsets, dtype=np.int64),
        columns.to_numpy(table["ts"]).copy(),
        {name: np.array(stored[name], dtype=np.float64) for name in numbers},
        unmapped("labels", labels),
    )


def overlaid(
    parts: list[Bars], numbers: list[str], labels: list[str], aliases: dict[str, str]
) -> Bars:
    """The parts as one panel with just these columns."""
    bars = stack(parts or [NO_BARS])

    def chosen(given: dict[str, Any], names: list[str], blank: float | None) -> dict[str, Any]:
        return {name: given[name] if name in given else np.full(len(bars), blank) for name in names}

    return replace(
        bars,
        numbers=chosen(bars.numbers, numbers, np.nan),
        labels=chosen(bars.labels, labels, None),
        aliases=aliases,
    )
