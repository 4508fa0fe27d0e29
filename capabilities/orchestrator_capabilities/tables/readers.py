"""The file formats. To add one, write a function that yields its sheets, and list it here."""

from collections.abc import Callable, Iterator
from pathlib import Path

from orchestrator_capabilities.tables.delimited import read_delimited
from orchestrator_capabilities.tables.schema import Sheet
from orchestrator_capabilities.tables.sqlite import read_sqlite

Reader = Callable[[Path, Path], Iterator[Sheet]]
"""Takes the file, and an empty folder for its own use."""

READERS: dict[str, Reader] = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".db": read_sqlite,
    ".sqlite": read_sqlite,
    ".sqlite3": read_sqlite,
}
