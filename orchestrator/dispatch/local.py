"""The dispatcher for one machine."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
from anyio.abc import TaskGroup

from orchestrator.dispatch.retries import Drive, attempt


class InProcess:
    _group: TaskGroup

    def __init__(self, drive: Drive, slots: int) -> None:
        self._drive = drive
        self._slots = anyio.Semaphore(slots)
        self._wanted: dict[str, bool] = {}
        """For each run in hand, whether it is still to be driven."""

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """On the way out, side effects under way finish, and the runs stay due for the next start."""
        async with anyio.create_task_group() as self._group:
            yield
            self._group.cancel_scope.cancel()

    async def wake(self, run_id: str) -> None:
        if run_id not in self._wanted:
            self._group.start_soon(self._see_through, run_id)
        self._wanted[run_id] = True

    async def _see_through(self, run_id: str) -> None:
        failures = 0
        while self._wanted[run_id]:
            async with self._slots:
                self._wanted[run_id] = False
                delay = await attempt(self._drive, run_id, failures)
            if delay is not None:
                failures += 1
                self._wanted[run_id] = True
                await anyio.sleep(delay)
        del self._wanted[run_id]
