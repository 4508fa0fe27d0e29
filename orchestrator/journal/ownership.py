"""One owner writes to a run at a time.

Each write begins by checking the run's epoch, so an owner that was replaced can write nothing. An owner is replaced
when its lease has run out, as when it is frozen; or, on SQLite, when its file lock is free, which tells that it died.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache

from sqlalchemy import ColumnElement, Connection, Double, Update, bindparam, case, func, select, update

from orchestrator.journal.chain import Entry
from orchestrator.journal.database import Database, Unlock
from orchestrator.journal.rows import ListedRun, find_run, insert_entries
from orchestrator.journal.tables import INBOX, RUNS
from orchestrator_contracts.errors import OrchestratorError

LEASE_SECONDS = 6.0
# The length tells of a database that has lost commits, as a replica may have.
_IF_MINE = update(RUNS).where(
    RUNS.c.id == bindparam("run"), RUNS.c.epoch == bindparam("mine"), RUNS.c.length >= bindparam("stored")
)
_NOT_DUE = _IF_MINE.values(due=None)


class TakenOver(OrchestratorError):
    pass


@dataclass(frozen=True)
class Ownership:
    """Blocking. A method that takes a connection is part of a transaction."""

    database: Database
    run_id: str
    epoch: int
    unlock: Unlock

    @classmethod
    def claim(cls, database: Database, run_id: str) -> "Ownership | None":
        """None while another owner is alive."""
        with database.reading() as connection:
            run = find_run(connection, run_id)
            if is_owned(database, connection, run):
                return None
            database.evict_frozen(connection, run_id)
        if not (unlock := database.try_lock(f"{run_id}.{run.epoch + 1}")):
            return None
        seen = {"run": run_id, "mine": run.epoch, "stored": 0, "lease": run.leased_until or 0}
        with ExitStack() as unless_claimed:
            unless_claimed.callback(unlock)
            with database.writing(durable=False) as connection:
                if not connection.execute(_takeover(database.clock), seen).rowcount:
                    return None
            unless_claimed.pop_all()
        return cls(database, run_id, run.epoch + 1, unlock)

    def append(self, entries: Sequence[Entry], connection: Connection) -> None:
        """Store a batch, which may be empty, and renew the lease."""
        running = {"status": "running", "held": None} if entries else {}
        self._write(connection, _renewal(self.database.clock), entries, **running)

    def release(self, status: str, inbox_seen: int | None, expiry: float | None, connection: Connection) -> bool:
        """Give the run up, unless the inbox holds something new. In one transaction, so that no answer is stranded.

        A dispatched run is next due at `expiry`, when its first question expires.
        """
        if inbox_seen is not None:
            self.append([], connection)  # which locks the row against those who post
            if connection.scalar(select(func.count()).where(INBOX.c.run_id == self.run_id)) != inbox_seen:
                return False
        statement = _IF_MINE.values(due=case((RUNS.c.due.is_not(None), expiry))) if expiry else _NOT_DUE
        self._write(connection, statement, leased_until=None, status=status, held=None)
        return True

    def abandon(self, held: str | None, still_due: bool, connection: Connection) -> None:
        """Leave the run unfinished, so that its next owner need not wait for the lease. `held` says why."""
        self._write(connection, _IF_MINE if still_due else _NOT_DUE, leased_until=None, held=held)

    def append_last(self, entry: Entry, connection: Connection) -> None:
        """Add to a run that has ended, whose status stays."""
        self._write(connection, _IF_MINE, [entry])

    def let_go(self) -> None:
        """Of a run that has ended."""
        with ExitStack() as stack:
            stack.callback(self.unlock)
            self._write(stack.enter_context(self.database.writing(durable=False)), _IF_MINE, leased_until=None)

    def _write(
        self, connection: Connection, statement: Update, entries: Sequence[Entry] = (), **changes: object
    ) -> None:
        if entries:
            changes |= {"length": entries[-1].seq, "head": entries[-1].hash}
        mine = {"run": self.run_id, "mine": self.epoch, "stored": entries[0].seq - 1 if entries else 0}
        if not connection.execute(statement, mine | changes).rowcount:
            raise TakenOver(f"Another process took over run {self.run_id}. `orchestrator show` tells how it stands.")
        if entries:
            insert_entries(connection, entries)


def is_owned(database: Database, connection: Connection, run: ListedRun) -> bool:
    leased = run.leased_until and run.leased_until > connection.execute(select(database.clock)).scalar_one()
    return bool(leased) and not database.is_abandoned(f"{run.id}.{run.epoch}")


@cache
def _takeover(clock: ColumnElement[float]) -> Update:
    """Unless the epoch or the lease has changed since it was seen."""
    unrenewed = func.coalesce(RUNS.c.leased_until, 0) == bindparam("lease", type_=Double)
    return _renewal(clock).where(unrenewed).values(epoch=RUNS.c.epoch + 1)


@cache
def _renewal(clock: ColumnElement[float]) -> Update:
    return _IF_MINE.values(leased_until=clock + LEASE_SECONDS)
