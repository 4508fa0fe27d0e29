"""Prompt templates. A missing variable is an error."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from orchestrator_agents.prompts.fences import as_json, continued
from orchestrator_capabilities.params.coercion import takes_date
from orchestrator_capabilities.params.shapes import shape
from orchestrator_contracts import rendering
from orchestrator_contracts.base import Json, JsonObject
from orchestrator_contracts.calls import Manual
from orchestrator_contracts.canonical import one_line, sole, to_text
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
    environment.filters.update(
        json=as_json, continued=continued, params=_params, example=_example, signature=_signature
    )
    environment.globals.update(takes_date=takes_date, shape=shape, one_line=one_line)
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
    asked = f"You asked the user: {continued(question)}"
    if answer.verdict == "answered":
        return f"{asked}\nThe user answered: {continued(in_words(answer.value))}"
    return f"{asked}\nThere is no answer. {continued(answer.refusal)}"


def in_words(value: Json) -> str:
    """As it is shown to a person, but with every row."""
    value = sole(value)
    return "; ".join(map(in_words, value)) if isinstance(value, list) and value else rendering.render(value)
