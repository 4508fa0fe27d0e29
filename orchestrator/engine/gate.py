"""The effect gate. Every capability call passes it, so no side effect goes unapproved or repeats by itself."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field
from itertools import count

import anyio

from orchestrator.engine import invocation
from orchestrator.engine.approvals import Approvals
from orchestrator.engine.budget import Budget
from orchestrator.engine.ledger import Ledger, digest_of
from orchestrator.engine.questions import Questions
from orchestrator.journal.journal import Journal
from orchestrator_agents.runtime import Called, Halt
from orchestrator_capabilities.capability import Context
from orchestrator_capabilities.registry import Registry
from orchestrator_contracts.calls import Call, Intent, Observation, Precedent, Source
from orchestrator_contracts.cuts import Cut
from orchestrator_contracts.decision import ProposedCall
from orchestrator_contracts.messages import Place
from orchestrator_contracts.people import Answer, Question, QuestionKind
from orchestrator_contracts.request import Request
from orchestrator_contracts.results import Failure

IDEMPOTENT_TRIES = 3
_REUSED = {"note": "Not made again: this is the result of the earlier call."}


@dataclass(frozen=True)
class Gate:
    request: Request
    context: Callable[[Place], Context]
    journal: Journal
    registry: Registry
    budget: Budget
    questions: Questions
    ledger: Ledger
    approvals: Approvals
    commit: Callable[[bool], Awaitable[None]]
    """Stores the journal; with True, waits for the disk."""
    before_read: Callable[[], Awaitable[None]]
    _carried: dict[tuple[str | None, str], Observation] = field(default_factory=dict)
    """By task and digest: the results of guarded calls that a task had begun under another version."""

    async def call(
        self,
        place: Place,
        proposed: ProposedCall,
        allowed: Collection[str],
        cut: Callable[[], Cut | None] | None = None,
    ) -> Called | Halt:
        if stop := self.budget.verdict(place, "call", self.budget.overdue()):
            return stop

        async def check() -> Call:
            context = self.context(place)
            call = invocation.check(self.registry, proposed, allowed, context)
            if call.invalid:
                return call
            if call.effect != "read" and cut and (part := cut()):
                problem = f"{call.action} was not called, since it would act on only part of the data. {part.reason}"
                return Call(action=call.action, params=call.params, invalid=problem, cut=part)
            call = await self.approvals.decide(place, call, self.registry[call.action], context)
            return call.model_copy(update={"digest": digest_of(call)})

        # From here on only the recorded call is used, so what a person approves is what runs.
        call = await self.journal.once(place.sends("call", proposed.action), check)
        if call.invalid:
            return self._said(place, call, "engine", Observation(status="error", error=call.invalid))
        # A task that started again may come to a call that it has made. The first time, that is no wish to repeat it.
        if self._carried and (made := self._carried.pop((place.task, digest_of(call)), None)):
            return self._said(place, call, "engine", made.model_copy(update=_REUSED))
        return await self._make(place, call)

    async def carry(self, place: Place, call: Call, result: Observation | None) -> Called | Halt:
        """Finish a call that another version began, unless it has a `result`. So the gate's keys must never change."""
        called = Called(call, result, place.key("result")) if result else await self._make(place, call)
        if call.guarded and isinstance(called, Called) and called.observation.status == "ok":
            self._carried[place.task, digest_of(call)] = called.observation
        return called

    async def _make(self, place: Place, call: Call) -> Called | Halt:
        if not call.digest:  # the first release stored it with the question, and not with the call
            asked = self.journal.find(place.key("question"))
            call = call.model_copy(update={"digest": (isinstance(asked, Question) and asked.digest) or digest_of(call)})
        if call.guarded and (refused := await self._clear(place, call)):
            return refused
        return await (self._read(place, call) if call.effect == "read" else self._write(place, call))

    async def _clear(self, place: Place, call: Call) -> Called | Halt | None:
        """None if the call may go ahead; otherwise what stands in its place."""

        async def look_back() -> Precedent:
            return self.ledger.precedent(call, place.task if self.request.plan else None)

        precedent = await self.journal.once(place.gets("precedent", "engine"), look_back)
        if precedent.found == "denied":
            return self._denied(place, call, precedent.reason)
        repeat = precedent.found == "made" and call.effect != "read"
        if not (repeat or call.approval):
            return None
        text = f"Allow {call.action} with these params? {call.reason}".rstrip()
        if repeat:
            made = f"was already made (run {precedent.run_id}, {precedent.key})"
            made = made if precedent.key else f"may have been made by run {precedent.run_id}, which is erased"
            text = f"This same call to {call.action} {made}. Approve to make it again, or deny to reuse its result."
        answer = self._consult(place, call, "approval", text)
        if not isinstance(answer, Answer):
            return answer
        if answer.verdict == "approved" and answer.digest == call.digest:
            return None
        return await self._reused(place, call, answer) if repeat else self._denied(place, call, answer.refusal)

    async def _read(self, place: Place, call: Call) -> Called | Halt:
        async def read() -> Observation | Failure:
            await self.before_read()
            with self.budget.interruptible():
                return await invocation.invoke(self.registry, call, self.context(place))
            return self.budget.interrupted()

        address = place.gets("result", call.action)
        outcome = await self.journal.once(address, read)
        return outcome if isinstance(outcome, Failure) else Called(call, outcome, address.key)

    async def _write(self, place: Place, call: Call) -> Called | Halt:
        for attempt in count(1):
            here = place.child(f"try{attempt}")
            if stop := self.budget.verdict(here, "intent", self.budget.overdue()):
                return stop
            observation = await self._try_write(here, call, self.context(place))
            # An automatic retry that is refused says nothing of the try before it.
            retried_unasked = call.effect == "idempotent" and 1 < attempt <= IDEMPOTENT_TRIES
            if observation.status == "ok" or (observation.status == "error" and not retried_unasked):
                break
            if call.effect == "idempotent" and attempt < IDEMPOTENT_TRIES:
                continue
            text = (
                f"It is not known whether {call.action} took effect. {observation.error} Check, and then approve to "
                "make the call again, deny to fail it, or answer with its result."
            )
            answer = self._consult(here, call, "unknown_outcome", text)
            if not isinstance(answer, Answer):
                return answer
            if answer.verdict == "answered":
                source = Source(name="person", place=answer.by)
                supplied = Observation(status="ok", value=answer.value, sources=[source], digest=call.digest)
                return self._said(place, call, "person", supplied)
            if answer.verdict != "approved":
                return self._denied(place, call, f"The outcome of {call.action} is unknown. {answer.refusal}")
        return Called(call, observation, here.key("result"))

    async def _try_write(self, place: Place, call: Call, context: Context) -> Observation:
        begun_before = self.journal.find(place.key("intent")) is not None
        intent = Intent(digest=call.digest, idempotency_key=context.idempotency_key)
        self.journal.say(place.sends("intent", call.action), intent)

        async def write() -> Observation:
            if begun_before:
                return Observation(status="unknown", error="The process stopped during the call.", digest=intent.digest)
            await self.commit(True)
            observation = await invocation.invoke(self.registry, call, context)
            return observation.model_copy(update={"digest": intent.digest})

        with anyio.CancelScope(shield=True):
            observation = await self.journal.once(place.gets("result", call.action), write)
            await self.commit(False)
        return observation

    async def _reused(self, place: Place, call: Call, answer: Answer) -> Called:
        async def reuse() -> Observation:
            earlier = self.ledger.result(call)
            if not earlier:
                return Observation(status="denied", error=answer.refusal, digest=call.digest)
            return earlier.model_copy(update=_REUSED)

        address = place.gets("result", "engine")
        return Called(call, await self.journal.once(address, reuse), address.key)

    def _denied(self, place: Place, call: Call, reason: str) -> Called:
        return self._said(place, call, "engine", Observation(status="denied", error=reason, digest=call.digest))

    def _said(self, place: Place, call: Call, sender: str, observation: Observation) -> Called:
        address = place.gets("result", sender)
        return Called(call, self.journal.say(address, observation), address.key)

    def _consult(self, place: Place, call: Call, kind: QuestionKind, text: str) -> Answer | Halt:
        question = Question(kind=kind, text=text, action=call.action, params=call.params, digest=call.digest)
        return self.questions.consult(place, question)
