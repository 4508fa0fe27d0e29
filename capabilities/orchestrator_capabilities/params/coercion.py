"""Coerce a model's params toward a JSON Schema, only where there is one possible meaning."""

import json
import re
from typing import Any

from orchestrator_capabilities.params.references import resolved
from orchestrator_contracts.base import Json, Schema
from orchestrator_contracts.canonical import plain, sole
from orchestrator_contracts.errors import CapabilityError

_TYPES = {
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"integer", "number"},
    list: {"array"},
    dict: {"object"},
}
_ANY = {"null", "string"}.union(*_TYPES.values())
_MAX_BRANCHING = 10


def unquoted(text: str) -> Json:
    """The value of which this is the JSON, or else the text itself."""
    try:
        return plain(json.loads(text))
    except (ValueError, RecursionError):
        return text


def coerce(value: Any, schema: Schema, root: Schema | None = None, name: str = "params") -> Any:
    """23 for a string, quoted JSON for any other type, null for a param that can't be null. Validation comes after."""
    root = root or schema
    branches = branches_in(schema, root)
    types = _types(schema, root)
    if types and not types & {"object", "array"}:
        value = sole(value)  # an earlier query's one cell
    if value is not None and not isinstance(value, list | dict):
        value = _coerce_listed(value, branches, name)
    if isinstance(value, str) and types and "string" not in types:
        value = meant if types & _TYPES.get(type(meant := unquoted(value)), set()) and _exact(meant, value) else value
    if isinstance(value, list):
        return [coerce(item, item_schema(branches, at), root, name) for at, item in enumerate(value)]
    if isinstance(value, dict):
        return _coerce_object(value, branches, root)
    if isinstance(value, bool):
        if types & {"integer", "number"} and "boolean" not in types:
            raise CapabilityError(f"{name}: expected a number, not {json.dumps(value)}")
    elif isinstance(value, int | float) and "string" in types and not types & {"integer", "number"}:
        return str(value)
    return value


def takes_date(schema: Schema, name: str) -> bool:
    """Whether the param is a date, or a list of them."""
    branches = branches_in(schema.get("properties", {}).get(name), schema)
    branches += [item for branch in branches for item in branches_in(branch.get("items"), schema)]
    return any(branch.get("format") == "date" for branch in branches)


def _exact(meant: Json, text: str) -> bool:
    """A code such as 1E5 is no number."""
    return not isinstance(meant, float) or "e" not in text.lower()


def _coerce_listed(value: Any, branches: list[Schema], name: str) -> Any:
    """Takes "1" for one of the listed numbers. Bare digits are no date, which Pydantic would take for Unix time."""
    formats = {branch.get("format") for branch in branches if branch.get("type", "null") != "null"}
    if formats and formats <= {"date", "date-time"} and re.fullmatch(r"[-+\d.]\d*\.?\d*", str(value).strip()):
        raise CapabilityError(f"{name}: write a date as YYYY-MM-DD, not {json.dumps(value)}")
    listed = [option for branch in branches for option in branch.get("enum", ())]
    return value if value in listed else next((o for o in listed if type(o) is int and str(o) == value), value)


def _coerce_object(value: dict[str, Any], branches: list[Schema], root: Schema) -> dict[str, Any]:
    coerced = {}
    for key, item in value.items():
        named = [branch["properties"][key] for branch in branches if key in branch.get("properties", {})]
        wanted = {"anyOf": named or [branch.get("additionalProperties") for branch in branches]}
        # Where null is no value, a model writes it for a param that it would leave out.
        if item is not None or not named or "null" in _types(wanted, root):
            coerced[key] = coerce(item, wanted, root, key)
    return coerced


def item_schema(branches: list[Schema], at: int) -> Schema:
    def of(branch: Schema) -> Any:
        return first[at] if at < len(first := branch.get("prefixItems", ())) else branch.get("items")

    return {"anyOf": [of(branch) for branch in branches]}


def branches_in(schema: Any, root: Schema, depth: int = _MAX_BRANCHING) -> list[Schema]:
    """The schema and all that it is a combination of."""
    if not (depth and isinstance(schema := resolved(schema, root), dict)):
        return []
    options = (option for word in ("anyOf", "oneOf", "allOf") for option in schema.get(word, ()))
    return [schema, *(branch for option in options for branch in branches_in(option, root, depth - 1))]


def _types(schema: Any, root: Schema, depth: int = _MAX_BRANCHING) -> set[str]:
    """The types that it admits. A schema that names none admits all."""
    if not (depth and isinstance(schema := resolved(schema, root), dict)):
        return _ANY if schema is True else set()
    kinds = {kind} if isinstance(kind := schema.get("type", _ANY), str) else set(kind)
    if None not in schema.get("enum", [schema.get("const")]):
        kinds.discard("null")
    for options in (schema.get("anyOf"), schema.get("oneOf"), *([part] for part in schema.get("allOf", ()))):
        if options:
            kinds &= {kind for option in options for kind in _types(option, root, depth - 1)}
    return kinds
