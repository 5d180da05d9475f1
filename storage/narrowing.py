"""Finds the runs whose details a query can see, so that no other run's files are listed.

After a year of nights, listing them takes longer than any query. And where a subquery picks the
run, DuckDB opens them all. Whatever is not plainly of one run is left to DuckDB.
"""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from walkfold.storage import schema
from walkfold.storage.catalog import Catalog, file_sources, quoted, views
from walkfold.storage.workspace import Workspace

Node = dict[str, Any]  # of DuckDB's syntax tree
_RUN_ID = re.compile(r"[\d-]+")


@contextmanager
def answering(workspace: Workspace, query: str) -> Iterator[DuckDBPyConnection]:
    """The result of a user's query."""
    with Catalog.for_user(workspace) as catalog:
        if found := narrowed(catalog, query):
            query, ids = found
            catalog.sources = file_sources(workspace.root, details_from=ids)
        yield catalog.execute(query)


def narrowed(catalog: Catalog, query: str) -> tuple[str, set[str]] | None:
    """The query with each run's id written out, and those ids."""
    connection, details = catalog.connection, _details()
    tree = _parsed(connection, query)
    if tree["error"] or len(tree["statements"]) != 1:
        return None
    nodes = list(_nodes(tree))
    uses = [node for node in nodes if _reads(node, details)]
    # A WITH may give a table's name another meaning, and a table function may read anything.
    opaque = any(
        n.get("cte_map", {}).get("map") or n.get("type") == "TABLE_FUNCTION" for n in nodes
    )
    picks = [pick for node in nodes for pick in _picks(node, details)]
    if opaque or not uses or len(picks) != len(uses):
        return None
    ids = set()
    for pick in picks:
        if any(_reads(node, details) for node in _nodes(pick["right"])):
            return None
        alone = _parsed(connection, "SELECT 1")
        alone["statements"][0]["node"]["select_list"] = [pick["right"]]
        try:
            [(run_id,)] = catalog.execute(_written(connection, alone)).fetchall()
        except duckdb.Error:  # it depends on the row, or the query itself will say what is wrong
            return None
        if not isinstance(run_id, str) or not _RUN_ID.fullmatch(run_id):
            return None
        # Written out, as a run that commits meanwhile would change the subquery's answer.
        constant = _parsed(connection, f"SELECT '{run_id}'")
        [pick["right"]] = constant["statements"][0]["node"]["select_list"]
        ids.add(run_id)
    return _written(connection, tree), ids


def _details() -> set[str]:
    """The views that read the files of each fold."""
    names = {f"_{kind}" for kind in schema.DETAIL}
    for name, query in views().items():
        names |= {name} if names & set(re.findall(r"\w+", query)) else set()
    return names


def _parsed(connection: DuckDBPyConnection, query: str) -> Node:
    [(text,)] = connection.execute(f"SELECT json_serialize_sql({quoted(query)})").fetchall()
    return dict(json.loads(text))


def _written(connection: DuckDBPyConnection, tree: Node) -> str:
    call = f"SELECT json_deserialize_sql({quoted(json.dumps(tree))})"
    return str(connection.execute(call).fetchall()[0][0])


def _nodes(value: Any) -> Iterator[Node]:
    if isinstance(value, dict):
        yield value
    for child in value.values() if isinstance(value, dict) else value:
        if isinstance(child, dict | list):
            yield from _nodes(child)


def _reads(node: Node, details: Collection[str]) -> bool:
    return node.get("type") == "BASE_TABLE" and node["table_name"].lower() in details


def _picks(node: Node, details: Collection[str]) -> Iterator[Node]:
    """For each detail table of a SELECT, the `run_id = …` that all its rows must meet."""
    if node.get("type") != "SELECT_NODE" or not (where := node["where_clause"]) or node["sample"]:
        return
    terms = where["children"] if where["type"] == "CONJUNCTION_AND" else [where]
    for term in terms:
        if term["type"] == "COMPARE_EQUAL" and term["left"].get("column_names") == ["run_id"]:
            scalar = term["right"]["class"] in ("CONSTANT", "SUBQUERY")
            yield from (
                term for t in _filtered(node["from_table"]) if scalar and _reads(t, details)
            )
            return


def _filtered(table: Node) -> Iterator[Node]:
    """The tables whose `run_id` is the one that a WHERE names."""
    if table["type"] != "JOIN":
        yield from () if table.get("column_name_alias") or table["sample"] else [table]
    elif table["ref_type"] == "REGULAR" and table["join_type"] in ("INNER", "LEFT", "SEMI", "ANTI"):
        yield from _filtered(table["left"])
        yield from _filtered(table["right"]) if table["join_type"] == "INNER" else ()
