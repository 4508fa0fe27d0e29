"""What goes to a model, and what comes back."""

from typing import ClassVar, Literal

from pydantic import Field, field_validator

from orchestrator_contracts.base import Contract, JsonObject, Payload

_OWN_FIELDS = {"model", "messages", "stream", "response_format", "tools", "max_tokens", "max_completion_tokens"}


class ModelSettings(Contract):
    """One model at one endpoint. It names the variable that holds a key, never the key."""

    name: str
    """The endpoint's name for it; or, for the embedded profile, a hub model or a folder."""
    base_url: str | None = None
    api_key_env: str | None = None
    """Unset, it is that of the provider at the address."""
    profile: str | None = None
    """Unset, it is chosen from the address."""
    guided: bool | None = None
    """Whether to give it the help that small models need. Unset, the profile decides."""
    native_tools: bool = False
    temperature: float | None = Field(default=None, ge=0, le=2)
    reasoning_effort: str | None = Field(default=None, min_length=1)
    extra_body: JsonObject = {}
    """More fields for each request. They are stored with the run, so they must hold no secret."""
    max_tokens: int | None = Field(default=None, gt=0)
    limit_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    """The name under which the endpoint reads the token limit. Unset, the profile decides."""
    prompt_chars: int | None = Field(default=None, gt=0)
    """How much prompt it can take. Unset, the profile decides."""
    timeout: float | None = Field(default=None, gt=0)
    """Seconds for one request, from first byte sent to last received."""
    retries: int = Field(default=4, ge=0, le=20)
    concurrency: int | None = Field(default=None, gt=0)
    requests_per_minute: float | None = Field(default=None, gt=0)
    input_price: float | None = Field(default=None, ge=0)
    """For a million tokens, in a currency of your choice."""
    output_price: float | None = Field(default=None, ge=0)

    @field_validator("extra_body")
    @classmethod
    def _only_extras(cls, fields: JsonObject) -> JsonObject:
        if own := sorted(_OWN_FIELDS & fields.keys()):
            raise ValueError(f"remove {', '.join(own)}, which Orchestrator writes from the model's other settings")
        return fields

    def __hash__(self) -> int:
        return hash(self.name)  # extra_body has no hash


class ModelCard(Contract):
    """What an agent needs to know of a model."""

    name: str
    guided: bool = False
    prompt_chars: int = 60_000
    """How much prompt it can take."""


class Turn(Contract):
    role: Literal["system", "user", "assistant"]
    parts: list[str]
    """The journal stores each distinct part once a run."""

    @property
    def text(self) -> str:
        return "\n\n".join(self.parts)


class Tool(Contract):
    """A capability, for models that are set to call functions natively."""

    name: str
    description: str
    parameters: JsonObject


class Prompt(Payload):
    KIND: ClassVar[str] = "prompt"
    turns: list[Turn]
    fixed: int = 0
    """How many turns at its start are the product's own, and hold nothing of a user's. A cache may keep them."""
    schema_name: Literal["plan", "decision", "classification"]
    reply_schema: JsonObject
    """Whole. A client reduces it to what its provider takes."""
    tools: list[Tool] = []
    room: int = 1
    """Multiplies the model's token limit, after a reply that ran out."""
    attempt: int = 1


class Fault(Contract):
    """One request that failed."""

    kind: Literal["auth", "quota", "rate_limit", "unavailable", "timeout", "overflow", "format", "rejected", "stopped"]
    detail: str
    """One line for a person: the cause, and what to do."""
    status: int | None = None


class Reply(Payload):
    KIND: ClassVar[str] = "reply"
    model: str
    content: str | None = None
    """Raw. Native function calls are written here as a decision, with their arguments untouched."""
    reasoning: str | None = None
    finish_reason: str | None = None
    error: Fault | None = None
    """Why there is no reply."""
    retried: list[Fault] = []
    """The requests that failed before the last one."""
    mode: Literal["schema", "object", "prompt", "tools"] = "schema"
    input_tokens: int = 0
    output_tokens: int = 0
    estimated: bool = False
    """The endpoint gave no usage, so tokens were estimated from length."""
    cost: float | None = None
    cached: bool = False
    latency_ms: float = 0
    attempt: int = 1


class Verdict(Payload):
    """How a reply was read."""

    KIND: ClassVar[str] = "verdict"
    errors: list[str] = []
    """Why it was not acted on. Empty, it was."""
    repairs: list[str] = []
    attempt: int = 1
