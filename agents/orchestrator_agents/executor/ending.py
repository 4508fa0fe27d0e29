"""How a task ends: the answer that a decision comes to, and what is wrong with it or missing from it."""

from dataclasses import replace

from orchestrator_agents.asking import schemas
from orchestrator_agents.executor.cuts import cut_under, refused_for_a_cut
from orchestrator_agents.executor.guided.doubts import (
    about_calls,
    about_cells,
    about_quotes,
    about_shape,
    guesses,
    uncalled,
)
from orchestrator_agents.executor.result import Finished, ResultCheck
from orchestrator_agents.grounding.literals import Known, free_params
from orchestrator_agents.runtime import Halt
from orchestrator_contracts.base import Json
from orchestrator_contracts.canonical import sole
from orchestrator_contracts.cuts import Cut
from orchestrator_contracts.decision import Decision, MakeCalls, Respond
from orchestrator_contracts.messages import Place
from orchestrator_contracts.results import Failure
from orchestrator_contracts.selection import Selection


async def end(
    check: ResultCheck, step: Place, decision: Decision, selection: Selection, is_last: bool
) -> Finished | Halt | str | None:
    """The task's outcome; or what to tell the executor; or None if a final call failed, and it is to decide again."""
    work, act = check.work, decision.act
    if isinstance(act, Respond):
        answer = act.answer
    else:
        last = work.steps[-1].calls
        if not last or any(called.observation.status not in ("ok", "denied") for called in last):
            return None
        # An earlier side effect must not go unsaid.
        made = [called for called in work.successes() if called in last or called.call.effect != "read"]
        if not made:
            return Failure(cause="person", detail=last[0].observation.error or "")
        seen = [called.observation.value for called in made]
        wants_a_list = (check.specialist.output or {}).get("type") == "array"
        # An empty cell is not "done".
        values = [value if wants_a_list or sole(value) is None else sole(value) for value in seen]
        answer = values[0] if len(values) == 1 else values
    cut = cut_under(answer, work, decision.unseen) or refused_for_a_cut(work)
    # What a side effect did may be marked, but to ask for it to be mended could only repeat or hide it.
    has_acted = any(called.call.effect != "read" for called in work.successes())
    doubts, marks = _doubts(check, decision, answer, selection) if decision.guided else ([], [])
    if decision.guided and isinstance(act, Respond) and (bound := schemas.bound_reached(answer)):
        cut = Cut(reason=f"A small model's answer ends at {bound}. Ask for less, or name a larger model.")
    is_settled = has_acted and bool(doubts or isinstance(act, MakeCalls))
    is_last = is_last or is_settled or bool(marks and not doubts)
    outcome = await check.conclude(step, answer, doubts + marks, is_last, cut)
    return _with_title(outcome, selection) if isinstance(outcome, Finished) else outcome


def _with_title(finished: Finished, selection: Selection) -> Finished:
    """A figure that was copied from a statement is in that statement's scale."""
    queries = {source.excerpt for source in finished.grounding.sources}
    read = (guide for guide in selection.guides.values() if any(each["query"] in queries for each in guide.openings))
    notes = [finished.note, *(f"The table is headed '{guide.title}'." for guide in read if guide.title)]
    return replace(finished, note=" ".join(filter(None, notes)))


def _doubts(check: ResultCheck, decision: Decision, answer: Json, selection: Selection) -> tuple[list[str], list[str]]:
    """Those that are worth handing back to a small model, and those that only mark its answer."""
    work, known = check.work, Known(check.evidence.texts(), selection)
    doubts = [*about_quotes(work, answer), *about_shape(work, decision.thought, answer), *uncalled(work, selection)]
    of_calls = [*about_calls(work, known, selection), *about_cells(work, selection, answer)]
    marks = list(guesses(work, known, selection))
    # Asked to check its call to a function, it only makes the call again.
    if any(free_params(each, selection) for step in work.steps for each in step.proposed):
        return doubts, of_calls + marks
    return of_calls + doubts, marks
