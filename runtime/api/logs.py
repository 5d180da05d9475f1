"""What Prefect logs of a run: nothing to the terminal, and to its UI only what is news."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from prefect.logging.configuration import setup_logging
from prefect.logging.handlers import PrefectConsoleHandler

from walkfold.engine.errors import WalkfoldError
from walkfold.tasks.runs.run import PartialRun

# A line for each task that went well would bury the one that did not, which needs only one.
_ROUTINE = ("Finished in state Completed()", "Task run failed with state")


@contextmanager
def quiet() -> Iterator[None]:
    setup_logging()
    runs = [logging.getLogger(f"prefect.{kind}_runs") for kind in ("flow", "task")]
    loggers = [logging.getLogger(), logging.getLogger("prefect"), *runs]
    consoles = {
        h for each in loggers for h in each.handlers if isinstance(h, PrefectConsoleHandler)
    }
    filters: dict[logging.Filterer, Callable[[logging.LogRecord], bool]] = {
        **dict.fromkeys(runs, _is_news),
        **dict.fromkeys(consoles, lambda _: False),
    }
    with ExitStack() as stack:
        for target, test in filters.items():
            target.addFilter(test)
            stack.callback(target.removeFilter, test)
        yield


def _is_news(record: logging.LogRecord) -> bool:
    # The final state's line gives these errors' message, and their traceback adds nothing.
    if record.exc_info and isinstance(record.exc_info[1], WalkfoldError | PartialRun):
        return False
    return not (record.name == "prefect.task_runs" and record.getMessage().startswith(_ROUTINE))
