"""A run's messages as lines, as a diagram, and as the chain of evidence behind a result."""

import json
import re
from collections.abc import Callable, Iterator, Sequence

from orchestrator.display.messages import summary
from orchestrator.display.runs import origin_text, source_text
from orchestrator_contracts.calls import Call, Observation
from orchestrator_contracts.canonical import one_line
from orchestrator_contracts.errors import InputError, suggest
from orchestrator_contracts.messages import Message
from orchestrator_contracts.model import Prompt, Reply
from orchestrator_contracts.people import Answer, Question
from orchestrator_contracts.results import TaskResult


def lines(messages: Sequence[Message], full: bool, hide: Callable[[str], str]) -> Iterator[str]:
    for message in messages:
        task = f" [{message.task}]" if message.task else ""
        head = f"{message.seq:>4} {message.time:%H:%M:%S}{task} {message.sender} -> {message.recipient} {message.kind}"
        yield f"{head}\n{hide(_whole(message))}\n" if full else f"{head}: {summary(message, 200, hide)}"


def _whole(message: Message) -> str:
    payload = message.payload
    if isinstance(payload, Prompt):
        return "\n".join(f"--- {turn.role}\n{turn.text}" for turn in payload.turns)
    if isinstance(payload, Reply):
        return f"{payload.model_dump_json(exclude={'content'}, exclude_defaults=True)}\n--- raw\n{payload.content}"
    return json.dumps(message.whole_payload(), indent=2, ensure_ascii=False) if payload else "(no payload)"


def mermaid(messages: Sequence[Message], hide: Callable[[str], str]) -> Iterator[str]:
    names = list(dict.fromkeys(name for message in messages for name in (message.sender, message.recipient)))
    yield "sequenceDiagram"
    yield from (f"    participant p{number} as {_inert(name)}" for number, name in enumerate(names))
    for message in messages:
        label = f"{message.seq} {message.task or ''} {message.kind}: {summary(message, 70, hide)}"
        yield f"    p{names.index(message.sender)}->>p{names.index(message.recipient)}: {_inert(label)}"


def _inert(text: str) -> str:
    """Mermaid reads `#NN;` as a character, so no other punctuation reaches its parser."""
    return re.sub(r"[^\w .,-]", lambda match: f"#{ord(match[0])};", " ".join(text.split()))


def why(messages: Sequence[Message], task: str | None) -> Iterator[str]:
    """Each result, the calls and answers behind it, and then the same for the results that it used."""
    results = {m.payload.id: m.payload for m in messages if isinstance(m.payload, TaskResult)}
    unfinished = dict.fromkeys(m.task for m in messages if m.task and m.task not in results and m.kind == Call.KIND)
    for name in (name for name in unfinished if task in (None, name, name.partition("[")[0])):
        yield f"{name}: has no result yet"
        yield from _calls(name, messages)
    if task is not None and task not in results:
        if any(task in (name, name.partition("[")[0]) for name in unfinished):
            return
        raise InputError(f"Task '{task}' has no result in this run.{suggest(task, results)}")
    used = {need for result in results.values() for need in result.needs}
    queue = [task] if task else [name for name in results if name not in used and "[" not in name]
    by_key = {message.key: message for message in messages}
    for name in queue:
        result = results[name]
        yield from _evidence(result, messages, by_key)
        queue += [n for n in (*(item.id for item in result.items), *result.needs) if n in results and n not in queue]


def _evidence(result: TaskResult, messages: Sequence[Message], by_key: dict[str, Message]) -> Iterator[str]:
    yield f"{result.id} ({result.agent}): {one_line(result.goal)}"
    yield f"  {summary(next(message for message in messages if message.payload is result))}"
    yield from (f"  in doubt: {one_line(doubt, 2_000)}" for doubt in result.doubts)
    if result.inherited_from:
        yield f"  inherited: see `orchestrator why {result.inherited_from} {result.id}`"
        return
    for claim in [] if result.items else result.figures[:20]:
        held = by_key.get(claim.evidence or "")
        origin = (
            f"the result of {held.task}"
            if held and held.kind == TaskResult.KIND
            else claim.source and source_text(claim.source)
        )
        yield f"  {claim.text} comes from message {held.seq}, {origin}" if held else f"  {claim.text} has no source"
    yield from _calls(result.id, messages)
    if result.needs:
        yield f"  used {', '.join(result.needs)}"


def _calls(task: str, messages: Sequence[Message]) -> Iterator[str]:
    for message in (message for message in messages if message.task == task):
        if isinstance(message.payload, Call | Observation | Question | Answer):
            yield f"  message {message.seq}, {message.kind}: {summary(message)}"
        if isinstance(message.payload, Question):
            yield from (f"    {origin_text(name, origin)}" for name, origin in message.payload.origins.items())
