"""Check a result against a specialist's typed output."""

from collections.abc import Iterator
from typing import Any

from jsonschema import Draft202012Validator
from pydantic import BaseModel, ValidationError
from referencing import Registry
from referencing.exceptions import Unresolvable

from orchestrator_agents.asking.schemas import nullable
from orchestrator_capabilities.adapters.schemas import mapped
from orchestrator_capabilities.credentials import describe, hidden
from orchestrator_capabilities.params.coercion import unquoted
from orchestrator_contracts.base import Json, JsonObject, Schema, explain
from orchestrator_contracts.canonical import one_line
from orchestrator_contracts.results import Validation

_HOW_TO_FILL = "Give null for what is not known. Copy each text exactly, unless its format is prose."


def validate(
    value: Json, schema: JsonObject, model: type[BaseModel] | None = None, context: dict[str, str] | None = None
) -> Validation:
    """By the Pydantic model if there is one, with its defaults and validators. Quoted JSON is decoded if it must be."""
    checked = _by_model(value, model, context) if model else _by_schema(value, schema)
    if checked.problem and isinstance(value, str) and (meant := unquoted(value)) != value:
        return _by_model(meant, model, context) if model else _by_schema(meant, schema)
    return checked


def _by_model(value: Json, model: type[BaseModel], context: dict[str, str] | None) -> Validation:
    try:
        return Validation(value=model.model_validate(value, context=context).model_dump(mode="json", by_alias=True))
    except ValidationError as error:
        return Validation(value=value, problem=one_line(hidden("; ".join(explain(error))), 2_000))
    except Exception as error:  # a user's validator may raise anything
        return Validation(value=value, problem=describe(error))


def _by_schema(value: Json, schema: JsonObject) -> Validation:
    try:
        # An empty registry, so that a $ref never reaches the network.
        errors = list(Draft202012Validator(schema, registry=Registry()).iter_errors(value))
    except Unresolvable as error:
        return Validation(value=value, problem=f"the output schema refers to {error.ref}, which it does not hold")
    except RecursionError:
        return Validation(value=value, problem="the output schema refers to itself without end")
    problems = (f"{error.json_path}: {one_line(error.message, 200)}" for error in errors[:10])
    return Validation(value=value, problem="; ".join(problems) or None)


def fillable(schema: Schema) -> Schema:
    """The schema with every field nullable, since a field that must be filled forces a model to guess."""
    form = mapped(schema, fillable)
    if fields := form.get("properties"):
        form["properties"] = {name: nullable(spec) for name, spec in fields.items()}
        form["description"] = f"{form.get('description', '')} {_HOW_TO_FILL}".strip()
    return form


def is_judgement(spec: Schema) -> bool:
    """A scale to 100 is not one here, since it may be a percentage."""
    is_rating = _is_scale(spec.get("minimum"), spec.get("maximum")) and spec["maximum"] != 100
    options = (each for each in spec.get("anyOf", ()) if isinstance(each, dict) and each.get("type") != "null")
    return is_rating or "enum" in spec or "const" in spec or set(map(is_judgement, options)) == {True}


def without_ratings(value: Json, schema: JsonObject | None) -> Json:
    """A field with listed values or a small scale, such as a confidence, is a judgement and not a figure to trace."""
    ratings = set(_ratings(schema))

    def strip(inner: Json) -> Json:
        if isinstance(inner, dict):
            return {key: strip(item) for key, item in inner.items() if key not in ratings}
        return [strip(item) for item in inner] if isinstance(inner, list) else inner

    return strip(value) if ratings else value


def _ratings(schema: Any) -> Iterator[str]:
    if isinstance(schema, dict):
        for name, spec in schema.items():
            if isinstance(spec, dict) and (is_judgement(spec) or _is_scale(spec.get("minimum"), spec.get("maximum"))):
                yield name
            yield from _ratings(spec)
    elif isinstance(schema, list):
        for item in schema:
            yield from _ratings(item)


def _is_scale(lowest: object, highest: object) -> bool:
    return lowest in (-1, 0, 1) and isinstance(highest, int | float) and (highest <= 10 or highest == 100)
