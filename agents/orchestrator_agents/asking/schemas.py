"""Reply schemas, built for each call so that they admit only what exists."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from orchestrator_agents.models.schemas import closed as closed
from orchestrator_contracts.base import Json, Schema
from orchestrator_contracts.canonical import to_text

TEXT: Schema = {"type": "string"}
NUMBER: Schema = {"type": "number"}
BOOLEAN: Schema = {"type": "boolean"}
LIST: Schema = {"type": "array"}
MAX_STRING = 1000
_MAX_ITEMS = 40


def one_of(names: Iterable[str]) -> Schema:
    return {"type": "string", "enum": list(names)}


def list_of(items: Schema, **bounds: int) -> Schema:
    return {"type": "array", "items": items, **bounds}


def nullable(schema: Schema) -> Schema:
    return {"anyOf": [schema, {"type": "null"}]}


class Definitions(dict[str, Schema]):
    """A schema's `$defs` resolve from the root, so those of nested schemas move there, under their owner's name."""

    def adopt(self, owner: str, schema: Mapping[str, Any]) -> Schema:
        if "$defs" not in schema:
            return dict(schema)
        moved: Schema = json.loads(to_text(schema).replace('"$ref":"#/$defs/', f'"$ref":"#/$defs/{owner}_'))
        self.update({f"{owner}_{name}": definition for name, definition in moved.pop("$defs").items()})
        return moved

    def root(self, schema: Schema) -> Schema:
        return schema | {"$defs": dict(self)} if self else schema


def action_branches(params: Mapping[str, Mapping[str, Any]], definitions: Definitions) -> list[Schema]:
    """One branch for each action, with its own params: an open dict comes back empty from some providers."""
    return [closed(action=one_of([name]), params=definitions.adopt(name, schema)) for name, schema in params.items()]


def finish_params(output: Mapping[str, Any] | None, default: Schema, definitions: Definitions) -> Schema:
    return closed(answer=definitions.adopt("finish", output) if output else default)


def bounded(schema: Any) -> Any:
    """Left unbounded, a small model can repeat itself inside a string or a list until the token limit."""
    if isinstance(schema, list):
        return [bounded(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    copy = {key: bounded(value) for key, value in schema.items()}
    if schema.get("type") == "string" and not {"enum", "const", "pattern", "format"} & schema.keys():
        copy["maxLength"] = min(schema.get("maxLength", MAX_STRING), MAX_STRING + schema.get("minLength", 0))
    if schema.get("type") == "array":
        copy["maxItems"] = min(schema.get("maxItems", _MAX_ITEMS), _MAX_ITEMS + schema.get("minItems", 0))
    return copy


def bound_reached(value: Json) -> str:
    """The bound that a text or a list in a reply has reached, if any. The model may have had more to say."""
    if isinstance(value, str):
        return f"{MAX_STRING:,} characters" if len(value) == MAX_STRING else ""
    if isinstance(value, list) and len(value) == _MAX_ITEMS:
        return f"{_MAX_ITEMS} items"
    inside = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return next(filter(None, map(bound_reached, inside)), "")
