"""The SQLite connection: opening, migrating, transactions, and errors that say what to do."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import Connection, create_engine, event, inspect, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError

from orchestrator_contracts.errors import InputError, OrchestratorError

REVISION = "0001"


class JournalError(OrchestratorError):
    """The journal can't be read or written. What was committed is safe."""


class Database:
    def __init__(self, url: str) -> None:
        self.path = _sqlite_path(url)
        self.locks = self.path.with_name(f"{self.path.name}.locks")
        self._engine = create_engine(
            make_url("sqlite://").set(database=str(self.path)), connect_args={"timeout": 30}, max_overflow=-1
        )
        event.listen(self._engine, "connect", _configure)
        # Threads queue here, since SQLite's own waiting is by sleeping.
        self._writing = threading.Lock()
        try:
            self.locks.mkdir(parents=True, exist_ok=True)
            if not self.path.exists():
                self.path.touch(mode=0o600)
            # Several processes may meet a new database at once.
            with FileLock(self.locks / "schema"):
                self._migrate()
        except OSError as error:
            raise self._explained(error) from None

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One consistent view."""
        with self._connection() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def writing(self, durable: bool = True) -> Iterator[Connection]:
        """One transaction. Any commit survives a killed process; a durable one also survives a power cut."""
        with self._writing, self._connection() as connection:
            connection.exec_driver_sql(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def forget(self) -> None:
        """Clear deleted text from the write-ahead log too."""
        with self._writing, self._connection() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except IntegrityError:
            raise
        except DBAPIError as error:
            raise self._explained(error.orig) from None

    def _explained(self, cause: BaseException | None) -> JournalError:
        return JournalError(
            f"The journal at {self.path} can't be used: {cause}. "
            "Check that the disk has room and that ORCHESTRATOR_DATABASE_URL names a journal you can write."
        )

    def _migrate(self) -> None:
        with self.reading() as connection:
            versioned = inspect(connection).has_table("orchestrator_version")
            found = connection.exec_driver_sql("SELECT * FROM orchestrator_version").scalar() if versioned else ""
        if found == REVISION:
            return
        if (found or "") > REVISION:
            raise JournalError(f"The journal at {self.path} was written by a later release. Upgrade Orchestrator.")
        # Imported only when needed: Alembic is slow to load.
        from alembic.command import upgrade
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with self.writing() as connection:
            config.attributes["connection"] = connection
            upgrade(config, REVISION)


def _sqlite_path(url: str) -> Path:
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        parsed = None
    if not parsed or parsed.get_backend_name() != "sqlite" or parsed.database in (None, "", ":memory:"):
        raise InputError("ORCHESTRATOR_DATABASE_URL must name a SQLite file, such as sqlite:///journal.db.")
    return Path(str(parsed.database)).expanduser().resolve()


def _configure(connection: sqlite3.Connection, _: Any) -> None:
    connection.isolation_level = None  # transactions are begun explicitly
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA secure_delete=ON")
