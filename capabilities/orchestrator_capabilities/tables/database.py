"""The folder's tables as one read-only database that can reach nothing else."""

import csv
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import duckdb

from orchestrator_capabilities.decoding import UnreadableError
from orchestrator_capabilities.folder import File
from orchestrator_capabilities.tables.links import Key, link
from orchestrator_capabilities.tables.loading import PHRASE_MACRO, Contents, cached, connect, sweep
from orchestrator_capabilities.tables.readers import READERS
from orchestrator_capabilities.tables.schema import Column, Table, identifier, literal, quoted, unused
from orchestrator_capabilities.tables.sqlite import read_sqlite
from orchestrator_contracts.canonical import one_line


@dataclass(frozen=True)
class Cell:
    table: Table
    column: Column
    value: str
    phrase: str


class Database:
    def __init__(self, files: Sequence[File], cache: Path) -> None:
        self.tables: dict[str, Table] = {}
        self.problems: list[str] = []
        self._stored: dict[tuple[int, int], Table] = {}
        self._taken: set[str] = set()
        # A busy connection refuses other threads, and a cancelled task's thread may still be at work when it closes.
        self._lock = threading.Lock()
        self._connection = connect(":memory:", spill="")
        cache.mkdir(parents=True, exist_ok=True, mode=0o700)
        # Files nearer the top, and then sheets named by their file, have first claim on a name.
        ordered = sorted(files, key=lambda file: (file.name.count("/"), READERS[file.suffix] is read_sqlite, file.name))
        for number, file in enumerate(ordered):
            if problems := self._add(file, number, file.scratch or cache):
                self.problems.append(f"{file.name}: {' '.join(problems)}")
        sweep(cache)
        link(self.tables, self._holds)
        keywords = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category IN ('reserved', 'type_function')"
        self._keywords = {word for (word,) in self._connection.execute(keywords).fetchall()}
        self._connection.execute(f"{PHRASE_MACRO}; SET enable_external_access = false; SET lock_configuration = true")

    def cursor(self) -> duckdb.DuckDBPyConnection:
        """A connection for one thread."""
        with self._lock:
            return self._connection.cursor()

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def spell(self, name: str) -> str:
        """The name as a query must write it."""
        # Backticks, which need no escaping in JSON.
        return f"`{name}`" if name.lower() in self._keywords or name[0].isdigit() else name

    def cells(self, condition: str, text: str, *, order: str = "length(phrase) DESC", limit: int = 200) -> list[Cell]:
        """Short text cells that meet a condition on their `value` or `phrase`, and on `$text`."""
        files = sorted({file for file, _ in self._stored})
        if not files:
            return []
        everything = " UNION ALL ".join(f"SELECT {file} AS file, * FROM file{file}.phrases" for file in files)
        query = f"FROM ({everything}) WHERE {condition} ORDER BY {order}, file, tab, col, value LIMIT {limit}"
        with self.cursor() as cursor:
            found = cursor.execute(query, {"text": text}).fetchall()
        return [Cell(t := self._stored[file, tab], t.columns[col], *cell) for file, tab, col, *cell in found]

    def _add(self, file: File, number: int, cache: Path) -> list[str]:
        try:
            self._connection.execute(f"ATTACH {literal(cached(file, cache))} AS file{number} (READ_ONLY)")
        except UnreadableError as error:
            return [str(error)]
        except (OSError, csv.Error, duckdb.Error) as error:
            return [f"it can't be loaded ({one_line(str(error), 150)}). Check the file, or move it out of the folder."]
        contents = Contents.model_validate_json(self._connection.sql(f"FROM file{number}.contents").fetchall()[0][0])
        problems = list(contents.left_out)
        names = {table.name.lower(): self._name(file, table.name) for table in contents.tables}
        for index, table in enumerate(contents.tables):
            table.file, table.name = file.name, names[table.name.lower()]
            for column in table.columns:
                if column.references:
                    target, key = column.references
                    column.references = (names[target.lower()], identifier(key)) if target.lower() in names else None
            self.tables[table.name] = self._stored[number, index] = table
            self._connection.execute(f"CREATE VIEW {quoted(table.name)} AS FROM file{number}.t{index}")
            prefix = f"{table.name}, " if len(contents.tables) > 1 else ""
            problems += [prefix + c for c in [*table.caveats, *(column.caveat for column in table.columns)] if c]
        return problems

    def _holds(self, key: Key, other: Key) -> bool:
        held, used = (f"SELECT {quoted(column.name)} AS v FROM {quoted(table.name)}" for table, column in (key, other))
        return not self._connection.sql(f"FROM ({used} EXCEPT {held}) WHERE v IS NOT NULL LIMIT 1").fetchall()

    def _name(self, file: File, sheet: str) -> str:
        """The sheet's or file's own name; if that is taken, with the path before it; and then with a number."""
        path = PurePosixPath(file.name).with_suffix("")
        own = identifier(sheet or path.name) or "data"
        return unused(identifier(f"{path} {sheet}") or own if own.lower() in self._taken else own, self._taken)
