"""Join a request's clauses into goals. All that is said for one call of a user's function, in a row, is one errand.

The looser guesses are for reads alone: a wrong one would double a side effect, or lose it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from orchestrator_agents.guided import wording
from orchestrator_agents.guided.clauses import Clause
from orchestrator_agents.guided.goals import ASSISTANT, Goal, words_of
from orchestrator_agents.guided.scenes import in_their_scenes

_OPENS = wording.words("help|follow(?:ing)?")
_WANTS = wording.words("(?:need|want|like) to (?:know|find)")
_ANOTHER = wording.words("this|that|another|again|also|other|then")
_DETAIL = wording.words(
    "^(?:include|consider|assume|use(?! the same)|make sure|note|[a-z]+[^su]s(?= (?:at|to|for|by) ))"
)
"""Or what the subject does next, as in "and then slows to 5 knots"."""
_LEANS = wording.words(
    r"(?:the|that) same|th(?:is|ese|ose)|that (?:city|place|date|day|one|amount)|the (?:result|\w+'s)"
)
_SETS_A_PARAM = wording.words("^the .* (?:to|should|must) be")
_MORE_OF_IT = wording.words("^(?:it|they) (?:should|must|needs?|ha(?:s|ve) to)")
_EDGES = re.compile(r"^[\s,\"]*(?:and )?|[\s,\"]+$")
_FRAGMENT = wording.words(f"^{wording.PREPOSITION}")


@dataclass
class _Stretch:
    goal: Goal
    start: int
    end: int
    is_firm: bool
    """It asks for something or gives a value, and so is more than a lead-in to what follows."""
    asks: bool = False


def errands(request: str, clauses: Sequence[Clause], parts: Sequence[Goal]) -> list[Goal]:
    """`parts` are the clauses, each with its likeliest specialist."""
    if not any(part.function for part in parts):
        return in_their_scenes(clauses, parts)
    stretches, only_reads = _stretches(clauses, parts), not any(part.acts for part in parts)
    for stretch in stretches:
        if stretch.goal.function:
            stretch.goal.text = _said(request, clauses, stretch, only_reads)
    goals = [stretch.goal for stretch in stretches]
    for goal in list(goals):
        if _only_repeats(goal, [other for other in goals if other is not goal]):
            goals.remove(goal)
    for before, goal in pairwise(goals):
        if goal.function and before.function and (goal.says(_LEANS) or not goal.says(wording.NAMES_A_VALUE)):
            goal.needs = [*before.needs[-1:], before]
    return goals


def _said(request: str, clauses: Sequence[Clause], stretch: _Stretch, may_fill_in: bool) -> str:
    """The user's own words. "And for June" also keeps those that its clause took from the one before."""
    first = next(clause for clause in clauses if clause.start == stretch.start)
    own = _EDGES.sub("", request[first.start : first.end])
    if may_fill_in and _FRAGMENT.match(own) and len(own) < len(first.text):
        own_end = request.index(own, first.start) + len(own.rstrip(".?!"))
        return _EDGES.sub("", first.text.rstrip("?") + request[own_end : stretch.end])
    return _EDGES.sub("", request[stretch.start : stretch.end])


def _stretches(clauses: Sequence[Clause], parts: Sequence[Goal]) -> list[_Stretch]:
    found: list[_Stretch] = []
    loose: Clause | None = None  # the last clause, if it gave values and named no function
    for clause, part in zip(clauses, parts, strict=True):
        last, has_values = found[-1] if found else None, part.says(wording.NAMES_A_VALUE)
        asks = (clause.asks and not part.says(_OPENS)) or part.says(_WANTS)
        is_firm = bool(part.function) and (has_values or asks)
        is_other = not part.function and clause.asks and _is_for_another(part)
        if last and not is_other and not last.is_firm:
            last.goal, last.end, last.is_firm = part if part.function else last.goal, clause.end, is_firm
        elif last and not is_other and _goes_on(last.goal, clause, part):
            last.end = clause.end
        elif last and not last.asks and asks and not clause.linked and _was_led_up_to(part, found):
            last.goal, last.end = part, clause.end
        elif last and loose and part.function and not (has_values or clause.linked):
            last.end = loose.start  # "I have 90 euros. What is the exchange rate?"
            found.append(_Stretch(part, loose.start, clause.end, True))
        else:
            found.append(_Stretch(part, clause.start, clause.end, is_firm or is_other))
        found[-1].asks |= bool(asks)
        is_inside = found[-1].start < clause.start and found[-1].goal.function
        loose = clause if has_values and is_inside and not part.function and not clause.asks else None
    # What trails without naming a function still belongs to the errand before it.
    if len(found) > 1 and not (found[-1].is_firm or found[-1].goal.function) and found[-2].goal.function:
        trailing = found.pop()
        found[-1].end = trailing.end
    return [stretch for stretch in found if stretch.is_firm or stretch.goal.function]


def _goes_on(errand: Goal, clause: Clause, part: Goal) -> bool:
    """Whether a clause says more for the errand before it."""
    if not errand.function:
        return False
    only_reads = not (errand.acts or part.acts)
    if only_reads and part.says(_MORE_OF_IT) and not clause.linked:
        return True
    if part.function not in ("", errand.function):
        return False
    if only_reads and part.says(_SETS_A_PARAM) and _first_words(part, 2) != _first_words(errand, 2):
        return True
    # "Pay invoice 7. Pay invoice 8." are two errands, since a small model is offered one side effect at a time.
    is_another = part.says(wording.NAMES_A_VALUE) and clause.asks and _first_words(part) == _first_words(errand)
    return not is_another and (not clause.linked or (bool(part.function) and part.says(_DETAIL)))


def _was_led_up_to(part: Goal, earlier: list[_Stretch]) -> bool:
    """Whether the statements before a question are its own, though their words suggest another function."""
    is_new = bool(part.function) and all(part.function != stretch.goal.function for stretch in earlier)
    leans = part.says(wording.REFERS_BACK) or not part.says(wording.NAMES_A_VALUE)
    stated = earlier[-1].goal
    return is_new and not (stated.acts or part.acts) and (leans or bool(part.words & stated.words))


def _first_words(goal: Goal, count: int = 1) -> list[str]:
    return goal.text.lower().split()[:count]


def _is_for_another(part: Goal) -> bool:
    """A question for the files, the writer or the calculator, and not more detail for a function."""
    computes = part.says(wording.COMPARES, wording.ADDS, wording.OPERATES)
    return bool(part.held_by(part.agent) and part.agent != ASSISTANT) or computes


def _only_repeats(goal: Goal, others: list[Goal]) -> bool:
    """As "Can you work out both areas?" does, after the sentences that gave each shape."""
    has_values = any(other.function == goal.function and other.says(wording.NAMES_A_VALUE) for other in others)
    says_nothing_new = goal.words <= words_of(others) | goal.held_by(goal.agent)
    may_be_another = goal.says(wording.NAMES_A_VALUE, _ANOTHER)
    return bool(goal.function) and has_values and says_nothing_new and not may_be_another
