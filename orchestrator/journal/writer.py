"""Commits a journal's messages in groups, off the event loop, and then tells those who watch."""

import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

import anyio

from orchestrator.journal import ownership
from orchestrator.journal.journal import Journal
from orchestrator.journal.ownership import Ownership
from orchestrator.journal.store import Store
from orchestrator_contracts.messages import Message

Watcher = Callable[[Message], None]


class Writer:
    def __init__(self, store: Store, owner: Ownership, journal: Journal, watchers: Sequence[Watcher]) -> None:
        self._store = store
        self._owner = owner
        self._journal = journal
        self._watchers = watchers
        self._turn = anyio.Lock(fast_acquire=True)
        self._appended = anyio.Event()
        self._renewed = time.monotonic()
        self._failure: Exception | None = None
        journal.on_append = lambda: self._appended.set()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Commit in the background, and once more on the way out, so that an interrupted run keeps its work."""
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(self._commit_continually)
                yield
                group.cancel_scope.cancel()
        finally:
            if not self._failure:
                await self.commit()

    async def commit(self, durable: bool = False, renew: bool = False) -> None:
        """Return once all that was appended is stored. Raises if this process no longer owns the run."""
        with anyio.CancelScope(shield=True):
            async with self._turn:
                if self._failure:
                    raise self._failure
                batch, self._journal.unsaved = self._journal.unsaved, []
                if not (batch or durable or renew):
                    return
                try:
                    await self._store.in_thread(self._owner.append, batch, durable)
                except Exception as error:
                    self._failure = error  # the chain in memory is now ahead of the stored one
                    raise
                self._renewed = time.monotonic()
                for entry in batch:
                    for watcher in self._watchers:
                        watcher(self._journal.messages[entry.seq - 1])

    async def _commit_continually(self) -> None:
        heartbeat = ownership.LEASE_SECONDS / 5
        while True:
            with anyio.move_on_after(heartbeat):
                await self._appended.wait()
            self._appended = anyio.Event()
            await self.commit(renew=time.monotonic() - self._renewed >= heartbeat)
