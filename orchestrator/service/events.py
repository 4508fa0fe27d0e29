"""A run's messages as one key may see them: a page, or a stream that follows the journal, whoever writes it."""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from itertools import islice

from orchestrator.display.messages import summary
from orchestrator.journal.chain import Entry
from orchestrator.journal.codec import Codec
from orchestrator.service.access import Principal
from orchestrator.service.operations import Service
from orchestrator_contracts.model import Prompt
from orchestrator_contracts.results import ENDED
from orchestrator_contracts.service import Event, EventPage

_READ_AT_ONCE = 250  # so that a long run starts to show at once


class Events:
    """For one reader of one run, which `Service.find` has let it see."""

    def __init__(self, service: Service, who: Principal, run_id: str, after: int, payloads: bool = True) -> None:
        self._service = service
        self._who = who
        self._run_id = run_id
        self._after = after
        self._payloads = payloads
        self._codec = Codec()

    async def page(self, limit: int, wanted: Callable[[Entry], bool] = bool) -> EventPage:
        def read() -> EventPage:
            found = list(islice(self._decode(self._service.store.read(self._run_id).entries, wanted), limit + 1))
            return EventPage(messages=found[:limit], next=found[limit - 1].seq if len(found) > limit else None)

        return await self._service.in_thread(read)

    async def follow(self) -> AsyncIterator[Event]:
        """Through pauses, until the run ends or the server stops."""
        service, seen = self._service, 0

        def read() -> tuple[list[Event], int, bool]:
            record = service.store.read(self._run_id, after=seen, until=seen + _READ_AT_ONCE)
            return (
                list(self._decode(record.entries)),
                record.length,
                bool(record.listed and record.listed.status in ENDED),
            )

        while not service.closing:
            events, length, ended = await service.in_thread(read)
            for event in events:
                yield event
            if (seen := min(length, seen + _READ_AT_ONCE)) < length:
                continue
            if ended:
                return
            with service.waiting():
                await service.store.lengths.wait(self._run_id, seen)

    def _decode(self, entries: Iterable[Entry], wanted: Callable[[Entry], bool] = bool) -> Iterator[Event]:
        for entry in entries:
            if not self._who.sees(entry.kind):
                continue
            if entry.seq > self._after and wanted(entry):
                message = self._codec.decode(entry)
                payload = message.whole_payload() if self._payloads else None
                envelope = {name: value for name, value in message if name in Event.model_fields}
                yield Event.model_validate(envelope | {"summary": summary(message), "payload": payload})
            elif entry.kind == Prompt.KIND:
                self._codec.decode(entry)  # later prompts refer to its parts
