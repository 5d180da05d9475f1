"""Finds the work of earlier runs: whole files by name, and single cells by key."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa

from walkfold.engine.arrays import Bools, Ints, Keys, offsets_of
from walkfold.engine.splits.fold import Fold
from walkfold.storage import columns
from walkfold.storage.cells import Slot, restore
from walkfold.storage.checksums import is_whole
from walkfold.storage.files import link, read_parquet, take
from walkfold.storage.record import FolderRecord, Record
from walkfold.storage.workspace import table_file


class ReusableCells:
    """The first folder that holds a cell wins, but a done cell wins over a failed one.

    A damaged file is passed over, so its cells are computed again.
    """

    def __init__(self, folders: Sequence[Path] = ()) -> None:
        self._copies: dict[str, list[Path]] = defaultdict(list)
        for file in (file for folder in folders for file in folder.glob("*/*.parquet")):
            self._copies[file.stem].append(file)
        self._whole = cache(is_whole)
        self._cells = lru_cache(maxsize=4)(read_parquet)

    def has(self, *names: str) -> bool:
        return all(any(map(self._whole, self._copies.get(name, ()))) for name in names)

    def link(self, record: Record, *names: str) -> None:
        assert isinstance(record, FolderRecord)
        for name in names:
            link(next(filter(self._whole, self._copies[name])), record.path(name))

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
            stored = (
                read_parquet(_twin(file), ["weight_kind", "change", "weights"], rows)
                if done
                else None
            )
            restore(slot, fold, symbols[source == index], take(self._cells(file), rows), stored)

    @cached_property
    def _index(self) -> tuple[list[Path], Ints, Keys, Ints, Bools]:
        kept = (
            next((file for file in copies if self._whole(file) and self._whole(_twin(file))), None)
            for name, copies in self._copies.items()
            if name.startswith("cells-")
        )
        files = [file for file in kept if file]
        parts = [_keys(read_parquet(file, ["key", "status"])) for file in files]
        starts = offsets_of([len(keys) for keys, _ in parts])
        keys = np.concatenate([keys for keys, _ in parts] or [np.empty(0, np.uint64)])
        grade = np.concatenate([grade for _, grade in parts] or [np.empty(0, np.int64)])
        places = np.concatenate([np.flatnonzero(grade == each) for each in (0, 1)])
        known, first = np.unique(keys[places], return_index=True)
        return files, starts, known, places[first], grade[places[first]] == 0


def _twin(cells: Path) -> Path:
    return table_file(cells.parents[1], cells.stem.replace("cells", "predictions", 1))


def _keys(table: pa.Table) -> tuple[Keys, Ints]:
    names, codes = columns.from_coded(table["status"])
    grades = np.array([{"done": 0, "failed": 1}.get(name, 2) for name in names])
    return columns.to_numpy(table["key"]), grades[codes]
