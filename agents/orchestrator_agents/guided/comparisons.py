"""The two figures of a difference or a share, whichever of them the request asked for before.

`known` are the earlier goals that give a figure.
"""

import re

from orchestrator_agents.guided import wording
from orchestrator_agents.guided.goals import ANALYST, CALCULATOR, RESEARCHER, Goal, words_of
from orchestrator_capabilities.terms import terms

_PREDICATE = re.compile(r" (?=(?:is|are|was|were|do|does|did|ha[sv]e?|had|that|comes?|came|went|\w+ed)\b)")
_POSSESSIVE = wording.words("its|their")
NAMES_BOTH_SIDES = wording.words("than|between|from|versus|vs|exceeds?|outnumbers?|beats?")
_AS_A_LOOK_UP = [
    (r"(?i)^by |\b(?:what )?per ?cent(?:age)? ", ""),
    (r"\b(?:exceeds?|outnumbers?|beats?)\b", "and"),
    (r"\b(many|much) (?:more|less|fewer|\w+er)\b", r"\1"),
    (wording.COMPARES.pattern, "total"),
    (r"\bfrom (\S+) to\b", r"for \1 and"),
    (r"\bbetween\b", "for"),
]


def part_and_whole(goal: Goal, known: list[Goal]) -> list[Goal]:
    """For "What share of the orders were late?"."""
    held, rows = goal.held_by(ANALYST), [other for other in known if other.agent == ANALYST]
    if not held and len(known) > 1:
        return known[-2:]
    both = wording.SHARE.split(goal.text, maxsplit=1)[-1].strip(" ?")
    whole, *part = _PREDICATE.split(re.sub(r"^(?:all |the |our )+", "", both), maxsplit=1)
    names_the_part = part and held.intersection(terms(part[0])) and held - words_of(rows) and not goal.says(_POSSESSIVE)
    if rows and not names_the_part:
        return [rows[-1], _whole_of(rows[-1], whole if held else "", rows[:-1])]
    lead = "What is the total of" if goal.guide(ANALYST).measure else "How many"
    if rows and wording.REFERS_BACK.search(whole):
        measure = "" if rows[-1].says(wording.COUNTS) else rows[-1].guide(ANALYST).measure
        question = f"What is the total {measure} of {both}?" if measure else f"{lead.removesuffix(' of')} of {both}?"
        return [Goal(question, agent=ANALYST, needs=[*rows[-1].needs, rows[-1]]), rows[-1]]
    everything = _asked_before(whole, rows) or Goal(f"{lead} {whole} in all?", agent=ANALYST)
    return [Goal(f"{lead} {both}?", agent=ANALYST), everything]


def sides(goal: Goal, known: list[Goal]) -> list[Goal]:
    """The last two figures of one kind; or, if the goal names its own sides, what looks them up."""
    table, document = goal.held_by(ANALYST), goal.held_by(RESEARCHER)
    is_of_known = len((table | document) - words_of(known)) < 2 or (goal.says(_POSSESSIVE) and len(known) > 1)
    if is_of_known or not goal.says(NAMES_BOTH_SIDES):
        return alike(known)[-2:]
    question = goal.text
    for pattern, replacement in _AS_A_LOOK_UP:
        question = re.sub(pattern, replacement, question)
    if len(table) >= len(document):
        return [Goal(question.replace(" than ", " and "), agent=ANALYST)]
    return [Goal(f"Look up: {side.strip('?')}", agent=RESEARCHER) for side in question.split(" than ", 1)]


def alike(known: list[Goal]) -> list[Goal]:
    """Those from the same kind of source as the last; or, if it is alone, all that were looked up."""
    same = [other for other in known if other.agent == known[-1].agent]
    looked_up = [other for other in known if other.agent != CALCULATOR]
    return same if len(same) > 1 else looked_up if len(looked_up) > 1 else known


def _whole_of(part: Goal, named: str, earlier: list[Goal]) -> Goal:
    """The same count or sum as the part, over all the rows."""
    guide = part.guide(ANALYST)
    rows = named or guide.subject.replace("_", " ")
    if part.says(wording.COUNTS) or not guide.measure:
        question = f"How many {rows} in all?"
    else:
        is_said = set(terms(guide.measure)) & set(terms(rows))
        question = f"What is the total {'' if is_said else guide.measure} of {rows} in all?"
    return _asked_before(rows, earlier) or Goal(question, agent=ANALYST)


def _asked_before(rows: str, earlier: list[Goal]) -> Goal | None:
    return next((other for other in reversed(earlier) if other.words <= set(terms(rows))), None)
