"""The envelope of a journal message, and the kinds of payload."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from pydantic import Field, SerializeAsAny
from pydantic.json_schema import SkipJsonSchema

from orchestrator_contracts.base import Contract, JsonObject, Payload
from orchestrator_contracts.calls import Call, Intent, Observation, Precedent
from orchestrator_contracts.decision import Decision
from orchestrator_contracts.model import Prompt, Reply, Verdict
from orchestrator_contracts.people import Answer, Cancel, Erasure, Question
from orchestrator_contracts.plan import Plan
from orchestrator_contracts.request import Request, Upgrade
from orchestrator_contracts.results import Failure, Grounding, Notice, Pause, Run, TaskResult, Validation
from orchestrator_contracts.selection import Assignment, Selection

PAYLOADS: dict[str, type[Payload]] = {
    payload.KIND: payload
    for group in (
        (Request, Selection, Plan, Assignment),
        (Prompt, Reply, Verdict, Decision),
        (Call, Precedent, Intent, Observation),
        (Question, Answer, Cancel, Erasure, Upgrade),
        (Validation, Grounding, Failure, Notice, TaskResult, Pause, Run),
    )
    for payload in group
}
LASTING = {
    payload.KIND
    for group in (
        (Request, Upgrade, Plan, Assignment, Failure, TaskResult, Run),
        (Call, Precedent, Intent, Observation, Question, Answer, Cancel, Erasure),
    )
    for payload in group
}
"""The kinds that a later version acts on. The others only tell how an agent worked, and may change freely."""


class Address(NamedTuple):
    key: str
    sender: str
    recipient: str
    task: str | None = None


class Place(NamedTuple):
    """Where in a run an agent stands. Keys name places, not moments, so concurrency doesn't disturb them."""

    path: str
    agent: str
    task: str | None = None

    @classmethod
    def of_task(cls, task: str, agent: str) -> "Place":
        return cls(f"task/{task}", agent, task)

    def child(self, name: str) -> "Place":
        return Place(self.key(name), self.agent, self.task)

    def key(self, name: str) -> str:
        return f"{self.path}/{name}" if self.path else name

    def sends(self, name: str, to: str) -> Address:
        return Address(self.key(name), self.agent, to, self.task)

    def gets(self, name: str, sender: str) -> Address:
        return Address(self.key(name), sender, self.agent, self.task)


class Restart(NamedTuple):
    """How work starts in a run that other versions have written to."""

    number: int
    """How many upgrades the run has been through."""
    clarifications: Sequence[str] = ()
    """What a person told the planner before the latest."""

    def within(self, place: Place) -> Place:
        return place.child(f"restart{self.number}") if self.number else place


class Envelope(Contract):
    seq: int
    key: str
    time: datetime
    sender: str
    recipient: str
    kind: str
    task: str | None
    parent: int | None
    """The message that this one follows from."""
    hash: str


class Message(Envelope):
    run_id: str
    payload: SerializeAsAny[Payload] | None
    """Null once erased."""
    stored: SkipJsonSchema[JsonObject | None] = Field(default=None, exclude=True)
    """The payload as another version stored it, if that holds more than `payload` has fields for."""

    @property
    def place(self) -> Place:
        """Where its sender stood."""
        return Place(self.key.rpartition("/")[0], self.sender, self.task)

    def whole_payload(self) -> JsonObject | None:
        """With every stored field, whether or not this version knows it."""
        return self.stored or (self.payload.model_dump(mode="json") if self.payload else None)


def unanswered(messages: Sequence[Message]) -> list[Message]:
    """The questions that have no answer among these messages."""
    answered = {message.payload.question for message in messages if isinstance(message.payload, Answer)}
    return [m for m in messages if isinstance(m.payload, Question) and m.payload.id not in answered]


def json_schemas() -> dict[str, JsonObject]:
    """The envelope's schema, and one for each kind of payload."""
    return {"message": Message.model_json_schema()} | {k: model.model_json_schema() for k, model in PAYLOADS.items()}
