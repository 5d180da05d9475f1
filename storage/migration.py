"""Brings a workspace of format 1 up to date. After a crash at any point, it can be run again."""

import json
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from walkfold.engine.bars import Bars
from walkfold.engine.changes import Changes
from walkfold.engine.contents import BY_HAND, SOURCE, Contents, Source, address_of
from walkfold.engine.errors import WalkfoldError
from walkfold.storage.datasets import Dataset, Link
from walkfold.storage.files import read_parquet
from walkfold.storage.versions import Version, bars_of_table, overlaid
from walkfold.storage.workspace import FORMAT, Workspace

_OLD = "bars"
_OPTIONS = ("symbol", "sheet", "date_format", "decimal", "columns", "timezone", "encoding")


def migrate(workspace: Workspace) -> None:
    """Call it under the lock. Runs and issued forecasts stay as they are."""
    old = workspace.root / _OLD
    if workspace.format < FORMAT:
        for leftover in workspace.root.glob("versions/????????????????[-.]*"):
            leftover.unlink()
        for first in sorted(old.glob("*-000001.parquet")):
            name = _read(first, ["dataset"])["dataset"][0].as_py()
            _convert(Dataset(workspace, name))
        if stray := [f for f in old.glob("*-*.parquet") if not _is_converted(workspace, f)]:
            raise _damaged(min(stray).with_name(f"{min(stray).stem[:16]}-000001.parquet"))
        shutil.rmtree(workspace.root / "cache")
        workspace.folder("cache")
        workspace.note_format()
    if (old / "empty.parquet").exists():
        for file in old.glob("????????????????-??????.parquet*"):
            file.unlink()
        (old / "empty.parquet").unlink()
        with suppress(OSError):  # the user has put something there
            old.rmdir()


def _is_converted(workspace: Workspace, file: Path) -> bool:
    return (workspace.root / "versions" / file.name).exists()


def _convert(dataset: Dataset) -> None:
    source, before = _source_of(dataset), Contents()
    chain: list[Link] = []
    for number in range(1, max(dataset.files(_OLD)) + 1):
        table = _read(path := dataset.file(_OLD, number))
        layout = json.loads(table.schema.metadata[b"walkfold"])
        numbers, labels, aliases = (layout[key] for key in ("numbers", "labels", "aliases"))
        part = bars_of_table(table, layout["symbols"], layout["offsets"], numbers, labels)
        bars = overlaid([before.bars, part], numbers, labels, aliases)
        counts = Changes.between(before.bars, bars).counts
        version = Version(dataset.name, number, path.stat().st_mtime_ns // 1000, "ingest", *counts)
        source = replace(source, numbers=tuple(numbers), labels=tuple(labels), aliases=aliases)
        after = Contents((_sourced(bars),), (source,))
        chain = [dataset.append(chain, version, before, after)]
        before = after
    # Each edition held all the findings that stood.
    for edition in [*dataset.files("issues").values()][:-1]:
        edition.unlink()


def _sourced(bars: Bars) -> Bars:
    return replace(bars, numbers=bars.numbers | {SOURCE: np.zeros(len(bars))})


def _source_of(dataset: Dataset) -> Source:
    """Stands for the sources of the last run, so that a change to those is still noticed."""
    files = sorted(dataset.workspace.root.glob("runs/2*/*/run.parquet"))
    rows = [row for file in files for row in _read(file).to_pylist()]
    own = [row for row in rows if row["dataset"] == dataset.name and row["data_version"]]
    own = [row for row in own if not row["parent_run_id"]]
    data = json.loads(own[-1]["spec"])["data"] if own else {"sources": []}
    return Source(
        id=0,
        name="format 1",
        address="format 1",
        key="",
        options={k: v for k, v in data.items() if k in _OPTIONS and v is not None},
        users=tuple(sorted({row["experiment"] for row in own})) if data["sources"] else (BY_HAND,),
        has_history=True,
        stands_for=tuple(map(address_of, data["sources"])),
    )


def _read(path: Path, names: list[str] | None = None) -> pa.Table:
    try:
        return read_parquet(path, names)
    except (OSError, pa.ArrowException):
        raise _damaged(path) from None


def _damaged(path: Path) -> WalkfoldError:
    return WalkfoldError(
        f"{path} is missing or damaged, so the workspace cannot be brought to format {FORMAT}. "
        "Restore it from a backup. Without one, move it and its dataset's later files away."
    )
