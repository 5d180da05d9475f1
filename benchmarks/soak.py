"""A year of nights in one workspace: does a night stay as fast and as small as the second?

    uv run python benchmarks/soak.py [--nights 365] [--cpu] [--workspace DIR]

Each night, a file of 10 random walks gains a bar and the experiment runs in this process, so
that start-up hides no growth. The last nights take turns with the first ones of a new workspace,
so that a drift in the machine's speed cancels. It exits 1 if a figure misses its limit.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np
import pandas as pd

import walkfold
from walkfold.storage.catalog import Catalog
from walkfold.storage.workspace import Workspace

SYMBOLS, FIRST_BARS = 10, 2_500
# The last fold grows for a quarter and then starts anew, so a median spans many nights.
NEIGHBOURS = 21
LATEST = ("latest_leaderboard", "latest_scores", "latest_predictions", "latest_cells")
EXPERIMENT = """
name = "soak"
[data]
sources = ["prices.csv"]
[target]
horizons = [1, 5, 21]
[[models]]
estimator = "elastic_net"
"""
Clock = Callable[[], float]
Figure = tuple[str, float, float]  # its name, value and limit


def walks(bars: int) -> pd.DataFrame:
    """By date, so that each night's file is a prefix."""
    returns = np.random.default_rng(0).standard_t(5, (bars, SYMBOLS)) * 0.008
    return pd.DataFrame(
        {
            "date": pd.bdate_range("2010-01-01", periods=bars).repeat(SYMBOLS),
            "symbol": [f"S{i}" for i in range(SYMBOLS)] * bars,
            "close": (100 * np.exp(returns.cumsum(axis=0))).ravel().round(4),
        }
    )


def bytes_in(folder: Path) -> int:
    """A file with several links counts once."""
    stats = (path.stat() for path in folder.rglob("*"))
    return sum({stat.st_ino: stat.st_size for stat in stats}.values())


def nightly_runs(folder: Path, workspace: Path, count: int, clock: Clock) -> Iterator[float]:
    """Runs one more night for each time in seconds that is asked for."""
    folder.mkdir()
    experiment = folder / "soak.toml"
    experiment.write_text(EXPERIMENT)
    lines = walks(FIRST_BARS + count).to_csv(index=False).splitlines(keepends=True)
    for night in range(count):
        (folder / "prices.csv").write_text("".join(lines[: 1 + (FIRST_BARS + night) * SYMBOLS]))
        started = clock()
        walkfold.run(experiment, workspace, direct=True)
        yield clock() - started


def nights(folder: Path, workspace: Path, count: int, clock: Clock) -> Iterator[Figure]:
    old = nightly_runs(folder / "old", workspace, count, clock)
    new = nightly_runs(folder / "new", folder / "new/workspace", count, clock)
    next(old)
    first = bytes_in(workspace)
    for _ in range(count - 1 - NEIGHBOURS):
        next(old)
    next(new)
    late, early = np.median(list(zip(old, new, strict=False)), axis=0)
    nightly = (bytes_in(workspace) - first) / (count - 1)
    yield f"night {count} over night 2 ({late:.3f} s, {early:.3f} s)", late / early, 1.5
    sizes = f"{nightly / 1e6:.2f} MB, {first / 1e6:.2f} MB"
    yield f"a night's bytes over the first run's ({sizes})", nightly / first, 0.2


def queries(workspace: Workspace, clock: Clock) -> Iterator[Figure]:
    """Each in a new session, and with every value read."""
    clients: dict[str, Callable[[], Any]] = {
        "walkfold sql": lambda: Catalog.for_user(workspace),
        "walkfold.connect": lambda: walkfold.connect(workspace.root),
        "an outside client": lambda: duckdb.connect(
            workspace.root / "walkfold.duckdb", read_only=True
        ),
    }
    for name, connect in clients.items():
        for table in LATEST:
            seconds = []
            for _ in range(5):
                with connect() as client:
                    started = clock()
                    client.execute(f"SELECT count(COLUMNS(*)) FROM {table}").fetchall()
                    seconds.append(clock() - started)
            yield f"seconds for {table} in {name}", median(seconds), 0.5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nights", type=int, default=365)
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    parser.add_argument("--workspace", type=Path, help="a new folder, which is kept")
    options = parser.parse_args()
    clock, missed = time.process_time if options.cpu else time.perf_counter, False
    with TemporaryDirectory() as folder:
        workspace = options.workspace or Path(folder, "workspace")
        figures = [*nights(Path(folder), workspace, options.nights, clock)]
        for name, value, limit in [*figures, *queries(Workspace.at(workspace), clock)]:
            print(f"{value:6.3f}  at most {limit}  {'MISSED' if value > limit else 'ok':6}  {name}")
            missed |= value > limit
    sys.exit(missed)


if __name__ == "__main__":
    main()
