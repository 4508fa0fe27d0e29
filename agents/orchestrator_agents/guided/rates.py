"""Calculations that apply a rate from the documents, such as a fee or a discount, to an amount from the tables.

`known` are the earlier goals that give a figure.
"""

import re

from orchestrator_agents.guided import wording
from orchestrator_agents.guided.goals import ANALYST, CALCULATOR, RESEARCHER, Goal, words_of
from orchestrator_capabilities.terms import terms
from orchestrator_contracts.figures import figures, spelled_figures

# In a goal.
_ASKS_NO_PRICE = wording.words(
    r"how (?:many(?! pounds| dollars| euros)|long|often|soon)|^count|number of|average"
    rf"|^what(?:'s| is| was) (?:the|our) (?:{wording.RANKS.pattern})"
)
_OF_ONE_ROW = wording.words(r"(?:for|on) it|(?:does|for|on) that \w+")
_FOR_ONE = wording.words(r"^what(?:'s| is) the [\w ]+ (?:for|on) (?:an?|one)")
_ASKS_A_COST = wording.words("costs?|bill|pay")
_ASKS_WHAT_IS_PAID = wording.words("^(?:what|how much) do(?:es)? .* pay for")
_SAVES = wording.words("save|take off")
_EACH = wording.words("every|all")
_ALL = wording.words("all|whole")
_EVERY = wording.words(r"every|all|each|whole|entire|our|the \w+s|\w+s (?:add up|come) to")
_QUANTITY = re.compile(
    r"\b(?:for|on|of|do|would|will|to|[a-z]+ing|an?(?= [\d,.]+ (?:pound|euro|dollar))) [$€£¥]?"
    r"(\d[\d,.]*|two|three|four|five|six|seven|eight|nine|ten|twelve|twenty)\b"
)
_PERIODS = frozenset(terms("year month week day"))

# In the sentence that gives a rate.
_FOR_EACH = re.compile(r"\b(?:per|each|every) (?:\w+ed )?(?!year|month|week|day)(\w+)", re.IGNORECASE)
_FOR_EACH_UNIT = re.compile(
    r"\b(?:per|an?|each) (?:square )?(kg|kilo|tonne|litre|km|mile|hectare|acre|met(?:re|er)|hour|minute|night|day)"
)
_PERCENT_OF = re.compile(r"(?:percent|%) (?:of|off|on) (?:the |its |their |our |an? )?([^.,]{1,40}?)(?= and|[.,]|$)")


def applies(goal: Goal, known: list[Goal]) -> bool:
    """Whether the goal applies a rate, as opposed to asking for it."""
    if not _rate_words(goal, known) or goal.says(_ASKS_NO_PRICE):
        return False
    of_tables_only = goal.held_by(ANALYST) - goal.held_by(RESEARCHER)
    prices_rows = goal.guide(ANALYST).subject and of_tables_only and _FOR_EACH.search(goal.passage)
    if _has_own_amount(goal) or (prices_rows and goal.says(_ASKS_A_COST)):
        return True
    if not known:
        return goal.says(_EVERY) and goal.says(wording.APPLIES) and bool(goal.held_by(ANALYST) or goal.says(_ALL))
    is_flat = not any(figure.percent for figure in figures(goal.passage))
    if known[-1].is_ranking and is_flat and goal.says(_OF_ONE_ROW) and not goal.says(wording.APPLIES, _ASKS_A_COST):
        return False
    # A percentage is no answer to "what does a member pay?".
    wants_money = goal.says(_ASKS_WHAT_IS_PAID) and all(figure.percent for figure in figures(goal.passage))
    is_of_known_rows = bool(of_tables_only & words_of(known)) and not goal.says(_FOR_ONE)
    return wants_money or goal.says(wording.REFERS_BACK, wording.APPLIES) or is_of_known_rows


def follows_its_rate(goal: Goal, known: list[Goal]) -> bool:
    """As in "How many are there, what is the fee, and what does that come to?"."""
    if len(known) < 2 or known[-1].agent != RESEARCHER or not any(other.agent == ANALYST for other in known):
        return False
    says_nothing_new = goal.words <= words_of(known) | {*terms(f"{known[-1].passage} bill save take off")}
    is_same_rate = not goal.held_by(RESEARCHER) or goal.passage == known[-1].passage or goal.says(_SAVES)
    asks_a_price = goal.says(wording.PRICES) and not goal.says(wording.COMPARES, wording.COUNTS)
    return says_nothing_new and is_same_rate and asks_a_price


def rate(goal: Goal, known: list[Goal], earlier: list[Goal]) -> Goal:
    """One that was looked up already; or else a look-up in the request's own words, which finds the same sentence."""
    words = _rate_words(goal, known)
    for other in reversed(known):
        says_it_all = other.passage == goal.passage or words <= other.words | set(terms(other.passage))
        if other.agent == RESEARCHER and says_it_all:
            return other
    telling = set(terms(goal.passage)) - wording.GENERIC - goal.words
    spoken = [goal.own_words(set(goal.guide(RESEARCHER).matched))]
    spoken += [other.own_words(telling) for other in earlier[-2:] if other.agent == ANALYST]
    return Goal(f"Look up: {' '.join(dict.fromkeys(' '.join(spoken).split()))}", goal.evidence, RESEARCHER)


def amount(goal: Goal, rate: Goal, known: list[Goal], later: list[Goal]) -> list[Goal]:
    """What the rate applies to: a sum for a percentage, and a count for a price. Empty if the goal states it."""
    refers_back = goal.says(wording.REFERS_BACK)
    if _has_own_amount(goal) and not refers_back:
        return []
    is_percentage = any(figure.percent for figure in figures(rate.passage))
    amounts = [other for other in known if other.agent != RESEARCHER or (is_percentage and other is not rate)]
    unheard = goal.held_by(ANALYST) - words_of(known)
    names_other_rows = (goal.guide(ANALYST).subject and unheard - _rate_words(goal, known)) or (
        goal.says(_EACH) and unheard
    )
    if amounts and (refers_back or not names_other_rows):
        fitting = [
            other for other in amounts if _is_count(other, rate) != is_percentage and not other.says(wording.SHARE)
        ]
        fitting = [other for other in fitting if other.agent != CALCULATOR] or (fitting if is_percentage else [])
        is_of_one_row = amounts[-1].is_ranking and not (is_percentage or _FOR_EACH.search(rate.passage))
        if fitting or is_of_one_row or amounts[-1].agent != ANALYST:
            # One that was asked for, and so has evidence, before one that was added.
            nearest = sorted(
                fitting or amounts, key=lambda other: (bool(other.evidence), len(goal.words & other.words))
            )
            return nearest[-1:]
        question = _asking_for(goal, rate, "those", is_percentage)
        return [Goal(question, agent=ANALYST, needs=[*amounts[-1].needs, amounts[-1]])]
    each = _FOR_EACH.search(rate.passage)
    rows = goal.rows_named() or (each[1] if each else "those")
    asked_later = [other for other in later if other.is_count and not is_percentage and set(terms(rows)) == other.words]
    return asked_later[:1] or [Goal(_asking_for(goal, rate, rows, is_percentage), agent=ANALYST)]


def _is_count(amount: Goal, rate: Goal) -> bool:
    """A sum of `checked_bags` is one too, for a fee on each checked bag."""
    each = _FOR_EACH.search(rate.passage)
    return amount.is_count or bool(each and set(terms(each[0])) & set(terms(amount.guide(ANALYST).measure)))


def _asking_for(goal: Goal, rate: Goal, rows: str, is_percentage: bool) -> str:
    if is_percentage:
        base = _PERCENT_OF.search(rate.passage)
        return f"What is the total {base[1] if base else 'value'} of {rows}?"
    unit = _FOR_EACH_UNIT.search(rate.passage)
    # In "per adult per night", the rows are the adults.
    is_second = unit and re.search(r"per \w+,? per", rate.passage[: unit.end()])
    if unit and unit[1] not in rows and not (is_second or _has_own_amount(goal)):
        return f"How many {unit[1]} of {rows}?"
    return f"How many {'of those' if rows == 'those' else rows}?"


def _rate_words(goal: Goal, known: list[Goal]) -> set[str]:
    """The goal's words that a sentence with a figure holds, and that the tables don't account for."""
    held = {word for word in goal.held_by(RESEARCHER) if not word.isdigit()} if figures(goal.passage) else set()
    of_rows = {word for other in known if other.agent == ANALYST for word in other.held_by(ANALYST)}
    each = _FOR_EACH.search(goal.passage)
    counted = known[-1].words if known and known[-1].is_count and goal.says(wording.REFERS_BACK) else set()
    if len(held) <= len(goal.held_by(ANALYST)) and not (each and counted.intersection(terms(each[0]))):
        of_rows |= goal.held_by(ANALYST)
    return held - of_rows - _PERIODS


def _has_own_amount(goal: Goal) -> bool:
    """As in "What is the fee for 3 nights?", where the sentence that gives the fee has no 3."""
    stated = _QUANTITY.search(goal.text)
    in_passage = {figure.text for figure in figures(goal.passage) + spelled_figures(goal.passage)}
    return bool(stated and stated[1] not in in_passage and not re.fullmatch(rf"{wording.YEAR}\W*", stated[1]))
