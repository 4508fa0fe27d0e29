"""Tells what Orchestrator wrote by what it holds, whatever its name. It may hold any user's runs, so it is not data."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import takewhile
from pathlib import Path

from pydantic_core import from_json

CACHE_MARK = ".orchestrator-cache"
REPORT_MARKS = ".orchestrator-reports"
"""A report may say anything, so this folder beside it has an empty file that is named by the report's digest."""
COMPANIONS = ("-wal", "-journal", "-shm")
"""How the files end that SQLite keeps beside a database."""

_HEAD_BYTES = 2**20
_HEAD_LINES = 100
_TABLES = {"journal": {"orchestrator_version"}, "index": {"files", "passages", "search_idx"}}
_FIELDS = [
    ("export", {"format", "run_id", "length", "head"}),
    ("messages", {"run_id", "seq", "key", "sender", "recipient", "kind"}),
    ("log", {"run", "seq", "key", "sender", "recipient", "event"}),
    ("log", {"written_by", "event", "error"}),
    ("runs", {"run_id", "status", "request", "by", "answer"}),
    ("runs", {"item", "status", "error", "reused"}),
    ("results", {"summary.wrong_marked", "outcomes"}),
]


def is_opened_journal(path: Path) -> bool:
    """Told by its locks, and never by reading it: closing a file drops all of this process's SQLite locks on it."""
    return Path(f"{path.resolve()}.locks").is_dir()


def own_kind(path: Path) -> str:
    """Which of our outputs the file is, or "" if none. Ask `is_opened_journal` first."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if head.startswith(b"SQLite format 3\0"):
        tables = _tables(path)
        return next((kind for kind, names in _TABLES.items() if names <= tables), "")
    if head.startswith(b"\x37\x7f\x06"):  # a -wal, where all of a young journal still is
        return "journal" if b"CREATE TABLE orchestrator_version" in head else ""
    return next((kind for found in _records(head) for kind, fields in _FIELDS if fields <= found), "")


def _tables(path: Path) -> set[str]:
    address = f"{path.absolute().as_uri()}?mode=ro&immutable=1"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as database:
        return {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    return set()


def _records(head: bytes) -> Iterator[set[str]]:
    """The fields of the file as JSON, and of its first lines, since progress may be mixed in. A fence only quotes."""
    lines = takewhile(lambda line: not line.startswith((b"```", b"~~~")), head.split(b"\n", _HEAD_LINES)[:_HEAD_LINES])
    for text in (head, *lines):
        if text.startswith((b"{", b"[")):
            with suppress(ValueError, IndexError):
                value = from_json(text, allow_partial="trailing-strings")
                if isinstance(record := value[0] if isinstance(value, list) else value, dict):
                    inner = [f"{key}.{name}" for key, part in record.items() if isinstance(part, dict) for name in part]
                    yield {*record, *inner}
