"""Runs a flow to its end from a command or from Python, on whichever API there is."""

from typing import TYPE_CHECKING, Any, Literal
from uuid import UUID

from walkfold.runtime.api.connection import connect
from walkfold.storage.workspace import Workspace
from walkfold.tasks.step import Progress, in_session

if TYPE_CHECKING:
    from walkfold.tasks.runs.run import RunEnding


def launch(
    name: Literal["run_flow", "retry_flow"],
    workspace: Workspace,
    progress: Progress,
    **parameters: Any,
) -> "RunEnding":
    progress("starting Prefect", 0, 0)
    with connect(workspace) as connection:
        # Only now, so that these imports overlap the server's own.
        from walkfold.flows import backtest
        from walkfold.runtime.api.client import client_of, wait_until_recorded
        from walkfold.runtime.api.warm import warm_up
        from walkfold.tasks.runs.run import PartialRun

        if connection.server:
            warm_up(workspace)
        with in_session(progress) as session:
            try:
                with client_of(connection):
                    ending: RunEnding = getattr(backtest, name)(
                        workspace=str(workspace.root), **parameters
                    )
                    return ending
            except PartialRun as partial:
                assert partial.ending
                return partial.ending
            except KeyboardInterrupt:
                session.flow_run_id = None
                raise
            finally:
                if connection.server and session.flow_run_id:
                    progress("recording", 0, 0)
                    wait_until_recorded(connection, UUID(session.flow_run_id), session.task_runs)
