"""Build a task graph from a request's clauses: who takes each one, and what it needs."""

from collections.abc import Sequence

from orchestrator_agents.guided import supplying, wording
from orchestrator_agents.guided.clauses import Clause
from orchestrator_agents.guided.errands import errands
from orchestrator_agents.guided.goals import ANALYST, BUILT_IN, CALCULATOR, RESEARCHER, WRITER, Goal, Holdings
from orchestrator_agents.guided.holders import best_holder
from orchestrator_agents.guided.working import is_word_problem
from orchestrator_capabilities.tables.wording import IDLE, MONEY
from orchestrator_contracts.figures import figures
from orchestrator_contracts.plan import SpecialistTask
from orchestrator_contracts.references import escaped

_ONLY_SHOWS = wording.words(r"^(?:show |give )?(?:both|each)|separately$|before and after|^what are they(?=\W*$)")
_ASKS_A_DETAIL = wording.words(rf"^{wording.NAMES_SOMETHING.pattern}|how (?:many|long|often|soon)")
_WANTS_A_NAME = wording.words(r"^(?:who|which(?! of| one)|what (?!is|was|are|were|d[oi]|would|will)\w+)")
_HOW_MANY = wording.words("^how (?:many|much)")
_ASKS_AN_ATTRIBUTE = wording.words(r"^what (?!total|figure|amount|value|number|name)\w+ (?:is|was)")
_ASKS_OUR_RATE = wording.words(r"^(?:what|how much) do we charge")
_HOW_MANY_THINGS = wording.words(r"^how many \w+s")
_LABELS = {"name", "ref"}
_MORE_THAN_ITS_FIGURE = wording.words(r"^(?:who|which|where|when)|average|combined|would|of (?:them|those)")


def build(request: str, clauses: Sequence[Clause], evidence: Sequence[Holdings]) -> list[SpecialistTask]:
    parts = [Goal(clause.text, found) for clause, found in zip(clauses, evidence, strict=True)]
    for part in parts:
        part.agent = best_holder(part)
    if _is_self_contained(request, parts):
        return _tasks([Goal(request, agent=CALCULATOR)])
    asked = errands(request, clauses, parts)
    asked = [goal for goal in asked if not wording.FORBIDS.match(goal.text)] or asked
    goals: list[Goal] = []
    for index, goal in enumerate(asked):
        if goals and (_is_answered_by(goals[-1], goal) or _was_added(goal, goals)):
            continue
        if supplying.is_calculation(goal, goals):
            goal.agent = CALCULATOR
            goals += supplying.supply(goal, goals, asked[index + 1 :])
        else:
            if goals and not any(goal in other.needs for other in goals):
                _lean(goal, goals)
            goals += supplying.threshold(goal) + supplying.contents(goal)
        goals.append(goal)
    # Without tables or documents, a look-up in them is left out, and its calculation says what it lacks.
    return _tasks([goal for goal in goals if goal.agent in evidence[0]])


def second_choice(text: str, evidence: Holdings, tried: str) -> str | None:
    """The other kind of data, if it holds most of a goal that failed."""
    goal, other = Goal(text, evidence), {ANALYST: RESEARCHER, RESEARCHER: ANALYST}.get(tried, "")
    return other if len(goal.held_by(other)) * 2 > max(len(goal.words), 2) else None


def _tasks(goals: list[Goal]) -> list[SpecialistTask]:
    ids = {goal: f"t{number}" for number, goal in enumerate(goals, 1)}
    return [
        SpecialistTask(
            id=ids[goal], agent=goal.agent, goal=_as_goal(goal.text), needs=[ids[n] for n in goal.needs if n in ids]
        )
        for goal in goals
    ]


def _as_goal(text: str) -> str:
    return escaped(" ".join(f"{text[:1].upper()}{text[1:]}".split()))


def _is_self_contained(request: str, parts: list[Goal]) -> bool:
    """A word problem, which states its own figures and has little to do with anyone's data."""
    held = {word for part in parts for word in part.held_by(part.agent) if part.agent != CALCULATOR}
    is_apart = len(held) * 4 < len(Goal(request).words) and not any(part.function for part in parts)
    return CALCULATOR in parts[0].evidence and is_word_problem(request) and is_apart


def _is_answered_by(before: Goal, goal: Goal) -> bool:
    """Whether it would only say again what the goal before it gives, and so put a stray line in the answer."""
    if not goal.is_built_in or figures(goal.text) or goal.says(wording.COMPARES, wording.SHARE):
        return False
    new = goal.words - before.words
    names_nothing_new = len(new) < 2 and not goal.held_by(ANALYST) - before.words
    if names_nothing_new and goal.says(_ONLY_SHOWS) and not goal.says(wording.ADDS):
        return True
    if before.agent == RESEARCHER:  # the rest of its sentence
        is_same = goal.agent == RESEARCHER and goal.passage == before.passage and new <= goal.held_by(RESEARCHER)
        computes = goal.says(wording.APPLIES, wording.ADDS, wording.OPERATES)
        return goal.says(_ASKS_A_DETAIL) and not computes and (is_same or new <= {"often", "long"})
    if before.agent == CALCULATOR:  # "in total"
        return not goal.words and not goal.says(wording.OPERATES, wording.ADDS)
    if not goal.words and before.needs and before.needs[-1].is_ranking and goal.says(wording.HOW_MUCH):
        return not goal.says(wording.REFERS_BACK, _MORE_THAN_ITS_FIGURE)  # "Give its name and the total"
    is_its_figure = (new <= _LABELS and not goal.says(_ASKS_AN_ATTRIBUTE)) or (
        names_nothing_new and goal.says(_HOW_MANY) and not goal.held_by(goal.agent) & new - IDLE
    )
    counts_something_else = goal.says(_HOW_MANY_THINGS) and before.says(MONEY) and not before.is_count
    return before.is_ranking and is_its_figure and not (counts_something_else or goal.says(_MORE_THAN_ITS_FIGURE))


def _was_added(goal: Goal, earlier: list[Goal]) -> bool:
    """Whether it asks for the count that a calculation before it has needed already."""
    added = [other for other in earlier[-3:] if not other.evidence and other.agent == ANALYST and not other.needs]
    counts = [other.words for other in added if other.says(wording.COUNTS)]
    if not goal.says(wording.COUNTS) or figures(goal.text):
        return False
    is_vague = goal.says(wording.REFERS_BACK) or not goal.words
    return any(goal.words == words or (is_vague and goal.words <= words) for words in counts)


def _lean(goal: Goal, earlier: list[Goal]) -> None:
    """Give a look-up or an errand the earlier goals that it can't be understood without."""
    refers_back, last = goal.says(wording.REFERS_BACK), earlier[-1]
    if goal.function or goal.agent not in BUILT_IN:
        earlier = [other for other in earlier if not (goal.function and other.function)]  # `errands` has seen to those
        everything = refers_back or goal.agent == WRITER
        goal.needs += [g for g in earlier if g not in goal.needs and (everything or set() < g.words <= goal.words)]
        return
    rows = next((other for other in reversed(earlier) if other.agent == ANALYST), None)
    table, document = goal.held_by(ANALYST), goal.held_by(RESEARCHER)
    # "Which depot is it at?" is about the row that was just found, whatever the documents say of depots.
    is_for_a_role = (
        bool(document)
        and goal.text.lower().startswith("who ")
        and not goal.guide(ANALYST).measure
        and document >= table
    )
    # "Which firm services that type?", where the tables have no firms.
    is_beyond_tables = refers_back and last.is_ranking and goal.says(_WANTS_A_NAME) and goal.guide(ANALYST).doubt
    is_for_a_rate = (
        goal.says(_ASKS_OUR_RATE) and last.is_ranking and not wording.PRICES.search(goal.guide(ANALYST).measure)
    )
    if is_for_a_role or ((is_beyond_tables or is_for_a_rate) and RESEARCHER in goal.evidence):
        goal.agent = RESEARCHER
    elif (
        rows and last.agent != RESEARCHER and (len(table) >= len(document) if refers_back else not (table or document))
    ):
        goal.agent = ANALYST
    follows_a_ranking = rows is last and any(each.is_ranking for each in (last, *last.needs))
    is_of_that_row = follows_a_ranking and not goal.says(wording.AGGREGATES, wording.NAMES_A_VALUE)
    is_fragment = (
        not goal.says(wording.AGGREGATES, wording.ASKS_OUTRIGHT) and not goal.guide(ANALYST).measure and rows is last
    )
    if (
        goal.agent == ANALYST
        and rows
        and (refers_back or is_of_that_row or is_fragment or not goal.guide(ANALYST).subject)
    ):
        goal.needs = [*(need for need in rows.needs if need.agent == ANALYST), rows]
    elif refers_back:
        goal.needs = [next((other for other in reversed(earlier) if other.agent != CALCULATOR), last)]
