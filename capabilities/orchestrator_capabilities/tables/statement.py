"""What a query reads, what it filters on, and which of its own figures reach its result."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlglot import exp

from orchestrator_capabilities.tables.dialects import read
from orchestrator_contracts.figures import figures

Node = exp.Expr

# These choose, arrange or count rows, and put no figure in them.
_CHOOSING = (
    *(exp.Where, exp.Having, exp.Qualify, exp.Predicate, exp.Connector, exp.TableSample, exp.Limit, exp.Offset),
    *(exp.Fetch, exp.Group, exp.Order, exp.Count, exp.CountIf, exp.Ntile, exp.DataType),
)
# After their first argument come digits, positions, formats or patterns.
_SHAPING = (
    *(exp.Round, exp.Trunc, exp.Substring, exp.Left, exp.Right, exp.SplitPart, exp.Nullif, exp.Lag, exp.Lead),
    *(exp.NthValue, exp.Quantile, exp.PercentileCont, exp.PercentileDisc, exp.RegexpExtract, exp.Bracket, exp.Window),
    *(exp.TimeToStr, exp.StrToTime, exp.Pad, exp.ArgMax, exp.ArgMin, exp.RegexpLike),
)
_TEXTS = (exp.Literal, exp.RawString, exp.ByteString)


@dataclass(frozen=True)
class Statement:
    tables: list[str] = field(default_factory=list)
    columns: set[str] | None = None
    """None if it has a star. Like the tables, in lower case."""
    operands: list[str] = field(default_factory=list)
    filters: list[str] = field(default_factory=list)
    """The texts that it compares anything with, and the numbers that a column must equal."""
    tree: Node | None = None


def parse(query: str, dialect: str = "DuckDB") -> Statement:
    if not (tree := read(query, dialect)):  # so any word may be a table, and any figure may reach the result
        words = list(dict.fromkeys(re.findall(r"\w+", query.lower())))
        return Statement(words, operands=[figure.text for figure in figures(query)])
    has_star = any(not isinstance(star.parent, exp.Count) for star in tree.find_all(exp.Star, exp.Columns))
    return Statement(
        tables=list(dict.fromkeys(table.name.lower() for table in references(tree))),
        columns=None if has_star else {column.name.lower() for column in tree.find_all(exp.Column)},
        operands=list(dict.fromkeys([*_operands(tree), *_labels(tree)])),
        filters=list(dict.fromkeys(_filters(tree))),
        tree=tree,
    )


def references(node: Node, hidden: frozenset[str] = frozenset()) -> Iterator[exp.Table]:
    """To stored tables. `hidden` holds the names that a WITH clause has taken."""
    is_named = isinstance(node.this, exp.Identifier)
    if isinstance(node, exp.Table) and is_named and (node.db or node.name.lower() not in hidden):
        yield node
    for named in node.ctes if isinstance(node, exp.Query) else ():
        is_recursive = node.args["with_"].recursive and isinstance(named.this, exp.Union)
        yield from references(named.this, hidden | {named.alias.lower()} if is_recursive else hidden)
        hidden |= {named.alias.lower()}
    for child in node.iter_expressions():
        if not isinstance(child, exp.With):
            yield from references(child, hidden)


def _filters(tree: Node) -> Iterator[str]:
    for value in tree.find_all(exp.Literal, bfs=False):
        test = value.parent.parent if isinstance(value.parent, exp.Lower | exp.Upper) else value.parent
        is_a_key = isinstance(test, exp.EQ | exp.In) and isinstance(test.this, exp.Column)
        if is_a_key or (value.is_string and isinstance(test, exp.Predicate)):
            yield value.name.strip("%")


def _operands(node: Node) -> Iterator[str]:
    if isinstance(node, _TEXTS):
        yield from [node.name] if node.is_number else (figure.text for figure in figures(node.name))
    for child in _flowing(node):
        yield from _operands(child)


def _labels(tree: Node) -> Iterator[str]:
    """Figures that it only names a column with. One that it picks rows by, such as a year, is the data's."""
    picked = [each.name for each in tree.find_all(exp.Literal) if each.is_string or isinstance(each.parent, exp.EQ)]
    for name in tree.find_all(exp.Identifier):
        if name.name[:1].isdigit() and isinstance(name.parent, exp.Alias | exp.TableAlias | exp.PropertyEQ):
            yield from (each.text for each in figures(name.name) if not any(each.text in text for text in picked))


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
    # Idioms that bring in no figure: counting, zero for nothing, a sign, a fraction, a percentage, and a change.
    if isinstance(node, exp.Case | exp.If | exp.Sum):
        return _except([part for part in parts if part is not node.this or isinstance(node, exp.Sum)], 0, 1, -1)
    if isinstance(node, exp.Coalesce | exp.Greatest | exp.Least):
        return _except(parts, 0)
    has_a_fraction = isinstance(node, exp.Binary) and (node.parent_select or node).find(exp.Div)
    if isinstance(node, exp.Mul | exp.Div):
        return _except(parts, 1, -1, *([100] if has_a_fraction else [])) or parts
    is_a_rate = isinstance(node, exp.Add | exp.Sub) and (has_a_fraction or node.find_ancestor(exp.Mul))
    return _except(parts, 1) or parts if is_a_rate else parts


def _except(nodes: list[Node], *numbers: int) -> list[Node]:
    return [node for node in nodes if not (node.is_number and node.to_py() in numbers)]
