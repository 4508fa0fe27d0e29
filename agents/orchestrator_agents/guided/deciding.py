"""The decisions that code makes for a small model."""

from orchestrator_agents.facts import quoted_sentences
from orchestrator_agents.guided import wording
from orchestrator_agents.guided.prompting import on_offer
from orchestrator_agents.guided.working import is_word_problem
from orchestrator_agents.history import Work
from orchestrator_capabilities.documents.quoting import Quote, best_quote
from orchestrator_contracts.calls import Manual, Observation
from orchestrator_contracts.canonical import sole
from orchestrator_contracts.decision import Decision, GiveUp, MakeCalls, ProposedCall, Respond
from orchestrator_contracts.selection import Selection

_NO_PLAIN_ORDER = wording.words(
    r"^(?:was|were|did|has|have|is|are|how|what|who|when|why|which)|(?:^|(?<=\. ))(?:if|unless)(?! you| possible)"
    r"|only if|^(?:i|we)(?:'ve| have)? already|cancel that|never mind"
    r"|^(?:i|we) (?:do not|don['’]?t|might|may)|^(?:i|we)(?:['’]ll| will) .* (?:myself|ourselves)"
)


def decide(work: Work, selection: Selection) -> Decision | None:
    """The next decision, where code can make it."""
    specialist = selection.specialists[0]
    if not work.steps:
        if reason := _why_not_to_act(work.goal, on_offer(work, selection)):
            return Decision(act=GiveUp(reason=reason))
        return None if is_worked(work, selection) else _open(on_offer(work, selection), selection)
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
    if specialist.quotes and (quote := quote_from(work, observation)):
        return Decision(act=Respond(answer=quote.text))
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


def _why_not_to_act(goal: str, offered: list[Manual]) -> str:
    """The schema makes a small model call what it is offered, so a side effect is offered only for a plain order."""
    if not offered or any(manual.effect == "read" for manual in offered):
        return ""
    if wording.FORBIDS.search(goal) or _NO_PLAIN_ORDER.search(goal):
        return f"this is no plain order to {offered[0].name}, so nothing was done. To have it done, say just that."
    return ""


def is_worked(work: Work, selection: Selection) -> bool:
    """Whether it is a word problem, for the model to work through."""
    offered = [manual.name for manual in on_offer(work, selection)]
    return offered == ["calculate"] and not work.inputs and is_word_problem(work.goal)


def _open(offered: list[Manual], selection: Selection) -> Decision | None:
    """With several kinds of capability on offer, how to begin is the model's choice."""
    if len({manual.category for manual in offered}) == 1:
        for name, guide in ((m.name, selection.guides[m.name]) for m in offered if m.name in selection.guides):
            if guide.opening:
                return Decision(act=MakeCalls(calls=[ProposedCall(action=name, params=guide.opening)]))
            if guide.lacks:
                return Decision(act=GiveUp(reason=guide.lacks))
    return None


def quote_from(work: Work, observation: Observation) -> Quote | None:
    passages = (
        [(source.place, source.excerpt) for source in observation.sources] if quoted_sentences(observation) else []
    )
    return best_quote(work.goal, work.focus().facts, passages)
