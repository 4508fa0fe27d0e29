"""Prompt templates. A missing variable is an error."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from orchestrator_capabilities.params.coercion import takes_date
from orchestrator_contracts import rendering
from orchestrator_contracts.base import Json, JsonObject
from orchestrator_contracts.calls import Manual
from orchestrator_contracts.canonical import to_text
from orchestrator_contracts.people import Answer


def render(template: str, **variables: object) -> str:
    return _environment().get_template(f"{template}.jinja").render(variables).strip()


def fill(text: str, **variables: object) -> str:
    """For a template that is part of another file."""
    return _template(text).render(variables).strip()


@cache
def _template(text: str) -> Template:
    return _environment().from_string(text)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__name__, "."),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(json=to_text, params=_params, example=_example, signature=_signature)
    environment.globals.update(takes_date=takes_date)
    return environment


def _params(manual: Manual) -> str:
    shown = {key: manual.parameters[key] for key in ("properties", "required", "$defs") if manual.parameters.get(key)}
    return to_text(shown) if shown else "none"


def _signature(manual: Manual) -> str:
    schema: Any = manual.parameters
    names = (name if name in schema.get("required", ()) else f"{name}?" for name in schema.get("properties", {}))
    return f"{manual.name}({', '.join(names)})"


def _example(manual: Manual) -> str:
    required = manual.parameters.get("required")
    names: list[Json] = required if isinstance(required, list) else []
    placeholders: JsonObject = {str(name): f"<{name}>" for name in names}
    return to_text({"action": manual.name, "params": manual.example or placeholders})


def clarification(question: str, answer: Answer) -> str:
    if answer.verdict == "answered":
        return f"You asked the user: {question}\nThe user answered: {rendering.render(answer.value)}"
    return f"You asked the user: {question}\nThere is no answer. {answer.refusal}"
