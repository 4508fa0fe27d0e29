"""One run's messages in memory, and the rule that makes resume and replay work: recorded, or do and record."""

from collections.abc import Awaitable, Callable, Iterable
from datetime import UTC, datetime
from typing import TypeVar, cast

from orchestrator.journal.chain import Entry, salts
from orchestrator.journal.codec import Codec
from orchestrator_contracts.base import Payload
from orchestrator_contracts.canonical import clean_text
from orchestrator_contracts.messages import Address, Message

P = TypeVar("P", bound=Payload)


class Journal:
    """Every method returns the payload as it reads back from storage, so live and resumed values are equal."""

    live = True

    def __init__(self, run_id: str, entries: Iterable[Entry] = (), clean: Callable[[str], str] = clean_text) -> None:
        self.run_id = run_id
        self.messages: list[Message] = []
        self.unsaved: list[Entry] = []
        self.on_append: Callable[[], None] = lambda: None
        self._codec = Codec(clean)
        self._salts = salts()
        self._by_key: dict[str, Message] = {}
        self._latest_in_place: dict[str, int] = {}
        for entry in entries:
            self._index(entry)

    async def once(self, address: Address, do: Callable[[], Awaitable[P]]) -> P:
        """What is recorded under this key; or do it and record it. All that is not deterministic goes through here."""
        if (recorded := self.find(address.key)) is not None:
            return cast(P, recorded)
        return self._append(address, await do())

    def say(self, address: Address, payload: P) -> P:
        """Record what code worked out. What is already recorded stands, so a run survives a change of code."""
        recorded = self.find(address.key)
        return self._append(address, payload) if recorded is None else cast(P, recorded)

    def settled(self, key: str) -> Payload | None:
        """A recorded outcome that need not be worked out again. Replay works everything out again."""
        return self.find(key)

    def find(self, key: str) -> Payload | None:
        message = self._by_key.get(key)
        return message.payload if message else None

    def _append(self, address: Address, payload: P) -> P:
        entry = Entry(
            run_id=self.run_id,
            seq=len(self.messages) + 1,
            key=address.key,
            time=datetime.now(UTC).isoformat(),
            sender=clean_text(address.sender),
            recipient=clean_text(address.recipient),
            kind=payload.KIND,
            task=address.task,
            parent=self._parent(address.key),
            digest="",
            previous=self.messages[-1].hash if self.messages else "",
            hash="",
            salt=next(self._salts),
            body=self._codec.encode(payload),
        ).sealed()
        message = self._index(entry)
        self.unsaved.append(entry)
        self.on_append()
        return cast(P, message.payload)

    def _index(self, entry: Entry) -> Message:
        message = self._codec.decode(entry)
        self.messages.append(message)
        self._by_key[entry.key] = message
        self._latest_in_place[entry.key.rpartition("/")[0]] = entry.seq
        return message

    def _parent(self, key: str) -> int | None:
        """The latest message in the nearest enclosing place."""
        while key:
            key = key.rpartition("/")[0]
            if key in self._latest_in_place:
                return self._latest_in_place[key]
        return None
