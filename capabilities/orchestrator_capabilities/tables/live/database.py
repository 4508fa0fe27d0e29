"""What a live database shows of itself, in the form that the folder's tables have, and a query's way through it."""

import json
import re
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Row, text
from sqlalchemy.exc import DBAPIError
from sqlglot import exp

from orchestrator_capabilities.capability import Output
from orchestrator_capabilities.tables.database import TableDatabase
from orchestrator_capabilities.tables.dialects import DIALECTS
from orchestrator_capabilities.tables.joining import with_joins
from orchestrator_capabilities.tables.links import link
from orchestrator_capabilities.tables.live.guard import Guard
from orchestrator_capabilities.tables.live.server import Server
from orchestrator_capabilities.tables.live.settings import DatabaseSettings, covers
from orchestrator_capabilities.tables.loading import MAX_PHRASE
from orchestrator_capabilities.tables.query import explained, fetch, output
from orchestrator_capabilities.tables.schema import Column, Table, quoted
from orchestrator_capabilities.tables.statement import Statement, parse
from orchestrator_contracts.canonical import clean_text, one_line
from orchestrator_contracts.errors import CapabilityError, suggest

SAMPLED_ROWS = 2000
SAMPLED_CELLS = 300_000
SAMPLING_SECONDS = 5
_LISTING_SECONDS = 25
# By the names that the folder's tables use.
_TYPES = {
    r"(N?VAR|N)?CHAR.*|\w*TEXT|ENUM.*": "VARCHAR",
    r"(TINY|SMALL|MEDIUM|BIG)?INT(EGER)?\b.*": "BIGINT",
    r"(TIMESTAMP|DATETIME).*": "TIMESTAMP",
    r"(?:NUMERIC|DECIMAL)\(\d+, ?(\d+)\).*": r"DECIMAL(38,\1)",
}
# To PostgreSQL, `t.f` is a call of f(t).
_ROW_FUNCTIONS = """SELECT proname FROM pg_proc JOIN pg_type t ON t.oid = proargtypes[0]
    WHERE typtype IN ('c', 'p') AND pronamespace <> 'pg_catalog'::regnamespace"""


class LiveDatabase(TableDatabase):
    """DuckDB holds only a sample of its text cells, in memory, to match a goal's words with."""

    def __init__(self, name: str, settings: DatabaseSettings, server: Server, cache: Path) -> None:
        super().__init__([], cache)
        self.dialect, self._settings, self._server = server.dialect, settings, server
        with server.session(_LISTING_SECONDS, threading.Event()) as connection:
            schema = settings.schema_name or connection.dialect.default_schema_name
            if self.dialect == "SQLite":  # which counts no view's columns once it meets a broken one
                for view in connection.scalars(text("SELECT name FROM sqlite_master WHERE type = 'view'")).all():
                    with suppress(DBAPIError):
                        connection.exec_driver_sql(f"SELECT * FROM {quoted(view)} LIMIT 0")
            listing = Path(__file__).with_name(f"{self.dialect.lower()}.sql").read_text()
            self._add_tables(name, connection.execute(text(listing), {"schema": schema}).all())
            called = connection.scalars(text(_ROW_FUNCTIONS)).all() if self.dialect == "PostgreSQL" else ()
        self._guard = Guard(self.dialect, self.tables, schema, settings, called)
        link(self.tables, lambda key, other: False)
        cells: list[tuple[int, int, str]] = []
        # A table that is locked or fails ends the sampling. Views, the likeliest to, come last.
        with suppress(CapabilityError), server.session(SAMPLING_SECONDS, threading.Event()) as connection:
            for number, table in enumerate(self.tables.values()):
                self._stored[0, number] = table
                cells += [(number, *cell) for cell in self._sample(connection, table)]
        self._connection.execute("ATTACH ':memory:' AS file0")
        self._connection.execute(
            "CREATE TABLE file0.phrases AS SELECT c[1]::INT tab, c[2]::INT col, c[3] AS value, phrase(c[3]) phrase"
            """ FROM unnest(from_json(?, '[["TEXT"]]')) t(c)""",
            [json.dumps(cells)],
        )

    def run(self, query: str, stop: threading.Event) -> Output:
        statement, query = Statement(), with_joins(query, self)
        try:
            sent = self._guard.rewritten(query)
            statement = parse(query, self.dialect)
            divides = statement.tree and statement.tree.find(exp.Div, exp.Avg, exp.Stddev, exp.Variance)
            with self._server.session(self._settings.timeout, stop) as connection:
                result = connection.exec_driver_sql(sent, execution_options={"stream_results": True})
                with result:
                    rows, left_out = fetch(list(result.keys()), map(_as_floats, result) if divides else iter(result))
        except CapabilityError as error:
            raise CapabilityError(one_line(explained(str(error), self, statement), 700)) from None
        return output(self, statement, query, rows, left_out)

    def spell(self, name: str) -> str:
        return super().spell(name) if re.fullmatch(r"\w+", name) else f"`{name.replace('`', '``')}`"

    def _add_tables(self, source: str, listed: Sequence[Row[Any]]) -> None:
        for pattern in self._settings.hide:  # or a slip of the pen would show what was meant to be hidden
            if not any(covers(pattern, row.table, row.name) for row in listed):
                hint = suggest(pattern, {row.table for row in listed})
                raise CapabilityError(f"nothing matches '{pattern}' in its `hide`.{hint}")
        # By name, since a column with two foreign keys is listed twice.
        shown = {(r.table, r.name): r for r in listed if self._settings.shows(r.table, r.name, r.derived)}
        if not shown:
            raise CapabilityError("it shows no table. Check its `schema` and `allow`, and what its user may read.")
        names = {table.lower(): table for table, _ in shown}
        for row in shown.values():
            table = Table(name=row.table, file=source, rows=0, columns=[], comment=row.about or "", sampled=True)
            column = Column(name=row.name, type=_type(row.type.upper()), comment=row.comment or "")
            column.primary, column.unique = row.key_size > 0, row.key_size == 1
            if target := names.get((row.target or "").lower()):
                column.references = target, row.target_column or ""
            self.tables.setdefault(row.table, table).columns.append(column)

    def _sample(self, connection: Connection, table: Table) -> list[tuple[int, str]]:
        """Profiles the table by its first rows, and returns their short texts, each with its column's position."""
        texts = {position: column for position, column in enumerate(table.columns) if column.type == "VARCHAR"}
        most = max(50, min(SAMPLED_ROWS, SAMPLED_CELLS // len(self.tables) // (len(texts) or 1)))
        starts = (exp.cast(exp.column(column.name), "TEXT") for column in texts.values())
        query = exp.select(*(exp.func("SUBSTRING", start, 1, MAX_PHRASE + 1) for start in starts), "1")
        query = query.from_(self._guard.place(table)).limit(most)
        rows = connection.exec_driver_sql(query.sql(DIALECTS[self.dialect], identify=True)).all()
        table.rows, table.sampled, cells = len(rows), len(rows) == most, []
        for index, (position, column) in enumerate(texts.items()):
            counts = Counter(clean_text(row[index]) for row in rows if row[index] is not None)
            column.distinct, column.samples = len(counts), [value for value, _ in counts.most_common(8)]
            cells += [(position, value) for value in counts if len(value) <= MAX_PHRASE]
        return cells


def _as_floats(row: Sequence[object]) -> list[object]:
    """A server's quotient has so many digits that it would be kept as text."""
    return [float(cell) if isinstance(cell, Decimal) and cell != cell.to_integral_value() else cell for cell in row]


def _type(declared: str) -> str:
    return next((m.expand(name) for form, name in _TYPES.items() if (m := re.fullmatch(form, declared))), declared)
