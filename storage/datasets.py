"""A dataset's versions: a chain of files, each of which holds the checksum of the one before."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from xxhash import xxh3_64_hexdigest

from walkfold.engine.contents import Contents, Restatement
from walkfold.engine.errors import WalkfoldError
from walkfold.storage.checksums import checksum_of
from walkfold.storage.files import read_json, sync, write_json
from walkfold.storage.versions import Version, read_versions, write_version
from walkfold.storage.workspace import Workspace

# A year of nightly versions would make loading slow, so a copy of the whole is cached this often.
_COPY_EVERY = 16
_FOREIGN = "is not the file that walkfold wrote"


class DamagedDatasetError(WalkfoldError):
    def __init__(self, message: str, last_whole: int) -> None:
        super().__init__(message)
        self.last_whole = last_whole


@dataclass(frozen=True)
class Link:
    """A version whose file is whole, as are all that it builds on."""

    version: Version
    path: Path
    checksum: str


@dataclass(frozen=True)
class _Head:
    """The end of the chain, to show if its last file goes missing. After a crash it may lag."""

    dataset: str
    version: int = 0
    checksum: str = ""
    set_aside: Sequence[int] = ()

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls(**read_json(path))
        except (ValueError, TypeError):
            raise WalkfoldError(
                f"{path} is damaged. Restore it from a backup, or delete it."
            ) from None


@dataclass(frozen=True)
class Dataset:
    workspace: Workspace
    name: str

    @classmethod
    def all_in(cls, workspace: Workspace) -> list[Self]:
        names = {_Head.read(path).dataset for path in workspace.root.glob("versions/*.json")}
        return [cls(workspace, name) for name in sorted(names)]

    @property
    def stem(self) -> str:
        return xxh3_64_hexdigest(self.name.encode())  # a user's name never becomes a path

    @property
    def version(self) -> int:
        """0 if it has none yet."""
        return max([self._head().version, *self.files("versions")])

    def chain(self, version: int) -> list[Link]:
        """The versions that make up this one, oldest first. Refuses a damaged one by name."""
        links: list[Link] = []
        head = self._head()
        numbers = [n for n in range(1, version) if n not in head.set_aside]
        for number in [*numbers, version] if version else ():
            path, last = self.file("versions", number), links[-1].version.number if links else 0
            if not path.exists():
                raise self._damaged(path, "is missing", last)
            if not (checksum := checksum_of(path)):
                raise self._damaged(path, "is damaged, or was changed by another program", last)
            own = Version.read(path)
            if own.number != number or (number == head.version and checksum != head.checksum):
                raise self._damaged(path, _FOREIGN, last)
            if links and own.parent_checksum != links[-1].checksum:
                raise self._damaged(links[-1].path, _FOREIGN, links[-1].version.parent)
            links.append(Link(own, path, checksum))
        return links

    def load(self, chain: Sequence[Link]) -> Contents:
        if not chain:
            return Contents()
        paths = [link.path for link in chain]
        for place, link in enumerate(chain):
            if (copy := self._copy(link)).exists() and checksum_of(copy):
                return read_versions([copy, *paths[place + 1 :]])
        return read_versions(paths)

    def append(
        self,
        chain: Sequence[Link],
        version: Version,
        before: Contents,
        after: Contents,
        applied: Sequence[Restatement] = (),
    ) -> Link:
        """Stores `after`, where `before` is what the `chain` holds. Call it under the lock."""
        for last in chain[-1:]:
            version = replace(version, parent=last.version.number, parent_checksum=last.checksum)
        if not self._head_file.exists():  # first, as it gives the dataset's name
            self._note_head()
        path = self.file("versions", version.number)
        link = Link(version, path, write_version(path, version, before, after, applied))
        sync(path.parent)
        self._note_head(version=version.number, checksum=link.checksum)
        if version.number % _COPY_EVERY == 0:
            for old in (self.workspace.root / "cache").glob(f"{self.stem}-*.parquet"):
                old.unlink()
            write_version(self._copy(link), version, Contents(), after, ())
        return link

    def set_aside(self, after: int) -> None:
        """Takes the later versions out of the chain, and keeps what is left of their files."""
        later = range(after + 1, self.version + 1)
        aside = sorted({*self._head().set_aside, *later})
        self._note_head(version=self.version, set_aside=aside)
        for number, path in self.files("versions").items():
            if number in later:
                path.rename(self.workspace.folder("damaged") / path.name)

    def files(self, folder: str) -> dict[int, Path]:
        pattern = f"{self.stem}-{'[0-9]' * 6}.parquet"
        files = sorted((self.workspace.root / folder).glob(pattern))
        return {int(file.stem.rpartition("-")[2]): file for file in files}

    def file(self, folder: str, number: int) -> Path:
        return self.workspace.root / folder / f"{self.stem}-{number:06}.parquet"

    @property
    def _head_file(self) -> Path:
        return self.workspace.root / "versions" / f"{self.stem}.json"

    def _head(self) -> _Head:
        return _Head.read(self._head_file) if self._head_file.exists() else _Head(self.name)

    def _note_head(self, **changes: Any) -> None:
        write_json(self._head_file, asdict(replace(self._head(), **changes)))

    def _copy(self, link: Link) -> Path:
        return self.workspace.root / "cache" / f"{self.stem}-{link.checksum}.parquet"

    def _damaged(self, path: Path, problem: str, last_whole: int) -> DamagedDatasetError:
        undo = shlex.join(("--dataset", self.name, "--to", str(last_whole)))
        return DamagedDatasetError(
            f"{path}, a version of the dataset {self.name!r}, {problem}. Restore it from a backup. "
            f"Or go back to the version before it with `walkfold data undo {undo}`; the next run "
            "adds what the sources still deliver.",
            last_whole,
        )
