"""Checks on a task graph, and walks over it."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

from jsonschema import Draft202012Validator, SchemaError
from pydantic import TypeAdapter, ValidationError

from orchestrator_contracts.base import Json, JsonObject, explain
from orchestrator_contracts.conditions import BadCondition, Condition
from orchestrator_contracts.errors import suggest
from orchestrator_contracts.plan import MAX_TASKS, DirectCall, Plan, Task
from orchestrator_contracts.references import ITEM, REQUEST, is_reference, referenced, rename

_TASK: TypeAdapter[Task] = TypeAdapter(Task)
_MAX_ERRORS = 30


class InvalidPlan(Exception):
    def __init__(self, errors: list[str]) -> None:
        super().__init__(" ".join(errors))


def needs_of(task: Task) -> list[str]:
    """Stated needs, and those that references imply."""
    inside = referenced([task.params if isinstance(task, DirectCall) else None, task.goal, task.when])
    implied = referenced(task.for_each) + [name for name in inside if task.for_each is None or name != ITEM]
    return list(dict.fromkeys(task.needs + [name for name in implied if name != REQUEST]))


def dependents(tasks: Iterable[Task], start: str) -> set[str]:
    """A task, and all that need it, however indirectly."""
    graph = {task.id: needs_of(task) for task in tasks}
    found = {start}
    for name in TopologicalSorter(graph).static_order():
        if found.intersection(graph.get(name, ())):
            found.add(name)
    return found


def read_plan(
    data: Json, specialists: Collection[str], capabilities: Collection[str], finished: Collection[str] | None = None
) -> Plan:
    """A plan that can run, or InvalidPlan with all its errors at once. A revision may need `finished` tasks."""
    entries = data.get("tasks") if isinstance(data, dict) else None
    if not isinstance(entries, list) or not 0 < len(entries) <= MAX_TASKS:
        raise InvalidPlan([f'A plan is an object whose "tasks" is a list of 1 to {MAX_TASKS:,} tasks.'])
    tasks, errors = [], []
    for number, entry in enumerate(entries, 1):
        try:
            tasks.append(_TASK.validate_python(entry))
        except ValidationError as error:
            problems = (line.removeprefix("task.").removeprefix("call.") for line in explain(error))
            errors.append(f"Task number {number} is malformed ({'; '.join(problems)}).")
    ids = [str(entry["id"]) for entry in entries if isinstance(entry, dict) and "id" in entry]
    errors += [f"The id '{name}' is a duplicate." for name, count in Counter(ids).items() if count > 1]
    known = {*ids, *(finished or ())}
    for task in tasks:
        if len(errors) < _MAX_ERRORS:
            errors += _task_errors(task, known, specialists, capabilities)
    errors = errors[:_MAX_ERRORS] + _cycles(tasks)
    if errors:
        raise InvalidPlan(errors)
    replaces = data.get("replaces") if finished is not None and isinstance(data, dict) else None
    return Plan(tasks=tasks, replaces=[str(name) for name in replaces] if isinstance(replaces, list) else None)


def _task_errors(task: Task, ids: set[str], specialists: Collection[str], capabilities: Collection[str]) -> list[str]:
    errors = [f"Task '{task.id}' needs the unknown id '{name}'." for name in needs_of(task) if name not in ids]
    kind, name, known = (
        ("capability", task.action, capabilities)
        if isinstance(task, DirectCall)
        else ("specialist", task.agent, specialists)
    )
    if name not in known:
        errors.append(f"Task '{task.id}' names the unknown {kind} '{name}'.{suggest(name, known)}")
    if isinstance(task.for_each, str) and not is_reference(task.for_each):
        errors.append(f"Task '{task.id}' has a for_each that is neither a list nor one reference, such as ${{ID}}.")
    try:
        if task.when is not None:
            Condition(task.when)
        if not isinstance(task, DirectCall) and task.output:
            Draft202012Validator.check_schema(task.output)
    except BadCondition as error:
        errors.append(f"Task '{task.id}' has a bad condition: {error}.")
    except (SchemaError, RecursionError) as error:
        errors.append(f"Task '{task.id}' has an output that is no JSON Schema: {str(error).splitlines()[0][:200]}.")
    return errors


def _cycles(tasks: list[Task]) -> list[str]:
    graph: dict[str, list[str]] = {}
    for task in tasks:
        graph.setdefault(task.id, []).extend(needs_of(task))
    errors: list[str] = []
    while len(errors) < _MAX_ERRORS:
        try:
            TopologicalSorter(graph).prepare()
            break
        except CycleError as error:
            errors.append(f"These tasks form a cycle: {' -> '.join(error.args[1])}.")
            graph = {name: needs for name, needs in graph.items() if name not in error.args[1]}
    return errors


def renamed(task: Task, names: Mapping[str, str]) -> Task:
    """The task with its id, needs and references under new names."""
    data: JsonObject = {key: rename(value, names) for key, value in task.model_dump().items()}
    return _TASK.validate_python(
        data | {"id": names.get(task.id, task.id), "needs": [names.get(name, name) for name in task.needs]}
    )
