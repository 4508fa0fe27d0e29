"""Coerce a model's params toward a JSON Schema, only where there is one possible meaning."""

import json
import re
from contextlib import suppress
from typing import Any

from orchestrator_contracts.canonical import sole
from orchestrator_contracts.errors import CapabilityError


def coerce(value: Any, schema: dict[str, Any], root: dict[str, Any] | None = None, name: str = "params") -> Any:
    """23 for a string, quoted JSON for an object or array, null for an optional param. Validation comes after."""
    root = root or schema
    branches = _branches(schema, root)
    types = {kind for branch in branches for kind in _types(branch)}
    if types and not types & {"object", "array"}:
        value = sole(value)  # an earlier query's one cell
    if value is not None and not isinstance(value, list | dict):
        value = _coerce_listed(value, branches, name)
    if isinstance(value, bool):
        if types & {"integer", "number"} and "boolean" not in types:
            raise CapabilityError(f"{name}: expected a number, not {json.dumps(value)}")
        return value
    if isinstance(value, int | float) and "string" in types and not types & {"integer", "number"}:
        return str(value)
    if isinstance(value, str) and types & {"object", "array"} and "string" not in types:
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    shapes = [branch for branch in branches if ("array" if isinstance(value, list) else "object") in _types(branch)]
    if isinstance(value, list) and len(shapes) == 1:
        return [coerce(item, shapes[0].get("items", {}), root, name) for item in value]
    if isinstance(value, dict) and len(shapes) == 1:
        return _coerce_object(value, shapes[0], root)
    return value


def _coerce_listed(value: Any, branches: list[dict[str, Any]], name: str) -> Any:
    """Takes "1" for one of the listed numbers. Bare digits are no date, which Pydantic would take for Unix time."""
    formats = {branch.get("format") for branch in branches if branch.get("type") != "null"}
    if formats and formats <= {"date", "date-time"} and re.fullmatch(r"[-+\d.]\d*\.?\d*", str(value).strip()):
        raise CapabilityError(f"{name}: write a date as YYYY-MM-DD, not {json.dumps(value)}")
    listed = [option for branch in branches for option in branch.get("enum", ())]
    return value if value in listed else next((o for o in listed if type(o) is int and str(o) == value), value)


def takes_date(schema: dict[str, Any], name: str) -> bool:
    """Whether the param is a date, or a list of them."""
    branches = _branches(schema.get("properties", {}).get(name), schema)
    branches += [item for branch in branches for item in _branches(branch.get("items"), schema)]
    return any(branch.get("format") == "date" for branch in branches)


def _coerce_object(value: dict[str, Any], schema: dict[str, Any], root: dict[str, Any]) -> dict[str, Any]:
    properties = schema.get("properties", {})
    coerced = {}
    for key, item in value.items():
        wanted = properties.get(key, {})
        nullable = any("null" in _types(branch) for branch in _branches(wanted, root))
        # Strict providers make a model write null for each param that it would leave out.
        if item is not None or nullable or key not in properties:
            coerced[key] = coerce(item, wanted, root, key)
    return coerced


def _branches(schema: Any, root: dict[str, Any]) -> list[dict[str, Any]]:
    if not isinstance(schema, dict):
        return []
    if "$ref" in schema:
        schema = root.get("$defs", {}).get(schema["$ref"].rpartition("/")[2], {})
    options = schema.get("anyOf") or schema.get("oneOf")
    return [branch for option in options for branch in _branches(option, root)] if options else [schema]


def _types(schema: dict[str, Any]) -> list[str]:
    kind = schema.get("type", [])
    return [kind] if isinstance(kind, str) else kind
