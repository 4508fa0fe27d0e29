"""Pick out the numbers that a goal may be calculated from."""

import re

from orchestrator_capabilities.terms import terms
from orchestrator_contracts.calls import Focus
from orchestrator_contracts.figures import Figure, figures, spelled_figures

_QUESTION = re.compile(r".*?[?？]|.*?(?:[.:](?=\s)|[。：])(?=\s*\S)|", re.DOTALL)
_CLAUSE_END = re.compile(r"[,;.](?=\s)|[，；。]|\b(?:and|but|or|while|whereas)\b")
# "The two totals" and "each one" count what is already known.
_COUNTING_WORDS = re.compile(r"\b(?:the|these|those|all|each|which|both) (?:one|two|three|four|five)\b", re.IGNORECASE)
_CONVERSIONS = [
    ("month", r"year|annual", "12"),
    (r"\bday|daily", "week", "7"),
    ("minute", "hour", "60"),
]


def literal(figure: Figure) -> str:
    """As the calculator reads it: "12 percent" is 12%, and "1.5 million" is 1500000."""
    return figure.value if isinstance(figure.value, str) else f"{figure.value:f}{'%' if figure.percent else ''}"


def operands(focus: Focus) -> list[str]:
    """Those of the facts, then those of the goal. One that is stated twice is listed twice."""
    known: list[str] = []
    labels: set[str] = set()
    for fact in focus.facts:
        question = match[0] if (match := _QUESTION.match(fact)) else ""
        asked = _literals(question)
        labels.update(asked)
        answered = _literals(_relevant_part(fact[len(question) :], f"{question} {focus.goal}"))
        known += [operand for operand in answered if operand not in asked] or answered
    stated = _literals(focus.goal)
    # A goal often repeats a fact's value, or the year that the fact was asked about.
    new = [operand for operand in stated if operand not in labels and operand not in known]
    new += _spelled(_COUNTING_WORDS.sub("", focus.goal))
    return known + new if len(known + new) > 1 else known + stated + _spelled(focus.goal)


def conversions(focus: Focus) -> list[str]:
    """Factors between two units of time, where the goal asks for one and something is given in the other."""
    goal = focus.goal.lower()
    text = " ".join([*focus.facts, goal]).lower()
    return [
        factor
        for small, large, factor in _CONVERSIONS
        if re.search(f"{small}|{large}", goal) and re.search(small, text) and re.search(large, text)
    ]


def _literals(text: str) -> list[str]:
    return [literal(figure) for figure in figures(text.replace("T00:00:00", "").replace(" 00:00:00", ""))]


def _spelled(text: str) -> list[str]:
    return [
        literal(figure) + ("%" if re.search(rf"{figure.text} per ?cent", text) else "")
        for figure in spelled_figures(text)
    ]


def _relevant_part(answer: str, wanted: str) -> str:
    """Of "3.10 within Spain and 5.20 to France", the clauses that the wanted words single out; else all of it."""
    if not _literals(answer):
        return " ".join(_spelled(answer))
    clauses = [clause for clause in _CLAUSE_END.split(answer) if _literals(clause)]
    words = set(terms(wanted))
    held = [words.intersection(terms(clause)) for clause in clauses]
    # The first clause also holds the subject, which the rest share: only words after its number tell it apart.
    if len(clauses) > 1 and not any(terms(_before_number(clause)) for clause in clauses[1:]):
        held[0] = words.intersection(terms(clauses[0].removeprefix(_before_number(clauses[0]))))
    shared = set.intersection(*held) if held else set()
    return "; ".join(clause for clause, own in zip(clauses, held, strict=True) if own - shared) or answer


def _before_number(clause: str) -> str:
    return re.split(r"\d", clause, maxsplit=1)[0]
