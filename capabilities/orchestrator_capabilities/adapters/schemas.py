"""Other people's JSON Schemas: made self-contained and of one dialect, abridged for a prompt, and enforced."""

import json
import re
from collections.abc import Callable, Iterator, Set
from fractions import Fraction
from functools import lru_cache
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry

from orchestrator_capabilities.params.coercion import branches_in, coerce
from orchestrator_capabilities.params.references import resolved, target_of
from orchestrator_contracts.base import JsonObject, Schema
from orchestrator_contracts.canonical import one_line, to_text
from orchestrator_contracts.errors import CapabilityError, InputError

MAX_MANUAL_CHARS = 4000
_BRANCHES = {"allOf", "anyOf", "oneOf"}
_NESTED = _BRANCHES | {"items", "prefixItems", "contains", "not", "if", "then", "else", "propertyNames"}
_NESTED |= {"additionalProperties", "unevaluatedProperties", "unevaluatedItems"}
_NAMED = {"properties", "patternProperties", "dependentSchemas", "$defs"}
_KEPT = {*Draft202012Validator.VALIDATORS, *_NESTED, *_NAMED, "minContains", "maxContains"} - {"$defs", "$dynamicRef"}
_KEPT |= {"title", "description", "default"}


def standalone(schema: Schema, document: Schema) -> Schema:
    """An object's schema in draft 2020-12, with all that it refers to in the document under its own `$defs`."""
    names: dict[str, str] = {}
    definitions: Schema = {}

    def convert(node: Any, read_only: Set[str] = frozenset()) -> Schema:
        if not isinstance(node, dict):
            return {} if node else {"not": {}}
        read_only, parts = read_only | _read_only(node, document), node.get("allOf", ())
        converted = mapped(
            _modern(node, read_only), lambda inner: convert(inner, read_only if inner in parts else set())
        )
        if ref := node.get("$ref"):
            stem = re.sub(r"\W", "_", ref.rpartition("/")[2], flags=re.ASCII)
            name = names.setdefault(ref, f"{stem}_{len(names)}" if stem in names.values() else stem)
            converted["$ref"] = f"#/$defs/{name}"
        return {"anyOf": [converted, {"type": "null"}]} if node.get("nullable") and "type" not in node else converted

    try:
        root = convert(resolved(schema, document)) | {"type": "object"}
        while pending := [ref for ref, name in names.items() if name not in definitions]:
            definitions |= {names[ref]: convert(target_of(ref, document)) for ref in pending}
        for part in (root, *definitions.values()):
            _vet(to_text(part))
    except (SchemaError, AttributeError, TypeError, RecursionError) as error:
        raise InputError(f"its schema is not valid ({one_line(str(getattr(error, 'message', error)), 150)})") from None
    if not root.keys() & _BRANCHES:
        root.setdefault("properties", {})
    return root | ({"$defs": definitions} if definitions else {})


@lru_cache(maxsize=4096)  # operations share most of their definitions
def _vet(schema: str) -> None:
    Draft202012Validator.check_schema(json.loads(schema))


def mapped(schema: Schema, change: Callable[[Any], Schema]) -> Schema:
    """With each schema directly inside it changed. Data, such as a `default`, is left alone."""
    changed = dict(schema)
    for key, value in schema.items():
        if key in _NAMED:
            changed[key] = {str(name): change(inner) for name, inner in value.items()}
        elif key in _NESTED and not isinstance(value, bool):
            changed[key] = [change(inner) for inner in value] if isinstance(value, list) else change(value)
    return changed


def _read_only(node: Schema, document: Schema) -> set[str]:
    """The fields that the server fills in, which are required only in its replies."""
    fields = (field for part in branches_in(node, document) for field in part.get("properties", {}).items())
    return {name for name, spec in fields if any(part.get("readOnly") for part in branches_in(spec, document))}


def erasable(schema: Schema) -> Schema:
    """For a merge patch, in which null removes a field."""
    patch, null = mapped(schema, erasable), {"type": "null"}
    for name in patch.get("properties", {}).keys() - patch.get("required", ()):
        patch["properties"][name] = {"anyOf": [patch["properties"][name], null]}
    if isinstance(others := patch.get("additionalProperties"), dict):
        patch["additionalProperties"] = {"anyOf": [others, null]}
    return patch


def _modern(node: Schema, read_only: Set[str]) -> Schema:
    """Respells OpenAPI 3.0 and older drafts, and drops what neither checks nor explains."""
    schema = {key: value for key, value in node.items() if key in _KEPT and (value is not None or key == "const")}
    if node.get("nullable") and isinstance(node.get("type"), str):
        schema["type"] = [node["type"], "null"]
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)
    if isinstance(node.get("items"), list):
        schema |= {"prefixItems": node["items"], "items": node.get("additionalItems", True)}
    if isinstance(required := schema.pop("required", None), list):
        schema["required"] = [name for name in dict.fromkeys(required) if name not in read_only]
    if "discriminator" in node and "oneOf" in schema:  # which picks the branch, so others may fit too
        schema.setdefault("anyOf", schema.pop("oneOf"))
    try:
        re.compile(schema.get("pattern", ""))
    except re.error:
        del schema["pattern"]  # such as \p{L}, which is left to the server
    return schema


def abridged(schema: Schema) -> Schema:
    """For a manual: descriptions are cut, and then as many levels of nesting as must go. Checks use the whole."""
    short = _terse(schema)
    for depth in (3, 2, 1):
        if len(to_text(short)) > MAX_MANUAL_CHARS:
            short = _terse(_pruned(schema, schema, depth))
    return short


def _terse(schema: Schema) -> Schema:
    described = {"description": one_line(schema["description"], 200)} if "description" in schema else {}
    return mapped(schema, _terse) | described


def _pruned(node: Schema, root: Schema, depth: int) -> Schema:
    node = {key: value for key, value in resolved(node, root).items() if key != "$defs"}
    if len(node.get("enum", ())) > 30:
        del node["enum"]
    if depth == 0:
        return {key: node[key] for key in ("type", "title", "description", "enum", "default") if key in node}
    return mapped(node, lambda inner: _pruned(inner, root, depth - 1))


def _multiple_of(validator: Any, step: float, value: Any, schema: Schema) -> Iterator[ValidationError]:
    """As they are written: in binary, 19.99 is no multiple of 0.01."""
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value} is not a multiple of {step}")


_Validator = validators.extend(Draft202012Validator, {"multipleOf": _multiple_of})  # type: ignore[no-untyped-call]


def checked(params: JsonObject, schema: Schema) -> JsonObject:
    validator = _Validator(schema, registry=Registry())  # an empty registry fetches nothing
    try:
        coerced: JsonObject = json.loads(json.dumps(coerce(params, schema), allow_nan=False))
        errors = [best_match([error]) for error in validator.iter_errors(coerced)]
    except (ValueError, RecursionError):
        raise CapabilityError("the params hold a number that is not finite, or are nested too deeply") from None
    if errors:
        raise CapabilityError("; ".join(map(_explained, errors[:5])))
    return coerced


def _explained(error: ValidationError) -> str:
    reasons = " or ".join(each.message for each in error.context) or error.message
    # A message begins with the value, which may be long enough to push the reason out of the line.
    message = one_line(reasons.replace(repr(error.instance), one_line(repr(error.instance), 60)), 200)
    where = ".".join(map(str, error.absolute_path))
    return f"{where}: {message}" if where else message
