"""A run from its request to its last task: plan, schedule, and replan. Resume and replay run this same code."""

from orchestrator.engine.across_versions import carry_planning
from orchestrator.engine.output import typed_answer
from orchestrator.engine.revisions import revised
from orchestrator.engine.scheduler import schedule
from orchestrator.engine.session import Session
from orchestrator.engine.tasks import Performer
from orchestrator_agents.grounding.facts import Fact
from orchestrator_agents.planner.planner import Planner
from orchestrator_agents.prompts import clarification
from orchestrator_agents.runtime import Halt, Waiting
from orchestrator_contracts.base import Json
from orchestrator_contracts.calls import Source
from orchestrator_contracts.messages import Address, Place, Restart
from orchestrator_contracts.people import Answer, Question
from orchestrator_contracts.plan import Plan, Task
from orchestrator_contracts.results import Failure, TaskResult

_BEYOND_A_NEW_PLAN = ("person", "budget", "cancelled", "model", "unreadable")


async def conduct(session: Session) -> None:
    """Go as far as the run can go now. What comes of it is in the journal."""
    request = session.request
    tasks: list[Task] = []
    results: dict[str, TaskResult] = {}
    revisions: list[tuple[Plan, list[TaskResult]]] = []
    for revision in range(1, 2 if request.plan else request.limits.replans + 2):
        plan = await _plan(session, revision, tasks, [results[task.id] for task in tasks])
        if isinstance(plan, Waiting) or request.plan_only:
            return
        if isinstance(plan, Failure):
            break
        await session.commit(False)  # a plan that was lost might come out otherwise, and waste all that followed it
        tasks += plan.tasks
        for result in request.fork.inherited if request.fork and revision == 1 else ():
            address = Place.of_task(result.id, "engine").sends("result", "aggregator")
            results[result.id] = session.journal.say(address, result)
        performer = Performer(session, results, _statements(session, revision))
        await schedule([task for task in plan.tasks if task.id not in results], results, performer.perform, session)
        if len(results) < len(tasks):
            return
        revisions.append((plan, [results[task.id] for task in plan.tasks]))
        causes = {results[task.id].cause for task in plan.tasks} - {None, "branch"}
        if not causes or causes.intersection(_BEYOND_A_NEW_PLAN):
            break
    if request.output_schema and revisions:
        typed = await typed_answer(session, request.output_schema, revised(revisions), _statements(session, revision))
        session.journal.say(Address("output", "aggregator", "user"), typed)


async def _plan(session: Session, revision: int, tasks: list[Task], results: list[TaskResult]) -> Plan | Halt:
    request = session.request
    given = (request.fork and request.fork.plan) or request.plan if revision == 1 else None
    address = Address(f"plan{revision}", "user" if given else "planner", "engine")
    if isinstance(recorded := session.journal.settled(address.key), Plan | Failure):
        return recorded
    start = given or carry_planning(session)
    if isinstance(start, Restart) and revision > 1:
        start = start._replace(clarifications=_answered(session, revision, tasks, start))
    plan = await Planner(session, revision, tasks, results, start).plan() if isinstance(start, Restart) else start
    return plan if isinstance(plan, Waiting) else session.journal.say(address, plan)


def _answered(session: Session, revision: int, tasks: list[Task], start: Restart) -> list[str]:
    """All that people have said to the earlier plannings and their tasks."""
    plannings, ids = tuple(f"planning{number}/" for number in range(1, revision)), {task.id for task in tasks}
    earlier = [
        m.payload
        for m in sorted(session.journal.messages, key=lambda message: message.key)
        if m.key.startswith(plannings) or (m.task or "").partition("[")[0] in ids
    ]
    answers = {each.question: each for each in earlier if isinstance(each, Answer)}
    questions = (each for each in earlier if isinstance(each, Question) and each.id in answers)
    said = [
        clarification(each.text if each.kind == "clarification" else f"May {each.action} be called?", answers[each.id])
        for each in questions
        if each.kind == "clarification" or (each.kind == "approval" and answers[each.id].verdict != "approved")
    ]
    return list(dict.fromkeys([*said, *start.clarifications]))


def _statements(session: Session, revision: int) -> list[Fact]:
    """All that the user has said by this revision, and the clock. Figures may come from these."""
    request = session.request
    said: dict[str, Json] = {
        request.document or "request": request.text,
        "caller": "\n".join(request.shown_caller.values()),
        "conversation": "\n".join(text for turn in request.memory.recent for text in (turn.request, *turn.figures)),
        "house rules": "\n".join(request.house_rules),
        "clock": request.now.date().isoformat(),
    }
    plannings = tuple(f"planning{number}/" for number in range(1, revision + 1))
    return [Fact(value, "request", [Source(name=name)]) for name, value in said.items()] + [
        Fact(message.payload.value, message.key, [Source(name="person", place=message.payload.by)])
        for message in session.journal.messages
        if isinstance(message.payload, Answer) and message.key.startswith(plannings)
    ]
