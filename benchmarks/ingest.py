"""Times `walkfold ingest` against pandas' `read_csv` and `to_parquet`, as whole processes.

Run it on an idle machine: `uv run python benchmarks/ingest.py [--rows N] [--files N]`.
"""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

WALKFOLD = Path(sys.executable).with_name("walkfold")
PANDAS = """
import pathlib, sys
import pandas as pd
files = sorted(pathlib.Path(sys.argv[1]).iterdir())
frames = [pd.read_csv(file, parse_dates=["Date"]) for file in files]
pd.concat(frames).to_parquet(sys.argv[2])
"""


def write_files(folder: Path, files: int, rows: int, unit: str) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv

    folder.mkdir()
    rng = np.random.default_rng(0)
    for index in range(files):
        close = 100 * np.exp(rng.normal(0, 0.0005, rows).cumsum())
        times = np.datetime64("2010-01-01", unit) + np.arange(rows)
        table = {
            "Date": times if unit == "D" else times.astype("datetime64[s]"),
            "Open": np.roll(close, 1).round(4),
            "High": (close * 1.001).round(4),
            "Low": (close * 0.999).round(4),
            "Close": close.round(4),
            "Volume": rng.integers(1, 10**6, rows),
        }
        pyarrow.csv.write_csv(pa.table(table), folder / f"S{index}.csv")


def measure(*command: str | Path) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command[0]} failed")
    megabyte = 2**20 if sys.platform == "darwin" else 2**10
    return time.perf_counter() - start, usage.ru_maxrss / megabyte


def compare(files: int, rows: int, unit: str, repeats: int) -> tuple[float, float]:
    """Prints each side's fastest run, and returns walkfold's."""
    with TemporaryDirectory() as scratch:
        data = Path(scratch, "data")
        # In another process, as a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_files, data, files, rows, unit).result()
        ours = min(
            measure(WALKFOLD, "ingest", data, "--workspace", Path(scratch, f"workspace{n}"))
            for n in range(repeats)
        )
        theirs = min(
            measure(sys.executable, "-c", PANDAS, data, Path(scratch, "out.parquet"))
            for _ in range(repeats)
        )
    print(
        f"{files:,} × {rows:,} rows: walkfold {ours[0]:.2f} s, {ours[1]:,.0f} MB; "
        f"pandas {theirs[0]:.2f} s, {theirs[1]:,.0f} MB; speed-up {theirs[0] / ours[0]:.2f}×"
    )
    return ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--files", type=int, default=2_000)
    parser.add_argument("--repeats", type=int, default=2)
    args = parser.parse_args()
    small = compare(1, args.rows // 4, "m", args.repeats)
    large = compare(1, args.rows, "m", args.repeats)
    print(
        f"4× the rows: {large[0] / small[0]:.2f}× the time, {large[1] / small[1]:.2f}× the memory"
    )
    compare(args.files, 250, "D", args.repeats)


if __name__ == "__main__":
    main()
