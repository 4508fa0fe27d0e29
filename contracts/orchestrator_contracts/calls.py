"""Capabilities as agents see them, and what calling one gives."""

from typing import ClassVar, Literal

from orchestrator_contracts.base import Contract, Json, JsonObject, Payload
from orchestrator_contracts.cuts import Cut, StoredCut
from orchestrator_contracts.rendering import Format

Effect = Literal["read", "idempotent", "write"]
Outcome = Literal["made", "refused", "denied", "unknown"]


class Manual(Contract):
    """What a model is told about a capability."""

    name: str
    description: str
    """What it does, and when to use it."""
    avoid: str = ""
    """When not to use it."""
    parameters: JsonObject
    """JSON Schema of the params. A property's `title` is its label for people."""
    returns: str = ""
    """The shape of its result, in a few words."""
    example: JsonObject | None = None
    """Params with placeholders, since small models copy usable values."""
    effect: Effect = "read"
    approval: bool = False
    category: str = "general"
    takes_sql: bool = False


class Focus(Contract):
    """What a capability is asked to prepare for."""

    goal: str
    facts: list[str] = []
    """Results of the tasks that this one needs, one line each."""
    guided: bool = False
    """Whether the model is a small one, which wants few tokens."""
    overview: bool = False
    """Whether it is for the planner, which wants all of the data in outline."""


class Guide(Contract):
    """What a capability knows about a goal before any model call."""

    notes: str = ""
    """Shown beside the manual: for example the tables that matter."""
    pattern: str = ""
    """What a small model's query must match, so that it uses only the names in the notes."""
    tables: int = 0
    """How many a small model is shown."""
    named: list[str] = []
    """The cells that the goal itself surely names."""
    gist: str = ""
    """One line of what its data holds for the goal, by which a task is assigned."""
    matched: list[str] = []
    """The goal's search terms that its data holds in one place."""
    close: bool = False
    """It holds none of them, but something close in meaning."""
    openings: list[JsonObject] = []
    """The params of calls that need no model: a search for the goal's own words, or the reading of a small table."""
    rows: str = ""
    """Of such a table, those that matter to the goal."""
    title: str = ""
    """What is written above that table, such as the scale of its figures."""
    dialect: str = ""
    """Whose SQL its tables take. Not in the manual, which a replay must make with no database's URL."""
    failed: bool = False
    """Its data is out of reach, and so may hold anything."""


class Source(Contract):
    """Where a result came from."""

    name: str
    """A file, relative to the folder; or a capability, `request` or `person`."""
    place: str = ""
    """Where in it: a table, or a heading and line."""
    excerpt: str = ""
    """The passage, query or expression."""


class Origin(Contract):
    """Where a param's value came from."""

    kind: Literal[
        "request", "person", "instructions", "default", "calculation", "result", "model", "document", "nowhere"
    ]
    """`model` is wording or a choice that holds no figure without a source."""
    detail: str = ""

    @property
    def is_marked(self) -> bool:
        return self.kind in ("document", "nowhere")


class Call(Payload):
    """A call as the effect gate took it, with checked params."""

    KIND: ClassVar[str] = "call"
    action: str
    params: JsonObject
    effect: Effect = "read"
    approval: bool = False
    reason: str = ""
    """Why it needs approval, if that is not so of every call to this capability."""
    digest: str = ""
    """Of the action and params. An approval is bound to this, however digests are made later."""
    target: str = ""
    """Where it goes, such as a digest of an adapter's address. If that has changed, the call is not made."""
    once: list[str] = []
    """The params that make it the same side effect as another, in any run of the project."""
    second_person: bool = False
    undeclared: bool = False
    """Its function names no effect, so it may have one."""
    edited_by: str = ""
    """Who gave it these params, in place of those that were proposed."""
    invalid: str | None = None
    """Why it can't be made."""
    cut: Cut | None = None
    """If that is because it would act on only part of the data."""
    missing: dict[str, str] = {}
    """Required params that were left out, each with its label."""

    @property
    def guarded(self) -> bool:
        """Whether it may not be repeated freely."""
        return self.effect != "read" or self.approval or self.undeclared


class Precedent(Payload):
    """Whether the same side effect was asked about, tried or denied before."""

    KIND: ClassVar[str] = "precedent"
    found: Literal["nothing", "made", "denied"]
    run_id: str | None = None
    key: str | None = None
    reason: str = ""
    """A denial's; or else what a person is told of the calls that this one repeats."""
    calls: list[str] = []
    """Those calls, each as its run and place."""


class Intent(Payload):
    """On disk before a side effect starts."""

    KIND: ClassVar[str] = "intent"
    digest: str
    """Of the action and its checked params."""
    idempotency_key: str


class Observation(Payload):
    """What came of a call."""

    KIND: ClassVar[str] = "observation"
    status: Literal["ok", "error", "denied", "unknown"]
    value: Json = None
    error: str | None = None
    note: str = ""
    """A caveat on the value."""
    cut: StoredCut = None
    """Set if the value is only part of what was asked for."""
    sources: list[Source] = []
    operands: list[str] = []
    """Figures from the params that flowed into the value. It has a source only if they have."""
    literals: list[str] = []
    """Values inside a param, such as a query's filters."""
    doubts: list[str] = []
    """Why the call may not be what was meant. Like the literals, they count only against a small model."""
    closeness: list[float] = []
    """How close in meaning each sentence of a search's sources is to its query. So a replay needs no model."""
    digest: str | None = None
    """A side effect's, as in its intent."""
    formats: dict[str, Format] = {}
    latency_ms: float = 0


class SideEffect(Contract):
    """What became of one write or idempotent call. Code makes it from the journal."""

    task: str
    action: str
    params: JsonObject
    outcome: Outcome
    """`refused` is by the capability, and `denied` by a person. Neither took effect."""
    result: Json = None
    reason: str = ""
    """Why it was not made, or may not have been."""
    approved_by: str = ""
