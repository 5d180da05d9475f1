"""The Prefect server's own process. It listens on a socket that its parent has bound."""

import gc
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

from walkfold.runtime import lifeline

DATABASE = Path("prefect.db")  # in the working folder, as a URL cannot hold every path


def _prepare_database() -> None:
    """Migrating a new database takes longer than a whole run, so an empty one is kept to copy."""
    template = user_cache_path("walkfold") / f"prefect-{version('prefect')}.db"
    migrated, spare = Path("migrated-to"), f".{os.getpid()}.tmp"
    fresh = not DATABASE.exists()
    if fresh and template.exists():
        Path(shutil.copy(template, f"{DATABASE}{spare}")).rename(DATABASE)
    elif fresh or not migrated.exists() or migrated.read_text() != template.name:
        upgrade = ["prefect", "server", "database", "upgrade", "--yes"]
        subprocess.run([sys.executable, "-P", "-m", *upgrade], check=True)
        with suppress(OSError, sqlite3.Error), closing(sqlite3.connect(DATABASE)) as database:
            if fresh:
                template.parent.mkdir(parents=True, exist_ok=True)
                database.execute("VACUUM INTO ?", [f"{template}{spare}"])
                Path(f"{template}{spare}").rename(template)
    migrated.write_text(template.name)


def _lock_at_begin(
    connection: object, cursor: object, statement: str, parameters: object, *_: object
) -> tuple[str, object]:
    """Prefect's transactions read and then write. If another writes in between, SQLite fails them
    at once, and the UI shows HTTP 503. One that takes the lock first waits its turn instead."""
    return "BEGIN IMMEDIATE" if statement == "BEGIN DEFERRED" else statement, parameters


def main() -> None:
    lifeline.hold()
    # Start-up builds millions of objects that all stay, and searching them for garbage is slow.
    gc.disable()
    listener, temporary = socket.socket(fileno=int(sys.argv[1])), sys.argv[2] == "temporary"
    _prepare_database()

    import uvicorn
    from prefect.server.api.server import create_app
    from sqlalchemy import Engine, event

    event.listen(Engine, "before_cursor_execute", _lock_at_begin, retval=True)
    app = create_app(ephemeral=temporary)
    gc.freeze()
    gc.enable()
    gc.set_threshold(50_000)
    # On loopback, compressing each task's events would only cost both sides time.
    config = uvicorn.Config(app, log_level="warning", lifespan="on", ws_per_message_deflate=False)
    uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    main()
