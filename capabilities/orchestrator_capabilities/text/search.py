"""Full-text search, on SQLite's FTS5."""

import sqlite3
import threading
from collections.abc import Collection, Iterable, Mapping

from orchestrator_capabilities.text.terms import terms

_MAX_QUERY_TERMS = 200


def any_of(wanted: Iterable[str]) -> str:
    """A query for these terms. They are quoted, so that none is read as syntax, and hold no quotes themselves."""
    return " OR ".join(f'"{term}"' for term in list(dict.fromkeys(wanted))[:_MAX_QUERY_TERMS]) or '""'


class TextIndex:
    """BM25 over short named texts."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._names = list(texts)
        self._lock = threading.Lock()
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.execute("CREATE VIRTUAL TABLE entries USING fts5(words)")
        self._db.executemany("INSERT INTO entries VALUES (?)", ([" ".join(terms(text))] for text in texts.values()))

    def __del__(self) -> None:
        self._db.close()

    def rank(self, query: str, among: Collection[str]) -> list[str]:
        """All of `among`, best match first."""
        words = any_of(terms(query))
        with self._lock:
            rows = self._db.execute("SELECT rowid FROM entries WHERE words MATCH ? ORDER BY rank", [words]).fetchall()
        allowed = set(among)
        hits = (self._names[row - 1] for (row,) in rows)
        return list(dict.fromkeys([*(name for name in hits if name in allowed), *among]))
