"""Planning under a small model: it splits the request into goals, and code builds the graph from evidence."""

from collections.abc import Sequence

import anyio.to_thread

from orchestrator_agents.catalogue import Catalogue
from orchestrator_agents.classifier import guides
from orchestrator_agents.guided import routing
from orchestrator_agents.runtime import Runtime
from orchestrator_capabilities.terms import terms
from orchestrator_contracts.calls import Focus, Guide
from orchestrator_contracts.messages import Place
from orchestrator_contracts.plan import Plan, SpecialistTask, Task
from orchestrator_contracts.results import Failure, TaskResult
from orchestrator_contracts.selection import Routing, Selection, SpecialistCard

_CLOSEST = 3


async def route(runtime: Runtime, place: Place, selection: Selection, goals: list[str]) -> Plan:
    evidence = await _evidence(runtime, place, selection, goals)
    return Plan(tasks=list(routing.build(goals, evidence)))


async def reroute(
    runtime: Runtime, place: Place, selection: Selection, results: Sequence[TaskResult]
) -> Plan | Failure:
    """Give each failed goal to another specialist whose data holds most of it, and try again what then can run."""
    failed = [result for result in results if result.status == "failed"]
    evidence = await _evidence(runtime, place, selection, [result.goal for result in failed])
    tasks: list[Task] = []
    for result, found in zip(failed, evidence, strict=True):
        if agent := routing.second_choice(result.goal, found, result.agent):
            tasks.append(SpecialistTask(id=result.id, agent=agent, goal=result.goal, needs=result.needs))
    runnable = {task.id for task in tasks} | {result.id for result in results if result.status == "completed"}
    for result in results:
        if result.status == "skipped" and runnable.issuperset(result.needs):
            tasks.append(SpecialistTask(id=result.id, agent=result.agent, goal=result.goal, needs=result.needs))
            runnable.add(result.id)
    if not tasks:
        return Failure(cause="gave_up", detail="No other specialist's data holds what is missing.")
    return Plan(tasks=tasks, replaces=[task.id for task in tasks])


async def _evidence(runtime: Runtime, place: Place, selection: Selection, goals: list[str]) -> list[dict[str, Guide]]:
    def gather() -> Routing:
        return Routing(
            evidence=[{s.name: _held(runtime.catalogue, s, goal) for s in selection.specialists} for goal in goals]
        )

    async def look() -> Routing:
        return await anyio.to_thread.run_sync(gather, abandon_on_cancel=True)

    return (await runtime.journal.once(place.gets("routing", "classifier"), look)).evidence


def _held(catalogue: Catalogue, specialist: SpecialistCard, goal: str) -> Guide:
    """What a specialist's data holds of a goal. For one with no data, what its descriptions hold."""
    names = catalogue.rank_capabilities(goal, specialist)[:_CLOSEST]
    found = guides(catalogue, names, Focus(goal=goal, guided=True))
    best = max(found.values(), key=lambda guide: len(guide.matched), default=Guide())
    words = set(best.matched)
    if not (found and specialist.name in routing.BUILT_IN):
        manuals = [catalogue.capabilities[name].manual for name in names if name not in found]
        words |= set(terms(" ".join([specialist.description, *(f"{m.name} {m.description}" for m in manuals)])))
    matched = [term for term in dict.fromkeys(terms(goal)) if term in words]
    return Guide(notes=best.notes, matched=matched, opening=best.opening)
