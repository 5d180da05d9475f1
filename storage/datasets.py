"""Stored bars. Each version is one file of the bars that it added or revised."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_hexdigest

from walkfold.engine.arrays import Bools, Ints, Objects, offsets_of
from walkfold.engine.bars import FIELDS, Bars, Finding
from walkfold.storage import columns, data_schema
from walkfold.storage.files import read_json, read_parquet, sync, write_json, write_parquet
from walkfold.storage.workspace import Workspace

# A year of nightly versions would make loading slow, so a copy of the whole is cached this often.
_SNAPSHOT_EVERY = 16


@dataclass(frozen=True)
class Dataset:
    workspace: Workspace
    name: str

    @property
    def version(self) -> int:
        """0 if it has no bars yet."""
        return max(self._files("bars"), default=0)

    def load(self, version: int) -> Bars | None:
        if not version:
            return None
        deltas, snapshots = self._files("bars"), self._files("cache")
        start = max((v for v in snapshots if v <= version), default=0)
        files = [snapshots[start]] if start else []
        files += [deltas[v] for v in sorted(deltas) if start < v <= version]
        return _overlaid([_from_table(read_parquet(file)) for file in files])

    def append(self, bars: Bars, added: Bools, revised: Bools) -> int:
        """Stores the marked bars as the next version."""
        version, changed = self.version + 1, added | revised
        table = bars_table(self.name, bars.where(changed), version, revised[changed])
        write_parquet(self._file("bars", version), table)
        sync(self.workspace.root / "bars")
        if version % _SNAPSHOT_EVERY == 0:
            old = self._files("cache").values()
            write_parquet(
                self._file("cache", version), bars_table(self.name, bars, version, revised)
            )
            for file in old:
                file.unlink()
        return version

    def findings(self) -> dict[Finding, int]:
        """Each with the version at which it was first made."""
        if not (editions := self._files("issues")):
            return {}
        table = read_parquet(editions[max(editions)]).drop_columns(["dataset", "edition"])
        table = table.set_column(1, "ts", columns.whole(table["ts"]).view(pa.int64()))
        rows = zip(*table.to_pydict().values(), strict=True)
        return {Finding(*row[:4]): row[4] for row in rows if row[2]}

    def store_findings(self, findings: dict[Finding, int]) -> None:
        """Each edition holds all that stands, so a corrected bar's finding goes away."""
        edition = max(self._files("issues"), default=0) + 1
        write_parquet(self._file("issues", edition), issues_table(self.name, findings, edition))

    def has_read(self, fingerprint: str) -> bool:
        """Whether these very sources made the current version, so that parsing can be spared."""
        return bool(read_json(self._memo) == [fingerprint, self.version])

    def note_read(self, fingerprint: str) -> None:
        write_json(self._memo, [fingerprint, self.version])

    @property
    def _stem(self) -> str:
        return xxh3_64_hexdigest(self.name.encode())  # a user's name never becomes a path

    @property
    def _memo(self) -> Path:
        return self.workspace.root / "cache" / f"{self._stem}.json"

    def _file(self, folder: str, number: int) -> Path:
        return self.workspace.root / folder / f"{self._stem}-{number:06}.parquet"

    def _files(self, folder: str) -> dict[int, Path]:
        files = (self.workspace.root / folder).glob(f"{self._stem}-*.parquet")
        return {int(file.stem.rpartition("-")[2]): file for file in files}


def issues_table(dataset: str, findings: dict[Finding, int], edition: int) -> pa.Table:
    rows = [vars(finding) | {"version": version} for finding, version in findings.items()]
    # An edition with no finding still needs a row, or the one before it would stand.
    common = {"dataset": dataset, "edition": edition}
    return columns.table_of_rows(data_schema.ISSUES, (row | common for row in rows or [{}]))


def bars_table(dataset: str, bars: Bars, version: int, revised: Bools) -> pa.Table:
    n = len(bars)
    extra = {name: values for name, values in bars.numbers.items() if name not in FIELDS}
    values = np.column_stack(list(extra.values())).ravel() if extra else np.empty(0)
    labels = (
        np.column_stack(list(bars.labels.values())).ravel() if bars.labels else np.empty(0, object)
    )
    table = columns.table(
        data_schema.BARS,
        {name: bars.numbers.get(name, pa.nulls(n, pa.float64())) for name in FIELDS}
        | {
            "dataset": columns.coded([dataset], np.zeros(n, np.int64)),
            "symbol": columns.coded(bars.symbols, bars.owner),
            "ts": bars.ts,
            "version": np.full(n, version, np.int32),
            "replaces": columns.numbers(np.full(n, version, np.int32), pa.int32(), revised),
            "extra": _map(list(extra), columns.column(values, pa.float64()), n),
            "labels": _map(list(bars.labels), columns.texts(labels.tolist()), n),
        },
    )
    layout = {"numbers": list(bars.numbers), "labels": list(bars.labels), "aliases": bars.aliases}
    layout |= {"symbols": list(bars.symbols), "offsets": bars.offsets.tolist()}
    return table.replace_schema_metadata({"walkfold": json.dumps(layout)})


def _map(keys: list[str], values: pa.Array, n: int) -> pa.Array:
    kind = pa.map_(pa.string(), values.type)
    if not keys:
        return pa.nulls(n, kind)
    names = columns.texts(keys).take(columns.numbers(np.tile(range(len(keys)), n), pa.int32()))
    return pa.MapArray.from_arrays(
        columns.numbers(np.arange(n + 1) * len(keys), pa.int32()), names, values
    )


def _from_table(table: pa.Table) -> Bars:
    layout = json.loads(table.schema.metadata[b"walkfold"])
    extra = [name for name in layout["numbers"] if name not in FIELDS]
    values = columns.to_numpy(columns.whole(table["extra"]).items)
    values = values.reshape(len(table), len(extra))
    labels: Objects = np.array(columns.whole(table["labels"]).items.to_pylist(), dtype=object)
    labels = labels.reshape(len(table), len(layout["labels"]))
    return Bars(
        tuple(layout["symbols"]),
        np.array(layout["offsets"], dtype=np.int64),
        columns.to_numpy(table["ts"]).copy(),
        {
            name: np.array(
                values[:, extra.index(name)] if name in extra else columns.to_numpy(table[name])
            )
            for name in layout["numbers"]
        },
        dict(zip(layout["labels"], labels.T, strict=True)),
        layout["aliases"],
    )


def _overlaid(parts: list[Bars]) -> Bars:
    """Later parts replace the bars of earlier ones, and have every column that those have."""
    if len(parts) == 1:
        return parts[0]
    symbols = np.unique(np.array([s for part in parts for s in part.symbols], dtype=object))
    owner = np.concatenate(
        [symbols.searchsorted(np.array(p.symbols, object))[p.owner] for p in parts]
    )
    ts = np.concatenate([part.ts for part in parts])
    order: Ints = np.argsort(owner, kind="stable")
    # New bars mostly come after the old ones, and then the order by symbol is all it takes.
    if ((np.diff(ts[order]) <= 0) & (np.diff(owner[order]) == 0)).any():
        order = np.lexsort((ts, owner))
        order = order[np.append((np.diff(ts[order]) != 0) | (np.diff(owner[order]) != 0), True)]

    def gathered(group: str, missing: object) -> dict[str, Objects]:
        return {
            name: np.concatenate(
                [
                    getattr(p, group).get(name, np.broadcast_to(np.array(missing), len(p)))
                    for p in parts
                ]
            )[order]
            for name in getattr(parts[-1], group)
        }

    offsets = offsets_of(np.bincount(owner[order]))
    numbers, labels = gathered("numbers", np.nan), gathered("labels", None)
    return Bars(tuple(symbols), offsets, ts[order], numbers, labels, parts[-1].aliases)
