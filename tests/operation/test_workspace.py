"""A workspace among other processes, in odd places, and from other versions."""

import shutil
import subprocess
import sys

import duckdb
import pytest
from operation.checks import assert_tables, computed, contents, tables_of

from walkfold.engine.errors import WalkfoldError
from walkfold.storage.workspace import Workspace

from project import Project

HOLDER = """
import sys, duckdb
connection = duckdb.connect(sys.argv[1], read_only=sys.argv[2] == "True")
for query in sys.stdin:
    print(connection.execute(query).fetchall(), flush=True)
"""
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


def holder_of(project, read_only):
    catalog = project.workspace / "walkfold.duckdb"
    return subprocess.Popen([sys.executable, "-c", HOLDER, catalog, str(read_only)], **PIPES)


def ask(holder, query):
    print(query, file=holder.stdin, flush=True)
    return holder.stdout.readline().strip()


def outside(project, query):
    with duckdb.connect(project.workspace / "walkfold.duckdb", read_only=True) as connection:
        return connection.execute(query).fetchall()


@pytest.mark.parametrize("read_only", [True, False])
def test_an_open_catalog_blocks_nothing_and_sees_the_new_run(project, prices, read_only):
    project.run()
    with holder_of(project, read_only) as holder:
        assert ask(holder, "SELECT count(*) FROM bars") == "[(1770,)]"
        project.write("prices.csv", prices)
        run_id = project.run().run_id
        assert run_id in project.cli("sql", "FROM latest_leaderboard").stdout
        assert ask(holder, "SELECT DISTINCT run_id FROM latest_leaderboard") == f"[('{run_id}',)]"
        assert ask(holder, "SELECT count(DISTINCT run_id) FROM predictions") == "[(2,)]"
        assert ask(holder, "SELECT count(*) FROM bars") == "[(2100,)]"


def test_a_copy_whose_catalog_is_open_is_relinked_later_and_keeps_the_users_tables(project, caplog):
    project.run()
    project.workspace = shutil.copytree(project.workspace, project.folder / "copy")
    with holder_of(project, read_only=False) as holder:
        ask(holder, "CREATE TABLE notes AS SELECT 'mine' AS note")
        project.run()
        assert "the next command will try again" in caplog.text
    assert len(project.sql("FROM runs")) == 2
    assert outside(project, "SELECT note, count(*) FROM runs, notes GROUP BY ALL") == [("mine", 2)]


def test_two_first_runs_together_both_finish_and_the_second_reuses(project):
    command = project.command("run", project.experiment, "--direct")
    options = {"cwd": project.folder, "stderr": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    with Workspace.at(project.workspace).lock():
        both = [subprocess.Popen(command, **options) for _ in range(2)]
        said = [process.stderr.readline() for process in both]
    assert [process.communicate()[1] for process in both] == [b"", b""]
    assert [process.returncode for process in both] == [0, 0]
    assert all(line.startswith(b"Waiting for process ") for line in said)
    assert list(project.sql("FROM runs ORDER BY run_id").cells_computed) == [60, 0]


@pytest.mark.parametrize(
    "name", ['copy [1] * {a,b}/it\'s "größer" 100% #1 $1', "fold=3/run_id=x/symbol=A"]
)
def test_a_workspace_works_in_an_odd_folder_and_after_a_move(project, prices, name):
    first = project.run()
    expected = tables_of(first)
    (project.folder / name).parent.mkdir(parents=True, exist_ok=True)
    project.workspace = project.workspace.rename(project.folder / name)
    project.write("prices.csv", prices.groupby("symbol").head(590).sample(frac=1, random_state=0))
    second = project.run(forecast=True)
    assert computed(second) == set()
    assert_tables(second, expected)
    query = "SELECT run_id, count(DISTINCT fold), count(DISTINCT symbol) FROM scores GROUP BY 1"
    assert sorted(outside(project, query)) == [(first.run_id, 5, 3), (second.run_id, 5, 3)]


@pytest.mark.parametrize("name", ["why?", "a\\b"])
def test_a_path_that_duckdb_cannot_use_is_refused_before_any_work(project, name):
    project.workspace = project.folder / name
    with pytest.raises(WalkfoldError, match="Rename that folder"):
        project.run()
    assert not project.workspace.exists()


def test_a_copy_is_independent_of_its_original(project, prices, tmp_path_factory):
    project.run()
    stored = contents(project.workspace)
    copy = Project(shutil.copytree(project.folder, tmp_path_factory.mktemp("copy") / "project"))
    copy.write("prices.csv", prices.groupby("symbol").head(591))
    assert len(computed(copy.run())) == 12
    assert outside(copy, "SELECT count(*) FROM runs") == [(2,)]
    assert contents(project.workspace) == stored


def test_a_newer_format_is_refused_untouched(project):
    project.run()
    (project.workspace / "walkfold.json").write_text('{"format": 99}')
    stored = contents(project.workspace)
    for action in (project.run, project.retry, lambda: project.sql("FROM runs")):
        with pytest.raises(WalkfoldError, match=r"format 99.*Upgrade walkfold"):
            action()
    project.cli("gc", "--keep", 1, code=2)
    assert contents(project.workspace) == stored


def test_a_folder_with_the_users_own_runs_is_refused(project):
    project.write("walkfold-data/runs/mine.tmp", "precious")
    with pytest.raises(WalkfoldError, match="not a workspace"):
        project.run()
    assert len(contents(project.workspace)) == 1


def test_a_runs_results_open_alone_as_real_tables(project):
    results = project.run()
    board = results.leaderboard
    file = shutil.copy(
        project.workspace / "runs" / results.run_id / "results.duckdb", project.folder
    )
    shutil.rmtree(project.workspace)
    with duckdb.connect(file, read_only=True) as connection:
        assert connection.execute("FROM leaderboard").df().equals(board)
        tables = {name for (name,) in connection.execute("SHOW TABLES").fetchall()}
        assert tables >= {"runs", "folds", "candidates", "verdicts", "fold_scores", "failures"}
        assert connection.execute("SELECT status FROM runs").fetchall() == [("complete",)]


def test_commands_that_only_read_import_no_heavy_library(project):
    project.run()
    project.run()
    for words in (
        ["sql", "FROM scores"],
        ["status"],
    ):
        command = [sys.executable, "-X", "importtime", "-m", "walkfold", *words]
        done = subprocess.run(command, cwd=project.folder, capture_output=True, check=True)
        imported = {line.split()[-1] for line in done.stderr.decode().splitlines()}
        assert not imported & {"pandas", "numba", "sklearn", "scipy", "prefect"}, words
