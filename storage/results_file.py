"""A run's summary as real tables in results.duckdb, a file that needs no other."""

import errno
import os

import duckdb

from walkfold.storage import schema
from walkfold.storage.catalog import forget_database, quoted
from walkfold.storage.files import sync
from walkfold.storage.record import FolderRecord

# The default blocks of 256 kB would make each night's summary 4 MB.
_OPTIONS = "STORAGE_VERSION 'v1.0.0', BLOCK_SIZE 16384"


def write_results(record: FolderRecord, failures: bool) -> None:
    path, name = record.run / "results.duckdb", f"results_{record.run_id.replace('-', '_')}"
    present = set(record.names())
    queries = {table: f"FROM {table}" for table in schema.SUMMARY if table in present}
    queries["runs"] = "SELECT * REPLACE (spec::JSON AS spec) FROM _run"
    # Looking through a panel's cells for failures that are known not to be there is slow.
    queries["failures"] = "FROM failures" + ("" if failures else " LIMIT 0")
    made = " ".join(f"CREATE TABLE {name}.{table} AS {query};" for table, query in queries.items())
    try:
        with record.catalog() as catalog:
            catalog.define({*queries, "_run"} - {"runs"}).connection.execute(
                f"ATTACH {quoted(path)} AS {name} ({_OPTIONS}); "
                f"BEGIN; {made} COMMIT; CHECKPOINT {name}; DETACH {name}"
            )
    except BaseException as error:
        forget_database()  # the file is still attached, and a failed write invalidates all
        codes = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)
        for code in codes if isinstance(error, duckdb.Error) else ():
            if os.strerror(code) in str(error):
                raise OSError(code, os.strerror(code), str(path)) from None
        raise
    sync(path)
