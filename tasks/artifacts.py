"""What a run shows in Prefect's UI: its leaderboard, and where its report is."""

import re
from dataclasses import replace
from pathlib import Path

from prefect.artifacts import create_link_artifact, create_table_artifact

from walkfold.engine.digests import digest_of
from walkfold.engine.metrics.registry import HEADLINE
from walkfold.storage.record import FolderRecord
from walkfold.storage.runs import find_run
from walkfold.storage.workspace import Workspace
from walkfold.tasks.runs.run import RunEnding
from walkfold.tasks.step import task

_ROWS = 200
_COLUMNS = ["rank", "candidate", *HEADLINE]


def safe_name(experiment: str, allowed: str = "A-Za-z0-9_") -> str:
    """For files, deployments and keys. A name that had to change gets a digest, to stay its own."""
    safe = re.sub(f"[^{allowed}]+", "-", experiment).strip("-")[:80]
    return safe if safe == experiment else f"{safe}-{digest_of(experiment)[:6]}".lstrip("-")


def report_path(workspace: Workspace, experiment: str) -> Path:
    return workspace.root / "reports" / f"{safe_name(experiment)}.html"


def publish_leaderboard(workspace: Workspace, ending: RunEnding) -> None:
    run_id, experiment = ending.run_id, ending.experiment
    record = FolderRecord(workspace.run(run_id))
    [verdict] = record.get("verdicts").to_pylist()
    rows = record.get("leaderboard", _COLUMNS).slice(0, _ROWS).to_pylist()
    create_table_artifact(
        [{name: _shown(row[name]) for name in _COLUMNS} for row in rows],
        key=_key(experiment, "leaderboard"),
        description=f"**{verdict['verdict'].capitalize()}** in run {run_id}. "
        + _as_markdown(verdict["explanation"]),
    )


def has_stale_report(workspace: Workspace, ending: RunEnding) -> bool:
    """A night's report would go on showing the failure that a retry has repaired."""
    latest = find_run(workspace, ending.experiment).run_id == ending.run_id
    return latest and report_path(workspace, ending.experiment).exists()


def report(workspace: Workspace, ending: RunEnding) -> RunEnding:
    """The run is stored by now, so a report that fails is one more fault and hides no other."""
    try:
        _publish_report(workspace, ending)
    except Exception as error:
        note = f"The report was not written: {type(error).__name__}: {error}."
        return replace(ending, succeeded=False, notes=(*ending.notes, note))
    return ending


@task("report")
def _publish_report(workspace: Workspace, ending: RunEnding) -> None:
    from walkfold.report.page import write_report

    run_id, experiment = ending.run_id, ending.experiment
    path = report_path(workspace, experiment)
    path.parent.mkdir(exist_ok=True)
    write_report(FolderRecord(workspace.run(run_id)), path)
    create_link_artifact(
        path.as_uri(),
        link_text=str(path),
        key=_key(experiment, "report"),
        description="The latest HTML report. A browser follows no link from a page to a file, so "
        f"paste this into its address bar: `{path.as_uri()}`. The next run replaces it; "
        f"`walkfold report {run_id}` writes this run's again.",
    )


def _as_markdown(text: str) -> str:
    """Names of models and columns are the user's, and stay text."""
    return re.sub(r"([\\`*_\[\]<>&~|])", r"\\\1", text)


def _key(experiment: str, kind: str) -> str:
    return f"{safe_name(experiment, 'A-Za-z0-9').lower()}-{kind}"


def _shown(value: object) -> object:
    return float(f"{value:.4g}") if isinstance(value, float) else value
