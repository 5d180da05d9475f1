"""Marks on each experiment's newest runs, so that a view need not list every run's files.

    runs/RUN/latest/EXPERIMENT.ROOT/run_id=RUN -> runs/RUN/run_id=RUN

A run is marked before its commit, so one rename shows it to every view. The run before it stays
marked, for the queries that are still reading it.
"""

import shutil
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from walkfold.storage.files import link
from walkfold.storage.workspace import details_of

MARKED_PER_EXPERIMENT = 2
_FOLDER = "latest"
# From a run's folder to its tables, by way of its mark.
PATTERN = f"{_FOLDER}/*/*"


def mark(run: Path, experiment: str, root_run_id: str) -> None:
    details = details_of(run)
    name = f"{xxh3_64_hexdigest(experiment.encode())}.{root_run_id}"
    path = run / _FOLDER / name / details.name
    # A copy of the workspace may have put a folder in the link's place.
    if path.exists() and (path.is_symlink() or _files(path) == _files(details)):
        return
    unmark(run)
    path.parent.mkdir(parents=True)
    try:
        path.symlink_to(Path("..", "..", details.name))
    except OSError:  # a file system without symbolic links
        shutil.copytree(details, path, copy_function=lambda a, b: link(Path(a), Path(b)))


def unmark(run: Path) -> None:
    shutil.rmtree(run / _FOLDER, ignore_errors=True)


def marked_runs(runs: Path) -> set[Path]:
    return {folder.parent for folder in runs.glob(f"*/{_FOLDER}")}


def _files(folder: Path) -> set[Path]:
    return {file.relative_to(folder) for file in folder.rglob("*.parquet")}
