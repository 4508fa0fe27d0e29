"""The capability type: a manual for the model, and a function for the engine."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar, overload

from pydantic import BaseModel

from orchestrator_contracts.base import JsonObject
from orchestrator_contracts.calls import Focus, Guide, Manual, Source
from orchestrator_contracts.cuts import Cut
from orchestrator_contracts.errors import OrchestratorError
from orchestrator_contracts.rendering import Format

M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True)
class Context:
    """What the runtime tells a capability, and a model can't set. Ask for it with a parameter of this type."""

    run_id: str
    task: str
    idempotency_key: str
    """The same each time this call is tried, after a crash too. Pass it to the service that you call."""
    now: datetime
    """When the run began, in the submitter's time zone."""
    user: str = ""
    """Who submitted the request."""
    caller: Mapping[str, str] = field(default_factory=dict)
    """Trusted data that came with the request."""
    approver: str | None = None
    """Who approved this call, if it needed that."""
    deps: Any = field(default=None, repr=False)
    """What the program's `deps` factory gave for this stretch of the run."""
    _model: Callable[[str, type[BaseModel] | None], Awaitable[Any]] | None = field(default=None, repr=False)

    @property
    def tenant(self) -> str | None:
        return self.caller.get("tenant")

    @overload
    async def ask(self, prompt: str) -> str: ...
    @overload
    async def ask(self, prompt: str, output: type[M]) -> M: ...
    async def ask(self, prompt: str, output: type[BaseModel] | None = None) -> Any:
        """Ask the calling specialist's model for text, or for a Pydantic model. The exchange is journaled."""
        if not self._model:
            raise OrchestratorError("A model can be asked only from within a run.")
        return await self._model(prompt, output)


Normaliser = Callable[[Any, Context], Any]
Rule = Callable[[dict[str, Any], Context], bool | Awaitable[bool]]


@dataclass(frozen=True)
class Output:
    """A value with its provenance. A capability that returns a bare value is cited by name."""

    value: object
    sources: list[Source] = field(default_factory=list)
    operands: list[str] | None = None
    """Figures from the params that flowed into the value. None means all of them."""
    note: str = ""
    literals: list[str] = field(default_factory=list)
    """Values inside a param, such as a query's filters, which a small model must have had from somewhere."""
    doubts: list[str] = field(default_factory=list)
    """Why the call may not be what a small model meant."""
    cut: str | Cut | None = None
    """If the value is only part of what was asked for: what was left out, and how to get it."""
    formats: dict[str, Format] = field(default_factory=dict)
    closeness: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Capability:
    manual: Manual
    check: Callable[[JsonObject], JsonObject]
    """Returns the params, safely coerced, or raises CapabilityError."""
    invoke: Callable[[JsonObject, Context], Awaitable[object]]
    timeout: float = 60
    guide: Callable[[Focus], Guide] | None = None
    """Blocking: the engine calls it in a thread."""
    embed: Callable[[str, str], str] | None = None
    """Given the param's text so far and an earlier task's text, returns the latter quoted so that it stays data."""
    normalisers: Mapping[str, Normaliser] = field(default_factory=dict)
    """By param. They run before `check`."""
    rule: Callable[[JsonObject, Context], Awaitable[bool]] | None = None
    """Given checked params, whether this call needs approval. It alone decides, in place of `manual.approval`."""
    unattended: bool = False
    """The configuration spares it the approval that a small model's side effects need."""
    direct: bool | None = None
    """Whether a planner may call it with no specialist. Unset, the catalogue decides."""
    target: str = ""
    once: Sequence[str] = ()
    second_person: bool = False
    undeclared: bool = False
    """These four go into each `Call`."""
