"""Run one SELECT within limits, and say where its result came from."""

import json
import re
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from itertools import chain, islice
from typing import Any

import duckdb

from orchestrator_capabilities.capability import Output
from orchestrator_capabilities.tables.database import TableDatabase
from orchestrator_capabilities.tables.dialects import translations
from orchestrator_capabilities.tables.doubts import doubts
from orchestrator_capabilities.tables.formats import formats
from orchestrator_capabilities.tables.joining import with_joins
from orchestrator_capabilities.tables.schema import Table, categories, literal, unused
from orchestrator_capabilities.tables.statement import Statement, parse
from orchestrator_contracts.base import JsonObject
from orchestrator_contracts.calls import Source
from orchestrator_contracts.canonical import one_line, plain
from orchestrator_contracts.cuts import Cut
from orchestrator_contracts.errors import CapabilityError, suggest

MAX_SECONDS = 30.0
MAX_COUNTED = 20_000  # more than further queries could fetch
MAX_ROWS = 1000
MAX_CHARACTERS = 1_000_000
# Other table functions read files, run SQL given as text or change settings.
_TABLE_FUNCTIONS = {"range", "generate_series", "unnest", "json_each", "json_tree", "pragma_table_info"}
_NO_COLUMN = re.compile(
    r"""(?:Referenced column|column named|Unknown column|no such column:|^column(?=.* does not exist))"""
    r""" ["']?(?:\w+\.)?(.+?)(?:["']| does not exist|$)"""
)
ONE_SELECT = "Send exactly one SELECT. The tables are read-only."


def run_query(database: TableDatabase, query: str, stop: threading.Event) -> Output:
    """Blocks. Setting `stop` interrupts it."""
    statement = Statement()
    try:
        with database.cursor() as cursor, interrupting(cursor.interrupt, stop, MAX_SECONDS):
            query = _in_duckdbs_sql(cursor, query, database)
            _check(cursor, query)
            statement = parse(query)
            names = [column[0] for column in cursor.execute(query).description]
            rows, left_out = fetch(names, iter(cursor.fetchone, None))
    except duckdb.InterruptException:
        raise too_slow(MAX_SECONDS) from None
    except (duckdb.OutOfMemoryException, RecursionError):
        raise CapabilityError("The query is too large to run. Check its joins, or simplify it.") from None
    except duckdb.ParserException as error:
        raise CapabilityError(f"The query is not valid DuckDB SQL: {str(error).splitlines()[0]}") from None
    except duckdb.Error as error:
        explanation = [_explain(error, database, statement), *_warnings(database, statement)]
        raise CapabilityError(one_line(" ".join(explanation), 700)) from None
    return output(database, statement, query, rows, left_out)


def too_slow(seconds: float) -> CapabilityError:
    return CapabilityError(f"The query took over {seconds:g} s. Check its joins, or filter more.")


def output(database: TableDatabase, statement: Statement, query: str, rows: list[JsonObject], left_out: int) -> Output:
    notes = _warnings(database, statement)
    cut = None
    if left_out:
        notes.append(f"Only the first {len(rows):,} rows are given. Aggregate or filter to cover the rest.")
        cut = Cut(reason=notes[-1], end_only=True, total=len(rows) + left_out)
    read = _read(database, statement)
    doubted = list(doubts(statement.tree, {table.name.lower(): table for table in read})) if statement.tree else []
    if not rows or (len(rows) == 1 and not any(rows[0].values())):
        notes += _nothing_found(database, statement, rows)
        doubted.append("no row matches, which may be a misreading")
    elif len(rows) == 1 and len(rows[0]) == 2 and None in rows[0].values():
        doubted.append("the row that it found has an empty cell, so a filter may be wrong")
    sources = [Source(name=table.file, place=table.name, excerpt=query) for table in read]
    written = formats(list(rows[0]), statement.tree, read) if rows and statement.tree else {}
    return Output(rows, sources, statement.operands, " ".join(notes), statement.filters, doubted, cut, written)


def _in_duckdbs_sql(cursor: duckdb.DuckDBPyConnection, query: str, database: TableDatabase) -> str:
    """The query itself, unless DuckDB makes no sense of it, and does of a translation, or with its joins added."""
    joined = (with_joins(each, database) for each in chain([query], translations(query)))
    for candidate in chain([query], translations(query), joined):
        with suppress(CapabilityError, duckdb.ProgrammingError, duckdb.PermissionException):
            _check(cursor, candidate)
            cursor.sql(candidate)  # which looks its names up, and runs nothing
            return candidate
    return query


def _check(cursor: duckdb.DuckDBPyConnection, query: str) -> None:
    """By the parser that runs it, since another might read it differently."""
    if [statement.type for statement in cursor.extract_statements(query)] != [duckdb.StatementType.SELECT]:
        raise CapabilityError(ONE_SELECT)

    def allowed(node: dict[str, Any]) -> dict[str, Any]:
        if node.get("type") == "TABLE_FUNCTION" and (name := node["function"]["function_name"]) not in _TABLE_FUNCTIONS:
            raise CapabilityError(f"{name}() is not available. Select from the tables by name.")
        return node

    tree = cursor.execute("SELECT json_serialize_sql(?)", [query]).fetchall()[0][0]
    if json.loads(tree, object_hook=allowed)["error"]:
        raise CapabilityError(ONE_SELECT)


@contextmanager
def interrupting(interrupt: Callable[[], None], stop: threading.Event, seconds: float) -> Iterator[None]:
    finished = threading.Event()

    def watch() -> None:
        stop.wait(seconds)
        # Again and again, because a database forgets an interrupt that comes between two statements.
        while not finished.wait(0.02):
            interrupt()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        stop.set()
        watcher.join()


def fetch(columns: list[str], result: Iterator[Sequence[object]]) -> tuple[list[JsonObject], int]:
    """The rows that fit, and about how many more there are."""
    taken: set[str] = set()
    names = [unused(column.replace("count_star()", "count").replace("?column?", "value"), taken) for column in columns]
    rows: list[JsonObject] = []
    size = 0
    for row in result:
        size += sum(len(str(cell)) + 4 for cell in row)
        if size > MAX_CHARACTERS and not rows:
            raise CapabilityError("One row of the result is too large. Select fewer or shorter values.")
        if size > MAX_CHARACTERS or len(rows) == MAX_ROWS:
            return rows, 1 + sum(1 for _ in islice(result, MAX_COUNTED))
        # A float's last digits are noise from its arithmetic.
        cells = (float(f"{cell:.15g}") if isinstance(cell, float) else cell for cell in row)
        rows.append(dict(zip(names, map(plain, cells), strict=True)))
    return rows, 0


def _read(database: TableDatabase, statement: Statement) -> list[Table]:
    by_name = {name.lower(): table for name, table in database.tables.items()}
    return [by_name[name] for name in statement.tables if name in by_name]


def _warnings(database: TableDatabase, statement: Statement) -> list[str]:
    used = statement.columns
    return [
        warning
        for table in _read(database, statement)
        for warning in table.warnings(c for c in table.columns if used is None or c.name.lower() in used)
    ]


def _nothing_found(database: TableDatabase, statement: Statement, rows: list[JsonObject]) -> list[str]:
    notes = []
    if not rows:
        notes.append("No rows match.")
    elif all(value is None for value in rows[0].values()):
        notes.append("The result is NULL: no rows match, or their cells are empty.")
    likeness = "jaro_winkler_similarity(lower(value), lower($text))"
    for text in statement.filters[:5]:
        near = database.cells(f"{likeness} > 0.8", text, order=f"{likeness} DESC", limit=20)
        near = [cell for cell in near if cell.table.name.lower() in statement.tables][:3] or near[:3]
        if near and text not in (cell.value for cell in near) and not text[:1].isdigit():
            places = ", ".join(f"{cell.table.name}.{cell.column.name} = {literal(cell.value)}" for cell in near)
            among = " of those sampled" * any(table.sampled for table in _read(database, statement))
            notes.append(f"No cell{among} is exactly {literal(text)}. Nearest: {places}.")
    for table in _read(database, statement) if statement.filters else ():
        for column in (column for column in table.columns if column.name.lower() in (statement.columns or ())):
            if (values := categories(column, table)) and not set(statement.filters) & set(column.samples):
                notes.append(f"{column.name} holds {', '.join(values)}.")
    return notes


def _explain(error: duckdb.Error, database: TableDatabase, statement: Statement) -> str:
    message = re.split(r"\n\s*(?:LINE \d|Candidate)", str(error))[0]
    unreadable = isinstance(error, duckdb.PermissionException)
    if unreadable or re.search(r"Table with name .* does not exist", message):
        known = {name.lower() for name in database.tables}
        missing = next((name for name in statement.tables if name not in known), "")
        failed = "".join(f" {problem}" for problem in database.problems if missing and missing in problem.lower())
        return no_table(missing, database.tables) + failed
    return explained(message, database, statement)


def no_table(name: str, known: Collection[str]) -> str:
    return f"There is no table '{name}'.{suggest(name, known)} Tables: {', '.join(islice(known, 30)) or 'none'}."


def explained(message: str, database: TableDatabase, statement: Statement) -> str:
    if column := _NO_COLUMN.search(message):
        everywhere = {f"{t.name}.{c.name}": c.name.lower() for t in database.tables.values() for c in t.columns}
        close = get_close_matches(column[1].lower(), set(everywhere.values()), n=2)
        nearest = ", ".join([place for name in close for place in everywhere if everywhere[place] == name][:4])
        listed = " ".join(f"{t.name} has {', '.join(c.name for c in t.columns)}." for t in _read(database, statement))
        return f"There is no column '{column[1]}' there. {f'Nearest: {nearest}. ' if nearest else ''}{listed}"
    if joined := re.search(r'Referenced table "([^"]+)" not found', message):
        columns = ((table.name, column) for table in database.tables.values() for column in table.columns)
        keys = [f"{name}.{each.name} = {'.'.join(each.references)}" for name, each in columns if each.references]
        own = "".join(f" A key: {key}." for key in keys if f" {joined[1].lower()}." in f" {key.lower()}")
        return f"'{joined[1]}' is not in the FROM clause. JOIN it, or use the name that it has there.{own}"
    if re.search(r"~~\*?\((DATE|TIMESTAMP)", message):
        return "LIKE needs text. For a date, use year(column), month(column) or a comparison."
    if "More than one row returned by a subquery" in message:
        return "The subquery gives several rows. Compare with IN, not with =."
    if re.search(r"convert string '\d.* to (INT|DOUBLE|DECIMAL)|type VARCHAR and type INTEGER", message):
        return f"{message}. For the first number in a text, use TRY_CAST(regexp_extract(column, '[0-9.]+') AS DOUBLE)."
    return message
