"""The passages of a folder's documents, in SQLite, ranked by BM25."""

import os
import sqlite3
import threading
import uuid
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from orchestrator_capabilities.documents.formats import UnreadableError, read_markdown
from orchestrator_capabilities.documents.passages import Passage, split_passages
from orchestrator_capabilities.folder import File
from orchestrator_capabilities.terms import terms
from orchestrator_contracts.canonical import digest

# Raise it when the schema, the passages or the terms change, so that kept indexes are built again.
_FORMAT = 1
_SCHEMA = """
CREATE TABLE fingerprint (value TEXT);
CREATE TABLE problems (file TEXT PRIMARY KEY, cause TEXT);
CREATE TABLE passages (id INTEGER PRIMARY KEY, file TEXT, headings TEXT, line INTEGER, text TEXT);
CREATE INDEX passages_by_file ON passages (file);
CREATE VIRTUAL TABLE search USING fts5 (topic, text, content='', tokenize='ascii');
"""
_SEARCH = """
SELECT -rank, file, headings, line, text
FROM (SELECT rowid, rank FROM search WHERE search MATCH ? ORDER BY rank, rowid LIMIT ?) AS found
JOIN passages ON id = found.rowid ORDER BY rank, id
"""
_MAX_QUERY_TERMS = 200


class Index:
    """Opens on first use. A kept index is replaced whole and never edited, so processes need no lock to share it."""

    def __init__(self, files: Sequence[File], cache_dir: Path) -> None:
        self._files = files
        self._cache_dir = cache_dir
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None

    def search(self, wanted: Sequence[str], limit: int) -> list[tuple[float, Passage]]:
        """Passages that hold any of these terms, with their scores, the best first."""
        # Quoted, so that no term is read as FTS syntax. Terms hold no quotes themselves.
        query = " OR ".join(f'"{term}"' for term in list(dict.fromkeys(wanted))[:_MAX_QUERY_TERMS])
        return [(score, Passage(*row)) for score, *row in self._rows(_SEARCH, query, limit)] if query else []

    def count(self, name: str) -> int:
        return int(self._rows("SELECT count(*) FROM passages WHERE file = ?", name)[0][0])

    def passages(self, name: str, skip: int, limit: int) -> list[Passage]:
        query = "SELECT file, headings, line, text FROM passages WHERE file = ? ORDER BY id LIMIT ? OFFSET ?"
        return [Passage(*row) for row in self._rows(query, name, limit, skip)]

    def problems(self) -> dict[str, str]:
        """Why each file that was left out can't be read."""
        return dict(self._rows("SELECT file, cause FROM problems ORDER BY file"))

    def close(self) -> None:
        with self._lock:
            if self._database:
                self._database.close()
            self._database = None

    def _rows(self, query: str, *params: object) -> list[Any]:
        with self._lock:
            self._database = self._database or self._open()
            return self._database.execute(query, params).fetchall()

    def _open(self) -> sqlite3.Connection:
        if not self._files:
            return _build([], "")
        folder = self._files[0].path.parents[self._files[0].name.count("/")]
        path = self._cache_dir.absolute() / f"documents-{digest(str(folder))[:32]}.sqlite"
        # Mending a file's permissions doesn't change its version.
        fingerprint = digest([_FORMAT, [(f.name, f.version, os.access(f.path, os.R_OK)) for f in self._files]])
        if kept := _open_kept(path, fingerprint):
            return kept
        database = _build(self._files, fingerprint)
        _keep(database, path)
        return database


def _open_kept(path: Path, fingerprint: str) -> sqlite3.Connection | None:
    try:
        database = sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable=1", uri=True, check_same_thread=False)
    except sqlite3.Error:
        return None
    with suppress(sqlite3.Error):
        if database.execute("SELECT value FROM fingerprint").fetchone() == (fingerprint,):
            return database
    database.close()
    return None


def _build(files: Sequence[File], fingerprint: str) -> sqlite3.Connection:
    # The empty name is a temporary database, which spills to disk as it grows.
    database = sqlite3.connect("", check_same_thread=False)
    database.executescript(_SCHEMA)
    with database:
        database.execute("INSERT INTO fingerprint VALUES (?)", [fingerprint])
        for file in files:
            try:
                for passage in split_passages(file.name, read_markdown(file)):
                    _insert(database, passage)
            except UnreadableError as error:
                database.execute("INSERT OR IGNORE INTO problems VALUES (?, ?)", [file.name, str(error)])
    return database


def _insert(database: sqlite3.Connection, passage: Passage) -> None:
    row = [passage.file, passage.headings, passage.line, passage.text]
    row_id = database.execute("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
    searched = [row_id, " ".join(terms(passage.topic)), " ".join(terms(passage.text))]
    database.execute("INSERT INTO search (rowid, topic, text) VALUES (?, ?, ?)", searched)


def _keep(database: sqlite3.Connection, path: Path) -> None:
    """A cache that can't be written costs only time, so a failure here is not an error."""
    draft = path.with_suffix(f".{uuid.uuid4().hex}.draft")
    with suppress(OSError, sqlite3.Error):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(mode=0o600)  # It holds the documents' text.
        try:
            with closing(sqlite3.connect(draft)) as copy:
                database.backup(copy)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
