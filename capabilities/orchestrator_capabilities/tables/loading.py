"""Load each file once into a DuckDB database of its own, kept until the file changes."""

import csv
import marshal
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO
from uuid import uuid4

import duckdb
from pydantic import BaseModel

from orchestrator_capabilities.files.decoding import UnreadableError
from orchestrator_capabilities.files.folder import File
from orchestrator_capabilities.tables.connection import connect
from orchestrator_capabilities.tables.readers.cells import Reading, read_columns
from orchestrator_capabilities.tables.readers.formats import READERS
from orchestrator_capabilities.tables.readers.layout import unpadded
from orchestrator_capabilities.tables.schema import EMPTY, Column, Sheet, Table, identifier, quoted, unused
from orchestrator_contracts.canonical import digest

FORMAT = 8
"""Raise it when a change here or in a reader makes cached databases wrong."""
KEEP_SECONDS = 30 * 24 * 3600
MAX_PHRASE = 80
_BATCH_CELLS = 300_000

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
        database.execute(f"{PHRASE_MACRO}; CREATE TABLE phrases (tab INT, col INT, value TEXT, phrase TEXT)")
        for sheet in READERS[file.suffix](file.path, scratch):
            try:
                contents.tables.append(_load(database, sheet, len(contents.tables), scratch))
                if sheet.totals:
                    totals = replace(sheet, rows=sheet.totals, caveats=[])
                    contents.tables.append(_load(database, totals, len(contents.tables), scratch, is_totals=True))
            except UnreadableError as error:
                contents.left_out.append(str(error))
        if not contents.tables and not contents.left_out:
            raise UnreadableError(EMPTY)
        database.execute("CREATE TABLE contents AS SELECT ? AS json", [contents.model_dump_json()])
    return built


class _Spool:
    """A sheet's cells on disk in batches, so that a column can be gone through alone and in little memory."""

    def __init__(self, sheet: Sheet, file: BinaryIO) -> None:
        self.file, self.rows = file, 0
        self.batches: list[list[tuple[int, int]]] = []
        self.filled: set[int] = set()
        rows, numeric = iter(sheet.rows), set()
        while batch := list(islice(rows, 100 + _BATCH_CELLS // (len(sheet.header) + 1) // 4)):
            lines, *columns = (list[Any](column) for column in zip(*batch, strict=True))
            if sheet.is_typed:
                numeric |= {at for at, column in enumerate(columns) if {int, float} & set(map(type, column))}
                columns = [["" if cell is None else unpadded(str(cell)) for cell in column] for column in columns]
            self.filled |= {at for at, column in enumerate(columns) if any(column)}
            self.batches.append([(file.tell(), file.write(marshal.dumps(column))) for column in (*columns, lines)])
            self.rows += len(batch)
        sheet.texts = self.filled - numeric if sheet.is_typed else set()

    def read(self, place: tuple[int, int]) -> Any:
        self.file.seek(place[0])
        return marshal.loads(self.file.read(place[1]))

    def cells(self, at: int) -> Iterator[tuple[str, int]]:
        for batch in self.batches:
            cells = self.read(batch[at])
            firsts: dict[str, Any] = dict.fromkeys(cells)
            firsts.update(zip(reversed(cells), reversed(self.read(batch[-1])), strict=True))
            yield from firsts.items()

    def converted(self, readings: list[tuple[int, Reading]]) -> Iterator[tuple[object, ...]]:
        for batch in self.batches:
            columns = [self.read(batch[at]) for at, _ in readings]
            for cells, (_, reading) in zip(columns, readings, strict=True):
                if reading.convert:
                    cells[:] = map({cell: str(reading.convert(cell) or "") for cell in set(cells)}.get, cells)
            yield from zip(self.read(batch[-1]), *columns, strict=True)


def _load(
    database: duckdb.DuckDBPyConnection, sheet: Sheet, number: int, scratch: Path, is_totals: bool = False
) -> Table:
    taken: set[str] = set()
    names = [unused(identifier(label) or f"column{index}", taken) for index, label in enumerate(sheet.header, 1)]
    columns, readings, staged = [], [], scratch / "rows.csv"
    # Through a file, which DuckDB reads a hundred times faster than it takes rows from Python.
    with (
        (scratch / "spool").open("w+b") as file,
        staged.open("w", encoding="utf-8", errors="replace", newline="") as out,
    ):
        spool = _Spool(sheet, file)
        for at, reading in enumerate(read_columns(sheet, names, [partial(spool.cells, n) for n in range(len(names))])):
            if at in spool.filled or ((label := sheet.header[at]) and not (is_totals and spool.filled)):
                label, unit = sheet.header[at], reading.unit or "".join(sheet.units[at : at + 1])
                column = Column(name=names[at], type=reading.type, unit=unit, caveat=reading.caveat)
                column.primary, column.references = label in sheet.primary_key, sheet.references.get(label)
                beside = [
                    Column(name=unused(f"{names[at]}_{end}", taken), type=r.type) for end, r in reading.beside.items()
                ]
                columns += [column, *beside]
                readings += [(at, each) for each in (reading, *reading.beside.values())]
        csv.writer(out).writerows(spool.converted(readings))
        # A first row that might have been a total comes last.
        is_late = spool.batches and spool.read(spool.batches[0][-1])[0] > spool.read(spool.batches[-1][-1])[-1]
    database.execute(
        f'CREATE TABLE t{number} AS SELECT * EXCLUDE ("#") FROM read_csv(?, columns = ?, auto_detect = false,'
        """ header = false, delim = ',', quote = '"', escape = '"', new_line = '\\r\\n', max_line_size = 8000000,"""
        " buffer_size = 16000000)" + ' ORDER BY "#"' * bool(is_late),
        [str(staged), {"#": "BIGINT"} | {column.name: column.type for column in columns}],
    )
    step = 1 + _BATCH_CELLS // (spool.rows + 1)
    for start in range(0, len(columns), step):
        _profile(database, number, dict(enumerate(columns[start : start + step], start)))
    name, title = sheet.name, sheet.title
    return Table(name=name, rows=spool.rows, columns=columns, caveats=sheet.caveats, title=title, is_totals=is_totals)


def _profile(database: duckdb.DuckDBPyConnection, number: int, columns: dict[int, Column]) -> None:
    """Many columns at once, since a query of a wide table is slow to prepare."""
    cells = ", ".join(f"{quoted(column.name)}::TEXT" for column in columns.values())
    stacked = f"SELECT unnest({list(columns)}) AS col, unnest([{cells}]) AS v FROM t{number}"
    counted = f"(SELECT col, v, count(*) AS n FROM ({stacked}) WHERE v IS NOT NULL GROUP BY ALL)"
    texts = f"col IN {[-1, *(at for at, column in columns.items() if column.type == 'VARCHAR')]}"
    # North and NORTH are one region, but aB3 and Ab3 are two codes.
    codes = "FILTER (length(v) < 3 OR regexp_matches(v, '[0-9]'))"
    wordy = f"count(*) > count(*) {codes} AND count(*) {codes} = count(DISTINCT lower(v)) {codes}"
    summary = f"count(*), max(n), arg_min(left(v, {MAX_PHRASE}), (-n, v), 8), {wordy}"
    found = database.sql(f"SELECT col, {summary} FROM {counted} GROUP BY 1").fetchall()
    for at, distinct, most, samples, is_wordy in found:
        column = columns[at]
        column.distinct, column.unique, column.samples = distinct, most == 1, samples
        column.ignores_case = is_wordy and column.type == "VARCHAR" and not (column.primary or column.is_id)
    short = f"{counted} WHERE {texts} AND length(v) <= {MAX_PHRASE}"
    if any(column.type == "VARCHAR" for column in columns.values()):
        database.execute(f"INSERT INTO phrases SELECT {number}, col, v, phrase(v) FROM {short}")
