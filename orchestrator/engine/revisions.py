"""A run's tasks across its plans: which stand, and which a later plan made up for."""

from collections import Counter
from collections.abc import Sequence

from orchestrator_agents.grounding.facts import leaves
from orchestrator_capabilities.text.terms import terms
from orchestrator_contracts.base import Json
from orchestrator_contracts.plan import Plan
from orchestrator_contracts.results import TaskResult


def revised(revisions: Sequence[tuple[Plan, list[TaskResult]]]) -> list[TaskResult]:
    """Finished work stands, and so do a fan-out's finished items."""
    tasks: list[TaskResult] = []
    for plan, new in revisions:
        done = [part for task in new for part in task.finished]
        tasks = [*(_after(task, plan, done) for task in tasks), *new]
    # A cut result stays, with its gap, unless a later plan names it and nothing rests on it.
    replaced = {name for plan, _ in revisions for name in plan.replaces or ()}
    replaced -= {need for task in tasks if not task.superseded for need in task.needs}
    return [_superseded(task) if task.cut and not task.error and task.id in replaced else task for task in tasks]


def _superseded(task: TaskResult) -> TaskResult:
    return task.model_copy(update={"superseded": True})


def _after(task: TaskResult, plan: Plan, done: Sequence[TaskResult]) -> TaskResult:
    if task.is_settled:
        return task
    replaces = {task.id} if plan.replaces is None else set(plan.replaces)
    if not task.finished_items:
        is_replaced = task.id in replaces or (task.items and all(i.is_settled or i.id in replaces for i in task.items))
        return _superseded(task) if is_replaced else task
    # A plan that names only the whole fan-out may have passed an item over, so its work must show that it hasn't.
    shared = Counter(term for item in task.items for term in _terms(item.item))
    worked_on = [(part.agent, _terms([part.goal, part.item, [s.excerpt for s in part.sources]])) for part in done]

    def is_made_up_for(item: TaskResult) -> bool:
        own = {term for term in _terms(item.item) if shared[term] == 1}
        alike = (found for agent, found in worked_on if item.status == "failed" or agent == item.agent)
        return item.id in replaces or (task.id in replaces and any(own & found for found in alike))

    items = [_superseded(item) if not item.is_settled and is_made_up_for(item) else item for item in task.items]
    whole = {"status": "completed", "error": None, "cause": None, "cut": None}
    is_whole = all(item.is_settled or item.superseded for item in items)
    return task.model_copy(update={"items": items} | (whole if is_whole else {}))


def _terms(value: Json) -> set[str]:
    return set(terms("\n".join(leaves(value))))
