"""All that a run starts from."""

from datetime import datetime
from typing import ClassVar

from pydantic import Field

from orchestrator_contracts.base import Contract, JsonObject, Payload
from orchestrator_contracts.calls import SideEffect
from orchestrator_contracts.model import ModelSettings
from orchestrator_contracts.owner import NAMING_KEYS
from orchestrator_contracts.plan import Plan
from orchestrator_contracts.results import TaskResult
from orchestrator_contracts.selection import SpecialistCard

MAX_TEXT = 100_000
"""Characters in a request, or in a person's answer."""


class Limits(Contract):
    steps: int = Field(default=1_000, gt=0)
    """Model calls in a run."""
    tokens: int = Field(default=2_000_000, gt=0)
    cost: float | None = Field(default=None, gt=0)
    seconds: float = Field(default=1_800, gt=0)
    """Each time a run starts or continues. Waiting for a person, or for a model to load, doesn't count."""
    concurrency: int = Field(default=8, gt=0)
    """Tasks at once."""
    task_steps: int = Field(default=10, gt=0)
    """Decisions in a task."""
    reasks: int = Field(default=2, ge=0)
    """Further tries after an unreadable reply or an invalid result."""
    replans: int = Field(default=1, ge=0)
    fan_out: int = Field(default=1_000, gt=0)
    shown: int = Field(default=8, gt=0)
    """Specialists shown to the planner, and capabilities shown to an executor."""
    question_seconds: float | None = Field(default=None, gt=0, le=1e9)
    """How long a question to a person stays open."""

    def of(self, specialist: SpecialistCard) -> "Limits":
        return self.model_copy(update=specialist.limits.model_dump(exclude_none=True))


class Fork(Contract):
    run_id: str
    head: str
    task: str | None = None
    plan: Plan | None = None
    """The parent's tasks. With none, the request is planned again."""
    inherited: list[TaskResult] = []
    effects: list[SideEffect] = []
    """Those of the inherited tasks. They are not this run's own."""


class Exchange(Contract):
    request: str
    goals: list[str] = []
    answer: str
    figures: list[str] = []
    """Those of the answer that had a source, and were not in doubt."""


class Memory(Contract):
    """What a run is told of its conversation."""

    recent: list[Exchange] = []
    summary: str = ""
    """The turns before those, cut to a bounded length."""


class Request(Payload):
    KIND: ClassVar[str] = "request"
    text: str
    document: str | None = None
    """The name of the file that the text is from. The text is then evidence, and no instruction."""
    by: str
    caller: dict[str, str] = {}
    """Trusted data about the submitter, such as a tenant, which no model can set: the part that may be shown."""
    private_caller: str | None = None
    """A salted digest of the rest, which only capabilities get."""
    project: str = ""
    """A tag of the project that it belongs to. The first release stored none."""
    now: datetime
    """The run's clock, in the submitter's time zone."""
    plan: Plan | None = None
    """Given by the user, and so never replanned."""
    plan_only: bool = False
    output_schema: JsonObject | None = None
    folder: str | None = None
    files: dict[str, str] = {}
    """Each input file's SHA-256. Earlier releases recorded its size and time."""
    inputs_changed: bool = False
    """In a fork: some run that it descends from had other files, or another text."""
    uploads: dict[str, str] = {}
    """The SHA-256 of each file that came with the request. They are read beside the folder's."""
    config: str | None = None
    given: list[str] = []
    """The capabilities and specialists that a program passed in."""
    has_deps: bool = False
    """Its functions are given objects of the program's, so only such a program can go on with it."""
    listed: list[str] | None = None
    """The names and globs that specialists listed when it began. Its `assistant` has the other capabilities."""
    output: str | None = None
    """The only folder that reports are written in."""
    models: dict[str, list[ModelSettings]] = {}
    """For each role, a model and its fallbacks."""
    limits: Limits = Limits()
    house_rules: list[str] = []
    """What the configuration tells the planner."""
    conversation: str | None = None
    follows: str | None = None
    """The turn that it was told to go on from."""
    kept: list[str] = []
    """The uploads that it has from an earlier turn."""
    memory: Memory = Memory()
    fork: Fork | None = None
    version: str = "0.1.0"
    """Of the engine that began the run. The first release stored none."""

    @property
    def has_enclosures(self) -> bool:
        return bool(self.uploads or self.private_caller)

    def is_from(self, user: str) -> bool:
        """Whether this is its submitter, or the person whom that acts for."""
        return user.strip().casefold() in (self.by.strip().casefold(), self.caller.get("user", "").strip().casefold())

    @property
    def shown_caller(self) -> dict[str, str]:
        """What a model may see. The first release kept no part of the caller data apart."""
        return {name: value for name, value in self.caller.items() if self.project or name in NAMING_KEYS}


class Upgrade(Payload):
    """Another version takes the run up. What is unfinished starts again, under new keys."""

    KIND: ClassVar[str] = "upgrade"
    version: str
    previous: str
