"""An experiment's fitted models, by the keys of their training rows.

It is a cache: whatever cannot be written or read back whole is fitted again.
"""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from xxhash import xxh3_64_digest

# For one experiment.
MOST_BYTES = 1 << 30
_TABLE = """
    CREATE TABLE IF NOT EXISTS fits (
        experiment TEXT, key TEXT, checksum BLOB, model BLOB, PRIMARY KEY (experiment, key)
    )
"""


class Fits:
    """Called from many threads. With no path, it lasts as long as the run."""

    def __init__(self, path: Path | None, experiment: str) -> None:
        self.lasts, self._path, self._experiment = path is not None, path, experiment
        self._guard, self._sizes = threading.Lock(), dict[int, int]()
        try:
            self._connection = sqlite3.connect(path or ":memory:", check_same_thread=False)
        except sqlite3.Error:  # a full disk
            self._connection = sqlite3.connect(":memory:", check_same_thread=False)
        with self._using() as database:
            database.execute("PRAGMA auto_vacuum = FULL")
            database.execute("PRAGMA synchronous = OFF")
            database.execute(_TABLE)
            query = "SELECT key, length(model) FROM fits WHERE experiment = ?"
            self._sizes = {int(key): size for key, size in database.execute(query, [experiment])}

    def get(self, keys: Iterable[int]) -> dict[int, bytes]:
        query, found = "SELECT checksum, model FROM fits WHERE experiment = ? AND key = ?", {}
        with self._using() as database:
            for key in self._sizes.keys() & keys:
                for checksum, model in database.execute(query, [self._experiment, str(key)]):
                    if checksum == _checksum(key, model):
                        found[key] = model
        return found

    def put(self, models: Mapping[int, bytes]) -> None:
        with self._using() as database:
            if sum(self._sizes.values()) + sum(map(len, models.values())) <= MOST_BYTES:
                rows = ((self._experiment, str(k), _checksum(k, m), m) for k, m in models.items())
                database.executemany("INSERT OR REPLACE INTO fits VALUES (?, ?, ?, ?)", rows)
                self._sizes |= {key: len(model) for key, model in models.items()}

    def keep_only(self, keys: Iterable[int]) -> None:
        with self._using() as database:
            gone = self._sizes.keys() - keys
            rows = ((self._experiment, str(key)) for key in gone)
            database.executemany("DELETE FROM fits WHERE experiment = ? AND key = ?", rows)
            self._sizes = {key: size for key, size in self._sizes.items() if key not in gone}

    def close(self) -> None:
        with self._guard:
            self._connection.close()
            # For any task that outlives the run.
            self._connection = sqlite3.connect(":memory:", check_same_thread=False)

    @contextmanager
    def _using(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._guard, self._connection:
                yield self._connection
        except sqlite3.Error as error:
            damaged = getattr(error, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB")
            if damaged and self._path:
                self._path.unlink(missing_ok=True)


def _checksum(key: int, model: bytes) -> bytes:
    return xxh3_64_digest(model, seed=key)
