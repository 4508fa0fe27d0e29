"""Whether a task runs, given its condition and what became of the tasks that it needs."""

import re
from collections.abc import Mapping

from orchestrator_contracts.base import Json
from orchestrator_contracts.conditions import BadCondition, Condition
from orchestrator_contracts.plan import SpecialistTask, Task
from orchestrator_contracts.references import ITEM, REFERENCE, UnresolvedReference, referenced
from orchestrator_contracts.results import Failure, TaskResult


def held_back(task: Task, needs: Mapping[str, TaskResult]) -> Failure | None:
    """By a need that failed, which takes neither branch; or by a branch not taken, unless another ran in its place."""
    for name, need in needs.items():
        # A fan-out goes on with the items that completed, and so does a specialist. But their positions have shifted.
        is_by_position = referenced(task.goal).count(name) > referenced(task.goal, by_index=False).count(name)
        takes_a_part = (name in referenced(task.for_each) or isinstance(task, SpecialistTask)) and not is_by_position
        if not (need.status == "completed" or need.not_taken or (need.finished_items and takes_a_part)):
            return _skipped(need)
    ran = [set(need.branches) for need in needs.values() if not need.not_taken]
    # `${a|b}` names the other outright, which a later plan may have given no condition.
    pairs = [names.split("|") for names, _ in re.findall(REFERENCE, task.model_dump_json())]
    covered = {name for pair in pairs if any(n in needs and not needs[n].not_taken for n in pair) for name in pair}
    for name, need in needs.items():
        if need.not_taken and name not in covered and not any(branches - set(need.branches) for branches in ran):
            return Failure(cause="branch", detail=f"It follows {need.id}, which was not taken.")
    return None


def ruled_out(task: Task, inputs: Mapping[str, TaskResult], values: Mapping[str, Json]) -> Failure | None:
    if task.when is None or is_for_each_item(task):
        return None
    try:
        tested = (inputs[name] for name in referenced(task.when) if name in inputs)
        if unsupported := [text for result in tested for text in result.unsupported]:
            raise BadCondition(f"{unsupported[0]} has no source")
        holds = Condition(task.when).holds(values)
    except (BadCondition, UnresolvedReference) as error:
        return Failure(cause="reference", detail=f"Its condition, {task.when}, can't be decided: {error}.")
    return None if holds else Failure(cause="branch", detail=f"Its condition does not hold: {task.when}")


def is_for_each_item(task: Task) -> bool:
    return task.for_each is not None and ITEM in referenced(task.when)


def branches_of(task: Task, needs: Mapping[str, TaskResult], runs: bool) -> list[str]:
    """The conditional tasks that it stands under. One that runs after either of two stands under neither."""
    under = [set(need.branches) for need in needs.values() if need.branches]
    joins = runs and any(need.not_taken for need in needs.values())
    inherited = set.intersection(*under) if joins else set[str]().union(*under)
    return sorted(inherited | ({task.id.partition("[")[0]} if task.when else set()))


def _skipped(need: TaskResult) -> Failure:
    if need.status == "cancelled":
        return Failure(cause="cancelled", detail=need.error or "")
    # Passed on as it is, so that the end of a chain names the task that failed.
    detail = need.error if need.status == "skipped" else f"It needs {need.id}, which failed."
    return Failure(cause="need", detail=detail or "")
