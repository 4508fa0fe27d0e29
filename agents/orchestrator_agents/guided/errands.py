"""Join a request's clauses into goals. All that is said for one of the user's functions, in a row, is one errand."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from orchestrator_agents.guided import wording
from orchestrator_agents.guided.clauses import Clause
from orchestrator_agents.guided.goals import ASSISTANT, Goal, words_of
from orchestrator_agents.guided.scenes import in_their_scenes

_OPENS = wording.words("help|follow(?:ing)?")
_DETAIL = wording.words("^(?:include|consider|assume|use|make sure|note)")
_LEANS = wording.words(
    r"(?:the|that) same|th(?:is|ese|ose)|that (?:city|place|date|day|one|amount)|the (?:result|\w+'s)"
)


@dataclass
class _Stretch:
    goal: Goal
    start: int
    end: int
    is_firm: bool
    """It asks for something or gives a value, and so is more than a lead-in to what follows."""


def errands(request: str, clauses: Sequence[Clause], parts: Sequence[Goal]) -> list[Goal]:
    """`parts` are the clauses, each with its likeliest specialist."""
    if not any(part.function for part in parts):
        return in_their_scenes(clauses, parts)
    stretches = _stretches(clauses, parts)
    for stretch in stretches:
        if stretch.goal.function:
            stretch.goal.text = re.sub(r"^[\s,\"]*(?:and )?|[\s,\"]+$", "", request[stretch.start : stretch.end])
    goals = [stretch.goal for stretch in stretches]
    for goal in list(goals):
        if _only_repeats(goal, [other for other in goals if other is not goal]):
            goals.remove(goal)
    for before, goal in pairwise(goals):
        if goal.function and before.function and (goal.says(_LEANS) or not goal.says(wording.NAMES_A_VALUE)):
            goal.needs = [*before.needs[-1:], before]
    return goals


def _stretches(clauses: Sequence[Clause], parts: Sequence[Goal]) -> list[_Stretch]:
    found: list[_Stretch] = []
    for clause, part in zip(clauses, parts, strict=True):
        last = found[-1] if found else None
        is_firm = bool(part.function) and (part.says(wording.NAMES_A_VALUE) or (clause.asks and not part.says(_OPENS)))
        adds_detail = last and part.function == last.goal.function and part.says(_DETAIL)
        is_other = not part.function and clause.asks and _is_for_another(part)
        if last and not is_other and not last.is_firm:
            last.goal, last.end, last.is_firm = part if part.function else last.goal, clause.end, is_firm
        elif (
            last
            and last.goal.function
            and not (is_other or (clause.linked and not adds_detail))
            and part.function in ("", last.goal.function)
        ):
            last.end = clause.end
        else:
            found.append(_Stretch(part, clause.start, clause.end, is_firm or is_other))
    # What trails without naming a function still belongs to the errand before it.
    if len(found) > 1 and not (found[-1].is_firm or found[-1].goal.function) and found[-2].goal.function:
        trailing = found.pop()
        found[-1].end = trailing.end
    return [stretch for stretch in found if stretch.is_firm or stretch.goal.function]


def _is_for_another(part: Goal) -> bool:
    """A question for the files, the writer or the calculator, and not more detail for a function."""
    computes = part.says(wording.COMPARES, wording.ADDS, wording.OPERATES)
    return bool(part.held_by(part.agent) and part.agent != ASSISTANT) or computes


def _only_repeats(goal: Goal, others: list[Goal]) -> bool:
    """As "Can you work out both areas?" does, after the sentences that gave each shape."""
    has_values = any(other.function == goal.function and other.says(wording.NAMES_A_VALUE) for other in others)
    says_nothing_new = goal.words <= words_of(others) | {"calcul", "comput"}
    return bool(goal.function) and has_values and says_nothing_new and not goal.says(wording.NAMES_A_VALUE)
