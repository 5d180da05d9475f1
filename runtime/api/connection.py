"""Finds the Prefect API for a run: the user's own, else a running `serve`, else a temporary one."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from walkfold.runtime.api.server import HOST, Address, Server, standing_password, start_server
from walkfold.storage.files import read_json, write_json
from walkfold.storage.lock import holder, locked
from walkfold.storage.workspace import Workspace

# In the workspace's `prefect` folder. Whoever runs a server there holds SERVER_LOCK. `serve` also
# writes its port to SERVE_ADDRESS once it answers, and holds SERVE_LOCK while that is true.
SERVER_LOCK, SERVE_LOCK, SERVE_ADDRESS = "server.lock", "serve.lock", "serve.json"


@dataclass(frozen=True)
class Connection:
    address: Address | None = None  # None for the API that the user has configured
    server: Server | None = None  # if this process started it


def configured_api() -> str | None:
    from prefect.settings import get_current_settings

    return get_current_settings().api.url


@contextmanager
def connect(workspace: Workspace) -> Iterator[Connection]:
    if configured_api():
        yield Connection()
        return
    home, announced = workspace.folder("prefect"), False
    _bypass_proxies()
    while True:
        with ExitStack() as stack:
            if stack.enter_context(locked(home / SERVER_LOCK, wait=False)):
                (home / SERVE_ADDRESS).unlink(missing_ok=True)  # of a `serve` that was killed
                server = stack.enter_context(start_server(workspace, temporary=True))
                yield Connection(server.address, server)
                return
        with locked(home / SERVE_LOCK, wait=False) as free:
            serving = None if free else read_json(home / SERVE_ADDRESS)
        if serving:
            yield Connection(Address(serving["port"], standing_password(workspace)))
            return
        if not announced:
            message = "Waiting for %s, which is using this workspace."
            logging.getLogger("walkfold").warning(message, holder(home / SERVER_LOCK))
            announced = True
        time.sleep(0.1)


@contextmanager
def stand(workspace: Workspace, port: int) -> Iterator[Connection]:
    """For `serve`: the user's own API, else a server with a UI that other commands then use."""
    if configured_api():
        yield Connection()
        return
    home = workspace.folder("prefect")
    _bypass_proxies()
    with locked(home / SERVER_LOCK):
        (home / SERVE_ADDRESS).unlink(missing_ok=True)
        with start_server(workspace, False, port, standing_password(workspace)) as server:
            yield Connection(server.address, server)


@contextmanager
def advertised(workspace: Workspace, connection: Connection) -> Iterator[None]:
    if not connection.address:
        yield
        return
    home = workspace.folder("prefect")
    write_json(home / SERVE_ADDRESS, {"port": connection.address.port})
    try:
        with locked(home / SERVE_LOCK):
            yield
    finally:
        (home / SERVE_ADDRESS).unlink(missing_ok=True)


def _bypass_proxies() -> None:
    # A proxy cannot reach this machine's loopback, and must not see the password.
    for name in ("NO_PROXY", "no_proxy"):
        hosts = (os.environ.get(name) or os.environ.get(name.swapcase(), "")).split(",")
        os.environ[name] = ",".join(dict.fromkeys(filter(None, [*hosts, HOST])))
