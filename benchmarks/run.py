"""Times walkfold beside its peers, as whole processes: uv run benchmarks/run.py [CHECK ...]

Each side gets a fresh environment. Run it on an idle machine; all checks take about 25 minutes.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median

import click
import psutil
from workloads import WORKLOADS

import walkfold

HERE = Path(__file__).resolve().parent
SCRATCH = HERE.parent / "build" / "benchmarks"
ERRORS = """
    SELECT candidate, avg(mse) FROM scores
    WHERE part = 'test' AND symbol IN (SELECT DISTINCT symbol FROM bars ORDER BY 1 LIMIT ?)
    GROUP BY candidate
"""
CHECKS: dict[str, Callable[[], None]] = {}


@dataclass(frozen=True)
class Timing:
    seconds: float
    gigabytes: float
    output: str


def timed(*command: object, cwd: Path = HERE) -> Timing:
    """Memory is the peak of the whole process tree."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(list(map(str, command)), cwd=cwd, stdout=subprocess.PIPE, text=True)
    while True:
        with suppress(subprocess.TimeoutExpired):
            output, _ = process.communicate(timeout=0.25)
            break
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return Timing(time.perf_counter() - started, peak / 1e9, output)


def middle(measure: Callable[[], Timing], repeats: int = 3) -> Timing:
    """The median, but what takes over 20 seconds is timed once."""
    first = measure()
    timings = [first, *(measure() for _ in range(repeats - 1 if first.seconds < 20 else 0))]
    return sorted(timings, key=lambda each: each.seconds)[len(timings) // 2]


@cache
def environment(side: str) -> Path:
    folder, uv = SCRATCH / f"{side}-environment", os.environ.get("UV", "uv")
    wanted = (
        [f"{HERE.parent}[lightgbm]"] if side == "walkfold" else ["-r", "peers/requirements.txt"]
    )
    timed(uv, "venv", "--quiet", "--clear", "--python", sys.executable, folder)
    timed(uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", folder, *wanted)
    if side == "walkfold":  # fills the caches of compiled code and of Prefect's empty database
        shutil.rmtree(SCRATCH / "walkfold-data", ignore_errors=True)
        timed(folder / "bin/walkfold", "demo", cwd=SCRATCH)
    return folder / "bin"


@cache
def laid_out(name: str) -> Path:
    WORKLOADS[name].write(SCRATCH / name)
    return SCRATCH / name


def command(name: str, *words: object) -> Timing:
    return timed(environment("walkfold") / "walkfold", *words, cwd=laid_out(name))


def empty(name: str) -> None:
    shutil.rmtree(laid_out(name) / "walkfold-data", ignore_errors=True)
    os.sync()


def first_run(name: str, *options: str) -> Timing:
    empty(name)
    return command(name, "run", "experiment.toml", *options)


@cache
def direct(name: str) -> Timing:
    return middle(lambda: first_run(name, "--direct"))


@cache
def peer(script: str, name: str, symbols: int | None = None, repeats: int = 1) -> float:
    """With `symbols`, the part that grows with them is scaled to the whole workload."""
    total, direct_run = WORKLOADS[name].symbols, direct(name)
    python, count = environment("peers") / "python", symbols or total
    timing = middle(lambda: timed(python, f"peers/{script}.py", laid_out(name), count), repeats)
    answer = json.loads(timing.output)
    seconds = timing.seconds + answer["seconds"] * (total / count - 1)
    note = f", scaled from {symbols} symbols" if symbols else ""
    if answer["mse"]:
        with walkfold.connect(laid_out(name) / "walkfold-data") as connection:
            ours = dict(connection.execute(ERRORS, [count]).fetchall())
        apart = max(abs(ours[candidate] / mse - 1) for candidate, mse in answer["mse"].items())
        note += f", errors within {apart:.0e}"
        # With 200 features, scikit-learn stops at `max_iter` before it has converged.
        if apart > (2e-3 if name == "wide" else 1e-3):
            raise SystemExit(f"{script} on {name} got other errors{note}")
    click.echo(f"  {script}: {seconds:.1f} s{note}; {seconds / direct_run.seconds:.1f}× --direct")
    return seconds


def show(what: str, timing: Timing, beside: float | None = None) -> None:
    ratio = f", {beside / timing.seconds:.1f}× faster" if beside else ""
    memory = f", {timing.gigabytes:.1f} GB" if timing.gigabytes > 0.5 else ""
    click.echo(f"  {what}: {timing.seconds:.2f} s{memory}{ratio}")


def check(function: Callable[[], None]) -> None:
    CHECKS[function.__name__] = function


@contextmanager
def serving(name: str) -> Iterator[None]:
    words = [environment("walkfold") / "walkfold", "serve", "experiment.toml", "--port", "0"]
    with subprocess.Popen(words, cwd=laid_out(name), stdout=subprocess.DEVNULL) as process:
        try:
            while not (laid_out(name) / "walkfold-data/prefect/serve.json").exists():
                assert process.poll() is None
                time.sleep(0.2)
            time.sleep(10)  # its services settle
            yield
        finally:
            process.send_signal(signal.SIGTERM)


def on_standing_server(name: str) -> Timing:
    empty(name)
    with serving(name):
        return command(name, "run", "experiment.toml")


@check
def panel() -> None:
    show("run --direct", direct("panel"))
    grid_search = peer("grid_search", "panel", 20)
    peer("hand_tuned", "panel")
    peer("with_skforecast", "panel", 2)
    peer("with_mlforecast", "panel", 2)
    show("run, temporary server", middle(lambda: first_run("panel")), grid_search)
    show("run, standing server", middle(lambda: on_standing_server("panel")), grid_search)
    for words in (
        ["sql", "FROM latest_leaderboard"],
        ["status"],
        ["plan", "experiment.toml"],
        ["report"],
    ):
        show(words[0], middle(lambda words=words: command("panel", *words)))
    for report in laid_out("panel").glob("*.html"):
        click.echo(f"  report: {report.stat().st_size / 1e6:.1f} MB")
        report.unlink()


@check
def nightly() -> None:
    work, timings = WORKLOADS["nightly"], []
    frame = work.prices()
    for _ in range(3):
        work.write(laid_out("nightly"), frame[frame.date < frame.date.max()])
        first = first_run("nightly", "--direct")
        same = command("nightly", "run", "experiment.toml", "--direct")
        work.write(laid_out("nightly"), frame)
        os.sync()
        timings.append((first, command("nightly", "run", "experiment.toml", "--direct"), same))
    first, more, same = (
        sorted(each, key=lambda t: t.seconds)[1] for each in zip(*timings, strict=True)
    )
    show("first run", first)
    show("one more bar", more, first.seconds)
    show("no new data", same, first.seconds)


@check
def small() -> None:
    show("run --direct", direct("small"))
    peer("grid_search", "small", repeats=3)
    show("run, temporary server", middle(lambda: first_run("small")))
    show("run, standing server", on_standing_server("small"))
    ours, theirs = (
        median(json.loads(timed(environment(side) / "python", script, laid_out("small")).output))
        for side, script in (("walkfold", "warm.py"), ("peers", "peers/warm_grid_search.py"))
    )
    click.echo(f"  warm: {ours:.3f} s against {theirs:.3f} s, {theirs / ours:.1f}× faster")


@check
def tenfold() -> None:
    timing = first_run("tenfold", "--direct")
    show("run --direct", timing)
    click.echo(f"  {timing.seconds / direct('panel').seconds:.1f}× the panel's time")
    empty("tenfold")


def _beside(name: str, *peers: tuple[str, int | None]) -> None:
    def compare() -> None:
        show("run --direct", direct(name))
        for script, symbols in peers:
            peer(script, name, symbols)

    CHECKS[name] = compare


_beside("pooled", ("grid_search", None), ("hand_tuned", None))
_beside("long", ("grid_search", None))
_beside("trees", ("grid_search", None))
_beside("untuned", ("grid_search", None))
_beside("wide", ("grid_search", 2), ("hand_tuned", None))
_beside("folds", ("grid_search", 1), ("hand_tuned", None))


@click.command()
@click.argument("checks", nargs=-1, type=click.Choice(list(CHECKS)))
def main(checks: tuple[str, ...]) -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # Every side fills the cores with workers, and BLAS threads beside them slow a peer severalfold.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    for name in checks or CHECKS:
        click.echo(name)
        CHECKS[name]()


if __name__ == "__main__":
    main()
