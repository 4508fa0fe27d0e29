"""What unfinished work takes over from another version: its side effects, and all that it asked of a person.

Each is seen to its end under its old keys, before the work starts again under new ones. So a question keeps its id,
and an approved call is made as it was approved, whatever today's model would decide.
"""

from collections.abc import Iterator, Sequence

from orchestrator.engine.session import Session
from orchestrator_agents.asking.validation import validate, without_ratings
from orchestrator_agents.executor.history import Step, Work
from orchestrator_agents.executor.result import Finished
from orchestrator_agents.grounding.evidence import Evidence, with_doubts
from orchestrator_agents.prompts import clarification
from orchestrator_agents.runtime import Called, Halt, Waiting
from orchestrator_contracts.calls import Call, Intent, Observation
from orchestrator_contracts.canonical import to_text
from orchestrator_contracts.messages import Message, Place, Restart
from orchestrator_contracts.people import Answer, Question
from orchestrator_contracts.results import Failure, Validation


def carry_planning(session: Session) -> Restart | Halt:
    clarifications = []
    for message in session.past.by_task[None]:
        if isinstance(question := message.payload, Question):
            answer = session.questions.carry(message.place, question)
            if not isinstance(answer, Answer):
                return answer
            clarifications.append(clarification(question.text, answer))
    return Restart(session.past.restarts, clarifications)


class Carrier:
    """Fills one task's work and evidence. Each method returns the task's outcome, or None if it is to start again."""

    def __init__(self, session: Session, place: Place, work: Work, evidence: Evidence) -> None:
        self._session = session
        self._place = place
        self._work = work
        self._evidence = evidence

    async def carry(self) -> Finished | Halt | None:
        outcomes: list[Finished | Halt | None] = []
        # One that waits doesn't hold up the next: a step may have had several calls, approved in any order.
        for place, begun, result in _history(self._session.past.by_task[self._place.task]):
            if isinstance(begun, Call):
                outcomes.append(await self._call(place, begun, result))
            else:
                outcomes.append(await self._question(place, begun))
        return Waiting() if Waiting() in outcomes else next(filter(None, outcomes), None)

    async def _call(self, place: Place, call: Call, result: Observation | None) -> Halt | None:
        called = await self._session.gate.carry(place, call, result)
        if not isinstance(called, Called):
            return called
        self._evidence.add_observation(called)
        self._work.steps.append(Step(0, [called]))
        return None

    async def _question(self, place: Place, question: Question) -> Finished | Halt | None:
        answer = self._session.questions.carry(place, question)
        if not isinstance(answer, Answer):
            return answer
        if answer.verdict == "expired" or (question.kind == "review" and answer.verdict != "answered"):
            return Failure(cause="person", detail=answer.refusal)
        if question.kind == "review":
            return await self._reviewed(place, question, answer)
        self._evidence.add_answer(answer, place.key("answer"))
        self._work.steps.append(Step(0, remark=clarification(question.text, answer)))
        return None

    async def _reviewed(self, place: Place, question: Question, answer: Answer) -> Finished | None:
        """A result that a person supplied ends the task, if the specialist's own validators accept it."""

        async def check() -> Validation:
            model = None if self._work.output else self._session.catalogue.outputs.get(place.agent)
            return validate(answer.value, question.result_schema or {}, model, None)

        checked = await self._session.journal.once(self._place.gets(f"{question.id}/validation", "engine"), check)
        self._evidence.add_answer(answer.model_copy(update={"value": checked.value}), place.key("answer"))
        if checked.problem:
            remark = f"The user gave the result {to_text(answer.value)}, which is not valid: {checked.problem}."
            self._work.steps.append(Step(0, remark=remark))
            return None
        grounding = self._evidence.trace(without_ratings(checked.value, question.result_schema))
        return Finished(checked.value, with_doubts(grounding, self._work.inputs))


def _history(messages: Sequence[Message]) -> Iterator[tuple[Place, Call | Question, Observation | None]]:
    """Calls, with any result, and other questions, in order. Reads count only as far as they led up to one of those."""
    results = {m.place.path: m.payload for m in messages if isinstance(m.payload, Observation)}
    # An intent lies in a try of its call.
    begun = {m.place.path.rpartition("/")[0] for m in messages if isinstance(m.payload, Intent)}
    begun |= {m.place.path for m in messages if isinstance(m.payload, Question)}
    reads: list[tuple[Place, Call, Observation]] = []
    for message in messages:
        payload, place = message.payload, message.place
        result = results.get(place.path)
        if isinstance(payload, Call) and payload.edited_by:
            continue  # the call that it stands in for leads to it
        if isinstance(payload, Call) and not payload.guarded:
            reads += [(place, payload, result)] if result and result.status == "ok" else []
        elif (isinstance(payload, Call) and (result or place.path in begun)) or (
            isinstance(payload, Question) and not payload.action
        ):
            yield from reads
            reads.clear()
            yield place, payload, result
