"""Sees, through Python's audit hook, which files a user's code reads and writes. In a worker."""

import os
import site
import sqlite3
import sys
import sysconfig
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache, wraps
from hashlib import file_digest
from importlib import import_module
from importlib.util import source_from_cache
from pathlib import Path
from stat import S_ISREG
from typing import Any
from urllib.parse import unquote, urlsplit

from platformdirs import user_cache_dir

from walkfold.engine.models.recipe import Recipe, split_path

# A file's digest, or the names in a folder. Empty for what is missing.
State = tuple[str, ...]
INSTALLED = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
_WALKFOLD = str(Path(__file__).parents[2])
_SYSTEM = ("/proc", "/sys", "/usr/lib", "/usr/share")
_ANY_MODULE = "*"
_WRITING = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_SQL_WRITES = (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)
# These open their first argument in C++, which raises no audit event.
_ARROW_READERS = {
    "pyarrow": ("memory_map",),
    "pyarrow.csv": ("read_csv", "open_csv"),
    "pyarrow.feather": ("read_table", "read_feather"),
    "pyarrow.parquet": ("read_table",),
}


@dataclass
class Opened:
    """Paths are as the code gave them. One that ends in a slash is a folder that it listed."""

    read: dict[str, set[State]] = field(default_factory=dict)  # each state that it was seen in
    written: set[str] = field(default_factory=set)  # absolute
    # Read, but made during that very call. Compiled code such as `torch.save` writes unheard, so
    # these count only if they are known as inputs from another call.
    recent: dict[str, set[State]] = field(default_factory=dict)

    def add(self, other: "Opened") -> None:
        self.written |= other.written
        for ours, theirs in ((self.read, other.read), (self.recent, other.recent)):
            for path, states in theirs.items():
                ours.setdefault(path, set()).update(states)


def absolute(path: str) -> str:
    return os.path.abspath(path)  # noqa: PTH100 - a link stays a link, as it may be repointed


def state_of(path: str) -> State:
    try:
        if path.endswith("/"):
            return tuple(sorted({entry.name for entry in Path(path).iterdir()} - {"__pycache__"}))
        stat = Path(path).stat()
        # Each reader of an SQLite database may make an empty write-ahead log.
        if not S_ISREG(stat.st_mode) or (path.endswith("-wal") and not stat.st_size):
            return ()
        return (_digest(path, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns),)
    except OSError:
        return ()


@lru_cache(maxsize=100_000)
def _digest(path: str, *stamp: int) -> str:
    with Path(path).open("rb") as file:
        return file_digest(file, "sha256").hexdigest()[:32]


class Watcher:
    """One for the process, as an audit hook cannot be removed."""

    def __init__(self) -> None:
        self._now: Opened | None = None
        self._by_module: defaultdict[str, Opened] = defaultdict(Opened)
        self._written: set[str] = set()
        self._sources: set[str] = set()
        self._ignored: tuple[str, ...] = ()
        self._start = Path.cwd()
        self._since = 0
        self._inside = threading.local()
        self._sees_arrow = False
        sys.addaudithook(self._hear)
        sqlite3.connect = sqlite3.dbapi2.connect = self._watched_connect(sqlite3.connect)

    @contextmanager
    def watching(self, recipes: Sequence[Recipe]) -> Iterator[Opened]:
        """Filled at the end with all that these modules have read in this process.

        Not only in this call, as a module may keep what it read at import or for another fit.
        """
        if not self._sees_arrow and any({"pandas", "pyarrow"} & set(r.imports) for r in recipes):
            self._watch_arrow()
        self._sources.update(s.file for recipe in recipes for s in recipe.sources.values())
        others = (*_SYSTEM, user_cache_dir(), os.environ.get("NUMBA_CACHE_DIR") or user_cache_dir())
        apart = [p for p in others if not any(Path(r.folder).is_relative_to(p) for r in recipes)]
        self._ignored = tuple(f"{Path(p)}/" for p in (*INSTALLED, _WALKFOLD, *apart))
        self._since = time.time_ns()
        now = self._now = Opened()
        try:
            yield now
        finally:
            self._now = None
            modules = {m for r in recipes for m in r.sources or [split_path(r.path)[0]]}
            # A module that was found only while running is imported once, for whoever uses it.
            if any(path.endswith(".py") for path in now.read):
                modules.add(_ANY_MODULE)
            for module in modules:
                self._by_module[module].add(Opened(now.read, recent=now.recent))
            for module in (*modules, _ANY_MODULE):
                now.add(self._by_module[module])
            for path, states in now.read.items():
                states.add(state_of(path))  # a file that stays open shows an edit with no event

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._now is None:
            return
        if event == "open":
            self._note(arguments[0], "write" if arguments[2] & _WRITING else "read")
        elif event in ("os.listdir", "os.scandir"):
            # The import system lists every folder on the path, the project's too.
            if "importlib" not in sys._getframe(1).f_globals.get("__name__", ""):
                self._note(arguments[0] or ".", "list")
        elif event == "tempfile.mkdtemp":
            self._ignored += (f"{absolute(os.fsdecode(arguments[0]))}/",)
        # The last argument is a folder's descriptor, with which the name alone says nothing.
        elif event in ("os.remove", "os.mkdir", "os.rename") and arguments[-1] == -1:
            for path in arguments[: 2 if event == "os.rename" else 1]:
                self._note(path, "write")

    def _note(self, given: Any, use: str) -> None:
        now, named = self._now, isinstance(given, str | bytes | os.PathLike)
        if now is None or not named or getattr(self._inside, "hook", False):
            return
        self._inside.hook = True  # looking at a file raises events too
        try:
            with suppress(OSError, ValueError):  # the call itself then fails, with its own words
                self._record(now, os.fsdecode(given), use)
        finally:
            self._inside.hook = False

    def _record(self, now: Opened, path: str, use: str) -> None:
        if use == "read" and path.endswith(".pyc"):
            path = source_from_cache(path)
        whole = absolute(path)
        if f"{whole}/".startswith(self._ignored) or whole in self._sources or "__pycache__" in path:
            return
        if use == "write":
            self._written.add(whole)
            now.written.add(whole)
        elif use == "list" or whole not in self._written:
            path = str(Path(path)) if Path.cwd() == self._start else whole
            path += "/" if use == "list" else ""
            seen = now.recent if use == "read" and self._is_recent(path) else now.read
            seen.setdefault(path, set()).add(state_of(path))

    def _is_recent(self, path: str) -> bool:
        file = Path(path)
        return file.exists() and self._since <= file.stat().st_ctime_ns <= time.time_ns()

    def _watched_connect(self, connect: Callable[..., sqlite3.Connection]) -> Callable[..., Any]:
        """SQLite's own audit event does not say whether the database is read or written."""

        @wraps(connect)
        def watched(database: Any, *arguments: Any, **options: Any) -> sqlite3.Connection:
            connection, path = connect(database, *arguments, **options), os.fsdecode(database)
            path = unquote(urlsplit(path).path) if path.startswith("file:") else path

            def authorise(action: int, table: str | None, _: Any, schema: Any, *__: Any) -> int:
                if action in _SQL_WRITES and schema == "main" and table != "sqlite_master":
                    for suffix in ("", "-wal", "-shm", "-journal"):
                        self._note(path + suffix, "write")
                return sqlite3.SQLITE_OK

            connection.set_authorizer(authorise)
            for suffix in ("", "-wal"):
                self._note(path + suffix, "read")
            return connection

        return watched

    def _watch_arrow(self) -> None:
        def watched(read: Callable[..., Any], position: int = 0) -> Callable[..., Any]:
            @wraps(read)
            def reader(*arguments: Any, **options: Any) -> Any:
                source = arguments[position] if arguments[position:] else options.get("source")
                if isinstance(source, str | os.PathLike):
                    # Walking a folder of parts is itself heard, as a listing.
                    for path in (source, *Path(source).rglob("*")):
                        self._note(path, "read")
                return read(*arguments, **options)

            return reader

        self._sees_arrow = True
        for name, functions in _ARROW_READERS.items():
            module = import_module(name)
            for function in functions:
                setattr(module, function, watched(getattr(module, function)))
        parquet_file = import_module("pyarrow.parquet").ParquetFile
        parquet_file.__init__ = watched(parquet_file.__init__, position=1)
