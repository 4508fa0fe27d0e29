"""The passages of a folder's documents, in SQLite, ranked by BM25 and by meaning."""

import re
import sqlite3
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from orchestrator_capabilities.documents.formats import read_passages
from orchestrator_capabilities.documents.passages import Passage
from orchestrator_capabilities.files.decoding import UnreadableError
from orchestrator_capabilities.files.folder import File
from orchestrator_capabilities.files.private import drafting
from orchestrator_capabilities.text.meaning import Meaning, MeaningIndex
from orchestrator_capabilities.text.search import any_of
from orchestrator_capabilities.text.terms import terms
from orchestrator_contracts.canonical import digest

# Raise it when the schema, the passages or the terms change, so that kept indexes are built again.
_FORMAT = 5
_SCHEMA = """
CREATE TABLE files (file TEXT PRIMARY KEY, version TEXT, problem TEXT);
CREATE TABLE passages (id INTEGER PRIMARY KEY, file TEXT, headings TEXT, position TEXT, text TEXT);
CREATE INDEX passages_by_file ON passages (file);
CREATE VIRTUAL TABLE search USING fts5 (topic, text, content='', tokenize='ascii');
"""
_SEARCH = "SELECT rowid, -rank FROM search WHERE search MATCH ? ORDER BY rank, rowid LIMIT 100"
_BY_ID = "SELECT id, file, headings, position, text FROM passages WHERE id BETWEEN ? AND ?"
_PASSAGES = "SELECT file, headings, position, text FROM passages WHERE file = ? ORDER BY id LIMIT ? OFFSET ?"
# Chinese lines wrap in the middle of words. `terms` joins those whose characters are all set apart.
_WRAP = re.compile(r"(?<=[\u3400-\u9fff])\n(?=[\u3400-\u9fff])(?!. [\u3400-\u9fff] )")


class PassageIndex:
    """Opens on first use. A kept index is replaced whole and never edited, so processes need no lock to share it."""

    def __init__(self, files: Sequence[File], cache_dir: Path, meaning: Meaning) -> None:
        self._by_meaning = MeaningIndex(meaning, self._texts)
        self._files = files
        self._cache_dir = cache_dir
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None

    def search(self, query: str, limit: int, by_meaning: bool) -> list[tuple[float, Passage]]:
        """Passages that hold any of its words or are close to it, with their scores, the best first."""
        scores = dict(self._rows(_SEARCH, any_of(terms(query))))
        if by_meaning and self._files:
            scores = self._by_meaning.rank(query, scores)
        return [(scores[at], Passage(*self._rows(_BY_ID, at, at)[0][1:])) for at in list(scores)[:limit]]

    def count(self, name: str) -> int:
        return int(self._rows("SELECT count(*) FROM passages WHERE file = ?", name)[0][0])

    def passages(self, name: str, skip: int, limit: int) -> list[Passage]:
        return [Passage(*row) for row in self._rows(_PASSAGES, name, limit, skip)]

    def headings(self, name: str) -> list[str]:
        trails = self._rows("SELECT headings FROM passages WHERE file = ? GROUP BY 1 ORDER BY min(id) LIMIT 50", name)
        return list(dict.fromkeys(heading for (trail,) in trails for heading in trail.splitlines()))

    def problems(self) -> dict[str, str]:
        """Why each file that was left out, wholly or in part, can't be read."""
        return dict(self._rows("SELECT file, problem FROM files WHERE problem != '' ORDER BY file"))

    def close(self) -> None:
        with self._lock:
            if self._database:
                self._database.close()
            self._database = None

    def _texts(self) -> dict[int, str]:
        return {at: f"{Passage(*row).topic}\n{row[-1]}" for at, *row in self._rows(_BY_ID, 0, sys.maxsize)}

    def _rows(self, query: str, *params: object) -> list[Any]:
        with self._lock:
            self._database = self._database or self._open()
            return self._database.execute(query, params).fetchall()

    def _open(self) -> sqlite3.Connection:
        if not self._files:
            return _empty()
        first = min(self._files, key=lambda file: file.attached)
        folder = first.path.parents[first.name.count("/")]
        path = self._cache_dir.absolute() / f"documents-{digest(str(folder))[:32]}.sqlite"
        versions = {file.name: f"{_FORMAT} {file.version}" for file in self._files}
        kept, kept_versions = _open_kept(path)
        if kept_versions == versions:
            return kept
        with closing(kept):
            database = _empty()
            for file in {file.name: file for file in self._files}.values():
                is_unchanged = kept_versions.get(file.name) == versions[file.name]
                problem = _copy(database, file, kept) if is_unchanged else _read(database, file)
                version = versions[file.name] if is_unchanged or file.is_as_listed() else ""
                database.execute("INSERT INTO files VALUES (?, ?, ?)", [file.name, version, problem])
        database.commit()
        if not any(file.attached for file in self._files):
            _keep(database, path)
        return database


def _open_kept(path: Path) -> tuple[sqlite3.Connection, dict[str, str]]:
    """The kept index, with the version of each file in it. An empty one stands in if it is missing or damaged."""
    with suppress(sqlite3.Error), ExitStack() as on_failure:
        database = sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable=1", uri=True, check_same_thread=False)
        on_failure.callback(database.close)
        versions = dict(database.execute("SELECT file, version FROM files"))
        on_failure.pop_all()
        return database, versions
    return _empty(), {}


def _empty() -> sqlite3.Connection:
    # The empty name is a temporary database, which spills to disk as it grows.
    database = sqlite3.connect("", check_same_thread=False)
    database.executescript(_SCHEMA)
    return database


def _read(database: sqlite3.Connection, file: File) -> str:
    """Add a file's passages, and give its problem, if any."""
    try:
        for passage in read_passages(file):
            _insert(database, passage)
    except UnreadableError as error:
        return str(error)
    return ""


def _copy(database: sqlite3.Connection, file: File, kept: sqlite3.Connection) -> str:
    """As `_read`, but from the kept index, because a PDF is slow to read."""
    for row in kept.execute(_PASSAGES, [file.name, -1, 0]):
        _insert(database, Passage(*row))
    return str(kept.execute("SELECT problem FROM files WHERE file = ?", [file.name]).fetchone()[0])


def _insert(database: sqlite3.Connection, passage: Passage) -> None:
    row = [passage.file, passage.headings, passage.position, passage.text]
    row_id = database.execute("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
    searched = [row_id, " ".join(terms(passage.topic)), " ".join(terms(_WRAP.sub("", passage.text)))]
    database.execute("INSERT INTO search (rowid, topic, text) VALUES (?, ?, ?)", searched)


def _keep(database: sqlite3.Connection, path: Path) -> None:
    """A cache that can't be written costs only time, so a failure here is not an error."""
    with suppress(OSError, sqlite3.Error):
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with drafting(path) as draft, closing(sqlite3.connect(draft)) as copy:
            database.backup(copy)
