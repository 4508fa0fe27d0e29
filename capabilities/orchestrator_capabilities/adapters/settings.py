"""The [mcp.NAME], [http.NAME] and [openapi.NAME] tables of orchestrator.toml."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from orchestrator_contracts.base import Contract, JsonObject
from orchestrator_contracts.calls import Effect
from orchestrator_contracts.conditions import BadCondition, Condition
from orchestrator_contracts.references import referenced

BY_GLOB = ("effect", "approval", "once", "second_person", "direct")


class AdapterSettings(Contract):
    headers: dict[str, str] = {}
    timeout: float = Field(60, gt=0)
    prefix: str = Field("", pattern=r"^[A-Za-z0-9_-]*$")
    effect: dict[str, Effect] = {}
    """By glob over the prefixed names, where the first match wins. A bare value is for all."""
    approval: dict[str, bool | str] = {}
    """Text is a condition on `${params.NAME}` and `${caller.NAME}`, which picks the calls that must wait."""
    once: dict[str, str | list[str]] = {}
    second_person: dict[str, bool] = {}
    direct: dict[str, bool] = {}

    @field_validator(*BY_GLOB, mode="before")
    @classmethod
    def _bare_is_for_all(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"*": value}

    @field_validator("approval")
    @classmethod
    def _rules_can_be_read(cls, value: dict[str, bool | str]) -> dict[str, bool | str]:
        for rule in (rule for rule in value.values() if isinstance(rule, str)):
            try:
                Condition(rule)
            except BadCondition as error:
                raise ValueError(str(error)) from None
            if not set() < set(referenced(rule)) <= {"params", "caller"}:
                raise ValueError(
                    "give true or false with no quotes, or a rule that refers to ${params.NAME} or ${caller.NAME}"
                )
        return value


class CollectionSettings(AdapterSettings):
    include: list[str] = ["*"]
    exclude: list[str] = []


class McpSettings(CollectionSettings):
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str = "."
    url: str = ""
    trust_annotations: bool = False
    """Whether a tool that calls itself read-only is taken at its word."""

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        stdio, http = self.command or self.args or self.env or self.cwd != ".", self.url or self.headers
        if not (self.command or self.url) or (stdio and http):
            raise ValueError("give either command (with args, env and cwd) or url (with headers)")
        return self


class HttpSettings(AdapterSettings):
    description: str
    url: str
    method: Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"] = "GET"
    params: dict[str, str | JsonObject] = {}
    """For each param, a type's name or a JSON Schema, which may also say `required = false` and `in`."""

    @field_validator("method", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value.upper() if isinstance(value, str) else value


class A2aSettings(AdapterSettings):
    url: str
    description: str = ""
    """For the planner, in place of what its card says."""
    prefix: Literal[""] = ""


class OpenApiSettings(CollectionSettings):
    document: str
    """A file or a URL."""
    base_url: str = ""
