"""The effect gate. Every capability call passes it, so no side effect goes unapproved or repeats by itself."""

from collections.abc import Awaitable, Callable, Collection
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import Any

import anyio

from orchestrator.engine import invocation
from orchestrator.engine.approvals import Approvals
from orchestrator.engine.budget import Budget
from orchestrator.engine.ledger import Ledger, digest_of
from orchestrator.engine.questions import Questions
from orchestrator.journal.journal import Journal
from orchestrator_agents.runtime import Called, Halt, Origins, Waiting
from orchestrator_capabilities.capability import Context
from orchestrator_capabilities.registry import Registry
from orchestrator_contracts.calls import Call, Intent, Observation, Origin, Source
from orchestrator_contracts.cuts import Cut
from orchestrator_contracts.decision import ProposedCall
from orchestrator_contracts.messages import Place
from orchestrator_contracts.people import Answer, Question, QuestionKind
from orchestrator_contracts.results import Failure

IDEMPOTENT_TRIES = 3
_REUSED = {"note": "Not made again: this is the result of the earlier call."}


@dataclass(frozen=True)
class Gate:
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
        origins: Origins,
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
        return await self._make(place, call, origins)

    async def carry(self, place: Place, call: Call, result: Observation | None) -> Called | Halt:
        """Finish a call that another version began, unless it has a `result`. So the gate's keys must never change."""
        called = Called(call, result, place.key("result")) if result else await self._make(place, call, lambda _: {})
        if call.guarded and isinstance(called, Called) and called.observation.status == "ok":
            self._carried[place.task, digest_of(call)] = called.observation
        return called

    async def _make(self, place: Place, call: Call, origins: Origins) -> Called | Halt:
        if not call.guarded:
            return await self._read(place, call)
        if not call.digest:  # the first release stored it with the question, and not with the call
            asked = self.journal.find(place.key("question"))
            call = call.model_copy(update={"digest": (isinstance(asked, Question) and asked.digest) or digest_of(call)})
        outcome = await self._clear(place, call, origins) if call.effect != "read" or call.approval else None
        if outcome is None:
            may_act = call.effect != "read" or call.undeclared
            outcome = await (self._write(place, call) if may_act else self._read(place, call))
        if not isinstance(outcome, Waiting):
            await self.ledger.settle_claim(place, call)
        return outcome

    async def _clear(self, place: Place, call: Call, origins: Origins) -> Called | Halt | None:
        """None if the call may go ahead; otherwise what stands in its place.

        The ledger is looked at again after each approval, since the same call may have been made during the wait.
        """
        named: list[str] = []
        approved = bool(call.edited_by) or not call.approval
        for look in count(1):
            here = place.child(f"again{look}") if look > 1 else place
            if look > 1 and not self.journal.find(here.key("precedent")) and self._has_begun(place):
                break  # under a version that looked only once
            find = partial(self.ledger.precedent, place, call, named, approved)
            precedent = await self.journal.once(here.gets("precedent", "engine"), find)
            if precedent.found == "denied":
                return self._denied(place, call, precedent.reason)
            repeat = precedent.found == "made" and call.effect != "read"
            if approved and not repeat:
                break
            text = f"Allow {call.action} with these params? {call.reason} {precedent.reason}"
            if repeat:
                text = f"{precedent.reason} Call {call.action} once more?"
            more = {"repeats": precedent.calls, "origins": origins(call)}
            answer = self._consult(here, call, "approval", " ".join(text.split()), more)
            if not isinstance(answer, Answer):
                return answer
            if answer.verdict != "approved" or answer.digest != call.digest:
                return await self._reused(place, call, answer) if repeat else self._denied(place, call, answer.refusal)
            if answer.params not in (None, call.params):
                return await self._edited(place, call, answer)
            if repeat and not precedent.calls:
                break  # the version that asked did not record which calls it meant
            named, approved = [*named, *precedent.calls], True
        return None

    def _has_begun(self, place: Place) -> bool:
        return any(self.journal.find(key) for key in (place.child("try1").key("intent"), place.key("result")))

    async def _edited(self, place: Place, proposed: Call, answer: Answer) -> Called | Halt:
        """The person's own call, which passes the ledger like any other."""
        call = proposed.model_copy(update={"params": answer.params, "edited_by": answer.by})
        place = place.child("edited")
        call = self.journal.say(place.gets("call", "person"), call.model_copy(update={"digest": digest_of(call)}))
        theirs = dict.fromkeys(call.params, Origin(kind="person", detail=answer.by))
        return await self._make(place, call, lambda _: theirs)

    async def _read(self, place: Place, call: Call) -> Called | Halt:
        async def read() -> Observation | Failure:
            await self.before_read()
            with self.budget.interruptible():
                return await invocation.invoke(self.registry, call, self._context_for(place, call))
            return self.budget.interrupted()

        address = place.gets("result", call.action)
        outcome = await self.journal.once(address, read)
        return outcome if isinstance(outcome, Failure) else Called(call, outcome, address.key)

    async def _write(self, place: Place, call: Call) -> Called | Halt:
        attempt = 0
        while True:
            attempt += 1
            here = place.child(f"try{attempt}")
            if stop := self.budget.verdict(here, "intent", self.budget.overdue()):
                return stop
            observation = await self._try_write(here, call, self._context_for(place, call))
            if isinstance(observation, Failure):
                return observation
            # An automatic retry that is refused says nothing of the try before it.
            retried_unasked = call.effect == "idempotent" and 1 < attempt <= IDEMPOTENT_TRIES
            if observation.status == "ok" or (observation.status == "error" and not retried_unasked):
                return Called(call, observation, here.key("result"))
            if call.effect == "idempotent" and attempt < IDEMPOTENT_TRIES:
                continue
            text = f"It is not known whether {call.action} took effect. {observation.error}"
            answer = self._consult(here, call, "unknown_outcome", text, {})
            if not isinstance(answer, Answer):
                return answer
            if answer.verdict == "answered":
                source = Source(name="person", place=answer.by)
                supplied = Observation(status="ok", value=answer.value, sources=[source], digest=call.digest)
                return self._said(place, call, "person", supplied)
            if answer.verdict != "approved":
                return self._denied(place, call, f"The outcome of {call.action} is unknown. {answer.refusal}")

    async def _try_write(self, place: Place, call: Call, context: Context) -> Observation | Failure:
        begun_before = self.journal.find(place.key("intent")) is not None
        intent = Intent(digest=call.digest, idempotency_key=context.idempotency_key)
        self.journal.say(place.sends("intent", call.action), intent)

        async def write() -> Observation | Failure:
            if begun_before:
                return Observation(status="unknown", error="The process stopped during the call.", digest=intent.digest)
            await self.commit(True)
            # A function that names no effect is still stopped like a read.
            with self.budget.interruptible() if call.effect == "read" else nullcontext():
                observation = await invocation.invoke(self.registry, call, context)
                edit = f"{call.edited_by} changed the params before approving. " if call.edited_by else ""
                return observation.model_copy(
                    update={"digest": intent.digest, "note": (edit + observation.note).strip()}
                )
            return self.budget.interrupted()

        with anyio.CancelScope(shield=call.effect != "read"):
            observation = await self.journal.once(place.gets("result", call.action), write)
            await self.commit(False)
        return observation

    async def _reused(self, place: Place, call: Call, answer: Answer) -> Called:
        async def reuse() -> Observation:
            earlier = self.ledger.result(place, call)
            if not earlier:
                return Observation(status="denied", error=answer.refusal, digest=call.digest)
            return earlier.model_copy(update=_REUSED)

        address = place.gets("result", "engine")
        return Called(call, await self.journal.once(address, reuse), address.key)

    def _context_for(self, place: Place, call: Call) -> Context:
        approver = self.ledger.approver(place) if call.guarded else ""
        return replace(self.context(place), approver=approver) if approver else self.context(place)

    def _denied(self, place: Place, call: Call, reason: str) -> Called:
        return self._said(place, call, "engine", Observation(status="denied", error=reason, digest=call.digest))

    def _said(self, place: Place, call: Call, sender: str, observation: Observation) -> Called:
        address = place.gets("result", sender)
        return Called(call, self.journal.say(address, observation), address.key)

    def _consult(self, place: Place, call: Call, kind: QuestionKind, text: str, more: dict[str, Any]) -> Answer | Halt:
        about = call.model_dump(include={"action", "params", "digest", "second_person"})
        question = Question(kind=kind, text=text, **about, **more)
        return self.questions.consult(place, question)
