"""Starts a Prefect server for a workspace: on loopback, with a password, and without telemetry."""

import os
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from walkfold.engine.errors import WalkfoldError
from walkfold.runtime import lifeline
from walkfold.storage.workspace import Workspace

HOST = "127.0.0.1"
PASSWORD_FILE = "password"
_START_SECONDS = 180

_ALWAYS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_DATABASE_CONNECTION_URL": "sqlite+aiosqlite:///prefect.db",
    "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
    "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    # One task run at a time, the recorder falls minutes behind a fan-out.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "500",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
}
# A server that lives for one run has no automation to trigger and no feed of events to show.
_TEMPORARY = {
    "PREFECT_SERVER_UI_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
}
_STANDING = {
    # Prefect would unpack its UI into its own package folder, which may be read-only.
    "PREFECT_SERVER_UI_STATIC_DIRECTORY": "ui",
    # Relative, so that the UI also works as `localhost` and through an SSH tunnel.
    "PREFECT_SERVER_UI_API_URL": "/api",
    "PREFECT_SERVER_SERVICES_SCHEDULER_RECENT_DEPLOYMENTS_LOOP_SECONDS": "2",
    # Or a year of nights would leave a million task runs. Prefect's default keeps 90 days.
    "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
}


@dataclass(frozen=True)
class Address:
    port: int
    password: str  # as `user:password`

    @property
    def origin(self) -> str:
        return f"http://{HOST}:{self.port}"

    @property
    def api(self) -> str:
        return f"{self.origin}/api"

    @property
    def settings(self) -> dict[str, str]:
        """What a client needs, by the names of Prefect's settings and environment variables."""
        return {
            "PREFECT_API_URL": self.api,
            "PREFECT_UI_URL": self.origin,
            "PREFECT_API_AUTH_STRING": self.password,
        }


@dataclass(frozen=True)
class Server:
    address: Address
    process: "subprocess.Popen[bytes]"
    log: Path

    def wait(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            # The socket is listening already, so the request waits until the server answers.
            connection = HTTPConnection(HOST, self.address.port, timeout=5)
            with suppress(OSError, HTTPException), closing(connection):
                connection.request("GET", "/api/health")
                if connection.getresponse().status == 200:
                    return
            time.sleep(0.05)
        raise WalkfoldError(
            f"The Prefect server did not start; {self.log} says why. `--direct` runs without it."
        )


def new_password() -> str:
    return f"walkfold:{secrets.token_urlsafe(24)}"


def standing_password(workspace: Workspace) -> str:
    """Made once, so that a browser stays signed in when `serve` restarts."""
    path = workspace.folder("prefect") / PASSWORD_FILE
    path.touch(0o600)
    path.chmod(0o600)  # a copy of the workspace may have lost it
    if not (password := path.read_text().strip()):
        path.write_text(f"{(password := new_password())}\n")
    return password


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise WalkfoldError(
            f"The Prefect server cannot listen on {HOST}:{port}: {os.strerror(error.errno or 0)}. "
            "Choose another --port, or set PREFECT_API_URL to use a Prefect server that is there."
        ) from None


@contextmanager
def start_server(
    workspace: Workspace, temporary: bool, port: int = 0, password: str | None = None
) -> Iterator[Server]:
    """Its database is the workspace's, so `serve` shows the runs of temporary servers too."""
    home = workspace.folder("prefect")
    log = home / "server.log"
    listener = _listen(port)
    with suppress(FileNotFoundError):  # a restart must not erase why the last server died
        log.replace(home / "server.previous.log")
    with listener, log.open("wb") as output:
        address = Address(listener.getsockname()[1], password or new_password())
        # The user's own Prefect settings are for their server, and could open this one up.
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("PREFECT_")}
        settings = address.settings | {
            "PREFECT_HOME": str(home),
            "PREFECT_SERVER_API_AUTH_STRING": address.password,
            "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": address.origin,
        }
        process = lifeline.spawn(
            "walkfold.runtime.api.server_process",
            [listener.fileno(), "temporary" if temporary else "standing"],
            pass_fds=[listener.fileno()],
            cwd=home,
            env=inherited | _ALWAYS | settings | (_TEMPORARY if temporary else _STANDING),
            stdout=output,
            stderr=output,
        )
    try:
        yield Server(address, process, log)
    finally:
        lifeline.end(process)
