"""Hold a small model to short expressions that use each known number at most once, and no other."""

import re
from contextlib import suppress
from datetime import date
from itertools import permutations

from orchestrator_capabilities.calculator import formulas
from orchestrator_capabilities.calculator.demonstrations import demonstrations
from orchestrator_capabilities.calculator.expression import evaluate
from orchestrator_capabilities.calculator.operands import conversions, is_sentence, literals, operands
from orchestrator_contracts.base import JsonObject
from orchestrator_contracts.calls import Focus, Guide
from orchestrator_contracts.errors import CapabilityError

# A pattern lists the orders of its operands, so it grows fast with their number.
_MAX_IN_ANY_ORDER = 5
_MAX_OPERANDS = 40
_LEAD_IN = re.compile(r"(?:what is|what's|how much is|calculate|compute|work out):? ", re.IGNORECASE)
_OPERATORS = {
    "times": "*",
    "multiplied by": "*",
    "x": "*",
    "divided by": "/",
    "plus": "+",
    "minus": "-",
    "percent of": "% *",
}
_ORDERS = {
    "multiply {} by {}": r"\1 * \2",
    "divide {} by {}": r"\1 / \2",
    "add {} (?:and|to) {}": r"\1 + \2",
    "subtract {} from {}": r"\2 - \1",
}
_ROUNDING = re.compile(r"to (\d|one|two) decimals?(?: places?)?|to the nearest (?:whole|integer)", re.IGNORECASE)
_FROM_TODAY = re.compile(r"\b(?:today|now|ago|since|until)\b", re.IGNORECASE)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def guide(focus: Focus) -> Guide:
    if not focus.guided:
        return Guide()
    if expression := _spelled_out(focus.goal):
        return Guide(opening={"expression": expression}, conclusive=True)
    found = operands(focus.model_copy(update={"goal": _ROUNDING.sub("", focus.goal)}))
    if len(found) > _MAX_OPERANDS:
        return Guide()
    days = list(filter(_ISO_DATE.fullmatch, found))
    numbers = [operand for operand in found if operand not in days]
    if _FROM_TODAY.search(focus.goal) and len(found) < 2:
        days.append("today")
    factors = conversions(focus) if numbers and not days and "%" not in "".join(numbers) else []
    shapes = _date_shapes(days, numbers, focus.goal)
    named = [] if days else formulas.named(focus, numbers + factors)
    rounding = _ROUNDING.search(focus.goal)
    shapes += [re.sub(r"[()*+.]", r"[\g<0>]", form) for form in named] or _number_shapes(numbers + factors)
    if numbers and rounding:
        places = {"one": "1", "two": "2"}.get((rounding[1] or "").lower(), rounding[1] or "0")
        shapes = [f"round[(]({'|'.join(shapes) or _one_of(numbers)}), {places}[)]"]
    has_only_rates = (
        len(focus.facts) == 1 and not (named or days or literals(focus.goal)) and is_sentence(focus.facts[0])
    )
    if not shapes or has_only_rates:
        return Guide(lacks="a figure that this needs is in neither the request nor an earlier result.")
    return Guide(
        parameters=_schema("|".join(shapes)),
        demonstrations=demonstrations(focus, numbers + days),
        opening={"expression": named[0]} if len(named) == 1 and not rounding else None,
        doubt=""
        if len(named) == 1 or len(found) < 3 or not focus.facts
        else f"a small model chose among {len(found)} figures",
        conclusive=True,
    )


def _spelled_out(goal: str) -> str:
    """The goal's own expression, where it is nothing else: "What is 17 * 23?"."""
    expression = _LEAD_IN.sub("", goal).strip(" ?.=")
    for order, written in _ORDERS.items():
        expression = re.sub(rf"(?i)^{order.format(*['([^ ]+)'] * 2)}$", written, expression)
    for words, sign in _OPERATORS.items():
        expression = expression.replace(f" {words} ", f" {sign} ")
    expression = re.sub(r" ([-+]) ([\d.]+%)$", r" * (1 \1 \2)", expression.replace("% of ", "% * "))
    with suppress(CapabilityError):
        if len(evaluate(expression, date(2000, 1, 1))[1]) > 1:  # Any day will do, since the value is dropped.
            return expression
    return ""


def _date_shapes(days: list[str], numbers: list[str], goal: str) -> list[str]:
    pairs = list(permutations(days[:_MAX_IN_ANY_ORDER], 2))
    shapes = [shape for a, b in pairs for shape in (f"{a} - {b}", f"working_days[(]{a}, {b}[)]")]
    if days and (counts := list(filter(str.isdigit, numbers))):
        shapes.append(f"{_one_of(days)} [-+] {_one_of(counts)} (days|weeks|months|years|working days)")
    if days and re.search("weekday|day of the week", goal, re.IGNORECASE):
        shapes.append(f"weekday[(]{_one_of(days)}[)]")
    return shapes


def _number_shapes(numbers: list[str]) -> list[str]:
    """There are none for a lone number: something is missing, and that number would pass for an answer."""
    amounts = [number for number in numbers if not number.endswith("%")]
    if len(numbers) < 2:
        return []
    shapes = []
    if len(amounts) != 1:
        shapes.append(f"(sum|avg|min|max)[(]{', '.join(map(_exactly, amounts or numbers))}[)]")
    if not amounts:
        return [*shapes, f"{_one_of(numbers)} [-+] {_one_of(numbers)}"]
    if len(numbers) > _MAX_IN_ANY_ORDER:
        return [*shapes, _one_of(amounts) + _steps(numbers, 1)]
    more = 3 if len(numbers) < _MAX_IN_ANY_ORDER else 2
    shapes += [_exactly(first) + _steps(_without(numbers, first), more) for first in dict.fromkeys(amounts)]
    for pair in dict.fromkeys(permutations(amounts, 2)):
        a, b = map(_exactly, pair)
        shapes.append(f"({a}|[(]{a} - {b}[)]) / {b} [*] 100")
        if rest := _without(numbers, *pair):
            shapes.append(f"[(]{a} [-+] {b}[)]{_steps(rest, 1)}")
    return shapes


def _steps(unused: list[str], most: int) -> str:
    """From one to `most` further operators, each with a number that is still unused."""
    options = []
    for number in dict.fromkeys(unused):
        shown, rest = _exactly(number), _without(unused, number)
        step = f" [*] ({shown}|[(]1 [-+] {shown}[)])" if number.endswith("%") else f" [-+*/] {shown}"
        options.append(f"{step}{_steps(rest, most - 1)}?" if rest and most > 1 else step)
    return f"({'|'.join(options)})"


def _without(numbers: list[str], *used: str) -> list[str]:
    rest = list(numbers)
    for number in used:
        rest.remove(number)
    return rest


def _exactly(number: str) -> str:
    # A class, since grammar engines differ on escapes.
    return number.replace(".", "[.]")


def _one_of(options: list[str]) -> str:
    return f"({'|'.join(map(_exactly, dict.fromkeys(options)))})"


def _schema(pattern: str) -> JsonObject:
    return {
        "type": "object",
        "properties": {"expression": {"type": "string", "pattern": f"^({pattern})$"}},
        "required": ["expression"],
        "additionalProperties": False,
    }
