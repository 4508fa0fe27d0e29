"""The capability of one live database. A server that is down fails the calls to it, and nothing else."""

from __future__ import annotations

import re
import threading
import time
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator_capabilities.capability import Capability, Output
from orchestrator_capabilities.credentials import describe
from orchestrator_capabilities.tables.live.settings import DatabaseSettings
from orchestrator_capabilities.tables.tables import Tables
from orchestrator_capabilities.text.meaning import Meaning
from orchestrator_contracts.errors import CapabilityError

if TYPE_CHECKING:
    from orchestrator_capabilities.tables.live.database import LiveDatabase

_DIALECTS = {"postgresql": "PostgreSQL", "postgres": "PostgreSQL", "mysql": "MySQL", "sqlite": "SQLite"}
READING_SECONDS = 30
KEPT_SECONDS = 300
RETRY_SECONDS = 10


class LiveTables(Tables):
    def __init__(
        self, name: str, settings: DatabaseSettings, root: Path, cache_dir: Path, meaning: Meaning = Meaning()
    ) -> None:
        super().__init__([], cache_dir, meaning)
        self.name, self.settings, self.url = name, settings, settings.address()
        self.dialect = _DIALECTS.get(re.split("[+:]", self.url)[0], "")
        path = self.url.partition(":///")[2].partition("?")[0].removeprefix("file:")
        self.file = (root / path).resolve() if self.dialect == "SQLite" else None
        self._reading: Future[LiveDatabase] = Future()
        self._ready_by = self._stale_at = 0.0

    def capabilities(self) -> list[Capability]:
        (sql,) = super().capabilities()
        about = f"Count, total, rank, list or look up rows in the {self.name} database. {self.settings.description}"
        query = {"title": "Query", "type": "string", "description": "One SELECT, in the SQL that its notes name."}
        own = {"name": f"{self.name}_sql", "description": about.strip()}
        manual = sql.manual.model_copy(
            update=own | {"parameters": sql.manual.parameters | {"properties": {"query": query}}}
        )
        return [replace(sql, manual=manual, timeout=READING_SECONDS + self.settings.timeout + 10)]

    def _run(self, query: str, stop: threading.Event) -> Output:
        return self._open().run(query, stop)

    def _open(self) -> LiveDatabase:
        """All callers share one wait, in which a server that hangs holds only a thread of its own."""
        with self._lock:
            if time.monotonic() >= self._stale_at:
                self._reading, self._ready_by = Future(), time.monotonic() + READING_SECONDS
                self._stale_at = time.monotonic() + KEPT_SECONDS
                threading.Thread(target=self._read, args=[self._reading], daemon=True).start()
        try:
            return self._reading.result(self._ready_by - time.monotonic())
        except Exception as error:
            cause = "it is too slow to list its tables." if isinstance(error, TimeoutError) else describe(error)
            raise CapabilityError(f"The database {self.name} can't be used: {cause}") from None

    def _read(self, reading: Future[LiveDatabase]) -> None:
        try:
            from orchestrator_capabilities.tables.live.database import LiveDatabase
            from orchestrator_capabilities.tables.live.server import Server

            server = Server(self.url, self.dialect, self.file, self.settings.url_env)
            reading.set_result(LiveDatabase(self.name, self.settings, server, self._cache))
        except Exception as error:
            self._stale_at = time.monotonic() + RETRY_SECONDS
            reading.set_exception(error)
