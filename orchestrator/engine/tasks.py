"""Performs one task of a plan, in any of its three forms: for a specialist, a direct call, or a fan-out."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import anyio

from orchestrator.engine.across_versions import Carrier
from orchestrator.engine.aggregator import outline
from orchestrator.engine.branches import branches_of, held_back, is_for_each_item, ruled_out
from orchestrator.engine.delegation import Delegation, is_delegated
from orchestrator.engine.outcomes import ended, finished_part, merged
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
from orchestrator_contracts.canonical import abridged
from orchestrator_contracts.cuts import still_cut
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
from orchestrator_contracts.results import Failure, TaskResult
from orchestrator_contracts.selection import Assignment, Selection

_ITEM_SOURCES = 3
_LITERAL = TaskResult(id=ITEM, agent="plan", goal="", status="completed")


class Performer:
    """Of one revision of the plan. `results` begins with those of the revisions before it."""

    def __init__(self, session: Session, results: Mapping[str, TaskResult], statements: Sequence[Fact]) -> None:
        self._session = session
        self._journal = session.journal
        self._results = ChainMap({name: finished_part(result) for name, result in results.items()}, cast(Any, results))
        self._statements = statements
        self._slots = anyio.Semaphore(session.request.limits.concurrency, fast_acquire=True)

    async def perform(self, task: Task, item: TaskResult | None = None) -> TaskResult | Waiting:
        """With `item`, perform one item of a fan-out."""
        address = _place(task).sends("result", "aggregator")
        if isinstance(recorded := self._journal.settled(address.key), TaskResult):
            return recorded
        needs = {name: self._results[name] for name in needs_of(task) if name in self._results}
        needs |= {ITEM: item} if item else {}
        held = held_back(task, needs)
        outcome = held or await self._attempt(task, {name: need for name, need in needs.items() if not need.not_taken})
        if isinstance(outcome, Waiting):
            return outcome
        known: dict[str, object] = {"branches": branches_of(task, needs, runs=not held)}
        if item:
            about = item.value if item.status == "completed" else item.item
            known |= {"item": about, "needs": [need.id for need in needs.values() if need.id != ITEM]}
        if isinstance(outcome, Finished) and (document := self._document(task)):
            sources = list(dict.fromkeys([Source(name=document.name), *outcome.grounding.sources]))
            outcome = replace(outcome, grounding=outcome.grounding.model_copy(update={"sources": sources}))
        if isinstance(assignment := self._journal.find(_place(task).key("assignment")), Assignment):
            known["goal"] = assignment.goal
        blank = outline(task).model_copy(update=known)
        return self._journal.say(
            address, merged(blank, outcome) if isinstance(outcome, list) else ended(blank, outcome)
        )

    async def _attempt(self, task: Task, inputs: dict[str, TaskResult]) -> Finished | Halt | list[TaskResult]:
        values = {REQUEST: self._session.request.text} | {name: result.value for name, result in inputs.items()}
        try:
            _check_whole(task.when, inputs)
            if verdict := ruled_out(task, inputs, values):
                return verdict
            if task.for_each is not None:
                return await self._fan_out(task, inputs, values)
            _check_whole(task.params if isinstance(task, DirectCall) else None, inputs)
            if task.asked == "":  # a look-up would try to work what its condition tested into its query
                inputs = {n: inputs[n] for n in needs_of(task.model_copy(update={"when": None})) if n in inputs}
            return await self._perform_one(task, inputs, values)
        except UnresolvedReference as error:
            return Failure(cause="reference", detail=f"The reference {error}.")
        except CapabilityError as error:
            return Failure(cause="reference", detail=str(error))

    async def _perform_one(self, task: Task, inputs: dict[str, TaskResult], values: dict[str, Json]) -> Finished | Halt:
        goal = in_full = interpolate(task.goal, values) or outline(task).goal
        if document := self._document(task):
            stand_in = in_place_of_document(document.name, alone=is_reference(task.goal.strip()))
            goal = interpolate(task.goal, values | {REQUEST: stand_in}) or goal
        async with self._slots:
            place = _place(task)
            address = Address(place.key("assignment"), "planner", place.agent, task.id)
            handed = {name if name == r.id else f"item of {r.id}": abridged(r.value) for name, r in inputs.items()}
            assignment = Assignment(goal=goal, needs=[r.id for r in inputs.values()], inputs=handed)
            goal = self._journal.say(address, assignment).goal
            output = task.output if isinstance(task, SpecialistTask) else None
            work = Work(goal, list(inputs.values()), in_full, document, output)
            evidence = self._evidence(task, goal, inputs)
            if isinstance(task, SpecialistTask) and is_delegated(self._session, task):
                return await Delegation(self._session, task, work, evidence).run()
            place = Restart(self._session.past.restarts).within(place)
            if outcome := await Carrier(self._session, place, work, evidence).carry():
                return outcome
            if isinstance(task, DirectCall):
                called = work.steps[-1].calls[0] if work.steps else await self._call(task, place, values, evidence)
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

    async def _call(self, task: DirectCall, place: Place, values: dict[str, Json], evidence: Evidence) -> Called | Halt:
        capability = self._session.catalogue.capabilities.get(task.action)
        params = cast(JsonObject, resolve(task.params, values, capability.embed if capability else None))
        proposed = ProposedCall(action=task.action, params=params)
        allowed, origins = self._session.catalogue.capabilities, evidence.origins(capability, params)
        return await self._session.call(place.child("call1"), proposed, allowed, origins)

    async def _fan_out(
        self, task: Task, inputs: dict[str, TaskResult], values: dict[str, Json]
    ) -> list[TaskResult] | Halt:
        listed = next((name for name in referenced(task.for_each) if name in inputs), "")
        items = _items(task, inputs, values, listed)
        _check_whole(task.params if isinstance(task, DirectCall) else None, inputs)
        if len(items) > (limit := self._session.request.limits.fan_out):
            return Failure(cause="reference", detail=f"{len(items):,} items are too many (limits.fan_out is {limit}).")
        # Each item's task gets its own item, not the whole list.
        needs = [name for name in task.needs if name in inputs and name != listed]
        changes = {"for_each": None, "needs": needs, "when": task.when if is_for_each_item(task) else None}
        outcomes: list[TaskResult | Waiting] = [Waiting()] * len(items)

        async def perform_item(index: int, item: TaskResult) -> None:
            outcomes[index] = await self.perform(task.model_copy(update=changes | {"id": f"{task.id}[{index}]"}), item)

        async with anyio.create_task_group() as group:
            for index, item in enumerate(items):
                group.start_soon(perform_item, index, item)
        finished = [outcome for outcome in outcomes if isinstance(outcome, TaskResult)]
        return finished if len(finished) == len(items) else Waiting()

    def _evidence(self, task: Task, goal: str, inputs: dict[str, TaskResult]) -> Evidence:
        facts = [*self._statements]
        # A planner's words are no source, but a plan that the user gave is part of the request.
        if self._session.request.plan:
            written = [without_references(_written(task)), *(each.value for each in inputs.values() if each.id == ITEM)]
            facts.append(Fact(written, "request", [Source(name="plan")]))
        results = (each for each in inputs.values() if each.id != ITEM)
        facts += [Fact(each.value, f"task/{each.id}/result", each.sources, result=each) for each in results]
        return Evidence(goal, facts)


def _place(task: Task) -> Place:
    return Place.of_task(task.id, task.agent if isinstance(task, SpecialistTask) else "engine")


def _written(task: Task) -> Json:
    return [task.goal, task.params if isinstance(task, DirectCall) else None]


def _items(task: Task, inputs: dict[str, TaskResult], values: dict[str, Json], listed: str) -> list[TaskResult]:
    """Each as a result. After another fan-out they are its items, so one that failed holds back only its follower."""
    origin = inputs.get(listed, _LITERAL)
    found = resolve(task.for_each, values)
    if not isinstance(found, list):
        raise UnresolvedReference(f"{task.for_each} is not a list")
    if origin.items and found is origin.value:
        items = origin.items
    else:
        _check_whole(task.for_each, inputs)
        written = task.for_each if isinstance(task.for_each, list) else [task.for_each] * len(found)
        origins = (next((inputs[name] for name in referenced(each) if name in inputs), _LITERAL) for each in written)
        items = [
            o.model_copy(update={"value": v, "cut": None, "items": []}) for o, v in zip(origins, found, strict=True)
        ]
    return [
        i.model_copy(update={"goal": "The item for this task", "sources": i.sources[:_ITEM_SOURCES]}) for i in items
    ]


def _check_whole(taken: Json, inputs: dict[str, TaskResult]) -> None:
    """A condition, a fan-out or a direct call has no model to notice a cut, so it never starts on one."""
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
    return Finished(observation.value, grounding, observation.note, observation.cut, observation.formats)
