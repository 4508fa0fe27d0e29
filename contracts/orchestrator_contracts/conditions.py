"""A task's `when`, such as `${a.days} > 5 and ${a.carrier} != 'DHL'`. It is parsed, and never run."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from orchestrator_contracts.base import Json
from orchestrator_contracts.canonical import one_line, sole, to_text
from orchestrator_contracts.references import REFERENCE, interpolate, resolve

MAX_CONDITION = 1_000
_MAX_NESTING = 30
_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?"
_TOKEN = re.compile(
    rf"""\s*(?:(?P<reference>{REFERENCE})|(?P<number>{_NUMBER})(?![\w.-])|(?P<text>'[^']*'|"[^"]*")"""
    r"|(?P<sign>[<>=!]=|<>|[<>=()])|(?P<word>[A-Za-z]+)\b)"
)
_WORDS: dict[str, Json] = {"true": True, "false": False, "null": None, "none": None}
_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_SHAPES = (ast.BoolOp, ast.And, ast.Or, ast.UnaryOp, ast.Not, ast.Compare, ast.Name, ast.Load, *_COMPARISONS)
_HOW = "Use references, numbers, quoted text, true, false, null, comparisons, and, or, not and brackets"


class BadCondition(Exception):
    """It can't be read, or its values can't be compared. Either way, neither branch is taken."""


class Condition:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_CONDITION or text.count("(") + text.lower().count("not ") > _MAX_NESTING:
            raise BadCondition(f"it is over {MAX_CONDITION:,} characters, or nested too deeply")
        self._operands: dict[str, re.Match[str]] = {}
        shape, position, text = [], 0, text.strip()
        while position < len(text):
            if not (token := _TOKEN.match(text, position)):
                raise BadCondition(f"“{one_line(text[position:], 30)}” can't be read. {_HOW}")
            shape.append(self._placeholder(token))
            position = token.end()
        try:
            self._tree = ast.parse(" ".join(shape), mode="eval").body
        except SyntaxError:
            raise BadCondition(f"it is not a whole condition. {_HOW}") from None
        if not all(isinstance(node, _SHAPES) for node in ast.walk(self._tree)):
            raise BadCondition(f"it is not a whole condition. {_HOW}")
        self._check_tested(self._tree)

    def holds(self, values: Mapping[str, Json]) -> bool:
        """Raises BadCondition or UnresolvedReference."""
        return self._truth(self._tree, values)

    def _placeholder(self, token: re.Match[str]) -> str:
        """What the parser is given for it: never a user's or a model's own characters."""
        if sign := token["sign"]:
            return {"=": "==", "<>": "!="}.get(sign, sign)
        if (word := (token["word"] or "").lower()) in ("and", "or", "not"):
            return word
        if word and word not in _WORDS:
            raise BadCondition(f"“{token['word']}” is neither quoted text nor a reference. {_HOW}")
        self._operands[name := f"operand{len(self._operands)}"] = token
        return name

    def _check_tested(self, node: ast.expr) -> None:
        if isinstance(node, ast.BoolOp | ast.UnaryOp):
            for part in node.values if isinstance(node, ast.BoolOp) else [node.operand]:
                self._check_tested(part)
        elif isinstance(node, ast.Name) and ((token := self._operands[node.id])["number"] or token["text"]):
            raise BadCondition(f"{token[0].strip()} is compared with nothing")

    def _truth(self, node: ast.expr, values: Mapping[str, Json]) -> bool:
        if isinstance(node, ast.BoolOp):
            return (all if isinstance(node.op, ast.And) else any)(self._truth(part, values) for part in node.values)
        if isinstance(node, ast.UnaryOp):
            return not self._truth(node.operand, values)
        if isinstance(node, ast.Compare):
            sides = [self._value(side, values) for side in (node.left, *node.comparators)]
            return all(_compare(type(sign), sides[at], sides[at + 1]) for at, sign in enumerate(node.ops))
        return _compare(ast.Eq, self._value(node, values), True, null_is_a_value=False)

    def _value(self, node: ast.expr, values: Mapping[str, Json]) -> Json | Decimal:
        if not isinstance(node, ast.Name):
            return self._truth(node, values)
        token = self._operands[node.id]
        if token["number"]:
            return Decimal(token["number"])
        if token["text"]:
            return interpolate(token["text"][1:-1], values)
        return _WORDS[token["word"].lower()] if token["word"] else sole(resolve(token["reference"], values))


def _compare(sign: type[ast.cmpop], left: Json | Decimal, right: Json | Decimal, null_is_a_value: bool = True) -> bool:
    """A sentence is never taken for a number: whatever came of that, one of two branches would act on it."""
    is_equality = sign in (ast.Eq, ast.NotEq)
    if is_equality and null_is_a_value and None in (left, right):
        return _COMPARISONS[sign](left in (None, []), right in (None, []))  # a query that found nothing is null
    if is_equality and isinstance(left, str) and isinstance(right, str):
        return _COMPARISONS[sign](left.strip().casefold(), right.strip().casefold())
    for read in (_number, _moment, *([_boolean] if is_equality else [])):
        with suppress(ValueError, TypeError):
            return _COMPARISONS[sign](*_alike(read(left), read(right)))
    shown = (one_line(str(side) if isinstance(side, Decimal) else to_text(side), 80) for side in (left, right))
    raise BadCondition(f"{' and '.join(shown)} can't be compared")


def _alike(left: object, right: object) -> tuple[object, object]:
    """A day is compared with the day of a time."""
    if type(left) is type(right):
        return left, right
    return (left.date() if isinstance(left, datetime) else left), right.date() if isinstance(right, datetime) else right


def _number(value: object) -> Decimal:
    if isinstance(value, bool) or not (isinstance(value, int | float) or re.fullmatch(_NUMBER, str(value).strip())):
        raise ValueError(value)
    return Decimal(str(value))


def _moment(value: object) -> date:
    if not re.match(r"\d{4}-\d\d-\d\d", text := str(value).strip()):
        raise ValueError(value)
    return date.fromisoformat(text) if len(text) == len("YYYY-MM-DD") else datetime.fromisoformat(text)


def _boolean(value: object) -> bool:
    """Some databases have only 0 and 1."""
    return ("false", "true", "0", "1").index(str(value).strip().lower()) % 2 == 1
