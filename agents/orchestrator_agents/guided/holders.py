"""A goal goes where its words are: to the specialist whose tables, passages or descriptions hold most of them."""

import re

from orchestrator_agents.guided import wording
from orchestrator_agents.guided.goals import ANALYST, ASSISTANT, BUILT_IN, CALCULATOR, RESEARCHER, WRITER, Goal
from orchestrator_capabilities.terms import terms

_AVERAGE = wording.words("average")
_TAKINGS = wording.words("billings|takings|revenue|sales|turnover|spending")


def best_holder(goal: Goal) -> str:
    with_function = [agent for agent in goal.evidence if agent != ANALYST and goal.guide(agent).subject]
    # These two have no words of their own, and the assistant has only those of its functions.
    passed_over = {CALCULATOR, *([ASSISTANT] if with_function else [])} - set(with_function)
    holders = [agent for agent in goal.evidence if agent not in passed_over] or list(goal.evidence)
    # "Save the total of ..." is for whoever saves, whatever its other words match.
    if WRITER in holders and goal.says(wording.SAVES) and not goal.says(wording.COUNTS) and not with_function:
        return WRITER
    verb = set(terms(" ".join(goal.text.split()[:1]))) - wording.GENERIC - {"report"}
    doers = [agent for agent in holders if agent not in BUILT_IN and verb & goal.held_by(agent)]
    if doer := next((agent for agent in doers if agent in (*with_function, WRITER) or not with_function), None):
        return doer
    aggregates, is_for_rows = goal.says(wording.AGGREGATES), _is_for_rows(goal)

    def score(agent: str) -> tuple[float, bool, bool, bool]:
        held, guide = goal.held_by(agent), goal.guide(agent)
        words = len(held) + len(set(guide.matched) - held) / 4
        words += 0.75 * (agent == ANALYST and bool(held) and aggregates) + 0.3 * (agent in with_function)
        words = min(words, 0.5) if agent == RESEARCHER and is_for_rows else words
        words -= agent == WRITER  # which acts only when it is told to
        # A user's specialist wins a tie by its own description, but not by the data that a built-in one has too.
        is_own = agent not in (*BUILT_IN, WRITER) and not guide.notes
        return words, is_own and bool(held), agent in BUILT_IN, (agent == ANALYST) == aggregates

    return max(holders, key=score)


def _is_for_rows(goal: Goal) -> bool:
    """A count, average or ranking is the tables' to give, unless a sentence states that very thing."""
    if not goal.held_by(ANALYST):
        return False
    if counting := wording.COUNTS.search(goal.text):
        counted = set(terms(" ".join(goal.text[counting.end() :].split()[:2])))
        return not any(counted.intersection(terms(unit)) for unit in re.findall(r"\d ((?:\w+ ?){1,2})", goal.passage))
    if (
        re.search(r"\b(?:did|have) we\b|(?i:how much) (?:was|has been|did)\b", goal.text)
        and goal.guide(ANALYST).subject
    ):
        return True
    limit = re.search(r"\b(?:over|under|above|below|than) \D?([\d,.]*\d)", goal.text)
    is_of_rows = goal.says(_TAKINGS) or (
        limit and limit[1] not in goal.passage and not goal.says(wording.ASKS_OUTRIGHT)
    )
    if is_of_rows and goal.guide(ANALYST).subject:
        return True
    ranking = wording.RANKS.search(goal.text) or _AVERAGE.search(goal.text)
    return bool(ranking and ranking[0].lower() not in goal.passage.lower())
