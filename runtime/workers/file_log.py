"""Ties each model's cells to the files that its code has read.

Those files are known only after a fit, so a key cannot hash them. It holds a revision instead: a
random name for one state of the files. A revision takes in each file before any cell that read it
is stored, and a later run takes it up again only while all its files are unchanged.
"""

import json
import threading
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

from walkfold.engine.digests import key_of
from walkfold.engine.errors import WalkfoldError
from walkfold.runtime.workers.opened import Opened, State, absolute, state_of
from walkfold.storage.files import write_json

_KEPT = 8


@dataclass
class FilesRevision:
    folder: str = ""  # of the experiment file
    name: str = field(default_factory=lambda: uuid4().hex)
    opened: Opened = field(default_factory=Opened)

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> Self:
        read = {path: set(map(tuple, states)) for path, states in stored["read"].items()}
        return cls(stored["folder"], stored["name"], Opened(read, set(stored["written"])))

    def stored_form(self) -> dict[str, Any]:
        read = {path: sorted(states) for path, states in self.opened.read.items()}
        written = sorted(self.opened.written)
        return {"folder": self.folder, "name": self.name, "read": read, "written": written}

    def moved_to(self, folder: str) -> "FilesRevision":
        """In a copy of a project the original's files count too, as the code may name them."""

        def moved(path: str) -> str:
            inside = path.startswith(f"{self.folder}/")
            return folder + path.removeprefix(self.folder) if inside else path

        opened = Opened(written=set(map(moved, self.opened.written)))
        for path, states in self.opened.read.items():
            opened.add(Opened({moved(path): states}))
        if Path(self.folder).exists():
            opened.add(self.opened)
        return FilesRevision(folder, self.name, opened)

    def is_current(self) -> bool:
        today = Opened({path: {state_of(path)} for path in self.opened.read})
        today.add(self.opened)
        return not _changed(today)


class FileLog:
    """What the code behind each key has opened in one run. Called from many threads."""

    def __init__(self) -> None:
        self._revisions: defaultdict[str, FilesRevision] = defaultdict(FilesRevision)
        self._stores: dict[
            str, tuple[Path, list[FilesRevision]]
        ] = {}  # with the other revisions there
        self._revised: dict[Path, str] = {}
        self._unstored: set[str] = set()
        self._written: set[str] = set()
        self._workspace: str | None = None
        self._storing = False
        self._guard = threading.Lock()

    def revise(self, workspace: Path, key: str, folder: str, preferred: Collection[str]) -> str:
        """`key` with a revision whose files are unchanged, or else with a new one."""

        def keyed(revision: FilesRevision) -> str:
            return f"{key_of(key, revision.name):x}"

        self._workspace, file = f"{workspace}/", workspace / "revisions" / f"{key}.json"
        if file in self._revised:  # two candidates that differ only in their names
            return self._revised[file]
        earlier = _read(file)
        ordered = sorted(earlier, key=lambda revision: keyed(revision) not in preferred)
        here = (revision.moved_to(folder) for revision in ordered)
        chosen = next(filter(FilesRevision.is_current, here), None) or FilesRevision(folder)
        revised = self._revised[file] = keyed(chosen)
        self._revisions[revised] = chosen
        self._stores[revised] = file, [each for each in earlier if each.name != chosen.name]
        if [chosen] != earlier[:1]:
            self._unstored.add(revised)
        return revised

    def start_storing(self) -> None:
        """For a run that holds the workspace's lock."""
        self._storing = True
        self._store()

    def note(self, key: str, opened: Opened) -> None:
        with self._guard:
            known, keys = self._revisions[key].opened, set()
            known.recent |= opened.recent
            edited = [item for item in opened.recent.items() if item[0] in known.read]
            for path, states in (*opened.read.items(), *edited):
                if not states <= known.read.get(path, set()) and not self._lists_workspace(path):
                    known.add(Opened({path: states}))
                    keys.add(key)
            self._unstored |= keys
            if not opened.written <= self._written:
                self._written |= opened.written
                keys.update(self._revisions)
            for each in keys:
                self._mark_written(each)
            self._store()

    def opened(self, key: str) -> Opened:
        """A copy, to send to the run's own log from another machine."""
        with self._guard:
            copy = Opened(written=set(self._written))
            copy.add(self._revisions[key].opened)
            return copy

    def refuse_changes(self) -> None:
        """Only at the run's end is it known which files the code itself writes."""
        for revision in self._revisions.values():
            for path in _changed(revision.opened):
                raise WalkfoldError(
                    f"{path} changed while your code was using it, or differs between machines, so "
                    "this run would mix two models. Run again: only the cells of the code that "
                    "reads it are computed anew."
                )

    def _lists_workspace(self, path: str) -> bool:
        """A walk through the project passes through it, and every run changes it."""
        inside = self._workspace and f"{absolute(path)}/".startswith(self._workspace)
        return bool(inside) and path.endswith("/")

    def _mark_written(self, key: str) -> None:
        """Only the files that bear on what was read, as code may write a new one at each fit."""
        known = self._revisions[key].opened
        seen = {path for item in known.read.items() for path in _paths_in(*item)}
        if more := (seen & self._written) - known.written:
            known.written |= more
            self._unstored.add(key)

    def _store(self) -> None:
        while self._storing and self._unstored:
            if (key := self._unstored.pop()) in self._stores:
                file, others = self._stores[key]
                file.parent.mkdir(exist_ok=True)
                kept = [self._revisions[key], *others][:_KEPT]
                write_json(file, [revision.stored_form() for revision in kept])


def _read(file: Path) -> list[FilesRevision]:
    try:
        return [FilesRevision.parse(stored) for stored in json.loads(file.read_bytes())]
    except (OSError, ValueError, LookupError, TypeError):
        return []  # a new revision reuses nothing, so a lost file costs only time


def _paths_in(path: str, states: Collection[State]) -> set[str]:
    """The file itself, or what the folder has held."""
    if not path.endswith("/"):
        return {absolute(path)}
    return {absolute(path + name) for state in states for name in state}


def _changed(opened: Opened) -> list[str]:
    """The paths that were seen in two states, but for the code's own writing."""
    changed = []
    for path, states in opened.read.items():
        if len(states) > 1:
            names = [set(state) for state in states]
            differing = tuple(set.union(*names) - set.intersection(*names))
            changed += [path] if _paths_in(path, [differing]) - opened.written else []
    return changed
