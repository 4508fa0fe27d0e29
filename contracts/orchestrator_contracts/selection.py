"""Who does a piece of work, and what they are shown."""

from typing import ClassVar

from pydantic import Field

from orchestrator_contracts.base import Contract, JsonObject, Payload
from orchestrator_contracts.calls import Guide, Manual
from orchestrator_contracts.model import ModelCard


class Specialist(Contract):
    name: str = Field(pattern=r"^[\w-]+$")
    description: str = Field(min_length=1)
    capabilities: list[str] = []
    """Its allowance: names or globs."""
    instructions: str = ""
    output: JsonObject | None = None
    """A JSON Schema that its results must satisfy."""
    quotes: bool = False
    """With a small model, it answers by quoting the sentence that best matches the goal."""


class Assignment(Payload):
    """A task as it starts, with its references filled in."""

    KIND: ClassVar[str] = "assignment"
    goal: str
    needs: list[str] = []


class Selection(Payload):
    """What a planner or an executor is shown. Recorded whole, so that replay needs no files or configuration."""

    KIND: ClassVar[str] = "classification"
    specialists: list[Specialist]
    manuals: list[Manual]
    guides: dict[str, Guide] = {}
    models: list[ModelCard]
    more: bool = False
    """Whether the allowance holds capabilities that are not shown."""
    categories: dict[str, str] = {}
    """With more than fits: the categories that a model may pick from, each with a description."""
    classifiers: list[ModelCard] = []


class Routing(Payload):
    """For a small model's plan: what each specialist's data holds of each goal."""

    KIND: ClassVar[str] = "routing"
    evidence: list[dict[str, Guide]]
