"""Reduces a JSON Schema to the subset that a provider takes. What is left out is still checked locally."""

from dataclasses import dataclass
from typing import Any

from orchestrator_agents.models.profiles import Subset
from orchestrator_contracts.base import JsonObject, Schema

MAX_BOUND = 1000
"""A grammar spells out every repetition, and llama.cpp refuses about 2,000."""

_KEPT = {"type", "description", "enum", "const", "$ref", "required"}
_BOUNDS = {"minItems", "maxItems", "minLength", "maxLength"}
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}


class _Inexpressible(Exception):
    """Within the subset, the schema would forbid replies that are right."""


def reduce_schema(schema: JsonObject, subset: Subset, *, guided: bool = False) -> JsonObject | None:
    """None if the subset can't express it. A guided model keeps the bounds and patterns that steer it."""
    try:
        reduced = _Reducer(subset, guided).reduce(schema)
    except _Inexpressible:
        return None
    return None if subset == "strict" and "properties" not in reduced else reduced


@dataclass(frozen=True)
class _Reducer:
    subset: Subset
    guided: bool

    def reduce(self, schema: Any) -> Schema:
        source: Schema = schema if isinstance(schema, dict) else {}
        if len(source.get("allOf", ())) == 1 and isinstance(source["allOf"][0], dict):
            source = source["allOf"][0] | {key: value for key, value in source.items() if key != "allOf"}
        result = {key: value for key, value in source.items() if key in _KEPT or self._steers(key, source)}
        branches = source.get("anyOf") or source.get("oneOf")
        # Grammars can't combine branches with properties beside them.
        if branches and "properties" not in source:
            result["anyOf"] = [self.reduce(branch) for branch in branches]
        elif "properties" in source or _has_type(source, "object"):
            result |= self._object(source)
        if _has_type(source, "array") and not branches:
            result["items"] = self.reduce(None if "prefixItems" in source else source.get("items"))
        if self.subset == "strict":
            result = _strict(result)
        for key in ("$defs", "definitions"):
            if key in source:
                result[key] = {name: self.reduce(inner) for name, inner in source[key].items()}
        return result

    def _steers(self, key: str, source: Schema) -> bool:
        if not self.guided or self.subset == "strict":
            return False
        value = source[key]
        if key == "pattern":
            return bool(value.startswith("^") and value.endswith("$"))
        if key in ("minimum", "maximum"):
            return source.get("type") == "integer"
        return key in _BOUNDS and value <= MAX_BOUND

    def _object(self, source: Schema) -> Schema:
        properties = {name: self.reduce(inner) for name, inner in source.get("properties", {}).items()}
        others = source.get("additionalProperties", "properties" not in source)
        if "patternProperties" in source or "allOf" in source:
            others = True
        if others is not False and self.subset != "open":
            raise _Inexpressible
        required = [name for name in source.get("required", ()) if name in properties]
        if self.subset == "strict":
            properties = {name: inner if name in required else _nullable(inner) for name, inner in properties.items()}
            required = list(properties)
        # Always stated, as servers differ on the default.
        others = others if isinstance(others, bool) else self.reduce(others) or True
        return {"properties": properties, "required": required, "additionalProperties": others}


def _has_type(schema: Schema, name: str) -> bool:
    declared = schema.get("type")
    return declared == name or (isinstance(declared, list) and name in declared)


def _strict(schema: Schema) -> Schema:
    if "$ref" in schema:
        return {"$ref": schema["$ref"]}
    if "anyOf" in schema:
        return {key: schema[key] for key in ("description", "anyOf") if key in schema}
    if "const" in schema:
        schema["enum"] = [schema.pop("const")]
    if "type" not in schema:
        types = ["object"] if "properties" in schema else [_TYPES.get(type(v), "") for v in schema.get("enum", ())]
        if not types or not all(types):
            raise _Inexpressible
        schema["type"] = types[0] if len(set(types)) == 1 else sorted(set(types))
    return schema


def _nullable(schema: Schema) -> Schema:
    branches = schema.get("anyOf", [schema])
    if any(_has_type(branch, "null") for branch in branches):
        return schema
    return (schema if "anyOf" in schema else {}) | {"anyOf": [*branches, {"type": "null"}]}
