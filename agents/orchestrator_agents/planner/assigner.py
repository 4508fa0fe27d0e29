"""Gives each task of a draft its specialist. Search shortlists, and a model picks if several are left."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

import anyio.to_thread

from orchestrator_agents import classifier
from orchestrator_agents.asking.ask import Form, ask
from orchestrator_agents.asking.worked_turns import job
from orchestrator_agents.grounding.facts import has_two_figures
from orchestrator_agents.planner.comparisons import with_comparisons
from orchestrator_agents.planner.coverage import with_subjects
from orchestrator_agents.planner.lookups import with_lookups
from orchestrator_agents.runtime import Runtime
from orchestrator_agents.specialists.catalogue import ACCOUNTANT, Catalogue
from orchestrator_agents.specialists.specialist import is_built_in
from orchestrator_capabilities.text.terms import terms
from orchestrator_contracts.base import JsonObject
from orchestrator_contracts.calls import Focus, Guide
from orchestrator_contracts.canonical import one_line, to_text
from orchestrator_contracts.figures import figures
from orchestrator_contracts.graph import needs_of
from orchestrator_contracts.messages import Place
from orchestrator_contracts.model import ModelCard, Prompt
from orchestrator_contracts.plan import Plan, SpecialistTask, Task
from orchestrator_contracts.results import Failure, TaskResult
from orchestrator_contracts.selection import Selection

KINDS = {"data": "analyst", "rule": "researcher", "math": "calculator", "act": "writer"}
"""What a planner that is shown no specialists can say of a task, and the built-in specialist for each."""


@dataclass(frozen=True)
class Draft:
    plan: Plan
    kinds: dict[str, str] = field(default_factory=dict)
    """Of the tasks that have no specialist yet, by id."""
    is_cut: bool = False
    """Whether a small model cut its goals from the request's words."""


@dataclass(frozen=True)
class _Vacancy:
    goal: str
    meant: str
    """The built-in specialist for the kind that the planner gave it."""
    earlier: list[str]
    """The goals of the tasks that it needs."""
    failed: set[str]
    """The specialists that have failed at it."""
    is_for_code: bool
    """Its value is to be tested or gone through, so it is a look-up."""


async def assign(runtime: Runtime, place: Place, draft: Draft, results: Sequence[TaskResult]) -> Plan | Failure:
    """`results` are those of earlier plans. A goal keeps its specialist, unless that one failed."""
    planned = with_subjects(await with_comparisons(runtime, place, draft.plan.tasks, draft.kinds), draft.kinds)
    goals = {task.id: task.goal for task in planned}
    tasks: list[Task] = []
    has_news = False
    for task in planned:
        if task.id in draft.kinds:
            tried = [result for result in results if result.goal == task.goal]
            agent = next((each.agent for each in tried if each.status != "failed" or each.finished_items), None)
            if not agent:
                earlier = [goals.get(need, "") for need in needs_of(task)]
                meant, failed = KINDS[draft.kinds[task.id]], {each.agent for each in tried}
                is_for_code = isinstance(task, SpecialistTask) and bool(task.output)
                vacancy = _Vacancy(task.goal, meant, earlier, failed, is_for_code)
                agent = await _choose(runtime, Place(place.key(f"assign/{task.id}"), "classifier"), vacancy)
                has_news |= bool(agent)
            task = task.model_copy(update={"agent": agent or tried[-1].agent})
        if draft.kinds.get(task.id) == "act" and isinstance(task, SpecialistTask):
            earlier = [goals.get(need, "") for need in needs_of(task)]
            tasks += await with_lookups(runtime, place.child(f"lookups/{task.id}"), task, earlier)
        else:
            tasks.append(task)
    if draft.kinds and not has_news:
        return Failure(cause="gave_up", detail="No other specialist is likely to do better.")
    return draft.plan.model_copy(update={"tasks": tasks})


async def _choose(runtime: Runtime, place: Place, vacancy: _Vacancy) -> str | None:
    async def search() -> Selection:
        return await anyio.to_thread.run_sync(_shortlist, runtime, vacancy, abandon_on_cancel=True)

    def prompt(card: ModelCard, squeeze: int) -> Prompt:
        asked = job("assign").asking(categories=shown.categories, goal=vacancy.goal)
        return job("assign").prompt("classification", classifier.schema(shown.categories, 1), asked)

    shown = await runtime.journal.once(place.sends("shortlist", "planner"), search)
    if not shown.specialists:
        return None
    picked: list[str] | Failure = []
    if len(shown.specialists) > 1:
        picked = await ask(runtime, place, Form(prompt, classifier.reader(shown.categories)), shown.classifiers)
    return picked[0] if picked and not isinstance(picked, Failure) else shown.specialists[0].name


def _shortlist(runtime: Runtime, vacancy: _Vacancy) -> Selection:
    """The likeliest of the built-in specialists, and the user's own. Blocking."""
    catalogue, shown = runtime.catalogue, runtime.request.limits.shown
    ranked = [name for name in catalogue.rank_specialists(vacancy.goal, shown) if name not in vacancy.failed]
    if vacancy.meant in vacancy.failed and _guide(catalogue, vacancy.meant, vacancy.goal).failed:
        ranked = []  # a passage about orders is no count of them
    if vacancy.is_for_code:
        ranked = [name for name in ranked if not _only_acts(catalogue, name)] or ranked
    built_in = [name for name in ranked if is_built_in(catalogue.specialists[name])]
    guides: dict[str, Guide] = {
        name: _guide(catalogue, name, vacancy.goal) for name in built_in if name in ("analyst", "researcher")
    }
    likeliest = [name for name in built_in if name == _likeliest(vacancy, guides)]
    if (
        likeliest
        and _reads_a_crosstab(vacancy, guides, likeliest[0])
        and is_built_in(catalogue.specialists[ACCOUNTANT])
    ):
        likeliest, guides = [ACCOUNTANT], guides | {ACCOUNTANT: guides["analyst"]}
    names = [*likeliest, *(name for name in ranked if name not in built_in)][:shown]
    names = _leaders(catalogue, names, vacancy, guides) if len(names) > 1 or vacancy.failed else names
    if not names and not vacancy.failed:
        names = [name for name in built_in if name != "writer"][:1] or ranked[:1]
    about = {name: one_line(catalogue.specialists[name].description, 300) for name in sorted(names)}
    return Selection(
        specialists=[catalogue.specialists[name] for name in names],
        manuals=[],
        guides=guides,
        models=[],
        categories=about | {name: guides[name].gist for name in names if name in guides and guides[name].gist},
        classifiers=runtime.cards("classifier"),
    )


def _leaders(catalogue: Catalogue, names: list[str], vacancy: _Vacancy, guides: Mapping[str, Guide]) -> list[str]:
    """Those that hold the most of the goal's words. A small model picks worse, so it only breaks ties."""
    asked, is_an_act = set(terms(vacancy.goal)), vacancy.meant == "writer"

    def held(name: str) -> float:
        card = catalogue.specialists[name]
        manuals = [catalogue.capabilities[each].manual for each in catalogue.allowance(card)]
        said = [
            [each.name, each.description, *cast(JsonObject, each.parameters.get("properties", {}))] for each in manuals
        ]
        about = to_text([card.description, said])
        count = len(guides[name].matched) if name in guides else len(asked.intersection(terms(about)))
        # The planner's word on whether it is a deed counts for more than one word.
        if is_an_act:
            return count + 1.5 * (count > 0 and any(manual.effect != "read" for manual in manuals))
        return count - 1.5 * _only_acts(catalogue, name)

    counts = {name: held(name) for name in names}
    # A function that holds none of its words may be in another language. But then it still needs a value to go on.
    if (vacancy.failed or max(counts.values()) > 1) and not (is_an_act or vacancy.earlier or figures(vacancy.goal)):
        names = [name for name in names if counts[name] > 0 or is_built_in(catalogue.specialists[name])]
    if len(names) < 2:
        return names
    best, second = sorted((counts[name] for name in names), reverse=True)[:2]
    leader = max(counts, key=counts.__getitem__)
    # A rule has the words of the cases that it is about, and a function those of the table that it looks one row up in.
    is_about_one = is_an_act or vacancy.earlier or figures(vacancy.goal)
    is_sure = leader in (vacancy.meant, "analyst", ACCOUNTANT) or (leader not in KINDS.values() and is_about_one)
    if best < 1 or (best < 2 and not is_an_act):  # one shared word may be chance, beside a synonym
        return [name for name in names if counts[name] >= min(second, 0)]
    return [name for name in names if counts[name] >= (best if is_sure and "calculator" not in names else second)]


def _only_acts(catalogue: Catalogue, name: str) -> bool:
    allowed = catalogue.allowance(catalogue.specialists[name])
    return bool(allowed) and all(catalogue.capabilities[each].manual.effect != "read" for each in allowed)


def _guide(catalogue: Catalogue, name: str, goal: str) -> Guide:
    allowed = catalogue.allowance(catalogue.specialists[name])
    found = classifier.guides(catalogue, allowed, Focus(goal=goal, guided=True)).values()
    best = max(found, key=lambda guide: len(guide.matched), default=Guide())
    return best.model_copy(update={"notes": "", "failed": any(guide.failed for guide in found)})


def _reads_a_crosstab(vacancy: _Vacancy, guides: Mapping[str, Guide], likeliest: str) -> bool:
    """Its notes have the table's words too, so neither the planner nor a count can tell which has the figure."""
    table = guides.get("analyst", Guide())
    is_for_a_figure = likeliest == "analyst" or (table.matched and likeliest != "writer") or vacancy.meant == "analyst"
    return bool(table.rows and is_for_a_figure) and not vacancy.is_for_code and ACCOUNTANT not in vacancy.failed


def _likeliest(vacancy: _Vacancy, guides: Mapping[str, Guide]) -> str:
    """The planner's word stands, unless other data holds clearly more of the goal.

    The planner has seen no file, and a small model that is shown what each holds chooses worse than this count does.
    """
    meant = vacancy.meant
    # A look-up in its place would pass for the deed, and other data for that which is out of reach.
    if meant == "writer" or (meant in guides and guides[meant].failed):
        return meant
    if meant == "calculator" and meant not in vacancy.failed:
        # What it lacks is a rate in the documents, which it looks up itself, or a total of the tables. New words tell.
        old = set(terms(" ".join(vacancy.earlier)))
        new = {name: len(set(guide.matched) - old) for name, guide in guides.items()}
        in_tables = new.get("analyst", -1) >= new.get("researcher", 0)
        return "analyst" if in_tables and not has_two_figures(vacancy.goal, vacancy.earlier) else meant
    # Much is close to a goal, so that may bear the planner out and never overrules it.
    held = {name: len(guide.matched) + (guide.close and name == meant) for name, guide in guides.items()}
    best = max(held, key=lambda name: (held[name], name == meant, name == "analyst"), default="")
    return meant if held.get(meant) and held[best] < held[meant] + 2 else best
