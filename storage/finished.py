"""Finds the work of earlier runs: whole files by name, and single cells by key."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa

from walkfold.engine.arrays import Bools, Ints, Keys, offsets_of
from walkfold.engine.folds import Fold
from walkfold.storage import columns
from walkfold.storage.cells import Slot, restore
from walkfold.storage.files import link, read_parquet, take
from walkfold.storage.record import FolderRecord, Record
from walkfold.storage.workspace import table_file


class Finished:
    """The first folder that holds a cell wins, but a done cell wins over a failed one."""

    def __init__(self, folders: Sequence[Path] = ()) -> None:
        self._files: dict[str, Path] = {}
        for folder in reversed(folders):
            self._files |= {file.stem: file for file in folder.glob("*/*.parquet")}
        self._cells = lru_cache(maxsize=4)(read_parquet)

    def has(self, *names: str) -> bool:
        return all(name in self._files for name in names)

    def link(self, record: Record, *names: str) -> None:
        assert isinstance(record, FolderRecord)
        for name in names:
            link(self._files[name], record.path(name))

    def find(self, keys: Keys) -> tuple[Ints, Bools]:
        """Each key's place, or -1; and whether the cell there is done rather than failed."""
        _, _, known, places, done = self._index
        if not len(known):
            return np.full(keys.shape, -1), np.zeros(keys.shape, dtype=bool)
        at = known.searchsorted(keys).clip(max=len(known) - 1)
        found = known[at] == keys
        return np.where(found, places[at], -1), found & done[at]

    def restore(self, slot: Slot, fold: Fold, symbols: Ints, places: Ints, done: bool) -> None:
        files, starts, *_ = self._index
        source = starts.searchsorted(places, "right") - 1
        for index in np.unique(source):
            file, rows = files[index], places[source == index] - starts[index]
            twin = table_file(file.parents[1], file.stem.replace("cells", "predictions", 1))
            stored = (
                read_parquet(twin, ["weight_kind", "change", "weights"], rows) if done else None
            )
            restore(slot, fold, symbols[source == index], take(self._cells(file), rows), stored)

    @cached_property
    def _index(self) -> tuple[list[Path], Ints, Keys, Ints, Bools]:
        files = [file for name, file in reversed(self._files.items()) if name.startswith("cells-")]
        parts = [_keys(read_parquet(file, ["key", "status"])) for file in files]
        starts = offsets_of([len(keys) for keys, _ in parts])
        keys = np.concatenate([keys for keys, _ in parts] or [np.empty(0, np.uint64)])
        grade = np.concatenate([grade for _, grade in parts] or [np.empty(0, np.int64)])
        places = np.concatenate([np.flatnonzero(grade == each) for each in (0, 1)])
        known, first = np.unique(keys[places], return_index=True)
        return files, starts, known, places[first], grade[places[first]] == 0


def _keys(table: pa.Table) -> tuple[Keys, Ints]:
    names, codes = columns.from_coded(table["status"])
    grades = np.array([{"done": 0, "failed": 1}.get(name, 2) for name in names])
    return columns.to_numpy(table["key"]), grades[codes]
