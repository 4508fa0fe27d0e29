"""Pick out the numbers and dates that a goal may be calculated from."""

import re

from orchestrator_capabilities.terms import terms
from orchestrator_contracts.calls import Focus
from orchestrator_contracts.figures import Figure, figures, spelled_figures
from orchestrator_contracts.rendering import question_and_answer

_CLAUSE_END = re.compile(r"[,;.](?=\s)|[，；。]|\b(?:and|but|or|while|whereas)\b")
_BEFORE_LAST_CELL = re.compile(r"(?:^|(?<=; ))[^;]*: ")
_MIDNIGHT = re.compile(r"[T ]00:00:00")
_NAME = re.compile(r"(?<=[\w,] )[A-Z]\w+")
# "The two totals" and "each one" count what is already known.
_COUNTING_WORDS = re.compile(
    r"\b(?:the|these|those|all|each|every|which) (?:one|two|three|four|five)\b|\w+ (?:figures|decimals?)", re.IGNORECASE
)
_PRICE = re.compile(r"[$€£¥]\d|\d (?:euro|dollar|pound)")
# In "one of over 90 kg is checked every 6 weeks, at £15", only the price goes into a bill.
_WHEN_IT_APPLIES = re.compile(
    r"\b(?:(?:every|in|within) \d+ (?:hour|day|week|month|year)s|(?:than|over|under) \d[\d,.]* (?!euro|dollar|pound))"
)
_BARE_CELL = re.compile(r"\| [\d,.]+ (?=\|)")  # beside a price, as the seats in "| Hall | 80 | £95 |"
_ASKS_A_COST = re.compile(r"cost|price|charge|fee|bill|total|come to|add up to", re.IGNORECASE)
_PERIOD = re.compile("year|annual|month|week", re.IGNORECASE)
_CONVERSIONS = [("month", "year|annual", "12"), (r"\bday|daily", "week", "7"), ("minute", "hour", "60")]


def literals(text: str) -> list[str]:
    """The figures as the calculator reads them: "12 percent" is 12%, and "1.5 million" is 1500000."""
    return [_literal(figure) for figure in figures(_MIDNIGHT.sub("", text))]


def operands(focus: Focus) -> list[str]:
    """Those of the facts, then those of the goal. One that two facts give is listed twice."""
    known: list[str] = []
    labels: set[str] = set()
    for fact in focus.facts:
        question, answer = question_and_answer(fact)
        asked, narrowed = literals(question), answer
        if is_sentence(fact) and _PRICE.search(answer) and not _PERIOD.search(focus.goal):
            narrowed = _WHEN_IT_APPLIES.sub("", answer) if _ASKS_A_COST.search(focus.goal) else answer
            narrowed = _BARE_CELL.sub("", narrowed)
        # The other facts tell "48 for a dog" from "42 for a cat", where one of them counts the cats.
        for wanted in (question, focus.goal, *(other for other in focus.facts if other is not fact)):
            narrowed = _singled_out(narrowed, wanted) if is_sentence(fact) else narrowed
        answered = literals(narrowed if is_sentence(fact) else _BEFORE_LAST_CELL.sub("", answer)) or _spelled(answer)
        known += [operand for operand in answered if operand not in asked] or answered
        labels.update(asked)
    # A goal often repeats a fact's value, or the year that a fact was asked about.
    stated = [operand for operand in literals(focus.goal) if operand not in known]
    likely = known + [operand for operand in stated if operand not in labels]
    spelled = _spelled(_COUNTING_WORDS.sub("", focus.goal))
    likely += [operand for operand in spelled if operand != "1" or len(likely) < 2]
    return likely if len(likely) > 1 else known + stated + _spelled(focus.goal)


def is_sentence(fact: str) -> bool:
    """A figure in a sentence is a rate, and one that stands alone or in a row is an amount."""
    answer = question_and_answer(fact)[1]
    return len(answer.split()) > 2 and not re.match(r"[\w()*]+(?: [*] [\w)]+)?: |[\d.]+;", answer)


def conversions(focus: Focus) -> list[str]:
    """The factor between two units of time, where the goal names one and the other is named too."""
    goal = focus.goal.lower()
    text = " ".join([*focus.facts, goal]).lower()
    return [
        factor
        for small, large, factor in _CONVERSIONS
        if re.search(f"{small}|{large}", goal) and re.search(small, text) and re.search(large, text)
    ]


def _literal(figure: Figure) -> str:
    return figure.value if isinstance(figure.value, str) else f"{figure.value:f}{'%' if figure.percent else ''}"


def _spelled(text: str) -> list[str]:
    return [
        _literal(figure) + ("%" if re.search(rf"{figure.text} per ?cent\b", text) else "")
        for figure in spelled_figures(text)
    ]


def _singled_out(answer: str, wanted: str) -> str:
    """Of "3.10 within Spain and 5.20 to France", the clauses that the wanted words tell from the rest; else all."""
    clauses = [clause for clause in _CLAUSE_END.split(answer) if literals(clause)]
    if len(clauses) < 2:
        return answer
    # Clauses that start with their number share the first one's subject, so it tells nothing apart.
    subjects = [re.split(r"\d", clause, maxsplit=1)[0] for clause in clauses]
    shared_subject = set() if any(map(terms, subjects[1:])) else set(terms(subjects[0]))
    words = set(terms(wanted)) - shared_subject
    held = [words.intersection(terms(clause)) for clause in clauses]
    telling = set.union(*held) - set.intersection(*held)
    telling = telling.intersection(terms(" ".join(_NAME.findall(answer)))) or telling
    return "; ".join(clause for clause, own in zip(clauses, held, strict=True) if own & telling) or answer
