"""An executor's prompt for a small model: a few lines, worked turns, and a schema with few choices."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from orchestrator_agents import schemas
from orchestrator_agents.facts import quoted_sentences
from orchestrator_agents.guided.arguments import params_for
from orchestrator_agents.guided.functions import is_named, likeliest
from orchestrator_agents.guided.goals import ASSISTANT, CALCULATOR
from orchestrator_agents.history import Step, Work, clip
from orchestrator_capabilities.terms import terms
from orchestrator_contracts.base import JsonObject
from orchestrator_contracts.calls import Manual
from orchestrator_contracts.canonical import one_line, to_text
from orchestrator_contracts.decision import ProposedCall
from orchestrator_contracts.model import ModelCard, Prompt, Turn
from orchestrator_contracts.selection import Example, Selection

# Sentences, since a small model that is told to reply in JSON writes more JSON inside the string.
_ANSWER = {"type": "string", "pattern": '^[A-Za-z0-9][^{}"]{0,400}$'}
_ANSWERED = Example(goal="Describe the ferry.", answer="The ferry leaves from the north pier, and it carries bicycles.")
_ANSWERED_FROM = "The ferry leaves from the north pier. Parking is free. Bicycles may be taken on the ferry."
_SEVERAL = re.compile(r"\b(?:and|each|both|these|those|compare|versus|vs)\b|[和与]", re.IGNORECASE)
# Without the space that it expects after a comma, a small model takes `","` for the start of a list's next text.
_SPACED = {"x-guidance": {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}}
_MAX_CALLS = 4
_IN_FULL = 3
_CALL_RULE = "Call an action for the goal, with the goal's own values."
_NONE_FITS = "no action is for this."
_CALLED_FROM = "Action tide_height(pier, hour): Get the height of the tide.\n- pier: Its name.\n- hour: From 0 to 23."


def _tide(pier: str, hour: int) -> ProposedCall:
    return ProposedCall(action="tide_height", params={"pier": pier, "hour": hour})


_CALLED = [
    Example(goal="How high is the tide at Gull Quay at 6?", calls=[_tide("Gull Quay", 6)]),
    Example(goal="Get the tide at Old Mole at 9 and at 14.", calls=[_tide("Old Mole", 9), _tide("Old Mole", 14)]),
    Example(goal="Who built Gull Quay?", calls=[ProposedCall(action="give_up", params={"reason": _NONE_FITS})]),
]


def on_offer(work: Work, selection: Selection) -> list[Manual]:
    """A small model calls whatever it sees, and again once it has succeeded. So it sees what the goal mentions."""
    done = [manual for manual in selection.manuals if manual.name in {c.call.action for c in work.successes()}]
    rest = [manual for manual in selection.manuals if manual not in done]
    if done:
        covered = set(terms(" ".join(f"{manual.name} {manual.description}" for manual in done)))
        unmet = set(terms(work.goal)) - covered
        named = [m for m in rest if unmet.intersection(terms(m.name)) and is_named(work.goal, m)]
        return [] if selection.specialists[0].quotes else named
    functions = [manual for manual in rest if manual.name not in selection.guides]
    likely = [] if selection.specialists[0].quotes else likeliest(work.goal, functions)
    if selection.specialists[0].name == CALCULATOR:
        return likely or [manual for manual in rest if manual not in functions] or rest
    return [manual for manual in rest if manual in likely or manual not in functions or not likely]


def prompt(work: Work, selection: Selection, card: ModelCard, squeeze: int) -> Prompt:
    """What changes from goal to goal comes last, so that a cache holds the rest."""
    specialist, manuals = selection.specialists[0], on_offer(work, selection)
    guides = {manual.name: selection.guides[manual.name] for manual in manuals if manual.name in selection.guides}
    functions = [manual for manual in manuals if manual.name not in guides]
    # The user's functions with no specialist of their own have no instructions or examples, so these are ours.
    is_generic = bool(functions) and specialist.name in (ASSISTANT, CALCULATOR) and not specialist.examples
    may_give_up = is_generic and not work.successes() and not likeliest(work.goal, functions)
    # Only reads are offered several at a time, since a small model tends to fill a list.
    only_reads = bool(functions) and not guides and all(manual.effect == "read" for manual in functions)
    several = only_reads and not (work.successes() or may_give_up) and bool(_SEVERAL.search(work.goal))

    definitions = schemas.Definitions()
    actions = {"give_up": schemas.closed(reason=schemas.one_of([_NONE_FITS]))} if may_give_up else {}
    for manual in manuals:
        narrowed = guides[manual.name].parameters if manual.name in guides else None
        actions[manual.name] = narrowed or params_for(manual, work.goal, work.known())
    if work.successes() or not manuals:
        actions["finish"] = schemas.finish_params(specialist.output, _ANSWER, definitions)
    schema = {"anyOf": schemas.action_branches(actions, definitions)}
    whole = schemas.closed(calls=schemas.list_of(schema, minItems=1, maxItems=_MAX_CALLS)) if several else schema

    is_narrowed = any(guide.parameters for guide in guides.values())
    rules = [_CALL_RULE] if is_generic else [specialist.description, "" if is_narrowed else specialist.instructions]
    turns = [Turn(role="system", parts=["\n".join([*filter(None, rules), "Reply in JSON."])])]
    for name, guide in guides.items():
        for shown in guide.demonstrations:
            turns += _worked(_work(shown.notes, shown.facts, shown.goal), {"action": name, "params": shown.params})
    if is_generic:
        turns += _examples(_CALLED, _CALLED_FROM, {"tide_height", *actions}, several)
    turns += _examples(specialist.examples, "", actions, several)
    if not manuals and not specialist.output and len(turns) == 1:
        turns += _examples([_ANSWERED], _ANSWERED_FROM, actions, several)

    notes = [*(guide.notes for guide in guides.values()), *(_manual(m, len(functions) <= _IN_FULL) for m in functions)]
    facts = work.focus().facts
    if is_generic:  # Beside the goal, an earlier errand's values would be taken for this one's.
        notes, facts = [*(f"Earlier: {fact}" for fact in facts), *notes], []
    steps = [_step(step, card.prompt_chars // 4 >> squeeze) for step in work.steps[-3:]]
    turns.append(
        Turn(role="user", parts=[*filter(None, steps), _work("\n".join(filter(None, notes)), facts, work.goal)])
    )
    whole = schemas.bounded(definitions.root(whole)) | (_SPACED if functions else {})
    return Prompt(turns=turns, schema_name="decision", reply_schema=whole)


def _examples(examples: list[Example], notes: str, actions: Collection[str], several: bool) -> Iterator[Turn]:
    """Those that the schema would admit, in the form that it asks for."""
    for example in examples:
        calls: Any = example.decided()
        if calls[0]["action"] in actions and (several or len(calls) == 1):
            yield from _worked(
                _work(notes, [], example.goal),
                {"calls": calls} if several else calls[0],
                spaced=calls[0]["action"] != "finish",
            )


def _manual(manual: Manual, in_full: bool) -> str:
    properties: Any = manual.parameters.get("properties", {})
    required: Any = manual.parameters.get("required", ())
    avoid = manual.avoid and f" Not for: {manual.avoid}"
    lines = [f"Action {manual.name}({', '.join(properties)}): {manual.description}{avoid}"]
    for name, spec in properties.items() if in_full else ():
        if about := one_line(spec.get("description", ""), 200):
            lines.append(f"- {name}{'' if name in required else ' (optional)'}: {about}")
    return "\n".join(lines)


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


def _worked(asked: str, reply: JsonObject, spaced: bool = False) -> list[Turn]:
    written = json.dumps(reply, ensure_ascii=False) if spaced else to_text(reply)
    return [Turn(role="user", parts=[asked]), Turn(role="assistant", parts=[written])]


def _work(notes: str, facts: list[str], goal: str) -> str:
    return "\n".join([notes, *(f"Known: {fact}" for fact in facts), f"Goal: {goal}"]).strip()
