"""A lock that the operating system frees when its holder dies."""

import fcntl
import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_log = logging.getLogger("walkfold")


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[bool]:
    """Yields whether it is held, which without `wait` it may not be."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o644)
    try:
        held, announced = _try(descriptor), False
        while wait and not held:
            if not announced:
                _log.warning("Waiting for %s, which is using this workspace.", holder(path))
                announced = True
            time.sleep(0.1)
            held = _try(descriptor)
        if held:
            command = " ".join([Path(sys.argv[0]).name, *sys.argv[1:2]])
            with suppress(OSError):  # `gc` must be able to work on a full disk
                os.pwrite(descriptor, f"process {os.getpid()} ({command})".encode().ljust(200), 0)
        yield held
    finally:
        os.close(descriptor)


def holder(path: Path) -> str:
    return path.read_bytes()[:200].decode(errors="replace").strip() or "another process"


def _try(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
