"""The folder's tables as one read-only database that can reach nothing else."""

import csv
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import duckdb

from orchestrator_capabilities.files.decoding import UnreadableError
from orchestrator_capabilities.files.folder import File
from orchestrator_capabilities.tables.connection import connect
from orchestrator_capabilities.tables.links import Key, link
from orchestrator_capabilities.tables.loading import PHRASE_MACRO, Contents, cached, sweep
from orchestrator_capabilities.tables.readers.formats import READERS
from orchestrator_capabilities.tables.readers.sqlite import read_sqlite
from orchestrator_capabilities.tables.schema import Column, Table, identifier, literal, quoted, unused
from orchestrator_capabilities.text.terms import is_alike
from orchestrator_contracts.canonical import one_line


@dataclass(frozen=True)
class Cell:
    table: Table
    column: Column
    value: str
    phrase: str


class TableDatabase:
    dialect = "DuckDB"

    def __init__(self, files: Sequence[File], cache: Path) -> None:
        self.tables: dict[str, Table] = {}
        self.problems: list[str] = []
        self._stored: dict[tuple[int, int], Table] = {}
        self._taken: set[str] = set()
        self._own_names: dict[str, str] = {}
        # A busy connection refuses other threads, and a cancelled task's thread may still be at work when it closes.
        self._lock = threading.Lock()
        self._connection = connect(":memory:", spill="")
        cache.mkdir(parents=True, exist_ok=True, mode=0o700)
        ordered = sorted(files, key=_claim)
        for number, file in enumerate(ordered):
            if problems := self._add(file, number, file.scratch or cache):
                self.problems.append(f"{file.name}: {' '.join(problems)}")
        sweep(cache)
        link({name: table for name, table in self.tables.items() if not table.is_totals}, self._holds)
        self._rank_attachments()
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
        owns = _own_names(contents.tables, file)
        names: dict[str, str] = {}
        for index in sorted(
            range(len(owns)), key=lambda at: (contents.tables[at].is_totals, _is_slight(contents.tables[at]))
        ):
            table, own = contents.tables[index], owns[index] or file.path.stem
            if table.is_totals:
                whole = contents.tables[index - 1]
                name = own = unused(f"{whole.name}_totals", self._taken)
                whole.caveats = [
                    c.replace("as a total, like any other", f"as a total, and kept in {name}") for c in whole.caveats
                ]
            elif first := names.get(table.name.lower()):
                name = unused(first, self._taken)
                self.tables[first].caveats.append(f"another table on the same sheet is read as {name}.")
            else:
                name = names[table.name.lower()] = self._name(file, owns[index])
            table.file, table.attached, table.name = file.name, file.attached, name
            self._own_names[table.name] = own
            self.tables[table.name] = self._stored[number, index] = table
            columns = (
                f"{quoted(c.name)}{' COLLATE NOCASE' * c.ignores_case} AS {quoted(c.name)}" for c in table.columns
            )
            self._connection.execute(
                f"CREATE VIEW {quoted(name)} AS SELECT {', '.join(columns)} FROM file{number}.t{index}"
            )
        for table in contents.tables:
            for column in table.columns:
                if column.references:
                    target, key = column.references
                    column.references = (names[target.lower()], identifier(key)) if target.lower() in names else None
            prefix = f"{table.name}, " if sum(not each.is_totals for each in contents.tables) > 1 else ""
            problems += [prefix + c for c in [*table.caveats, *(column.caveat for column in table.columns)] if c]
        return problems

    def _rank_attachments(self) -> None:
        """One that has a key of the folder's table adds to it, as `order_notes` does to `orders`, and is no rival."""
        for attached in (table for table in self.tables.values() if table.attached):
            joined = {column.references[0] for column in attached.columns if column.references}
            for name, table in self.tables.items():
                if (
                    not table.attached
                    and name not in joined
                    and is_alike(self._own_names[attached.name], self._own_names[name])
                ):
                    table.outranked_by = attached.file

    def _holds(self, key: Key, other: Key) -> bool:
        held, used = (f"SELECT {quoted(column.name)} AS v FROM {quoted(table.name)}" for table, column in (key, other))
        return not self._connection.sql(f"FROM ({used} EXCEPT {held}) WHERE v IS NOT NULL LIMIT 1").fetchall()

    def _name(self, file: File, sheet: str) -> str:
        """The sheet's or file's own name; if that is taken, with the path before it; and then with a number."""
        path = PurePosixPath(file.name).with_suffix("")
        own = identifier(sheet or path.name) or "data"
        return unused(identifier(f"{path} {sheet}") or own if own.lower() in self._taken else own, self._taken)


def _own_names(tables: list[Table], file: File) -> list[str]:
    """A workbook's only sheet of data goes by the file's name, so that adding a sheet of notes renames nothing."""
    sheets = {table.name for table in tables}
    main = {table.name for table in tables if not _is_slight(table)} or sheets
    only_lists = all(len(table.columns) == 1 for table in tables if table.name not in main)
    is_unnamed = len(main) == 1 and (only_lists or re.fullmatch(r"\D{3,}1", min(main)))
    return ["" if is_unnamed and t.name in main and READERS[file.suffix] is not read_sqlite else t.name for t in tables]


def _is_slight(table: Table) -> bool:
    """Such as a list of notes, or of an export's settings."""
    return len(table.columns) <= 2 and all(column.type == "VARCHAR" for column in table.columns)


def _claim(file: File) -> tuple[bool, int, bool, str]:
    """Attachments have first claim on a name, then files nearer the top, and then sheets named by their file."""
    return not file.attached, file.name.count("/"), READERS[file.suffix] is read_sqlite, file.name
