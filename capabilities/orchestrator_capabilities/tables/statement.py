"""What a query reads, and which of its own figures reach its result. From DuckDB's parse tree."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import duckdb

from orchestrator_contracts.errors import CapabilityError
from orchestrator_contracts.figures import figures

Node = dict[str, Any]

# Other table functions read files, run SQL given as text or change settings.
_TABLE_FUNCTIONS = {"range", "generate_series", "unnest", "json_each", "json_tree", "pragma_table_info"}
# These choose or arrange rows, and put no figure in them.
_CHOOSING_KEYS = {"where_clause", "having", "qualify", "condition", "when_expr", "filter", "filter_expr", "sample"}
_CHOOSING_KEYS |= {"modifiers", "order_bys", "orders", "partitions", "group_expressions", "start_expr", "end_expr"}
_CHOOSING_KEYS |= {"cast_type", "type_expr"}
_TESTS = {"COMPARISON", "BETWEEN", "CONJUNCTION", "COMPARE_IN", "COMPARE_NOT_IN"}
_COUNTS = {"count", "count_if", "countif", "ntile", "~~", "~~*", "!~~", "!~~*"}
# After their first argument come digits, positions or patterns.
_SHAPING = {"round", "round_even", "trunc", "substr", "substring", "left", "right", "split_part", "nullif", "lag"}
_SHAPING |= {"lead", "nth_value", "quantile", "quantile_cont", "quantile_disc", "regexp_extract", "array_extract"}


@dataclass(frozen=True)
class Statement:
    tables: list[str]
    columns: set[str] | None
    """None if it has a star. Like the tables, in lower case."""
    operands: list[str]
    texts: list[str]
    """Its string literals."""


def parse(cursor: duckdb.DuckDBPyConnection, query: str) -> Statement:
    """Raises unless the query is one SELECT."""
    tree = json.loads(cursor.execute("SELECT json_serialize_sql(?)", [query]).fetchall()[0][0])
    if tree["error"] and tree["error_type"] == "parser":
        raise CapabilityError(f"The query is not valid DuckDB SQL: {tree['error_message'].splitlines()[0]}")
    if tree["error"] or [s.type for s in cursor.extract_statements(query)] != [duckdb.StatementType.SELECT]:
        raise CapabilityError("Send exactly one SELECT. The tables are read-only.")
    nodes = list(_nodes(tree["statements"]))
    for node in nodes:
        if node.get("type") == "TABLE_FUNCTION" and (name := node["function"]["function_name"]) not in _TABLE_FUNCTIONS:
            raise CapabilityError(f"{name}() is not available. Select from the tables by name.")
    columns = {node["column_names"][-1].lower() for node in nodes if node.get("class") == "COLUMN_REF"}
    literals = [node["literal"] for node in nodes if node.get("class") == "CONSTANT"]
    return Statement(
        tables=list(dict.fromkeys(_tables(tree["statements"], frozenset()))),
        columns=None if any(node.get("class") == "STAR" for node in nodes) else columns,
        operands=list(dict.fromkeys(_operands(tree["statements"]))),
        texts=[literal["text"] for literal in literals if literal["kind"] == "STRING"],
    )


def _children(tree: object) -> list[object]:
    return list(tree.values()) if isinstance(tree, dict) else tree if isinstance(tree, list) else []


def _nodes(tree: object) -> Iterator[Node]:
    if isinstance(tree, dict):
        yield tree
    for child in _children(tree):
        yield from _nodes(child)


def _tables(tree: object, hidden: frozenset[str]) -> Iterator[str]:
    """`hidden` holds the names that a WITH clause has taken."""
    if isinstance(tree, dict):
        if tree.get("type") == "BASE_TABLE" and tree["table_name"].lower() not in hidden:
            yield tree["table_name"].lower()
        for entry in tree.get("cte_map", {}).get("map", []):
            yield from _tables(entry["value"], hidden)
            hidden |= {entry["key"].lower()}
        tree = [value for key, value in tree.items() if key != "cte_map"]
    for child in _children(tree):
        yield from _tables(child, hidden)


def _operands(tree: object) -> Iterator[str]:
    if isinstance(tree, dict) and tree.get("class") == "CONSTANT":
        text = tree["literal"].get("text", "")
        is_number = tree["literal"]["kind"] in ("INTEGER", "NUMERIC")
        yield from [text.replace("_", "")] if is_number else (figure.text for figure in figures(text))
    else:
        for child in _flowing(tree) if isinstance(tree, dict) else _children(tree):
            yield from _operands(child)


def _flowing(node: Node) -> list[object]:
    """The parts of a node whose values can reach its own."""
    name, kind = node.get("function_name", "").lower(), str(node.get("type"))
    if (
        node.get("class") in _TESTS
        or kind in _TESTS
        or name in _COUNTS
        or node.get("subquery_type") in ("EXISTS", "ANY")
    ):
        return []
    arguments = [argument["expression"] for argument in node.get("arguments", [])]
    if name in _SHAPING:
        return arguments[:1]
    # Idioms that bring in no figure: counting with CASE, zero for nothing, and forcing a fraction.
    if kind == "CASE_EXPR":
        return _except([*(check["then_expr"] for check in node["case_checks"]), node["else_expr"]], "0", "1", "1.0")
    if kind == "OPERATOR_COALESCE":
        return _except(node["children"], "0", "0.0")
    if name == "*":
        return _except(arguments, "1.0")
    return [value for key, value in node.items() if key not in _CHOOSING_KEYS]


def _except(nodes: list[Node], *literals: str) -> list[object]:
    return [node for node in nodes if node.get("literal", {}).get("text") not in literals]
