"""Narrow the schema of a user's function to what a goal says, since a small model takes the shortest way through it."""

import re
from typing import Any

from orchestrator_agents import schemas
from orchestrator_agents.guided.functions import VAGUE, roots
from orchestrator_capabilities.normalisers import RELATIVE_DAYS
from orchestrator_capabilities.params import takes_date
from orchestrator_capabilities.terms import terms
from orchestrator_contracts.base import JsonObject
from orchestrator_contracts.calls import Manual
from orchestrator_contracts.canonical import to_text
from orchestrator_contracts.figures import figures

_OPTIONS = r'"enum":\[(.*?)\]'
_NAME = re.compile(r"(?<=[a-z] )(?:'[^']+'|\"[^\"]+\"|(?!I\b)[A-Z][\w.&]*(?:,? [A-Z][\w.&]*)*)")
_TWO_NAMES = re.compile(r"\b[A-Z][\w&]*(?: \d+)?,? and (?:the )?[A-Z]\w")
_TWO_NUMBERS = re.compile(r"\d\S*(?: [a-z]+)?(?:,|,? and) \W?\d")
_EXCLUDES = re.compile(r"\b(?:no|not|non|never|without|exc[el]\w+|apart|but|than|instead)\b|n['’]t", re.IGNORECASE)


def params_for(manual: Manual, goal: str, known: str) -> JsonObject:
    schema: Any = manual.parameters
    properties: dict[str, Any] = {
        name: {} if spec is True else spec for name, spec in schema.get("properties", {}).items() if spec is not False
    }
    required = [*schema.get("required", ()), *_spoken_of(manual, properties, goal)]
    # A day can only be one that was named, in the words that named it: code turns those into a date.
    days = [day for day in RELATIVE_DAYS if day in known.lower()]
    days += [figure.value for figure in figures(known) if isinstance(figure.value, str)]
    specs = [properties.get(name, {}) for name in required]
    for name, spec in properties.items():
        if days and takes_date(schema, name) and "items" not in to_text(spec):
            properties[name] = schemas.one_of(days)
        elif manual.effect == "read" and name in required:
            # Of "from dollars to EUR", the option that is named is not for both.
            is_shared = "enum" in spec and [each.get("enum") for each in specs].count(spec["enum"]) > 1
            properties[name] = (spec if is_shared else _with_named_options(spec, goal)) | _fewest_items(
                spec, specs, goal
            )
    return manual.parameters | {"properties": properties, "required": required}


def _spoken_of(manual: Manual, properties: dict[str, Any], goal: str) -> list[str]:
    """A small model stops at the required params, so an optional one that the goal speaks of is required too."""
    required: Any = manual.parameters.get("required", ())
    about_required = (f"{name} {properties.get(name, {}).get('description', '')}" for name in required)
    of_name = roots(" ".join([manual.name, *required])) | VAGUE
    of_rest = of_name | roots(" ".join([manual.description, *about_required]))
    numbers = sum(_is_number(properties.get(name)) for name in required)
    has_spare_figure = len(figures(goal)) > numbers
    has_spare_name = len(_NAME.findall(goal)) > len(required) - numbers
    found = []
    for name, spec in properties.items():
        options, about = " ".join(re.findall(_OPTIONS, to_text(spec))), roots(spec.get("description", ""))
        clues = roots(f"{name} {options}") - of_name | about - (of_name if _is_number(spec) else of_rest)
        is_spoken_of = clues & roots(goal) or (has_spare_name and '"type":"string"' in to_text(spec) and not options)
        if name not in required and is_spoken_of and (has_spare_figure or not _is_number(spec)):
            found.append(name)
    return found


def _with_named_options(spec: Any, goal: str) -> JsonObject:
    """Only the options that the goal names, if it rules out none. Of "A and B", one may be there in other words."""
    narrowed = dict(spec)
    if isinstance(spec.get("items"), dict):
        narrowed["items"] = _with_named_options(spec["items"], goal)
        narrowed |= {"minItems": spec.get("minItems", 1)} if narrowed["items"] != spec["items"] else {}
    named = [option for option in spec.get("enum", ()) if set(terms(str(option))) <= set(terms(goal))]
    is_plain = len(named) > (" and " in goal) and all(terms(str(option)) for option in named)
    return narrowed | ({"enum": named} if is_plain and not _EXCLUDES.search(goal) else {})


def _fewest_items(spec: Any, specs: list[Any], goal: str) -> JsonObject:
    """Two, where the goal has that many values for each list, and no other param to take them."""
    lists = [each for each in specs if isinstance(each.get("items"), dict)]
    if spec not in lists or {"minItems", "maxItems"} & spec.keys():
        return {}
    if _is_number(spec["items"]):
        numbers = [figure for figure in figures(goal) if not isinstance(figure.value, str)]
        is_filled = bool(_TWO_NUMBERS.search(goal)) and len(numbers) - sum(map(_is_number, specs)) >= 2 * len(lists)
    else:
        is_filled = bool(_TWO_NAMES.search(goal)) and all(
            each is spec or _is_number(each) or each.get("type") == "boolean" for each in specs
        )
    return {"minItems": 2} if is_filled else {}


def _is_number(spec: Any) -> bool:
    return bool(re.search(r'"type":"(?:integer|number)"', to_text(spec))) and "items" not in to_text(spec)
