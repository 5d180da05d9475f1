"""The tables of one run, in its folder or, for the Python API, in memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import pyarrow as pa
from duckdb import DuckDBPyConnection

from walkfold.engine.arrays import Ints
from walkfold.storage import schema
from walkfold.storage.catalog import Catalog, file_sources
from walkfold.storage.columns import table_of_rows
from walkfold.storage.files import read_parquet, take, write_parquet
from walkfold.storage.workspace import details_of, table_file


class Record(Protocol):
    """A table's name is its kind, and for a detail table a dash and the part."""

    @property
    def run_id(self) -> str: ...

    def put(self, name: str, table: pa.Table, groups: Sequence[int] | None = None) -> None: ...

    def get(
        self, name: str, columns: Sequence[str] | None = None, rows: Ints | None = None
    ) -> pa.Table: ...

    def catalog(self) -> Catalog:
        """The views over this run alone, as it stands."""


@dataclass(frozen=True)
class FolderRecord:
    run: Path

    @property
    def run_id(self) -> str:
        return self.run.name

    def path(self, name: str) -> Path:
        return table_file(details_of(self.run), name)

    def names(self) -> list[str]:
        return sorted(file.stem for file in details_of(self.run).rglob("*.parquet"))

    def put(self, name: str, table: pa.Table, groups: Sequence[int] | None = None) -> None:
        write_parquet(self.path(name), table, groups)

    def get(
        self, name: str, columns: Sequence[str] | None = None, rows: Ints | None = None
    ) -> pa.Table:
        return read_parquet(self.path(name), columns, rows)

    def catalog(self) -> Catalog:
        kinds = {name.partition("-")[0] for name in self.names()}
        return Catalog(file_sources(self.run.parents[1], self.run, kinds))


@dataclass
class MemoryRecord:
    run_id: str
    tables: dict[str, pa.Table] = field(default_factory=dict)
    # Kinds that are made only if a query asks for them.
    deferred: dict[str, Callable[[], pa.Table]] = field(default_factory=dict)

    def put(self, name: str, table: pa.Table, groups: Sequence[int] | None = None) -> None:
        self.tables[name] = table

    def get(
        self, name: str, columns: Sequence[str] | None = None, rows: Ints | None = None
    ) -> pa.Table:
        table = self.tables[name].select(columns or self.tables[name].column_names)
        return table if rows is None else take(table, rows)

    def catalog(self) -> Catalog:
        def source(connection: DuckDBPyConnection, kind: str) -> str:
            if kind in self.deferred:
                self.tables[kind] = self.deferred.pop(kind)()
            parts = [part for name, part in self.tables.items() if name.partition("-")[0] == kind]
            empty = [] if parts else [table_of_rows((schema.PER_RUN | schema.SHARED)[kind], [])]
            connection.register(f"arrow_{kind}", pa.concat_tables(parts or empty))
            run_id = f"'{self.run_id}' AS run_id, " if kind in schema.PER_RUN else ""
            return f"SELECT {run_id}* FROM arrow_{kind}"

        return Catalog(source)
