"""Have a small model split a request into goals, and mend what it leaves out or makes up."""

import re

from orchestrator_agents import schemas
from orchestrator_agents.models.reading import Unreadable
from orchestrator_capabilities.terms import terms
from orchestrator_contracts.base import JsonObject
from orchestrator_contracts.canonical import one_line, to_text
from orchestrator_contracts.figures import figures
from orchestrator_contracts.model import Prompt, Turn
from orchestrator_contracts.request import Request

_MAX_GOALS = 8
_CLAUSE_END = re.compile(r"[,;:.?!](?:\s+|$)|\n+|[，；。？！]|\b(?:and|also|then|plus)\b", re.IGNORECASE)
_CONDITION = re.compile(r"\b((?:if|when|given|assuming) [^,?]{1,200}),", re.IGNORECASE)
_FOLLOWS_UP = re.compile(
    r"^(?:and|now|same|(?:what|how) about)\b|\b(?:it|they|them|that|those|instead)\b", re.IGNORECASE
)
_FILLER = frozenset(
    terms(
        "hi hello thanks need want know thing question two three four five few"
        " quick help look find show like just well number count"
    )
)

_SPLIT = (
    "Split the request into its separate questions. Make each question complete. "
    "Keep the request's words, and add nothing."
)
_SPLITS = {
    "How many boats are at the north pier and how many at the south pier? What is the gap?": [
        "How many boats are at the north pier?",
        "How many boats are at the south pier?",
        "What is the gap?",
    ],
    "Which berth is the longest?": ["Which berth is the longest?"],
    "Give me the rent for May and for June, the harbour tax, and what painting all of them would cost": [
        "What is the rent for May?",
        "What is the rent for June?",
        "What is the harbour tax?",
        "What would painting all of them cost?",
    ],
}
_COMPLETE = "Rewrite the follow-up as complete questions, with the words of the earlier ones."
_COMPLETIONS = {
    "Earlier: How many boats are at the north pier?\nFollow-up: and the south pier?": [
        "How many boats are at the south pier?"
    ],
    "Earlier: What was the rent in May? Who paid it?\nFollow-up: What about June?": [
        "What was the rent in June?",
        "Who paid it?",
    ],
    "Earlier: How many yachts are for sale?\nFollow-up: Which of them is the longest?": [
        "Which of the yachts for sale is the longest?"
    ],
}


def plain_goals(request: Request) -> list[str] | None:
    """A request of one clause is its own goal, and needs no model."""
    return [_as_goal(request.text)] if len(_clauses(request.text)) < 2 and not _earlier(request) else None


def prompt(request: Request) -> Prompt:
    earlier = _earlier(request)
    turns = [Turn(role="system", parts=[_COMPLETE if earlier else _SPLIT])]
    for asked, written in (_COMPLETIONS if earlier else _SPLITS).items():
        turns += [Turn(role="user", parts=[asked]), Turn(role="assistant", parts=[to_text({"tasks": written})])]
    turns.append(
        Turn(role="user", parts=[f"Earlier: {earlier}\nFollow-up: {request.text}" if earlier else request.text])
    )
    tasks = schemas.list_of({"type": "string", "maxLength": 300}, minItems=1, maxItems=_MAX_GOALS)
    return Prompt(turns=turns, schema_name="plan", reply_schema=schemas.closed(tasks=tasks))


def goals(reply: JsonObject, request: Request) -> list[str]:
    """The model's goals, without those that nobody asked for, and with the clauses that it left out."""
    written = reply.get("tasks")
    if not isinstance(written, list) or not all(isinstance(goal, str) for goal in written):
        raise Unreadable('"tasks" must be a list of questions, each a string.')
    asked = f"{_earlier(request)} {request.text}"
    kept = [goal for goal in dict.fromkeys(map(str, written)) if _was_asked(goal, asked)]
    for clause in _clauses(request.text):
        words = set(terms(clause))
        drawn_from_it = [goal for goal in kept if set() < set(terms(goal)) <= words]
        left_out = words - set(terms(" ".join(kept))) - _FILLER
        if len(drawn_from_it) == 1 and words - set(terms(drawn_from_it[0])) - _FILLER:
            kept[kept.index(drawn_from_it[0])] = clause
        elif len(left_out) * 2 > len(words):
            kept.append(clause)
    return [_as_goal(goal) for goal in kept or [request.text]]


def _was_asked(goal: str, asked: str) -> bool:
    words, stated = set(terms(goal)), figures(asked)
    has_own_figure = any(not any(figure.stands_for(other) for other in stated) for figure in figures(goal))
    return bool(goal.strip()) and not has_own_figure and len(words & set(terms(asked))) * 2 >= len(words)


def _clauses(text: str) -> list[str]:
    joined = _CONDITION.sub(r"\1", text)
    return [clause.strip() for clause in _CLAUSE_END.split(joined) if clause.strip()]


def _earlier(request: Request) -> str:
    """The goals of the last turn, if the request's first clause leans on them."""
    opening = re.split(r"[,.?]", request.text, maxsplit=1)[0]
    leans = _FOLLOWS_UP.search(opening) or len(request.text.split()) < 4
    return " ".join(request.memory.recent[-1].goals) if request.memory.recent and leans else ""


def _as_goal(text: str) -> str:
    return one_line(text, 2_000).replace("${", "$${")
