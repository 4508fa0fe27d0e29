"""Planning under a small model: code cuts the request into clauses, and builds the graph from evidence."""

import re
from collections.abc import Sequence

import anyio.to_thread

from orchestrator_agents.catalogue import Catalogue
from orchestrator_agents.classifier import guides
from orchestrator_agents.guided import routing
from orchestrator_agents.guided.clauses import clauses
from orchestrator_agents.guided.functions import relevance
from orchestrator_agents.guided.goals import ANALYST, BUILT_IN, CALCULATOR, Holdings
from orchestrator_agents.runtime import Runtime
from orchestrator_capabilities.tables.wording import ASIDES
from orchestrator_capabilities.terms import terms
from orchestrator_contracts.calls import Focus, Guide
from orchestrator_contracts.messages import Place
from orchestrator_contracts.plan import Plan, SpecialistTask, Task
from orchestrator_contracts.references import escaped
from orchestrator_contracts.rendering import labelled
from orchestrator_contracts.results import Failure, TaskResult
from orchestrator_contracts.selection import Routing, Selection, SpecialistCard

MAX_CHARS = 10_000
MAX_CLAUSES = 100
_CLOSEST = 5


async def route(runtime: Runtime, place: Place, selection: Selection, request: str) -> Plan | Failure:
    request = re.sub(r"\s{3,}", lambda gap: "\n\n" if "\n" in gap[0] else " ", request)
    parts = clauses(request) if len(request) <= MAX_CHARS else []
    if not 0 < len(parts) <= MAX_CLAUSES:
        advice = "Ask for less at once, put long material in a file, or name a larger model."
        return Failure(
            cause="gave_up",
            detail=f"A small model takes {MAX_CHARS:,} characters and {MAX_CLAUSES} clauses at most. {advice}",
        )
    said = [labelled(clause.text, "") for clause in parts]
    goals = [
        Focus(goal=ASIDES.sub("", part.text), facts=said[max(n - 2, 0) : n], guided=True)
        for n, part in enumerate(parts)
    ]
    evidence = await _evidence(runtime, place, selection, goals)
    return Plan(tasks=list(routing.build(request, parts, evidence)))


async def reroute(
    runtime: Runtime, place: Place, selection: Selection, results: Sequence[TaskResult]
) -> Plan | Failure:
    """Give each failed goal to another specialist whose data holds most of it, and try again what then can run."""
    failed = [result for result in results if result.status == "failed"]
    evidence = await _evidence(runtime, place, selection, [Focus(goal=result.goal, guided=True) for result in failed])
    tasks: list[Task] = []
    for result, found in zip(failed, evidence, strict=True):
        if agent := routing.second_choice(result.goal, found, result.agent):
            tasks.append(SpecialistTask(id=result.id, agent=agent, goal=escaped(result.goal), needs=result.needs))
    runnable = {task.id for task in tasks} | {result.id for result in results if result.status == "completed"}
    for result in results:
        if result.status == "skipped" and runnable.issuperset(result.needs):
            tasks.append(
                SpecialistTask(id=result.id, agent=result.agent, goal=escaped(result.goal), needs=result.needs)
            )
            runnable.add(result.id)
    if not tasks:
        return Failure(cause="gave_up", detail="No other specialist's data holds what is missing.")
    return Plan(tasks=tasks, replaces=[task.id for task in tasks])


async def _evidence(runtime: Runtime, place: Place, selection: Selection, goals: list[Focus]) -> list[Holdings]:
    def gather() -> Routing:
        return Routing(evidence=[_held(runtime.catalogue, selection.specialists, goal) for goal in goals])

    async def look() -> Routing:
        return await anyio.to_thread.run_sync(gather, abandon_on_cancel=True)

    return (await runtime.journal.once(place.gets("routing", "classifier"), look)).evidence


def _held(catalogue: Catalogue, specialists: list[SpecialistCard], focus: Focus) -> Holdings:
    """What each specialist's data holds of a goal. For one with no data, what its descriptions hold."""
    closest = {each.name: catalogue.rank_capabilities(focus.goal, each)[:_CLOSEST] for each in specialists}
    own = dict.fromkeys(name for names in closest.values() for name in names if name not in catalogue.built_in)
    function = next(iter(relevance(focus.goal, [catalogue.capabilities[name].manual for name in own])), "")
    evidence = {}
    for specialist in specialists:
        names = closest[specialist.name]
        # The calculator would take the figures of earlier questions for those of their answers.
        found = guides(
            catalogue, names, focus.model_copy(update={"facts": []}) if specialist.name == CALCULATOR else focus
        )
        best = max(found.values(), key=lambda guide: len(guide.matched), default=Guide())
        words = set(best.matched)
        if function in names or not (found and specialist.name in BUILT_IN):
            manuals = [catalogue.capabilities[name].manual for name in names if name not in found]
            description = "" if specialist.name in BUILT_IN else specialist.description
            words |= set(terms(" ".join([description, *(f"{m.name} {m.description}" for m in manuals)])))
        evidence[specialist.name] = Guide(
            notes=best.notes,
            matched=[term for term in dict.fromkeys(terms(focus.goal)) if term in words],
            opening=best.opening if specialist.name != CALCULATOR or not best.parameters else None,
            subject=function if function in names else best.subject * (specialist.name == ANALYST),
            acts=function in names and catalogue.capabilities[function].manual.effect != "read",
            measure=best.measure,
            doubt=best.doubt,
        )
    return evidence
