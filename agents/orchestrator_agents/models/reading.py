"""Finds the one JSON object that a reply means, among prose, fences and reasoning."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Generic, TypeVar

from orchestrator_agents.models.lenient import Parser, Unreadable, cut_off
from orchestrator_agents.models.schemas import restored
from orchestrator_contracts.base import Json, JsonObject
from orchestrator_contracts.canonical import digest

__all__ = ["Piece", "Reading", "Unreadable", "choose", "read_embedded_json", "read_object", "split"]

T = TypeVar("T")

MAX_CHARS = 500_000
MAX_PIECES = 200

_TAG = r"(?:seed:)?(?:think|thinking|thought|reasoning|reflection|scratchpad|analysis)"
_REASONING_START = rf"<{_TAG}>|\[think\]|◁think▷|<\|begin_of_thought\|>|<\|channel\|>analysis"
_REASONING_END = re.compile(rf"</{_TAG}>|\[/think\]|◁/think▷|<\|end_of_thought\|>|<\|channel\|>final", re.IGNORECASE)
_QUOTES = "\"'“”‘’＂"
# A brace starts JSON only before a key, a comment or the end of the reply. So {this} is prose.
_FIRST_KEY = rf"[{_QUOTES}][^{_QUOTES}\n]{{0,200}}+(?:[{_QUOTES}]\s*+)?(?:[:：]|\Z)|\w++\s*+[:：]|/[/*]|#\s|\Z"
_LANDMARK = re.compile(
    rf"(?P<json>(?:[\[［]\s*+)?[{{｛]\s*+(?:{_FIRST_KEY}))|(?P<start>{_REASONING_START})|{_REASONING_END.pattern}",
    re.IGNORECASE,
)
_BRACKET = re.compile(r"(?P<opening>[{｛\[［])|[}｝\]］]")
# What is left over when a surplus brace or an unescaped quote ends an object early.
_REMAINDER = re.compile(rf"\A[\s}}\]]*+[,，]\s*+[{_QUOTES}]\w++[{_QUOTES}]\s*+[:：]|\A[^{{]*?[{_QUOTES}]\s*+}}")
_WRAPPERS = {"properties", "decision", "plan", "classification", "response", "json"}
_SCHEMA_WORDS = {"type", "anyOf", "$ref", "enum"}


@dataclass(frozen=True)
class Reading(Generic[T]):
    value: T
    repairs: list[str]


@dataclass(frozen=True)
class Piece:
    """A stretch of a reply: an object, broken JSON, or (with neither) prose."""

    text: str = ""
    value: JsonObject | None = None
    error: Unreadable | None = None
    repairs: tuple[str, ...] = ()


def read_object(content: str | None, keys: Collection[str]) -> Reading[JsonObject]:
    """The one object meant, which has at least one of `keys` at its top level."""
    return choose(split(content, keys), keys)


def read_embedded_json(text: str) -> Reading[Json]:
    """The value of a string that holds JSON and nothing else."""
    parser = Parser(text)
    value = parser.value()
    if text[parser.position :].strip():
        raise Unreadable("A string of JSON has more text after its value. Send one plain JSON object, not a string.")
    return Reading(value, list(parser.repairs))


def split(content: str | None, last_keys: Collection[str]) -> list[Piece]:
    """The reply's pieces, without its reasoning. One pass, so that a tag or a fence inside a string is only text."""
    if content and len(content) > MAX_CHARS:
        raise Unreadable(f"The reply is longer than {MAX_CHARS:,} characters. Send one short JSON object.")
    text = (content or "").lstrip("\ufeff").strip()
    if not text:
        raise Unreadable("The reply was empty. Think less, and send one JSON object.", cut_off=True)
    if text.startswith('"{') and text.endswith('}"'):
        inner = str(read_embedded_json(text).value)
        return [Piece(repairs=("decoded a reply sent as a JSON string",)), *split(inner, ())]
    pieces: list[Piece] = []
    position = 0
    reasoning = Piece(repairs=("skipped the reasoning",))
    while landmark := _LANDMARK.search(text, position):
        pieces.append(Piece(text[position : landmark.start()]))
        if landmark["json"]:
            found, position = _parse(text, landmark.start(), last_keys)
            pieces += found
        elif not landmark["start"]:
            # Some chat templates open the reasoning themselves, so all before its end was a draft.
            pieces, position = [reasoning], landmark.end()
        elif end := _REASONING_END.search(text, landmark.end()):
            pieces.append(reasoning)
            position = end.end()
        else:
            return [*pieces, Piece(error=cut_off("inside its reasoning"))]
        if len(pieces) > MAX_PIECES:
            raise Unreadable("The reply holds too many JSON objects. Send exactly one.")
    return [*pieces, Piece(text[position:])]


def _parse(text: str, start: int, last_keys: Collection[str]) -> tuple[list[Piece], int]:
    parser = Parser(text, start, last_keys)
    try:
        value = restored(parser.value())
    except Unreadable as error:
        # Skip all of it: an object inside broken JSON may be a mere param, or one call of several.
        end = _closing_bracket(text, start, parser.position)
        return [Piece(text[start:end] if end else "", error=error)], end or len(text)
    if isinstance(value, dict):
        return [Piece(value=value, repairs=tuple(parser.repairs))], parser.position
    repairs = (*parser.repairs, "took the object out of a list")
    items = value if isinstance(value, list) else []
    return [Piece(value=item, repairs=repairs) for item in items if isinstance(item, dict)], parser.position


def _closing_bracket(text: str, start: int, fault: int) -> int | None:
    depth = 0
    for bracket in _BRACKET.finditer(text, start):
        depth += 1 if bracket["opening"] else -1
        if depth <= 0 and bracket.end() >= fault:
            return bracket.end()
    return None


def choose(pieces: list[Piece], keys: Collection[str]) -> Reading[JsonObject]:
    """The object that has one of `keys`, if nothing else in the reply could be a rival to it."""
    _refuse_fragments(pieces, keys)
    repairs = [repair for piece in pieces if piece.value is None for repair in piece.repairs]
    candidates = []
    for piece in pieces:
        if piece.value and (candidate := _unwrap(piece.value, keys)):
            candidates.append(candidate.value)
            repairs += [*piece.repairs, *candidate.repairs]
    if not candidates:
        raise _nothing_fits(pieces, keys)
    if len(candidates) > 1:
        if len({digest(candidate | {"thought": ""}) for candidate in candidates}) > 1:
            raise Unreadable(f"The reply holds {len(candidates)} JSON objects that differ. Send exactly one.")
        repairs.append("counted a repeated object once")
    if sum(bool(piece.value or piece.text.strip()) for piece in pieces) > len(candidates):
        repairs.append("skipped the text around the object")
    return Reading(candidates[0], list(dict.fromkeys(repairs)))


def _refuse_fragments(pieces: list[Piece], keys: Collection[str]) -> None:
    names = "|".join(map(re.escape, keys))
    quoted_key = re.compile(rf"[{_QUOTES}](?:{names})[{_QUOTES}]\s*+[:：]")
    after_object = False
    for piece in pieces:
        # Broken JSON with no text runs to the end of the reply.
        if piece.error and (not piece.text or re.search(rf"\b(?:{names})\b", piece.text)):
            raise piece.error
        if quoted_key.search(piece.text) or (after_object and _REMAINDER.search(piece.text)):
            raise Unreadable("Part of the JSON lies outside its object. Check the braces, and escape quotes in text.")
        after_object = piece.value is not None


def _unwrap(value: JsonObject, keys: Collection[str]) -> Reading[JsonObject] | None:
    if any(key in value for key in keys):
        return Reading(value, [])
    wrapped = {name: inner for name, inner in value.items() if isinstance(inner, dict)}
    if len(wrapped) == 1:
        [(name, inner)] = wrapped.items()
        if name in _WRAPPERS and any(key in inner and not _is_schema(inner[key]) for key in keys):
            return Reading(inner, [f'took the object out of "{name}"'])
    return None


def _is_schema(value: Json) -> bool:
    return isinstance(value, dict) and not _SCHEMA_WORDS.isdisjoint(value)


def _nothing_fits(pieces: list[Piece], keys: Collection[str]) -> Unreadable:
    wanted = " or ".join(f'"{key}"' for key in sorted(keys))
    objects = [piece.value for piece in pieces if piece.value]
    if any("properties" in value for value in objects):
        return Unreadable(f"The reply is the schema itself. Send an object with real values under {wanted}.")
    if objects:
        return Unreadable(f"The JSON object has no {wanted} at its top level.")
    errors = (piece.error for piece in pieces if piece.error)
    return next(errors, Unreadable(f"The reply holds no JSON object. Send one, with {wanted}, and nothing else."))
