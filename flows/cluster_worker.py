"""What a Dask worker keeps for a run: the data that it was sent, and a pool for users' code."""

import pickle
import threading
import time
from collections.abc import Iterable
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from distributed import get_worker

from walkfold.engine.outcome import Outcome
from walkfold.tasks.opened import Opened
from walkfold.tasks.workers import Workers

# A run that is killed cannot say so. After this much silence, all that it had here is dropped.
LEASE_SECONDS = 60.0


@dataclass(frozen=True)
class Lacking:
    """The answer to a task whose data has not been sent to this worker."""

    worker: str
    stay: str  # differs after a restart at the same address
    keys: tuple[int, ...]


class _Stay:
    def __init__(self, run: str, threads: int) -> None:
        self.id = uuid4().hex
        self.pool = Workers(threads)
        self.heard = time.monotonic()
        self.arriving: dict[int, bytearray] = {}
        self.held: dict[int, Any] = {}
        self.over = threading.Event()
        threading.Thread(target=self._expire, args=[run], daemon=True).start()

    def _expire(self, run: str) -> None:
        while not self.over.wait(1):
            if time.monotonic() - self.heard > LEASE_SECONDS:
                leave(run)


STAYS: dict[str, _Stay] = {}
_GUARD = threading.Lock()


def evaluate_here(
    run: str, study: int, shared: int, rest: dict[str, Any]
) -> tuple[list[Outcome], Opened] | Lacking:
    from walkfold.tasks.evaluate import Job, evaluate  # slow, so not in the worker's event loop

    worker = get_worker()
    with _GUARD:
        stay = STAYS[run] = STAYS.get(run) or _Stay(run, worker.state.nthreads)
    if keys := tuple(key for key in (study, shared) if key not in stay.held):
        return Lacking(worker.address, stay.id, keys)
    job = Job(stay.held[study], stay.held[shared], **rest)
    try:
        return evaluate(job, stay.pool), stay.pool.files.opened(job.key)
    except CancelledError:  # the lease ran out; if the run is alive, it sends the task again
        return Lacking(worker.address, stay.id, ())


def receive(run: str, key: int, start: int, part: bytes, size: int) -> None:
    if stay := STAYS.get(run):
        stay.heard = time.monotonic()
        data = stay.arriving.setdefault(key, bytearray())
        data[start:] = part
        if len(data) == size:
            stay.held[key] = pickle.loads(stay.arriving.pop(key))


def renew(run: str, released: Iterable[int]) -> None:
    if stay := STAYS.get(run):
        stay.heard = time.monotonic()
        for key in released:
            stay.held.pop(key, None)


def leave(run: str) -> None:
    if stay := STAYS.pop(run, None):
        stay.over.set()
        stay.pool.close()
