"""Who does a piece of work, and what they are shown."""

from typing import ClassVar, Self

from pydantic import Field, model_validator

from orchestrator_contracts.base import Contract, Json, JsonObject, Payload
from orchestrator_contracts.calls import Guide, Manual
from orchestrator_contracts.decision import ProposedCall
from orchestrator_contracts.model import ModelCard


class Example(Contract):
    """A goal, and the calls or the answer that it should lead to."""

    goal: str
    calls: list[ProposedCall] = []
    answer: Json = None

    @model_validator(mode="after")
    def _has_one_outcome(self) -> Self:
        if bool(self.calls) == (self.answer is not None):
            raise ValueError("an example has either calls or an answer")
        return self

    def decided(self) -> list[JsonObject]:
        return [call.model_dump() for call in self.calls] or [{"action": "finish", "params": {"answer": self.answer}}]


class TaskLimits(Contract):
    """A specialist's own limits. Those left unset are the run's."""

    task_steps: int | None = Field(default=None, gt=0)
    reasks: int | None = Field(default=None, ge=0)
    shown: int | None = Field(default=None, gt=0)


class SpecialistCard(Contract):
    """A specialist as agents and the journal know it."""

    name: str = Field(pattern=r"^[\w-]+$")
    description: str = Field(min_length=1)
    capabilities: list[str] = []
    """Its allowance: names or globs."""
    instructions: str = ""
    examples: list[Example] = []
    model: list[str] = []
    limits: TaskLimits = TaskLimits()
    output: JsonObject | None = None
    """A JSON Schema that its results must satisfy."""
    quotes: bool = False
    """With a small model, it answers by quoting sentences that its search found."""


class Assignment(Payload):
    """A task as it starts, with its references filled in."""

    KIND: ClassVar[str] = "assignment"
    goal: str
    needs: list[str] = []
    inputs: JsonObject = {}
    """What it was handed, by the task that it is from. Of a long value only the start, as that task's result has it."""


class Selection(Payload):
    """What a planner or an executor is shown. Recorded whole, so that replay needs no files or configuration."""

    KIND: ClassVar[str] = "classification"
    specialists: list[SpecialistCard]
    manuals: list[Manual]
    guides: dict[str, Guide] = {}
    models: list[ModelCard]
    more: bool = False
    """Whether the allowance holds capabilities that are not shown."""
    categories: dict[str, str] = {}
    """With more than fits: the categories that a model may pick from, each with a description."""
    classifiers: list[ModelCard] = []
    others: list[str] = []
    """The specialists that a planner is only told the names of, and may ask to be shown."""
    indirect: dict[str, list[str]] = {}
    """The capabilities that a planner may not call directly, each with the specialists that have it."""
