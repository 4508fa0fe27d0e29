"""Read an expression and work it out, by recursive descent. Nothing here reaches Python's eval."""

import re
from datetime import date
from fractions import Fraction

from orchestrator_capabilities.calculator.operations import FUNCTIONS, Number, Period, Value, apply, call, negate
from orchestrator_contracts.errors import CapabilityError

MAX_LENGTH = 1000
MAX_NESTING = 30
_SPELLINGS = str.maketrans("×·÷−–（）％，＋－＊／", "**/--()%,+-*/")
_SYNONYMS = {"^": "**", "x": "*", "of": "*", "percent": "%", "average": "avg", "mean": "avg"}
_TOKEN = re.compile(
    r"""(?P<date>\d{4}-\d\d-\d\d(?!\d))
    | (?P<other_date>\d{4}(?P<a>[-/.])\d\d?(?P=a)\d\d?(?![\d.])|\d\d?(?P<b>[-/.])\d\d?(?P=b)(?:\d\d){1,2}(?![\d.]))
    | (?P<number>(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d*\.?\d+(?:e[-+]?\d{1,3}(?!\d))?))
    | (?P<unit>(?:(?:working|business)[ _]day|day|week|month|year)s?\b(?!\s*\())
    | (?P<symbol>[a-z_]+|\*\*|//|\S)""",
    re.VERBOSE | re.ASCII,
)
_CURRENCY = re.compile(r"[$€£¥₹]")


def evaluate(expression: str, today: date) -> tuple[Value, list[str]]:
    """The value, and the literal numbers and dates that flowed into it."""
    if len(expression) > MAX_LENGTH:
        raise CapabilityError(f"The expression is longer than {MAX_LENGTH} characters. Work it out in parts.")
    if len(set(_CURRENCY.findall(expression))) > 1:
        raise CapabilityError("The expression mixes currencies. Convert with a rate, and leave the signs out.")
    reader = _Reader(" ".join(_CURRENCY.sub(" ", expression).translate(_SPELLINGS).lower().split()), today)
    value = reader.sum()
    reader.expect("")
    return value, reader.operands


class _Reader:
    """One method for each level of precedence, from the loosest to the tightest."""

    def __init__(self, text: str, today: date) -> None:
        self.operands: list[str] = []
        tokens = [(token.lastgroup, _SYNONYMS.get(token[0], token[0])) for token in _TOKEN.finditer(text)]
        self._tokens = [("end", ""), *reversed(tokens)]  # A stack, with the next token on top.
        self._today = today
        self._nesting = 0
        self._commas_part_arguments = False

    def sum(self) -> Value:
        value = self._product()
        while symbol := self._take("+", "-"):
            value = apply(symbol, value, self._product())
        return value

    def expect(self, symbol: str) -> None:
        if self._tokens[-1][1] != symbol:
            raise _unexpected(self._tokens[-1][1])
        self._tokens.pop()

    def _product(self) -> Value:
        value = self._signed()
        while symbol := self._take("*", "/", "//", "mod"):
            value = apply(symbol, value, self._signed())
        return value

    def _signed(self) -> Value:
        self._nesting += 1
        if self._nesting > MAX_NESTING:
            raise CapabilityError(f"The expression nests more than {MAX_NESTING} deep. Work it out in parts.")
        sign = self._take("+", "-")
        value = self._signed() if sign else self._power()
        self._nesting -= 1
        return negate(value) if sign == "-" else value

    def _power(self) -> Value:
        value = self._with_unit()
        return apply("**", value, self._signed()) if self._take("**") else value

    def _with_unit(self) -> Value:
        is_literal = self._tokens[-1][0] == "number"
        value = self._atom()
        if not isinstance(value, Number) or value.percent:
            return value
        if self._take("%"):
            if self._tokens[-1][0] == "number" or self._tokens[-1][1] == "(":
                raise CapabilityError("% means percent. Write P% * X for a share, or X mod Y for a remainder.")
            if is_literal:
                self.operands[-1] += "%"
            return Number(value.value / 100, percent=True, exact=value.exact)
        if self._tokens[-1][0] == "unit":
            if value.value.denominator != 1:
                raise CapabilityError("A date moves by a whole number of days, weeks, months or years.")
            unit = self._tokens.pop()[1].removesuffix("s")
            return Period(int(value.value), "working day" if unit.startswith(("working", "business")) else unit)
        return value

    def _atom(self) -> Value:
        kind, text = self._tokens.pop()
        if kind == "number":
            return self._number(text)
        if kind in ("date", "other_date"):
            self.operands.append(text)
            return _date(text)
        if text == "today":
            if self._take("("):
                self.expect(")")
            return self._today
        if text in FUNCTIONS:
            return call(text, self._arguments(text))
        if text != "(":
            raise _unexpected(text)
        outer, self._commas_part_arguments = self._commas_part_arguments, False
        value = self.sum()
        self._commas_part_arguments = outer
        self.expect(")")
        return value

    def _number(self, text: str) -> Number:
        if "," in text and self._commas_part_arguments:
            raise CapabilityError(
                f"'{text[:40]}' could be one number or several. "
                "Leave out thousands separators, and put a space after each comma between arguments."
            )
        self.operands.append(text.replace(",", ""))
        return Number(Fraction(self.operands[-1]))

    def _arguments(self, function: str) -> list[Value]:
        if not self._take("("):
            raise CapabilityError(f"Write {FUNCTIONS[function]}.")
        outer, self._commas_part_arguments = self._commas_part_arguments, "..." in FUNCTIONS[function]
        arguments = [self.sum()]
        after_first = len(self.operands)
        while self._take(","):
            arguments.append(self.sum())
        if function == "round":
            del self.operands[after_first:]  # The places shape the value, but don't flow into it.
        self._commas_part_arguments = outer
        self.expect(")")
        return arguments

    def _take(self, *symbols: str) -> str:
        return self._tokens.pop()[1] if self._tokens[-1][1] in symbols else ""


def _date(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise CapabilityError(
            f"'{text}' is not a real date written as YYYY-MM-DD. If it is arithmetic, put spaces around the operators."
        ) from None


def _unexpected(text: str) -> CapabilityError:
    if not text:
        return CapabilityError("The expression ends too soon. Add the missing number or closing parenthesis.")
    if text == ",":
        return CapabilityError("Unexpected comma. Write decimals with a point, and give one expression.")
    if text[0].isalpha():
        functions = ", ".join(FUNCTIONS)
        return CapabilityError(f"Unexpected '{text[:40]}'. Use numbers without names or units, and only: {functions}.")
    return CapabilityError(
        f"Unexpected '{text[:40]}'. Put one of + - * / // ** mod between numbers, and pair each '('."
    )
