"""Group commit: the writes that all of a process's runs have ready go in one transaction, off the event loop."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import anyio
import anyio.to_thread
from sqlalchemy import Connection

from orchestrator.journal.database import Database

T = TypeVar("T")


@dataclass
class _Write:
    work: Callable[[Connection], Any]
    durable: bool
    woken: anyio.Event
    done: bool = False
    result: Any = None
    error: Exception | None = None


class Commits:
    """No task runs in the background: the first writer in the queue commits for all."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._queue: list[_Write] = []
        self._thread = anyio.CapacityLimiter(1)

    async def write(self, work: Callable[[Connection], T], durable: bool = True) -> T:
        """`work` shares its transaction, so it tells of a refusal by its result, and raises only if it must."""
        write = _Write(work, durable, anyio.Event())
        self._queue.append(write)
        with anyio.CancelScope(shield=True):
            if self._queue[0] is not write:
                await write.woken.wait()
            if not write.done:
                await self._lead()
        if write.error:
            raise write.error
        return cast(T, write.result)

    async def _lead(self) -> None:
        group = list(self._queue)
        try:
            await anyio.to_thread.run_sync(self._commit, group, limiter=self._thread)
        finally:
            del self._queue[: len(group)]
            for write in (*group, *self._queue[:1]):
                write.woken.set()

    def _commit(self, group: list[_Write]) -> None:
        culprit = None
        try:
            with self._database.writing(any(write.durable for write in group)) as connection:
                for write in group:
                    culprit = write
                    write.result = write.work(connection)
                culprit = None
        except Exception as error:
            for write in [culprit] if culprit else group:
                write.error = error
            # Nothing was committed, so one run's fault need not be the others'.
            if culprit and (others := [write for write in group if write is not culprit]):
                self._commit(others)
        for write in group:
            write.done = True
