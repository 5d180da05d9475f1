"""Writes that a crash cannot leave half done, and reads of only what is needed."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from shutil import copyfile
from typing import Any
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from walkfold.engine.arrays import Ints, offsets_of
from walkfold.storage import checksums

# Number columns of few values.
_REPEATING = ("fold", "version", "attempts", "layer", "source_id", "stored_at")


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def publishing(path: Path) -> Iterator[Path]:
    """Yields a temporary name, which no view's glob matches; then syncs it and renames it."""
    temporary = path.with_name(f"{path.name}.{uuid4().hex[:8]}.tmp")
    try:
        yield temporary
        sync(temporary)
        temporary.rename(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    with publishing(path) as temporary:
        temporary.write_text(json.dumps(value, indent=1, default=str), encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.exists() else None


def read_if_whole(path: Path) -> Any:
    """For JSON that can be made again. None if it is missing or damaged."""
    try:
        return read_json(path)
    except ValueError:
        return None


def write_parquet(path: Path, table: pa.Table, groups: Sequence[int] | None = None) -> str:
    """`groups` are the offsets of the row groups. Gives the file's checksum."""
    # A query that is reading a file when it is replaced can silently mix the two.
    if path.exists():
        raise FileExistsError(path)
    path.parent.mkdir(exist_ok=True)
    plain = [f.name for f in table.schema if not pa.types.is_nested(f.type)]
    coded = [name for name in plain if not pa.types.is_primitive(table.schema.field(name).type)]
    coded += [name for name in plain if name in _REPEATING]
    coded += [f"{name}.key_value.key" for name in ("extra", "labels")]
    # Floats do not compress, but the weights of sparse models and the times of a panel do.
    packed = (*coded, "weights.list.element", "ts.list.element", "labels.key_value.value")
    with publishing(path) as temporary:
        with pq.ParquetWriter(
            temporary,
            table.schema,
            use_dictionary=coded,
            compression=dict.fromkeys(packed, "snappy"),
            write_statistics=[*coded, *({"ts", "replaces", "correction"} & set(plain))],
            write_batch_size=131_072,
            store_schema=False,
        ) as writer:
            writer.add_key_value_metadata((table.schema.metadata or {}) | checksums.BLANK)
            for start, stop in pairwise(groups or (0, len(table))):
                writer.write_table(table.slice(start, stop - start))
        return checksums.stamp(temporary)


def read_parquet(
    path: Path, columns: Sequence[str] | None = None, rows: Ints | None = None
) -> pa.Table:
    """`rows` reads only the row groups that hold them."""
    with pq.ParquetFile(path) as file:
        if rows is None:
            return file.read(columns, use_threads=False)
        sizes = np.array([file.metadata.row_group(i).num_rows for i in range(file.num_row_groups)])
        starts = offsets_of(sizes)
        needed, group = np.unique(starts.searchsorted(rows, "right") - 1, return_inverse=True)
        table = file.read_row_groups(needed.tolist(), columns, use_threads=False)
    return take(table, rows - starts[needed][group] + offsets_of(sizes[needed])[group])


def take(table: pa.Table, rows: Ints) -> pa.Table:
    if (np.diff(rows) == 1).all():
        return table.slice(int(rows[0]), len(rows))
    return table.take(rows)


def link(source: Path, target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:  # a file system without hard links, or a file with too many
        with publishing(target) as temporary:
            copyfile(source, temporary)
