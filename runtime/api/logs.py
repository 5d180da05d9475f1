"""What Prefect logs of a run: nothing to the terminal, and to its UI only what is news."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from prefect.logging.handlers import PrefectConsoleHandler

from walkfold.engine.errors import WalkfoldError
from walkfold.tasks.runs.run import PartialRun


@contextmanager
def quiet() -> Iterator[None]:
    flows, tasks = logging.getLogger("prefect.flow_runs"), logging.getLogger("prefect.task_runs")
    with ExitStack() as stack:
        # A line for each task that went well would bury the one that did not.
        stack.callback(tasks.setLevel, tasks.level)
        tasks.setLevel(logging.WARNING)
        for logger in (flows, tasks):
            logger.addFilter(_is_news)
            stack.callback(logger.removeFilter, _is_news)
        for logger in (flows, tasks, logging.getLogger("prefect"), logging.getLogger()):
            for handler in logger.handlers:
                if isinstance(handler, PrefectConsoleHandler):
                    stack.callback(handler.setLevel, handler.level)
                    handler.setLevel(logging.CRITICAL)
                stack.callback(handler.flush)
        yield


def _is_news(record: logging.LogRecord) -> bool:
    """The final state's line has the message. Only an unforeseen error's traceback adds to it."""
    return not (
        record.exc_info and isinstance(record.exc_info[1], WalkfoldError | PartialRun | None)
    )
