"""The base of every contract."""

from typing import Any, ClassVar, TypeAlias

from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError

Json: TypeAlias = JsonValue
JsonObject: TypeAlias = dict[str, JsonValue]
Schema: TypeAlias = dict[str, Any]
"""A JSON Schema."""


class Contract(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, defer_build=True, ser_json_inf_nan="strings"
    )


class Payload(Contract):
    """The body of a journal message. Stored for good: give a new field a default, and never reuse a field's name."""

    KIND: ClassVar[str]


class Unknown(Payload):
    """What another version stored and this one has no contract for. It holds the fields as they were stored."""

    model_config = ConfigDict(extra="allow")

    KIND: ClassVar[str] = "unknown"


def explain(error: ValidationError) -> list[str]:
    """One short line for each problem, without Pydantic's links and input dumps."""
    lines = []
    for problem in error.errors():
        where = ".".join(str(part) for part in problem["loc"])
        what = problem["msg"].removeprefix("Value error, ")
        lines.append(f"{where}: {what}" if where else what)
    return lines
