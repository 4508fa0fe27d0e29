"""Performs one task of a plan, in any of its three forms: for a specialist, a direct call, or a fan-out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

import anyio

from orchestrator.engine.across_versions import Carrier
from orchestrator.engine.aggregator import outline
from orchestrator.engine.session import Session
from orchestrator_agents.executor.executor import Executor
from orchestrator_agents.executor.history import Work
from orchestrator_agents.executor.result import Finished
from orchestrator_agents.grounding.evidence import Evidence, with_doubts
from orchestrator_agents.grounding.facts import Fact
from orchestrator_agents.prompts.fences import in_place_of_document
from orchestrator_agents.runtime import Called, Halt, Waiting
from orchestrator_contracts.base import Json, JsonObject
from orchestrator_contracts.calls import Source
from orchestrator_contracts.cuts import inherited, still_cut
from orchestrator_contracts.decision import ProposedCall
from orchestrator_contracts.errors import CapabilityError
from orchestrator_contracts.graph import needs_of
from orchestrator_contracts.messages import Address, Place, Restart
from orchestrator_contracts.plan import DirectCall, SpecialistTask, Task
from orchestrator_contracts.references import (
    ITEM,
    REQUEST,
    UnresolvedReference,
    interpolate,
    is_reference,
    referenced,
    resolve,
    without_references,
)
from orchestrator_contracts.results import Failure, Grounding, TaskResult
from orchestrator_contracts.selection import Assignment, Selection

_ITEM_SOURCES = 3


class Performer:
    def __init__(self, session: Session, results: Mapping[str, TaskResult], statements: Sequence[Fact]) -> None:
        self._session = session
        self._journal = session.journal
        self._results = results
        self._statements = statements
        self._slots = anyio.Semaphore(session.request.limits.concurrency, fast_acquire=True)

    async def perform(self, task: Task, item: TaskResult | None = None) -> TaskResult | Waiting:
        """With `item`, perform one item of a fan-out."""
        blank = outline(task)
        if item:
            blank = blank.model_copy(update={"needs": [item.id if name == ITEM else name for name in blank.needs]})
        address = _place(task).sends("result", "aggregator")
        if isinstance(recorded := self._journal.settled(address.key), TaskResult):
            return recorded
        inputs = {name: self._results[name] for name in needs_of(task) if name in self._results}
        inputs |= {ITEM: item} if item else {}
        if blocked := next((result for result in inputs.values() if result.status != "completed"), None):
            return self._journal.say(address, _ended(blank, _skipped(blocked)))
        outcome: Finished | Halt | list[TaskResult]
        try:
            _check_whole(task, inputs)
            outcome = await (self._fan_out(task, inputs) if task.for_each else self._perform_one(task, inputs))
        except UnresolvedReference as error:
            outcome = Failure(cause="reference", detail=f"The reference {error}.")
        except CapabilityError as error:
            outcome = Failure(cause="reference", detail=str(error))
        if isinstance(outcome, Waiting):
            return outcome
        if isinstance(outcome, Finished) and (document := self._document(task)):
            sources = list(dict.fromkeys([Source(name=document.name), *outcome.grounding.sources]))
            outcome = replace(outcome, grounding=outcome.grounding.model_copy(update={"sources": sources}))
        if isinstance(assignment := self._journal.find(_place(task).key("assignment")), Assignment):
            blank = blank.model_copy(update={"goal": assignment.goal})
        return self._journal.say(
            address, _merged(blank, outcome) if isinstance(outcome, list) else _ended(blank, outcome)
        )

    async def _perform_one(self, task: Task, inputs: dict[str, TaskResult]) -> Finished | Halt:
        values = {REQUEST: self._session.request.text} | {name: result.value for name, result in inputs.items()}
        goal = in_full = interpolate(task.goal, values) or outline(task).goal
        if document := self._document(task):
            stand_in = in_place_of_document(document.name, alone=is_reference(task.goal.strip()))
            goal = interpolate(task.goal, values | {REQUEST: stand_in}) or goal
        async with self._slots:
            place = _place(task)
            address = Address(place.key("assignment"), "planner", place.agent, task.id)
            goal = self._journal.say(address, Assignment(goal=goal, needs=[r.id for r in inputs.values()])).goal
            work, evidence = Work(goal, list(inputs.values()), in_full, document), self._evidence(task, goal, inputs)
            place = Restart(self._session.past.restarts).within(place)
            if outcome := await Carrier(self._session, place, work, evidence).carry():
                return outcome
            if isinstance(task, DirectCall):
                called = work.steps[-1].calls[0] if work.steps else await self._call(task, place, values)
                return _result_of_call(called, work, evidence) if isinstance(called, Called) else called
            return await self._execute(task, place, work, evidence)

    def _document(self, task: Task) -> Source | None:
        """A request that is a document goes to the tasks that refer to it, and to all that a planner made of it."""
        request = self._session.request
        if request.document and (not request.plan or REQUEST in referenced(_written(task))):
            return Source(name=request.document, excerpt=request.text)
        return None

    async def _execute(self, task: SpecialistTask, place: Place, work: Work, evidence: Evidence) -> Finished | Halt:
        shown = self._journal.find(place.key("shortlist"))
        specialists = self._session.catalogue.specialists
        specialist = shown.specialists[0] if isinstance(shown, Selection) else specialists.get(task.agent)
        if not specialist:
            return Failure(cause="call", detail=f"The specialist '{task.agent}' is no longer loaded.")
        return await Executor(self._session, place, specialist, work, evidence).run()

    async def _call(self, task: DirectCall, place: Place, values: dict[str, Json]) -> Called | Halt:
        capability = self._session.catalogue.capabilities.get(task.action)
        params = cast(JsonObject, resolve(task.params, values, capability.embed if capability else None))
        proposed = ProposedCall(action=task.action, params=params)
        return await self._session.call(place.child("call1"), proposed, self._session.catalogue.capabilities)

    async def _fan_out(self, task: Task, inputs: dict[str, TaskResult]) -> list[TaskResult] | Halt:
        items = resolve(task.for_each, {name: result.value for name, result in inputs.items()})
        if not isinstance(items, list):
            raise UnresolvedReference(f"{task.for_each} is not a list")
        if len(items) > (limit := self._session.request.limits.fan_out):
            return Failure(cause="reference", detail=f"{len(items):,} items are too many (limits.fan_out is {limit}).")
        # Each item's task gets its own item, not the whole list.
        listed = inputs[referenced(task.for_each)[0]]
        needs = [name for name in task.needs if name != listed.id]
        outcomes: list[TaskResult | Waiting] = [Waiting()] * len(items)

        async def perform_item(index: int, value: Json) -> None:
            single = task.model_copy(update={"id": f"{task.id}[{index}]", "for_each": None, "needs": needs})
            origin = listed.items[index] if listed.items and items is listed.value else listed
            changes = {"value": value, "goal": "The item for this task", "sources": origin.sources[:_ITEM_SOURCES]}
            item = origin.model_copy(update=changes | {"cut": None})
            outcomes[index] = await self.perform(single, item)

        async with anyio.create_task_group() as group:
            for index, value in enumerate(items):
                group.start_soon(perform_item, index, value)
        finished = [outcome for outcome in outcomes if isinstance(outcome, TaskResult)]
        return finished if len(finished) == len(items) else Waiting()

    def _evidence(self, task: Task, goal: str, inputs: dict[str, TaskResult]) -> Evidence:
        facts = [*self._statements]
        # A planner's words are no source, but a plan that the user gave is part of the request.
        if self._session.request.plan:
            facts.append(Fact(without_references(_written(task)), "request", [Source(name="plan")]))
        facts += [Fact(each.value, f"task/{each.id}/result", each.sources, result=each) for each in inputs.values()]
        return Evidence(goal, facts)


def _place(task: Task) -> Place:
    return Place.of_task(task.id, task.agent if isinstance(task, SpecialistTask) else "engine")


def _written(task: Task) -> Json:
    return [task.goal, task.params if isinstance(task, DirectCall) else None]


def _check_whole(task: Task, inputs: dict[str, TaskResult]) -> None:
    """A fan-out or a direct call has no model to notice a cut, so it never starts on one."""
    taken: Json = [task.for_each, task.params if isinstance(task, DirectCall) else None]
    cuts = {name: cut for name in referenced(taken) if name in inputs and (cut := inputs[name].cut)}
    for name, cut in cuts.items():
        if cut in still_cut(cuts.values()) and (not cut.end_only or name in referenced(taken, by_index=False)):
            raise UnresolvedReference(
                f"to {name} is to only part of the data, so no call was made. {cut.reason} "
                f"Narrow {name}, or split it into tasks whose results are whole"
            )


def _result_of_call(called: Called, work: Work, evidence: Evidence) -> Finished | Failure:
    observation = called.observation
    if observation.status != "ok":
        return Failure(cause="person" if observation.status == "denied" else "call", detail=observation.error or "")
    grounding = with_doubts(evidence.trace_result(called), work.inputs)
    return Finished(observation.value, grounding, observation.note, observation.cut)


def _skipped(need: TaskResult) -> Failure:
    if need.status == "cancelled":
        return Failure(cause="cancelled", detail=need.error or "")
    # Passed on as it is, so that the end of a chain names the task that failed.
    detail = need.error if need.status == "skipped" else f"It needs {need.id}, which failed."
    return Failure(cause="need", detail=detail or "")


def _ended(blank: TaskResult, outcome: Finished | Failure) -> TaskResult:
    if isinstance(outcome, Finished):
        changes = {"status": "completed", "value": outcome.value, "note": outcome.note, "cut": outcome.cut}
        changes |= dict(outcome.grounding)
    else:
        status = {"need": "skipped", "cancelled": "cancelled"}.get(outcome.cause, "failed")
        changes = {"status": status, "error": outcome.detail, "cause": outcome.cause}
    return blank.model_copy(update=changes)


def _merged(blank: TaskResult, items: list[TaskResult]) -> TaskResult:
    """A fan-out's value is its items' values. It completes only if they all do."""
    blank = blank.model_copy(update={"items": items})
    if failed := [item for item in items if item.status != "completed"]:
        detail = f"{len(failed)} of {len(items)} items did not complete. {failed[0].id}: {failed[0].error}"
        return _ended(blank, Failure(cause=failed[0].cause or "call", detail=detail))
    verdicts = [item.grounded for item in items if item.grounded is not None]
    grounding = Grounding(
        grounded=all(verdicts) if verdicts else None,
        figures=[claim for item in items for claim in item.figures],
        sources=list(dict.fromkeys(source for item in items for source in item.sources)),
        conflicts=list(dict.fromkeys(conflict for item in items for conflict in item.conflicts)),
        doubts=list(dict.fromkeys(doubt for item in items for doubt in item.doubts)),
    )
    cut = inherited(item.cut for item in items)
    return _ended(blank, Finished([item.value for item in items], grounding, cut=cut))
