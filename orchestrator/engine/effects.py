"""What has become of each of a run's side effects, read from its messages alone."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from orchestrator_contracts.base import Json
from orchestrator_contracts.calls import Call, Intent, Observation, SideEffect, Source
from orchestrator_contracts.messages import Message
from orchestrator_contracts.people import Answer, Cancel, Question
from orchestrator_contracts.results import TaskResult

_WITHIN_A_CALL = re.compile(r"/(?:try|again)\d+$")
_OUTCOMES = {"ok": "made", "error": "refused", "denied": "denied", "unknown": "unknown"}
_UNDER_WAY = Observation(status="unknown", error="It has begun, and has no result yet.")


@dataclass
class Story:
    """One guarded call, from its proposal to its last word."""

    run_id: str
    path: str
    task: str
    call: Call
    tries: dict[str, Observation] = field(default_factory=dict)
    """By place. A result that a person supplied stands in for the try that it is about."""
    denial: str = ""
    reused: Json = None
    """The earlier call's result, if it was denied as a repeat."""
    approved_by: str = ""
    is_open: bool = False
    """It was put to a person, and may yet be made."""

    @property
    def name(self) -> str:
        return f"{self.run_id}/{self.path}"

    @property
    def outcomes(self) -> set[str]:
        return {effect.outcome for effect in self.effects()}

    def effects(self) -> Iterator[SideEffect]:
        """Each try of a write may have taken effect by itself. Those under one idempotency key are one."""
        tries = list(self.tries.values())
        if self.call.effect == "idempotent":
            tries = sorted(tries, key=lambda each: ["ok", "unknown", "error"].index(each.status))[:1]
        if self.denial and not tries:
            tries = [Observation(status="denied", value=self.reused, error=self.denial)]
        for seen in tries:
            # A function that names no effect is reported only where a crash leaves that in question.
            if self.call.effect != "read" or (seen.status == "unknown" and seen is not _UNDER_WAY):
                outcome: Any = _OUTCOMES[seen.status]
                yield SideEffect(
                    task=self.task,
                    action=self.call.action,
                    params=self.call.params,
                    outcome=outcome,
                    result=seen.value,
                    reason=seen.error or "",
                    approved_by=self.approved_by,
                )


class Stories(dict[str, Story]):
    """Of one run, by the call's place. It is given the messages in order, in any number of helpings."""

    def read(self, messages: Iterable[Message]) -> list[Story]:
        """Returns the stories that these messages begin."""
        begun = []
        for message in messages:
            event = message.payload
            if isinstance(event, Call) and event.guarded:
                begun.append(self._begin(message, event))
            elif isinstance(event, Question | Answer | Intent | Observation):
                if story := self.get(place_of_call(message)):
                    _go_on(story, message, event)
            elif isinstance(event, Cancel) or (isinstance(event, TaskResult) and event.cause == "budget"):
                for story in self.values():
                    story.is_open = False
        return begun

    def _begin(self, message: Message, call: Call) -> Story:
        path = message.place.path
        self[path] = Story(message.run_id, path, message.task or "", call, approved_by=call.edited_by)
        if call.edited_by:
            self[path.rpartition("/")[0]].is_open = False
        return self[path]


def place_of_call(message: Message) -> str:
    """Of the call that a message is about, also from within one of its tries."""
    return _WITHIN_A_CALL.sub("", message.place.path)


def effects_of(messages: Iterable[Message]) -> list[SideEffect]:
    return [effect for story in Stories().read(messages) for effect in story.effects()]


def _go_on(story: Story, message: Message, event: Question | Answer | Intent | Observation) -> None:
    here = message.place.path
    story.is_open = isinstance(event, Question) or (isinstance(event, Answer) and event.verdict == "approved")
    if isinstance(event, Intent):
        story.tries[here] = _UNDER_WAY
    elif isinstance(event, Answer) and event.verdict == "approved":
        story.approved_by = event.by
    elif isinstance(event, Answer) and event.verdict == "answered":
        story.tries[here] = Observation(status="ok", value=event.value, sources=[Source(name="person", place=event.by)])
    elif isinstance(event, Answer):
        story.denial = event.refusal
    elif isinstance(event, Observation) and here in story.tries:
        story.tries[here] = event
    elif isinstance(event, Observation) and event.status == "denied":
        story.denial = story.denial or event.error or ""
    elif isinstance(event, Observation):
        story.reused = event.value
