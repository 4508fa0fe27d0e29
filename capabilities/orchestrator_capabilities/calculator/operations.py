"""What the calculator's operators and functions do, exactly and within bounds."""

import decimal
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from fractions import Fraction

from orchestrator_capabilities.calculator import dates
from orchestrator_contracts.errors import CapabilityError

MAX_DIGITS = 100
_MAX_EXACT_POWER_BITS = 4000
_OUT_OF_RANGE = f"A number is out of range. Keep each between 1e-{MAX_DIGITS} and 1e{MAX_DIGITS} in size."


@dataclass(frozen=True)
class Number:
    value: Fraction
    percent: bool = False
    exact: bool = True

    def __post_init__(self) -> None:
        if self.value and not Fraction(1, 10**MAX_DIGITS) <= abs(self.value) <= 10**MAX_DIGITS:
            raise CapabilityError(_OUT_OF_RANGE)


@dataclass(frozen=True)
class Period:
    count: int
    unit: str


Value = Number | Period | date | str


def round_half_up(value: Fraction, places: int = 0) -> Fraction:
    """Halves go away from zero, as on an invoice."""
    scale = Fraction(10) ** places
    return math.floor(abs(value) * scale + Fraction(1, 2)) / scale * (-1 if value < 0 else 1)


_OPERATORS: dict[str, Callable[[Fraction, Fraction], Fraction | int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "mod": operator.mod,
}
_OF_ONE: dict[str, Callable[[Fraction], Fraction | int]] = {"abs": abs, "floor": math.floor, "ceil": math.ceil}
_OF_MANY: dict[str, Callable[[list[Fraction]], Fraction | int]] = {
    "min": min,
    "max": max,
    "sum": sum,
    "avg": lambda values: Fraction(sum(values), len(values)),
}
FUNCTIONS = {
    **{name: f"{name}(x)" for name in (*_OF_ONE, "sqrt")},
    **{name: f"{name}(x, y, ...)" for name in _OF_MANY},
    "round": "round(x, whole number of places)",
    "weekday": "weekday(YYYY-MM-DD)",
    "working_days": "working_days(YYYY-MM-DD, YYYY-MM-DD)",
}


def apply(symbol: str, left: Value, right: Value) -> Value:
    match left, symbol, right:
        case Number() as a, _, Number() as b:
            return _power(a, b) if symbol == "**" else _arithmetic(symbol, a, b)
        case date() as end, "-", date() as start:
            return Number(Fraction((end - start).days))
        case (date() as day, "+" | "-", Period() as period) | (Period() as period, "+", date() as day):
            try:
                return dates.shift(day, period.count if symbol == "+" else -period.count, period.unit)
            except (OverflowError, ValueError):
                raise CapabilityError("The date would fall outside the years 1 to 9999.") from None
    raise CapabilityError(
        "With dates, write DATE - DATE, or DATE + N days (or weeks, months, years, working days). "
        "Elsewhere, leave units out."
    )


def negate(value: Value) -> Value:
    if isinstance(value, Number):
        return replace(value, value=-value.value)
    if isinstance(value, Period):
        return replace(value, count=-value.count)
    raise CapabilityError("A date can't be negative. Write DATE - DATE for the days between two.")


def call(name: str, arguments: list[Value]) -> Value:
    match name, arguments:
        case "weekday", [date() as day]:
            return dates.WEEKDAYS[day.weekday()]
        case "working_days", [date() as start, date() as end]:
            return Number(Fraction(dates.working_days_between(start, end)))
        case "sqrt", [Number() as number]:
            return _power(number, Number(Fraction(1, 2)))
        case "round", [Number() as number]:
            return Number(round_half_up(number.value))
        case "round", [Number() as number, Number(places)] if places in range(-MAX_DIGITS, MAX_DIGITS):
            return Number(round_half_up(number.value, int(places)))
        case _, [Number() as number] if name in _OF_ONE:
            return Number(Fraction(_OF_ONE[name](number.value)), exact=number.exact or name != "abs")
    numbers = [argument for argument in arguments if isinstance(argument, Number)]
    if name not in _OF_MANY or len(numbers) < len(arguments):
        raise CapabilityError(f"Wrong arguments for {name}. Write {FUNCTIONS[name]}.")
    value = Fraction(_OF_MANY[name]([number.value for number in numbers]))
    return Number(value, all(number.percent for number in numbers), all(number.exact for number in numbers))


def _arithmetic(symbol: str, left: Number, right: Number) -> Number:
    adding = symbol in ("+", "-")
    if adding and left.percent != right.percent and (right if left.percent else left).value != 1:
        raise CapabilityError(
            f"'X {symbol} P%' has two meanings. Write X * (1 {symbol} P%) to change X by that share, "
            f"or X% {symbol} P% for percentage points."
        )
    try:
        value = Fraction(_OPERATORS[symbol](left.value, right.value))
    except ZeroDivisionError:
        raise CapabilityError("Division by zero. Check the divisor.") from None
    return Number(value, adding and (left.percent or right.percent), left.exact and right.exact)


def _power(base: Number, exponent: Number) -> Number:
    x, n = base.value, exponent.value
    if (x == 0 and n < 0) or (x < 0 and n.denominator != 1):
        raise CapabilityError("A negative number has no root, and zero no negative power. Check the signs.")
    exact = base.exact and exponent.exact
    if (
        n.denominator == 1
        and abs(n) * max(x.numerator.bit_length(), x.denominator.bit_length()) <= _MAX_EXACT_POWER_BITS
    ):
        return Number(x ** int(n), exact=exact)
    # Decimal overflows at once, where whole numbers would fill the memory first.
    traps = [decimal.Overflow, decimal.Underflow, decimal.InvalidOperation]
    context = decimal.Context(prec=MAX_DIGITS + 20, Emax=2 * MAX_DIGITS, Emin=-2 * MAX_DIGITS, traps=traps)
    try:
        value = Fraction(context.power(context.divide(*x.as_integer_ratio()), context.divide(*n.as_integer_ratio())))
    except decimal.DecimalException:
        raise CapabilityError(_OUT_OF_RANGE) from None
    # A root that comes out even, such as that of 27, is exact.
    neat = value.limit_denominator(10**12)
    if n.numerator == 1 and n.denominator <= 12 and neat**n.denominator == x:
        return Number(neat, exact=exact)
    return Number(value, exact=False)
