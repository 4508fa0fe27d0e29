"""Following a JSON Schema's `$ref`, within its own document only."""

from typing import Any
from urllib.parse import unquote

from orchestrator_contracts.base import Schema
from orchestrator_contracts.errors import InputError


def resolved(node: Any, document: Schema) -> Any:
    """What a `$ref` stands for, with the keys beside it laid over."""
    seen = set()
    while isinstance(node, dict) and "$ref" in node:
        if (ref := node["$ref"]) in seen:
            raise InputError(f"the reference {ref} leads only to itself")
        seen.add(ref)
        target = target_of(ref, document)
        node = (target if isinstance(target, dict) else {}) | {key: node[key] for key in node if key != "$ref"}
    return node


def target_of(ref: str, document: Schema) -> Any:
    if ref != "#" and not ref.startswith("#/"):
        raise InputError(f"the reference {ref} is not followed, as it is no path within the document")
    node: Any = document
    try:
        for part in unquote(ref).split("/")[1:]:
            node = node[int(part) if isinstance(node, list) else part.replace("~1", "/").replace("~0", "~")]
    except (LookupError, TypeError, ValueError):
        raise InputError(f"the reference {ref} leads nowhere") from None
    return node
