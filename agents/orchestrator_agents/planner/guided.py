"""A small model plans from the request alone. It writes goals, kinds and needs, and each task is then assigned."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from orchestrator_agents.asking import schemas
from orchestrator_agents.asking.scripts import script_of, text_like
from orchestrator_agents.asking.worked_turns import job
from orchestrator_agents.planner import guided_forms
from orchestrator_capabilities.text.terms import terms
from orchestrator_contracts.canonical import one_line
from orchestrator_contracts.figures import figures
from orchestrator_contracts.graph import needs_of
from orchestrator_contracts.model import Prompt
from orchestrator_contracts.plan import Plan, SpecialistTask, Task
from orchestrator_contracts.references import without_references
from orchestrator_contracts.request import Request

_TURNS_RECALLED = 2
# Only here does a request begin a line. One that begins with a label of this prompt gets its own label first.
_LABELS = ("Already answered:", "Now:", "You asked the user:", "The user answered:", "Input document", "House rule:")


def prompt(request: Request, document: str, clarifications: Sequence[str]) -> Prompt:
    """The same for a replan: a small model learns nothing from a failure, so the task is assigned anew instead."""
    goal = text_like(request.text)
    # Their goals, since a turn that was itself a follow-up says little.
    memory = [one_line(" ".join(turn.goals) or turn.request) for turn in request.memory.recent[-_TURNS_RECALLED:]]
    wanted = {"request": request.text, "fields": (request.output_schema or {}).get("properties")}
    asked = job("plan").asking(
        **wanted, document=document, memory=memory, clarifications=clarifications, labels=_LABELS
    )
    return job("plan").prompt("plan", guided_forms.schema(goal), asked)


def with_implied_needs(plan: Plan, kinds: Collection[str], request: Request) -> tuple[Plan, list[str]]:
    """A goal that borrows a word which the request has once, for an earlier goal, leans on that one. And each repair.

    Small models write "How many of that product…" well, and then often leave its needs empty.
    """
    once = {term for term, count in Counter(terms(request.text)).items() if count == 1}
    ids = [task.id for task in plan.tasks]
    # Otherwise a need on an earlier task might close a circle.
    is_in_order = all(set(needs_of(task)) <= set(ids[:at]) for at, task in enumerate(plan.tasks))
    owners: dict[str, str] = {}
    tasks, repairs = [], []
    for task in plan.tasks:
        own = [term for term in terms(task.goal) if term in once]
        lenders = list(dict.fromkeys(owners[term] for term in own if term in owners))
        if task.id in kinds and lenders and not (needs_of(task) or _is_a_test(task)) and is_in_order:
            task = task.model_copy(update={"needs": lenders})
            repairs.append(f"let {task.id} need {', '.join(lenders)}, whose words it borrows")
        if not task.when:  # to need a branch is to depend on its condition
            owners = dict.fromkeys(own, task.id) | owners
        tasks.append(task)
    return plan.model_copy(update={"tasks": tasks}), repairs


def _is_a_test(task: Task) -> bool:
    return isinstance(task, SpecialistTask) and task.output == schemas.BOOLEAN


def drift(plan: Plan, request: Request) -> Iterator[str]:
    """How the goals depart from the request, as far as that shows in any language."""
    goals = " ".join(task.goal for task in plan.tasks)
    if script_of(request.text) not in (script_of(goals), "") and not request.memory.recent:
        yield "Write the goals in the request's own language."
    tested = figures(str(without_references(" ".join(task.when or "" for task in plan.tasks))))
    kept = figures(goals) + tested
    if lost := [said.text for said in figures(request.text) if not any(said.stands_for(each) for each in kept)]:
        yield f"No goal has the request's {', '.join(lost)}. Keep its figures."
