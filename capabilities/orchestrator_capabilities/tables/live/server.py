"""A read-only transaction on a connection of its own, which the server ends when its time is up."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, NullPool, create_engine, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from orchestrator_capabilities.credentials import hidden
from orchestrator_capabilities.tables.query import interrupting, too_slow
from orchestrator_contracts.errors import CapabilityError

CONNECT_SECONDS = 5
_DRIVERS = {"PostgreSQL": "postgresql+psycopg", "MySQL": "mysql+pymysql", "SQLite": "sqlite"}
# A backslash must be plain text to the server, as it is to the check of the query. /*M! is for MariaDB.
_OPENINGS = {
    "PostgreSQL": "SET TRANSACTION READ ONLY; SET LOCAL standard_conforming_strings = on;"
    " SET LOCAL statement_timeout = {0}",
    "MySQL": "SET SESSION TRANSACTION READ ONLY; SET sql_mode = 'NO_BACKSLASH_ESCAPES,ONLY_FULL_GROUP_BY';"
    " SET div_precision_increment = 20;"
    " SET /*!50708 max_execution_time = {0} */ /*M! max_statement_time = {0} / 1000 */; START TRANSACTION READ ONLY",
    "SQLite": "PRAGMA query_only = ON",
}


class Server:
    def __init__(self, address: str, dialect: str, file: Path | None, variable: str) -> None:
        self.dialect = dialect
        try:
            url = make_url(address).set(drivername=_DRIVERS[dialect])
            if file:
                url = URL.create("sqlite", database=file.as_uri(), query={"mode": "ro", "uri": "true"})
            elif "connect_timeout" not in url.query:
                url = url.update_query_dict({"connect_timeout": str(CONNECT_SECONDS)})
            self._engine = create_engine(url, poolclass=NullPool, execution_options={"no_parameters": True})
        except ImportError:
            raise CapabilityError(f"its driver is missing. Install orchestrator[{dialect.lower()}].") from None
        except (ArgumentError, KeyError, ValueError):  # whose text may quote the password
            form = "a URL such as postgresql://user:password@host/name, mysql://... or sqlite:///file"
            raise CapabilityError(f"set {variable or 'its url'} to {form}.") from None
        self._private = [part for part in (address, url.password, url.host, url.username, url.database) if part]

    @contextmanager
    def session(self, seconds: float, stop: threading.Event) -> Iterator[Connection]:
        """Never committed. Setting `stop` cancels what it is doing."""
        try:
            connection = self._engine.connect()
        except DBAPIError as error:
            cause = hidden(_message(error).rpartition("failed: ")[2], also=self._private)
            raise CapabilityError(f"No connection ({cause}). Check that it is running, and its URL.") from None
        deadline, driver = time.monotonic() + seconds, connection.connection.driver_connection
        try:
            with connection, interrupting(lambda: self._cancel(driver), stop, seconds):
                # The server's own limit holds even if this process is killed.
                for statement in _OPENINGS[self.dialect].format(int(seconds * 1000) + 1).split(";"):
                    connection.exec_driver_sql(statement)
                yield connection
        except DBAPIError as error:
            raise too_slow(seconds) if time.monotonic() >= deadline else CapabilityError(_message(error)) from None

    def _cancel(self, driver: Any) -> None:
        with suppress(Exception):  # it has ended, or the server is gone
            if self.dialect == "MySQL":
                with self._engine.connect() as other:
                    other.exec_driver_sql(f"KILL QUERY {driver.thread_id()}")
            else:
                driver.interrupt() if self.dialect == "SQLite" else driver.cancel_safe(timeout=CONNECT_SECONDS)


def _message(error: DBAPIError) -> str:
    """Its first line. The rest quotes the query as it was rewritten, and hints at names that may be hidden."""
    return str(error.orig.args[-1] if error.orig and error.orig.args else "failed").partition("\n")[0]
