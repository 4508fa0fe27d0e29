"""Read the tables and views of a SQLite file."""

import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from orchestrator_capabilities.files.decoding import UnreadableError
from orchestrator_capabilities.files.folder import companions
from orchestrator_capabilities.tables.schema import Sheet, quoted

VIEW_SECONDS = 30


def read_sqlite(path: Path, scratch: Path) -> Iterator[Sheet]:
    # A copy, because even a read-only connection leaves files beside a database in WAL mode.
    for original in (path, *companions(path)):
        shutil.copyfile(original, scratch / f"copy{original.name.removeprefix(path.name)}")
    with closing(sqlite3.connect(scratch / "copy")) as database:
        database.text_factory = lambda raw: raw.decode(errors="replace")
        try:
            found = database.execute(
                "SELECT name, type FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
            ).fetchall()
        except sqlite3.Error as error:
            raise UnreadableError(f"SQLite can't open it ({error}). Replace it with a sound copy.") from None
        if not found:
            raise UnreadableError("it holds no tables. Add some, or remove it.")
        for name, kind in found:
            yield _sheet(database, name, is_view=kind == "view")


def _sheet(database: sqlite3.Connection, name: str, *, is_view: bool) -> Sheet:
    deadline = time.monotonic() + VIEW_SECONDS
    database.set_progress_handler(lambda: is_view and time.monotonic() > deadline, 10_000)
    try:
        header = [column[0] for column in database.execute(f"SELECT * FROM {quoted(name)} LIMIT 0").description]
        primary = database.execute("SELECT name FROM pragma_table_info(?) WHERE pk", [name]).fetchall()
        foreign = database.execute(
            'SELECT "from", "table", "to" FROM pragma_foreign_key_list(?) GROUP BY id HAVING count(*) = 1', [name]
        ).fetchall()
    except sqlite3.Error:
        # Reading the rows meets the same error, which then costs only this table.
        header, primary, foreign = [], [], []
    return Sheet(
        name,
        header,
        _rows(database, name),
        row_word="row",
        is_typed=True,
        primary_key=[column for (column,) in primary],
        references={column: (table, target or "") for column, table, target in foreign},
    )


def _rows(database: sqlite3.Connection, name: str) -> Iterator[list[object]]:
    try:
        for number, row in enumerate(database.execute(f"SELECT * FROM {quoted(name)}"), 1):
            yield [number, *(f"<{len(cell)} bytes>" if isinstance(cell, bytes) else cell for cell in row)]
    except sqlite3.Error as error:
        raise UnreadableError(f"'{name}' is left out ({error}). Mend it or drop it.") from None
