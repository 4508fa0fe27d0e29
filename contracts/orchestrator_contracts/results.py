"""What tasks and runs come to."""

from datetime import datetime
from typing import ClassVar, Literal, TypeVar

from pydantic import BaseModel

from orchestrator_contracts.base import Contract, Json, Payload
from orchestrator_contracts.calls import SideEffect, Source
from orchestrator_contracts.canonical import to_text
from orchestrator_contracts.cuts import StoredCut
from orchestrator_contracts.people import Question
from orchestrator_contracts.rendering import Format

M = TypeVar("M", bound=BaseModel)
RunStatus = Literal["queued", "running", "waiting", "completed", "partial", "failed", "cancelled"]
TaskStatus = Literal["pending", "running", "waiting", "completed", "failed", "skipped", "cancelled"]
Cause = Literal[
    "model", "unreadable", "gave_up", "stuck", "call", "reference", "need", "branch", "person", "budget", "cancelled"
]

ACTIVE: tuple[RunStatus, ...] = ("queued", "running")
ENDED: tuple[RunStatus, ...] = ("completed", "partial", "failed", "cancelled")


class Failure(Payload):
    KIND: ClassVar[str] = "failure"
    cause: Cause
    detail: str


class Validation(Payload):
    """A result, checked against its specialist's typed output or the request's."""

    KIND: ClassVar[str] = "validation"
    value: Json
    problem: str | None = None
    gaps: list[str] = []


class Claim(Contract):
    """One figure of an answer."""

    text: str
    evidence: str | None = None
    """The key of the message that holds it. None means that it is unsupported."""
    source: Source | None = None


class Grounding(Payload):
    KIND: ClassVar[str] = "grounding"
    grounded: bool | None = None
    """True if every figure has a source, false if one has none or there is a doubt, null with nothing to check."""
    figures: list[Claim] = []
    sources: list[Source] = []
    conflicts: list[str] = []
    doubts: list[str] = []
    """Why the sources may not bear on what was asked."""

    @property
    def unsupported(self) -> list[str]:
        return list(dict.fromkeys(claim.text for claim in self.figures if claim.evidence is None))


class TaskResult(Grounding):
    KIND: ClassVar[str] = "task_result"
    id: str
    agent: str
    """The specialist, or a direct call's capability."""
    goal: str
    needs: list[str] = []
    status: TaskStatus
    value: Json = None
    note: str = ""
    """A caveat on the value."""
    cut: StoredCut = None
    """Set if the value is only part of what was asked for, or was made from such a part."""
    error: str | None = None
    cause: Cause | None = None
    items: list["TaskResult"] = []
    """A fan-out's results."""
    superseded: bool = False
    """It did not complete or was cut, and a later plan took its place."""
    inherited_from: str | None = None
    """In a fork, the run that did this task."""
    item: Json = None
    """In a fan-out, the item that it is about."""
    branches: list[str] = []
    """The conditional tasks that it stands under, itself among them."""
    when: str | None = None
    asked: str | None = None
    formats: dict[str, Format] = {}

    @property
    def not_taken(self) -> bool:
        return self.cause == "branch"

    @property
    def is_settled(self) -> bool:
        """It leaves nothing to do."""
        return self.status == "completed" or self.not_taken

    @property
    def finished(self) -> list["TaskResult"]:
        """What it has found: itself, or the completed items of a fan-out."""
        return [each for each in self.items or [self] if each.status == "completed"]

    @property
    def finished_items(self) -> list["TaskResult"]:
        return [item for item in self.items if item.status == "completed"]


class Part(Contract):
    """One paragraph of the answer. Its body is a Markdown table or list, one line of text, or indented lines."""

    label: str
    body: str
    tasks: list[str] = []
    """The results that it shows, and then the hidden ones that they rest on. A gap or a conflict has none."""


class Usage(Contract):
    model_calls: int = 0
    capability_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    total_tokens: int = 0
    estimated: bool = False
    """Some tokens were estimated, because an endpoint gave no usage."""
    cost: float | None = None
    """Of the calls whose prices are known."""


class Notice(Payload):
    """Something that the reader of the answer should know, such as a file that changed."""

    KIND: ClassVar[str] = "notice"
    text: str


class Pause(Payload):
    """The run has stopped to wait. Its result so far is not stored, since many pauses would each repeat it."""

    KIND: ClassVar[str] = "pause"
    questions: int


class Run(Payload):
    KIND: ClassVar[str] = "result"
    run_id: str
    status: RunStatus
    request: str = ""
    by: str = ""
    """Who submitted it."""
    answer: str = ""
    output: Json = None
    """The typed answer, if one was asked for. A field that nothing supports is null, and is named in `gaps`."""
    parts: list[Part] | None = None
    """What `answer` is written from. Null if it is a plan, or an earlier version wrote it."""
    tasks: list[TaskResult] = []
    pending: list[Question] = []
    effects: list[SideEffect] = []
    sources: list[Source] = []
    gaps: list[str] = []
    """Each part that has no answer or no whole one, and why."""
    conflicts: list[str] = []
    notices: list[str] = []
    usage: Usage = Usage()
    created: datetime
    conversation: str | None = None
    forked_from: str | None = None
    head: str | None = None
    """The hash of the run's last message. Keep it elsewhere to detect a chain that was cut short or recomputed."""
    altered: str | None = None
    """What is wrong with its record. Its status is then `failed`, and the rest is only what the record now says."""

    def output_as(self, model: type[M]) -> M:
        """Raises Pydantic's ValidationError if there is no output, a needed field is empty, or a validator objects."""
        return model.model_validate_json(to_text(self.output))


class Divergence(Contract):
    seq: int
    key: str
    detail: str
    """A diff from what was recorded to what today's code makes, or a sentence."""


class Replay(Contract):
    run: Run
    divergence: Divergence | None
    """The first one. Null if today's code does just what the record says."""
    versions: list[str] = []
    """Of the engine: the one that began the run, and each that took it up."""
    note: str = ""
    """If another version wrote any of the run: which, and what that means for the comparison."""
