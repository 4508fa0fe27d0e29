"""Checks a person's answer against its question, before it goes to the inbox."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from orchestrator.runs.records import current_user
from orchestrator_agents.asking.validation import validate
from orchestrator_capabilities.params.coercion import unquoted
from orchestrator_contracts.base import Json
from orchestrator_contracts.canonical import plain, to_text
from orchestrator_contracts.errors import Conflict, InputError, NotFound
from orchestrator_contracts.messages import Message
from orchestrator_contracts.people import Answer, Question
from orchestrator_contracts.request import MAX_TEXT

Choice = Literal["approved", "denied", "answered"]
_HOW = {
    "approval": (("approved", "denied"), "approve or deny it"),
    "clarification": (("answered", "denied"), "answer it with text, or deny it"),
    "unknown_outcome": (("approved", "denied", "answered"), ""),
    "review": (("answered", "denied"), "answer it with a valid result, or deny it"),
}


@dataclass(frozen=True)
class Response:
    question: str
    verdict: Choice
    given: Json = None
    """The text or result, or a denial's reason."""
    user: str = field(default_factory=current_user)


def run_of(question_id: str) -> str:
    run_id, dash, _ = question_id.partition("-")
    if not (dash and run_id.isalnum()):
        raise NotFound(f"'{question_id}' is not the id of a question. `orchestrator inbox` lists them.")
    return run_id


def make_answer(question: Question, response: Response) -> Answer:
    question_id, verdict, given = question.id, response.verdict, plain(response.given)
    accepted, how = _HOW[question.kind]
    if verdict not in accepted:
        raise InputError(f"{question_id} asks for {question.kind}: {how}.")
    if len(to_text(given)) > MAX_TEXT:
        raise InputError(f"That is too long: the limit is {MAX_TEXT:,} characters.")
    return Answer(
        question=question_id,
        verdict=verdict,
        value=_value(question, given) if verdict == "answered" else None,
        reason=str(given) if verdict == "denied" else "",
        digest=question.digest,
        by=response.user,
        at=datetime.now(UTC),
    )


def open_question(messages: list[Message], question_id: str) -> Question:
    payloads = [message.payload for message in messages]
    question = next((p for p in payloads if isinstance(p, Question) and p.id == question_id), None)
    if not question:
        raise NotFound(f"There is no question '{question_id}'. `orchestrator inbox` lists them.")
    if answer := next((p for p in payloads if isinstance(p, Answer) and p.question == question_id), None):
        raise Conflict(f"{question_id} is closed: {answer.verdict} by {answer.by} at {answer.at:%Y-%m-%d %H:%M} UTC.")
    if any(message.kind == "cancel" for message in messages):
        raise Conflict(f"{question_id} is closed: its run was cancelled.")
    if question.expires and question.expires <= datetime.now(UTC):
        raise Conflict(f"{question_id} has expired. `orchestrator resume {run_of(question_id)}` goes on without it.")
    return question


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
