"""What agents need from the engine. Pauses and failures are values, so that neither cancels a sibling task."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from typing import Protocol, TypeVar

from orchestrator_agents.specialists.catalogue import Catalogue
from orchestrator_contracts.base import Payload
from orchestrator_contracts.calls import Call, Observation, Origin
from orchestrator_contracts.cuts import Cut
from orchestrator_contracts.decision import ProposedCall
from orchestrator_contracts.messages import Address, Place
from orchestrator_contracts.model import ModelCard, Prompt, Reply
from orchestrator_contracts.people import Answer, Question
from orchestrator_contracts.request import Request
from orchestrator_contracts.results import Failure

P = TypeVar("P", bound=Payload)


@dataclass(frozen=True)
class Waiting:
    """A person has been asked, and has not answered yet."""


Halt = Waiting | Failure
Origins = Callable[[Call], dict[str, Origin]]
"""Says where each of a call's params came from, if a person is to be asked about it."""


@dataclass(frozen=True)
class Called:
    call: Call
    observation: Observation
    key: str
    """The observation's."""


class Recorder(Protocol):
    async def once(self, address: Address, do: Callable[[], Awaitable[P]]) -> P: ...
    def say(self, address: Address, payload: P) -> P: ...
    def settled(self, key: str) -> Payload | None: ...


class Runtime(Protocol):
    @property
    def request(self) -> Request: ...
    @property
    def journal(self) -> Recorder: ...
    @property
    def catalogue(self) -> Catalogue: ...

    def cards(self, role: str) -> list[ModelCard]:
        """A role's model and its fallbacks, as configured today. Read it only inside `journal.once`."""

    async def complete(self, place: Place, rank: int, prompt: Prompt) -> Reply | Failure:
        """Ask the model of that rank for the place's agent, unless a budget is spent."""

    async def call(
        self,
        place: Place,
        proposed: ProposedCall,
        allowed: Collection[str],
        origins: Origins,
        cut: Callable[[], Cut | None] | None = None,
    ) -> Called | Halt:
        """Go through the effect gate. It refuses a side effect if `cut` finds that its params rest on one."""

    def consult(self, place: Place, question: Question) -> Answer | Halt: ...
