"""The loaded capabilities, and search over their manuals."""

import sqlite3
import threading
from collections.abc import Collection, Iterable, Mapping
from fnmatch import filter as matching
from functools import cached_property

from orchestrator_capabilities.capability import Capability
from orchestrator_capabilities.terms import terms
from orchestrator_contracts.calls import Manual
from orchestrator_contracts.errors import InputError

_MAX_QUERY_TERMS = 200


class Index:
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
        words = " OR ".join(f'"{term}"' for term in list(dict.fromkeys(terms(query)))[:_MAX_QUERY_TERMS]) or '""'
        with self._lock:
            rows = self._db.execute("SELECT rowid FROM entries WHERE words MATCH ? ORDER BY rank", [words]).fetchall()
        allowed = set(among)
        hits = (self._names[row - 1] for (row,) in rows)
        return list(dict.fromkeys([*(name for name in hits if name in allowed), *among]))


class Registry(dict[str, Capability]):
    def __init__(self, capabilities: Iterable[Capability]) -> None:
        for capability in capabilities:
            name = capability.manual.name
            if self.setdefault(name, capability) is not capability:
                raise InputError(f"Two capabilities are named '{name}'. Rename one, or give its adapter a prefix.")

    def allowance(self, patterns: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(name for pattern in patterns for name in self._matching(pattern)))

    def _matching(self, pattern: str) -> list[str]:
        return [pattern] if pattern in self else matching(self, pattern)

    @cached_property
    def index(self) -> Index:
        return Index({name: _searchable(capability.manual) for name, capability in self.items()})


def _searchable(manual: Manual) -> str:
    properties = manual.parameters.get("properties")
    params = properties.items() if isinstance(properties, dict) else ()
    described = (f"{name} {spec.get('description', '') if isinstance(spec, dict) else ''}" for name, spec in params)
    return " ".join([manual.name, manual.name, manual.description, *described])
