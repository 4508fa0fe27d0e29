"""Read a query with sqlglot, and translate it from the dialects that models slip into."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.dialects.duckdb import DuckDB

# Each with the signs that mean something else there. MySQL would read a misspelt "column" as text.
_OTHERS = {"sqlite": ("^",), "mysql": ("^", '"', "||"), "tsql": ("^",)}

logging.getLogger("sqlglot").addHandler(logging.NullHandler())  # or it warns on the user's terminal


class _Dialect(DuckDB):
    class Tokenizer(DuckDB.Tokenizer):
        IDENTIFIERS = ['"', "`"]  # as DuckDB itself takes


def read(query: str) -> exp.Expr | None:
    """None for the few queries that DuckDB can read and sqlglot can't."""
    with suppress(Exception):  # it raises more than its own errors
        tree = sqlglot.parse_one(query, read=_Dialect)
        return None if isinstance(tree, exp.Command) else tree
    return None


def translations(query: str) -> Iterator[str]:
    for dialect, ambiguous in _OTHERS.items():
        with suppress(Exception):
            (tree,) = filter(None, sqlglot.parse(query, dialect))
            tree = tree.transform(_with_the_extreme_row) if dialect == "sqlite" else tree
            translated = tree.sql("duckdb", unsupported_level=sqlglot.ErrorLevel.RAISE)
            # sqlglot drops arguments that it does not know, such as the '-1 month' of SQLite's date().
            if not any(sign in query for sign in ambiguous) and _literals(query) <= _literals(translated):
                yield translated


def _literals(query: str) -> Counter[str]:
    tokens = sqlglot.tokenize(query, _Dialect)
    return Counter(token.text for token in tokens if token.token_type in (TokenType.STRING, TokenType.NUMBER))


def _with_the_extreme_row(node: exp.Expr) -> exp.Expr:
    """In SQLite, `SELECT name, MAX(price)` gives the name in the row with that price. sqlglot does not know."""
    if isinstance(node, exp.Select) and not node.args.get("group"):
        others = [selected.unalias() for selected in node.selects if not isinstance(selected.unalias(), exp.Column)]
        if len(others) == 1 and isinstance(extreme := others[0], exp.Max | exp.Min):
            pick = exp.ArgMax if isinstance(extreme, exp.Max) else exp.ArgMin
            for selected in [each for each in node.selects if each.unalias() is not extreme]:
                picked = pick(this=selected.unalias().copy(), expression=extreme.this.copy())
                selected.replace(exp.alias_(picked, selected.alias_or_name))
    return node
