"""Starts the flow runs that are due, one at a time, and sees that each reaches a final state.

Prefect's own runner would start every missed night, and its runs outlive a kill -9. Its
concurrency slots are never freed if the server dies while one is held.
"""

import os
import signal
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import FlowRun, State
from prefect.client.schemas.responses import SetStateStatus
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled, Crashed, Pending

from walkfold.runtime import lifeline, webhook
from walkfold.runtime.api.connection import Connection
from walkfold.runtime.schedule.deployments import Deployments
from walkfold.runtime.schedule.served_files import Served
from walkfold.storage.runs import recover
from walkfold.storage.workspace import Workspace

_UNDER_WAY = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}
_RESUMES = "Finished cells are kept, and the next run reuses them."


@dataclass(eq=False)
class Dispatcher:
    client: SyncPrefectClient
    connection: Connection
    workspace: Workspace
    served: Served
    deployments: Deployments
    say: Callable[[str], None]
    _current: "tuple[FlowRun, subprocess.Popen[bytes]] | None" = None

    def end_orphans(self) -> None:
        """On a server that has just started, nothing can be running; elsewhere, nothing of ours."""
        ours = {"deployment_id": {"any_": list(self.deployments.parameters)}}
        wanted = FlowRunFilter.model_validate(_UNDER_WAY | ({} if self.connection.server else ours))
        for run in self.client.read_flow_runs(flow_run_filter=wanted):
            cause = f"Its process was killed, or the machine went down. {_RESUMES}"
            self._end(run, Crashed(message=cause))

    def tick(self) -> None:
        # Even in mid-run: Prefect shows a deployment that nobody polls as not ready.
        due = self.client.get_scheduled_flow_runs_for_deployments(
            list(self.deployments.parameters), scheduled_before=datetime.now(UTC)
        )
        if self._current:
            self._watch(*self._current)
        if not self._current and (runs := self._collapsed(due)):
            self._start(runs[0])

    def kill(self) -> FlowRun | None:
        if not self._current:
            return None
        run, process = self._current
        lifeline.end(process)
        return run

    def stop(self) -> None:
        if (run := self.kill()) and not _is_over(self._read(run) or run):
            self._end(run, Crashed(message=f"`walkfold serve` was stopped in mid-run. {_RESUMES}"))

    def _collapsed(self, due: list[Any]) -> list[FlowRun]:
        """A run reads all that its sources hold, so the newest night stands for those before it."""
        nights = [run for run in due if run.auto_scheduled and not run.run_count]
        newest: dict[UUID, FlowRun] = {run.deployment_id: run for run in nights}
        missed = [run for run in nights if run is not newest[run.deployment_id]]
        for run in missed:
            why = "A later run of the schedule covers this one."
            self.client.set_flow_run_state(run.id, Cancelled(name="Missed", message=why), True)
        return [run for run in due if run not in missed]

    def _start(self, run: FlowRun) -> None:
        assert run.deployment_id
        if run.auto_scheduled:  # it may be from before the workspace or the file was moved
            run.parameters |= self.deployments.parameters[run.deployment_id]
            self.client.update_flow_run(run.id, parameters=run.parameters)
        if self.client.set_flow_run_state(run.id, Pending()).status != SetStateStatus.ACCEPT:
            return
        environment = os.environ | {webhook.LAST_KNOWN: self._webhook_of(run) or ""}
        if address := self.connection.address:
            environment |= address.settings
        process = lifeline.spawn("walkfold.runtime.schedule.run_process", [run.id], env=environment)
        self._current = run, process
        self.say(f"{self._label(run)}: started.")

    def _watch(self, run: FlowRun, process: "subprocess.Popen[bytes]") -> None:
        code = process.poll()  # before the state is read, which then cannot be out of date
        now = self._read(run)
        cancelled = not now or (now.state and now.state.is_cancelling())
        if code is None and not cancelled:
            return
        self.kill()
        if not now:
            self.say(f"{self._label(run)}: deleted in Prefect, and stopped.")
        elif cancelled:
            self._end(run, Cancelled(message=_RESUMES))
        elif now.state and _is_over(now):
            self._tell(run, now.state)
        else:
            self._end(run, Crashed(message=f"The run's process {_death(code or 0)}. {_RESUMES}"))
        self._current = None

    def _read(self, run: FlowRun) -> FlowRun | None:
        try:
            return self.client.read_flow_run(run.id)
        except ObjectNotFound:
            return None

    def _end(self, run: FlowRun, state: State[Any]) -> None:
        """For a run whose process is gone, and so cannot."""
        if self.workspace.exists:
            recover(self.workspace)
        self.client.set_flow_run_state(run.id, state, force=True)
        for task_run in self.client.read_task_runs(
            flow_run_filter=FlowRunFilter.model_validate({"id": {"any_": [run.id]}}),
            task_run_filter=TaskRunFilter.model_validate(_UNDER_WAY),
        ):
            self.client.set_task_run_state(task_run.id, state.fresh_copy(), force=True)
        self._tell(run, state)
        if state.is_crashed() and run.deployment_id and "experiment" in run.parameters:
            webhook.notify(run, state, self._webhook_of(run))

    def _tell(self, run: FlowRun, state: State[Any]) -> None:
        self.say(f"{self._label(run)}: {state.name}. {webhook.cause_of(state)}".strip())

    def _label(self, run: FlowRun) -> str:
        what = Path(run.parameters.get("experiment", "retry")).name
        return f"{datetime.now().astimezone():%Y-%m-%d %H:%M:%S} {what}"

    def _webhook_of(self, run: FlowRun) -> str | None:
        return self.served.webhook_of(run.parameters.get("experiment"))


def _is_over(run: FlowRun) -> bool:
    """A run that the UI's Retry button has scheduled again is over too."""
    return bool(run.state and (run.state.is_final() or run.state.is_scheduled()))


def _death(code: int) -> str:
    if code >= 0:
        return f"exited with status {code}; the output of `walkfold serve` says why"
    memory = ", most likely for lack of memory" if -code == signal.SIGKILL else ""
    return f"died of {signal.Signals(-code).name}{memory}"
