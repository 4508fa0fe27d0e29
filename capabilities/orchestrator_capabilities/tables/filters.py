"""The conditions on text that a query's rows must all meet, and the query without one of them."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from orchestrator_capabilities.tables.dialects import DIALECTS, literals, read


class Filter(NamedTuple):
    text: str
    values: list[str]


def text_filters(query: str, dialect: str) -> list[Filter]:
    found = {each.sql(): _values(each) for each in _conditions(read(query, dialect))}
    return [Filter(text, values) for text, values in found.items()]


def without(query: str, dialect: str, condition: str) -> str:
    tree = read(query, dialect)
    if not tree or not literals(query) <= literals(tree.sql(DIALECTS[dialect])):  # sqlglot drops what it does not know
        return query
    for each in [each for each in _conditions(tree) if each.sql() == condition]:
        if isinstance(both := each.parent, exp.And):
            both.replace(both.right if each is both.left else both.left)
        elif both:
            both.pop()
    return tree.sql(DIALECTS[dialect])


def _conditions(tree: exp.Expr | None) -> Iterator[exp.Expr]:
    for where in tree.find_all(exp.Where) if tree else ():
        parts = where.this.flatten(unnest=False) if isinstance(where.this, exp.And) else [where.this]
        if isinstance(where.parent, exp.Select):
            yield from (part for part in parts if _values(part))


def _values(condition: exp.Expr) -> list[str]:
    """None unless all that it does is to hold columns to texts."""
    if isinstance(condition, exp.Paren):
        return _values(condition.this)
    if isinstance(condition, exp.Or):
        left, right = _values(condition.left), _values(condition.right)
        return left + right if left and right else []
    if not isinstance(condition, exp.EQ | exp.In | exp.Like | exp.ILike) or not isinstance(condition.this, exp.Column):
        return []
    _, *given = condition.iter_expressions()
    return [each.name.strip("%") for each in given] if all(each.is_string for each in given) else []
