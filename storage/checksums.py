"""Every Parquet file holds, in its footer, a checksum of all its other bytes."""

import mmap
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from xxhash import xxh3_64

_KEY, _LABEL, _DIGITS = b"walkfold.checksum", b"\x01xxh3:", 16
# The metadata to write. JSON escapes the label's first byte, so no later text can imitate it.
BLANK = {_KEY: _LABEL + b"0" * _DIGITS}


def stamp(path: Path) -> str:
    """Fills in the blank."""
    with path.open("r+b") as file:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            at = content.rfind(_LABEL) + len(_LABEL)
            checksum = _checksum(content, at)
        file.seek(at)
        file.write(checksum.encode())
    return checksum


def checksum_of(path: Path) -> str | None:
    """None unless the file has one, and its bytes still match it."""
    if not path.stat().st_size:
        return None
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        at = content.rfind(_LABEL) + len(_LABEL)
        checksum = _checksum(content, at)
        return checksum if content[at : at + _DIGITS] == checksum.encode() else None


def is_whole(path: Path) -> bool:
    """Of a file of format 1, which has no checksum, only the footer can tell."""
    try:
        return bool(checksum_of(path)) or _KEY not in (pq.read_metadata(path).metadata or {})
    except (OSError, pa.ArrowException):
        return False


def _checksum(content: mmap.mmap, at: int) -> str:
    with memoryview(content) as view:
        state = xxh3_64(view[:at])
        state.update(view[at + _DIGITS :])
    return state.hexdigest()
