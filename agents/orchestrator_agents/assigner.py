"""Gives each task of a draft its specialist. Search shortlists, and a model picks if several are left."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, field

import anyio.to_thread

from orchestrator_agents import classifier
from orchestrator_agents.ask import Form, ask
from orchestrator_agents.catalogue import Catalogue
from orchestrator_agents.guided.worked import job
from orchestrator_agents.runtime import Runtime
from orchestrator_agents.specialist import is_built_in
from orchestrator_capabilities.terms import terms
from orchestrator_contracts.calls import Focus, Guide
from orchestrator_contracts.canonical import one_line
from orchestrator_contracts.figures import figures
from orchestrator_contracts.messages import Place
from orchestrator_contracts.model import ModelCard, Prompt
from orchestrator_contracts.plan import Plan, Task
from orchestrator_contracts.results import Failure, TaskResult
from orchestrator_contracts.selection import Selection

KINDS = {"data": "analyst", "rule": "researcher", "math": "calculator", "act": "writer"}
"""What a planner that is shown no specialists can say of a task, and the built-in specialist for each."""


@dataclass(frozen=True)
class Draft:
    plan: Plan
    kinds: Mapping[str, str] = field(default_factory=dict)
    """Of the tasks that have no specialist yet, by id."""


async def assign(runtime: Runtime, place: Place, draft: Draft, results: Sequence[TaskResult]) -> Plan | Failure:
    """`results` are those of earlier plans. A goal keeps its specialist, unless that one failed."""
    tasks: list[Task] = []
    for task in draft.plan.tasks:
        if task.id in draft.kinds:
            tried = [result for result in results if result.goal == task.goal]
            agent: str | Failure | None = next((each.agent for each in tried if each.status != "failed"), None)
            here = Place(place.key(f"assign/{task.id}"), "classifier")
            agent = agent or await _choose(runtime, here, task, draft.kinds[task.id], {each.agent for each in tried})
            if isinstance(agent, Failure):
                return agent
            task = task.model_copy(update={"agent": agent})
        tasks.append(task)
    return draft.plan.model_copy(update={"tasks": tasks})


async def _choose(runtime: Runtime, place: Place, task: Task, kind: str, failed: set[str]) -> str | Failure:
    def select() -> Selection:
        catalogue = runtime.catalogue
        ranked = [name for name in catalogue.rank_specialists(task.goal) if name not in failed]
        built_in = [name for name in ranked if is_built_in(catalogue.specialists[name])]
        guides = {
            name: guide for name in built_in if name != "calculator" and (guide := _guide(catalogue, name, task.goal))
        }
        kept = _likeliest(task, KINDS[kind], built_in, guides)
        names = [*kept, *(name for name in ranked if name not in built_in)][: runtime.request.limits.shown]
        names = names or ([] if failed else ranked[:1])
        about = {name: one_line(catalogue.specialists[name].description, 300) for name in sorted(names)}
        return Selection(
            specialists=[catalogue.specialists[name] for name in names],
            manuals=[],
            guides=guides,
            models=[],
            categories=about | {name: guides[name].gist for name in names if name in guides and guides[name].gist},
            classifiers=runtime.cards("classifier"),
        )

    async def search() -> Selection:
        return await anyio.to_thread.run_sync(select, abandon_on_cancel=True)

    def prompt(card: ModelCard, squeeze: int) -> Prompt:
        asked = job("assign").asking(categories=shown.categories, goal=task.goal)
        return job("assign").prompt("classification", classifier.schema(shown.categories, 1), asked)

    shown = await runtime.journal.once(place.sends("shortlist", "planner"), search)
    if not shown.specialists:
        return Failure(cause="gave_up", detail="No other specialist is likely to do better.")
    picked: list[str] | Failure = []
    if len(shown.specialists) > 1:
        picked = await ask(runtime, place, Form(prompt, classifier.reader(shown.categories)), shown.classifiers)
    return picked[0] if picked and not isinstance(picked, Failure) else shown.specialists[0].name


def _guide(catalogue: Catalogue, name: str, goal: str) -> Guide | None:
    allowed = catalogue.allowance(catalogue.specialists[name])
    found = classifier.guides(catalogue, allowed, Focus(goal=goal, guided=True)).values()
    return next((Guide(gist=guide.gist, matched=guide.matched) for guide in found), None)


def _likeliest(task: Task, meant: str, available: list[str], guides: Mapping[str, Guide]) -> list[str]:
    """Among the built-in specialists, the planner's word stands, unless other data holds clearly more of the goal.

    The planner has seen no file, and a small model that is shown what each holds chooses worse than this count does.
    """
    held = {name: len(guide.matched) for name, guide in guides.items()}
    best = max(held, key=lambda name: (held[name], name == meant, name == "analyst"), default="")
    if meant == "calculator" and meant in available:
        # A figure that it lacks is a rate in the documents, which it looks up itself, or else a total of the tables'.
        in_tables = "analyst" in held and held["analyst"] >= held.get("researcher", 0) + (held[best] > 1)
        return [meant if has_two_figures(task.goal, task.needs) or not in_tables else "analyst"]
    if meant in held and held[best] < held[meant] + 2 and held[meant] * 2 >= len(set(terms(task.goal))):
        best = meant
    return [name for name in (best, "writer" if meant == "writer" else "") if name in available]


def has_two_figures(goal: str, inputs: Sized) -> bool:
    return len(inputs) + len(figures(goal)) > 1
