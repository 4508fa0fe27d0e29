"""What the answer says: which results it shows, under which questions, and which gaps."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from orchestrator.engine.answer import LIKE_OURS, body, named
from orchestrator_contracts.calls import SideEffect, Source
from orchestrator_contracts.canonical import one_line, to_text
from orchestrator_contracts.cuts import still_cut
from orchestrator_contracts.references import REFERENCE
from orchestrator_contracts.results import Part, TaskResult


def as_reported(
    tasks: list[TaskResult], effects: Sequence[SideEffect], readers: Collection[str | None]
) -> list[TaskResult]:
    """A model's sentence is no report of an action, so what the calls returned is shown in its place.

    It stays only if it may tell of something that the task read, and nothing speaks against it.
    """
    by_task = defaultdict(list)
    for effect in effects:
        by_task[effect.task].append(effect)

    def reported(result: TaskResult) -> TaskResult:
        if result.items:
            return result.model_copy(update={"items": list(map(reported, result.items))})
        own = by_task.get(result.id, [])
        made = [effect.result for effect in own if effect.outcome == "made"]
        may_stand = result.id in readers and len(made) == len(own) and result.grounded is not False
        returned = made or [effect.result for effect in own if effect.outcome == "denied"]  # a repeat, left at that
        if not returned or may_stand or returned == [result.value]:
            return result
        value = returned[0] if len(returned) == 1 else returned
        sources = [Source(name=action) for action in dict.fromkeys(effect.action for effect in own)]
        marks: dict[str, object] = {"figures": [], "formats": {}, "grounded": False if result.doubts else None}
        return result.model_copy(update={"value": value, "sources": sources} | marks)

    return list(map(reported, tasks))


def found(tasks: list[TaskResult], revisions: Mapping[str, int], acted: Collection[str]) -> Iterator[Part]:
    """`revisions` has the number of each task's plan. `acted` has the tasks and items that called for a side effect."""
    # What has led to nothing yet is shown, as what was found so far.
    awaited = {need for task in tasks if not task.is_settled for need in task.needs}
    used = {need for t in tasks for need in t.needs if t.finished or (t.not_taken and need not in awaited)}
    used -= {t.id for t in tasks for each in t.finished if each.id in acted or each.note or each.grounded is False}
    hidden = {task.id: task for task in tasks if task.asked == "" and task.id in used}
    shown = [(task, each) for task in tasks if task.id not in hidden for each in task.finished]
    latest = {likeness: revisions[task.id] for task, each in shown for likeness in _likenesses(task, each)}
    groups = defaultdict(list)
    for task, each in shown:
        if each.id in acted or all(latest[likeness] == revisions[task.id] for likeness in _likenesses(task, each)):
            # A later plan's items join the table of those that they make up for.
            groups[_label(task), task.id if each is task else ""].append(each)
    for (label, _), results in groups.items():
        ids, needs = [each.id for each in results], [need for each in results for need in each.needs]
        while needs := sorted({need.partition("[")[0] for need in needs}.intersection(hidden).difference(ids)):
            ids, needs = ids + needs, [need for name in needs for need in hidden[name].needs]
        yield Part(label=label, body=body(results), tasks=ids)
    if tasks and not groups and all(task.is_settled for task in tasks):
        yield Part(label=_label(tasks[-1]), body="Its condition was not met.", tasks=[tasks[-1].id])


def missing(tasks: list[TaskResult], by_id: Mapping[str, TaskResult]) -> Iterator[Part]:
    """One for each thing that went wrong, naming all the parts that it cost."""
    cuts = still_cut(task.cut for task in tasks)
    costs = defaultdict(list)
    for task in tasks:
        cut = [f"It covers only part of the data. {task.cut.reason}"] if task.cut and task.cut in cuts else []
        for cause in (_causes(task, by_id) or ["An earlier step failed."]) if task.error else cut:
            costs[cause].append(task)
    for cause, lost in costs.items():
        labels = dict.fromkeys(f"“{_label(task)}”" for task in [t for t in lost if t.asked != ""] or lost[:1])
        yield Part(label="Not answered", body=f"{one_line(', '.join(labels), 600)} – {one_line(cause, 2_000)}")


def _causes(result: TaskResult, by_id: Mapping[str, TaskResult]) -> list[str]:
    if result.items or not result.error:
        return [cause for item in result.items if not item.superseded for cause in _causes(item, by_id)]
    if result.cause == "need":
        return [cause for name in re.findall(r"It needs (\S+),", result.error) for cause in _causes(by_id[name], by_id)]
    # Such an error speaks the plan's notation. `gaps` has it whole.
    in_notation = result.cause == "reference" and result.error.startswith(("The reference", "Its condition"))
    why = "It can't be worked out from the earlier results." if in_notation else result.error
    why = why.partition(" gave up: ")[2] or why  # the reader doesn't know the specialists
    return [why if result.item is None else f"For {named(result)}: {why}"]


def _label(task: TaskResult) -> str:
    return LIKE_OURS.sub("… ", one_line(re.sub(REFERENCE, "…", task.asked or task.goal), 200))


def _likenesses(task: TaskResult, result: TaskResult) -> list[str]:
    """A later plan repeats a part if it sets the same goal for it, or finds the same value."""
    return [to_text([_label(task), result.item, same]) for same in (result.goal, [result.value])]
