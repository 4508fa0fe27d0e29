"""One owner writes to a run at a time.

Each write begins by checking the run's epoch, so an owner that was replaced can write nothing. An owner is replaced
when its file lock is free, which tells at once that it died, or when its lease has run out, as when it is frozen.
"""

import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout
from sqlalchemy import Connection, delete, func, select, update

from orchestrator.journal.chain import Entry
from orchestrator.journal.database import Database
from orchestrator.journal.store import find_run, insert_entries
from orchestrator.journal.tables import INBOX, PAYLOADS, RUNS
from orchestrator_contracts.errors import OrchestratorError

LEASE_SECONDS = 15.0


class TakenOver(OrchestratorError):
    pass


class Ownership:
    """Blocking, like the store."""

    def __init__(self, database: Database, run_id: str, epoch: int, lock: BaseFileLock) -> None:
        self._database = database
        self._run_id = run_id
        self._epoch = epoch
        self._lock = lock

    @classmethod
    def claim(cls, database: Database, run_id: str) -> "Ownership | None":
        """None while another owner is alive."""
        with database.reading() as connection:
            run = find_run(connection, run_id)
        if run.leased_until is not None and run.leased_until > time.time():
            if not (abandoned := _try_lock(database, run_id, run.epoch)):
                return None
            _unlock(abandoned)
        if not (lock := _try_lock(database, run_id, run.epoch + 1)):
            return None
        unchanged = (RUNS.c.id == run_id) & (RUNS.c.epoch == run.epoch) & (RUNS.c.leased_until == run.leased_until)
        lease = {"epoch": run.epoch + 1, "leased_until": time.time() + LEASE_SECONDS}
        with ExitStack() as unless_claimed:
            unless_claimed.callback(_unlock, lock)
            with database.writing(durable=False) as connection:
                if not connection.execute(update(RUNS).where(unchanged), lease).rowcount:
                    return None
            unless_claimed.pop_all()
        return cls(database, run_id, run.epoch + 1, lock)

    def append(self, entries: Sequence[Entry], durable: bool) -> None:
        """Commit a batch, which may be empty, and renew the lease."""
        running = {"status": "running"} if entries else {}
        with self._database.writing(durable) as connection:
            self._write(connection, entries, leased_until=time.time() + LEASE_SECONDS, **running)

    def release(self, status: str, inbox_seen: int | None) -> bool:
        """Give the run up, unless the inbox holds something new. In one transaction, so that no answer is stranded."""
        with self._database.writing() as connection:
            posted = connection.scalar(select(func.count()).where(INBOX.c.run_id == self._run_id))
            if inbox_seen is not None and posted != inbox_seen:
                return False
            self._write(connection, [], leased_until=None, status=status)
        return True

    def erase(self, erasure: Entry) -> None:
        with self._database.writing() as connection:
            for table in (PAYLOADS, INBOX):
                connection.execute(delete(table).where(table.c.run_id == self._run_id))
            self._write(connection, [erasure], leased_until=None)
        self._database.forget()

    def close(self) -> None:
        _unlock(self._lock)

    def _write(self, connection: Connection, entries: Sequence[Entry], **changes: object) -> None:
        if entries:
            changes |= {"length": entries[-1].seq, "head": entries[-1].hash}
        mine = (RUNS.c.id == self._run_id) & (RUNS.c.epoch == self._epoch)
        if not connection.execute(update(RUNS).where(mine), changes).rowcount:
            raise TakenOver(f"Another process took over run {self._run_id}. `orchestrator show` tells how it stands.")
        if entries:
            insert_entries(connection, entries)


def _try_lock(database: Database, run_id: str, epoch: int) -> BaseFileLock | None:
    lock = FileLock(database.locks / f"{run_id}.{epoch}", thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock


def _unlock(lock: BaseFileLock) -> None:
    lock.release()
    with suppress(OSError):
        Path(lock.lock_file).unlink()
