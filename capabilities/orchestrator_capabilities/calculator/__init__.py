"""Exact arithmetic on numbers and dates."""

import re
from dataclasses import replace
from decimal import Context as DecimalContext
from decimal import Decimal

from orchestrator_capabilities.calculator.expression import evaluate
from orchestrator_capabilities.calculator.operations import Number, Period, round_half_up
from orchestrator_capabilities.capability import Capability, Context, Output
from orchestrator_capabilities.functions import from_function
from orchestrator_contracts.calls import Source
from orchestrator_contracts.canonical import one_line, plain
from orchestrator_contracts.errors import CapabilityError
from orchestrator_contracts.figures import figures

_MAX_EXACT_PLACES = 20
_SIGNIFICANT_DIGITS = 12
_MIDNIGHT = re.compile(r"[T ]00:00:00")


def calculator_capabilities() -> list[Capability]:
    capability = from_function(
        calculate,
        avoid="Not for looking anything up: use only numbers that you were given or have found.",
        example={"expression": "<price> * (1 - <discount>%)"},
        category="arithmetic",
    )
    return [replace(capability, embed=_as_operand)]


def calculate(expression: str, context: Context) -> Output:
    """Work out arithmetic or dates exactly. Use it for every sum, difference, product, percentage or date.

    Args:
        expression: Numbers with + - * / // ** mod ( ), P%, round(x, places), abs, min, max, sum, avg, sqrt, floor,
            ceil. A DATE is YYYY-MM-DD or today; DATE - DATE gives days; DATE + N days (or weeks, months, years,
            working days); weekday(DATE); working_days(DATE, DATE).
    """
    value, operands = evaluate(expression, context.now.date())
    if isinstance(value, Period):
        raise CapabilityError("A period needs a date: write DATE + N days, or leave the unit out.")
    shown, note = _as_decimal(value) if isinstance(value, Number) else (str(value), "")
    return Output(plain(shown), [Source(name="calculate", excerpt=expression)], operands, note)


def _as_decimal(number: Number) -> tuple[Decimal, str]:
    """The number in decimals, and a note if that took rounding."""
    value, note = number.value, ""
    context = DecimalContext(prec=300)
    if not number.exact or 10**_MAX_EXACT_PLACES % value.denominator:
        places = max(_SIGNIFICANT_DIGITS - 1 - context.divide(*value.as_integer_ratio()).adjusted(), 2)
        value, note = round_half_up(value, places), f"Rounded to {places} decimal places."
    return context.divide(*value.as_integer_ratio()), note


def _as_operand(_before: str, text: str) -> str:
    """The one figure in an earlier task's text, in parentheses, so that it can't join or reorder what is around it."""
    found = figures(_MIDNIGHT.sub("", text))
    # A JSON list such as [1,250] would pass for one number.
    if len(found) != 1 or text.startswith(("[", "{")) or (isinstance(found[0].value, str) and found[0].others):
        raise CapabilityError(f"An operand must be one number or date, not '{one_line(text, 80)}'. Refer to one value.")
    value = found[0].value
    return f"({value})" if isinstance(value, str) else f"({value:f}{'%' * ('%' in found[0].units)})"
