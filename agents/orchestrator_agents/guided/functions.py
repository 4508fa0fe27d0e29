"""Which of the user's functions a goal is about, and which of their params, by the words that they share."""

import re
from collections.abc import Sequence
from typing import Any

from orchestrator_agents import schemas
from orchestrator_capabilities.normalisers import RELATIVE_DAYS
from orchestrator_capabilities.params import takes_date
from orchestrator_capabilities.terms import terms
from orchestrator_contracts.base import JsonObject
from orchestrator_contracts.calls import Manual
from orchestrator_contracts.canonical import to_text
from orchestrator_contracts.figures import figures

_ROOT = 5
"""Letters of a term that are compared, so that "capacitor" finds `capacitance`."""
_ANY_FUNCTION = (
    "calculate compute find get fetch retrieve provide return give look search determine check know need want like "
    "specific specified given particular certain based using use information detail data value number list name "
    "one two first last also help object type string integer description title default optional new"
)
_VAGUE = {f"{term}?" for term in terms(_ANY_FUNCTION)}
_OPTIONS = r'"enum":\[(.*?)\]'
_NAME = re.compile(r"(?<=[a-z] )(?:'[^']+'|\"[^\"]+\"|(?!I\b)[A-Z][\w.&]*(?:,? [A-Z][\w.&]*)*)")
_ENOUGH = 0.5
_CLOSE = 0.7


def _roots(text: str) -> set[str]:
    """Words that any function could have stay whole, so that "integer" doesn't take "integral" with it."""
    return {f"{term}?" if f"{term}?" in _VAGUE else term[:_ROOT] for term in terms(text) if not term.isdigit()}


def relevance(goal: str, manuals: Sequence[Manual]) -> dict[str, float]:
    """Of those that share a telling word with the goal, best first. A name counts most, and a param least."""
    wanted = _roots(goal)
    held = [_weights(manual, wanted) for manual in manuals]
    scores = {
        manual.name: sum(weight / sum(root in other for other in held) ** 0.5 for root, weight in own.items())
        - 0.1 * len(_roots(manual.name) - wanted - _VAGUE)
        for manual, own in zip(manuals, held, strict=True)
        if max(own.values(), default=0) >= _ENOUGH
    }
    return dict(sorted(scores.items(), key=lambda pair: -pair[1]))


def likeliest(goal: str, manuals: Sequence[Manual]) -> list[Manual]:
    """The best, and those about as good, for a model to choose among."""
    scores = relevance(goal, manuals)
    close = [name for name, score in scores.items() if score >= _CLOSE * max(scores.values())][:3]
    return [manual for manual in manuals if manual.name in close]


def is_named(goal: str, manual: Manual) -> bool:
    """Whether the goal has most of the telling words of its name."""
    name = _roots(manual.name) - _VAGUE
    return len(name & _roots(goal)) * 2 > len(name)


def params_for(manual: Manual, goal: str, known: str) -> JsonObject:
    """A small model stops at the required params, so an optional one that the goal speaks of is required too."""
    schema: Any = manual.parameters
    properties, required = dict(schema.get("properties", {})), list(schema.get("required", ()))
    # A day can only be one that was named, in the words that named it: code turns those into a date.
    days = [day for day in RELATIVE_DAYS if day in known.lower()]
    days += [figure.value for figure in figures(known) if isinstance(figure.value, str)]
    for name, spec in properties.items():
        if days and takes_date(schema, name) and "items" not in to_text(spec):
            properties[name] = schemas.one_of(days)
    about_required = (f"{name} {properties.get(name, {}).get('description', '')}" for name in required)
    of_name = _roots(" ".join([manual.name, *required])) | _VAGUE
    of_rest = of_name | _roots(" ".join([manual.description, *about_required]))
    numbers = sum(_is_number(properties.get(name)) for name in required)
    has_spare_figure = len(figures(goal)) > numbers
    has_spare_name = len(_NAME.findall(goal)) > len(required) - numbers
    for name, spec in properties.items():
        options, about = " ".join(re.findall(_OPTIONS, to_text(spec))), _roots(spec.get("description", ""))
        clues = _roots(f"{name} {options}") - of_name | about - (of_name if _is_number(spec) else of_rest)
        is_spoken_of = clues & _roots(goal) or (has_spare_name and '"type":"string"' in to_text(spec) and not options)
        if name not in required and is_spoken_of and (has_spare_figure or not _is_number(spec)):
            required.append(name)
    return manual.parameters | {"properties": properties, "required": required}


def _is_number(spec: Any) -> bool:
    return bool(re.search(r'"type":"(?:integer|number)"', to_text(spec))) and "items" not in to_text(spec)


def _weights(manual: Manual, wanted: set[str]) -> dict[str, float]:
    places = ((to_text(manual.parameters.get("properties", {})), 0.3), (manual.description, 1), (manual.name, 2))
    return {root: weight * (0.05 if root in _VAGUE else 1) for text, weight in places for root in _roots(text) & wanted}
