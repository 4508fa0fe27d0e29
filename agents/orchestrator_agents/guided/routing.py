"""Build a task graph from goals: who takes each one, what it needs, and which look-ups it left unsaid.

Goals go where their words are: to the specialist whose tables, passages or description hold most of them. English
wording breaks ties, and tells a calculation from a look-up.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from orchestrator_capabilities.terms import terms
from orchestrator_contracts.calls import Guide
from orchestrator_contracts.figures import figures
from orchestrator_contracts.plan import SpecialistTask

ANALYST, RESEARCHER, CALCULATOR = BUILT_IN = ("analyst", "researcher", "calculator")


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b", re.IGNORECASE)


_NAMES_SOMETHING = _words(r"who|whom|where|when|why|which|list")
_REFERS_BACK = _words(
    r"it|its|they|them|their|those|these|both|(?<!is )(?<!are )there|(?:is|does|would|of|on) (?:that|this)|that \w+"
)
_COMBINES = _words(
    r"difference|gap|increase|decrease|growth|change|together|combined|altogether|ratio"
    r"|(?:many|much) (?:more|less|fewer)|what (?:percentage|percent|share|fraction)|times|plus|minus|divided|multiplied"
)
_APPLIES = _words(r"would|if|after|come to|in total|(?:every|all|each)(?: of)?(?: the| our)? \w+")
_AGGREGATES = _words(
    r"how many|number of|count|total|sum|average|most|least|fewest|largest|smallest|highest|lowest|(?:did|have) we"
)
_EVERY = re.compile(r"\b(?:every|all(?: of)?(?: the| our)?) (?!of\b|them\b|the\b)(\w+)", re.IGNORECASE)
_GENERIC = frozenset(terms("cost costs total amount value number count look find tell come pay worth euros dollars"))


@dataclass
class _Goal:
    text: str
    evidence: dict[str, Guide]
    agent: str = ""
    needs: list["_Goal"] = field(default_factory=list)

    @property
    def words(self) -> set[str]:
        return {term for term in terms(self.text) if term not in _GENERIC}

    def held_by(self, agent: str) -> set[str]:
        return set(self.evidence.get(agent, Guide()).matched)

    @property
    def passage(self) -> str:
        return self.evidence.get(RESEARCHER, Guide()).notes

    @property
    def gives_figure(self) -> bool:
        if self.agent == RESEARCHER:
            return bool(figures(self.passage))
        return self.agent != "writer" and not _NAMES_SOMETHING.match(self.text)


def build(texts: Sequence[str], evidence: Sequence[dict[str, Guide]]) -> list[SpecialistTask]:
    asked = [_Goal(text, found) for text, found in zip(texts, evidence, strict=True)]
    for index, goal in enumerate(asked):
        goal.agent = CALCULATOR if _is_calculation(goal, asked[:index]) else _best_holder(goal)
    asked[1:] = [goal for before, goal in pairwise(asked) if not _is_answered_by(before, goal)]
    goals: list[_Goal] = []
    for index, goal in enumerate(asked):
        if goal.agent == CALCULATOR:
            later = [other for other in asked[index + 1 :] if other.agent != CALCULATOR]
            goals += _supply(goal, goals, later)
        elif goal.agent not in BUILT_IN:
            everything = _REFERS_BACK.search(goal.text) or goal.agent == "writer"
            goal.needs = [other for other in goals if everything or (other.words and other.words <= goal.words)]
        elif goals and _REFERS_BACK.search(goal.text):
            goal.needs = goals[-1:]
        goals.append(goal)
    ids = {id(goal): f"t{number}" for number, goal in enumerate(goals, 1)}
    return [
        SpecialistTask(id=ids[id(goal)], agent=goal.agent, goal=goal.text, needs=[ids[id(n)] for n in goal.needs])
        for goal in goals
    ]


def second_choice(text: str, evidence: dict[str, Guide], tried: str) -> str | None:
    """Another specialist whose data holds at least half of a goal that failed."""
    goal = _Goal(
        text, {name: guide for name, guide in evidence.items() if name in (ANALYST, RESEARCHER) and name != tried}
    )
    if tried not in (ANALYST, RESEARCHER) or not goal.evidence:
        return None
    agent = _best_holder(goal)
    return agent if len(goal.held_by(agent) & goal.words) * 2 >= len(goal.words) > 0 else None


def _is_answered_by(before: _Goal, goal: _Goal) -> bool:
    """A ranking gives its figure too, which is all that "and how many?" asks for; "in total" asks nothing new."""
    if before.agent == CALCULATOR and not goal.words and not _COMBINES.search(goal.text):
        return True
    is_ranking = before.agent == ANALYST and _NAMES_SOMETHING.match(before.text) and _AGGREGATES.search(before.text)
    adds_nothing = not (goal.held_by(goal.agent) & goal.words) - before.words and not figures(goal.text)
    return bool(is_ranking and adds_nothing and re.match("how (many|much)", goal.text, re.IGNORECASE))


def _best_holder(goal: _Goal) -> str:
    # "Save the total of ..." is for whoever saves, whatever its other words match.
    verb = set(terms(goal.text.split()[0])) - _GENERIC
    if doer := next((agent for agent in goal.evidence if agent not in BUILT_IN and verb & goal.held_by(agent)), None):
        return doer
    aggregates = bool(_AGGREGATES.search(goal.text))

    def score(agent: str) -> tuple[float, bool, bool, bool]:
        held = goal.held_by(agent)
        words = (
            len(held - _GENERIC) + len(held & _GENERIC) / 2 + 0.75 * (aggregates and agent == ANALYST and bool(held))
        )
        # A user's specialist wins a tie by its own description, but not by the data that a built-in one has too.
        return (
            words,
            agent not in BUILT_IN and bool(held) and not goal.evidence[agent].notes,
            agent in BUILT_IN,
            agent == RESEARCHER,
        )

    return max((agent for agent in goal.evidence if agent != CALCULATOR or len(goal.evidence) == 1), key=score)


def _is_calculation(goal: _Goal, earlier: list[_Goal]) -> bool:
    if CALCULATOR not in goal.evidence or _NAMES_SOMETHING.match(goal.text):
        return False
    holder = _best_holder(goal)
    held = goal.held_by(holder) & goal.words
    has_figures = any(other.gives_figure for other in earlier)
    if goal.evidence[CALCULATOR].opening:
        return True
    if not goal.held_by(holder):
        return has_figures or bool(figures(goal.text))
    if holder not in BUILT_IN and (len(held) * 2 >= len(goal.words) or not _COMBINES.search(goal.text)):
        return False
    if len(figures(goal.text)) > 1 and len(held) * 2 < len(goal.words):
        return True
    if _COMBINES.search(goal.text):
        return has_figures
    if _REFERS_BACK.search(goal.text) and has_figures:
        return holder != ANALYST or not (held - {word for other in earlier for word in other.words})
    names_a_rate = _rate(goal) - goal.held_by(ANALYST)
    return bool(_APPLIES.search(goal.text) and names_a_rate and (has_figures or _EVERY.search(goal.text)))


def _rate(goal: _Goal) -> set[str]:
    """The goal's words that a passage with a figure holds."""
    return goal.held_by(RESEARCHER) & goal.words if figures(goal.passage) else set()


def _supply(goal: _Goal, earlier: list[_Goal], later: list[_Goal]) -> list[_Goal]:
    """Give a calculation its needs. Returns the look-ups that must be added for it."""
    labels = {figure.value for other in earlier for figure in figures(other.text)}
    own_figures = [figure for figure in figures(goal.text) if figure.value not in labels]
    if len(own_figures) > 1 and not _REFERS_BACK.search(goal.text):
        return []
    known = [other for other in earlier if other.gives_figure] or [other for other in later if other.gives_figure]
    rates = [other for other in known if other.agent == RESEARCHER]
    amounts = [other for other in known if other.agent != RESEARCHER]
    added = []
    rate = next((other for other in rates if other.passage == goal.passage), None)
    if not rate and (words := _rate(goal)) and words - {word for other in known for word in other.words}:
        rate = _Goal(f"Look up: {_own_words(goal.text, goal.held_by(RESEARCHER))}", goal.evidence, RESEARCHER)
        added.append(rate)
    if not amounts and (every := _EVERY.search(goal.text)) and goal.held_by(ANALYST) & set(terms(every[1])):
        amounts = [_Goal(f"What is the {every[1]} count?", goal.evidence, ANALYST)]
        added += amounts
    if not rate and rates and (len(amounts) < 2 or goal.words & rates[-1].words):
        rate = max(reversed(rates), key=lambda other: len(goal.words & other.words))
    if rate:
        closest = sorted(amounts, key=lambda other: len(goal.words & other.words))[-1:]
        goal.needs = [*(closest or [other for other in rates if other is not rate][-1:]), rate]
    else:
        looked_up = [other for other in amounts if other.agent != CALCULATOR]
        goal.needs = looked_up if len(looked_up) > 1 else amounts[-2:]
    return added


def _own_words(text: str, wanted: set[str]) -> str:
    return " ".join(word for word in re.findall(r"\w+", text) if wanted.intersection(terms(word)))
