"""Keeps a workspace's Prefect deployments equal to the experiments that are served."""

import secrets
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import UUID

from prefect import Flow
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.filters import DeploymentFilter, DeploymentFilterTags
from prefect.client.schemas.schedules import CronSchedule

from walkfold.engine.digests import digest_of
from walkfold.experiment.spec import Experiment, Schedule
from walkfold.flows.backtest import nightly_flow, retry_flow
from walkfold.storage.workspace import Workspace
from walkfold.tasks.artifacts import safe_name


class Deployments:
    def __init__(self, client: SyncPrefectClient, workspace: Workspace, shared: bool) -> None:
        """On a `shared` API, other workspaces may have experiments of the same names."""
        self._client, self._workspace = client, workspace
        self._suffix = f"-{_identity(workspace)}" if shared else ""
        self._tag = f"walkfold-serve{self._suffix}"
        self.parameters: dict[UUID, dict[str, str]] = {}  # of each deployment

    def match(self, specs: Mapping[Path, Experiment]) -> None:
        ours = DeploymentFilter(tags=DeploymentFilterTags(all_=[self._tag]))
        found = {d.version: d.id for d in self._client.read_deployments(deployment_filter=ours)}
        common = {"workspace": str(self._workspace.root)}
        wanted: list[tuple[Flow[..., Any], str, dict[str, str], Schedule | None]] = [
            (nightly_flow, safe_name(spec.name), common | {"experiment": str(path)}, spec.schedule)
            for path, spec in specs.items()
        ]
        # Blank and not absent, so that the UI's form shows boxes to type in.
        blanks = dict.fromkeys(("run", "candidate", "symbol"), "")
        wanted.append((retry_flow, "retry", common | blanks, None))
        self.parameters = {
            self._ensure(found, flow, name, parameters, schedule): parameters
            for flow, name, parameters, schedule in wanted
        }
        for unserved in set(found.values()) - set(self.parameters):
            self._client.delete_deployment(unserved)  # its waiting runs go too; its past runs stay

    def _ensure(
        self,
        found: Mapping[str | None, UUID],
        flow: Flow[..., Any],
        name: str,
        parameters: dict[str, str],
        schedule: Schedule | None,
    ) -> UUID:
        crons = [(schedule.cron, schedule.timezone)] if schedule else []
        content = digest_of(version("walkfold"), flow.name, name, parameters, crons)[:8]
        # Writing a deployment drops its coming runs, which are the only record of a missed night.
        if content in found:
            return found[content]
        return self._client.create_deployment(
            self._client.create_flow(flow),
            f"{name}{self._suffix}",
            version=content,
            schedules=[
                DeploymentScheduleCreate(schedule=CronSchedule(cron=cron, timezone=zone))
                for cron, zone in crons
            ],
            parameters=parameters,
            description=(flow.description or "").partition("\n")[0],
            tags=[self._tag],
            entrypoint=f"{flow.fn.__module__}.{flow.fn.__name__}",
            parameter_openapi_schema=flow.parameters.model_dump_for_openapi(),
        )


def _identity(workspace: Workspace) -> str:
    """The token tells two machines apart, and the path tells a copy from its original."""
    token = workspace.folder("prefect") / "identity"
    if not token.exists():
        token.write_text(secrets.token_hex(8))
    return digest_of(token.read_text(), str(workspace.root))[:6]
