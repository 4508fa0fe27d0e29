"""What the models on one endpoint share within an event loop: its limits, its breaker and what it has refused."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
from anyio.lowlevel import RunVar

BREAKER_FAILURES = 10
PROBE_SECONDS = 1.0

_ENDPOINTS: RunVar[dict[str, "Traffic"]] = RunVar("endpoints")


class Breaker:
    """Opens when enough requests in a row have failed, and then lets only probes through until one succeeds.

    "In a row" is by the order of sending. Failures come back sooner than answers do, so by the order of arrival a
    burst of requests to an endpoint that drops one in ten would look like an outage.
    """

    def __init__(self) -> None:
        self._sent = 0
        self._failed: set[int] = set()
        self._opened: float | None = None
        self._probed: dict[str, float] = {}

    def admit(self, model: str, now: float) -> int | None:
        """The request's number, or None if it may not go. Each model probes, since only one of them may be down."""
        if self._opened is not None:
            if now < max(self._opened, self._probed.get(model, 0)) + PROBE_SECONDS:
                return None
            self._probed[model] = now
        self._sent += 1
        return self._sent

    def succeeded(self) -> None:
        self._failed.clear()
        self._opened = None

    def failed(self, number: int, now: float) -> None:
        if self._opened is not None:
            return
        self._failed.add(number)
        run = 0
        for neighbour in range(number - BREAKER_FAILURES + 1, number + BREAKER_FAILURES):
            run = run + 1 if neighbour in self._failed else 0
            if run == BREAKER_FAILURES:
                self._opened = now


class Traffic:
    def __init__(self, concurrency: int) -> None:
        self.breaker = Breaker()
        self.refused: dict[str, set[str]] = {}
        """For each model, the modes and parameters that it doesn't take."""
        self.reached = False
        self._slots = anyio.CapacityLimiter(concurrency)
        self._chosen_concurrency = math.inf
        self._pace = anyio.Lock()
        self._interval = 0.0
        self._last_start = -math.inf

    def restrict(self, concurrency: int | None, requests_per_minute: float | None) -> None:
        """A setting replaces the profile's default. Where models differ, the strictest holds for all."""
        if concurrency and concurrency < self._chosen_concurrency:
            self._slots.total_tokens = self._chosen_concurrency = concurrency
        if requests_per_minute:
            self._interval = max(self._interval, 60 / requests_per_minute)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        try:
            self._slots.acquire_nowait()  # which spares a free slot the wait for a turn of the event loop
        except anyio.WouldBlock:
            await self._slots.acquire()
        try:
            if self._interval:
                async with self._pace:
                    await anyio.sleep_until(self._last_start + self._interval)
                    self._last_start = anyio.current_time()
            yield
        finally:
            self._slots.release()


def traffic_at(url: str, default_concurrency: int) -> Traffic:
    endpoints = _ENDPOINTS.get({})
    if url not in endpoints:
        endpoints[url] = Traffic(default_concurrency)
        _ENDPOINTS.set(endpoints)
    return endpoints[url]
