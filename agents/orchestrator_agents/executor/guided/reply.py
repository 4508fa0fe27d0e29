"""Reads a small model's decision, without what it made up or was cut off in."""

from orchestrator_agents.asking import schemas
from orchestrator_agents.executor.guided import forms
from orchestrator_agents.grounding.facts import leaves
from orchestrator_agents.grounding.literals import Known, without_inventions
from orchestrator_agents.models.reading import Reading, Unreadable
from orchestrator_contracts.canonical import sole
from orchestrator_contracts.decision import Decision, GiveUp, MakeCalls, Respond
from orchestrator_contracts.selection import Selection

_ADVICE = "Ask for less, or name a larger model."


def read(content: str | None, known: Known, selection: Selection, goal: str) -> Reading[Decision]:
    reading = without_inventions(forms.read(content, selection.manuals), known, selection, goal)
    act = reading.value.act
    reads = {manual.name for manual in selection.manuals if manual.effect == "read"}
    for call in act.calls if isinstance(act, MakeCalls) else ():
        # Asked to make it shorter, the model would leave something out, and nobody would know.
        if call.action not in reads and (bound := schemas.bound_reached(call.params)):
            act = GiveUp(reason=f"{call.action} needs more than the {bound} that a small model may write. {_ADVICE}")
    if any(len(text) == schemas.MAX_STRING for text in leaves(act.model_dump())):
        raise Unreadable(f"A text was cut at {schemas.MAX_STRING} characters. Make it much shorter.")
    if isinstance(act, Respond) and selection.specialists[0].quotes:
        act = Respond(answer=sole(act.answer))
    return Reading(Decision(thought=reading.value.thought, guided=True, act=act), reading.repairs)
