"""The journal in a SQLite file, for the processes of one machine."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from operator import methodcaller
from pathlib import Path
from typing import Any

from filelock import FileLock, lock_descriptor
from sqlalchemy import URL, Connection, Double, create_engine, event, literal_column

from orchestrator.journal.database import Database, Unlock
from orchestrator_capabilities.system import WINDOWS
from orchestrator_contracts.errors import InputError


class SQLite(Database):
    advice = "the disk has room"
    begin_reading = "BEGIN"
    clock = literal_column("((julianday('now') - 2440587.5) * 86400)", Double[float]())

    def __init__(self, path: Path, must_be_journal: bool = False) -> None:
        self.place = str(path)
        self.engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": 30},
            hide_parameters=True,
            max_overflow=-1,
            pool_use_lifo=True,  # a connection drops its cache of pages when another has written
        )
        if path.is_file():  # checked before anything is changed in it
            with self._connection() as connection:
                tables = connection.exec_driver_sql("SELECT name FROM sqlite_master").scalars().all()
            self.engine.dispose()
            if (tables or must_be_journal) and "orchestrator_version" not in tables:
                raise InputError(f"{path} is not a journal, and is left as it is. Name one that Orchestrator wrote.")
        event.listen(self.engine, "connect", _configure)
        self._locks = path.with_name(f"{path.name}.locks")
        # Threads queue here, since SQLite's own waiting is by sleeping.
        self._writer = threading.Lock()
        try:
            for folder in (path.parent, self._locks):
                folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            if not path.exists():
                path.touch(mode=0o600)
            with FileLock(self._locks / "schema"):  # from before the first connection, which sets the journal mode
                self._migrate()
        except OSError as error:
            raise self._explained(error) from None

    def forget(self) -> None:
        with self._writer, self._connection() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def try_lock(self, name: str) -> Unlock | None:
        """On a bare descriptor, since every run takes one, and a FileLock costs several times as much."""
        path = self._locks / name

        def unlock() -> None:
            if WINDOWS:  # which deletes a file only if nobody has it open
                file.close()
            with suppress(OSError):
                path.unlink()
            file.close()

        try:
            with ExitStack() as unless_locked:
                file = unless_locked.enter_context(path.open("ab", buffering=0))
                if not lock_descriptor(file.fileno(), blocking=False):
                    return None
                if not os.fstat(file.fileno()).st_nlink:  # its holder let it go meanwhile, and nobody can see this one
                    return self.try_lock(name)
                unless_locked.pop_all()
        except OSError as error:
            if WINDOWS and isinstance(error, PermissionError):  # its holder is deleting it
                return None
            raise self._explained(error) from None
        return unlock

    def is_abandoned(self, name: str) -> bool:
        if unlock := self.try_lock(name):
            unlock()
        return unlock is not None

    @contextmanager
    def _begun_writing(self, connection: Connection, durable: bool) -> Iterator[None]:
        with self._writer:
            if connection.info.get("durable") != durable:
                connection.exec_driver_sql(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
                connection.info["durable"] = durable
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield


def _configure(connection: sqlite3.Connection, _: Any) -> None:
    connection.isolation_level = None  # transactions are begun explicitly
    # Damaged text is then one altered message, and not a query that fails.
    connection.text_factory = methodcaller("decode", "utf-8", "replace")
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA secure_delete=ON")
    connection.execute("PRAGMA fullfsync=ON")  # on macOS, a plain fsync stops at the drive's cache
