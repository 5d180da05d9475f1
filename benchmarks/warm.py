"""Prints the seconds of repeated calls of `walkfold.backtest`, up to its leaderboard."""

import sys
import timeit
from pathlib import Path

import pandas as pd
from workloads import WORKLOADS

import walkfold

folder = Path(sys.argv[1])
frame, sections = pd.read_csv(folder / "prices.csv"), WORKLOADS[folder.name].sections()
print(timeit.repeat(lambda: walkfold.backtest(frame, **sections).leaderboard, number=1, repeat=21))
