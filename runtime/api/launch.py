"""Runs a flow to its end from a command or from Python, on whichever API there is."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal
from uuid import UUID

from walkfold.runtime.api.connection import connect
from walkfold.storage.workspace import Workspace

if TYPE_CHECKING:
    from walkfold.tasks.pipeline import RunEnding
    from walkfold.tasks.runner import Progress


def launch(
    name: Literal["run_flow", "retry_flow"],
    workspace: Workspace,
    progress: "Progress",
    **parameters: Any,
) -> "RunEnding":
    progress("starting Prefect", 0, 0)
    with connect(workspace) as connection:
        # Only now, so that these imports overlap the server's own.
        from walkfold.flows import backtest
        from walkfold.runtime.api.client import client_of, wait_until_recorded

        if connection.server:
            _use_the_wait(workspace)
        observer = backtest.Observer(progress)
        token = backtest.OBSERVER.set(observer)
        try:
            with client_of(connection):
                finish: RunEnding = getattr(backtest, name)(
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


def _use_the_wait(workspace: Workspace) -> None:
    """While the server starts, loads and makes what the run would otherwise on first use."""
    from walkfold.storage.runs import writing
    from walkfold.tasks.warm import warm_up

    with writing(workspace, wait=False):
        pass
    warm_up()
    for name in ("prefect.flow_engine", "fastapi.encoders"):
        import_module(name)
