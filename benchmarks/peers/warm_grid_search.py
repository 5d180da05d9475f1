"""Prints the seconds of repeated searches, with worker processes that are already running."""

import timeit

from grid_search import search_symbol
from problem import load

work, [bars] = load()
print(timeit.repeat(lambda: search_symbol(work, bars, -1), number=1, repeat=7))
