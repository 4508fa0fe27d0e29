"""Have a small model split a request into goals, and mend what it leaves out or makes up."""

from orchestrator_agents import schemas
from orchestrator_agents.models.reading import Unreadable
from orchestrator_contracts.base import JsonObject
from orchestrator_contracts.canonical import one_line, to_text
from orchestrator_contracts.model import Prompt, Turn
from orchestrator_contracts.request import Request

MAX_GOALS = 8
_RULE = "Split the request into its separate questions. Make each question complete. Keep the request's words, and add nothing."
_EXAMPLES = {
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


def prompt(request: Request) -> Prompt:
    turns = [Turn(role="system", parts=[_RULE])]
    for asked, goals in _EXAMPLES.items():
        turns += [Turn(role="user", parts=[asked]), Turn(role="assistant", parts=[to_text({"tasks": goals})])]
    turns.append(Turn(role="user", parts=[request.text]))
    goals_schema = schemas.list_of({"type": "string", "maxLength": 300}, minItems=1, maxItems=MAX_GOALS)
    return Prompt(turns=turns, schema_name="plan", reply_schema=schemas.closed(tasks=goals_schema))


def goals(reply: JsonObject, request: Request) -> list[str]:
    written = reply.get("tasks")
    if not isinstance(written, list) or not written or not all(isinstance(goal, str) for goal in written):
        raise Unreadable('"tasks" must be a list of questions, each a string.')
    return [one_line(str(goal)).replace("${", "$${") for goal in written]
