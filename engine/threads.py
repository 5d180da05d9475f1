"""Runs independent array work on threads, where there is enough of it to pay for them."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

# Values in an array. On fewer, NumPy holds the GIL for most of its time.
WORTH_A_THREAD = 50_000


def together(calls: Sequence[Callable[[], T]], threads: int, size: int) -> list[T]:
    """The results in order. `size` is that of the arrays that each call works on."""
    if threads == 1 or size < WORTH_A_THREAD:
        return [call() for call in calls]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda call: call(), calls))
