"""One run's surroundings while it is driven: the runtime that agents see."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from types import MappingProxyType

from orchestrator.engine.approvals import Approvals
from orchestrator.engine.budget import Budget
from orchestrator.engine.gate import Gate
from orchestrator.engine.ledger import Ledger
from orchestrator.engine.questions import Questions
from orchestrator.engine.upgrades import Past
from orchestrator.journal.claims import Claims
from orchestrator.journal.journal import Journal
from orchestrator_agents.asking.from_capabilities import ModelForCapability
from orchestrator_agents.models.model import Model
from orchestrator_agents.specialists.catalogue import Catalogue
from orchestrator_capabilities.capability import Context
from orchestrator_contracts.canonical import digest
from orchestrator_contracts.messages import Message, Place
from orchestrator_contracts.model import ModelCard, Prompt, Reply
from orchestrator_contracts.redaction import Secrets
from orchestrator_contracts.request import Request
from orchestrator_contracts.results import Failure


@dataclass(frozen=True)
class Kin:
    """What a run knows of the others. A replay needs none of it."""

    claims: Claims | None = None
    family: Sequence[Message] = ()
    """Of every other run that shares this fork's origin, oldest first."""
    relatives: Sequence[Sequence[Message]] = ()
    """Of each of those runs, and of each turn of its conversation that acted."""


@dataclass(frozen=True)
class Equipment:
    """What a run works with today. A replay needs only the catalogue."""

    catalogue: Catalogue
    models: Mapping[str, Sequence[Model]] = field(default_factory=dict)
    secrets: Secrets = field(default_factory=Secrets)
    notices: Sequence[str] = ()
    private_caller: Mapping[str, str] = field(default_factory=dict)
    project_tags: Sequence[str] = ()
    now: Callable[[], datetime] = datetime.now
    deps: object = None


def run_context(run_id: str, request: Request, private_caller: Mapping[str, str]) -> Context:
    """What is the same for all of a run's calls."""
    return Context(run_id, "", "", request.now, request.by, MappingProxyType({**request.caller, **private_caller}))


class Session:
    def __init__(
        self,
        request: Request,
        journal: Journal,
        equipment: Equipment,
        commit: Callable[[bool], Awaitable[None]],
        kin: Kin,
    ) -> None:
        self.request = request
        self.journal = journal
        self.catalogue = catalogue = equipment.catalogue
        self.past = Past(journal.messages)
        self.budget = Budget(request.limits, journal)
        self.questions = Questions(journal, self.budget, request.limits.question_seconds, equipment.now)
        self.running: set[str] = set()
        """The ids of the tasks that are under way."""
        ledger = Ledger(journal, kin.relatives, kin.claims, plan_is_given=bool(request.plan))
        self.gate = Gate(
            self._context,
            journal,
            catalogue.capabilities,
            self.budget,
            self.questions,
            ledger,
            Approvals(request, journal, kin.family, self.cards),
            commit,
            self._before_call,
        )
        self.call = self.gate.call
        self.consult = self.questions.consult
        self._equipment = equipment
        self.commit = commit

    def cards(self, role: str) -> list[ModelCard]:
        return [model.card for model in self._chain(role)]

    async def complete(self, place: Place, rank: int, prompt: Prompt) -> Reply | Failure:
        if stop := self.budget.verdict(place, "prompt", self.budget.exhausted()):
            return stop
        # The recorded prompt is the one that is sent, so the audit is exact.
        prompt = self.journal.say(place.sends("prompt", "model"), prompt)

        async def ask() -> Reply | Failure:
            self.budget.count_step()
            chain = self._chain(place.agent)
            model = chain[min(rank, len(chain) - 1)]
            await self._before_call()
            with self.budget.interruptible(excused=True):
                await model.prepare()
            with self.budget.interruptible():
                reply = await model.complete(prompt)
                self.budget.charge(reply)
                return reply
            return self.budget.interrupted()

        return await self.journal.once(place.gets("reply", "model"), ask)

    async def _before_call(self) -> None:
        """A lone task stores what it has. Several leave it to the next group commit, which costs far less."""
        if len(self.running) == 1:
            await self.commit(False)

    def _context(self, place: Place) -> Context:
        run = run_context(self.journal.run_id, self.request, self._equipment.private_caller)
        key, model = digest([run.run_id, place.path])[:32], ModelForCapability(self, place)
        return replace(run, task=place.task or "", idempotency_key=key, deps=self._equipment.deps, _model=model)

    def _chain(self, role: str) -> Sequence[Model]:
        return self._equipment.models.get(role) or self._equipment.models["default"]
