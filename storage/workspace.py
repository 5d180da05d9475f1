"""The folder that holds all bars and runs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from walkfold.engine.errors import WalkfoldError
from walkfold.storage import schema
from walkfold.storage.checksums import is_whole
from walkfold.storage.columns import table_of_rows
from walkfold.storage.files import read_json, write_json, write_parquet
from walkfold.storage.lock import locked

FORMAT = 2
_FOLDERS = ("versions", "issues", "forecasts", "journal", "runs", "staging", "cache", "prefect")
EMPTY_RUN = ".empty"


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def at(cls, path: str | os.PathLike[str] | None = None) -> "Workspace":
        """Touches nothing. The workspace need not exist yet."""
        workspace = cls(Path(path).expanduser().resolve() if path else cls.default())
        workspace._check()
        return workspace

    @staticmethod
    def default() -> Path:
        return Path(os.environ.get("WALKFOLD_WORKSPACE") or "walkfold-data").expanduser().resolve()

    @property
    def exists(self) -> bool:
        return self._marker.exists()

    @property
    def format(self) -> int:
        if not self.exists:
            return FORMAT
        try:
            return int(read_json(self._marker)["format"])
        except (ValueError, KeyError, TypeError):
            raise WalkfoldError(f"{self._marker} is damaged; restore it from a copy.") from None

    def note_format(self) -> None:
        write_json(self._marker, {"format": FORMAT})

    def existing(self) -> "Workspace":
        if not self.exists:
            raise WalkfoldError(
                f"There is no workspace at {self.root}. `walkfold run` or `walkfold ingest` makes "
                "one; to use another, pass --workspace or set WALKFOLD_WORKSPACE."
            )
        return self

    def folder(self, name: str) -> Path:
        path = self.root / name
        path.mkdir(parents=True, exist_ok=True, mode=0o700 if name == "prefect" else 0o777)
        return path

    def run(self, run_id: str) -> Path:
        return self.root / "runs" / run_id

    def staged(self, run_id: str) -> Path:
        return self.root / "staging" / run_id

    @contextmanager
    def lock(self, wait: bool = True) -> Iterator[bool]:
        """One writer at a time. The first makes the workspace."""
        self.root.mkdir(parents=True, exist_ok=True)
        with locked(self.root / "lock", wait) as held:
            if held:
                self._check()
                self._furnish()
            yield held

    @property
    def _marker(self) -> Path:
        return self.root / "walkfold.json"

    def _check(self) -> None:
        if self.root.is_file():
            raise WalkfoldError(f"The workspace {self.root} is a file; name a folder.")
        if unusable := {"?", "\\"} & set(str(self.root)):
            raise WalkfoldError(
                f"The workspace's path {self.root} holds `{min(unusable)}`, with which DuckDB "
                "cannot find its files. Rename that folder, or pass another with --workspace."
            )
        if not self.exists:
            # `runs` or `cache` may be the user's own, and walkfold deletes from those.
            taken = [name for name in _FOLDERS[:-1] if (self.root / name).exists()]
            if taken and not (self.root / "lock").exists():
                raise WalkfoldError(
                    f"{self.root} is not a workspace, and already holds {taken[0]!r}. "
                    "Name a new or empty folder."
                )
            return
        if (found := self.format) > FORMAT:
            raise WalkfoldError(
                f"The workspace {self.root} has format {found}, and this walkfold reads formats up "
                f"to {FORMAT}. Upgrade walkfold. Nothing was changed."
            )

    def _furnish(self) -> None:
        """A glob that matches no file is an error in DuckDB, so each has one of no rows."""
        tables = details_of(self.run(EMPTY_RUN))
        tables.mkdir(parents=True, exist_ok=True)
        folders = [self.folder(name) for name in _FOLDERS][:-1]
        leftovers = [file for folder in folders for file in folder.glob("*.tmp")]
        leftovers += [*tables.rglob("*.tmp"), *self.root.glob("walkfold.*.????????.tmp*")]
        for leftover in leftovers:
            leftover.unlink()
        shapes: dict[Path, pa.Schema] = {
            self.root / name / "empty.parquet": shape for name, shape in schema.SHARED.items()
        }
        for name, shape in schema.PER_RUN.items():
            shapes[table_file(tables, f"{name}-empty" if name in schema.DETAIL else name)] = shape
        for path, shape in shapes.items():
            if path.exists() and not is_whole(path):
                path.unlink()
            if not path.exists():
                write_parquet(path, table_of_rows(shape, []))
        if not self.exists:
            self.note_format()


def details_of(run: Path) -> Path:
    """Named as a Hive partition, so that DuckDB skips other runs' files when given an id."""
    return run / f"run_id={run.name}"


def table_file(details: Path, name: str) -> Path:
    """A kind in parts has a folder, or each view would list every file of every run."""
    kind, in_parts, _ = name.partition("-")
    return (details / kind if in_parts else details) / f"{name}.parquet"
