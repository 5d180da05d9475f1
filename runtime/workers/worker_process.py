"""The process in which users' code runs, so that a crash or a hang there harms nothing else."""

import mmap
import pickle
import random
import sys
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

from walkfold.engine.errors import WalkfoldError
from walkfold.engine.models.recipe import Recipe
from walkfold.runtime import lifeline
from walkfold.runtime.workers.opened import Opened, Watcher


class SharedArgument(NamedTuple):
    """Where a large argument lies in the file that all workers map: its pickle, then its arrays."""

    start: int
    parts: tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Reply:
    value: Any = None
    error: str | None = None
    traceback: str | None = None
    warning: str | None = None
    refused: bool = False  # the error is a WalkfoldError
    opened: Opened | None = None


_watcher = cache(Watcher)  # made only for users' code, as it hears every audit event


@lru_cache(maxsize=16)
def _fetch(shared_file: int, argument: SharedArgument) -> Any:
    size = argument.parts[-1][1]
    view = memoryview(mmap.mmap(shared_file, size, access=mmap.ACCESS_READ, offset=argument.start))
    head, *buffers = (view[start:stop] for start, stop in argument.parts)
    return pickle.loads(head, buffers=buffers)


def _answer(
    shared_file: int, function: Callable[..., Any], arguments: list[Any], seed: int
) -> Reply:
    import numpy as np

    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002 - users' code may draw from the global state
    with warnings.catch_warnings(record=True) as caught:
        try:
            value = function(
                *(_fetch(shared_file, a) if isinstance(a, SharedArgument) else a for a in arguments)
            )
        except WalkfoldError as error:
            return Reply(error=str(error), refused=True)
        except BaseException as error:  # even sys.exit fails the cell alone
            cause = f"{type(error).__name__}: {error}"
            return Reply(error=cause[:2_000], traceback=traceback.format_exc()[-10_000:])
    first = (f"{each.category.__name__}: {each.message}"[:500] for each in caught)
    return Reply(value, warning=next(first, None))


def _watched_answer(shared_file: int, recipes: list[Recipe], *request: Any) -> Reply:
    if not recipes:
        return _answer(shared_file, *request)
    with _watcher().watching(recipes) as opened:
        reply = _answer(shared_file, *request)
    # A failure leaves no result that a file could have decided, and mending the file may cure it.
    return replace(reply, opened=Opened(written=opened.written) if reply.error else opened)


def main() -> None:
    lifeline.hold()
    with suppress(OSError):  # when memory runs out, the kernel should pick a worker, not the run
        Path("/proc/self/oom_score_adj").write_text("800")
    connection, shared_file = Connection(int(sys.argv[1])), int(sys.argv[2])
    with suppress(EOFError, ConnectionError):
        sys.path[:] = connection.recv()
        while True:
            connection.send(_watched_answer(shared_file, *connection.recv()))


if __name__ == "__main__":
    # By its own name, or the parent could not unpickle a Reply.
    from walkfold.runtime.workers import worker_process

    worker_process.main()
