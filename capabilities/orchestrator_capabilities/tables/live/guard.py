"""Rewrite a query so that it can only read what is shown. The model's own text never reaches the server."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import sqlglot
from sqlglot import TokenType, exp

from orchestrator_capabilities.tables.dialects import DIALECTS, as_meant, literals
from orchestrator_capabilities.tables.live.settings import DatabaseSettings, covers
from orchestrator_capabilities.tables.query import MAX_COUNTED, MAX_ROWS, ONE_SELECT, no_table
from orchestrator_capabilities.tables.schema import Table
from orchestrator_capabilities.tables.statement import references
from orchestrator_contracts.errors import CapabilityError

_LISTED = Path(__file__).with_name("words.txt").read_text().splitlines()
_WORDS = frozenset(word for line in _LISTED if not line.startswith("#") for word in line.split())
_VALUES = (TokenType.STRING, TokenType.NUMBER, TokenType.IDENTIFIER)
_WRITING = (exp.DML, exp.DDL, exp.Into, exp.Lock, exp.Command)
# Ways to reach a function, a variable or a table with no word that would give it away.
_INDIRECT = (exp.Dot, exp.Parameter, exp.SessionParameter, exp.Placeholder, exp.Hint, exp.Operator)


@dataclass(frozen=True)
class Guard:
    dialect: str
    tables: Mapping[str, Table]
    schema: str | None
    settings: DatabaseSettings
    row_functions: Collection[str]

    def rewritten(self, query: str) -> str:
        try:
            tree = self._settled(query)
        except CapabilityError:
            raise
        except Exception as error:  # sqlglot raises more than its own errors
            cause = str(error).partition("\n")[0]
            raise CapabilityError(f"The query can't be read as {self.dialect}: {cause} {ONE_SELECT}") from None
        if literals(self._written(tree)).total() < literals(query).total():  # sqlglot drops arguments that it lacks
            raise CapabilityError(f"A function has arguments that it does not take in {self.dialect}.")
        signs = {token.token_type for token in sqlglot.tokenize(query, DIALECTS[self.dialect])}
        if self.dialect == "MySQL" and TokenType.DPIPE in signs:
            raise CapabilityError("In MySQL, || does not join texts. Use CONCAT, or OR.")
        as_meant(tree, self.dialect)
        self._respell(tree)
        for node in tree.walk():
            if self._is_indirect(node):
                raise CapabilityError(
                    f"{node.sql(DIALECTS[self.dialect])} is not available. Select from the tables by name."
                )
        allowed = _WORDS | {name.upper() for name in self.settings.functions}
        for token in sqlglot.tokenize(self._written(tree), DIALECTS[self.dialect]):
            for word in token.text.upper().split() if token.token_type not in _VALUES else ():
                if word not in allowed:
                    raise CapabilityError(f"{word} is not available. Use common SQL functions only.")
        self._confine(tree)
        # MySQL sends every row, wanted or not.
        limit, most = tree.args.get("limit"), MAX_ROWS + MAX_COUNTED + 1
        if not limit or (isinstance(limit, exp.Limit) and limit.expression.is_int and limit.expression.to_py() > most):
            tree = tree if isinstance(tree, exp.Subquery) else tree.limit(most)
        return self._written(tree)

    def place(self, table: Table) -> exp.Table:
        return exp.table_(table.name, self.schema, quoted=True)

    def _written(self, tree: exp.Expr) -> str:
        """With every name in quotes, so that each bare word is a keyword, a type or a function."""
        strict = sqlglot.ErrorLevel.RAISE
        return tree.sql(DIALECTS[self.dialect], identify=True, comments=False, unsupported_level=strict)

    def _settled(self, query: str) -> exp.Query:
        """A tree that is written as the very text that it was read from, so that the text holds nothing more."""
        for _ in range(4):
            trees = [t for t in sqlglot.parse(query, DIALECTS[self.dialect]) if t and not isinstance(t, exp.Semicolon)]
            if len(trees) != 1 or not isinstance(tree := trees[0], exp.Query) or tree.find(*_WRITING):
                raise CapabilityError(ONE_SELECT)
            if query == (query := self._written(tree)):
                return tree
        raise CapabilityError("The query can't be checked. Write it more simply.")

    def _is_indirect(self, node: exp.Expr) -> bool:
        is_a_source = isinstance(node.parent, exp.From | exp.Join | exp.Lateral) and node.arg_key == "this"
        return (
            isinstance(node, _INDIRECT)
            or (is_a_source and not isinstance(node, exp.Table | exp.Subquery | exp.Lateral | exp.Values))
            or (isinstance(node, exp.Table) and not isinstance(node.this, exp.Identifier))
            or (isinstance(node, exp.In) and bool(node.args.get("field")))  # to SQLite, `x IN t` reads a table
            or (isinstance(node, exp.Anonymous) and not isinstance(node.this, str))
            or (isinstance(node, exp.DataType) and node.this == exp.DataType.Type.USERDEFINED)
            or (isinstance(node, exp.Column) and bool(node.table) and node.name in self.row_functions)
        )

    def _respell(self, tree: exp.Expr) -> None:
        """Letter case counts in quotes, so give each name one spelling: the database's, or else its first."""
        named = {node.name.lower() for node in tree.find_all(exp.Table)}
        read = [table for table in self.tables.values() if table.name.lower() in named]
        known = {name for table in read for name in (table.name, *(column.name for column in table.columns))}
        rivals = Counter(name.lower() for name in known)
        spellings = {name.lower(): name for name in known}
        for name in tree.find_all(exp.Identifier):
            if rivals[name.name.lower()] < 2:
                name.set("this", spellings.setdefault(name.name.lower(), name.name))

    def _confine(self, tree: exp.Expr) -> None:
        """Each table becomes its shown columns. A WITH clause's names are changed, so that none can mean a table."""
        real = {id(node) for node in references(tree)}
        for node in list(tree.find_all(exp.Table)):
            alias = node.args.get("alias") or exp.TableAlias(this=node.this.copy())
            source: exp.Expr = exp.table_(f"with {node.name}")
            if id(node) in real:
                alike = (table for name, table in self.tables.items() if name.lower() == node.name.lower())
                table = self.tables.get(node.name) or next(alike, None)
                if not table or node.catalog or node.db.lower() not in ("", (self.schema or "").lower()):
                    raise CapabilityError(no_table(exp.table_name(node).replace('"', ""), self.tables))
                source = self.place(table)
                if any(
                    covers(p.partition(".")[0], table.name, "")
                    for p in (*self.settings.allow, *self.settings.hide)
                    if "." in p
                ):
                    source = exp.select(*(exp.column(c.name) for c in table.columns)).from_(source).subquery()
            if any(value for key, value in node.args.items() if key not in ("this", "db", "alias", "joins")):
                raise CapabilityError(f"Name the table {node.name} with no hint, sample or other option.")
            source.set("alias", alias)
            source.set("joins", node.args.get("joins"))
            node.replace(source)
        for named in tree.find_all(exp.CTE):
            named.args["alias"].set("this", exp.to_identifier(f"with {named.alias}"))
