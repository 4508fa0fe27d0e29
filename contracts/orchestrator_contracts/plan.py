"""The task graph."""

from typing import Annotated, Any, ClassVar

from pydantic import ConfigDict, Discriminator, Field, Tag, model_validator

from orchestrator_contracts.base import Contract, Json, JsonObject, Payload

MAX_TASKS = 2_000


class _Task(Contract):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str = Field(pattern=r"^[\w-]+$", max_length=80)
    needs: list[str] = []
    """Tasks that must complete first. A reference to a task implies a need."""
    for_each: str | list[Json] | None = None
    """A list, or a reference to one, such as `${t1}`. The task runs once for each item, which it reads as `${item}`."""
    when: str | None = None
    """A condition, such as `${t1.days} > 5`. If it does not hold, the task is a branch not taken."""
    asked: str | None = None
    """The user's own question that it answers. Empty if it only feeds others. Without it, the answer uses the goal."""

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None and (key, value) != ("when", "")}


class SpecialistTask(_Task):
    agent: str
    goal: str = Field(pattern=r"\S")
    output: JsonObject | None = None
    """A JSON Schema that its result must satisfy, in place of its specialist's."""


class DirectCall(_Task):
    """One capability call, with no model."""

    action: str
    params: JsonObject = {}
    goal: str = ""
    """How the answer labels the result."""


def _form(task: Any) -> str:
    direct = task.get("action") is not None if isinstance(task, dict) else isinstance(task, DirectCall)
    return "call" if direct else "task"


Task = Annotated[Annotated[SpecialistTask, Tag("task")] | Annotated[DirectCall, Tag("call")], Discriminator(_form)]


class Plan(Payload):
    """A later revision holds only its new tasks, which may need finished ones."""

    KIND: ClassVar[str] = "plan"
    tasks: list[Task] = Field(min_length=1, max_length=MAX_TASKS)
    replaces: list[str] | None = None
    """In a later revision, the unfinished tasks that it makes up for. Null means all of them."""
