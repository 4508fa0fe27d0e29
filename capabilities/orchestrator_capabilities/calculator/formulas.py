"""The forms that a calculation can take, where its wording names the operation. Each is a list of expressions."""

import re

from orchestrator_capabilities.calculator.operands import conversions, is_sentence, literals
from orchestrator_capabilities.terms import terms
from orchestrator_contracts.calls import Focus
from orchestrator_contracts.rendering import question_and_answer

_IN_PERCENT = re.compile(r"percent|per cent|(?<!\d)(?<!\d )%|share|proportion|fraction")
_CHANGES = re.compile(r"chang|gr[eo]w|increas|decreas|\brise|\brose|\bf[ae]ll|drop|go(ne)? (up|down)|went (up|down)")
_DIFFERS = re.compile(
    r"\b(difference|differs?|lead|beats?|gap|apart|exceeds?|shortfall|outnumbers?|subtract the"
    r"|(many|much) (more|less|fewer|\w+er))\b"
)
_ADDS = re.compile(r"\b(together|combined|altogether|jointly|between them|in all|sum|add|total|both)\b")
_REDUCES = re.compile(
    r"discount|\boff\b|reduc|\bcut|deduct|withh|hold back|held back|rebate|commission|refund|depreciat"
)
_WHAT_IS_LEFT = re.compile(
    r"\b(after|once|left|remains?|net|discounted|reduced|with|appl(y|ied)|new price|final"
    r"|(drop|fall) to|pa(y|id)\b.* for)\b|(pay|paid|cost)(\W*$| if\b)"
)
_WITH_IT = re.compile(r"\b(including|with|after|once|total .*on top|plus|add(ed)?|gross|new|final)\b")
_THE_PART = re.compile(r"\b(sav(e|ed|ings?)|knock(ed)?|give up|take(n|s)? off|comes? off|lose)\b")


def named(focus: Focus, numbers: list[str]) -> list[str]:
    goal = focus.goal.lower()
    amounts = [number for number in numbers if not number.endswith("%")]
    if len(numbers) == 1 and "square root" in goal:
        return [f"sqrt({number})" for number in numbers]
    if len(numbers) == 2 and len(amounts) == 1:
        return _with_percentage(goal, focus.facts, amounts[0], next(n for n in numbers if n not in amounts))
    if len(amounts) != len(numbers) or len(numbers) < 2:
        return []
    answers = [question_and_answer(fact)[1].lower() for fact in focus.facts]
    rates = [answer for answer, fact in zip(answers, focus.facts, strict=True) if is_sentence(fact)]
    if len(numbers) == 2 and (forms := _of_two(goal, focus.facts, *numbers)):
        return forms
    if len(numbers) == 2 and numbers[1] in conversions(focus):
        return [f"{numbers[0]} {sign} {numbers[1]}" for sign in "*/"]
    if len(rates) == 1 and len(numbers) == 2 and not re.search(r"left|remain|plus|minus", goal):
        a, b = numbers
        # Whether it is a price for each, or one for all, is the model's to judge.
        others = [f"{a} / {b}", f"{b} / {a}"] if re.search(r"how many|\bper\b", goal) else []
        return [f"{a} * {b}", *others, f"{a} + {b}"]
    # "For 3 months", at a price for each month.
    periods = [
        n for n, unit in re.findall(r"(\d+) (\w+?)s?\b", goal) if rates and re.search(rf"(per|a|each) {unit}", rates[0])
    ]
    if len(rates) == 1 and len(numbers) == 3 and numbers[2] in periods + conversions(focus):
        return [" * ".join(numbers)]
    if (
        len(rates) == 1
        and len(answers) == 2
        and len(literals(answers[0])) == 1
        and set(numbers[1:]) <= set(literals(rates[0]))
    ):
        return [f"{numbers[0]} * {rate}" for rate in numbers[1:]]
    if _ADDS.search(goal) and len(rates) in (0, len(answers)) and answers and not re.search(r"cost|average|\d", goal):
        return [" + ".join(numbers)]
    return []


def _with_percentage(goal: str, facts: list[str], amount: str, rate: str) -> list[str]:
    """The part itself, unless the goal asks what is left without it, or what the whole is with it."""
    reduces = _REDUCES.search(" ".join([goal, *facts]).lower())
    asks_for_part = _THE_PART.search(goal) or not (_CHANGES.search(goal) or re.search("left|remain|net|price", goal))
    if re.search(r"\bminus\b|\bless\b", goal):
        return [f"{amount} * (1 - {rate})"]
    if re.search(r"(%|percent) more\b", goal):
        return [f"{amount} * (1 + {rate})"]
    if reduces and _WHAT_IS_LEFT.search(goal) and not _THE_PART.search(re.split(r"\b(?:with|after|once)\b", goal)[0]):
        return [f"{amount} * (1 - {rate})"]
    if not reduces and _WITH_IT.search(goal) and not re.search("left|remain|net", goal):
        return [f"{amount} * (1 + {rate})"]
    return [f"{amount} * {rate}", *(() if asks_for_part else (f"{amount} * (1 {sign} {rate})" for sign in "-+"))]


def _of_two(goal: str, facts: list[str], a: str, b: str) -> list[str]:
    low, high = sorted((a, b), key=float)
    years = re.findall(r"\b(?:19|20)\d\d\b(?![.,]\d)", " ".join(facts))[-2:]
    in_order = [(a, b) if years[0] < years[1] else (b, a)] if len(set(years)) == 2 else [(a, b), (b, a)]
    if _IN_PERCENT.search(goal):
        if _CHANGES.search(goal) or _DIFFERS.search(goal):
            return [f"({new} - {old}) / {old} * 100" for old, new in in_order]
        part, whole = _by_what_follows(r"(?:percent(?:age)?|%) of", goal, facts, a, b) or (low, high)
        return [f"{part} / {whole} * 100"]
    if re.search(r"increas|gr[eo]w|chang|\brise", goal) and len(in_order) == 1:
        return [f"{new} - {old}" for old, new in in_order]
    if _DIFFERS.search(goal) or _CHANGES.search(goal) or re.search(r"\b(left|remains?) (of|from)\b", goal):
        first, second = _by_what_follows(r"\bthan", goal, facts, a, b) or (None, None)
        if first and second:  # so that "how many more" of what is really fewer comes out below zero
            return [
                f"{second} - {first}"
                if re.search(r"less|fewer|lower|smaller|cheaper|shorter", goal)
                else f"{first} - {second}"
            ]
        return [f"{high} - {low}"]
    if re.search(r"^(what is|what's|find|give|calculate|compute) the(ir)? (average|mean)\b", goal):
        return [f"avg({a}, {b})", f"{a} / {b}", f"{b} / {a}"]
    return []


def _by_what_follows(lead: str, goal: str, facts: list[str], a: str, b: str) -> tuple[str, str] | None:
    """The two figures, with the one last that the words after `lead` name. None if they don't tell them apart."""
    after = re.search(rf"{lead} (.*?)(?: (?:is|are|was|were|do|does|did|c[ao]mes?|went)\b|$)", goal)
    if after and (stated := literals(after[1])[:1]) in ([a], [b]):
        return (b, a) if stated == [a] else (a, b)
    if not after or len(facts) != 2:
        return None
    one, other = (set(terms(question_and_answer(fact)[0])) for fact in facts)
    words = set(terms(after[1]))
    if bool(words & one - other) == bool(words & other - one):
        return None
    return (b, a) if words & one - other else (a, b)
