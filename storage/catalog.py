"""The SQL names of a workspace: in memory for walkfold, and in walkfold.duckdb for others."""

import logging
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection
from xxhash import xxh3_64_hexdigest

from walkfold.storage import marks, schema
from walkfold.storage.files import publishing, read_if_whole, write_json
from walkfold.storage.metric_sql import FRAGMENTS
from walkfold.storage.workspace import EMPTY_RUN, Workspace

# Gives the query behind `_<kind>`, the stored form of one kind of table.
Sources = Callable[[DuckDBPyConnection, str], str]
_STORED = {f"_{kind}": kind for kind in schema.SHARED | schema.PER_RUN}

_ASKS_FOR_ALL = re.compile(r"\b(show|describe|information_schema|duckdb_\w+|sqlite_\w+|pragma)\b")
# How a file tells its run. As a Hive partition is faster, but then a folder such as `fold=3`
# above the workspace would overrule the column of that name.
_BY_PARTITION = "run_id", "hive_partitioning = true, hive_types_autocast = false"
_BY_FILE_NAME = (
    "regexp_extract(filename, '.*/run_id=([^/]*)/', 1)",
    "hive_partitioning = false, filename = true",
)
# Older clients can open such a file, and nothing is ever downloaded.
SETTINGS: dict[str, Any] = {
    "storage_compatibility_version": "v1.0.0",
    "autoinstall_known_extensions": False,
}


@cache
def sql(name: str) -> str:
    text = files("walkfold.storage").joinpath(f"sql/{name}.sql").read_text(encoding="utf-8")
    return expanded(text)


def expanded(text: str) -> str:
    """Without comments, and with each `{{name}}` replaced by that fragment or that file's SQL."""
    bare = re.sub(r"--.*", "", text)
    return re.sub(r"\{\{(\w+)\}\}", lambda match: FRAGMENTS.get(match[1]) or sql(match[1]), bare)


@cache
def _written_views() -> dict[str, str]:
    plain = {name: f"SELECT * FROM _{name}" for name in (*schema.SUMMARY, "equity")}
    return plain | dict(re.findall(r"CREATE VIEW (\w+) AS\s(.*?);", sql("views"), flags=re.DOTALL))


@cache
def _needs(name: str) -> list[str]:
    """The stored tables and views that a view reads, each after those that it reads itself."""
    read = re.findall(r"(?:FROM|JOIN)\s+(\w+)", _written_views().get(name, ""))
    known = [each for each in read if each in _STORED or each in _written_views()]
    return list(dict.fromkeys(need for each in known for need in (*_needs(each), each)))


@cache
def _detail_views() -> list[str]:
    public = (name for name in _written_views() if not name.startswith("_"))
    return [name for name in public if any(_STORED.get(n) in schema.DETAIL for n in _needs(name))]


def _with_experiment(name: str, runs: str = "_run") -> str:
    # For an inner join, DuckDB 1.1 would build its hash table from the larger side.
    joined = f"{runs} RIGHT JOIN {name} USING (run_id)"
    return f"SELECT run_id, experiment, {name}.* EXCLUDE (run_id) FROM {joined}"


@cache
def views() -> dict[str, str]:
    """The public views and those between, for the tables of a single run, which is the latest."""
    return _written_views() | {f"latest_{name}": _with_experiment(name) for name in _detail_views()}


@cache
def workspace_views(root: Path) -> dict[str, str]:
    return views() | {f"latest_{name}": _of_latest_runs(root, name) for name in _detail_views()}


def _of_latest_runs(root: Path, name: str) -> str:
    """A view over the files of the latest runs alone: a WITH redefines all that it reads.

    DuckDB lists `latest` once, and first as it is named first. So every table has the runs that it
    names, whatever commits meanwhile. The semi join then keeps other runs' files from being opened.
    """
    tables = f"{_literal(root)}/runs/*/{marks.PATTERN}"
    parts = [
        f"marks AS (FROM glob({quoted(f'{tables}/run.parquet')}))",
        f"latest AS MATERIALIZED ({sql('latest_runs')})",
    ]
    for need in dict.fromkeys(["_run", *_needs(name), name]):
        if _STORED.get(need) in schema.PER_RUN:
            files = _run_files(root, tables, _STORED[need])
            parts.append(f"{need} AS (FROM ({files}) SEMI JOIN latest USING (run_id))")
        elif need in views():
            parts.append(f"{need} AS ({views()[need]})")
    rows = _with_experiment(name, "(FROM latest JOIN _run USING (run_id))")
    query = f"WITH {', '.join(parts)} {rows}"
    # As text, since DuckDB 1.1 loses MATERIALIZED from a view that a later version has stored.
    return f"FROM query({quoted(query)})"


def table_names() -> list[str]:
    return sorted(name for name in views() if not name.startswith("_"))


def quoted(text: object) -> str:
    """For the places where DuckDB takes no bound value: a view's body, and ATTACH."""
    return "'" + str(text).replace("'", "''") + "'"


def file_sources(root: Path, run: Path | None = None, kinds: Collection[str] = ()) -> Sources:
    """Every run's files, or with `run` only its own, which has those `kinds`."""

    def source(_: DuckDBPyConnection, kind: str) -> str:
        if kind in schema.SHARED:
            pattern = quoted(f"{_literal(root / kind)}/*.parquet")
            columns = _column_list(schema.SHARED[kind])
            return f"SELECT {columns} FROM read_parquet({pattern}, hive_partitioning = false)"
        if run is None:
            return _run_files(root, f"{_literal(root)}/runs/*/*", kind)
        own = run if kind in kinds else root / "runs" / EMPTY_RUN
        return _run_files(root, f"{_literal(own)}/*", kind)

    return source


def _run_files(root: Path, folders: str, kind: str) -> str:
    """Reads one kind of table from the folders that match the glob `folders`."""
    pattern = (
        f"{folders}/{kind}/*.parquet" if kind in schema.DETAIL else f"{folders}/{kind}.parquet"
    )
    run_id, options = _BY_FILE_NAME if "=" in str(root) else _BY_PARTITION
    columns = _column_list(schema.PER_RUN[kind])
    return f"SELECT {run_id} AS run_id, {columns} FROM read_parquet({quoted(pattern)}, {options})"


def _column_list(shape: pa.Schema) -> str:
    return ", ".join(f'"{name}"' for name in shape.names)


def _literal(path: Path) -> str:
    """As a glob that matches only itself."""
    return re.sub(r"([\[*?])", r"[\1]", str(path))


class Catalog:
    """A private database that defines each view when a query first names it.

    Defining one lists its files in every run, so defining all would slow every command.
    """

    def __init__(
        self,
        sources: Sources,
        queries: Mapping[str, str] | None = None,
        connection: DuckDBPyConnection | None = None,
    ) -> None:
        self.sources = sources
        self._stand_ins = sources  # the same columns, at no cost in listing files
        self._queries = queries or views()
        self.connection = connection or _new_connection()
        self._defined: set[str] = set()
        self._lasting = connection is not None

    @classmethod
    def of(cls, workspace: Workspace, connection: DuckDBPyConnection | None = None) -> Self:
        root = workspace.existing().root
        catalog = cls(file_sources(root), workspace_views(root), connection)
        catalog._stand_ins = file_sources(root, workspace.run(EMPTY_RUN))
        return catalog

    @classmethod
    def for_user(cls, workspace: Workspace) -> Self:
        """In a database of its own, so that what a user creates or sets touches nothing else."""
        catalog = cls.of(workspace, duckdb.connect(config=SETTINGS))
        catalog.connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        return catalog

    def execute(self, query: str, values: Mapping[str, Any] | None = None) -> DuckDBPyConnection:
        if _ASKS_FOR_ALL.search(query.lower()):
            self.define_all()
        return self.define(_words(query)).connection.execute(query, values)

    def define_all(self) -> Self:
        """With their columns known, as a query about the tables themselves needs."""
        self.create(self._queries, self._stand_ins, bind=True)
        self._defined -= _STORED.keys()
        return self.define(_STORED)

    def rows(self, query: str, **values: Any) -> list[dict[str, Any]]:
        result = self.execute(query, values)
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def arrow(self, query: str) -> pa.Table:
        return self.define(_words(query)).connection.sql(query).to_arrow_table()

    def define(self, names: Iterable[str]) -> Self:
        self.create(names, self.sources, bind=False)
        return self

    def create(self, names: Iterable[str], sources: Sources, bind: bool) -> None:
        """Each after those that it reads. To `bind` finds its columns, and so lists its files."""
        view = "VIEW" if self._lasting else "TEMP VIEW"
        option = "" if bind else "WITH (defer_binding)"
        for name in names:
            if name in self._defined or not (name in _STORED or name in self._queries):
                continue
            self._defined.add(name)
            if name in _STORED:
                query = sources(self.connection, _STORED[name])
            else:
                query = self._queries[name]
                self.create(_words(query), sources, bind)
            self.connection.execute(f"CREATE OR REPLACE {view} {name} {option} AS {query}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self.connection.close()
        if isinstance(error, RuntimeError) and str(error) == "Query interrupted":
            raise KeyboardInterrupt from None  # DuckDB swallows the one that Ctrl-C raised


def _words(query: str) -> list[str]:
    return re.findall(r"\w+", query.lower())


@cache
def _database() -> DuckDBPyConnection:
    return duckdb.connect(config=SETTINGS)


def forget_database() -> None:
    """Later catalogs get a new one."""
    _database.cache_clear()


def _new_connection() -> DuckDBPyConnection:
    """Starting a database takes longer than a small run's queries, so they share one."""
    connection = _database().cursor()
    connection.execute("SET enable_progress_bar = false")
    return connection


def link_catalog(workspace: Workspace) -> None:
    """Makes walkfold.duckdb, or points it here after a move. Call it under the lock."""
    path, memo = workspace.root / "walkfold.duckdb", workspace.root / "cache/catalog.json"
    definitions = (workspace_views(workspace.root), schema.SHARED, schema.PER_RUN)
    wanted = xxh3_64_hexdigest(repr(definitions).encode())
    if path.exists() and read_if_whole(memo) == wanted:
        return
    try:
        if path.exists():
            # Never replaced: a holder's write-ahead log would be replayed into the new file.
            _define_all(workspace, path)
        else:
            with publishing(path) as temporary:
                _define_all(workspace, temporary)
    except duckdb.Error as error:
        logging.getLogger("walkfold").warning(
            "%s was not updated; the next command will try again. %s", path, error
        )
        return
    with suppress(OSError):
        write_json(memo, wanted)


def _define_all(workspace: Workspace, path: Path) -> None:
    with Catalog.of(workspace, duckdb.connect(path, config=SETTINGS)) as catalog:
        catalog.connection.begin()
        catalog.create(views(), catalog.sources, bind=True)
        catalog.connection.commit()
        catalog.connection.execute("CHECKPOINT")  # on closing, a full disk would go unnoticed
