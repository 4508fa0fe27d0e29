"""What a query reads, what it filters on, and which of its own figures reach its result."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import sqlglot
from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB

from orchestrator_contracts.errors import CapabilityError
from orchestrator_contracts.figures import figures

Node = exp.Expr

_OTHER_DIALECTS = ("sqlite", "mysql", "tsql")
# Other table functions read files, run SQL given as text or change settings.
_TABLE_FUNCTIONS = {"range", "generate_series", "unnest", "json_each", "json_tree", "pragma_table_info"}
# These choose, arrange or count rows, and put no figure in them.
_CHOOSING = (
    *(exp.Where, exp.Having, exp.Qualify, exp.Predicate, exp.Connector, exp.TableSample, exp.Limit, exp.Offset),
    *(exp.Fetch, exp.Group, exp.Order, exp.Count, exp.CountIf, exp.Ntile, exp.DataType),
)
# After their first argument come digits, positions, formats or patterns.
_SHAPING = (
    *(exp.Round, exp.Trunc, exp.Substring, exp.Left, exp.Right, exp.SplitPart, exp.Nullif, exp.Lag, exp.Lead),
    *(exp.NthValue, exp.Quantile, exp.PercentileCont, exp.PercentileDisc, exp.RegexpExtract, exp.Bracket, exp.Window),
)
_TEXTS = (exp.Literal, exp.RawString, exp.ByteString)


class _Dialect(DuckDB):
    class Tokenizer(DuckDB.Tokenizer):
        IDENTIFIERS = ['"', "`"]  # as DuckDB itself takes


@dataclass(frozen=True)
class Statement:
    tables: list[str]
    columns: set[str] | None
    """None if it has a star. Like the tables, in lower case."""
    operands: list[str]
    filters: list[str]
    """The texts that it compares anything with, and the numbers that a column must equal."""
    doubts: list[str]


def parse(query: str) -> Statement:
    try:
        tree = sqlglot.parse_one(query, read=_Dialect)
    except sqlglot.errors.SqlglotError as error:
        raise CapabilityError(f"The query can't be checked: {str(error).splitlines()[0]} Write it simply.") from None
    for source in tree.find_all(exp.Table, exp.Lateral):
        if isinstance(call := source.this, exp.Func):
            name = (call.name if isinstance(call, exp.Anonymous) else call.sql_name()).lower()
            if name not in _TABLE_FUNCTIONS:
                raise CapabilityError(f"{name}() is not available. Select from the tables by name.")
    has_star = any(not isinstance(star.parent, exp.Count) for star in tree.find_all(exp.Star, exp.Columns))
    return Statement(
        tables=list(dict.fromkeys(_tables(tree, frozenset()))),
        columns=None if has_star else {column.name.lower() for column in tree.find_all(exp.Column)},
        operands=list(dict.fromkeys(_operands(tree))),
        filters=list(dict.fromkeys(_filters(tree))),
        doubts=list(dict.fromkeys(_doubts(tree))),
    )


def translations(query: str) -> Iterator[str]:
    """The query in DuckDB's SQL, as read in each other dialect that models slip into."""
    for dialect in _OTHER_DIALECTS:
        # MySQL reads "total" as text, which would turn a misspelt column into a wrong answer.
        if dialect != "mysql" or '"' not in query:
            with suppress(sqlglot.errors.SqlglotError, ValueError):
                (tree,) = filter(None, sqlglot.parse(query, dialect))
                tree = tree.transform(_with_the_extreme_row) if dialect == "sqlite" else tree
                yield tree.sql("duckdb", unsupported_level=sqlglot.ErrorLevel.RAISE)


def _with_the_extreme_row(node: Node) -> Node:
    """In SQLite, `SELECT name, MAX(price)` gives the name in the row with that price. sqlglot does not know."""
    if isinstance(node, exp.Select) and not node.args.get("group"):
        aggregates = [found for selected in node.selects for found in selected.find_all(exp.AggFunc)]
        if len(aggregates) == 1 and isinstance(extreme := aggregates[0], exp.Max | exp.Min):
            pick = exp.ArgMax if isinstance(extreme, exp.Max) else exp.ArgMin
            for selected in [each for each in node.selects if isinstance(each.unalias(), exp.Column)]:
                picked = pick(this=selected.unalias().copy(), expression=extreme.this.copy())
                selected.replace(exp.alias_(picked, selected.alias_or_name))
    return node


def _tables(node: Node, hidden: frozenset[str]) -> Iterator[str]:
    """`hidden` holds the names that a WITH clause has taken."""
    if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier) and node.name.lower() not in hidden:
        yield node.name.lower()
    for named in node.ctes if isinstance(node, exp.Query) else ():
        yield from _tables(named.this, hidden)
        hidden |= {named.alias.lower()}
    for child in node.iter_expressions():
        if not isinstance(child, exp.With):
            yield from _tables(child, hidden)


def _filters(tree: Node) -> Iterator[str]:
    for value in tree.find_all(exp.Literal, bfs=False):
        test = value.parent.parent if isinstance(value.parent, exp.Lower | exp.Upper) else value.parent
        is_a_key = isinstance(test, exp.EQ | exp.In) and isinstance(test.this, exp.Column)
        if is_a_key or (value.is_string and isinstance(test, exp.Predicate)):
            yield value.name.strip("%")


def _doubts(tree: Node) -> Iterator[str]:
    """What runs without an error, and is almost never meant."""
    for select in tree.find_all(exp.Select):
        if select.args.get("limit") and select.args.get("group") and not select.args.get("order"):
            yield "the query has LIMIT and no ORDER BY, so its rows are arbitrary"


def _operands(node: Node) -> Iterator[str]:
    if isinstance(node, _TEXTS):
        yield from [node.name] if node.is_number else (figure.text for figure in figures(node.name))
    for child in _flowing(node):
        yield from _operands(child)


def _flowing(node: Node) -> list[Node]:
    """The parts of a node whose values can reach its own."""
    if isinstance(node, _CHOOSING):
        return []
    if isinstance(node, exp.WithinGroup):
        return [key.this for key in node.expression.expressions]
    if isinstance(node, _SHAPING):
        return [node.this]
    # A WITH clause is written first.
    parts = sorted(node.iter_expressions(), key=lambda part: not isinstance(part, exp.With))
    # Idioms that bring in no figure: counting with CASE, zero for nothing, forcing a fraction, and a percentage.
    if isinstance(node, exp.Case | exp.If):
        return _except([part for part in parts if part is not node.this], 0, 1)
    if isinstance(node, exp.Coalesce):
        return _except(parts, 0)
    if isinstance(node, exp.Mul) and (node.parent_select or node).find(exp.Div):
        return _except(parts, 1, 100) or parts
    return _except(parts, 1) or parts if isinstance(node, exp.Mul) else parts


def _except(nodes: list[Node], *numbers: int) -> list[Node]:
    return [node for node in nodes if not (node.is_number and node.to_py() in numbers)]
