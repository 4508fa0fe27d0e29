"""Waiting for what another process may do to a run, at one query a tick however many wait."""

from collections.abc import Awaitable, Callable, Collection, Mapping

import anyio

POLL_SECONDS = 0.25


class Poller:
    def __init__(self, read: Callable[[Collection[str]], Awaitable[Mapping[str, int]]]) -> None:
        """`read` gives a count for each run, which is 0 where it gives none."""
        self._read = read
        self._waiting: dict[str, dict[anyio.CancelScope, int]] = {}
        self._turn = anyio.Lock()
        self._next = 0.0

    async def wait(self, run_id: str, seen: int) -> None:
        """Return when the run's count may no longer be `seen`."""
        with anyio.CancelScope() as scope:
            waiters = self._waiting.setdefault(run_id, {})
            waiters[scope] = seen
            try:
                async with self._turn:
                    await self._look_for_all()
            finally:
                del waiters[scope]
                if not waiters:
                    del self._waiting[run_id]

    def tell(self, run_id: str, count: int | None = None) -> None:
        """Of a change made in this process, which need not wait for the tick."""
        for scope, seen in self._waiting.get(run_id, {}).items():
            if seen != count:
                scope.cancel()

    async def _look_for_all(self) -> None:
        if self._next < anyio.current_time() - POLL_SECONDS:  # nobody was waiting, so what was seen is fresh
            self._next = anyio.current_time() + POLL_SECONDS
        while True:
            await anyio.sleep_until(self._next)
            run_ids = list(self._waiting)
            counts = await self._read(run_ids)
            self._next = anyio.current_time() + POLL_SECONDS
            for run_id in run_ids:
                self.tell(run_id, counts.get(run_id, 0))
