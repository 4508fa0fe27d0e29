"""A schema or a type in a few words, such as `{id: integer, lines: [{sku: string}]}`. What can't be said is `any`."""

from contextlib import suppress
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints, is_typeddict

from pydantic import TypeAdapter

from orchestrator_capabilities.capability import Output
from orchestrator_capabilities.params.references import resolved
from orchestrator_contracts.canonical import one_line, to_text


def shape(schema: Any, document: Any = None, depth: int = 6) -> str:
    """An object takes two of `depth`, since it multiplies the work."""
    with suppress(Exception):  # it may be anyone's, and malformed in any way
        node = resolved(schema, document := document or schema)
        if depth > 0 and (fields := node.get("properties")):
            return _object({name: shape(spec, document, depth - 2) for name, spec in fields.items()})
        if depth > 0 and "items" in node:
            return f"[{shape(node['items'], document, depth - 1)}]"
        for key, between in (("anyOf", "|"), ("oneOf", "|"), ("allOf", " & ")):
            if depth > 0 and key in node:
                return between.join(shape(each, document, depth - 1) for each in node[key])
        kinds = node["type"] if isinstance(node.get("type"), list) else [node.get("type", "any")]
        return "|".join(map(to_text, node["enum"]) if "enum" in node else kinds)
    return "any"


def shape_of_type(hint: Any, depth: int = 3) -> str:
    """Before Python 3.12, Pydantic refuses a TypedDict, and so a list or a union that holds one."""
    with suppress(Exception):
        if is_typeddict(hint) and depth:
            return _object({name: shape_of_type(each, depth - 1) for name, each in get_type_hints(hint).items()})
        if get_origin(hint) in (list, Union, UnionType):
            inside = "|".join(shape_of_type(each, depth) for each in get_args(hint))
            return f"[{inside}]" if get_origin(hint) is list else inside
        return "any" if hint is Output else shape(TypeAdapter(hint).json_schema(mode="serialization"))
    return "any"


def _object(fields: dict[str, str]) -> str:
    return one_line("{" + ", ".join(f"{name}: {one_line(text, 150)}" for name, text in fields.items()) + "}", 600)
