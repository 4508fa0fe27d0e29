"""Where the params of a call came from, for the person who is asked to approve it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import PurePath
from typing import Any, get_args

from orchestrator_agents.grounding.facts import Fact, leaves
from orchestrator_capabilities.documents import Documents
from orchestrator_capabilities.text.terms import terms
from orchestrator_contracts.base import Json, JsonObject
from orchestrator_contracts.calls import Call, Origin
from orchestrator_contracts.canonical import one_line, to_text
from orchestrator_contracts.figures import figures
from orchestrator_contracts.results import TaskResult

_BEST_FIRST = get_args(Origin.model_fields["kind"].annotation)
_KEY = re.compile(r'[{,]"([^"]+)":')
ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w.-]*\w|(?:https?://|www\.)[^\s<>\"']*[\w/]|\b[A-Z]+\d[A-Z\d]{5,}\b")
_TAKES_EMAIL = re.compile(r'^(\w+_)?e_?mail |e[-_]?mail[ _]address|"format":"email"', re.IGNORECASE)
_LONGEST_NAME = 3
"""In words. A longer text is wording, which a model may make up, unlike the figures and addresses in it."""


def origins(facts: Sequence[Fact], schema: Any, proposed: JsonObject, call: Call) -> dict[str, Origin]:
    """A value that a normaliser made, such as a date from "tomorrow", has the origin of what it was made from."""
    found = {}
    trusted = [fact for fact in facts if not fact.result or _has_looked(fact.result)]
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


def _has_looked(result: TaskResult) -> bool:
    """What an earlier task said of its own accord has no better origin for being passed on."""
    return not result.doubts and any(source.name not in ("request", "plan") for source in result.sources)


def _of_value(value: Json, facts: Sequence[Fact], is_a_choice: bool) -> Origin:
    """That of its least trustworthy part. An address may be a key."""
    texts = {*leaves(value), *filter(ADDRESS.fullmatch, _KEY.findall(to_text(value)))}
    parts = (_of_text(text, facts, is_a_choice and not isinstance(value, dict)) for text in texts)
    return max(parts, key=lambda origin: (_rank(origin), origin.detail), default=Origin(kind="model"))


def _of_text(text: str, facts: Sequence[Fact], is_a_choice: bool) -> Origin:
    if origin := text.strip() and _best(text, facts):
        return origin
    if is_a_choice or not text.strip():
        return Origin(kind="model")
    if max(len(text.split()), len(terms(text))) <= _LONGEST_NAME:
        return Origin(kind="nowhere")
    stated = dict.fromkeys([*ADDRESS.findall(text), *(figure.text for figure in figures(ADDRESS.sub(" ", text)))])
    held = {each: _best(each, facts, to_the_cent=False) for each in stated}
    if loose := [each for each, origin in held.items() if not origin]:
        return Origin(kind="nowhere", detail=one_line(", ".join(loose), 200))
    return max([Origin(kind="model"), *filter(None, held.values())], key=_rank)


def _best(text: str, facts: Sequence[Fact], to_the_cent: bool = True) -> Origin | None:
    """Of the facts that hold the text. A call that only gives back what it was given vouches for nothing."""
    holds, found = _finder(text, to_the_cent), []
    for fact in filter(holds, facts):
        quoting = [source for source in fact.sources if source.excerpt and holds(Fact(source.excerpt, "", []))]
        if fact.quoted or not quoting or not (fact.result or fact.observed):
            found.append(_of_fact(fact))
        elif names := [source.name for source in quoting if _is_a_document(source.name)]:
            found.append(Origin(kind="document", detail=one_line(", ".join(dict.fromkeys(names)), 200)))
    return min(found, key=_rank, default=None)


def _finder(text: str, to_the_cent: bool) -> Callable[[Fact], bool]:
    stated, folded = figures(text), text.strip().casefold()
    if [figure.text for figure in stated] == [text]:
        figure = stated[0]
        # Wording may round 14.40 to 14. An amount may not.
        if to_the_cent and isinstance(figure.value, Decimal) and int(figure.value.as_tuple().exponent) > -2:
            figure = replace(figure, value=Decimal(f"{figure.value:.2f}"))
        return lambda fact: fact.holds(figure)
    # As a whole: bob@a.com is not in jim_bob@a.com.au. A result with unsupported figures vouches for none.
    whole = rf"(?<![a-z\d])(?<![a-z\d][.@_+-]){re.escape(folded)}(?![.@_+-]?[a-z\d])"
    return lambda fact: (
        bool(folded in fact.lines or (folded in fact.folded and re.search(whole, fact.folded)))
        and all(map(fact.holds, stated))
    )


def _is_a_document(name: str) -> bool:
    return PurePath(name).suffix.lower() in Documents.SUFFIXES


def _of_fact(fact: Fact) -> Origin:
    names = list(dict.fromkeys(source.name for source in fact.sources))
    detail = one_line(", ".join([f"task {fact.result.id}", *names] if fact.result else names), 200)
    if fact.quoted or (names and all(map(_is_a_document, names))):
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
