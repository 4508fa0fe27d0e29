"""The file formats. To add one, write a function that yields its sheets, and list it here."""

from collections.abc import Callable, Iterator
from pathlib import Path

from orchestrator_capabilities.tables.readers.delimited import read_delimited
from orchestrator_capabilities.tables.readers.records import read_json_lines, read_parquet
from orchestrator_capabilities.tables.readers.sqlite import read_sqlite
from orchestrator_capabilities.tables.readers.workbook import read_workbook
from orchestrator_capabilities.tables.schema import Sheet

Reader = Callable[[Path, Path], Iterator[Sheet]]
"""Takes the file, and an empty folder for its own use."""

READERS: dict[str, Reader] = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".xlsx": read_workbook,
    ".xlsm": read_workbook,
    ".parquet": read_parquet,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".db": read_sqlite,
    ".sqlite": read_sqlite,
    ".sqlite3": read_sqlite,
}
