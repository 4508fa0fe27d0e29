"""Runs and questions as text for a person."""

import json
import re
import textwrap

from orchestrator.display.terminal import exact
from orchestrator_contracts import calls, people, results
from orchestrator_contracts.canonical import one_line, to_text

_MAX_SOURCES = 30
_COMMANDS = {
    "approval": ("approve {} [--params JSON]", "deny {} --reason TEXT"),
    "clarification": ("answer {} TEXT",),
    "unknown_outcome": ("approve {}", "deny {}", "answer {} RESULT"),
    "review": ("answer {} RESULT", "deny {}"),
}
_CHECK_FIRST = "  Check, and then approve to make the call again, deny to fail it, or answer with its result."
_ORIGINS = {
    "request": "from the request",
    "person": "from a person",
    "instructions": "from the specialist's instructions",
    "default": "its default",
    "calculation": "from a calculation",
    "result": "from a result",
    "model": "the model's own wording or choice",
    "document": "only from a document's text",
    "nowhere": "from nowhere",
}
_LIKE_OURS = re.compile(r"(?!\| )\W*+(Sources\b|Note:|Run \w+:|orchestrator |.* waits for a person)")


def set_off(text: str, bar: str = "|", laid_out: bool = False) -> str:
    """Outside text stands behind a bar if it looks like ours, or has several lines that code did not lay out."""
    lines = text.splitlines()
    if (len(lines) > 1 and not laid_out) or any(map(_LIKE_OURS.match, lines)):
        lines = [f"{bar} {line}".rstrip() for line in lines]
    return "\n".join(lines)


def note_text(notice: str) -> str:
    return f"Note: {' '.join(notice.split())}"


def run_text(run: results.Run) -> str:
    sources = [f"  {source_text(each)}" for each in run.sources[:_MAX_SOURCES]]
    more = [f"  and {len(run.sources) - _MAX_SOURCES} more (see --json)"] if len(run.sources) > _MAX_SOURCES else []
    usage = run.usage
    cost = "" if usage.cost is None else f", cost {usage.cost:.4g}"
    tokens = f"{'about ' if usage.estimated else ''}{usage.total_tokens:,} tokens"
    sections = [
        set_off(run.answer, laid_out=bool(run.parts)),
        "\n".join(["Sources", *sources, *more]) if sources else "",
        "\n".join(map(note_text, run.notices)),
        *(question_with_commands(pending) for pending in run.pending),
        all_at_once(run.pending),
        f"Run {run.run_id}: {run.status}; {usage.model_calls} model calls, {tokens}{cost}. "
        f"`orchestrator audit {run.run_id}` shows every message.",
    ]
    return "\n\n".join(filter(None, sections))


def source_text(source: calls.Source) -> str:
    place = f" ({source.place})" if source.place else ""
    return one_line(f"{source.name}{place}: {source.excerpt}" if source.excerpt else f"{source.name}{place}", 400)


def question_text(question: people.Question) -> str:
    """Params are shown whole: they are what a person approves."""
    asker = f"Task {question.task}" if question.task else "The planner"
    lines = [set_off(question.text)]
    if question.action:
        lines.append(f"{question.action} {json.dumps(question.params, indent=2, ensure_ascii=False)}")
    lines += [origin_text(name, origin) for name, origin in question.origins.items()]
    lines += ["Its submitter can't approve it."] if question.second_person else []
    if question.kind == "review":
        lines += [f"Last result: {to_text(question.draft)}", f"Schema: {to_text(question.result_schema)}"]
    if question.expires:
        lines.append(f"Expires {question.expires:%Y-%m-%d %H:%M} UTC.")
    text = "\n".join(lines)
    body = textwrap.indent(text if question.kind == "clarification" else exact(text), "  ")
    return f"{asker} waits for a person ({question.kind.replace('_', ' ')}, {question.id}):\n{body}"


def origin_text(param: str, origin: calls.Origin) -> str:
    detail = f" ({origin.detail})" if origin.detail else ""
    return one_line(f"{'CHECK' if origin.is_marked else '-'} {param}: {_ORIGINS[origin.kind]}{detail}", 400)


def all_at_once(pending: list[people.Question]) -> str:
    """The command for those that give no reason to look twice."""
    marked = {each.id for each in pending if each.repeats or any(o.is_marked for o in each.origins.values())}
    ids = [each.id for each in pending if each.kind == "approval" and each.id not in marked]
    heading = f"To approve the {len(ids):,} calls that repeat nothing and have no param to check:"
    return f"{heading}\n  > orchestrator approve {' '.join(ids)}" if len(ids) > 1 else ""


def question_with_commands(pending: people.Question) -> str:
    commands = (f"  > orchestrator {command.format(pending.id)}" for command in _COMMANDS[pending.kind])
    advice = [_CHECK_FIRST] if pending.kind == "unknown_outcome" else []
    return "\n".join([question_text(pending), *advice, *commands])
