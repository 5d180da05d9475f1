"""What a source yields, before it is parsed."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, Self

import xxhash

from walkfold.engine.errors import WalkfoldError

MAX_BYTES = 4 << 30
MAX_UNPACKED_BYTES = 8 << 30

PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zip")
TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".txt", ".dat", ".prn", ".json", ".jsonl", ".ndjson"),
    *(".parquet", ".pq", ".feather", ".arrow", ".xlsx", ".xlsm", ".xls", ".ods"),
)


@dataclass(frozen=True, eq=False)
class Document:
    # Safe to show and to store: it holds no password and no query string.
    name: str
    # The symbol, unless the options or the content name one.
    stem: str
    # A file's bytes, or a pandas frame.
    content: Any = field(repr=False)
    # The stem is only the name of a file, folder or function, and may be no symbol's.
    guessed: bool = True
    # From folders such as `year=2024`.
    partitions: dict[str, str] = field(default_factory=dict)
    # Its path, without the names that only tell one period from another.
    lineage: tuple[str, ...] = ()
    # The key by which it announces a further page, and whether that page was fetched.
    more: str | None = None
    followed: bool = False
    # Why the source could not give this symbol. There is then no content.
    failure: str | None = None

    @classmethod
    def of_bytes(cls, name: str, file_name: str, content: bytes) -> Self:
        return cls(name, stem_of(file_name), content)

    @cached_property
    def fingerprint(self) -> str | None:
        """Equal for documents that read alike under the same options. A frame has none."""
        if not isinstance(self.content, bytes):
            return None
        context = self.stem, self.guessed, self.partitions, self.lineage, self.followed
        digest = xxhash.xxh3_128(ascii(context).encode())
        digest.update(self.content)
        return digest.hexdigest()


def stem_of(file_name: str) -> str:
    """The name without its formats' suffixes, so that `BRK.B.csv.gz` gives `BRK.B`."""
    path = PurePosixPath(file_name)
    while path.suffix.lower() in PACKED_SUFFIXES + TABLE_SUFFIXES:
        path = PurePosixPath(path.stem)
    return path.name


def is_data_file(path: str) -> bool:
    """Whether a file in a folder or an archive is meant as data, going by its relative path."""
    file = PurePosixPath(path)
    return (
        file.suffix.lower() in PACKED_SUFFIXES + TABLE_SUFFIXES
        and not any(part.startswith((".", "~$", "__MACOSX")) for part in file.parts)
        and file.stem.lower() not in ("readme", "license")
    )


def check_size(name: str, size: int, *, unpacked: bool = False) -> None:
    limit = MAX_UNPACKED_BYTES if unpacked else MAX_BYTES
    if size > limit:
        raise WalkfoldError(
            f"{name} {'unpacks to' if unpacked else 'is'} more than the limit of "
            f"{limit / 2**30:g} GiB. Split it into several files."
        )
