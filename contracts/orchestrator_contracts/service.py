"""The service's settings, and what crosses its HTTP API besides runs and messages."""

from datetime import datetime
from typing import Literal, Self

from pydantic import ConfigDict, Field, model_validator

from orchestrator_contracts.base import Contract, Json, JsonObject
from orchestrator_contracts.calls import Manual, Outcome
from orchestrator_contracts.messages import Envelope
from orchestrator_contracts.people import Question
from orchestrator_contracts.plan import Plan
from orchestrator_contracts.request import MAX_TEXT
from orchestrator_contracts.results import RunStatus, Usage

Role = Literal["submit", "approve", "audit"]
ROLES: tuple[Role, ...] = ("submit", "approve", "audit")
RecordState = Literal["signed", "partly signed", "unsigned", "unknown key", "altered"]
MAX_AT_ONCE = 10_000
"""Questions that one step settles."""


class KeySettings(Contract):
    key_env: str
    """The variable that holds the key."""
    roles: list[Role] = Field(min_length=1)
    caller: dict[str, str] = {}
    """Caller data for its runs, which a request can't override."""
    tenants: list[str] = []
    """The tenants that its requests may claim, and whose runs it sees. "*" stands for all."""


class ServiceSettings(Contract):
    keys: dict[str, KeySettings] = {}
    """By name."""
    hosts: list[str] = []
    """The names that it is reached by, besides loopback's."""
    concurrency: int = Field(default=100, gt=0)
    """Runs that one process drives at once."""
    queue: int = Field(default=10_000, gt=0)
    """Runs that are queued or running."""
    requests_per_minute: int = Field(default=60_000, gt=0)
    """For each key, at each server."""
    body_megabytes: int = Field(default=32, gt=0)


class Body(Contract):
    # Built late, inside FastAPI's own wrapper, a model makes Pydantic warn.
    model_config = ConfigDict(defer_build=False)


class Upload(Contract):
    """A file, as either `text` or `base64`."""

    name: str = Field(min_length=1, max_length=200, examples=["sales.csv"])
    text: str | None = None
    base64: str | None = None

    @model_validator(mode="after")
    def _has_one_content(self) -> Self:
        if (self.text is None) == (self.base64 is None):
            raise ValueError("give either text or base64")
        return self


class Submission(Body):
    request: str = Field(min_length=1, max_length=MAX_TEXT, examples=["How many orders were returned?"])
    plan: Plan | None = None
    """Skips the planner."""
    specialist: str | None = None
    """Gives the whole request to this specialist, in place of a plan."""
    output: JsonObject | None = Field(default=None, description="The JSON Schema of a typed answer.")
    conversation: str | None = Field(default=None, min_length=1, max_length=200)
    """Follow up on your runs with this name."""
    follows: str | None = Field(default=None, min_length=1, max_length=200)
    """The run of that conversation to go on from, in place of its latest."""
    caller: dict[str, str] = {}
    """Trusted data for capabilities, such as a tenant."""
    files: list[Upload] = Field(default=[], max_length=100)
    """Read beside the server's folder."""


class ForkOrder(Body):
    task: str | None = None
    """Keep what doesn't depend on this task. Unset, nothing is kept."""


class Decision(Body):
    comment: str = ""
    """For the record. No model is shown it."""


class Approval(Decision):
    params: JsonObject | None = None
    """All of the call's params, in place of those that were proposed."""


class Denial(Decision):
    reason: str = ""


class Verdicts(Denial):
    questions: list[str] = Field(min_length=1, max_length=MAX_AT_ONCE)
    verdict: Literal["approved", "denied"]


class Supplied(Decision):
    value: Json
    """Text for a clarification; the result for a review or an unknown outcome."""


class RunSummary(Contract):
    run_id: str
    status: RunStatus
    request: str
    """Its start."""
    by: str
    created: datetime
    conversation: str | None
    usage: Usage
    record: RecordState = "unsigned"
    outcomes: dict[Outcome, int] = {}
    """How many of its side effects came to each."""


class RunPage(Contract):
    runs: list[RunSummary]
    next: str | None
    """The `cursor` for the next page."""


class Event(Envelope):
    """A journal message, with one line that says what it holds."""

    summary: str
    payload: JsonObject | None
    """Null if it was erased, or not asked for. `orchestrator schema KIND` gives its schema."""


class EventPage(Contract):
    messages: list[Event]
    next: int | None
    """The `after` for the next page."""


class InboxItem(Question):
    run_id: str
    by: str
    """Who submitted the run."""
    answerable: bool
    """Whether this key may answer it."""


class Verification(Contract):
    verified: bool
    head: str | None = None
    problem: str | None = None
    """The first altered, missing or reordered message."""
    state: RecordState = "unsigned"
    note: str = ""
    """Who signed it, and what no signature covers."""


class SpecialistInfo(Contract):
    name: str
    description: str
    capabilities: list[Manual]
    """All that it may call, with those that need approval first."""
    capability_count: int
    idle: list[str] = []
    """Those of them that have nothing to work on, unless a request brings a file."""


class Identity(Contract):
    name: str
    roles: list[Role]
    body_megabytes: int | None = None
    """The most that it may send at once."""


class Health(Contract):
    status: Literal["ok"]


class Problem(Contract):
    detail: str
    """What is wrong, and what to do."""
