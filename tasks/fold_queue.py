"""Keeps the fan-out's task runs few enough for memory, and stores each fold when it is over."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Generic, Protocol, Self, TypeVar

from walkfold.tasks.step import TaskFuture

# A fold that finishes sooner than this is written once, whole.
CHECKPOINT_SECONDS = 1.0


class OpenFold(Protocol):
    def checkpoint(self, finished_before: float) -> None:
        """Saves its finished cells, if any was finished before that `time.monotonic()`."""

    def raise_error(self) -> None:
        """Raises what stopped one of its tasks as a whole, if anything did."""


F = TypeVar("F", bound=OpenFold)
S = TypeVar("S")


class FoldQueue(Generic[F, S]):
    def __init__(
        self,
        store: Callable[[F, Sequence[TaskFuture[Any]]], TaskFuture[S]],
        most_tasks: int,
        most_stores: int,
    ) -> None:
        self._store, self._most_tasks, self._most_stores = store, most_tasks, most_stores
        self._tasks: dict[F, list[TaskFuture[Any]]] = {}
        # By fold, its tasks that have not ended, and 1 more until it is closed.
        self._waiting: dict[F, int] = {}
        self._ended: SimpleQueue[F] = SimpleQueue()
        self._running = 0
        self._storing: deque[TaskFuture[S]] = deque()
        self.stored: list[S] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        try:
            if error is None:
                self.wait()
                self._take_stored(leaving=0)
        except BaseException as late:
            error = late
            raise
        finally:
            with suppress(OSError):
                for fold in self._waiting if isinstance(error, KeyboardInterrupt) else ():
                    fold.checkpoint(time.monotonic())
            for future in self._storing:  # none may write once the run has ended
                with suppress(Exception):
                    future.result()

    def add(self, fold: F, task: TaskFuture[Any]) -> None:
        """Returns when there is room for another."""
        self._tasks.setdefault(fold, []).append(task)
        self._waiting[fold] = self._waiting.get(fold, 1) + 1
        self._running += 1
        task.add_done_callback(lambda _: self._ended.put(fold))
        self.wait(leaving=self._most_tasks - 1)

    def close(self, fold: F) -> None:
        """All its tasks have been added."""
        self._waiting.setdefault(fold, 1)
        self._count_down(fold)

    def wait(self, leaving: int = 0) -> None:
        while self._running > leaving or not self._ended.empty():
            with suppress(Empty):
                fold = self._ended.get(timeout=CHECKPOINT_SECONDS / 4)
                self._running -= 1
                fold.raise_error()
                self._count_down(fold)
            for each in self._waiting:
                each.checkpoint(time.monotonic() - CHECKPOINT_SECONDS)

    def _count_down(self, fold: F) -> None:
        self._waiting[fold] -= 1
        if not self._waiting[fold]:
            del self._waiting[fold]
            self._storing.append(self._store(fold, self._tasks.pop(fold, [])))
            self._take_stored(leaving=self._most_stores)  # each holds a fold's results in memory

    def _take_stored(self, leaving: int) -> None:
        while len(self._storing) > leaving:
            self.stored.append(self._storing[0].result())
            self._storing.popleft()
