"""The journal on PostgreSQL, for many machines."""

from typing import Any

from sqlalchemy import URL, Connection, Double, create_engine, event, literal_column, text

from orchestrator.journal.database import Database
from orchestrator_contracts.errors import InputError

_SCHEMA_LOCK = int.from_bytes(b"orchestr")
_SESSION = (
    "SET lock_timeout = '10s';"
    # A commit that was acknowledged and then lost could be a write's intent.
    "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
)
# A row's xmax is the transaction that has it locked. An idle time-out would miss one that froze in mid-statement.
_EVICT = text(
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
    "WHERE backend_xid = (SELECT xmax FROM orchestrator_runs WHERE id = :id) AND usename = current_user "
    "AND wait_event IN ('ClientRead', 'ClientWrite') AND xact_start < clock_timestamp() - interval '3 seconds'"
)
# So that a server that has vanished gives an error, and not a thread that waits for hours.
_NETWORK = {"connect_timeout": 10, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 30_000}


class PostgreSQL(Database):
    advice = "its server is up and has disk space"
    begin_reading = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
    clock = literal_column("CAST(EXTRACT(epoch FROM clock_timestamp()) AS double precision)", Double[float]())

    def __init__(self, url: URL) -> None:
        self.place = url.set(query={}).render_as_string(hide_password=True)
        network = {name: value for name, value in _NETWORK.items() if name not in url.query}
        try:
            self.engine = create_engine(
                url.set(drivername="postgresql+psycopg"),
                connect_args=network,
                isolation_level="READ COMMITTED",
                hide_parameters=True,
                pool_pre_ping=True,
                pool_size=10,
                max_overflow=-1,
            )
        except ImportError:
            raise InputError("A PostgreSQL journal needs the `cluster` extra: pip install '.[cluster]'.") from None
        event.listen(self.engine, "connect", _configure)
        self._migrate()

    def evict_frozen(self, connection: Connection, run_id: str) -> None:
        connection.execute(_EVICT, {"id": run_id})

    def _lock_schema(self, connection: Connection) -> None:
        connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_SCHEMA_LOCK})")


def _configure(connection: Any, _: Any) -> None:
    connection.execute(_SESSION)
    connection.commit()
