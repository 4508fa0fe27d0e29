"""Read a query with sqlglot, and translate it from the dialects that models slip into."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.dialects.mysql import MySQL
from sqlglot.dialects.postgres import Postgres
from sqlglot.dialects.sqlite import SQLite

# Each with the signs that mean something else there. MySQL would read a misspelt "column" as text.
_OTHERS = {"sqlite": ("^",), "mysql": ("^", '"', "||"), "tsql": ("^",)}

logging.getLogger("sqlglot").addHandler(logging.NullHandler())  # or it warns on the user's terminal


class _Dialect(DuckDB):
    class Tokenizer(DuckDB.Tokenizer):
        IDENTIFIERS = ['"', "`"]  # as DuckDB itself takes


# The others mark names, texts and comments as DuckDB does, so that a value is quoted in one way for all of them.
class _Postgres(Postgres):
    class Tokenizer(Postgres.Tokenizer):
        IDENTIFIERS = ['"', "`"]


class _MySQL(MySQL):
    class Tokenizer(MySQL.Tokenizer):
        IDENTIFIERS, QUOTES, STRING_ESCAPES, COMMENTS = ["`", '"'], ["'"], ["'"], ["--", ("/*", "*/")]


class _SQLite(SQLite):
    class Tokenizer(SQLite.Tokenizer):
        IDENTIFIERS = ["`", '"']  # the first is written. SQLite would take a misspelt "column" for text


DIALECTS = {"DuckDB": _Dialect, "PostgreSQL": _Postgres, "MySQL": _MySQL, "SQLite": _SQLite}


def read(query: str, dialect: str) -> exp.Expr | None:
    """None for the few queries that DuckDB can read and sqlglot can't."""
    with suppress(Exception):  # it raises more than its own errors
        tree = sqlglot.parse_one(query, read=DIALECTS[dialect])
        return None if isinstance(tree, exp.Command) else tree
    return None


def translations(query: str) -> Iterator[str]:
    for dialect, ambiguous in _OTHERS.items():
        with suppress(Exception):
            (tree,) = filter(None, sqlglot.parse(query, dialect))
            tree = tree.transform(_with_the_extreme_row) if dialect == "sqlite" else tree
            translated = tree.sql("duckdb", unsupported_level=sqlglot.ErrorLevel.RAISE)
            # sqlglot drops arguments that it does not know, such as the '-1 month' of SQLite's date().
            if not any(sign in query for sign in ambiguous) and literals(query) <= literals(translated):
                yield translated


def as_meant(tree: exp.Expr, dialect: str) -> None:
    """What models write for any database, and this one lacks or would round down in silence."""
    for node in reversed(list(tree.walk())):
        if isinstance(node, exp.Div) and not node.find_ancestor(exp.Limit, exp.Offset):
            # Not `year / 10 * 10`, which is meant to round down.
            if node.find(exp.AggFunc) or node.expression.find(exp.Column) or node.find_ancestor(exp.Sum, exp.Avg):
                node.set("this", exp.Mul(this=exp.Literal.number("1.0"), expression=node.this))
        elif dialect == "MySQL" and isinstance(node, exp.Filter):
            value = node.this.this or exp.Star()
            for each in list(value.expressions) if isinstance(value, exp.Distinct) else [value]:
                kept = exp.case().when(node.expression.this, "1" if isinstance(each, exp.Star) else each)
                each.replace(kept) if each.parent else node.this.set("this", kept)
            node.replace(node.this)
        elif dialect == "SQLite" and isinstance(node, exp.Year | exp.Month | exp.Day | exp.Extract):
            part, date = (node.name, node.expression) if isinstance(node, exp.Extract) else (node.key, node.this)
            if form := {"year": "%Y", "month": "%m", "day": "%d"}.get(part.lower()):
                node.replace(exp.cast(exp.Anonymous(this="STRFTIME", expressions=[exp.convert(form), date]), "INT"))


def literals(query: str) -> Counter[str]:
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
