"""What an executor's model may decide at each step."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from orchestrator_contracts.base import Contract, Json, JsonObject, Payload

CONTROL_ACTIONS = ("finish", "clarify", "give_up", "more_capabilities")
"""Actions that the runtime handles itself. No capability may take these names."""

MAX_CALLS = 16


class ProposedCall(Contract):
    action: str
    params: JsonObject = {}


class MakeCalls(Contract):
    type: Literal["call"] = "call"
    calls: list[ProposedCall] = Field(min_length=1, max_length=MAX_CALLS)
    final: bool = False
    """If they succeed, their result is the answer. That saves a model call, and nothing is retyped."""


class Respond(Contract):
    """`finish`, with `params.answer`."""

    type: Literal["respond"] = "respond"
    answer: Json


class Clarify(Contract):
    """`clarify`, with `params.question`."""

    type: Literal["clarify"] = "clarify"
    question: str


class GiveUp(Contract):
    """`give_up`, with `params.reason`."""

    type: Literal["give_up"] = "give_up"
    reason: str


class Widen(Contract):
    """`more_capabilities`, with `params.need`."""

    type: Literal["widen"] = "widen"
    need: str


class Decision(Payload):
    KIND: ClassVar[str] = "decision"
    thought: str = ""
    """Private: kept for audit, and never part of an answer."""
    guided: bool = False
    """Whether a small model made it, which a fallback may be."""
    unseen: list[str] = []
    """What its prompt did not show whole, if it ends the task or may act: inputs by number, observations by key."""
    act: Annotated[MakeCalls | Respond | Clarify | GiveUp | Widen, Field(discriminator="type")]
