"""Load each file once into a DuckDB database of its own, kept until the file changes."""

import csv
import shutil
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import duckdb
from pydantic import BaseModel

from orchestrator_capabilities.files.decoding import UnreadableError
from orchestrator_capabilities.files.folder import File
from orchestrator_capabilities.tables.connection import connect
from orchestrator_capabilities.tables.readers.cells import MACROS, read_columns
from orchestrator_capabilities.tables.readers.formats import READERS
from orchestrator_capabilities.tables.schema import Column, Sheet, Table, identifier, quoted, unused
from orchestrator_contracts.canonical import digest

FORMAT = 4
"""Raise it when a change here or in a reader makes cached databases wrong."""
KEEP_SECONDS = 30 * 24 * 3600
MAX_PHRASE = 80

# Lower-case words without accents or plural endings, between spaces where the script has them. A goal names a cell
# when the goal's phrase contains the cell's.
PHRASE_MACRO = r"""CREATE MACRO phrase(v) AS regexp_replace(regexp_replace(regexp_replace(
    ' ' || lower(strip_accents(v)) || ' ', '[^\pL\pN]+|([\p{Han}\p{Hiragana}\p{Katakana}])', ' \1 ', 'g'),
    '(\pL{3}?)(ies|es|s|e|y) ', '\1 ', 'g'), ' +', ' ', 'g')"""


class Contents(BaseModel):
    """What a cached database holds. Its tables are `t0`, `t1` and so on, and `phrases` lists their text cells."""

    tables: list[Table] = []
    left_out: list[str] = []


def cached(file: File, cache: Path) -> Path:
    """The file's database, built first if need be."""
    owner, version = digest(str(file.path)), digest([FORMAT, duckdb.__version__, file.version])
    entry = cache / f"{owner[:24]}-{version[:16]}.duckdb"
    if entry.exists():
        entry.touch()
        return entry
    for stale in cache.glob(f"{owner[:24]}-*"):
        if stale != entry:
            _remove(stale)
    # Built aside and renamed, so that no process sees half of it.
    with TemporaryDirectory(dir=cache) as scratch:
        built = _build(file, Path(scratch))
        built.chmod(0o600)
        return built.replace(entry if file.is_as_listed() else entry.with_stem(f"{owner[:24]}-{uuid4().hex}"))


def sweep(cache: Path) -> None:
    """Remove what nothing has used for long: the databases of deleted files, and what a crash left."""
    for entry in cache.iterdir():
        with suppress(OSError):
            if entry.stat().st_mtime < time.time() - KEEP_SECONDS:
                _remove(entry)


def _remove(entry: Path) -> None:
    with suppress(OSError):
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()


def _build(file: File, scratch: Path) -> Path:
    contents, built = Contents(), scratch / "built.duckdb"
    with connect(built, scratch / "spill") as database:
        database.execute(MACROS)
        database.execute(f"{PHRASE_MACRO}; CREATE TABLE phrases (tab INT, col INT, value TEXT, phrase TEXT)")
        for sheet in READERS[file.suffix](file.path, scratch):
            try:
                _stage(database, sheet, scratch / "rows.csv")
                contents.tables.append(_typed(database, sheet, len(contents.tables)))
            except UnreadableError as error:
                contents.left_out.append(str(error))
        database.execute("CREATE TABLE contents AS SELECT ? AS json", [contents.model_dump_json()])
    return built


def _stage(database: duckdb.DuckDBPyConnection, sheet: Sheet, path: Path) -> None:
    """Through a file, which DuckDB reads a hundred times faster than it takes rows from Python."""
    with path.open("w", encoding="utf-8", errors="replace", newline="") as staged:
        csv.writer(staged).writerows(sheet.rows)
    columns = {"line": "BIGINT"} | {f"c{index}": "VARCHAR" for index in range(len(sheet.header))}
    database.execute(
        "CREATE OR REPLACE TEMP TABLE raw AS FROM read_csv(?, columns = ?, auto_detect = false, header = false,"
        """ delim = ',', quote = '"', escape = '"', new_line = '\\r\\n', max_line_size = 8000000,"""
        " buffer_size = 16000000)",
        [str(path), columns],
    )


def _typed(database: duckdb.DuckDBPyConnection, sheet: Sheet, number: int) -> Table:
    taken: set[str] = set()
    names = [unused(identifier(label) or f"column{index}", taken) for index, label in enumerate(sheet.header, 1)]
    rows, *counts = database.execute("SELECT count(*), count(COLUMNS('^c')) FROM raw").fetchall()[0]
    columns, selected = [], []
    readings = read_columns(database, sheet, names)
    for label, name, reading, count in zip(sheet.header, names, readings, counts, strict=True):
        if label or count:
            column = Column(name=name, type=reading.type, unit=reading.unit, caveat=reading.caveat)
            column.primary, column.references = label in sheet.primary_key, sheet.references.get(label)
            columns.append(column)
            selected.append(f"{reading.expression} AS {quoted(name)}")
    database.execute(f"CREATE TABLE t{number} AS SELECT {', '.join(selected)} FROM raw; DROP TABLE raw")
    for position, column in enumerate(columns):
        _profile(database, number, position, column)
    return Table(name=sheet.name, rows=rows, columns=columns, caveats=sheet.caveats)


def _profile(database: duckdb.DuckDBPyConnection, number: int, position: int, column: Column) -> None:
    counted = f"(SELECT {quoted(column.name)} AS v, count(*) AS n FROM t{number} GROUP BY 1) WHERE v IS NOT NULL"
    summary = f"SELECT count(*), max(n), arg_min(left(v::TEXT, {MAX_PHRASE}), (-n, v), 8) FROM {counted}"
    column.distinct, most, samples = database.execute(summary).fetchall()[0]
    column.unique, column.samples = most == 1, samples or []
    if column.type == "VARCHAR":
        short = f"{counted} AND length(v) <= {MAX_PHRASE}"
        database.execute(f"INSERT INTO phrases SELECT {number}, {position}, v, phrase(v) FROM {short}")
