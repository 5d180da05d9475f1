"""Evaluates jobs on a Dask cluster.

The task runs stay in the flow's process and only their fits travel. So the workers need no route
to a Prefect API that is on loopback, never learn its password, and leave no task run Running when
they die.

Data is sent when a worker asks for it. Dask's own `scatter` loses it with the worker that held it,
and its memory manager drops replicas that the next task must then fetch again.
"""

import pickle
import threading
import time
import weakref
from collections import defaultdict
from concurrent.futures import CancelledError
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from itertools import count
from typing import Any
from uuid import uuid4

from distributed import Client, KilledWorker

from walkfold.engine.errors import WalkfoldError
from walkfold.engine.outcome import Outcome
from walkfold.runtime.dask import cluster_worker
from walkfold.runtime.dask.cluster_worker import LEASE_SECONDS, Lacking
from walkfold.runtime.jobs import Job
from walkfold.runtime.workers.file_log import FileLog
from walkfold.runtime.workers.opened import Opened

_CONNECT_SECONDS = 10
_NO_WORKERS_SECONDS = 60  # in mid-run: time for a nanny to restart the last one
_PART_BYTES = 64 << 20
_SENDINGS = 20
# A cell's key names this machine's versions, so a worker's must be the same.
_NEEDED = ("walkfold", "numpy", "scipy", "numba", "scikit-learn", "statsmodels")
_OPTIONAL = ("lightgbm", "xgboost", "xgboost-cpu")


class Cluster:
    def __init__(self, address: str) -> None:
        self._place = f"`run.dask`: the Dask scheduler at {address}"
        self._run = uuid4().hex
        self._numbers = count()
        self._keys: weakref.WeakKeyDictionary[object, int] = weakref.WeakKeyDictionary()
        self._released: list[int] = []
        self._sent: set[tuple[str, int]] = set()
        self._guard = threading.Lock()
        self._sending: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._checked: set[str] = set()
        self._closed = threading.Event()
        self._fault: str | None = None
        try:
            self._client: Any = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise WalkfoldError(
                f"{self._place} cannot be reached ({error}). Start it with `dask scheduler`, "
                "correct the address, or run on this machine with `--direct`."
            ) from None
        try:
            self.threads = self._wait_for_workers()
        except BaseException:
            self._client.close()
            raise
        threading.Thread(target=self._keep_in_touch, daemon=True).start()

    def evaluate(self, files: FileLog, job: Job) -> list[Outcome]:
        """Blocks, and is called from many threads."""
        large = {self._key(value): value for value in (job.problem, job.shared)}
        small = ("candidates", "symbols", "settings", "stored", "keep")
        rest = {name: getattr(job, name) for name in small}
        prefer: dict[str, Any] = {}
        for _ in range(_SENDINGS):
            try:
                answer: tuple[list[Outcome], Opened] | Lacking = self._client.submit(
                    cluster_worker.evaluate_here, self._run, *large, rest, pure=False, **prefer
                ).result()
                if isinstance(answer, Lacking):
                    with suppress(OSError):  # it has died, and the next will ask for itself
                        self._send(answer, large)
            except KilledWorker:
                return job.failed("Crash: every Dask worker that took this task died")
            except WalkfoldError:
                raise
            except Exception as error:
                raise self._explained(error) from error
            if not isinstance(answer, Lacking):
                outcomes, opened = answer
                files.note(job.key, opened)
                return outcomes
            prefer = {"workers": [answer.worker], "allow_other_workers": True}
        return job.failed("Crash: no Dask worker lived long enough to take this task's data")

    def close(self) -> None:
        if not self._closed.is_set():
            self._closed.set()
            with suppress(Exception):  # their leases then run out
                self._on_workers(cluster_worker.leave, self._run, callback_timeout=_CONNECT_SECONDS)
            self._client.close()

    def _wait_for_workers(self) -> int:
        deadline = time.monotonic() + _CONNECT_SECONDS
        while not (threads := self._client.nthreads()):
            if time.monotonic() > deadline:
                raise WalkfoldError(f"{self._place} has no workers. Start some with `dask worker`.")
            time.sleep(0.2)
        self._check(list(threads))
        return int(sum(threads.values()))

    def _check(self, workers: list[str]) -> None:
        for name in (*_NEEDED, *_OPTIONAL):
            try:
                ours = version(name)
            except PackageNotFoundError:
                continue
            answers = self._client.run(version, name, workers=workers, on_error="return")
            for worker, theirs in answers.items():
                absent = isinstance(theirs, PackageNotFoundError) and name in _NEEDED
                if absent or (isinstance(theirs, str) and theirs != ours):
                    has = f"no {name}" if absent else f"{name} {theirs}"
                    raise WalkfoldError(
                        f"`run.dask`: the worker {worker} has {has}, and this machine has {ours}. "
                        "Install the same versions on every machine, and restart the workers."
                    )
        self._checked.update(workers)

    def _key(self, value: object) -> int:
        with self._guard:
            if value not in self._keys:
                self._keys[value] = key = next(self._numbers)
                # The fan-out lets go of a fold's data when the fold is over.
                weakref.finalize(value, self._released.append, key)
            return self._keys[value]

    def _send(self, lacking: Lacking, large: dict[int, Any]) -> None:
        with self._guard:
            turn = self._sending[lacking.state]
        with turn:
            if lacking.worker not in self._checked:  # it joined in mid-run
                self._check([lacking.worker])
            for key in lacking.keys:
                if (lacking.state, key) in self._sent:
                    continue
                data = pickle.dumps(large[key], protocol=5)
                for start in range(0, len(data), _PART_BYTES):
                    part = (self._run, key, start, data[start : start + _PART_BYTES], len(data))
                    self._client.run(cluster_worker.receive, *part, workers=[lacking.worker])
                self._sent.add((lacking.state, key))

    def _on_workers(self, function: Any, *arguments: Any, **options: Any) -> Any:
        async def call() -> Any:
            return await self._client.run(function, *arguments, on_error="return")

        return self._client.sync(call, **options)

    def _keep_in_touch(self) -> None:
        """Without workers, Dask would let the tasks wait for ever."""
        seen, renewed, told = time.monotonic(), time.monotonic(), 0
        while not self._closed.wait(1):
            with suppress(Exception):
                if self._client.nthreads():
                    seen = time.monotonic()
                released = list(self._released)
                # Not every second, as each call is a line in every worker's log.
                if len(released) > told or time.monotonic() - renewed > LEASE_SECONDS / 6:
                    self._on_workers(cluster_worker.renew, self._run, released, callback_timeout=5)
                    renewed, told = time.monotonic(), len(released)
            if time.monotonic() - seen > _NO_WORKERS_SECONDS:
                self._fault = f"has had no workers for {_NO_WORKERS_SECONDS} seconds"
                self.close()

    def _explained(self, error: Exception) -> Exception:
        if self._closed.is_set() and not self._fault:
            return CancelledError()
        lost = isinstance(error, CancelledError)
        cause = self._fault or ("was lost in mid-run" if lost else f"failed a task ({error!r})")
        return WalkfoldError(
            f"{self._place} {cause}. See that it and its workers are running and have walkfold "
            "installed, then run again: finished cells are reused."
        )
