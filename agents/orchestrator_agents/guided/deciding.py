"""An executor's decisions under a small model."""

from typing import Any

from orchestrator_agents import schemas
from orchestrator_agents.grounding import quoted_sentences
from orchestrator_agents.history import Work
from orchestrator_agents.models.reading import Reading
from orchestrator_capabilities.terms import terms
from orchestrator_contracts.base import Json
from orchestrator_contracts.calls import Guide, Manual, Observation
from orchestrator_contracts.canonical import sole, to_text
from orchestrator_contracts.decision import Decision, GiveUp, MakeCalls, ProposedCall, Respond
from orchestrator_contracts.figures import figures, spelled_figures
from orchestrator_contracts.model import ModelCard, Prompt, Turn
from orchestrator_contracts.rendering import render
from orchestrator_contracts.selection import Selection

_ANSWER = {"type": "string", "minLength": 1}
_MAX_STRING = 400


def decide(work: Work, selection: Selection) -> Decision | None:
    """The next decision, where code can make it."""
    specialist = selection.specialists[0]
    if not work.steps:
        return _open(selection)
    if not work.steps[-1].calls:
        return None
    last = work.steps[-1].calls[-1]
    observation = last.observation
    if observation.status == "denied":
        return Decision(act=GiveUp(reason=observation.error or ""))
    if observation.status != "ok" or specialist.output:
        return None
    if specialist.quotes and (quote := _quote(work, observation)):
        return Decision(act=Respond(answer=quote))
    if specialist.quotes and not observation.value:
        return Decision(act=GiveUp(reason="no document mentions this."))
    if selection.guides.get(last.call.action, Guide()).conclusive or len(selection.manuals) == 1:
        if observation.value == [] or (observation.value is not None and sole(observation.value) is None):
            return Decision(act=GiveUp(reason=f"{last.call.action} found nothing. {observation.note}".strip()))
        if not quoted_sentences(observation):
            return Decision(act=Respond(answer="Done." if observation.value is None else sole(observation.value)))
    return None


def _open(selection: Selection) -> Decision | None:
    """With several kinds of capability on offer, how to begin is the model's choice."""
    if len({manual.category for manual in selection.manuals}) == 1:
        for name, guide in selection.guides.items():
            if guide.opening:
                return Decision(act=MakeCalls(calls=[ProposedCall(action=name, params=guide.opening)]))
            if guide.lacks:
                return Decision(act=GiveUp(reason=guide.lacks))
    return None


def _quote(work: Work, observation: Observation) -> str | None:
    """The sentence that holds most of the goal's words, if it holds at least half, and more than one."""
    wanted = set(terms(work.goal))
    from_inputs = {term for result in work.inputs for term in terms(render(result.value))}
    scored = []
    for quote in quoted_sentences(observation):
        words = set(terms(quote.excerpt))
        with_heading = wanted & (words | set(terms(quote.place)))
        held = len(with_heading) + bool(from_inputs & words)
        if held * 2 >= len(wanted) and held >= min(len(wanted), 2):
            scored.append((len(with_heading) + len(wanted & words) + 2 * len(from_inputs & words), quote.excerpt))
    return max(scored, key=lambda pair: pair[0])[1] if scored else None


def prompt(work: Work, selection: Selection, card: ModelCard, squeeze: int) -> Prompt:
    """Calls that haven't succeeded yet are on offer; finishing is, once one has."""
    specialist = selection.specialists[0]
    done = {called.call.action for called in work.successes()}
    manuals = [] if done and specialist.quotes else [m for m in selection.manuals if m.name not in done]
    guides = {manual.name: selection.guides.get(manual.name, Guide()) for manual in manuals}
    definitions = schemas.Definitions()
    actions = {manual.name: guides[manual.name].parameters or _bounded(manual.parameters) for manual in manuals}
    lines = [specialist.description, *(_manual(manual) for manual in manuals if manual.name not in selection.guides)]
    if not any(guide.parameters for guide in guides.values()):
        lines.insert(1, specialist.instructions)
    if done or not manuals:
        actions["finish"] = _bounded(schemas.finish_params(specialist.output, _ANSWER, definitions))
        lines.append('To answer, reply {"action":"finish","params":{"answer":...}}.')
    turns = [Turn(role="system", parts=["\n".join([*filter(None, lines), "Reply in JSON."])])]
    for name, guide in guides.items():
        for shown in guide.demonstrations:
            turns.append(Turn(role="user", parts=[_work(shown.notes, shown.facts, shown.goal)]))
            turns.append(Turn(role="assistant", parts=[to_text({"action": name, "params": shown.params})]))
    notes = "\n".join(guide.notes for guide in guides.values() if guide.notes)
    steps = work.recent_steps(card.prompt_chars // 4, squeeze)[-3:]
    turns.append(Turn(role="user", parts=[*steps, _work(notes, work.focus().facts, work.goal)]))
    schema = definitions.root({"anyOf": schemas.action_branches(actions, definitions)})
    return Prompt(turns=turns, schema_name="decision", reply_schema=schema)


def _bounded(schema: Any) -> Any:
    """Left unbounded, a small model can repeat itself inside a string until the token limit."""
    if isinstance(schema, list):
        return [_bounded(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    bounded = {key: _bounded(value) for key, value in schema.items()}
    if schema.get("type") == "string" and not {"enum", "const", "pattern", "format"} & schema.keys():
        bounded["maxLength"] = min(schema.get("maxLength", _MAX_STRING), _MAX_STRING + schema.get("minLength", 0))
    return bounded


def _manual(manual: Manual) -> str:
    properties = manual.parameters.get("properties")
    names = ", ".join(properties) if isinstance(properties, dict) else ""
    return f"Action {manual.name}({names}): {manual.description} {manual.avoid and f'Not for: {manual.avoid}'}".strip()


def _work(notes: str, facts: list[str], goal: str) -> str:
    return "\n".join([notes, *(f"Known: {fact}" for fact in facts), f"Goal: {goal}"]).strip()


def without_inventions(reading: Reading[Decision], work: Work, selection: Selection) -> Reading[Decision]:
    """The schema forces a value for each required param. Drop those that come from nowhere, so a person is asked."""
    if not isinstance(reading.value.act, MakeCalls):
        return reading
    known = "\n".join([work.goal, *work.focus().facts, *work.recent_steps(2_000, 0)])
    calls, repairs = [], list(reading.repairs)
    for call in reading.value.act.calls:
        manual = next((manual for manual in selection.manuals if manual.name == call.action), None)
        params = dict(call.params)
        for name, value in call.params.items():
            if manual and manual.name not in selection.guides and _invented(value, name, manual, known):
                del params[name]
                repairs.append(f"dropped {call.action}'s {name}, which is not in the goal or the evidence")
        calls.append(ProposedCall(action=call.action, params=params))
    return Reading(reading.value.model_copy(update={"act": MakeCalls(calls=calls)}), repairs)


def _invented(value: Json, name: str, manual: Manual, known: str) -> bool:
    properties = manual.parameters.get("properties")
    spec = properties.get(name) if isinstance(properties, dict) else None
    if isinstance(value, bool) or (isinstance(spec, dict) and {"enum", "$ref", "format"} & spec.keys()):
        return False
    if isinstance(value, int | float):
        stated = figures(known) + spelled_figures(known)
        return not any(claim.stands_for(figure) for claim in figures(str(value)) for figure in stated)
    return (
        isinstance(value, str)
        and value.casefold() not in known.casefold()
        and not set(terms(value)) & set(terms(known))
    )
