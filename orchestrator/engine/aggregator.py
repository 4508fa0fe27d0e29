"""Merges a run's messages into its result. It is code alone, and works on an unfinished run too."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

from orchestrator.engine.answer import actions, paragraph
from orchestrator.engine.effects import effects_of, place_of_call
from orchestrator.engine.parts import as_reported, found, missing
from orchestrator.engine.revisions import revised
from orchestrator_contracts.calls import Call, Intent, Observation
from orchestrator_contracts.canonical import one_line, sole
from orchestrator_contracts.cuts import still_cut
from orchestrator_contracts.graph import needs_of
from orchestrator_contracts.messages import Message, unanswered
from orchestrator_contracts.model import Reply
from orchestrator_contracts.people import Answer, Cancel, Erasure, Question
from orchestrator_contracts.plan import DirectCall, Plan, Task
from orchestrator_contracts.rendering import render
from orchestrator_contracts.request import Request, Upgrade
from orchestrator_contracts.results import (
    Failure,
    Notice,
    Part,
    Pause,
    Run,
    RunStatus,
    TaskResult,
    TaskStatus,
    Usage,
    Validation,
)


def outline(task: Task) -> TaskResult:
    """A task that has no result yet."""
    if isinstance(task, DirectCall):
        agent, goal = task.action, task.goal or f"{task.id.partition('[')[0]} ({task.action})"
    else:
        agent, goal = task.agent, task.goal
    needs, when, asked = needs_of(task), task.when, task.asked
    return TaskResult(id=task.id, agent=agent, goal=goal, needs=needs, status="pending", when=when, asked=asked)


def result_of(messages: Sequence[Message]) -> Run:
    """The run as it stands: its recorded result, or else what it has so far."""
    last = messages[-1]
    run = last.payload if isinstance(last.payload, Run) else aggregate(messages, running=last.kind != Pause.KIND)
    effects = run.effects if "effects" in run.model_fields_set else effects_of(messages)  # the first release had none
    return run.model_copy(update={"head": last.hash, "effects": effects})


def aggregate(messages: Sequence[Message], running: bool = False) -> Run:
    first, request = messages[0], messages[0].payload
    if not isinstance(request, Request):
        return _what_is_left(messages)
    cancelled = any(isinstance(message.payload, Cancel) for message in messages)
    pending = [m.payload for m in unanswered(messages) if isinstance(m.payload, Question) and not cancelled]
    plans = [m.payload for m in messages if m.key.startswith("plan") and "/" not in m.key]
    tasks = _tasks(messages, [plan for plan in plans if isinstance(plan, Plan)], pending)
    current = [task for task in tasks if not task.superseded]
    unplanned = next((plan for plan in plans[:1] if isinstance(plan, Failure)), None)
    cuts = still_cut(task.cut for task in current)
    gaps = [unplanned.detail] if unplanned else [_gap(task) for task in current if task.error or task.cut in cuts]
    typed = next((m.payload for m in messages if m.key == "output" and isinstance(m.payload, Validation)), None)
    unfilled = typed.gaps if typed else []
    gaps += unfilled
    conflicts = list(dict.fromkeys([*(text for task in current for text in task.conflicts), *_disagreements(current)]))
    status = "waiting" if pending else _status(current, unplanned, request, gaps)
    if running:
        status = "running" if len(messages) > 1 else "queued"
    revisions = {task.id: n for n, plan in enumerate(plans) if isinstance(plan, Plan) for task in plan.tasks}
    effects = effects_of(messages)
    reported = as_reported(tasks, [*(request.fork.effects if request.fork else ()), *effects], _readers(messages))
    by_id = {each.id: each for task in reported for each in (task, *task.items)}
    shown = [task for task in reported if not task.superseded]
    parts = [*found(shown, revisions, {effect.task for effect in effects}), *missing(shown, by_id)]
    parts += [Part(label="Not answered", body=one_line(text, 2_000)) for text in unfilled]
    parts += [Part(label="Conflict", body=one_line(text, 2_000)) for text in conflicts]
    if len(parts) == 1 and status == "completed" and by_id[parts[0].tasks[0]].value is not None:
        parts = [parts[0].model_copy(update={"label": ""})]
    parts += [Part(label="Actions", body=actions(effects))] if effects else []
    lines = gaps if unplanned else [paragraph(p, [by_id[name] for name in p.tasks], request.uploads) for p in parts]
    if request.plan_only and plans and isinstance(plans[0], Plan):
        lines = [json.dumps(plans[0].model_dump(exclude_none=True), indent=2, ensure_ascii=False)]
    return Run(
        run_id=first.run_id,
        status=status,
        request=request.text,
        by=request.by,
        answer="\n\n".join(lines),
        output=typed.value if typed else None,
        parts=None if unplanned or request.plan_only else parts,
        tasks=tasks,
        pending=pending,
        effects=effects,
        sources=list(dict.fromkeys(source for task in current for part in task.finished for source in part.sources)),
        gaps=gaps,
        conflicts=conflicts,
        notices=list(dict.fromkeys(_notices(messages, tasks))),
        usage=_usage(messages),
        created=first.time,
        conversation=request.conversation,
        forked_from=request.fork.run_id if request.fork else None,
    )


def _what_is_left(messages: Sequence[Message]) -> Run:
    """Of a run whose request is gone. One that only lost its quotes of another still has its result."""
    first, erasure = messages[0], messages[-1].payload
    if not isinstance(erasure, Erasure):
        return Run(run_id=first.run_id, status="failed", notices=["Unreadable."], created=first.time)
    when = f"by {erasure.by} on {erasure.at:%Y-%m-%d}"
    if run := next((message.payload for message in messages if isinstance(message.payload, Run)), None):
        note = f"Its request and prompts quoted run {erasure.quotes_of}, and were erased with it {when}."
        return run.model_copy(update={"notices": [*run.notices, note]})
    return Run(run_id=first.run_id, status=erasure.status, notices=[f"Erased {when}."], created=first.time)


def _tasks(messages: Sequence[Message], plans: list[Plan], pending: list[Question]) -> list[TaskResult]:
    results = {m.payload.id: m.payload for m in messages if isinstance(m.payload, TaskResult)}
    states: dict[str, TaskStatus] = {m.task.partition("[")[0]: "running" for m in messages if m.task}
    states |= {question.task.partition("[")[0]: "waiting" for question in pending if question.task}

    waiting = {question.task for question in pending}
    begun = defaultdict(list)
    for item in sorted({m.task for m in messages if m.task and "[" in m.task}, key=lambda name: (len(name), name)):
        begun[item.partition("[")[0]].append(item)

    def as_it_stands(task: Task) -> TaskResult:
        if task.id in results:
            return results[task.id]
        blank = outline(task)
        items = [
            results.get(item)
            or blank.model_copy(update={"id": item, "status": "waiting" if item in waiting else "running"})
            for item in begun[task.id]
        ]
        return blank.model_copy(update={"status": states.get(task.id, "pending"), "items": items})

    return revised([(plan, list(map(as_it_stands, plan.tasks))) for plan in plans])


def _readers(messages: Sequence[Message]) -> set[str | None]:
    """The tasks that looked something up."""
    ok = {place_of_call(m) for m in messages if isinstance(m.payload, Observation) and m.payload.status == "ok"}
    reads = (m for m in messages if isinstance(m.payload, Call) and m.payload.effect == "read")
    return {m.task for m in reads if m.place.path in ok}


def _status(tasks: list[TaskResult], unplanned: Failure | None, request: Request, gaps: list[str]) -> RunStatus:
    if any(ended.cause == "cancelled" for ended in ([unplanned] if unplanned else tasks)):
        return "cancelled"
    if not gaps and (request.plan_only or all(task.is_settled for task in tasks)):
        return "completed"
    return "partial" if any(task.finished for task in tasks) else "failed"


def _gap(task: TaskResult) -> str:
    why = f"It covers only part of the data. {task.cut.reason}" if task.cut and not task.error else task.error
    return f"“{one_line(task.goal, 200)}” ({task.id}). {why}"


def _disagreements(tasks: list[TaskResult]) -> Iterator[str]:
    """Tasks that had the same goal and inputs, and found different values."""
    first: dict[tuple[str, ...], TaskResult] = {}
    for task in (task for task in tasks if task.status == "completed"):
        other = first.setdefault((" ".join(task.goal.casefold().split()).rstrip("?."), *task.needs), task)
        same_figures = task.figures and [c.text for c in task.figures] == [c.text for c in other.figures]
        if sole(task.value) != sole(other.value) and not same_figures:
            values = [one_line(render(each.value), 200) for each in (other, task)]
            yield f"for “{one_line(task.asked or task.goal, 200)}”, one task found {values[0]} but another {values[1]}"


def _notices(messages: Sequence[Message], tasks: list[TaskResult]) -> Iterator[str]:
    """What the answer may leave unsaid, whatever a model wrote."""
    for message in messages:
        payload = message.payload
        if isinstance(payload, Notice) and message.recipient == "user":
            yield payload.text
        elif isinstance(payload, Upgrade) and message.seq > 2:
            yield f"Version {payload.version} took over from {payload.previous}, and began unfinished work again."
    yield from _unused_answers(messages)
    yield from _reuse(messages, tasks)
    yield from (
        f"Replaced by a new plan: {_gap(task)}" for task in tasks if task.superseded and task.status == "failed"
    )


def _reuse(messages: Sequence[Message], tasks: list[TaskResult]) -> Iterator[str]:
    if cached := sum(isinstance(m.payload, Reply) and m.payload.cached for m in messages):
        yield f"Model replies reused from the cache: {cached}."
    if inherited := [f"{task.id} (run {task.inherited_from})" for task in tasks if task.inherited_from]:
        changed = isinstance(request := messages[0].payload, Request) and request.inputs_changed
        caveat = " Input files have changed since the first run." if changed else ""
        yield f"Tasks reused, and not done again: {one_line(', '.join(inherited))}.{caveat}"


def _unused_answers(messages: Sequence[Message]) -> Iterator[str]:
    """Of tasks that have ended: approvals that led to no call, and answers that came too late."""
    answers = [(m, m.payload) for m in messages if isinstance(m.payload, Answer) and m.payload.verdict != "expired"]
    if not answers:
        return
    ended = {m.task: m.seq for m in messages if isinstance(m.payload, TaskResult)}
    results = {place_of_call(m).replace("/edited", "") for m in messages if isinstance(m.payload, Observation)}
    for message, answer in answers:
        if message.task not in ended:
            continue
        if message.seq > ended[message.task]:
            yield f"The answer to {answer.question} was not used: task {message.task} had ended."
        elif answer.verdict == "approved" and place_of_call(message).replace("/edited", "") not in results:
            yield f"The call that {answer.by} approved in task {message.task} was not made: the task ended first."


def _usage(messages: Sequence[Message]) -> Usage:
    replies = [message.payload for message in messages if isinstance(message.payload, Reply)]
    costs = [reply.cost for reply in replies if reply.cost is not None]
    read, written = sum(r.input_tokens for r in replies), sum(r.output_tokens for r in replies)
    return Usage(
        model_calls=len(replies),
        capability_calls=sum(
            isinstance(m.payload, Intent)
            or (
                isinstance(m.payload, Call)
                and m.payload.effect == "read"
                and not (m.payload.invalid or m.payload.undeclared)
            )
            for m in messages
        ),
        input_tokens=read,
        output_tokens=written,
        total_tokens=read + written,
        estimated=any(reply.estimated for reply in replies),
        cost=round(sum(costs), 8) if costs else None,
    )
