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
from walkfold.runtime.workers.opened import Opened
from walkfold.runtime.workers.pool import Workers

# A run that is killed cannot say so. After this much silence, all that it had here is dropped.
LEASE_SECONDS = 60.0


@dataclass(frozen=True)
class Lacking:
    """The answer to a task whose data has not been sent to this worker."""

    worker: str
    state: str  # differs after a restart at the same address
    keys: tuple[int, ...]


class _RunState:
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


RUNS: dict[str, _RunState] = {}
_GUARD = threading.Lock()


def evaluate_here(
    run: str, problem: int, shared: int, rest: dict[str, Any]
) -> tuple[list[Outcome], Opened] | Lacking:
    from walkfold.runtime.jobs import Job, run_job  # slow, so not in the worker's event loop

    worker = get_worker()
    with _GUARD:
        state = RUNS[run] = RUNS.get(run) or _RunState(run, worker.state.nthreads)
    if keys := tuple(key for key in (problem, shared) if key not in state.held):
        return Lacking(worker.address, state.id, keys)
    job = Job(state.held[problem], state.held[shared], **rest)
    try:
        return run_job(job, state.pool), state.pool.files.opened(job.key)
    except CancelledError:  # the lease ran out; if the run is alive, it sends the task again
        return Lacking(worker.address, state.id, ())


def receive(run: str, key: int, start: int, part: bytes, size: int) -> None:
    if state := RUNS.get(run):
        state.heard = time.monotonic()
        data = state.arriving.setdefault(key, bytearray())
        data[start:] = part
        if len(data) == size:
            state.held[key] = pickle.loads(state.arriving.pop(key))


def renew(run: str, released: Iterable[int]) -> None:
    if state := RUNS.get(run):
        state.heard = time.monotonic()
        for key in released:
            state.held.pop(key, None)


def leave(run: str) -> None:
    if state := RUNS.pop(run, None):
        state.over.set()
        state.pool.close()
