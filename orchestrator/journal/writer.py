"""Commits a journal's messages in groups, off the event loop, and then tells those who watch."""

import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

import anyio
from sqlalchemy import Connection

from orchestrator.journal import deliveries
from orchestrator.journal.journal import Journal
from orchestrator.journal.ownership import LEASE_SECONDS, Ownership
from orchestrator.journal.pen import Pen
from orchestrator.journal.store import Store
from orchestrator_contracts.messages import Message

Watcher = Callable[[Message], object]
_RENEW_SECONDS = LEASE_SECONDS / 3
_GATHER_SECONDS = 0.05
"""How long a message may wait for others, if no call needs it stored sooner."""


class Writer:
    def __init__(
        self,
        store: Store,
        owner: Ownership,
        pen: Pen,
        journal: Journal,
        watchers: Sequence[Watcher],
        hooks: deliveries.Hooks,
    ) -> None:
        self._store = store
        self._owner = owner
        self._pen = pen
        self._journal = journal
        self._watchers = watchers
        self._hooks = hooks
        self._turn = anyio.Lock(fast_acquire=True)
        self._appended = anyio.Event()
        self._renewed = time.monotonic()
        self._released = False
        self._failure: Exception | None = None
        journal.on_append = lambda: self._appended.set()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Commit in the background, and once more on the way out, so that an interrupted run keeps its work."""
        # An interrupted run waits for its side effects, and must keep its lease for as long.
        until_stopped = anyio.CancelScope(shield=True)
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(self._commit_continually, until_stopped)
                try:
                    yield
                finally:
                    until_stopped.cancel()
        finally:
            if not self._failure:
                await self.commit()

    async def commit(self, durable: bool = False, renew: bool = False) -> None:
        """Return once all that was appended is stored. Raises if this process no longer owns the run."""
        with anyio.CancelScope(shield=True):
            async with self._turn:
                if self._failure:
                    raise self._failure
                if self._journal.unsaved or durable or (renew and not self._released):
                    await self._store_batch(durable)
                # A side effect follows, so a process that was frozen meanwhile checks that the run is still its own.
                if durable and time.monotonic() - self._renewed > LEASE_SECONDS / 2:
                    await self._store_batch(False)

    async def finish(self, release: Callable[[Connection], bool]) -> bool:
        """Store what is left and try to give the run up, in one durable transaction."""
        with anyio.CancelScope(shield=True):
            async with self._turn:
                await self._store_batch(True, release)
        if self._released:
            self._store.stops.tell(self._journal.run_id)
        return self._released

    async def _store_batch(self, durable: bool, release: Callable[[Connection], bool] | None = None) -> None:
        def write(connection: Connection) -> bool:
            self._owner.append(batch, connection)
            signed[:] = self._pen.sign(batch, connection)
            deliveries.queue(self._hooks, messages, connection)
            return bool(release and release(connection))

        if self._failure:
            raise self._failure
        batch = self._journal.unsaved.copy()
        signed: list[str] = []
        self._journal.unsaved.clear()
        messages = self._journal.messages[batch[0].seq - 1 : batch[-1].seq] if batch else []
        self._renewed = time.monotonic()
        try:
            self._released = await self._store.commits.write(write, durable)
        except Exception as error:
            self._failure = error  # the chain in memory is now ahead of the stored one
            raise
        self._store.heads.add(self._journal.run_id, signed)
        if batch:
            self._store.lengths.tell(self._journal.run_id, batch[-1].seq)
            for message in messages:
                for watcher in self._watchers:
                    watcher(message)

    async def _commit_continually(self, scope: anyio.CancelScope) -> None:
        with scope:
            while not self._released:
                with anyio.move_on_after(self._renewed + _RENEW_SECONDS - time.monotonic()):
                    await self._appended.wait()
                    await anyio.sleep(_GATHER_SECONDS)
                self._appended = anyio.Event()
                await self.commit(renew=time.monotonic() - self._renewed >= _RENEW_SECONDS)
