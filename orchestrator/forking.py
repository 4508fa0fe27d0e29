"""What a fork takes from its parent."""

from orchestrator_contracts.errors import InputError, suggest
from orchestrator_contracts.graph import dependents
from orchestrator_contracts.messages import Message
from orchestrator_contracts.plan import Plan
from orchestrator_contracts.request import Fork
from orchestrator_contracts.results import Run


def fork_of(parent: Run, messages: list[Message], task: str | None) -> Fork:
    """Completed tasks that don't depend on `task` are reused. With no task, nothing is, not even the plan."""
    fork = Fork(run_id=parent.run_id, head=messages[-1].hash, task=task)
    if task is None:
        return fork
    current = {result.id: result for result in parent.tasks if not result.superseded}
    if task not in current:
        known = suggest(task, current) or f" Its tasks are: {', '.join(list(current)[:20]) or 'none'}."
        raise InputError(f"Run {parent.run_id} has no task '{task}' in its latest plan.{known}")
    tasks = [t for m in messages if isinstance(m.payload, Plan) for t in m.payload.tasks if t.id in current]
    again = dependents(tasks, task)
    inherited = [
        result.model_copy(update={"inherited_from": result.inherited_from or parent.run_id})
        for result in current.values()
        if result.status == "completed" and result.id not in again
    ]
    return fork.model_copy(update={"plan": Plan(tasks=tasks), "inherited": inherited})
