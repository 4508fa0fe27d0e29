"""One run's messages in memory, and the rule that makes resume and replay work: recorded, or do and record."""

from collections.abc import Awaitable, Callable, Iterable
from datetime import UTC, datetime
from typing import TypeVar, cast

from orchestrator.journal.chain import Entry, salts
from orchestrator.journal.codec import Codec, message_of
from orchestrator_contracts.base import Payload
from orchestrator_contracts.canonical import clean_text
from orchestrator_contracts.messages import Address, Message

P = TypeVar("P", bound=Payload)


class Journal:
    """Every method returns the payload as it reads back from storage, so live and resumed values are equal."""

    live = True

    def __init__(self, run_id: str, entries: Iterable[Entry] = (), clean: Callable[[str], str] = clean_text) -> None:
        self.run_id = run_id
        self.on_append: Callable[[], None] = lambda: None
        self._codec = Codec(clean)
        self._payloads: dict[str, Payload | None] = {}
        self._drafts: list[tuple[Address, datetime, str, Payload]] = []
        self._messages: list[Message] = []
        self._unsaved: list[Entry] = []
        self._latest_in_place: dict[str, int] = {}
        for entry in entries:
            self._index(message := self._codec.decode(entry))
            self._payloads[entry.key] = message.payload

    @property
    def messages(self) -> list[Message]:
        self._chain()
        return self._messages

    @property
    def unsaved(self) -> list[Entry]:
        """Whoever stores them clears it."""
        self._chain()
        return self._unsaved

    def clean_with(self, clean: Callable[[str], str]) -> None:
        """For all that is added from now on. A stored run must be read before its project's secrets are known."""
        self._codec.clean = clean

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
        return self._payloads.get(key)

    def close(self) -> None:
        """Let go of the messages. The engine's parts refer to each other, so they would wait for a full collection."""
        self._payloads.clear()
        self._messages.clear()

    def _append(self, address: Address, payload: P) -> P:
        body = self._codec.encode(payload)
        self._payloads[address.key] = stored = self._codec.payload(payload.KIND, body)
        self._drafts.append((address, datetime.now(UTC), body, stored))
        self.on_append()
        return cast(P, stored)

    def _chain(self) -> None:
        """Put off until the chain is wanted: no call waits for it, and many at once cost less than each alone."""
        drafts, self._drafts = self._drafts, []
        for (address, time, body, payload), salt in zip(drafts, salts(len(drafts)), strict=True):
            entry = Entry(
                run_id=self.run_id,
                seq=len(self._messages) + 1,
                key=address.key,
                time=time.isoformat(),
                sender=clean_text(address.sender),
                recipient=clean_text(address.recipient),
                kind=payload.KIND,
                task=address.task,
                parent=self._parent(address.key),
                digest="",
                previous=self._messages[-1].hash if self._messages else "",
                hash="",
                salt=salt,
                body=body,
            ).sealed()
            self._unsaved.append(entry)
            self._index(message_of(entry, payload))

    def _index(self, message: Message) -> None:
        self._messages.append(message)
        self._latest_in_place[message.key.rpartition("/")[0]] = message.seq

    def _parent(self, key: str) -> int | None:
        """The latest message in the nearest enclosing place."""
        while key:
            key = key.rpartition("/")[0]
            if key in self._latest_in_place:
                return self._latest_in_place[key]
        return None
