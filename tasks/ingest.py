"""The first step: the sources' deliveries become a version of the dataset."""

from collections.abc import Sequence

from walkfold.ingest.options import ReadOptions
from walkfold.storage.workspace import Workspace
from walkfold.tasks.data.update import ingest_into
from walkfold.tasks.runs.run import Run, RunBars
from walkfold.tasks.step import task


@task("ingest")
def ingest(run: Run) -> RunBars:
    run.progress("ingest", 0, 0)
    run.read_sources()
    return RunBars(run)


@task("ingest")
def ingest_sources(
    workspace: Workspace, dataset: str, sources: Sequence[str], options: ReadOptions
) -> int:
    """With no experiment. Gives the dataset's version."""
    return ingest_into(workspace, dataset, sources, options).version
