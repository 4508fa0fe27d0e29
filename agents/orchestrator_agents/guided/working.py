"""Word problems. A small model does best when it works step by step in words, and code then redoes its arithmetic."""

import re
from decimal import Decimal

from orchestrator_agents import schemas
from orchestrator_agents.models.reading import Reading, Unreadable, read_object
from orchestrator_capabilities.sentences import sentences
from orchestrator_contracts.canonical import to_text
from orchestrator_contracts.decision import Decision, MakeCalls, ProposedCall
from orchestrator_contracts.figures import figures, spelled_figures
from orchestrator_contracts.model import Prompt, Turn

_RULE = "Solve the problem step by step. Write each calculation as an equation. Reply in JSON."
_WORKED = {
    "A ferry makes 6 trips a day and carries 45 people on each. A third of them are children. How many adults does it "
    "carry in 4 days?": (
        "In one day the ferry carries 6 * 45 = 270 people. A third are children, so there are 270 / 3 = 90 children. "
        "So there are 270 - 90 = 180 adults a day. In 4 days it carries 180 * 4 = 720 adults.",
        720,
    ),
    "Rope costs $3 a metre. A sail costs $14 more than 8 metres of rope. How much change is left from $100 after "
    "buying 2 sails?": (
        "8 metres of rope cost 8 * 3 = 24 dollars. A sail costs 14 more, so it costs 24 + 14 = 38 dollars. "
        "2 sails cost 2 * 38 = 76 dollars. The change is 100 - 76 = 24 dollars.",
        24,
    ),
}
_NUMBER = r"\d+(?:\.\d+)?"
_UNIT = re.compile(r"(?<=[\d)%]) ?(?!x\b)[a-z]+(?:[ /](?!x\b)[a-z]+){0,2}(?= ?[-+*/x=] )", re.IGNORECASE)
_EQUATION = re.compile(
    rf"((?:\(* ?{_NUMBER}%? ?\)* ?[-+*/] ?)+\(* ?{_NUMBER}%? ?\)*) ?= ?({_NUMBER})(?![\d.]*\d| ?[-+*/] ?[\d(])"
)


def is_word_problem(text: str) -> bool:
    """Statements that give figures, and then a question."""
    *statements, question = sentences(text) or [""]
    is_conditional = bool(re.match(r"if .*\d.*,", question, re.IGNORECASE))
    stated = " ".join([*statements, question * is_conditional])
    has_figures = figures(stated) or spelled_figures(stated)
    return bool(has_figures) and "?" not in "".join(statements) and len(figures(text) + spelled_figures(text)) > 1


def prompt(goal: str) -> Prompt:
    turns = [Turn(role="system", parts=[_RULE])]
    for problem, (thought, answer) in _WORKED.items():
        reply = to_text({"thought": thought, "answer": answer})
        turns += [Turn(role="user", parts=[problem]), Turn(role="assistant", parts=[reply])]
    schema = schemas.closed(thought={"type": "string", "maxLength": 900}, answer={"type": "number"})
    return Prompt(turns=[*turns, Turn(role="user", parts=[goal])], schema_name="decision", reply_schema=schema)


def read(content: str | None, goal: str) -> Reading[Decision]:
    """The working as one call to the calculator, on the problem's own figures as far as it goes back to them."""
    reading = read_object(content, ["answer"])
    thought, answer = reading.value.get("thought"), reading.value["answer"]
    if not isinstance(thought, str) or type(answer) not in (int, float):
        raise Unreadable('Give the working as text under "thought", and a number under "answer".')
    call = ProposedCall(action="calculate", params={"expression": _expression(thought, Decimal(str(answer)), goal)})
    return Reading(Decision(thought=thought, act=MakeCalls(calls=[call])), reading.repairs)


def _expression(thought: str, answer: Decimal, goal: str) -> str:
    """Each result in the working is replaced by what gave it, so that a slip in one sum is not carried on."""
    given = {figure.value for figure in figures(goal)}
    origins: dict[Decimal, str] = {}

    def traced(number: re.Match[str]) -> str:
        value = Decimal(number[0])
        return f"({origins[value]})" if value in origins and value not in given else number[0]

    plain = re.sub(r"[$€£¥]|(?<=\d),(?=\d{3})", "", thought).replace("×", "*").replace("÷", "/")
    for expression, result in _EQUATION.findall(re.sub(r"(?<=[\d)]) x (?=[\d(])", " * ", _UNIT.sub("", plain))):
        if expression.count("(") == expression.count(")") and len(whole := re.sub(_NUMBER, traced, expression)) < 500:
            origins[Decimal(result)] = whole.strip()
    return origins.get(answer, f"{answer:f}")
