"""A result's value as text for a person."""

from decimal import Decimal

from orchestrator_contracts.base import Contract, Json
from orchestrator_contracts.canonical import one_line, sole, to_text

MAX_ROWS = 25


class Format(Contract):
    """How a column is written for a person. A `quotient`, such as a mean, is rounded, as its digits may not end."""

    heading: str = ""
    decimals: int = 0
    quotient: bool = False
    unit: str = ""

    def write(self, value: Json) -> str:
        if isinstance(value, bool) or not isinstance(value, int | float):
            return "—" if value is None else render(value).removesuffix("T00:00:00")
        number = Decimal(str(value))
        if self.quotient and value % 1:
            number = round(number, max(2, self.decimals, 2 - number.adjusted()))
        whole, _, fraction = f"{number:f}".partition(".")
        text = f"{whole}.{fraction.rstrip('0').ljust(self.decimals, '0')}".rstrip(".")
        if self.unit.endswith(tuple("$€£¥₹₩")):
            return f"{'-' * (value < 0)}{self.unit}{text.lstrip('-')}"
        return f"{text} {self.unit}" if self.unit.isascii() and self.unit.isalpha() else text + self.unit


def render(value: Json) -> str:
    value = sole(value)
    if isinstance(value, list):
        rows = [render(row) for row in value[:MAX_ROWS]]
        rest = ["… (the rest are in the JSON result)"] if len(value) > MAX_ROWS else []
        return "; ".join(rows + rest) or "none"
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_cell(item)}" for key, item in value.items()) or "none"
    return _cell(value)


def _cell(value: Json) -> str:
    return "none" if value is None else value if isinstance(value, str) else to_text(value)


def labelled(goal: str, text: str) -> str:
    goal = one_line(goal, 200)
    return f"{goal} {text}" if goal.endswith(("?", "？", ":")) else f"{goal.rstrip('.。')}: {text}"
