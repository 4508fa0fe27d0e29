"""Checks a person's answer against its question, before it goes to the inbox."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from orchestrator.engine import invocation
from orchestrator.runs.records import current_user
from orchestrator_agents.asking.validation import validate
from orchestrator_capabilities.capability import Context
from orchestrator_capabilities.params.coercion import unquoted
from orchestrator_capabilities.registry import Registry
from orchestrator_contracts.base import Json, JsonObject
from orchestrator_contracts.canonical import plain, to_text
from orchestrator_contracts.decision import ProposedCall
from orchestrator_contracts.errors import Conflict, Forbidden, InputError, NotFound
from orchestrator_contracts.messages import Message
from orchestrator_contracts.people import Answer, Cancel, Question
from orchestrator_contracts.request import MAX_TEXT, Request
from orchestrator_contracts.service import MAX_AT_ONCE

Choice = Literal["approved", "denied", "answered"]
_HOW = {
    "approval": (("approved", "denied"), "approve or deny it"),
    "clarification": (("answered", "denied"), "answer it with text, or deny it"),
    "unknown_outcome": (("approved", "denied", "answered"), ""),
    "review": (("answered", "denied"), "answer it with a valid result, or deny it"),
}


@dataclass(frozen=True)
class Response:
    questions: Sequence[str]
    """They get the same verdict, or none of them does."""
    verdict: Choice
    given: Json = None
    """The text or result; a denial's reason; or an approval's params, in place of those that were proposed."""
    user: str = field(default_factory=current_user)
    comment: str = ""

    def by_run(self) -> dict[str, list[str]]:
        if not 0 < len(self.questions) <= MAX_AT_ONCE:
            raise InputError(f"Name 1 to {MAX_AT_ONCE:,} questions. `orchestrator inbox` lists them.")
        if self.is_an_edit and len(self.questions) > 1:
            raise InputError("Params can be given for one question at a time.")
        grouped = defaultdict(list)
        for question in dict.fromkeys(self.questions):
            grouped[run_of(question)].append(question)
        return grouped

    @property
    def is_an_edit(self) -> bool:
        return self.verdict == "approved" and self.given is not None


def run_of(question_id: str) -> str:
    run_id, dash, _ = question_id.partition("-")
    if not (dash and run_id.isalnum()):
        raise NotFound(f"'{question_id}' is not the id of a question. `orchestrator inbox` lists them.")
    return run_id


def make_answer(question: Question, response: Response, request: Request, now: datetime) -> Answer:
    question_id, verdict, given = question.id, response.verdict, plain(response.given)
    accepted, how = _HOW[question.kind]
    if verdict not in accepted:
        raise InputError(f"{question_id} asks for {question.kind}: {how}.")
    if question.second_person and verdict == "approved" and request.is_from(response.user):
        raise Forbidden(f"{question_id} needs a second person: {response.user} submitted its run. Nothing was stored.")
    if len(to_text(given)) + len(response.comment) > MAX_TEXT:
        raise InputError(f"That is too long: the limit is {MAX_TEXT:,} characters.")
    return Answer(
        question=question_id,
        verdict=verdict,
        value=_value(question, given) if verdict == "answered" else None,
        reason=str(given or "") if verdict == "denied" else "",
        comment=response.comment,
        digest=question.digest,
        by=response.user,
        at=now,
    )


def open_questions(messages: list[Message], ids: Sequence[str], now: datetime) -> Iterator[Question]:
    asked = {m.payload.id: m.payload for m in messages if isinstance(m.payload, Question)}
    answered = {m.payload.question: m.payload for m in messages if isinstance(m.payload, Answer)}
    is_cancelled = any(message.kind == Cancel.KIND for message in messages)
    for name in ids:
        if not (question := asked.get(name)):
            raise NotFound(f"There is no question '{name}'. `orchestrator inbox` lists them.")
        if answer := answered.get(name):
            raise Conflict(f"{name} is closed: {answer.verdict} by {answer.by} at {answer.at:%Y-%m-%d %H:%M} UTC.")
        if is_cancelled:
            raise Conflict(f"{name} is closed: its run was cancelled.")
        if question.expires and question.expires <= now:
            raise Conflict(f"{name} has expired. `orchestrator resume {run_of(name)}` goes on without it.")
        yield question


def checked_edit(question: Question, params: Json, registry: Registry, context: Context) -> JsonObject:
    """As a model's params are checked."""
    if question.kind != "approval" or not isinstance(params, dict):
        raise InputError("Params are a JSON object, and only an approval takes them. The question stays open.")
    call = invocation.check(registry, ProposedCall(action=question.action or "", params=params), registry, context)
    if call.invalid:
        raise InputError(f"{call.invalid.rstrip('.')}. Give all of its params. The question stays open.")
    return call.params


def _value(question: Question, given: Json) -> Json:
    if isinstance(given, str) and not given.strip():
        raise InputError("The answer is empty. Give some text, or deny the question.")
    if question.result_schema:
        checked = validate(given, question.result_schema)
        if checked.problem:
            raise InputError(f"That result is not valid, and the question stays open: {checked.problem}")
        return checked.value
    if question.kind == "unknown_outcome" and isinstance(given, str):
        return unquoted(given)
    return given
