"""An executor's prompt for a small model: a few lines, worked turns, and a schema with few choices."""

import re
from typing import Any

from orchestrator_agents import schemas
from orchestrator_agents.facts import quoted_sentences
from orchestrator_agents.history import Step, Work, clip
from orchestrator_capabilities.normalisers import RELATIVE_DAYS
from orchestrator_capabilities.params import takes_date
from orchestrator_capabilities.terms import terms
from orchestrator_contracts.base import JsonObject
from orchestrator_contracts.calls import Guide, Manual
from orchestrator_contracts.canonical import to_text
from orchestrator_contracts.figures import figures
from orchestrator_contracts.model import ModelCard, Prompt, Turn
from orchestrator_contracts.selection import Example, Selection

# Sentences, since a small model that is told to reply in JSON writes more JSON inside the string.
_ANSWER = {"type": "string", "pattern": '^[A-Za-z0-9][^{}"]{0,400}$'}
_ANSWERED = Example(goal="Describe the ferry.", answer="The ferry leaves from the north pier, and it carries bicycles.")
_ANSWERED_FROM = "The ferry leaves from the north pier. Parking is free. Bicycles may be taken on the ferry."
_SEVERAL = re.compile(r"\b(?:and|each|both|compare|versus|vs)\b|[和与]", re.IGNORECASE)
_MAX_CALLS = 4


def on_offer(work: Work, selection: Selection) -> list[Manual]:
    """Once a call has succeeded, a small model calls whatever else it sees. So it sees only what the goal mentions."""
    done = [manual for manual in selection.manuals if manual.name in {c.call.action for c in work.successes()}]
    unmet = set(terms(work.goal)).difference(*(terms(manual.name) for manual in done))
    rest = [manual for manual in selection.manuals if manual not in done]
    return (
        [m for m in rest if unmet.intersection(terms(m.name)) and not selection.specialists[0].quotes] if done else rest
    )


def prompt(work: Work, selection: Selection, card: ModelCard, squeeze: int) -> Prompt:
    """Finishing is on offer once a call has succeeded."""
    specialist = selection.specialists[0]
    done = {called.call.action for called in work.successes()}
    manuals = on_offer(work, selection)
    guides = {manual.name: selection.guides.get(manual.name, Guide()) for manual in manuals}
    definitions = schemas.Definitions()
    actions = {manual.name: guides[manual.name].parameters or _params(manual, work.known()) for manual in manuals}
    lines = [specialist.description, *(_manual(manual) for manual in manuals if manual.name not in selection.guides)]
    if not any(guide.parameters for guide in guides.values()):
        lines.insert(1, specialist.instructions)
    if done or not manuals:
        actions["finish"] = schemas.finish_params(specialist.output, _ANSWER, definitions)
    turns = [Turn(role="system", parts=["\n".join([*filter(None, lines), "Reply in JSON."])])]
    # Only reads are offered several at a time, since a small model tends to fill a list.
    several = bool(manuals) and not (done or selection.guides) and bool(_SEVERAL.search(work.goal))
    several &= all(manual.effect == "read" for manual in manuals)
    for name, guide in guides.items():
        for shown in guide.demonstrations:
            turns += _worked(_work(shown.notes, shown.facts, shown.goal), {"action": name, "params": shown.params})
    for example in specialist.examples:
        calls: Any = example.decided()
        if calls[0]["action"] in actions and (several or len(calls) == 1):
            turns += _worked(_work("", [], example.goal), {"calls": calls} if several else calls[0])
    if not manuals and not specialist.output and len(turns) == 1:
        turns += _worked(_work(_ANSWERED_FROM, [], _ANSWERED.goal), _ANSWERED.decided()[0])
    notes = "\n".join(guide.notes for guide in guides.values() if guide.notes)
    steps = [_step(step, card.prompt_chars // 4 >> squeeze) for step in work.steps[-3:]]
    turns.append(Turn(role="user", parts=[*filter(None, steps), _work(notes, work.focus().facts, work.goal)]))
    schema = {"anyOf": schemas.action_branches(actions, definitions)}
    whole = schemas.closed(calls=schemas.list_of(schema, minItems=1, maxItems=_MAX_CALLS)) if several else schema
    return Prompt(turns=turns, schema_name="decision", reply_schema=schemas.bounded(definitions.root(whole)))


def _params(manual: Manual, known: str) -> JsonObject:
    """A day can only be one that was named, in the words that named it: code turns those into a date."""
    days = [day for day in RELATIVE_DAYS if day in known.lower()]
    days += [figure.value for figure in figures(known) if isinstance(figure.value, str)]
    properties: Any = manual.parameters.get("properties", {})
    named = {
        name: schemas.one_of(days)
        for name in properties
        if days and takes_date(manual.parameters, name) and "items" not in to_text(properties[name])
    }
    return manual.parameters | {"properties": properties | named}


def _manual(manual: Manual) -> str:
    properties = manual.parameters.get("properties")
    names = ", ".join(properties) if isinstance(properties, dict) else ""
    return f"Action {manual.name}({names}): {manual.description} {manual.avoid and f'Not for: {manual.avoid}'}".strip()


def _step(step: Step, limit: int) -> str:
    """Passages as plain text, and no step numbers, which would pass for figures."""
    lines = []
    for called in step.calls:
        seen, call = called.observation, f"{called.call.action} {to_text(called.call.params)}"
        if passages := " ".join(quote.excerpt for quote in quoted_sentences(seen)):
            lines.append(clip(passages, limit))
        elif not called.call.missing:
            lines.append(clip(f"{call} gave {seen.error or to_text(seen.value)}", limit // len(step.calls)))
    return "\n".join([*lines, step.remark]).strip()


def _worked(asked: str, reply: JsonObject) -> list[Turn]:
    return [Turn(role="user", parts=[asked]), Turn(role="assistant", parts=[to_text(reply)])]


def _work(notes: str, facts: list[str], goal: str) -> str:
    return "\n".join([notes, *(f"Known: {fact}" for fact in facts), f"Goal: {goal}"]).strip()
