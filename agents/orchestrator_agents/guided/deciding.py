"""The decisions that code makes for a small model, and its check on those that the model makes."""

from orchestrator_agents.facts import quoted_sentences
from orchestrator_agents.guided.prompting import on_offer
from orchestrator_agents.history import Work
from orchestrator_agents.models.reading import Reading
from orchestrator_capabilities.params import takes_date
from orchestrator_capabilities.terms import terms
from orchestrator_contracts.base import Json
from orchestrator_contracts.calls import Manual, Observation
from orchestrator_contracts.canonical import sole
from orchestrator_contracts.decision import Decision, GiveUp, MakeCalls, ProposedCall, Respond
from orchestrator_contracts.figures import figures, spelled_figures
from orchestrator_contracts.rendering import render
from orchestrator_contracts.selection import Selection


def decide(work: Work, selection: Selection) -> Decision | None:
    """The next decision, where code can make it."""
    specialist = selection.specialists[0]
    if not work.steps:
        return _open(selection)
    if not work.steps[-1].calls:
        return None
    calls = work.steps[-1].calls
    last, observation = calls[-1], calls[-1].observation
    if observation.status == "denied":
        return Decision(act=GiveUp(reason=observation.error or ""))
    if specialist.output or any(called.observation.status != "ok" for called in calls):
        return None
    if len(calls) > 1:  # side by side, since a small model garbles figures that it retypes
        return Decision(act=Respond(answer=[called.observation.value for called in calls]))
    if specialist.quotes and (quote := _quote(work, observation)):
        return Decision(act=Respond(answer=quote))
    guide = selection.guides.get(last.call.action)
    found_no_passage = guide and not guide.conclusive and not observation.value
    if found_no_passage and (specialist.quotes or not work.inputs):
        return Decision(act=GiveUp(reason="no document mentions this."))
    if guide.conclusive if guide else not on_offer(work, selection):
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


def without_inventions(reading: Reading[Decision], work: Work, selection: Selection) -> Reading[Decision]:
    """The schema forces a value for each required param. Drop those that come from nowhere, so a person is asked."""
    if not isinstance(reading.value.act, MakeCalls):
        return reading
    known = work.known()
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
    if isinstance(value, bool) or (isinstance(spec, dict) and {"enum", "$ref"} & spec.keys()):
        return False
    if takes_date(manual.parameters, name):
        return str(value) not in known.lower() and value not in [figure.value for figure in figures(known)]
    if isinstance(value, int | float):
        stated = figures(known) + spelled_figures(known)
        return not any(claim.stands_for(figure) for claim in figures(str(value)) for figure in stated)
    return (
        isinstance(value, str)
        and value.casefold() not in known.casefold()
        and not set(terms(value)) & set(terms(known))
    )
