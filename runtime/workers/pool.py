"""A pool of worker processes, started when first needed and replaced when they die."""

import mmap
import os
import pickle
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from multiprocessing import Pipe
from queue import LifoQueue
from typing import IO, Any, Self, TypeVar

from walkfold.engine.errors import WalkfoldError
from walkfold.engine.models.recipe import Recipe
from walkfold.runtime import lifeline
from walkfold.runtime.workers.file_log import FileLog
from walkfold.runtime.workers.worker_process import Reply, SharedArgument

_ONE_THREAD = [f"{pool}_NUM_THREADS" for pool in ("OMP", "OPENBLAS", "MKL", "NUMBA")]
_ONE_THREAD += ["VECLIB_MAXIMUM_THREADS", "LOKY_MAX_CPU_COUNT"]
IMPORT_SECONDS = 300.0
T = TypeVar("T")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class Workers:
    """Each has one thread, so results do not depend on their number."""

    def __init__(self, count: int | None = None) -> None:
        self.count = min(count or cores(), cores())
        self.files = FileLog()
        self._idle: LifoQueue[_Worker | None] = LifoQueue()
        for _ in range(self.count):
            self._idle.put(None)
        self._started: set[_Worker] = set()
        self._callers = ThreadPoolExecutor(self.count)
        self._guard = threading.RLock()
        self._closed = threading.Event()
        self._shared_file: IO[bytes] | None = None
        self._shared: dict[int, tuple[object, SharedArgument]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._guard:
            self._closed.set()
            self._callers.shutdown(wait=False, cancel_futures=True)
            for worker in self._started:
                lifeline.end(worker.process)
            if self._shared_file:
                self._shared_file.close()
            self._shared.clear()

    def pause(self, seconds: float) -> None:
        if self._closed.wait(seconds):
            raise CancelledError

    def share(self, value: object) -> SharedArgument:
        """Shares a large argument once. The file has no name, so no crash leaves it behind."""
        with self._guard:
            if id(value) not in self._shared:
                shared_file, buffers = self._open_shared_file(), list[pickle.PickleBuffer]()
                head = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
                start = shared_file.seek(
                    -shared_file.tell() % mmap.ALLOCATIONGRANULARITY, os.SEEK_CUR
                )
                parts = []
                for part in (memoryview(head), *(buffer.raw() for buffer in buffers)):
                    at = shared_file.seek(-shared_file.tell() % 64, os.SEEK_CUR) - start
                    parts.append((at, at + shared_file.write(part)))
                shared_file.truncate()
                shared_file.flush()
                self._shared[id(value)] = value, SharedArgument(start, tuple(parts))
            return self._shared[id(value)][1]

    def call(
        self,
        function: Callable[..., Any],
        *arguments: Any,
        recipes: Sequence[Recipe] = (),
        timeout: float | None = None,
        seed: int = 0,
        key: str | None = None,
    ) -> tuple[Reply, float]:
        """The reply and its seconds. Importing the `recipes` first is not counted or timed out.

        The files that their code opens are logged under `key`, by default the first one's own.
        """
        watched = [recipe for recipe in recipes if recipe.may_read_files]

        def ask(worker: _Worker, *request: Any) -> Reply:
            reply = worker.ask(watched, *request)
            if reply.opened:
                self.files.note(key or recipes[0].source_key, reply.opened)
            return reply

        worker = self._idle.get()
        try:
            worker = worker if worker and worker.process.poll() is None else self._start(worker)
            for recipe in recipes:
                if recipe.path not in worker.loaded:
                    reply = ask(worker, _import, [recipe], IMPORT_SECONDS, 0)
                    if worker.process.poll() is not None:
                        return reply, 0.0
                    worker.loaded.add(recipe.path)
            started = time.perf_counter()
            return ask(worker, function, arguments, timeout, seed), time.perf_counter() - started
        finally:
            self._idle.put(worker)
            self.pause(0)  # a worker that was stopped with the run has not failed

    def spread(self, call: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
        """Makes the calls on all workers at once, so that a lone task leaves none idle."""
        with self._guard:
            self.pause(0)
            return self._callers.map(call, items)

    def check(self, place: str, function: Callable[..., Any], *arguments: Any, **how: Any) -> Any:
        """For calls before any fit, whose failure refuses the run."""
        reply, _ = self.call(function, *arguments, **how)
        if reply.error:
            raise WalkfoldError(reply.error if reply.refused else f"{place}: {reply.error}")
        return reply.value

    def _open_shared_file(self) -> IO[bytes]:
        self.pause(0)
        self._shared_file = self._shared_file or tempfile.TemporaryFile()  # noqa: SIM115
        return self._shared_file

    def _start(self, dead: "_Worker | None") -> "_Worker":
        with self._guard:
            if dead:
                lifeline.end(dead.process)
                self._started.discard(dead)
            self._started.add(worker := _Worker(self._open_shared_file().fileno()))
            return worker


def _import(recipe: Recipe) -> None:
    """In a worker."""
    import walkfold.engine.models.regressors  # noqa: F401

    recipe.load()


class _Worker:
    def __init__(self, shared_file: int) -> None:
        self.loaded: set[str] = set()
        self._connection, theirs = Pipe()
        with theirs:
            self.process = lifeline.spawn(
                "walkfold.runtime.workers.worker_process",
                [theirs.fileno(), shared_file],
                pass_fds=[theirs.fileno(), shared_file],
                stdout=2,  # what users' code prints must not mix with the results
                env=os.environ | dict.fromkeys(_ONE_THREAD, "1"),
            )
        self._connection.send(sys.path)

    def ask(
        self,
        watched: list[Recipe],
        function: Callable[..., Any],
        arguments: Sequence[Any],
        timeout: float | None,
        seed: int,
    ) -> Reply:
        deadline = time.monotonic() + (timeout or float("inf"))
        try:
            self._connection.send((watched, function, arguments, seed))
            # A process that it forked may keep the pipe open after its death.
            while not self._connection.poll(0.1) and self.process.poll() is None:
                if time.monotonic() > deadline:
                    lifeline.end(self.process)
                    return Reply(error=f"Timeout: stopped after {timeout:g} seconds")
            if self._connection.poll():
                reply: Reply = self._connection.recv()
                return reply
        except (EOFError, OSError):
            pass
        lifeline.end(self.process)
        if (code := self.process.returncode) >= 0:
            return Reply(error=f"Crash: the worker process exited with status {code}")
        memory = ", most likely for lack of memory" if -code == signal.SIGKILL else ""
        return Reply(
            error=f"Crash: the worker process died of {signal.Signals(-code).name}{memory}"
        )
