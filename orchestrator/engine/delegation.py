"""A task that a remote agent performs. Its keys must never change: a later version goes on under them too."""

from dataclasses import replace
from functools import partial
from itertools import count

import anyio
from pydantic import ValidationError

from orchestrator.engine import invocation
from orchestrator.engine.session import Session
from orchestrator_agents.asking.validation import validate
from orchestrator_agents.executor.history import Work
from orchestrator_agents.executor.result import Finished
from orchestrator_agents.grounding.evidence import Evidence, with_doubts
from orchestrator_agents.runtime import Called, Halt, Waiting
from orchestrator_contracts.base import JsonObject
from orchestrator_contracts.calls import Call, Observation, Source
from orchestrator_contracts.canonical import one_line, shorten, to_text
from orchestrator_contracts.cuts import inherited
from orchestrator_contracts.decision import ProposedCall
from orchestrator_contracts.figures import figures
from orchestrator_contracts.messages import Place
from orchestrator_contracts.people import Answer, Question
from orchestrator_contracts.plan import SpecialistTask
from orchestrator_contracts.remote import Progress
from orchestrator_contracts.results import Failure

_ASKING = {
    "input_required": "{} asks: {}",
    "auth_required": "{} waits to be authorised, outside this run. Answer with anything once it is. It says: {}",
}


def is_delegated(session: Session, task: SpecialistTask) -> bool:
    """The record decides, if it can: a replay loads no remote agent."""
    place, find = Place.of_task(task.id, "engine"), session.journal.find
    has_begun = find(place.key("remote/call")) or find(place.key("remote/no_call"))
    return bool(has_begun) or (task.agent in session.catalogue.remote and not find(place.key("shortlist")))


class Delegation:
    def __init__(self, session: Session, task: SpecialistTask, work: Work, evidence: Evidence) -> None:
        self._session, self._work, self._evidence = session, work, evidence
        self._journal = session.journal
        self._agent = task.agent
        self._place = Place.of_task(task.id, "engine")
        self._gate = replace(session.gate, registry=session.catalogue.remote)

    async def run(self) -> Finished | Halt:
        work, registry, params = self._work, self._gate.registry, self._assignment()
        cut = inherited(each.cut for each in work.inputs)
        origins = self._evidence.origins(registry.get(self._agent), params)
        proposed = ProposedCall(action=self._agent, params=params)
        sent = await self._gate.call(self._place.child("remote"), proposed, registry, origins, lambda: cut)
        if not isinstance(sent, Called):
            return sent
        # Without a task to follow, it failed, or its result is a person's or an earlier call's.
        if progress := _progress_in(sent.observation):
            followed = await self._see_through(sent, progress)
            if not isinstance(followed, Called):
                return followed
            sent = followed
        seen = sent.observation
        if seen.status != "ok":
            # What may have been done in part is for a person to look into, and not for a new plan to send again.
            may_retry = seen.status == "error" or (seen.status == "unknown" and sent.call.effect == "read")
            return Failure(cause="call" if may_retry else "person", detail=seen.error or "")
        if work.output and (problem := validate(seen.value, work.output).problem):
            detail = f"The result of {self._agent} does not fit the output schema: {problem}"
            return Failure(cause="stuck" if sent.call.effect == "read" else "person", detail=detail)
        return Finished(seen.value, with_doubts(self._evidence.trace_result(sent), work.inputs), seen.note, cut)

    def _assignment(self) -> JsonObject:
        work = self._work
        inputs: JsonObject = {each.id: {"goal": each.goal, "result": each.value} for each in work.inputs}
        if work.document:
            inputs["the document"] = {"name": work.document.name, "text": work.document.excerpt}
        form = f"\n\nReply only with JSON that fits this schema: {to_text(work.output)}" if work.output else ""
        return {"message": work.goal + form, "inputs": inputs} if inputs else {"message": work.goal + form}

    async def _see_through(self, sent: Called, progress: Progress) -> Called | Halt:
        """What is said in the place of the call's try is its latest word, which `effects` and the ledger go by."""
        place = self._place._replace(path=sent.key.rpartition("/")[0])
        stop: Failure | None = None
        if not progress.has_ended:
            under_way = Observation(status="unknown", error=f"Its task {one_line(progress.task, 100)} has not ended.")
            self._journal.say(place.gets("accepted", "engine"), under_way)
            await self._session.commit(True)
            progress, halt = await self._follow(progress)
            if isinstance(halt, Waiting):
                return halt
            if stop := halt:
                progress = await self._cancel(progress)
        address = place.gets("outcome", "engine")
        outcome = self._journal.say(address, self._outcome(progress, stop))
        if sent.call.guarded:
            await self._gate.ledger.settle_claim(self._place._replace(path=place.path.rpartition("/")[0]), sent.call)
        is_stopped = stop and stop.cause != "call" and outcome.status != "ok"
        return stop if stop and is_stopped else Called(sent.call, outcome, address.key)

    async def _follow(self, progress: Progress) -> tuple[Progress, Halt | None]:
        """The latest that is known of it, and why it is followed no further if it has not ended."""
        answered: Progress | None = None
        turns = count(1)
        while not progress.has_ended:
            here = self._place.child(f"turn{next(turns)}")
            proposed = ProposedCall(action=f"{self._agent}.status", params=progress.handle())
            if progress.state in _ASKING and (not answered or progress.differs_from(answered)):
                text = _ASKING[progress.state].format(self._agent, shorten(progress.said, 4_000) or "(it gave no text)")
                answer = self._session.consult(here.child("asks"), Question(kind="clarification", text=text))
                if not isinstance(answer, Answer):
                    return progress, answer
                if answer.verdict != "answered":
                    return progress, Failure(cause="person", detail=answer.refusal)
                answered = progress
                if progress.state == "input_required":
                    reply = answer.value if isinstance(answer.value, str) else to_text(answer.value)
                    params: JsonObject = {"message": reply, "to": progress.handle()}
                    proposed = ProposedCall(action=f"{self._agent}.answer", params=params)
            called = await self._gate.call(here, proposed, self._gate.registry, lambda _: {})
            if not isinstance(called, Called):
                return progress, called
            if called.observation.status != "ok":
                return progress, Failure(cause="call", detail=called.observation.error or "")
            progress = _progress_in(called.observation) or progress
        return progress, None

    async def _cancel(self, progress: Progress) -> Progress:
        """Past the gate, which lets nothing start in a run that is cancelled or out of time."""
        place, call = self._place.child("cancel"), Call(action=f"{self._agent}.cancel", params=progress.handle())
        call = self._journal.say(place.sends("call", call.action), call)
        cancel = partial(invocation.invoke, self._gate.registry, call, self._gate.context(place))
        with anyio.CancelScope(shield=True):
            seen = await self._journal.once(place.gets("result", call.action), cancel)
        return _progress_in(seen) or progress

    def _outcome(self, progress: Progress, stop: Failure | None) -> Observation:
        work, said = self._work, one_line(progress.said, 400)
        if progress.state == "completed":
            value = validate(progress.result, work.output).value if work.output else progress.result
            # It may only give back a figure that a planner or an earlier task made up.
            given = [*(each.text for each in figures(work.goal)), *(f for i in work.inputs for f in i.unsupported)]
            source = Source(name=self._agent, excerpt=one_line(work.goal))
            return Observation(status="ok", value=value, sources=[source], operands=given)
        if progress.state == "rejected":
            return Observation(status="error", error=f"{self._agent} rejected the task. {said}".strip())
        ending = {"failed": "failed", "canceled": "was cancelled"}.get(progress.state, "may still be under way")
        told = f"The task {one_line(progress.task, 100)} of {self._agent} {ending}. {stop.detail if stop else said}"
        return Observation(status="unknown", error=told.strip())


def _progress_in(observation: Observation) -> Progress | None:
    try:
        return Progress.model_validate(observation.value)
    except ValidationError:
        return None
