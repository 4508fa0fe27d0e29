"""Have a small model complete a follow-up, such as "and for June?", from the goals of the turn before."""

import re

from orchestrator_agents import schemas
from orchestrator_agents.guided import wording
from orchestrator_agents.guided.clauses import clauses
from orchestrator_agents.models.reading import Unreadable
from orchestrator_capabilities.terms import terms
from orchestrator_contracts.base import JsonObject
from orchestrator_contracts.canonical import to_text
from orchestrator_contracts.figures import figures
from orchestrator_contracts.model import Prompt, Turn
from orchestrator_contracts.request import Request

_MAX_GOALS = 8
_FOLLOWS_UP = re.compile(
    r"^(?:and|now|same|(?:what|how) about)\b|\b(?:it|they|them|that|those|instead)\b", re.IGNORECASE
)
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


def prompt(request: Request) -> Prompt:
    turns = [Turn(role="system", parts=[_COMPLETE])]
    for asked, written in _COMPLETIONS.items():
        turns += [Turn(role="user", parts=[asked]), Turn(role="assistant", parts=[to_text({"tasks": written})])]
    turns.append(Turn(role="user", parts=[f"Earlier: {leaned_on(request)}\nFollow-up: {request.text}"]))
    tasks = schemas.list_of({"type": "string", "maxLength": 300}, minItems=1, maxItems=_MAX_GOALS)
    return Prompt(turns=turns, schema_name="plan", reply_schema=schemas.closed(tasks=tasks))


def completed(reply: JsonObject, request: Request) -> str:
    """The model's questions, without those that nobody asked, and with the clauses that it left out."""
    written = reply.get("tasks")
    if not isinstance(written, list) or not all(isinstance(goal, str) for goal in written):
        raise Unreadable('"tasks" must be a list of questions, each a string.')
    asked = f"{leaned_on(request)} {request.text}"
    kept = [goal for goal in dict.fromkeys(map(str, written)) if _was_asked(goal, asked)]
    for clause in clauses(request.text):
        words = set(terms(clause.text)) - wording.GENERIC
        if len(words - set(terms(" ".join(kept)))) * 2 > len(words):
            kept.append(clause.text)
    return "\n\n".join(kept) or request.text


def _was_asked(goal: str, asked: str) -> bool:
    words, stated = set(terms(goal)), figures(asked)
    has_own_figure = any(not any(figure.stands_for(other) for other in stated) for figure in figures(goal))
    return bool(goal.strip()) and not has_own_figure and len(words & set(terms(asked))) * 2 >= len(words)


def leaned_on(request: Request) -> str:
    """The goals of the last turn, if the request's first clause leans on them."""
    opening = re.split(r"[,.?]", request.text, maxsplit=1)[0]
    leans = _FOLLOWS_UP.search(opening) or len(request.text.split()) < 4
    return " ".join(request.memory.recent[-1].goals) if request.memory.recent and leans else ""
