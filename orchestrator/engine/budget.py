"""Budgets and cancellation. A verdict to stop is recorded, so a resumed or replayed run stops at the same place."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import anyio

from orchestrator.journal.journal import Journal
from orchestrator_contracts.messages import Place
from orchestrator_contracts.model import Reply
from orchestrator_contracts.people import Cancel
from orchestrator_contracts.request import Limits
from orchestrator_contracts.results import Failure


class Budget:
    def __init__(self, limits: Limits, journal: Journal) -> None:
        self._limits = limits
        self._journal = journal
        self._steps, self._tokens, self._cost = 0, 0, 0.0
        self._deadline = anyio.current_time() + limits.seconds
        self._excused_until = 0.0
        self._interruptible: set[anyio.CancelScope] = set()
        for message in journal.messages:
            if isinstance(message.payload, Reply):
                self.count_step()
                self.charge(message.payload)

    def count_step(self) -> None:
        self._steps += 1

    def charge(self, reply: Reply) -> None:
        self._tokens += reply.input_tokens + reply.output_tokens
        self._cost += reply.cost or 0

    def cancelled(self) -> Failure | None:
        cancel = self._journal.find("cancel")
        return Failure(cause="cancelled", detail=f"Cancelled by {cancel.by}.") if isinstance(cancel, Cancel) else None

    def interrupted(self) -> Failure:
        """Why an interruptible block was cut short."""
        return self.cancelled() or _spent("time", "seconds", self._limits.seconds)

    def overdue(self) -> Failure | None:
        """Why nothing more may start."""
        return self.interrupted() if anyio.current_time() >= self._deadline else self.cancelled()

    def exhausted(self) -> Failure | None:
        """Why no more model calls may start."""
        limits = self._limits
        measures = (
            ("step", "steps", self._steps, limits.steps),
            ("token", "tokens", self._tokens, limits.tokens),
            ("cost", "cost", self._cost, limits.cost or math.inf),
        )
        spent = (_spent(name, setting, limit) for name, setting, used, limit in measures if used >= limit)
        return self.overdue() or next(spent, None)

    def verdict(self, place: Place, before: str, reason: Failure | None) -> Failure | None:
        """Whether to stop before the message `before`. The record decides, if it can; otherwise today's `reason`."""
        address = place.gets(f"no_{before}", "engine")
        recorded = self._journal.find(address.key)
        if isinstance(recorded, Failure):
            return self._journal.say(address, recorded)
        if reason and self._journal.live and self._journal.find(place.key(before)) is None:
            return self._journal.say(address, reason)
        return None

    @contextmanager
    def interruptible(self, excused: bool = False) -> Iterator[None]:
        """The block is cut short by a cancel, or when time runs out. Time that is `excused` doesn't count."""
        start = anyio.current_time()
        with anyio.CancelScope(deadline=math.inf if excused else self._deadline) as scope:
            if self.cancelled():
                scope.cancel()
            self._interruptible.add(scope)
            try:
                yield
            finally:
                self._interruptible.discard(scope)
        if excused:
            now = anyio.current_time()
            self._deadline += now - max(start, self._excused_until)
            self._excused_until = now

    def interrupt(self) -> None:
        for scope in self._interruptible:
            scope.cancel()


def _spent(name: str, setting: str, limit: float) -> Failure:
    return Failure(cause="budget", detail=f"The {name} budget ran out (limits.{setting} is {limit:.10g}).")
