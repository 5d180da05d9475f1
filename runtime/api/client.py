"""Points Prefect's client at a connection, and sees that what it reports is recorded."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty
from typing import Any
from uuid import UUID

import httpx
from prefect import get_client, settings
from prefect.events.worker import EventsWorker

from walkfold.engine.errors import WalkfoldError
from walkfold.runtime.api.connection import Connection
from walkfold.runtime.api.logs import quiet

_PATIENCE_SECONDS = 30


@contextmanager
def client_of(connection: Connection) -> Iterator[None]:
    own: dict[Any, Any] = {}
    if address := connection.address:
        own = {getattr(settings, name): value for name, value in address.settings.items()}
        own[settings.PREFECT_API_KEY] = None
    if connection.server:  # it runs this very installation
        own[settings.PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED] = False
    with settings.temporary_settings(own), quiet():
        if connection.server:
            connection.server.wait()
        elif not address:
            _check_reachable()
        try:
            yield
        except httpx.HTTPError as error:
            _drop_unsent_events()
            raise WalkfoldError(
                f"The Prefect API stopped answering ({type(error).__name__}). `walkfold status` "
                "shows whether the run was stored; if not, run again: finished cells are reused."
            ) from None
        finally:
            # Its connection would otherwise carry a later run's events to this run's server.
            EventsWorker.drain_all(timeout=_PATIENCE_SECONDS)


def _drop_unsent_events() -> None:
    """Or Prefect would retry each for seconds, and keep the process from exiting for an hour.

    It has no public way to do this.
    """
    unsent = EventsWorker.instance()._queue
    with suppress(Empty):
        while True:
            unsent.get_nowait()
            unsent.task_done()


def _check_reachable() -> None:
    with get_client(sync_client=True) as client:
        try:
            client.hello()
        except httpx.HTTPError as error:
            url = httpx.URL(str(client.api_url)).copy_with(username=None, password=None)
            raise WalkfoldError(
                f"The Prefect API that you have configured, {url}, does not answer "
                f"({type(error).__name__}). Start it, check its password, or unset "
                "PREFECT_API_URL; `--direct` runs without Prefect."
            ) from None


def wait_until_recorded(connection: Connection, flow_run_id: UUID, tasks: int) -> None:
    """The server records task runs after the fact, so stopping it at once would lose them."""
    assert connection.address
    user, _, password = connection.address.password.partition(":")
    url = f"{connection.address.api}/task_runs"
    query: dict[str, Any] = {
        "flow_runs": {"id": {"any_": [str(flow_run_id)]}},
        "task_runs": {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}}},
    }
    recorded, deadline = 0, time.monotonic() + _PATIENCE_SECONDS
    with httpx.Client(auth=(user, password), timeout=_PATIENCE_SECONDS) as client:
        while recorded < tasks and time.monotonic() < deadline:
            time.sleep(0.05)
            count = client.post(f"{url}/count", json=query)
            if count.is_success and count.json() > recorded:
                recorded, deadline = count.json(), time.monotonic() + _PATIENCE_SECONDS
        # Their states, which hold the causes of failures, are written a moment after their rows.
        while tasks and time.monotonic() < deadline:
            last = client.post(f"{url}/filter", json=query | {"sort": "END_TIME_DESC", "limit": 1})
            if last.is_success and all(task_run["state"] for task_run in last.json()):
                break
            time.sleep(0.05)
    if recorded < tasks:
        message = "Prefect recorded only %d of %d task runs. The results are not affected."
        logging.getLogger("walkfold").warning(message, recorded, tasks)
