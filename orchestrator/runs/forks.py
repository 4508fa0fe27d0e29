"""What a fork takes from its parent."""

from orchestrator.engine.aggregator import result_of
from orchestrator.journal.enclosures import Enclosures
from orchestrator.journal.store import Store
from orchestrator.project.project import Project, Projects
from orchestrator.runs.submission import checked_text, enclosing
from orchestrator_contracts.errors import Conflict, InputError, suggest
from orchestrator_contracts.graph import dependents
from orchestrator_contracts.messages import Message
from orchestrator_contracts.plan import Plan
from orchestrator_contracts.request import Fork, Request
from orchestrator_contracts.results import ENDED


def forked_request(
    store: Store, run_id: str, task: str | None, user: str, projects: Projects, text: str | None = None
) -> tuple[Project, Request, Enclosures]:
    """The parent's request, with today's files, models and limits, and with `text` if it was edited. Blocking."""
    request, fork = _fork_of(store.messages(run_id), task)
    enclosures = store.enclosures(run_id, request)
    project = projects.at(request.config)
    workspace = project.workspace(request.folder, request.output)
    changed = text is not None or bool(workspace.changes(request))
    changes = {
        "text": request.text if text is None else checked_text(text),
        "now": project.program.now(project.config.timezone) if changed and not task else request.now,
        "fork": fork,
        "by": user,
        "project": store.listed(run_id).project,
        "files": workspace.versions,
        "inputs_changed": request.inputs_changed or changed,
        "models": project.models.for_new_run(workspace.catalogue),
        "limits": project.config.limits,
        "house_rules": project.config.house_rules,
        "listed": request.listed if task else workspace.catalogue.listed,
        "plan_only": False,
    }
    caller = {**request.caller, **enclosures.caller}
    return project, *enclosing(request.model_copy(update=changes), caller, enclosures.uploads, project)


def _fork_of(messages: list[Message], task: str | None) -> tuple[Request, Fork]:
    """Completed tasks that don't depend on `task` are reused. With no task, nothing is, not even the plan."""
    request, parent = messages[0].payload, result_of(messages)
    if not isinstance(request, Request) or parent.status not in ENDED:
        raise Conflict(f"Run {parent.run_id} is erased or has not ended. Only an ended or cancelled run can be forked.")
    fork = Fork(run_id=parent.run_id, head=messages[-1].hash, task=task)
    if task is None:
        return request, fork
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
    kept = {result.id for result in inherited}
    earlier = [*(request.fork.effects if request.fork else ()), *parent.effects]
    effects = [effect for effect in earlier if effect.task.partition("[")[0] in kept]
    return request, fork.model_copy(update={"plan": Plan(tasks=tasks), "inherited": inherited, "effects": effects})
