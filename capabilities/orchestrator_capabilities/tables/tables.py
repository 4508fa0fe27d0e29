"""The `sql` capability over a folder's files."""

from __future__ import annotations

import re
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import anyio.to_thread

from orchestrator_capabilities.capability import Capability, Output
from orchestrator_capabilities.files.folder import File
from orchestrator_capabilities.functions import from_function
from orchestrator_capabilities.tables.readers.formats import READERS
from orchestrator_capabilities.tables.schema import literal
from orchestrator_capabilities.text.meaning import Meaning
from orchestrator_contracts.calls import Focus, Guide
from orchestrator_contracts.errors import CapabilityError

if TYPE_CHECKING:
    from orchestrator_capabilities.tables.database import TableDatabase

LOADING_SECONDS = 600
_CLOSED = re.compile(
    r"""(?<!\w)[eE]'(?:[^'\\]|\\.|'')*+'|(?<!\b[eE])'(?:[^']|'')*+'|"[^"]*"|`[^`]*`|--.*\n|/\*[\s\S]*?\*/"""
)
_OPENING = re.compile(r"""\b[eE]'|'|"|`|--|/\*|\$\w*\$""")


class Tables:
    """Thread-safe. Nothing is read, and DuckDB is not imported, until first use."""

    SUFFIXES = frozenset(READERS)

    def __init__(self, files: Sequence[File], cache_dir: Path, meaning: Meaning = Meaning()) -> None:
        self._meaning = meaning
        self._files = [file for file in files if file.suffix in self.SUFFIXES]
        self._cache = cache_dir / "tables"
        self._lock = threading.Lock()
        self._database: TableDatabase | None = None

    def capabilities(self) -> list[Capability]:
        sql = from_function(
            self._sql,
            name="sql",
            avoid="Not for what documents say, for arithmetic on figures that you already have, or to change data.",
            example={"query": "SELECT SUM(<column>) FROM <table> WHERE <column> = '<value>'"},
            category="tables",
            timeout=LOADING_SECONDS,
        )
        return [replace(sql, manual=sql.manual.model_copy(update={"takes_sql": True}), guide=self._guide, embed=_embed)]

    def problems(self) -> list[str]:
        """One line for each file that can't be read, or was read with a caveat. Blocks."""
        return list(self._open().problems) if self._files else []

    def close(self) -> None:
        with self._lock:
            if self._database:
                self._database.close()
            self._database = None

    async def _sql(self, query: str) -> Output:
        """Count, total, rank, list or look up rows in the tables of the user's files.

        Args:
            query: One SELECT, in DuckDB's SQL.
        """
        stop = threading.Event()
        try:
            return await anyio.to_thread.run_sync(self._run, query, stop, abandon_on_cancel=True)
        finally:
            stop.set()

    def _run(self, query: str, stop: threading.Event) -> Output:
        from orchestrator_capabilities.tables.query import run_query

        return run_query(self._open(), query, stop)

    def _guide(self, focus: Focus) -> Guide:
        from orchestrator_capabilities.tables.guide import guide

        return guide(self._open(), focus, self._meaning)

    def _open(self) -> TableDatabase:
        from orchestrator_capabilities.tables.database import TableDatabase

        with self._lock:
            self._database = self._database or TableDatabase(self._files, self._cache)
            return self._database


def _embed(before: str, text: str) -> str:
    """Quote an earlier task's text for the place that it takes in a query."""
    opening = _OPENING.search(_CLOSED.sub(" ", before))
    if opening is None:
        if re.fullmatch(r"-\d+(\.\d+)?", text):
            return f"({text})"  # or a minus before it would start a comment
        return text if re.fullmatch(r"(0|[1-9][0-9]*)(\.[0-9]+)?", text) else literal(text)
    if opening[0] in ("'", '"', "`"):
        return text.replace(opening[0], opening[0] * 2)
    raise CapabilityError("A reference can't go in a comment, or an E'...' or $$...$$ string. Use '...'.")
