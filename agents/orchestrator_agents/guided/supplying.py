"""Tell a calculation from a look-up, find the figures that it needs, and add the look-ups that it left unsaid."""

import re

from orchestrator_agents.guided import comparisons, rates, wording
from orchestrator_agents.guided.goals import ANALYST, BUILT_IN, CALCULATOR, RESEARCHER, WRITER, Goal, words_of
from orchestrator_capabilities.terms import terms
from orchestrator_contracts.figures import figures

_OF_ONE_FIGURE = wording.words("it|that be|after|with")
_SUPPOSES = wording.words("would|will|if")
_SUMS_UP = wording.words("total|sum|average|mean")


def is_calculation(goal: Goal, earlier: list[Goal]) -> bool:
    if CALCULATOR not in goal.evidence or goal.function or wording.NAMES_SOMETHING.match(goal.text):
        return False
    held, known = goal.held_by(goal.agent), [other for other in earlier if other.gives_figure]
    is_mostly_held = bool(held) and len(held) * 2 >= len(goal.words)
    if _states_its_sum(goal):
        return True
    if goal.agent not in BUILT_IN and held and (is_mostly_held or not goal.says(wording.COMPARES)):
        return False
    if (len(_own_figures(goal, earlier)) > 1 and not is_mostly_held) or rates.follows_its_rate(goal, known):
        return True
    if goal.says(wording.COMPARES, wording.SHARE):
        has_sides = known or goal.held_by(ANALYST) or (held and goal.says(comparisons.NAMES_BOTH_SIDES))
        return bool(has_sides) and not _is_stated(goal)
    return rates.applies(goal, known) or _only_combines(goal, earlier, known)


def supply(goal: Goal, earlier: list[Goal], later: list[Goal]) -> list[Goal]:
    """Give a calculation its needs. Returns the look-ups that must be added for it."""
    known, own = [other for other in earlier if other.gives_figure], _own_figures(goal, earlier)
    is_complete = len(own) > 1 and not goal.says(wording.REFERS_BACK) and not goal.held_by(ANALYST)
    if is_complete or _states_its_sum(goal):
        return []
    applies_a_rate = rates.applies(goal, known)
    if rates.follows_its_rate(goal, known):
        goal.needs = [*rates.amount(goal, known[-1], known, later), known[-1]]
    elif goal.says(wording.SHARE):
        goal.needs = comparisons.part_and_whole(goal, known)
    elif goal.says(wording.COMPARES) and not (applies_a_rate and goal.says(_OF_ONE_FIGURE)):
        goal.needs = comparisons.sides(goal, known)
    elif applies_a_rate:
        rate = rates.rate(goal, known, earlier)
        goal.needs = [*rates.amount(goal, rate, known, later), rate]
    elif goal.says(wording.ADDS) and known and known[-1].agent != CALCULATOR:
        goal.needs = comparisons.alike(known)
    else:
        goal.needs = known[-1:] if own or goal.says(wording.OPERATES) else known[-2:]
    return [need for need in goal.needs if need not in earlier and need not in later]


def threshold(goal: Goal) -> list[Goal]:
    """A count of "marks below the pass mark" needs the sentence that says what that is. Returns its look-up."""
    named = wording.THRESHOLD.search(goal.text)
    words = set(terms(named[1])) & goal.held_by(RESEARCHER) if named and figures(goal.passage) else set()
    if goal.agent != ANALYST or not words - goal.held_by(ANALYST):
        return []
    goal.needs.append(Goal(f"Look up: {goal.own_words(words)}", goal.evidence, RESEARCHER))
    return goal.needs[-1:]


def contents(goal: Goal) -> list[Goal]:
    """What "Save the number of open orders in a report" must look up first, if nothing before it did."""
    asked = re.match(
        r"\w+(?: down)? (.+?)(?: (?:in|into|to|as) (?:an? |the )?(?:report|file|\w+\.\w+)\b.*)?$", goal.text
    )
    holder = max((ANALYST, RESEARCHER), key=lambda agent: len(goal.held_by(agent)))
    if goal.agent != WRITER or goal.needs or not asked or not goal.held_by(holder).intersection(terms(asked[1])):
        return []
    goal.needs = [Goal(asked[1], agent=holder)]
    return goal.needs


def _states_its_sum(goal: Goal) -> bool:
    """The years in "How much did 2023's sales exceed 2022's?" are not what to subtract."""
    return bool(goal.guide(CALCULATOR).opening and (_own_figures(goal, []) or not goal.guide(ANALYST).subject))


def _own_figures(goal: Goal, earlier: list[Goal]) -> list[str]:
    """Not years, nor days that pick rows, nor those that an earlier goal was asked about."""
    stated = figures(goal.text, yearless=True)
    labels = {figure.value for other in earlier for figure in figures(other.text, yearless=True)}
    if goal.guide(ANALYST).subject or goal.guide(ANALYST).measure:
        labels |= {figure.value for figure in stated if isinstance(figure.value, str)}
    return [f.text for f in stated if f.value not in labels and not re.fullmatch(wording.YEAR, f.text)]


def _is_stated(goal: Goal) -> bool:
    """A sentence may simply say what "the increase" or "the percentage" is."""
    held = goal.held_by(RESEARCHER)
    says_most = goal.agent == RESEARCHER and len(goal.words - held) * 2 <= len(held - {"percent"})
    return bool(held and says_most and goal.words - goal.held_by(ANALYST)) and not goal.says(wording.REFERS_BACK)


def _only_combines(goal: Goal, earlier: list[Goal], known: list[Goal]) -> bool:
    """Whether it names nothing more to look up."""
    held, is_new = goal.held_by(goal.agent), goal.held_by(ANALYST) - words_of(earlier)
    if goal.says(wording.OPERATES) and (goal.says(wording.REFERS_BACK) or figures(goal.text)) and not is_new:
        return bool(known)
    if goal.says(wording.ADDS, _SUMS_UP) and not (held or is_new) and len(known) > 1:
        return True
    # After a count, "what did they come to?" asks about the same rows.
    adds_figures = goal.says(wording.ADDS) and (len(known) > 1 or not goal.guide(ANALYST).measure)
    asks_of_rows = any(other.agent == ANALYST for other in known) and not (adds_figures or goal.says(_SUPPOSES))
    return not (held or goal.held_by(ANALYST) or asks_of_rows) and bool(known or figures(goal.text))
