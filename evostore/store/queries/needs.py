"""Finds out which cached curves a query reads, over which windows, and of which runs.

Each curve is replaced by a stand-in that has a row for every run and no measure. DuckDB applies
those of the query's conditions that need no measure, and the runs that pass are needed.
Dropping a condition can only add runs, so whatever is in doubt is dropped.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import duckdb

from evostore.errors import QueryError
from evostore.store.queries import sandbox
from evostore.store.session import Session

Node = dict[str, Any]  # of DuckDB's syntax tree
CURVE = re.compile(r"\b(diversity(_over)?|intrinsic_dimension(_by)?)\b(\s*\([^()]*\))?", re.I)
STAND_INS = """
    CREATE TEMP MACRO diversity_over(span) AS TABLE
        SELECT run_id, 'diversity' AS _curve, span AS _span FROM _runs;
    CREATE TEMP MACRO intrinsic_dimension_by(method, span := 0, min_distinct := 10) AS TABLE
        SELECT run_id, 'dimension' AS _curve, span AS _span FROM _runs;
    CREATE TEMP VIEW diversity AS FROM diversity_over(0);
    CREATE TEMP VIEW intrinsic_dimension AS FROM intrinsic_dimension_by(NULL)"""
CATALOG = {"runs", "samples"}
RANDOM = re.compile(r"random|uuid")


def needs(session: Session, text: str, parameters: Any) -> dict[tuple[str, int], set[int]]:
    """The runs for each curve and window. The session is of no further use."""
    with sandbox.bound(session, text, parameters):  # so that a typo builds nothing
        session.db.execute(STAND_INS)
    tree = _parse(session, text)
    if tree["error"] or any(_name(node) in ("query", "query_table") for node in _walk(tree)):
        # A PIVOT has no tree, and these two take their tables as text.
        tree = [_parse(session, f"FROM {curve[0]}") for curve in CURVE.finditer(text)]
    catalog = CATALOG - {node["key"].lower() for node in _walk(tree) if _is_cte(node)}
    values, needed = sandbox.by_name(parameters), defaultdict(set)
    for curve, tables, conditions in _uses(tree, catalog):
        usable = [c for c in conditions if _probe(session, values, tables, [c], "LIMIT 0") == []]
        rows = _probe(session, values, tables, usable)
        if rows is None:  # A condition failed on some run.
            rows = _probe(session, values, [curve], [])
        for name, span, run_id in rows or []:
            if span is None or not 0 <= span < 2**31 or span % 1:
                raise QueryError(f"A window is a whole number of evaluations, not {span}.")
            needed[name, int(span)].add(run_id)
    return needed


def _uses(tree: Any, catalog: set[str]) -> Iterator[tuple[Node, list[Node], list[Node]]]:
    """Each mention of a curve, the tables that share its run_id, and the conditions on them."""
    known: dict[int, tuple[list[Node], list[Node]]] = {}
    for node in _walk(tree):  # from the top down, so a SELECT comes before its tables
        if node.get("type") == "SELECT_NODE" and (tables := _tied(node["from_table"])):
            conditions = [c for c in _conjuncts(node["where_clause"]) if _is_steady(c, catalog)]
            runs = [table for table in tables if _name(table) in catalog]
            known |= {id(table): ([table, *runs], conditions) for table in tables}
        if node.get("type") in ("BASE_TABLE", "TABLE_FUNCTION") and CURVE.fullmatch(_name(node)):
            alone: Node = node | {"sample": None, "column_name_alias": []}
            tables, conditions = known.get(id(node), ([alone], []))
            yield alone, tables, conditions


def _tied(source: Node) -> list[Node]:
    """The tables of a FROM clause, if inner joins on run_id hold them all together."""
    if source["sample"] or source.get("column_name_alias"):
        return []
    if source["type"] != "JOIN":
        return [source]
    left, right = _tied(source["left"]), _tied(source["right"])
    equal = [
        {".".join(c[side].get("column_names", [])).lower() for side in ("left", "right")}
        for c in _conjuncts(source["condition"])
        if c["type"] == "COMPARE_EQUAL"
    ]
    on_run = "run_id" in map(str.lower, source["using_columns"]) or any(
        {f"{(table['alias'] or _name(table)).lower()}.run_id" for table in (a, b)} in equal
        for a in left
        for b in right
    )
    inner = (source["join_type"], source["ref_type"]) == ("INNER", "REGULAR")
    return left + right if left and right and inner and on_run else []


def _conjuncts(condition: Node | None) -> list[Node]:
    if condition and condition["type"] == "CONJUNCTION_AND":
        return [part for child in condition["children"] for part in _conjuncts(child)]
    return [condition] if condition else []


def _is_steady(condition: Node, catalog: set[str]) -> bool:
    """Whether it will say of each run in the query what it says here."""
    return not any(
        (node.get("type") in ("BASE_TABLE", "TABLE_FUNCTION") and _name(node) not in catalog)
        or node.get("class") == "POSITIONAL_REFERENCE"
        or (node.get("class") == "STAR" and node["columns"])
        or node.get("sample")
        or RANDOM.search(node.get("function_name", ""))
        for node in _walk(condition)
    )


def _probe(
    session: Session, values: Node, tables: list[Node], conditions: list[Node], limit: str = ""
) -> list[tuple[Any, ...]] | None:
    """The stand-in's rows that pass, or None if that takes more than these tables know."""
    joins = "".join(" JOIN t USING (run_id)" for _ in tables[1:])
    tree = _parse(
        session,
        f"SELECT DISTINCT _curve, _span::DOUBLE, run_id FROM t {joins} WHERE true AND true {limit}",
    )
    for blank, table in zip([n for n in _walk(tree) if _name(n) == "t"], tables, strict=True):
        blank.clear()
        blank |= table
    tree["statements"][0]["node"]["where_clause"]["children"] += conditions
    names = {node["identifier"].lower() for node in _walk(tree) if node.get("class") == "PARAMETER"}
    with suppress(duckdb.Error):
        [(text,)] = session.rows("SELECT json_deserialize_sql(?)", [json.dumps(tree)])
        return session.wait_for(lambda: session.rows(text, {name: values[name] for name in names}))
    return None


def _parse(session: Session, text: str) -> Any:
    return json.loads(session.rows("SELECT json_serialize_sql(?)", [text])[0][0])


def _walk(tree: Any) -> Iterator[Node]:
    waiting = [tree]
    while waiting:
        if isinstance(item := waiting.pop(), dict):
            yield item
            item = list(item.values())
        if isinstance(item, list):
            waiting += reversed(item)


def _name(table: Node) -> str:
    function = table["function"] if table.get("type") == "TABLE_FUNCTION" else {}
    return str(table.get("table_name") or function.get("function_name", "")).lower()


def _is_cte(node: Node) -> bool:
    return isinstance(node.get("value"), dict) and "query_node" in node["value"]
