"""Sees that accepted runs get driven. The journal says which are due, so a crash or an outage loses none."""

from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Protocol

import anyio
from anyio.abc import TaskGroup

from orchestrator.journal import listing
from orchestrator.journal.chain import Tampered
from orchestrator.journal.store import Store
from orchestrator.log import trouble
from orchestrator_contracts.errors import NotFound, first_leaf

SWEEP_SECONDS = 2.0
REMIND_SECONDS = 60.0
HOPELESS = (NotFound, Tampered)
_HANDED_AT_ONCE = 8

Drive = Callable[[str], Awaitable[object]]


def retry_seconds(failures: int) -> float:
    return min(2.0 ** min(failures - 1, 5), 30)


class Dispatcher(Protocol):
    def running(self) -> AbstractAsyncContextManager[None]: ...

    async def wake(self, run_id: str) -> None:
        """Have the run driven, starting after this call, until it ends or waits. Waking it twice does no harm."""


class InProcess:
    """The dispatcher for one machine."""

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
            try:
                async with self._slots:
                    self._wanted[run_id] = False
                    await self._drive(run_id)
            except Exception as error:
                trouble("run held up", error, run=run_id)
                if isinstance(error, HOPELESS):
                    break
                self._wanted[run_id] = True
                await anyio.sleep(retry_seconds(failures := failures + 1))
        del self._wanted[run_id]


class Outbox:
    """Hands the runs that are due to a dispatcher: at once if told of one, and otherwise at the next sweep."""

    def __init__(self, store: Store, dispatcher: Dispatcher) -> None:
        self._store = store
        self._dispatcher = dispatcher
        self._told: set[str] = set()
        self._news = anyio.Event()
        self._handed: dict[str, tuple[float, float]] = {}
        """For each run, its due time as it was when it was handed over, and when that was."""

    def tell(self, run_id: str) -> None:
        self._told.add(run_id)
        self._news.set()

    async def keep_handing_over(self) -> None:
        next_sweep, failing = 0.0, False
        while True:
            with anyio.CancelScope(deadline=next_sweep):
                await self._news.wait()
            told, self._told, self._news = self._told, set(), anyio.Event()
            if sweep := anyio.current_time() >= next_sweep:
                next_sweep = anyio.current_time() + SWEEP_SECONDS
            try:
                await self._hand_over(None if sweep else told)
                failing = False
            except Exception as error:
                if not failing:
                    trouble("runs wait to be dispatched", first_leaf(error))
                failing = True
                await anyio.sleep_until(next_sweep)

    async def _hand_over(self, among: Collection[str] | None) -> None:
        due = await self._store.in_thread(listing.due, self._store.database, among)
        if among is None:
            # One that is still due after long is handed over again, in case the dispatcher lost it.
            recently = anyio.current_time() - REMIND_SECONDS
            self._handed = {name: last for name, last in self._handed.items() if name in due and last[1] > recently}
        waiting = deque((name, since) for name, since in due.items() if self._handed.get(name, (None,))[0] != since)

        async def wake_in_turn() -> None:
            while waiting:
                run_id, since = waiting.popleft()
                await self._dispatcher.wake(run_id)
                self._handed[run_id] = since, anyio.current_time()

        async with anyio.create_task_group() as group:
            for _ in range(min(len(waiting), _HANDED_AT_ONCE)):
                group.start_soon(wake_in_turn)
