"""`walkfold serve`: the Prefect server, each experiment's schedule, and the runs that come due."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import httpx
from cronsim import CronSim
from prefect.client.orchestration import get_client
from prefect.exceptions import ObjectNotFound
from prefect.settings import get_current_settings

from walkfold.engine.errors import WalkfoldError
from walkfold.experiment.spec import Experiment
from walkfold.runtime.api.client import client_of
from walkfold.runtime.api.connection import Connection, advertised, stand
from walkfold.runtime.api.server import PASSWORD_FILE
from walkfold.runtime.schedule.deployments import Deployments
from walkfold.runtime.schedule.dispatch import Dispatcher
from walkfold.runtime.schedule.served_files import Served
from walkfold.storage.lock import holder, locked
from walkfold.storage.workspace import Workspace

_POLL_SECONDS = 1.0
_SHARED_POLL_SECONDS = 5.0  # an API that others use too may limit the rate of requests
_SCHEDULER_SECONDS = 15
_SILENCE_SECONDS = 300
_API_FAULTS = (httpx.HTTPError, ObjectNotFound)


def serve_experiments(
    experiments: Sequence[str], workspace: Workspace, port: int, say: Callable[[str], None]
) -> None:
    """Returns when it is interrupted, and raises if its server dies."""
    served, lock = Served(experiments), workspace.folder("prefect") / "schedule.lock"
    with suppress(KeyboardInterrupt), locked(lock, wait=False) as alone:
        if not alone:
            raise WalkfoldError(
                f"{holder(lock).capitalize()} is serving {workspace.root} already. Stop it, and "
                "name every experiment in one `walkfold serve`."
            )
        with (
            stand(workspace, port) as connection,
            client_of(connection),
            get_client(sync_client=True) as client,
        ):
            deployments = Deployments(client, workspace, shared=not connection.server)
            dispatcher = Dispatcher(client, connection, workspace, served, deployments, say)
            try:
                deployments.match(served.specs)
                dispatcher.end_orphans()
                _wait_for_scheduler(dispatcher)
            except _API_FAULTS as error:
                raise WalkfoldError(
                    f"The Prefect API did not take the deployments: {_fault(error)}. Check its "
                    "password or key, and that its version is this machine's."
                ) from None
            with advertised(workspace, connection):
                _greet(connection, workspace, served, say)
                try:
                    _keep_serving(dispatcher)
                except KeyboardInterrupt:
                    with suppress(*_API_FAULTS):  # then the next start ends it
                        dispatcher.stop()
                finally:
                    dispatcher.kill()
    say("Stopped. Nights that pass before the next start become one run.")


def _wait_for_scheduler(dispatcher: Dispatcher) -> None:
    """Until the server has written the coming runs, a stop would lose the nights that follow."""
    crons = [spec for spec in dispatcher.served.specs.values() if spec.schedule]
    ids, horizon = list(dispatcher.deployments.parameters), datetime.now(UTC) + timedelta(days=400)
    deadline = time.monotonic() + _SCHEDULER_SECONDS
    while time.monotonic() < deadline:
        coming = (
            dispatcher.client.get_scheduled_flow_runs_for_deployments([each], horizon, limit=1)
            for each in ids
        )
        if sum(map(len, coming)) >= len(crons):
            return
        time.sleep(0.25)


def _greet(
    connection: Connection, workspace: Workspace, served: Served, say: Callable[[str], None]
) -> None:
    if connection.address:
        password = workspace.folder("prefect") / PASSWORD_FILE
        say(f"The Prefect UI is at {connection.address.origin}. Its password is in {password}.")
    else:
        url = httpx.URL(get_current_settings().api.url or "")
        say(f"Using the Prefect API at {url.copy_with(username=None, password=None)}.")
    for path, spec in served.specs.items():
        say(_described(path, spec))
    say("Serving. Ctrl-C stops.")


def _described(path: Path, spec: Experiment) -> str:
    if not (schedule := spec.schedule):
        return f"{spec.name}: {path.name} has no [schedule], so it runs only when started by hand."
    coming = next(CronSim(schedule.cron, datetime.now(ZoneInfo(schedule.timezone))), None)
    when = f"next at {coming:%Y-%m-%d %H:%M}" if coming else "which never comes"
    return f'{spec.name}: "{schedule.cron}" in {schedule.timezone}, {when}.'


def _keep_serving(dispatcher: Dispatcher) -> None:
    served, server, say = dispatcher.served, dispatcher.connection.server, dispatcher.say
    deployed, silent_since = served.specs, None
    while True:
        if server and server.process.poll() is not None:
            raise WalkfoldError(f"The Prefect server has died; see {server.log}. Start again.")
        for fault in served.reread():
            say(fault)
        try:
            if served.specs is not deployed:
                dispatcher.deployments.match(served.specs)
                for path, spec in served.specs.items():
                    if _described(path, spec) != _described(path, deployed[path]):
                        say(_described(path, spec))
                deployed = served.specs
            dispatcher.tick()
            silent_since = None
        except _API_FAULTS as error:
            if silent_since is None:
                say(f"The Prefect API does not answer ({_fault(error)}). Trying again.")
                silent_since = time.monotonic()
            if server and time.monotonic() - silent_since > _SILENCE_SECONDS:
                raise WalkfoldError(
                    f"The Prefect server has stopped answering; see {server.log}. Start again."
                ) from None
        time.sleep(_POLL_SECONDS if server else _SHARED_POLL_SECONDS)


def _fault(error: Exception) -> str:
    if isinstance(error, httpx.HTTPStatusError):
        return f"{error.response.status_code} {error.response.reason_phrase}"
    return type(error).__name__
