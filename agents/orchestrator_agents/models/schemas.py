"""Respells a JSON Schema in the subset that a provider takes, and reads a reply back. Checks use the whole schema.

Two forms say what a subset can't. Each shows in the reply itself, so reading a recorded one needs no schema.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from orchestrator_agents.models.lenient import Unreadable
from orchestrator_agents.models.profiles import Subset
from orchestrator_capabilities.params.coercion import unquoted
from orchestrator_capabilities.params.references import resolved
from orchestrator_capabilities.params.shapes import shape
from orchestrator_contracts.base import JsonObject, Schema
from orchestrator_contracts.canonical import to_text
from orchestrator_contracts.errors import InputError

AS_TEXT = "json__text"
"""An object with this one key stands for the value whose JSON it holds."""
OPTIONAL = "optional__fields"
"""Where every property is required, the optional ones are items of this list. So null never stands for "left out"."""
MAX_BOUND = 1000
"""A grammar spells out every repetition, and llama.cpp refuses about 2,000."""

_KEPT = {"type", "description", "enum", "const", "$ref", "required"}
_BOUNDS = {"minItems", "maxItems", "minLength", "maxLength"}
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
_MAX_LEVELS = 9  # OpenAI takes 10, and a value as text is one
_MAX_PROPERTIES = 2000  # and 5,000 of these, with 120,000 characters of names


class _Inexpressible(Exception):
    """Within the subset, the schema would forbid replies that are right."""


def reduce_schema(schema: JsonObject, subset: Subset, *, guided: bool = False, unions: int = 1000) -> JsonObject | None:
    """None if the subset can't express its root. A guided model keeps the bounds and patterns that steer it."""
    reduced = _Reducer(schema, subset, guided, unions).reduce(schema, ())
    fields = reduced.get("properties", {})
    return None if AS_TEXT in fields or (subset == "strict" and not fields) else reduced


def restored(value: Any) -> Any:
    """A reply in the terms of the whole schema."""
    if not isinstance(value, dict):
        return [restored(item) for item in value] if isinstance(value, list) else value
    if len(value) == 1 and isinstance(text := value.get(AS_TEXT), str):
        if (meant := unquoted(text)) == text and text.lstrip().startswith(("{", "[")):
            raise Unreadable(f'"{AS_TEXT}" must hold valid JSON.')
        return meant
    fields = {key: restored(item) for key, item in value.items()}
    listed = fields.pop(OPTIONAL, None) or []
    for entry in listed if isinstance(listed, list) else [listed]:
        if not isinstance(entry, dict) or any(fields.setdefault(key, item) != item for key, item in entry.items()):
            raise Unreadable(f'"{OPTIONAL}" must be a list of objects that gives each field at most once.')
    return fields


@dataclass
class _Reducer:
    root: Schema
    subset: Subset
    guided: bool
    unions_left: int
    properties_left: int = _MAX_PROPERTIES

    def reduce(self, schema: Any, inside: tuple[Schema, ...]) -> Schema:
        """`inside` holds the objects and lists around it."""
        source: Schema = schema if isinstance(schema, dict) else {}
        if len(only := source.get("allOf", ())) == 1 and isinstance(only[0], dict) and "properties" not in source:
            source = only[0] | {key: value for key, value in source.items() if key != "allOf"}
        with suppress(_Inexpressible, InputError, RecursionError):
            if self.subset == "strict":  # with no references, since providers count and compare what they stand for
                return self._strict(resolved(source, self.root), inside)
            result = self._kept(source, inside)
            for key in sorted({"$defs", "definitions"} & source.keys()):
                result[key] = {name: self.reduce(inner, ()) for name, inner in source[key].items()}
            return result
        return closed(**{AS_TEXT: {"type": "string", "description": f"As JSON: {shape(source, self.root, 2)}"}})

    def _kept(self, source: Schema, inside: tuple[Schema, ...]) -> Schema:
        result = {key: value for key, value in source.items() if key in _KEPT or self._steers(key, source)}
        branches = source.get("anyOf") or source.get("oneOf")
        # Grammars can't combine branches with properties beside them.
        if branches and "properties" not in source:
            result["anyOf"] = [self.reduce(branch, inside) for branch in branches]
        elif "properties" in source or _has_type(source, "object"):
            result |= self._object(source, (*inside, source))
        if _has_type(source, "array") and not branches:
            result["items"] = self.reduce(None if "prefixItems" in source else source.get("items"), (*inside, source))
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

    def _object(self, source: Schema, inside: tuple[Schema, ...]) -> Schema:
        fields = source.get("properties", {})
        others = source.get("additionalProperties", "properties" not in source)
        if source.keys() & {"patternProperties", "allOf", "anyOf", "oneOf"}:
            others = True
        if others is not False and self.subset != "open":
            raise _Inexpressible
        required = [name for name in source.get("required", ()) if name in fields]
        if self.subset == "strict" and (optional := [closed(**{k: v}) for k, v in fields.items() if k not in required]):
            hint = "Only the optional fields that you mean to give. Leave the others out: null is a value."
            listed = {
                "type": "array",
                "description": hint,
                "items": {"anyOf": optional} if optional[1:] else optional[0],
            }
            fields = {name: spec for name, spec in fields.items() if name in required} | {OPTIONAL: listed}
            required = list(fields)
        self.properties_left -= len(fields)
        properties = {name: self.reduce(inner, inside) for name, inner in fields.items()}
        # Always stated, as servers differ on the default.
        others = others if isinstance(others, bool) else self.reduce(others, inside) or True
        return {"properties": properties, "required": required, "additionalProperties": others}

    def _strict(self, source: Schema, inside: tuple[Schema, ...]) -> Schema:
        if "const" in source:
            source = {key: value for key, value in source.items() if key != "const"} | {"enum": [source["const"]]}
        listed = sorted({_TYPES.get(type(value), "") for value in source.get("enum", ())})
        kinds = source.get("type") or (
            "object" if "properties" in source else listed[0] if len(listed) == 1 else listed
        )
        source = source | {"type": kinds}
        branched = bool(source.get("anyOf") or source.get("oneOf"))
        is_union = branched or isinstance(kinds, list)
        too_much = source in inside or len(inside) >= _MAX_LEVELS or self.properties_left <= 0
        nests = branched or "object" in kinds or "array" in kinds
        if not (kinds or branched) or "" in listed or (too_much and nests) or (is_union and not self.unions_left):
            raise _Inexpressible
        self.unions_left -= is_union
        result = self._kept(source, inside)
        if not branched:
            return result
        return {key: result[key] for key in result if key == "description"} | {"anyOf": _told_apart(result["anyOf"])}


def _told_apart(branches: list[Schema]) -> list[Schema]:
    """OpenAI refuses objects in a union that begin alike, so those begin with the field that has listed values."""
    flat = [inner for branch in branches for inner in branch.get("anyOf", [branch])]
    objects = [branch for branch in flat if branch.get("properties")]
    if len(set(map(_first_key, objects))) < len(objects):
        for branch in objects:
            ranked = sorted(branch["properties"].items(), key=lambda field: len(field[1].get("enum", ())) or MAX_BOUND)
            branch["properties"] = dict(ranked[:1]) | branch["properties"]
    if len(set(map(_first_key, objects))) < len(objects):
        raise _Inexpressible
    return flat


def _first_key(schema: Schema) -> str:
    name, spec = next(iter(schema["properties"].items()))
    return to_text([name, spec.get("enum")])


def closed(**fields: Schema) -> Schema:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def _has_type(schema: Schema, name: str) -> bool:
    declared = schema.get("type")
    return declared == name or (isinstance(declared, list) and name in declared)
