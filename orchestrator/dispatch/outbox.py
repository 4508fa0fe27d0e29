"""Sees that accepted runs get driven. The journal says which are due, so a crash or an outage loses none."""

from collections import deque
from collections.abc import Collection
from contextlib import AbstractAsyncContextManager
from typing import Protocol

import anyio

from orchestrator.journal import listing
from orchestrator.journal.store import Store
from orchestrator.telemetry.log import trouble
from orchestrator_contracts.errors import first_leaf

SWEEP_SECONDS = 2.0
REMIND_SECONDS = 60.0
_HANDED_AT_ONCE = 8


class Dispatcher(Protocol):
    def running(self) -> AbstractAsyncContextManager[None]: ...

    async def wake(self, run_id: str) -> None:
        """Have the run driven, starting after this call, until it ends or waits. Waking it twice does no harm."""


class Outbox:
    """Hands the runs that are due to a dispatcher: at once if told of one, and otherwise at the next sweep."""

    def __init__(self, store: Store, scope: listing.Scope, dispatcher: Dispatcher) -> None:
        self._scope = scope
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
        due = await self._store.in_thread(listing.due, self._store.database, self._scope, among)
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
