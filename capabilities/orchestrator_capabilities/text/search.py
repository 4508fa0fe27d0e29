"""Search over short named texts: by words, on SQLite's FTS5, and by meaning."""

import sqlite3
import threading
from collections.abc import Collection, Iterable, Mapping

from orchestrator_capabilities.text.meaning import Meaning, MeaningIndex
from orchestrator_capabilities.text.terms import terms

_MAX_QUERY_TERMS = 200
_SEARCH = "SELECT rowid, -rank FROM entries WHERE words MATCH ? ORDER BY rank"


def any_of(wanted: Iterable[str]) -> str:
    """A query for these terms. They are quoted, so that none is read as syntax, and hold no quotes themselves."""
    return " OR ".join(f'"{term}"' for term in list(dict.fromkeys(wanted))[:_MAX_QUERY_TERMS]) or '""'


class TextIndex:
    def __init__(self, texts: Mapping[str, str], meaning: Meaning) -> None:
        self._by_meaning = MeaningIndex(meaning, lambda: texts)
        self._names = list(texts)
        self._lock = threading.Lock()
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.execute("CREATE VIRTUAL TABLE entries USING fts5(words)")
        self._db.executemany("INSERT INTO entries VALUES (?)", ([" ".join(terms(text))] for text in texts.values()))

    def __del__(self) -> None:
        self._db.close()

    def rank(self, query: str, among: Collection[str], shown: int) -> list[str]:
        """All of `among`, best match first. If no more than will be `shown`, their order is not worth a model."""
        words = any_of(terms(query))
        with self._lock:
            rows = self._db.execute(_SEARCH, [words]).fetchall()
        allowed = set(among)
        by_words = {name: score for row, score in rows if (name := self._names[row - 1]) in allowed}
        hits = self._by_meaning.rank(query, by_words) if len(among) > shown else by_words
        return list(dict.fromkeys([*(name for name in hits if name in allowed), *among]))
