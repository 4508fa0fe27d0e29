"""What the journal needs of a database: transactions, migrations, and errors that say what to do."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import ClassVar

from sqlalchemy import ColumnElement, Connection, Engine, inspect
from sqlalchemy.exc import DBAPIError, IntegrityError

from orchestrator_capabilities.credentials import hidden
from orchestrator_contracts.canonical import one_line
from orchestrator_contracts.errors import OrchestratorError

REVISION = "0006"
Unlock = Callable[[], None]


class JournalError(OrchestratorError):
    """The journal can't be read or written. What was committed is safe."""


class Database:
    place: str
    """Where it is, with no password."""
    advice: str
    begin_reading: str
    clock: ClassVar[ColumnElement[float]]
    """Seconds since 1970, by the database, so that machines' clocks need not agree."""
    engine: Engine

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One consistent view."""
        with self._connection() as connection:
            connection.exec_driver_sql(self.begin_reading)
            yield connection

    @contextmanager
    def writing(self, durable: bool = True) -> Iterator[Connection]:
        """One transaction. Any commit survives a killed process; a durable one also survives a power cut."""
        with self._connection() as connection, self._begun_writing(connection, durable):
            yield connection
            connection.commit()

    def forget(self) -> None:
        """Clear what is left of deleted text, if the database allows. PostgreSQL does it only when it vacuums."""

    def try_lock(self, name: str) -> Unlock | None:
        """A lock that is freed when this process dies, or None if it is held. Across machines, the lease decides."""
        return lambda: None

    def is_abandoned(self, name: str) -> bool:
        """Whether the lock's holder is known to be dead."""
        return False

    def evict_frozen(self, connection: Connection, run_id: str) -> None:
        """End the transaction of a process that froze with the run's row locked. SQLite's writers wait, and fail."""

    def check(self) -> None:
        with self.reading() as connection:
            connection.exec_driver_sql("SELECT * FROM orchestrator_version").all()

    def close(self) -> None:
        self.engine.dispose()

    def _begun_writing(self, connection: Connection, durable: bool) -> AbstractContextManager[None]:
        """A server's every commit is durable, since an owner may outlive its crash."""
        return nullcontext()

    def _lock_schema(self, connection: Connection) -> None:
        """Keep other processes from migrating until this transaction ends. SQLite holds a file lock already."""

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except IntegrityError:
            raise
        except DBAPIError as error:
            raise self._explained(error.orig) from None

    def _explained(self, cause: BaseException | None) -> JournalError:
        return JournalError(
            f"The journal at {self.place} can't be used: {one_line(hidden(str(cause), ours=True)).rstrip('.?')}. "
            f"Check that it is a journal that you can write, and that {self.advice}. "
            "ORCHESTRATOR_DATABASE_URL names the one in use."
        )

    def _migrate(self) -> None:
        with self.reading() as connection:
            versioned = inspect(connection).has_table("orchestrator_version")
            found = connection.exec_driver_sql("SELECT * FROM orchestrator_version").scalar() if versioned else ""
        if found == REVISION:
            return
        if (found or "") > REVISION:
            raise JournalError(f"The journal at {self.place} was written by a later release. Upgrade Orchestrator.")
        # Imported only when needed: Alembic is slow to load.
        from alembic.command import upgrade
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with self.writing() as connection:
            self._lock_schema(connection)
            config.attributes["connection"] = connection
            upgrade(config, REVISION)
