"""Gives a specialist to each task that a plan left unassigned, by classifying its goal."""

from collections.abc import Sequence

import anyio
import anyio.to_thread

from orchestrator_agents import classifier
from orchestrator_agents.ask import Form, ask
from orchestrator_agents.catalogue import Catalogue
from orchestrator_agents.guided.worked import job
from orchestrator_agents.runtime import Runtime
from orchestrator_agents.specialist import is_built_in
from orchestrator_contracts.calls import Focus
from orchestrator_contracts.canonical import one_line
from orchestrator_contracts.messages import Place
from orchestrator_contracts.model import ModelCard, Prompt
from orchestrator_contracts.plan import UNASSIGNED, Plan, SpecialistTask, Task
from orchestrator_contracts.results import Failure, TaskResult
from orchestrator_contracts.selection import Selection


async def assign(runtime: Runtime, place: Place, plan: Plan, results: Sequence[TaskResult]) -> Plan | Failure:
    """`results` are those of earlier plans. A goal keeps its specialist, unless that one failed."""
    goals = {task.id: task.goal for task in plan.tasks}
    tasks: list[Task] = []
    for task in plan.tasks:
        if isinstance(task, SpecialistTask) and task.agent == UNASSIGNED:
            tried = [result for result in results if result.goal == task.goal]
            agent: str | Failure | None = next((each.agent for each in tried if each.status != "failed"), None)
            here = Place(place.key(f"assign/{task.id}"), "classifier")
            earlier = [goals[need] for need in task.needs if need in goals]
            agent = agent or await _choose(runtime, here, task.goal, earlier, {each.agent for each in tried})
            if isinstance(agent, Failure):
                return agent
            task = task.model_copy(update={"agent": agent})
        tasks.append(task)
    return plan.model_copy(update={"tasks": tasks})


async def _choose(runtime: Runtime, place: Place, goal: str, earlier: list[str], failed: set[str]) -> str | Failure:
    def shortlist() -> Selection:
        catalogue = runtime.catalogue
        names = [name for name in catalogue.rank_specialists(goal) if name not in failed][
            : runtime.request.limits.shown
        ]
        return Selection(
            specialists=[catalogue.specialists[name] for name in names],
            manuals=[],
            models=[],
            categories={name: _about(catalogue, name, Focus(goal=goal, guided=True)) for name in sorted(names)},
            classifiers=runtime.cards("classifier"),
        )

    shown = await runtime.journal.once(
        place.sends("shortlist", "planner"), lambda: anyio.to_thread.run_sync(shortlist, abandon_on_cancel=True)
    )
    if not shown.specialists:
        return Failure(cause="gave_up", detail="No specialist is left to try.")

    def prompt(card: ModelCard, squeeze: int) -> Prompt:
        asked = job("assign").asking(categories=shown.categories, earlier=earlier, goal=goal)
        return job("assign").prompt("classification", classifier.schema(shown.categories, 1), asked)

    picked: list[str] | Failure = []
    if len(shown.specialists) > 1:
        picked = await ask(runtime, place, Form(prompt, classifier.reader(shown.categories)), shown.classifiers)
    return picked[0] if picked and not isinstance(picked, Failure) else shown.specialists[0].name


def _about(catalogue: Catalogue, name: str, focus: Focus) -> str:
    """What a built-in specialist does is in the prompt's fixed start, so it is told by what its data holds."""
    specialist = catalogue.specialists[name]
    if not is_built_in(specialist):
        return one_line(specialist.description, 300)
    return " ".join(
        guide.gist for guide in classifier.guides(catalogue, catalogue.allowance(specialist), focus).values()
    )
