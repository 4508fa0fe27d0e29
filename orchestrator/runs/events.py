"""A run's messages as one reader may see them: a page, or a stream that follows the journal, whoever writes it."""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import islice

import anyio
from anyio.to_thread import run_sync

from orchestrator.display.messages import summary
from orchestrator.journal.chain import Entry
from orchestrator.journal.codec import Codec
from orchestrator.journal.store import Store
from orchestrator_contracts.model import Prompt
from orchestrator_contracts.results import ENDED
from orchestrator_contracts.service import Event, EventPage

_READ_AT_ONCE = 250  # so that a long run starts to show at once


@dataclass
class Events:
    store: Store
    run_id: str
    after: int
    payloads: bool = True
    sees: Callable[[str], bool] = bool
    """Whether the reader may see a kind of message."""
    threads: anyio.CapacityLimiter | None = None
    _codec: Codec = field(default_factory=Codec)

    async def page(self, limit: int, wanted: Callable[[Entry], bool] = bool) -> EventPage:
        def read() -> EventPage:
            found = list(islice(self._decode(self.store.read(self.run_id).entries, wanted), limit + 1))
            return EventPage(messages=found[:limit], next=found[limit - 1].seq if len(found) > limit else None)

        return await run_sync(read, limiter=self.threads)

    async def follow(self, waiting: Callable[[], AbstractContextManager[anyio.CancelScope]]) -> AsyncIterator[Event]:
        """Through pauses, until the run ends, or a scope that it waits in is cancelled."""
        seen = 0

        def read() -> tuple[list[Event], int, bool]:
            record = self.store.read(self.run_id, after=seen, until=seen + _READ_AT_ONCE)
            ended = bool(record.listed and record.listed.status in ENDED)
            return list(self._decode(record.entries)), record.length, ended

        while True:
            events, length, ended = await run_sync(read, limiter=self.threads)
            for event in events:
                yield event
            if (seen := min(length, seen + _READ_AT_ONCE)) < length:
                continue
            if ended:
                return
            with waiting() as scope:
                await self.store.lengths.wait(self.run_id, seen)
            if scope.cancel_called:
                return

    def _decode(self, entries: Iterable[Entry], wanted: Callable[[Entry], bool] = bool) -> Iterator[Event]:
        for entry in entries:
            if not self.sees(entry.kind):
                continue
            if entry.seq > self.after and wanted(entry):
                message = self._codec.salvage(entry)
                payload = message.whole_payload() if self.payloads else None
                envelope = {name: value for name, value in message if name in Event.model_fields}
                yield Event.model_validate(envelope | {"summary": summary(message), "payload": payload})
            elif entry.kind == Prompt.KIND:
                self._codec.salvage(entry)  # later prompts refer to its parts
