"""Runs a flow to its end from a command or from Python, on whichever API there is."""

from typing import TYPE_CHECKING, Any, Literal
from uuid import UUID

from walkfold.flows.connection import connect
from walkfold.storage.workspace import Workspace

if TYPE_CHECKING:
    from walkfold.tasks.pipeline import Finish
    from walkfold.tasks.runner import Progress


def launch(
    name: Literal["run_flow", "retry_flow"],
    workspace: Workspace,
    progress: "Progress",
    **parameters: Any,
) -> "Finish":
    progress("starting Prefect", 0, 0)
    with connect(workspace) as connection:
        # Only now, so that these imports overlap the server's own.
        from walkfold.flows import backtest
        from walkfold.flows.client import client_of, wait_until_recorded

        if connection.server:
            from walkfold.tasks.warm import warm_up

            warm_up()
        observer = backtest.Observer(progress)
        token = backtest.OBSERVER.set(observer)
        try:
            with client_of(connection):
                finish: Finish = getattr(backtest, name)(
                    workspace=str(workspace.root), **parameters
                )
                return finish
        except backtest.PartialRun as partial:
            assert partial.finish
            return partial.finish
        except KeyboardInterrupt:
            observer.runner = None
            raise
        finally:
            backtest.OBSERVER.reset(token)
            if connection.server and (runner := observer.runner):
                progress("recording", 0, 0)
                wait_until_recorded(connection, UUID(runner.flow_run_id), runner.task_runs)
