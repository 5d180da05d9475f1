"""After kill -9, Ctrl-C or a full disk, the workspace is whole and the next run resumes."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import duckdb
import psutil
import pyarrow.parquet as pq
import pytest
from operation.checks import assert_tables, fresh_tables
from operation.faults import fits, install, set_faults

import walkfold
from walkfold.storage.catalog import table_names

from prices import walks
from project import Project

DOOMED = Path(__file__).with_name("doomed.py")
RUN = ("run", "experiment.toml", "--direct")


def doomed(project, name, step, delay):
    command = [sys.executable, "-P", DOOMED, name, str(step), str(delay), *RUN]
    return subprocess.run(command, cwd=project.folder, capture_output=True, text=True)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def processes_in(folder):
    found = psutil.process_iter(["cwd"])
    return [process for process in found if process.info["cwd"] == str(folder)]


def stored_keys(folder):
    """Of the done cells that are on disk, committed or not."""
    tables = (pq.ParquetFile(file).read() for file in folder.rglob("cells-*.parquet"))
    rows = (row for table in tables for row in table.select(["key", "status"]).to_pylist())
    return {row["key"] for row in rows if row["status"] == "done"}


def assert_whole(project):
    """Every table answers, and has all of a run or none of it."""
    if not (project.workspace / "walkfold.json").exists():
        return
    with walkfold.connect(project.workspace) as connection:
        every = connection.execute("SELECT run_id, status, cells_total FROM runs").fetchall()
        assert {status for _, status, _ in every} <= {"complete", "interrupted", "failed"}
        totals = {run: total for run, status, total in every if status == "complete"}
        counts = connection.execute("SELECT run_id, count(*) FROM cells GROUP BY ALL").fetchall()
        assert dict(counts) == totals
        for name in set(table_names()) - {"runs"}:
            table = connection.execute(f"FROM {name}").df()
            assert set(table.get("run_id", ())) <= set(totals)
    with duckdb.connect(project.workspace / "walkfold.duckdb", read_only=True) as connection:
        assert connection.execute("SELECT count(*) FROM runs").fetchone() == (len(every),)


def assert_resumes(project, expected):
    wait_for(lambda: not processes_in(project.folder))
    assert_whole(project)
    saved = stored_keys(project.workspace)
    results = project.run()
    wanted = stored_keys(project.workspace / "runs" / results.run_id)
    assert results.runs.cells_computed[0] == len(wanted - saved)
    assert_tables(results, expected)
    assert not [*project.workspace.rglob("*.tmp*"), *(project.workspace / "staging").iterdir()]


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """Projects about to have their first night, a night with new bars, and one with none."""
    prices = walks(bars=610)
    first, later, same = (tmp_path_factory.mktemp("night") / "project" for _ in range(3))
    project = Project(later)
    project.define()
    project.write("prices.csv", prices.groupby("symbol").head(590))
    project.run()
    project.write("prices.csv", prices)
    shutil.copytree(later, first, ignore=shutil.ignore_patterns("walkfold-data"))
    Project(shutil.copytree(later, same)).run()
    return SimpleNamespace(folders=[first, later, same], steps={}, tables=fresh_tables(project))


def copy_of(folder, target):
    project = Project(shutil.copytree(folder, target))
    if project.workspace.exists():
        walkfold.connect(project.workspace).close()
    return project


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(n, marks=pytest.mark.slow) for n in range(4, 60))]
)
def test_a_signal_at_a_seeded_point_loses_nothing(nights, tmp_path, seed):
    draw, name = random.Random(seed), ("SIGKILL", "SIGINT")[seed % 2]
    night = nights.folders[(0, 1, 0, 1, 2)[seed // 2 % 5]]
    if night not in nights.steps:
        counted = doomed(copy_of(night, tmp_path / "counted"), name, 0, 0)
        nights.steps[night] = int(counted.stdout.split()[-1])
    project = copy_of(night, tmp_path / "project")
    delay = draw.choice([0, draw.uniform(0, 0.02), draw.uniform(0, 0.3)]) if seed >= 4 else 0
    done = doomed(project, name, draw.randint(1, nights.steps[night]), delay)
    # A delayed signal may find the command over, or on its way out.
    late = {0, -signal.SIGINT} if delay else set()
    assert done.returncode in {130 if name == "SIGINT" else -signal.SIGKILL, *late}, done.stderr
    assert done.returncode in late or "Traceback" not in done.stderr
    assert_resumes(project, nights.tables)
    assert "failed" not in set(project.sql("FROM runs").status)


@pytest.mark.parametrize(
    "number", [signal.SIGKILL, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)]
)
def test_a_signal_in_a_stuck_fit_leaves_no_process_and_refits_no_saved_cell(
    project, prices, number
):
    install(project, prices, {"S0 3": "stuck"})
    with subprocess.Popen(project.command(*RUN), cwd=project.folder) as process:
        try:
            wait_for(lambda: "S0 3" in fits(project))
            # Three whole folds, and the checkpoints of the baselines in the other two.
            wait_for(lambda: len(stored_keys(project.workspace)) == 3 * 9 + 2 * 6)
            assert list(project.sql("FROM runs").status) == ["running"]
            assert len(processes_in(project.folder)) == 2
        finally:
            process.send_signal(number)
    wait_for(lambda: not processes_in(project.folder))
    assert list(project.sql("FROM runs").status) == ["interrupted"]
    set_faults(project, {})
    assert project.run().runs.cells_computed[0] == 6
    assert fits(project) == [f"S{symbol} {fold}" for fold in (3, 4) for symbol in range(3)]


@pytest.fixture
def small_disk(project):
    project.workspace.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", project.workspace]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a tmpfs is not allowed")
    yield project.workspace
    subprocess.run(["umount", "--lazy", project.workspace], check=True)


def fill(disk, leaving):
    (disk / "filler").unlink(missing_ok=True)
    with (disk / "filler").open("wb", buffering=0) as filler, suppress(OSError):
        filler.write(bytes(shutil.disk_usage(disk).free - leaving))


@pytest.mark.parametrize("stride", [90_000, pytest.param(16_000, marks=pytest.mark.slow)])
def test_a_full_disk_fails_a_run_cleanly_wherever_it_strikes(project, prices, small_disk, stride):
    project.run()
    project.write("prices.csv", prices.groupby("symbol").head(610))
    for free in range(0, 10**6, stride):
        fill(small_disk, free)
        try:
            project.run()
            break
        except OSError as error:
            assert error.errno == 28
        with walkfold.connect(project.workspace) as connection:
            assert connection.execute("SELECT count(*) FROM cells").fetchone() == (60,)
    assert free > 2 * stride
    (small_disk / "filler").unlink()
    assert_resumes(project, fresh_tables(project))


def test_a_full_disk_names_the_cure_and_the_cure_works(project, prices, small_disk):
    project.run()
    project.define(project.experiment.read_text().replace("[1, 3]", "[1, 2]"), head="")
    project.run()
    fill(small_disk, 0)
    assert "walkfold gc --keep" in project.cli(*RUN, code=2).stderr
    project.cli("gc", "--keep", 1)
    assert shutil.disk_usage(small_disk).free > 100_000


@pytest.mark.parametrize("limit", [pytest.param(20_000, marks=pytest.mark.slow), 120_000])
def test_a_limit_on_file_size_fails_a_run_cleanly(project, limit):
    """As a full disk does, where none can be mounted: in the bars, and in results.duckdb."""
    expected = fresh_tables(project)  # so that the kernels are compiled and cached
    done = project.cli(
        *RUN,
        code=2,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert "File too large" in done.stderr
    assert_resumes(project, expected)
