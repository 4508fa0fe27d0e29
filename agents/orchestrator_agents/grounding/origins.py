"""Where the params of a call came from, for the person who is asked to approve it."""

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any, get_args

from orchestrator_agents.grounding.facts import Fact, leaves
from orchestrator_capabilities.documents import Documents
from orchestrator_capabilities.text.terms import terms
from orchestrator_contracts.base import Json, JsonObject
from orchestrator_contracts.calls import Call, Origin
from orchestrator_contracts.canonical import one_line, to_text
from orchestrator_contracts.figures import figures

_BEST_FIRST = get_args(Origin.model_fields["kind"].annotation)
_ADDRESS = re.compile(r"[\w.+-]+@[\w.-]*\w|https?://[^\s<>\"']*[\w/]|\b[A-Z]+\d[A-Z\d]{5,}\b")
_TAKES_EMAIL = re.compile(r'^(\w+_)?e_?mail |e[-_]?mail[ _]address|"format":"email"', re.IGNORECASE)
_LONGEST_NAME = 3
"""In terms. A longer text is wording, which a model may make up, unlike the figures and addresses in it."""


def origins(facts: Sequence[Fact], schema: Any, proposed: JsonObject, call: Call) -> dict[str, Origin]:
    """A value that a normaliser made, such as a date from "tomorrow", has the origin of what it was made from."""
    found = {}
    trusted = [fact for fact in facts if not (fact.result and fact.result.doubts)]
    for name, value in call.params.items():
        spec = schema.get("properties", {}).get(name, {})
        if name not in proposed:
            found[name] = Origin(kind="default")
        elif isinstance(value, str) and "@" not in value and _TAKES_EMAIL.search(f"{name} {to_text(spec)}"):
            found[name] = Origin(kind="nowhere", detail="it is no e-mail address")
        else:
            is_a_choice = isinstance(value, bool) or "enum" in spec or "$ref" in spec
            traced = (_of_value(each, trusted, is_a_choice) for each in (value, proposed[name]))
            found[name] = min(traced, key=_rank)
    return found


def _of_value(value: Json, facts: Sequence[Fact], is_a_choice: bool) -> Origin:
    """That of its least trustworthy part."""
    parts = (_of_text(text, facts, is_a_choice and not isinstance(value, dict)) for text in set(leaves(value)))
    return max(parts, key=lambda origin: (_rank(origin), origin.detail), default=Origin(kind="model"))


def _of_text(text: str, facts: Sequence[Fact], is_a_choice: bool) -> Origin:
    holding = _holding(text, facts)
    if holding or not text.strip():
        return min(map(_of_fact, holding), key=_rank, default=Origin(kind="model"))
    if is_a_choice:
        return Origin(kind="model")
    if len(terms(text)) <= _LONGEST_NAME:
        return Origin(kind="nowhere")
    stated = dict.fromkeys([*_ADDRESS.findall(text), *(figure.text for figure in figures(_ADDRESS.sub(" ", text)))])
    held = {each: min(map(_of_fact, _holding(each, facts)), key=_rank, default=None) for each in stated}
    if loose := [each for each, origin in held.items() if not origin]:
        return Origin(kind="nowhere", detail=one_line(", ".join(loose), 200))
    return max([Origin(kind="model"), *filter(None, held.values())], key=_rank)


def _holding(text: str, facts: Sequence[Fact]) -> list[Fact]:
    stated = figures(text)
    if [figure.text for figure in stated] == [text]:
        return [fact for fact in facts if fact.holds(stated[0])]
    # As a whole: bob@a.com is not in jimbob@a.com.au. A result with unsupported figures vouches for none.
    whole = re.compile(rf"(?<![a-z\d])(?<![a-z\d][.@]){re.escape(text.strip().casefold())}(?![.@]?[a-z\d])")
    return [fact for fact in facts if whole.search(fact.text.casefold()) and all(map(fact.holds, stated))]


def _of_fact(fact: Fact) -> Origin:
    names = list(dict.fromkeys(source.name for source in fact.sources))
    detail = one_line(", ".join([f"task {fact.result.id}", *names] if fact.result else names), 200)
    if fact.quoted or (names and all(PurePath(name).suffix.lower() in Documents.SUFFIXES for name in names)):
        return Origin(kind="document", detail=detail)
    if fact.result or fact.observed:
        return Origin(kind="calculation" if "calculate" in names else "result", detail=detail)
    if names == ["person"]:
        return Origin(kind="person", detail=fact.sources[0].place)
    if names == ["instructions"]:
        return Origin(kind="instructions")
    return Origin(kind="request", detail="" if names == ["request"] else detail)


def _rank(origin: Origin) -> int:
    return _BEST_FIRST.index(origin.kind)
