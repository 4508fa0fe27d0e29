"""What a run asks of a person, and what the person says."""

from datetime import datetime
from typing import ClassVar, Literal

from orchestrator_contracts.base import Json, JsonObject, Payload
from orchestrator_contracts.calls import Origin

QuestionKind = Literal["approval", "clarification", "unknown_outcome", "review"]


class Question(Payload):
    KIND: ClassVar[str] = "question"
    id: str = ""
    """Given by the runtime. It begins with the run's id."""
    task: str | None = None
    kind: QuestionKind
    text: str
    action: str | None = None
    params: JsonObject | None = None
    digest: str | None = None
    """Of the action and params. An approval covers this call alone."""
    origins: dict[str, Origin] = {}
    """By param."""
    repeats: list[str] = []
    """The calls that this one would repeat, each as its run and place."""
    second_person: bool = False
    """Whoever submitted the run can't approve it."""
    draft: Json = None
    """For a review: the result that failed validation."""
    result_schema: JsonObject | None = None
    """For a review: what a supplied result must satisfy."""
    expires: datetime | None = None


class Answer(Payload):
    KIND: ClassVar[str] = "answer"
    question: str
    verdict: Literal["approved", "denied", "answered", "expired"]
    value: Json = None
    """The text or result that was supplied."""
    reason: str = ""
    comment: str = ""
    """For the record. No model is shown it."""
    params: JsonObject | None = None
    """Of an approval: checked params, in place of those that were proposed."""
    digest: str | None = None
    by: str
    at: datetime

    @property
    def refusal(self) -> str:
        if self.verdict == "expired":
            return "The question to a person expired with no answer."
        return f"Denied by {self.by}" + (f": {self.reason}" if self.reason else ".")


class Cancel(Payload):
    KIND: ClassVar[str] = "cancel"
    by: str
    at: datetime


class Erasure(Payload):
    """The payloads that are missing before this message were erased on purpose."""

    KIND: ClassVar[str] = "erasure"
    status: Literal["completed", "partial", "failed", "cancelled"]
    by: str
    at: datetime
    quotes_of: str | None = None
    """If only the payloads that quoted another run were erased, that run."""
