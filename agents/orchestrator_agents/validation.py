"""Check a result against a specialist's output schema."""

import json
from contextlib import suppress

from jsonschema import Draft202012Validator
from referencing import Registry
from referencing.exceptions import Unresolvable

from orchestrator_contracts.base import Json, JsonObject
from orchestrator_contracts.canonical import one_line


def conform(value: Json, schema: JsonObject) -> tuple[Json, str | None]:
    """The value, decoded if it is quoted JSON that doesn't fit as text; and what is still wrong with it."""
    problem = _problem(value, schema)
    if problem and isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value, parse_constant=str)
            problem = _problem(value, schema)
    return value, problem


def _problem(value: Json, schema: JsonObject) -> str | None:
    try:
        # An empty registry, so that a $ref never reaches the network.
        errors = list(Draft202012Validator(schema, registry=Registry()).iter_errors(value))
    except Unresolvable as error:
        return f"the output schema refers to {error.ref}, which it does not hold"
    return "; ".join(f"{error.json_path}: {one_line(error.message, 200)}" for error in errors[:10]) or None
