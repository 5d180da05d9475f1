"""The `sql` command's formats, and the queries and columns that the manual shows."""

import csv
import json
import re
from pathlib import Path

import pandas as pd
import pytest
from operation.faults import MODEL, install

import walkfold
from walkfold.commands.query import run_query
from walkfold.engine.errors import WalkfoldError
from walkfold.storage.catalog import Catalog, table_names
from walkfold.storage.workspace import Workspace

from prices import walks
from project import EXPERIMENT, RIDGE, Project

DOCS = Path(__file__).parents[2] / "docs"
SYMBOLS = ["000001", "<script>", "=1+1", "BTC/USD", "NA"]
RECIPES = re.findall(r"```sql\n(.*?)```", (DOCS / "recipes.md").read_text("utf-8"), re.DOTALL)


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    project, prices = Project(tmp_path_factory.mktemp("odd")), walks(symbols=5)
    project.write("prices.csv", prices.assign(symbol=[SYMBOLS[int(s[1])] for s in prices.symbol]))
    project.define()
    project.run()
    return project


@pytest.fixture
def sql(odd, capsys):
    def printed(query, layout):
        run_query(Workspace.at(odd.workspace), query, layout)
        return capsys.readouterr().out

    return printed


@pytest.mark.parametrize("table", ["bars", "cells", "scores", "predictions"])
def test_odd_symbols_stay_text(sql, table):
    query = f"SELECT DISTINCT symbol FROM {table} ORDER BY 1"
    assert [row["symbol"] for row in json.loads(sql(query, "json"))] == SYMBOLS
    assert sql(query, "table").split()[2:] == SYMBOLS
    # A spreadsheet must not run a symbol.
    assert sql(query, "csv").split()[1:] == ["000001", "<script>", "'=1+1", "BTC/USD", "NA"]


def test_values_keep_their_types_and_digits(sql):
    query = """
        SELECT -0.1::DOUBLE / 3 AS x, 2024 AS year, NULL AS nothing, 'nan'::DOUBLE AS nan,
            true AS yes, TIMESTAMP '2024-01-02 03:04:05' AS ts, 'a,"b"' AS text, ['a'] AS list,
            '{"alpha": 1}'::JSON AS params
    """
    assert json.loads(sql(query, "json")) == [
        {"x": -0.1 / 3, "year": 2024, "nothing": None, "nan": None, "yes": True}
        | {"ts": "2024-01-02 03:04:05", "text": 'a,"b"', "list": ["a"], "params": {"alpha": 1}}
    ]
    assert list(csv.reader(sql(query, "csv").splitlines()))[1] == [
        *(repr(-0.1 / 3), "2024", "", "nan", "true", "2024-01-02 03:04:05"),
        *('a,"b"', '["a"]', '{"alpha": 1}'),
    ]
    assert sql(query, "table").split()[10:15] == ["-0.03333333333", "2024", "NULL", "nan", "true"]


def test_no_rows_repeated_names_and_the_current_time(sql):
    assert json.loads(sql("FROM failures", "json")) == []
    assert sql("SELECT symbol FROM failures", "csv") == "symbol\n"
    assert "symbol" in sql("FROM failures", "table")
    assert json.loads(sql("SELECT 1 AS a, 2 AS a", "json")) == [{"a": 1, "a_1": 2}]
    assert sql("SELECT now()", "csv").strip().endswith("+00:00")
    assert set(sql("SHOW TABLES", "csv").split()) >= set(table_names())


def test_a_wrong_table_lists_the_right_ones(sql):
    with pytest.raises(WalkfoldError, match=r"The tables are: bars, .*leaderboard"):
        sql("FROM leaders", "table")


def test_the_manual_names_every_table_with_all_its_columns(odd):
    page = (DOCS / "tables.md").read_text("utf-8")
    metrics = " ".join(re.findall(r"^\| `(\w+)` \|", page.partition("## Metrics")[2], re.M))
    connection = walkfold.connect(odd.workspace)
    details = re.findall(
        r"^\| `(\w+)` \|", page.partition("## Details")[2].partition("##")[0], re.M
    )
    for table in details:
        run_id, *others = connection.table(table).columns
        assert connection.table(f"latest_{table}").columns == [run_id, "experiment", *others]
    for table in set(table_names()) - {f"latest_{table}" for table in details}:
        [line] = re.findall(rf"^\| `{table}` \|.*", page, re.MULTILINE)
        named = set(re.findall(r"\w+", line.replace("the metrics", metrics)))
        columns = set(connection.table(table).columns) - {"run_id"}
        assert {c for c in columns if c.removesuffix("_std") not in named} == set(), table


@pytest.fixture(scope="module")
def year(tmp_path_factory):
    """A workspace with a little of everything: two nights, a failure, a revision, forecasts."""
    project, prices = Project(tmp_path_factory.mktemp("year")), walks(bars=600, ar=0.3)
    head = EXPERIMENT.replace('"test"', '"tech"') + f"holdout = {prices.date[540].date()}\n"
    models = f'{RIDGE}{MODEL}features = {{ columns = ["number"] }}\n[trading]\ncost_bps = 5\n'
    for bars in (590, 600):
        install(project, prices.drop(1799), {"S1 2": "raise"}, bars=bars)
        project.define(models, head)
        project.run(forecast=True, workers=1)
        prices.loc[580, "close"] *= 1.001
    return Workspace.at(project.workspace)


@pytest.fixture(scope="module")
def client(year):
    with walkfold.connect(year.root) as connection:
        yield connection


def test_a_client_knows_each_tables_columns_and_finds_a_run_by_a_variable(client):
    known = client.sql("FROM information_schema.columns WHERE table_name = 'scores'").df()
    assert known.column_name.tolist() == client.table("scores").columns
    [recipe] = re.findall(r"```sql\n(SET.*?)```", (DOCS / "tables.md").read_text(), re.DOTALL)
    first = "SELECT avg(skill) FROM scores WHERE run_id = (SELECT min(run_id) FROM runs)"
    [(expected,)] = client.sql(first).fetchall()
    assert client.execute(recipe).fetchall() == [(pytest.approx(expected),)]


def answer(workspace, query):
    with Catalog.for_user(workspace) as catalog:
        return catalog.execute(query).df()


def assert_same_rows(found, expected):
    frames = [f.loc[f.astype(str).sort_values(list(f)).index] for f in (found, expected)]
    pd.testing.assert_frame_equal(*(f.reset_index(drop=True) for f in frames), rtol=1e-9)


@pytest.mark.parametrize("latest", [name for name in table_names() if name.startswith("latest_")])
def test_a_latest_table_has_the_last_runs_rows(client, latest):
    table = latest.removeprefix("latest_")
    expected = client.sql(f"FROM {table} WHERE run_id = (SELECT max(run_id) FROM runs)").df()
    found = client.sql(f"FROM {latest} WHERE experiment = 'tech'").df()
    assert_same_rows(found[list(expected)], expected)


@pytest.mark.parametrize("query", RECIPES, ids=range(len(RECIPES)))
def test_every_recipe_gives_rows(year, client, query):
    rows = client.execute(query).df()
    assert_same_rows(answer(year, query), rows)
    assert len(rows)
    assert rows.notna().any().all()


def test_the_recipe_for_skill_gives_the_leaderboards(year):
    [query] = [query for query in RECIPES if "AS own_skill" in query]
    rows = answer(year, query)
    assert list(rows.own_skill) == pytest.approx(list(rows.skill), abs=1e-6)
