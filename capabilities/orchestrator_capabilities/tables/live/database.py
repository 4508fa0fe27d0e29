"""What a live database shows of itself, in the form that the folder's tables have, and a query's way through it."""

import json
import re
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, inspect, types
from sqlalchemy.engine import ObjectKind
from sqlalchemy.exc import DBAPIError
from sqlglot import exp

from orchestrator_capabilities.capability import Output
from orchestrator_capabilities.tables.database import TableDatabase
from orchestrator_capabilities.tables.dialects import DIALECTS
from orchestrator_capabilities.tables.links import link
from orchestrator_capabilities.tables.live.guard import Guard
from orchestrator_capabilities.tables.live.server import Server
from orchestrator_capabilities.tables.live.settings import DatabaseSettings, covers
from orchestrator_capabilities.tables.loading import MAX_PHRASE
from orchestrator_capabilities.tables.query import explained, fetch, output
from orchestrator_capabilities.tables.schema import Column, Table
from orchestrator_capabilities.tables.statement import Statement, parse
from orchestrator_contracts.canonical import clean_text, one_line
from orchestrator_contracts.errors import CapabilityError, suggest

SAMPLED_ROWS = 2000
SAMPLED_CELLS = 300_000
SAMPLING_SECONDS = 5
_LISTING_SECONDS = 25
_TYPES = {types.String: "VARCHAR", types.Integer: "BIGINT", types.DateTime: "TIMESTAMP"}
# Tables that hold another's rows, which may be hidden.
_PARTS = {
    "PostgreSQL": "SELECT relname FROM pg_class JOIN pg_inherits ON inhrelid = oid",
    "SQLite": "SELECT name FROM pragma_table_list WHERE type = 'shadow'",
}
# To PostgreSQL, `t.f` is a call of f(t).
_ROW_FUNCTIONS = {
    "PostgreSQL": "SELECT proname FROM pg_proc JOIN pg_type t ON t.oid = proargtypes[0]"
    " WHERE typtype IN ('c', 'p') AND pronamespace <> 'pg_catalog'::regnamespace"
}


class LiveDatabase(TableDatabase):
    """DuckDB holds only a sample of its text cells, in memory, to match a goal's words with."""

    def __init__(self, name: str, settings: DatabaseSettings, server: Server, cache: Path) -> None:
        super().__init__([], cache)
        self.dialect, self._settings, self._server = server.dialect, settings, server
        with server.session(_LISTING_SECONDS, threading.Event()) as connection:
            schema = settings.schema_name or connection.dialect.default_schema_name
            self._list(connection, name)
            self._guard = Guard(self.dialect, self.tables, schema, settings, self._names(connection, _ROW_FUNCTIONS))
        link(self.tables, lambda key, other: False)
        cells: list[tuple[int, int, str]] = []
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
        statement = Statement()
        try:
            sent = self._guard.rewritten(query)
            statement = parse(query, self.dialect)
            with self._server.session(self._settings.timeout, stop) as connection:
                result = connection.exec_driver_sql(sent, execution_options={"stream_results": True})
                with result:
                    rows, left_out = fetch(list(result.keys()), iter(result))
        except CapabilityError as error:
            raise CapabilityError(one_line(explained(str(error), self, statement), 700)) from None
        return output(self, statement, query, rows, left_out)

    def spell(self, name: str) -> str:
        return super().spell(name) if re.fullmatch(r"\w+", name) else f"`{name.replace('`', '``')}`"

    def _names(self, connection: Connection, queries: dict[str, str]) -> set[str]:
        return set(connection.exec_driver_sql(queries[self.dialect]).scalars()) if self.dialect in queries else set()

    def _list(self, connection: Connection, source: str) -> None:
        reader, settings = inspect(connection), self._settings
        schema, parts = settings.schema_name, self._names(connection, _PARTS)
        found = reader.get_multi_columns(schema, kind=ObjectKind.ANY)
        keys, foreign = reader.get_multi_pk_constraint(schema), reader.get_multi_foreign_keys(schema)
        comments = (
            reader.get_multi_table_comment(schema, kind=ObjectKind.ANY) if connection.dialect.supports_comments else {}
        )
        for pattern in settings.hide:  # or a slip of the pen would show what was meant to be hidden
            if not any(covers(pattern, name, c["name"]) for (_, name), columns in found.items() for c in columns):
                raise CapabilityError(
                    f"nothing matches '{pattern}' in its `hide`.{suggest(pattern, [n for _, n in found])}"
                )
        # Views last, since one may take all the time that there is for samples.
        for place in sorted(found, key=lambda place: (place not in keys, place[1])):
            name, is_view = place[1], place not in keys or place[1] in parts
            if columns := [_column(c) for c in found[place] if settings.shows(name, c["name"], is_view)]:
                comment = one_line(comments[place]["text"] or "", 200) if place in comments else ""
                self.tables[name] = Table(
                    name=name, file=source, rows=0, columns=columns, comment=comment, sampled=True
                )
        for name, table in self.tables.items():
            primary = keys[schema, name]["constrained_columns"] if (schema, name) in keys else []
            for column in table.columns:
                column.primary, column.unique = column.name in primary, primary == [column.name]
                for key in foreign.get((schema, name), ()):
                    is_shown = key["referred_table"] in self.tables and key["referred_schema"] in (schema, None)
                    if is_shown and key["constrained_columns"] == [column.name]:
                        column.references = key["referred_table"], "".join(key["referred_columns"])

    def _sample(self, connection: Connection, table: Table) -> list[tuple[int, str]]:
        """Profiles the table by its first rows, and returns their short texts, each with its column's position."""
        texts = {position: column for position, column in enumerate(table.columns) if column.type == "VARCHAR"}
        most = max(50, min(SAMPLED_ROWS, SAMPLED_CELLS // len(self.tables) // (len(texts) or 1)))
        starts = (exp.cast(exp.column(column.name), "TEXT") for column in texts.values())
        query = exp.select(*(exp.func("SUBSTRING", start, 1, MAX_PHRASE + 1) for start in starts), "1")
        query = query.from_(self._guard.place(table)).limit(most)
        cells = []
        # The role may not be allowed to read it.
        with suppress(DBAPIError), connection.begin_nested():
            rows = connection.exec_driver_sql(query.sql(DIALECTS[self.dialect], identify=True)).all()
            table.rows, table.sampled = len(rows), len(rows) == most
            for index, (position, column) in enumerate(texts.items()):
                counts = Counter(clean_text(row[index]) for row in rows if row[index] is not None)
                column.distinct, column.samples = len(counts), [value for value, _ in counts.most_common(8)]
                cells += [(position, value) for value in counts if len(value) <= MAX_PHRASE]
        return cells


def _column(found: Any) -> Column:
    kind = found["type"]
    name = next((name for general, name in _TYPES.items() if isinstance(kind, general)), type(kind).__name__.upper())
    name = f"DECIMAL(38,{kind.scale})" if isinstance(kind, types.Numeric) and kind.scale else name
    return Column(
        name=found["name"], type=name.replace("NULLTYPE", ""), comment=one_line(found.get("comment") or "", 200)
    )
